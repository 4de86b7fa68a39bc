"""`caCert` and `thumbprint`, for the server and for transfers to its hosts."""

import hashlib
import select
import socket
import socketserver
import ssl
import textwrap
import threading
from contextlib import suppress
from dataclasses import dataclass

import pytest
from pulumi.runtime.proto import provider_pb2 as rpc

from guests import ToolsGuest
from guests.certificates import issue
from harness import Failed
from harness.images import ova

LOOKUP = ("getDatacenter", {"name": "DC0"})
ANOTHER = "AB" * 32


def thumbprint_at(address, algorithm="sha256"):
    pem = ssl.get_server_certificate(("127.0.0.1", int(address.split(":")[1])))
    return hashlib.new(algorithm, ssl.PEM_cert_to_DER_cert(pem)).digest().hex(":").upper()


@dataclass
class Front:
    address: str
    ca_cert: str


@pytest.fixture
def start_front(lab, cleanup, tmp_path):
    """Serves the lab under another certificate, as vCenter has another than its hosts."""

    def start(**certificate):
        ca_cert, _ = issue(tmp_path / "front.pem", **certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "front.pem")

        class Relay(socketserver.BaseRequestHandler):
            def handle(self):
                with suppress(OSError), context.wrap_socket(self.request, True) as client:
                    plain = socket.create_connection(("127.0.0.1", int(lab.address.split(":")[1])))
                    with ssl._create_unverified_context().wrap_socket(plain) as server:
                        relay({client: server, server: client})

        server = cleanup.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        cleanup.callback(server.shutdown)
        return Front(f"127.0.0.1:{server.server_address[1]}", ca_cert)

    return start


def relay(peers):
    for peer in peers:
        # A record may hold no data, and reading it would then wait.
        peer.settimeout(0.01)
    while True:
        for source in select.select(list(peers), [], [])[0]:
            try:
                data = source.recv(65536)
            except TimeoutError:
                continue
            if not data:
                return
            peers[source].settimeout(None)
            peers[source].sendall(data)
            peers[source].settimeout(0.01)


@pytest.fixture
def verifying(lab, new_engine):
    return lambda **settings: new_engine(lab, **{"allowUnverifiedSsl": False} | settings)


def test_the_error_gives_a_thumbprint_that_works(lab, verifying):
    with pytest.raises(Failed, match="`caCert`.*`thumbprint`.*`allowUnverifiedSsl`") as refusal:
        verifying().invoke(*LOOKUP)
    pin = thumbprint_at(lab.address)
    assert pin in str(refusal.value) and lab.requests() == []
    pasted = f"sha1 Fingerprint={thumbprint_at(lab.address, 'sha1').lower()}\n"
    for engine in (verifying(thumbprint=pin), verifying(env={"VSPHERE_THUMBPRINT": pasted})):
        assert engine.invoke(*LOOKUP)["id"] == lab.datacenter_id


@pytest.mark.parametrize("unverified", [False, True])
def test_a_thumbprint_admits_no_other_certificate(lab, verifying, start_front, unverified):
    front = start_front()
    settings = {"vsphereServer": front.address, "caCert": front.ca_cert, "thumbprint": ANOTHER}
    with pytest.raises(Failed, match="not the one that `thumbprint` names"):
        verifying(allowUnverifiedSsl=unverified, **settings).invoke(*LOOKUP)
    assert lab.requests() == []


def test_an_authority_is_taken_as_text_or_as_a_file(lab, verifying, start_front, tmp_path):
    front = start_front()
    (tmp_path / "ca.der").write_bytes(ssl.PEM_cert_to_DER_cert(front.ca_cert))
    (tmp_path / "bundle.pem").write_text(issue(tmp_path / "other.pem")[0] + front.ca_cert)
    for setting in (
        {"caCert": front.ca_cert},
        {"caCert": textwrap.indent(front.ca_cert, "  ").replace("\n", "\r\n")},
        {"caCert": front.ca_cert.replace("\n", "\\n")},
        {"caCert": str(tmp_path / "ca.der")},
        {"env": {"VSPHERE_CA_CERT": str(tmp_path / "bundle.pem")}},
    ):
        engine = verifying(vsphereServer=front.address, **setting)
        assert engine.invoke(*LOOKUP)["id"] == lab.datacenter_id
    with pytest.raises(Failed, match="its authority is unknown"):
        verifying(caCert=front.ca_cert).invoke(*LOOKUP)


@pytest.mark.parametrize("flaw", [{"expired": True}, {"alternative_name": False}], ids=str)
def test_an_authority_excuses_no_flaw(verifying, start_front, flaw):
    front = start_front(**flaw)
    with pytest.raises(Failed, match="is not trusted.*(expired|not valid for)"):
        verifying(vsphereServer=front.address, caCert=front.ca_cert).invoke(*LOOKUP)


def test_a_servers_own_certificate_serves_as_its_authority(lab, verifying, start_front):
    front = start_front(self_signed=True, alternative_name=False)
    engine = verifying(vsphereServer=front.address, caCert=front.ca_cert)
    assert engine.invoke(*LOOKUP)["id"] == lab.datacenter_id


def test_a_hosts_certificate_in_a_bundle_does_not_serve_another_name(verifying, start_front):
    front = start_front(self_signed=True, alternative_name=False, common_name="esx07")
    engine = verifying(vsphereServer=front.address, caCert=front.ca_cert + start_front().ca_cert)
    with pytest.raises(Failed, match="is not trusted"):
        engine.invoke(*LOOKUP)


def test_an_authority_overrides_allow_unverified_ssl(lab, new_engine, start_front):
    engine = new_engine(lab, allowUnverifiedSsl=True, caCert=start_front().ca_cert)
    with pytest.raises(Failed, match="is not trusted"):
        engine.invoke(*LOOKUP)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ({"thumbprint": "AB:CD"}, "thumbprint must be a SHA-256 or SHA-1"),
        ({"env": {"VSPHERE_THUMBPRINT": "yes"}}, "correct the provider setting or VSPHERE_THUMB"),
        ({"caCert": "no-such-file.pem"}, "`caCert` names no readable file"),
        ({"caCert": "-----BEGIN PRIVATE KEY-----\nc2VjcmV0"}, "`caCert` holds no certificate"),
    ],
)
def test_a_malformed_setting_is_named(lab, new_engine, setting, reason):
    with pytest.raises(Failed, match=reason) as refusal:
        new_engine(lab, **setting).invoke(*LOOKUP)
    assert "c2VjcmV0" not in str(refusal.value) and lab.requests() == []


@pytest.mark.parametrize(
    "behind_front", [True, pytest.param(False, marks=pytest.mark.lab("-esxi"))], ids=["vc", "esxi"]
)
def test_a_thumbprint_is_enough_for_an_upload(lab, verifying, start_front, tmp_path, behind_front):
    address = start_front().address if behind_front else lab.address
    engine = verifying(vsphereServer=address, thumbprint=thumbprint_at(address))
    (tmp_path / "a.ova").write_bytes(ova())
    place = {"resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id}
    engine.create(
        "VirtualMachine", place | {"ovfDeploy": {"localOvfPath": str(tmp_path / "a.ova")}}
    )
    assert [upload["complete"] for upload in lab.transfers()["uploads"]] == [True]


@pytest.mark.lab("-guest-operations")
def test_a_guests_files_go_to_a_host_that_vcenter_has_on_record(
    lab, verifying, start_front, cleanup, tmp_path
):
    front = start_front()
    engine = verifying(vsphereServer=front.address, thumbprint=thumbprint_at(front.address))
    guest = cleanup.enter_context(ToolsGuest(tmp_path / "guest", lab))
    inputs = {"connection": guest.connection(), "create": "echo hello", "timeout": 30}

    def record(thumbprint):
        lab.clear_property_rules()
        for field, value in {"name": "127.0.0.1", "sslThumbprint": thumbprint}.items():
            lab.property_rule("rewrite", f"summary.config.{field}", object="host-21", value=value)

    record(ANOTHER)
    with pytest.raises(Failed, match="trust"):
        engine.create("Command", inputs)
    record(thumbprint_at(lab.address, "sha1"))
    assert engine.create("Command", inputs).outputs["stdout"] == "hello"


def test_terraform_modules_get_neither_setting(lab, verifying):
    with verifying(thumbprint=ANOTHER, caCert="ca.pem").provider() as provider:
        reply = provider.call(
            "Call", rpc.CallRequest(tok="pulumi:providers:vsphere/terraformConfig")
        )
    assert "vsphere_server" in str(reply)
    assert "thumbprint" not in str(reply) and "ca_cert" not in str(reply)
