"""An unchanged program changes nothing."""

import pytest
from pyVmomi import vim

from harness.outside import boots

CANONICAL = {"hvMode": "hvAuto", "eptRviMode": "automatic", "syncTimeWithHost": True}


def assert_quiet(lab, vm, program, **options):
    lab.mark()
    for _ in range(2):
        assert vm.refresh().op == "same"
        assert vm.up(program, **options).op == "same"
    assert lab.mutations() == []
    for side in (vm.inputs, vm.outputs):
        assert all(side[name] not in ("", None) for name in CANONICAL)


@pytest.mark.parametrize("lab_flags", [(), ("-vsphere", "7")], ids=["8", "7"])
def test_the_three_flags_never_cause_a_diff(start_lab, new_engine, clone, lab_flags):
    """Fault case 5."""
    lab = start_lab(*lab_flags)
    program = clone(clone={"templateUuid": lab.template_uuid})
    vm = new_engine(lab).create("VirtualMachine", program, "web")
    assert set(CANONICAL) <= set(vm.inputs["__defaults"])
    assert_quiet(lab, vm, program)
    assert_quiet(lab, vm, program | CANONICAL)
    assert_quiet(lab, vm, program, ignore_changes=list(CANONICAL))
    assert_quiet(lab, vm, program)
    assert_quiet(lab, vm, program | {"hvMode": "", "eptRviMode": ""})


def test_a_flag_that_the_server_hides_warns_and_is_remembered(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    result = vm.up(clone(hvMode="hvOn"))
    assert result.diff == {"hvMode": "update"}
    assert result.preview.warnings == [
        "this server does not report hvMode, so the change is recorded and restarts nothing"
    ]
    assert boots(lab, vm) == 1
    assert_quiet(lab, vm, clone(hvMode="hvOn"))
    assert vm.outputs["hvMode"] == "hvOn"


@pytest.mark.lab("-vsphere", "7")
def test_a_flag_that_the_server_reports_restarts(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    assert "will restart: hvMode hvAuto -> hvOn" in vm.up(clone(hvMode="hvOn")).preview.warnings[0]
    assert (lab.vm(vm.id).config.flags.virtualExecUsage, boots(lab, vm)) == ("hvOn", 2)


def test_defaults_in_old_state_are_no_diff(lab, engine, clone):
    """Fault case 6."""
    vm = engine.create("VirtualMachine", clone(), "web")
    filled = {"scsiType": "lsilogic", "cpuLimit": 7, "enableLogging": False}
    vm.drop_private_inputs()
    vm.state.inputs.update(filled, __defaults=sorted(filled))
    assert vm.preview().op == "same"
    assert_quiet(lab, vm, clone())


def test_what_was_never_declared_is_never_sent_or_diffed(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    assert (vm.outputs["numCpus"], vm.outputs["memory"]) == (2, 2048)
    lab.reconfigure(vm.id, annotation="by a backup tool")
    assert vm.refresh().op == "same"
    assert vm.outputs["annotation"] == "by a backup tool"
    assert "annotation" not in vm.inputs

    with lab.recording() as calls:
        vm.up(clone(cpuReservation=100))
    [request] = calls.of("ReconfigVM_Task")
    spec = request.xml.find("spec")
    assert [child.tag for child in spec] == ["changeVersion", "cpuAllocation"]
    assert [child.tag for child in spec.find("cpuAllocation")] == ["reservation"]


def test_a_removed_value_is_reset_unless_that_would_restart(lab, engine, clone):
    declared = {
        "annotation": "x",
        "cpuLimit": 500,
        "memory": 4096,
        "extraConfig": {"guestinfo.a": "1"},
    }
    vm = engine.create("VirtualMachine", clone(**declared), "web")
    result = vm.up(clone())
    assert set(result.diff) == {"annotation", "cpuLimit", 'extraConfig["guestinfo.a"]'}
    assert result.preview.warnings == [
        "memory is no longer in the program; it keeps its value and is no longer managed"
    ]
    config = lab.vm(vm.id).config
    assert (config.annotation or "", config.cpuAllocation.limit, config.hardware.memoryMB) == (
        "",
        -1,
        4096,
    )
    assert "guestinfo.a" not in lab.describe(vm.id)["extraConfig"]
    assert (vm.preview().op, vm.preview().warnings, boots(lab, vm)) == ("same", [], 1)


def test_an_ignored_value_is_not_sent_with_another_change(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(annotation="ours"), "web")
    lab.reconfigure(vm.id, annotation="theirs")
    vm.up(clone(annotation="ours", cpuLimit=900), ignore_changes=["annotation"])
    assert lab.vm(vm.id).config.annotation == "theirs"
    assert vm.preview().op == "same"


def test_a_guest_may_redact_its_user_data(lab, engine, clone):
    program = clone(extraConfig={"guestinfo.userdata": "I2Nsb3Vk", "team.role": "web"})
    vm = engine.create("VirtualMachine", program, "web")
    lab.reconfigure(
        vm.id, extraConfig=[vim.option.OptionValue(key="guestinfo.userdata", value="---")]
    )
    assert_quiet(lab, vm, program)
    lab.reconfigure(vm.id, extraConfig=[vim.option.OptionValue(key="team.role", value="db")])
    assert vm.refresh().diff == {'extraConfig["team.role"]': "update"}


def test_a_generated_name_is_kept(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(name=None), "web")
    name = vm.outputs["name"]
    assert len(name) == len("web-1234567") and lab.find(f"DC0/vm/{name}")
    assert_quiet(lab, vm, clone(name=None))
    assert vm.outputs["name"] == name


def test_nested_folders_with_spaces_and_the_root(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(folder="/Templates/Windows Server/"), "web")
    assert lab.find("DC0/vm/Templates/Windows Server/web-1")
    assert_quiet(lab, vm, vm.program)
    vm.up(clone(folder="/"))
    assert lab.find("DC0/vm/web-1")
    assert_quiet(lab, vm, clone(folder="/"))
    assert vm.inputs["folder"] == "/"


def test_an_unused_service_is_never_called(lab, engine, clone):
    """Fault case 37."""
    program = clone()
    for protocol in ("pbm", "rest"):
        lab.fault("refuse", protocol=protocol)
    vm = engine.create("VirtualMachine", program, "web")
    assert vm.refresh().op == "same"
    vm.destroy()
    assert lab.faults_fired() == 0


def test_cores_that_vsphere_chooses(lab, engine, clone):
    program = clone(hardwareVersion=20, numCoresPerSocket=0)
    vm = engine.create("VirtualMachine", program, "web")
    assert lab.vm(vm.id).config.hardware.autoCoresPerSocket
    assert_quiet(lab, vm, program)
    vm.up(program | {"numCoresPerSocket": 1})
    assert not lab.vm(vm.id).config.hardware.autoCoresPerSocket
