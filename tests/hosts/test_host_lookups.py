import hashlib
import ssl

import pytest

from harness import Failed


def test_a_pci_device_is_found_by_name_class_and_vendor(engine):
    def find(**conditions):
        return engine.invoke("getHostPciDevice", {"hostId": "host-37"} | conditions)

    with engine.shared():
        found = find(nameRegex="PVSCSI")
        assert (found["id"], found["classId"], found["vendorId"]) == ("0000:03:00.0", "107", "15ad")
        assert find(vendorId="10DE", classId="0302")["name"] == "TU104GL [Tesla T4]"
        assert find(nameRegex="X7.0", vendorId="8086") == find(nameRegex="X7.0", vendorId="-7f7a")
        for conditions, message in [
            ({"nameRegex": "("}, "nameRegex is not a regular expression"),
            ({"vendorId": "nvidia"}, "vendorId must be up to four hexadecimal digits"),
            ({"hostId": "host-999"}, "hostId: there is no host"),
        ]:
            with pytest.raises(Failed, match=message):
                find(**conditions)


def test_vgpu_profiles_are_filtered_by_name(engine):
    everything = engine.invoke("getHostVgpuProfile", {"hostId": "host-37"})
    assert everything["id"] == hashlib.sha256(b'"host-37"').hexdigest()
    assert len(everything["vgpuProfiles"]) == 2
    (found,) = engine.invoke("getHostVgpuProfile", {"hostId": "host-37", "nameRegex": "q$"})[
        "vgpuProfiles"
    ]
    assert found == {
        "vgpu": "grid_t4-4q",
        "diskSnapshotSupported": False,
        "memorySnapshotSupported": False,
        "migrateSupported": True,
        "suspendSupported": True,
    }


def test_a_thumbprint_needs_trust_or_insecure_but_no_login(lab, engine, new_engine, tmp_path):
    address, port = lab.address.split(":")
    certificate = ssl.get_server_certificate((address, int(port)))
    expected = hashlib.sha1(ssl.PEM_cert_to_DER_cert(certificate)).digest().hex(":").upper()
    where = {"address": address, "port": port}

    assert engine.invoke("getHostThumbprint", where | {"insecure": True})["id"] == expected
    assert not lab.requests().of("Login")
    with pytest.raises(Failed, match="set insecure"):
        engine.invoke("getHostThumbprint", where)
    with pytest.raises(Failed, match="give any port in port"):
        engine.invoke("getHostThumbprint", where | {"address": lab.address})

    trusted = tmp_path / "lab.pem"
    trusted.write_text(certificate)
    trusting = new_engine(lab, env={"SSL_CERT_FILE": str(trusted)})
    assert trusting.invoke("getHostThumbprint", where)["id"] == expected
