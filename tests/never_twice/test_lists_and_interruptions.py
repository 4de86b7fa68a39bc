"""A mismatch follows its list entry, and outlives what else goes wrong in the same update."""

import pytest
from pyVmomi import vim

from harness import Failed, wait_until

OS = {"label": "os", "size": 20}
DATA = {"label": "data", "size": 10, "unitNumber": 1}
SCRATCH = {"label": "scratch", "size": 1, "unitNumber": 2}
DATA_DISK = "config.hardware.device[unitNumber=1]"


def clone(lab, **more):
    return {
        "name": "web",
        "resourcePoolId": lab.pool_id,
        "datastoreId": lab.datastore_id,
        "clone": {"templateUuid": lab.template_uuid},
        "networkInterfaces": [{"networkId": lab.network_id}],
        "disks": [OS, DATA],
    } | more


def ignore(lab, vm, path):
    lab.property_rule("ignore", path, object="web")
    assert lab.vm(vm.id).config  # the rule takes its first reading for the unchanged value


def assert_fails_once(lab, resource, program, words):
    with pytest.raises(Failed, match=words):
        resource.up(program, preview=False)
    with lab.recording() as calls:
        resource.up(program)
        resource.refresh()
        again = resource.up(program)
    assert (again.op, calls.mutations) == ("same", [])
    assert words in " ".join(again.preview.warnings)


def test_a_list_that_replaces_is_not_replaced_for_an_entry_in_another_spelling(lab, engine):
    lab.property_rule("rewrite", "info.nas.remoteHost", object="n1", value="nas.corp.invalid")
    lab.property_rule(
        "rewrite", "info.nas.remoteHostNames", object="n1", value=["nas.corp.invalid"]
    )
    program = {
        "name": "n1",
        "hostSystemIds": ["host-37"],
        "remoteHosts": ["nas.invalid"],
        "remotePath": "/x",
    }
    assert_fails_once(lab, engine.resource("NasDatastore", "n"), program, "did not take effect")


@pytest.mark.parametrize("kind", ["rewrite", "ignore"])
def test_an_entry_of_an_exclusive_list(lab, engine, kind):
    def program(*ranges):
        return {
            "name": "pg",
            "distributedVirtualSwitchUuid": lab.find("DC0/network/DVS0").uuid,
            "vlanRanges": [{"minVlan": low, "maxVlan": high} for low, high in ranges],
        }

    group = engine.create("DistributedPortGroup", program((10, 20), (30, 40)))
    vlan = "config.defaultPortConfig.vlan"
    if kind == "rewrite":
        lab.property_rule(kind, f"{vlan}.vlanId[end=50].end", object="pg", value=45)
        assert_fails_once(lab, group, program((10, 20), (30, 50)), "did not take effect")
    else:
        lab.property_rule(kind, vlan, object="pg")
        assert lab.find("DC0/network/pg").config
        assert_fails_once(lab, group, program((30, 40)), "was not removed")


def test_the_removal_of_an_entry_that_is_not_the_last(lab, engine):
    both = {"name": "r", "rolePrivileges": ["Alarm.Create", "Alarm.Delete"]}
    role = engine.create("Role", both)
    lab.property_rule("ignore", "roleList[name=r].privilege")
    assert lab.content.authorizationManager.roleList
    assert_fails_once(lab, role, both | {"rolePrivileges": ["Alarm.Delete"]}, "was not removed")
    assert role.up(both).preview.warnings == []


def test_a_mismatch_moves_with_its_disk(lab, engine):
    vm = engine.create("VirtualMachine", clone(lab, disks=[OS, SCRATCH, DATA]), "web")
    ignore(lab, vm, f"{DATA_DISK}.backing.diskMode")
    data = DATA | {"diskMode": "independent_persistent"}
    assert_fails_once(lab, vm, clone(lab, disks=[OS, SCRATCH, data]), "did not take")
    boots = lab.describe("web")["powerOns"]
    moved = vm.up(clone(lab, disks=[OS, data]))
    assert "disks[1].diskMode did not take effect" in " ".join(moved.preview.warnings)
    assert vm.up(clone(lab, disks=[data, OS])).op == "same"
    assert lab.describe("web")["powerOns"] == boots


def test_a_mismatch_does_not_pass_to_the_disk_that_takes_its_index(lab, engine):
    vm = engine.create("VirtualMachine", clone(lab, disks=[OS, DATA, SCRATCH]), "web")
    ignore(lab, vm, f"{DATA_DISK}.storageIOAllocation.limit")
    limit = {"ioLimit": 300}
    assert_fails_once(lab, vm, clone(lab, disks=[OS, DATA | limit, SCRATCH]), "did not take")
    vm.up(clone(lab, disks=[OS, SCRATCH | limit, DATA]))
    vm.refresh()
    assert {disk["label"]: disk["ioLimit"] for disk in vm.outputs["disks"]}["scratch"] == 300


@pytest.mark.parametrize("key", ["guestinfo.role", "tools.role"])
def test_a_value_that_changes_at_boot_when_the_wait_fails_too(lab, engine, key):
    vm = engine.create("VirtualMachine", clone(lab, extraConfig={key: "a"}), "web")
    lab.guest(story="no-address")
    program = clone(lab, extraConfig={key: "b"})
    run = engine.start(vm.up, program, preview=False, timeouts={"update": 4})
    wait_until(lambda: lab.describe("web")["powerOns"] == 2)
    lab.reconfigure(vm.id, extraConfig=[vim.option.OptionValue(key=key, value="done")])
    with pytest.raises(Failed):
        run.result()
    with lab.recording() as calls, pytest.raises(Failed):
        vm.up(program, preview=False, timeouts={"update": 1})
    assert calls.mutations == []


def test_an_edit_by_someone_else_during_the_wait_is_drift(lab, engine):
    vm = engine.create("VirtualMachine", clone(lab, memory=4096, annotation="ours"), "web")
    lab.guest(holdAt="tools")
    program = clone(lab, memory=2048, annotation="ours")
    run = engine.start(vm.up, program, preview=False)
    wait_until(lambda: lab.describe("web")["powerOns"] == 2)
    lab.reconfigure(vm.id, annotation="theirs")
    lab.guest()
    run.result()
    assert vm.up(program).diff == {"annotation": "update"}
    assert lab.vm(vm.id).config.annotation == "ours"


def test_ignore_changes_does_not_take_back_what_a_failed_update_protected(lab, engine):
    vm = engine.create("VirtualMachine", clone(lab), "web")
    ignore(lab, vm, f"{DATA_DISK}.storageIOAllocation.limit")
    program = clone(lab, disks=[OS, DATA | {"keepOnRemove": True, "ioLimit": 300}])
    with pytest.raises(Failed, match="did not take effect"):
        vm.up(program)
    with pytest.raises(Failed, match=r"keepOnRemove.*pulumi refresh"):
        vm.up(program, ignore_changes=["disks"])
    vm.refresh()
    vm.up(program, ignore_changes=["disks"])
    kept = lab.describe("web")["disks"][1]["file"]
    vm.destroy()
    assert kept in lab.files()


def test_a_disk_without_a_uuid_survives_a_new_label_and_a_move(lab, engine):
    path = "config.hardware.device[@type=VirtualDisk].backing.uuid"
    lab.property_rule("blank", path, object="web")
    vm = engine.create("VirtualMachine", clone(lab), "web")
    other = next(d._moId for d in lab.all("Datastore") if d._moId != lab.datastore_id and d.host)
    before = [disk["uuid"] for disk in lab.describe("web")["disks"]]
    moved = vm.up(clone(lab, disks=[OS, DATA | {"label": "db", "datastoreId": other}]))
    assert "lose" not in " ".join(moved.preview.warnings)
    assert [disk["uuid"] for disk in lab.describe("web")["disks"]] == before


def test_an_adapter_is_still_ours_after_half_an_update(lab, engine):
    for name in "ab":
        group = {"name": name, "hostSystemId": "host-21", "virtualSwitchName": "vSwitch0"}
        engine.create("HostPortGroup", group, name)
    first = {"host": "host-21", "portgroup": "a", "ipv4": {"dhcp": True}}
    adapter = engine.create("Vnic", first)
    program = first | {"portgroup": "b", "mac": "00:50:56:60:12:ab", "services": ["vmotion"]}
    lab.fault("fault", method="SelectVnicForNicType", fault="HostConfigFault")
    with pytest.raises(Failed):
        adapter.up(program, preview=False)
    adapter.up(program, preview=False)
    assert adapter.refresh().op == "same"
    assert adapter.outputs["services"] == ["vmotion"]
