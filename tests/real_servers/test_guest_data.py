"""vApp properties, guestinfo and other settings that do not read back as they were written."""

import base64

import pytest
from pyVmomi import vim

from harness import Secret, plain
from migration import recorded
from real_servers.checks import assert_settled, up

IGNITION = "guestinfo.ignition.config.data"
CLIENT_DRIVE = [{"clientDevice": True}]


def password(text, **more):
    return {"properties": {"hostname": "web", "password": Secret(text)} | more}


def passwords_at_boot(lab):
    return [boot["properties"]["password"] for boot in lab.boots("web")]


@pytest.mark.parametrize("template", ["vapp-template", "cloud-image-template"])
def test_case_52_a_password_is_sent_once_and_again_when_it_changes(lab, vm, clone, template):
    up(vm, clone(template, vapp=password("first-Secret")))
    assert_settled(lab, vm)
    changed = up(vm, clone(template, vapp=password("second-Secret")))
    assert changed.op == "update"
    assert_settled(lab, vm)
    assert passwords_at_boot(lab) == ["first-Secret", "second-Secret"]


def test_case_52_another_property_changes_and_the_password_stays(lab, vm, clone):
    up(vm, clone("vapp-template", vapp=password("first-Secret")))
    up(vm, clone("vapp-template", vapp=password("first-Secret", hostname="other")))
    assert passwords_at_boot(lab) == ["first-Secret"] * 2


@pytest.fixture
def appliance(lab):
    """A running VM with a password, which no stack knows."""
    place = vim.vm.RelocateSpec(pool=lab.object("ResourcePool", lab.pool_id))
    template = lab.find("DC0/vm/vapp-template")
    spec = vim.vm.CloneSpec(location=place, powerOn=True)
    spec.config = vim.vm.ConfigSpec(vAppConfig=set_password("edit", key=3))
    return lab.wait(template.CloneVM_Task(template.parent, "web", spec))


def set_password(operation, **info):
    info = vim.vApp.PropertyInfo(value="first-Secret", **info)
    return vim.vApp.VmConfigSpec(property=[vim.vApp.PropertySpec(operation=operation, info=info)])


def test_case_52_declaring_the_password_after_an_import_restarts_nothing(lab, engine, appliance):
    vm = engine.import_("VirtualMachine", appliance.config.uuid)
    assert vm.preview().op == "same"
    lab.mark()
    result = vm.up(vm.program | {"vapp": {"properties": {"password": Secret("first-Secret")}}})
    assert not any("will restart" in warning for warning in result.warnings)
    assert lab.mutations() == []
    assert_settled(lab, vm)


def test_case_52_only_the_first_password_after_an_import_is_assumed(lab, engine, appliance):
    vm = engine.import_("VirtualMachine", appliance.config.uuid)
    plain_program = vm.program
    vm.up(plain_program | {"vapp": {"properties": {"password": Secret("first-Secret")}}})
    vm.up(plain_program)
    vm.refresh()
    vm.up(plain_program | {"vapp": {"properties": {"password": Secret("second-Secret")}}})
    assert passwords_at_boot(lab)[-1] == "second-Secret"


@pytest.mark.parametrize("reported", [{}, {"password": ""}], ids=["left out", "empty"])
def test_case_52_a_switch_from_the_bridged_provider_restarts_nothing(lab, engine, reported):
    (entry,) = recorded.entries(recorded.state("vm-4.17.0-up")).values()
    entry["inputs"]["vapp"] = {"properties": {"password": "first-Secret"}}
    entry["outputs"]["vapp"] = {"properties": reported}
    lab.seed_vm(entry)
    live = lab.vm(entry["id"])
    lab.wait(live.PowerOffVM_Task())
    added = set_password("add", key=0, id="password", type="password", userConfigurable=True)
    lab.reconfigure(entry["id"], vAppConfig=added)
    lab.wait(live.PowerOnVM_Task())

    vm = engine.load(entry)
    lab.mark()
    assert up(vm, recorded.as_written(entry)).op == "same"
    assert_settled(lab, vm)
    assert lab.mutations() == []


@pytest.mark.parametrize("drives", [CLIENT_DRIVE, None], ids=["declared", "inherited"])
def test_case_53_the_environment_disc_is_a_client_device(lab, vm, clone, drives):
    program = clone("cloud-image-template", cdroms=drives, vapp={"properties": {"hostname": "a"}})
    up(vm, program)
    [drive] = vm.outputs["cdroms"]
    assert (drive["clientDevice"], drive["path"]) == (True, "")
    assert_settled(lab, vm)

    with lab.recording() as calls:
        up(vm, program | {"annotation": "edited"})
        up(vm, program | {"annotation": "edited", "powerState": "off"})
    assert not any("VirtualCdrom" in call.body for call in calls.of("ReconfigVM_Task"))
    assert_settled(lab, vm)
    assert [boot["environmentDisc"] for boot in lab.boots("web")] == [True]


def test_case_53_an_import_names_no_environment_disc(engine, vm, clone):
    up(vm, clone("cloud-image-template"))
    imported = engine.import_("VirtualMachine", vm.id)
    assert "_ovfenv" not in str(imported.program)
    assert imported.outputs["cdroms"][0]["clientDevice"] is True


@pytest.mark.parametrize(
    ("key", "written"),
    [(IGNITION, None), ("guestinfo.role", "taken"), ("guestinfo.token", "")],
    ids=["ignition", "overwritten", "removed"],
)
def test_case_56_what_a_guest_writes_into_guestinfo_is_no_drift(lab, vm, clone, key, written):
    if written is not None:
        lab.guest(vm="web", guestinfo={key: written})
    up(vm, clone(extraConfig={key: "Zmlyc3Q="}))
    assert lab.describe("web")["extraConfig"].get(key) != "Zmlyc3Q="
    assert_settled(lab, vm)
    assert plain(vm.inputs)["extraConfig"] == {key: "Zmlyc3Q="}

    up(vm, clone(extraConfig={key: "c2Vjb25k"}))
    assert_settled(lab, vm)
    assert [boot["guestinfo"][key] for boot in lab.boots("web")] == ["Zmlyc3Q=", "c2Vjb25k"]


def test_case_56_a_guest_may_erase_its_cloud_init_data(lab, vm, clone):
    lab.guest(vm="web", guestinfo={"guestinfo.userdata": "---", "guestinfo.userdata.encoding": " "})
    up(vm, clone(cloudInit={"userData": "#cloud-config\n"}))
    assert_settled(lab, vm)


def test_case_63_the_reboot_script_switch_is_never_reported(lab, vm, clone):
    up(vm, clone(runToolsScriptsBeforeGuestReboot=True))
    assert any("<beforeGuestReboot>true<" in call.body for call in lab.requests())
    assert_settled(lab, vm)
    assert vm.up(clone(runToolsScriptsBeforeGuestReboot=False)).op == "update"
    assert_settled(lab, vm)


@pytest.mark.parametrize("when", ["create", "update"])
def test_case_63_extra_config_with_a_field_of_its_own_causes_no_loop(lab, vm, clone, when):
    if when == "update":
        up(vm, clone())
    vm.up(clone(extraConfig={"numvcpus": "4", "vhv.enable": "TRUE", "tools.syncTime": "TRUE"}))
    assert (lab.describe("web")["numCpus"], lab.describe("web")["powerCycles"]) == (2, 0)
    assert_settled(lab, vm, may_warn=True)


def test_case_70_live_guestinfo_is_applied_again_at_the_next_restart(lab, vm, clone):
    def program(text, **more):
        live = {"extraConfig": {"guestinfo.role": text}, "extraConfigRebootRequired": False}
        return clone(cloudInit={"userData": text}, **live, **more)

    up(vm, program("first"))
    vm.up(program("second"))
    assert lab.describe("web")["powerCycles"] == 0
    up(vm, program("second", memory=1024))
    [_, found] = [boot["guestinfo"] for boot in lab.boots("web")]
    assert base64.b64decode(found["guestinfo.userdata"]) == b"second"
    assert found["guestinfo.role"] == "second"
    assert_settled(lab, vm)


def test_case_70_live_guestinfo_survives_a_declared_stop_and_start(lab, vm, clone):
    up(vm, clone(cloudInit={"userData": "first"}))
    for state in ("on", "off", "on"):
        vm.up(clone(cloudInit={"userData": "second"}, powerState=state))
    assert base64.b64decode(lab.boots("web")[-1]["guestinfo"]["guestinfo.userdata"]) == b"second"


def test_case_70_a_template_is_not_written_to(lab, vm, clone):
    up(vm, clone(cloudInit={"userData": "first"}))
    program = clone(cloudInit={"userData": "second"})
    vm.up(program)
    lab.wait(lab.find("DC0/vm/web").PowerOffVM_Task())
    lab.find("DC0/vm/web").MarkAsTemplate()
    vm.refresh()
    vm.up(program | {"name": "golden"})
    assert lab.describe("golden")["template"] is True
