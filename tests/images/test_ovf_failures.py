"""Deployments that are refused, slow or broken."""

import base64
import json
from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest

from harness import Failed, Secret
from harness.images import disk, image_files, ova, pack

# More than the sockets' buffers hold, so that the provider is still sending when the lab acts.
LARGE = 16 << 20


@pytest.mark.parametrize(
    ("wishes", "reason"),
    [
        ({"properties": {"hostnme": "a"}}, 'no property "hostnme".*"hostname", "user-data"'),
        ({"properties": {"build": "8"}}, 'not let users set "build".*"hostname"'),
        ({"deploy": {"deploymentOption": "big"}}, 'no deployment option "big"'),
        ({"deploy": {"diskProvisioning": "slim"}}, "must be one of thin"),
        ({"disks": [{"label": "boot", "size": 5}]}, r"disks\[0\].size"),
    ],
)
def test_case_32_the_descriptor_is_checked_at_preview(lab, engine, program, image, wishes, reason):
    with pytest.raises(Failed, match=reason):
        engine.resource("VirtualMachine").preview(program(image, **wishes))
    with pytest.raises(Failed, match=reason):
        engine.create("VirtualMachine", program(image, **wishes))
    assert lab.mutations() == []


def test_a_truncated_image_is_refused_before_anything_is_made(lab, program, web, leaves_nothing):
    with leaves_nothing("truncated") as vm:
        vm.up(program(web.add("cut.ova", ova(disk(100_000))[:50_000])))
    assert lab.mutations() == []


def test_a_corrupt_disk_leaves_nothing(program, web, leaves_nothing):
    files = image_files(disk(600_000)) | {"disk 0.vmdk": disk(600_000, seed=1)}
    with leaves_nothing('"disk 0.vmdk" is corrupt') as vm:
        vm.up(program(web.add("bad.ova", pack(files))), preview=False)


@pytest.mark.parametrize(
    ("script", "reason"), [("failAfter", "uploading .* failed"), ("stallAfter", "no progress")]
)
def test_a_failed_upload_leaves_nothing(lab, program, web, leaves_nothing, script, reason):
    lab.control("POST", "/transfers", **{script: 1})
    with leaves_nothing(reason, VSPHERE_TRANSFER_STALL_TIMEOUT="2") as vm:
        vm.up(program(web.add("a.ova", ova(disk(LARGE)))), preview=False)


@pytest.mark.parametrize("ending", ["cancel", "expire"])
def test_an_interrupted_upload_leaves_nothing(lab, program, web, leaves_nothing, ending):
    lab.control("POST", "/transfers", stallAfter=1, leaseTimeout=8)
    with leaves_nothing({"cancel": "cancelled", "expire": "upload"}[ending]) as vm:
        running = vm.engine.start(vm.up, program(web.add("a.ova", ova(disk(LARGE)))), preview=False)
        vm.engine.wait_for_status("/s, ")
        vm.engine.cancel() if ending == "cancel" else lab.expire_sessions()
        running.result()


def test_a_lost_reply_to_completion_keeps_the_vm(lab, engine, program, image):
    lab.fault("lost-reply", method="HttpNfcLeaseComplete")
    vm = engine.create("VirtualMachine", program(image))
    assert lab.faults_fired() == 1
    assert lab.vm(vm.id).name == "web"


def test_case_28_slow_uploads_take_turns_and_outlast_their_leases(lab, engine, program, save):
    lab.control("POST", "/transfers", bytesPerSecond=100_000, leaseTimeout=2)
    image = save("slow.ova", ova(disk(300_000)))
    engine.parallel(lambda n: engine.create("VirtualMachine", program(image, n), n), "abcdef")
    transfers = lab.transfers()
    assert [upload["complete"] for upload in transfers["uploads"]] == [True] * 6
    assert (transfers["peak"], transfers["expirations"]) == (4, 0)
    assert any("of 293.0 KiB" in log.message and "left" in log.message for log in engine.logs)


@pytest.mark.parametrize("flags", [[], ["-esxi"]], ids=["vcenter", "esxi"])
def test_case_44_no_secret_shows_in_any_encoding(start_lab, new_engine, web, tmp_path, flags):
    lab, password = start_lab(*flags), "p@ss w/ &<'\"%25>zq"
    engine = new_engine(lab, clientDebug=True, clientDebugPath=str(tmp_path))
    web.add("a.ova", ova())
    url = f"http://me:{quote(password, safe='')}@{web.address}/a.ova?signature=s1gn3d"
    program = {
        "name": "web",
        "resourcePoolId": lab.pool_id,
        "datastoreId": lab.datastore_id,
        "ovfDeploy": {"remoteOvfUrl": url},
        "vapp": {"properties": {"password": password, "join": password, "hostname": "web"}},
    }
    vm, said = engine.resource("VirtualMachine"), []
    lab.fault("503", path="/nfc/")
    lab.fault("task-error", method="PowerOnVM_Task", fault="InsufficientResourcesFault")
    for source in (url.replace("a.ova", "absent.ova"), url, url):
        with pytest.raises(Failed) as failure:
            vm.up(program | {"ovfDeploy": {"remoteOvfUrl": source}}, preview=False)
        said.append(str(failure.value))
    assert lab.faults_fired() == 2
    vm.up(program)
    vm.refresh()
    debug_logs = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert debug_logs
    text = "\n".join(
        [*said, *debug_logs, str(engine.stderr), *(log.message for log in engine.logs)]
    )
    encodings = [quote(password, safe=""), escape(password)[:16], json.dumps(password)[1:-1]]
    for secret in ["p@ss", "s1gn3d", *encodings, base64.b64encode(password.encode()).decode()]:
        assert secret not in text
    for side in (vm.inputs, vm.outputs):
        hidden = {"password": Secret(password), "join": Secret(password), "hostname": "web"}
        assert side["vapp"]["properties"] == hidden
        assert side["ovfDeploy"]["remoteOvfUrl"] == Secret(url)
