"""A VM that the bridged provider made goes on living under ours."""

import pytest

from harness import walk
from harness.outside import boots, disk_files
from migration import recorded

CASE = "vm-4.10.0-refreshed"
VM_CASES = [case for case in recorded.folders() if case.startswith("vm-")]
CANONICAL = {"hvMode": "hvAuto", "eptRviMode": "automatic", "syncTimeWithHost": True}


def canonical(values):
    return {name: values.get(name) for name in CANONICAL}


def test_the_vm_with_empty_strings_from_refresh_to_destroy(lab, new_stack, seed):
    vm, program = seed(CASE), recorded.program(CASE)
    files, started = set(disk_files(lab, vm).values()), boots(lab, vm)
    stack = new_stack(program)
    stack.import_state(vm.state)

    assert stack.refresh().changes == stack.up().changes == {}
    assert lab.mutations() == []
    healed = stack.resources()["test-vm"]
    assert canonical(healed["inputs"]) == canonical(healed["outputs"]) == CANONICAL

    program["resources"]["test-vm"]["properties"]["memory"] = 8192
    run = stack.use(program).up()
    assert (run.changes, run.diff("test-vm")) == ({"test-vm": "update"}, {"memory": "update"})
    (sent,) = lab.requests().of("ReconfigVM_Task")
    assert [field.tag for field in sent.xml.find("spec")] == ["changeVersion", "memoryMB"]
    assert lab.vm(vm.id).config.hardware.memoryMB == 8192
    assert boots(lab, vm) == started + 1

    assert stack.destroy().changes == {"test-vm": "delete"}
    assert lab.vm(vm.id) is None
    assert not files & set(lab.files())


def test_ignoring_the_settings_that_went_empty_changes_nothing(lab, new_stack, seed):
    vm, program = seed(CASE), recorded.program(CASE)
    program["resources"]["test-vm"]["options"]["ignoreChanges"] = list(CANONICAL)
    stack = new_stack(program)
    stack.import_state(vm.state)
    for command in (stack.preview, stack.up):
        run = command()
        assert (run.steps, run.warnings) == ([("same", "test-vm")], [])
    assert canonical(stack.resources()["test-vm"]["inputs"]) == CANONICAL
    assert lab.mutations() == []


@pytest.mark.parametrize("case", VM_CASES)
@pytest.mark.parametrize("first", ["preview", "refresh", "up", "update", "destroy"])
def test_any_command_may_come_first(lab, engine, seed, case, first):
    seeded = seed(case)
    vm, program = engine.load(seeded.entry), seeded.inputs
    files, started = set(disk_files(lab, vm).values()), boots(lab, vm)

    with engine.shared():
        if first == "update":
            program = program | {"annotation": "moved"}
            assert vm.up(program).diff == {"annotation": "update"}
            assert (lab.mutations(), boots(lab, vm)) == (["ReconfigVM_Task"], started)
        elif first != "destroy":
            result = vm.refresh() if first == "refresh" else getattr(vm, first)(program)
            assert (result.op, result.warnings, lab.mutations()) == ("same", [], [])
        if first in ("refresh", "update"):
            assert vm.preview(program).op == "same"
            assert_readable_by_the_bridge(vm.outputs, seeded.entry["outputs"])
        vm.destroy()
    assert lab.vm(seeded.id) is None
    assert not files & set(lab.files())


def assert_readable_by_the_bridge(outputs, bridged):
    def identities(values):
        ends = ("uuid", "key", "moid", "label", "deviceAddress", "macAddress", "__meta")
        own = (item for item in walk(values) if not item[0].startswith("__pulumi"))
        return {path: value for path, value in own if path.endswith(ends)}

    assert identities(outputs) == identities(bridged)
    assert "__pulumi_raw_state_delta" not in outputs


def test_state_from_before_newer_properties_existed(lab, engine, seed):
    """By default 4.9 did not synchronize time, and the canonical default must not turn that on."""
    seeded = seed("vm-4.10.0-up", syncTimeWithHost=False)
    inputs, outputs = seeded.entry["inputs"], seeded.entry["outputs"]
    for name in ("memoryReservationLockedToMax", "extraConfigRebootRequired"):
        del outputs[name]
    for name in ("extraConfigRebootRequired", "syncTimeWithHost"):
        del inputs[name]
        inputs["__defaults"].remove(name)
    del outputs["clone"]["customizationSpec"], outputs["networkInterfaces"][0]["physicalFunction"]

    vm = engine.load(seeded.entry)
    assert vm.up(seeded.inputs).op == vm.refresh().op == vm.preview().op == "same"
    assert lab.mutations() == []
    assert vm.up(seeded.inputs | {"annotation": "moved"}).diff == {"annotation": "update"}
    assert (vm.refresh().op, vm.outputs["syncTimeWithHost"]) == ("same", False)
