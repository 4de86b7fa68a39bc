"""Unknown is not absent: a preview says what an unknown input may do, and no more."""

import pytest

from harness import UNKNOWN, Unknown

OS = {"label": "os", "size": 20}
DATA = {"label": "data", "size": 10, "unitNumber": 1}


@pytest.mark.parametrize(
    "disks", [Unknown([OS]), [Unknown(OS)]], ids=["the list", "its only entry"]
)
def test_unknown_disks_may_lose_one(lab, engine, clone, disks):
    """Fault case 47."""
    vm = engine.create("VirtualMachine", clone(), "web")
    warned = " ".join(vm.up(clone(disks=disks)).preview.warnings)
    assert len(lab.describe(vm.id)["disks"]) == 1
    assert "may lose the disk data" in warned
    assert "will lose" not in warned


def test_an_unknown_entry_may_take_the_place_of_a_disk(lab, engine, clone):
    """Fault case 47."""
    vm = engine.create("VirtualMachine", clone(), "web")
    data = vm.outputs["disks"][1]["uuid"]
    logs = {"label": "logs", "size": 1, "unitNumber": 2}
    warned = " ".join(vm.up(clone(disks=[OS, Unknown(logs)])).preview.warnings)
    assert data not in [disk["uuid"] for disk in lab.describe(vm.id)["disks"]]
    assert "may lose the disk data" in warned
    assert "lose the disk os" not in warned


@pytest.mark.parametrize(
    "disks",
    [Unknown([OS, DATA]), [OS, Unknown(DATA)], [Unknown(OS), Unknown(DATA)]],
    ids=["the list", "one entry", "each entry"],
)
def test_unknown_disks_that_turn_out_unchanged(lab, engine, clone, disks):
    """Fault case 48."""
    vm = engine.create("VirtualMachine", clone(), "web")
    lab.mark()
    result = vm.up(clone(disks=disks))
    assert (result.preview.op, result.op, lab.mutations()) == ("update", "same", [])
    warned = " ".join(result.preview.warnings)
    assert "may lose the disk data" in warned
    assert "will lose" not in warned and "will restart" not in warned


@pytest.mark.parametrize(("name", "value"), [("powerState", "off"), ("template", True)])
def test_an_unknown_may_power_off(lab, engine, clone, name, value):
    """Fault case 49."""
    vm = engine.create("VirtualMachine", clone(), "web")
    warned = " ".join(vm.up(clone(**{name: Unknown(value)})).preview.warnings)
    assert lab.describe(vm.id)["powerState"] == "poweredOff"
    assert "may be powered off" in warned and name in warned
    assert "will be powered off" not in warned


def test_a_stopped_vm_is_not_said_to_stop(engine, clone):
    vm = engine.create("VirtualMachine", clone(powerState="off"), "web")
    planned = vm.preview(clone(powerState=UNKNOWN))
    assert planned.op == "update"
    assert "powered off" not in " ".join(planned.warnings)


def test_only_an_unknown_that_could_restart_says_so(engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    warned = " ".join(vm.preview(clone(memory=UNKNOWN)).warnings)
    assert "may restart" in warned and "will restart" not in warned
    assert vm.preview(clone(annotation=UNKNOWN)).warnings == []


def policies(vm):
    return [vm.outputs.get("storagePolicyId"), vm.outputs["disks"][0].get("storagePolicyId")]


def test_an_unread_storage_policy_is_not_said_to_be_none(engine, clone):
    """Fault case 50. An empty id would mean that there is no policy."""
    policy = engine.invoke("getPolicy", {"name": "vSAN Default Storage Policy"})["id"]
    named = {"storagePolicyId": policy}
    source = engine.create("VirtualMachine", clone(disks=[OS | named, DATA], **named), "source")
    inheriting = engine.create(
        "VirtualMachine", clone(name="web-2", clone={"templateUuid": source.id}), "web"
    )
    imported = engine.import_("VirtualMachine", inheriting.id)
    assert policies(imported) == [policy, policy]
    imported.up(clone(name="web-2", clone=None, disks=None, annotation="edited"))
    for vm in (inheriting, imported):
        assert set(policies(vm)) <= {None, policy}
        assert vm.refresh().op == "same"
        assert set(policies(vm)) <= {None, policy}


def test_an_evc_mode_is_drift_from_a_declared_none(lab, engine, clone):
    """Fault case 51."""
    program = clone(evcMode="", powerState="off")
    vm = engine.create("VirtualMachine", program, "web")
    other_stack = engine.import_("VirtualMachine", vm.id)
    other_stack.up(other_stack.program | {"evcMode": "intel-haswell"})
    assert lab.vm(vm.id).runtime.featureMask

    assert set(vm.refresh().diff) == {"evcMode"}
    assert set(vm.up(program).diff) == {"evcMode"}
    assert not lab.vm(vm.id).runtime.featureMask
    assert vm.refresh().op == vm.preview().op == "same"
