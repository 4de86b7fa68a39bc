"""The request log holds what a provider sends, and leaving a lab applies the wire check to it."""

import http.client
import json
import ssl

import pytest

from harness import Lab
from harness.wire import WireError
from migration.recorded import STATES


def send(lab, method, content):
    body = (
        '<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/">'
        f'<Body><{method} xmlns="urn:vim25">{content}</{method}></Body></Envelope>'
    )
    connection = http.client.HTTPSConnection(lab.address, context=ssl._create_unverified_context())
    connection.request("POST", "/sdk", body, {"SOAPAction": "urn:vim25/8.0.3.0"})
    connection.getresponse().read()
    connection.close()


def test_only_the_providers_changes_count_as_mutations(lab):
    folder = lab.find("DC0/vm").CreateFolder("by-the-test")
    assert lab.object("Folder", folder._moId).name == "by-the-test"
    assert lab.requests() == lab.sessions() == []

    send(lab, "CurrentTime", '<_this type="ServiceInstance">ServiceInstance</_this>')
    with lab.recording() as calls:
        send(lab, "CreateFolder", f'<_this type="Folder">{folder._moId}</_this><name>a</name>')
    assert lab.requests().names == ["CurrentTime", "CreateFolder"]
    assert lab.mutations() == calls.names == ["CreateFolder"]
    assert calls[0].xml.findtext("name") == "a"
    lab.mark()
    assert lab.requests() == []


def test_a_malformed_request_fails_the_test_even_before_a_mark():
    with pytest.raises(WireError, match="not optional"), Lab() as lab:
        send(lab, "CreateFolder", '<_this type="Folder">group-d1</_this>')
        lab.mark()


@pytest.mark.vcenter
def test_the_named_objects_exist(lab):
    assert lab.object("Datacenter", lab.datacenter_id).name == lab.names.datacenter.split("/")[-1]
    assert lab.pool_id and lab.datastore_id and lab.network_id
    assert lab.vm(lab.template_uuid).name == lab.names.template.split("/")[-1]


def test_the_tests_own_session_survives_an_expiry(lab):
    template = lab.vm(lab.template_uuid)
    lab.expire_sessions()
    assert template in lab.all("VirtualMachine")


def test_a_guest_follows_its_script(lab):
    lab.guest(vm="linked-source", holdAt="tools")
    lab.wait(lab.find("DC0/vm/linked-source").PowerOnVM_Task())
    lab.wait_for_stage("linked-source", "tools")
    described = lab.describe("linked-source")
    assert described["powerOns"] == 1
    assert described["disks"][0]["file"] in lab.files()


def test_a_recorded_vm_can_be_seeded(lab):
    state = json.loads((STATES / "vm-4.10.0-refreshed/state.json").read_text())
    entry = state["deployment"]["resources"][-1]
    lab.seed_vm(entry)
    lab.reconfigure(entry["id"], annotation="edited")
    assert lab.vm(entry["id"]).config.annotation == "edited"


@pytest.mark.lab("-esxi")
def test_a_standalone_host_has_the_named_objects_too(lab):
    assert (lab.datacenter_id, lab.pool_id) == ("ha-datacenter", "ha-root-pool")
    assert lab.datastore_id and lab.network_id and lab.template_uuid
