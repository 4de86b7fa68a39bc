"""Case 71: govmomi's simulator as it is, on which people try their programs."""

import pytest

from harness import Lab
from real_servers.checks import up


@pytest.fixture
def lab(cleanup):
    # It has no request log, so there is nothing for the wire check to read.
    return cleanup.enter_context(Lab("-unmodified", check_wire=False, check_rest=False))


@pytest.fixture
def look_up(lab, engine):
    """Runs a lookup by name within the datacenter."""
    within = {"datacenterId": lab.datacenter_id}
    with engine.shared():
        yield lambda token, name: engine.invoke(token, within | {"name": name})


def test_case_71_a_clone_with_the_usual_lookups(lab, engine, look_up):
    assert engine.invoke("getDatacenter", {"name": "DC0"})["id"] == lab.datacenter_id
    source = look_up("getVirtualMachine", "DC0_H0_VM0")
    pool = look_up("getComputeCluster", "DC0_C0")["resourcePoolId"]
    assert look_up("getResourcePool", "DC0_C0/Resources")["id"] == pool
    program = {
        "name": "web",
        "resourcePoolId": pool,
        "datastoreId": look_up("getDatastore", "LocalDS_0")["id"],
        "guestId": source["guestId"],
        "numCpus": 2,
        "memory": 1024,
        "clone": {"templateUuid": source["id"]},
        "networkInterfaces": [{"networkId": look_up("getNetwork", "VM Network")["id"]}],
        "disks": [{"label": "disk0", "size": source["disks"][0]["size"]}],
        "waitForGuestNetTimeout": 0,
    }
    vm = engine.resource("VirtualMachine")
    up(vm, program)
    assert look_up("getVirtualMachine", "web")["numCpus"] == 2
    assert vm.refresh().op == vm.preview().op == "same"
    vm.destroy()


def test_case_71_a_search_that_lists_every_vm(look_up):
    assert look_up("getVirtualMachine", "DC0_H0_VM1*")["guestId"] == "otherGuest"


def test_case_71_a_host_port_group(engine, look_up):
    host = look_up("getHost", "DC0_H0")["id"]
    group = engine.resource("HostPortGroup")
    program = {"name": "backend", "hostSystemId": host, "virtualSwitchName": "vSwitch0"}
    up(group, program, timeouts={"create": 10})
    assert group.outputs["networkId"] == look_up("getNetwork", "backend")["id"]
    group.destroy()
