"""Programs pass a standard port group's own id where a network's belongs."""

import pytest

from harness import Failed


@pytest.mark.parametrize("output", ["id", "networkId"])
@pytest.mark.parametrize(
    "host", ["host-37", pytest.param("ha-host", marks=pytest.mark.lab("-esxi"))]
)
def test_a_vm_joins_a_port_group_by_either_id(lab, engine, host, output):
    place = {"name": "lab: 10/24", "hostSystemId": host, "virtualSwitchName": "vSwitch0"}
    group = engine.create("HostPortGroup", place, "group")
    program = {
        "name": "web",
        "resourcePoolId": lab.object("HostSystem", host).parent.resourcePool._moId,
        "hostSystemId": host,
        "datastoreId": lab.datastore_id,
        "guestId": "ubuntu64Guest",
        "disks": [{"label": "disk0", "size": 1}],
        "networkInterfaces": [{"networkId": group.outputs[output]}],
    }
    vm = engine.create("VirtualMachine", program, "web")
    assert [network._moId for network in lab.vm(vm.id).network] == [group.outputs["networkId"]]

    lab.mark()
    assert vm.preview().op == vm.refresh().op == vm.up().op == "same"
    with pytest.raises(Failed, match="in use"):
        group.destroy()
    assert lab.mutations() == []
