"""A VM is found by stable ids, and an imported one fits any program that describes it."""

import pytest
from pyVmomi import vim

from harness import Failed
from harness.outside import attach_disk, disk_files, power_off


@pytest.mark.parametrize("form", ["path", "uuid", "moid"])
def test_the_users_own_program_fits_an_imported_vm(lab, engine, clone, form):
    """Fault cases 13 and 15."""
    program = clone(
        extraConfig={"guestinfo.role": "web"}, cloudInit={"userData": "#cloud-config\n"}
    )
    made = engine.create("VirtualMachine", program, "made")
    given = {"path": "/DC0/vm/web-1", "uuid": made.id.upper(), "moid": made.outputs["moid"]}[form]
    lab.mark()
    vm = engine.import_("VirtualMachine", given)
    assert vm.id == made.id
    assert vm.preview().op == "same"
    assert vm.up(program | {"waitForGuestNetTimeout": 9}).op == "same"
    assert vm.refresh().op == vm.preview().op == "same"
    assert [disk["label"] for disk in vm.outputs["disks"]] == ["os", "data"]
    assert lab.mutations() == []
    other = {"templateUuid": lab.find("DC0/vm/linked-source").config.uuid}
    assert vm.preview(program | {"clone": other, "allowReplace": True}).op == "replace"


def test_a_disk_left_out_after_import_outlives_the_vm(lab, engine, clone):
    made = engine.create("VirtualMachine", clone(), "made")
    os_file, data_file = disk_files(lab, made).values()
    vm = engine.import_("VirtualMachine", made.id)
    sparse = clone(disks=[{"label": "boot", "size": 20}])
    assert vm.up(sparse, ignore_changes=["disks"]).op == "same"
    assert vm.up(sparse).diff == {"disks[0].label": "update"}
    vm.destroy()
    assert data_file in lab.files() and os_file not in lab.files()


def test_the_generated_program_only_attaches_a_disk_from_elsewhere(lab, engine, clone):
    made = engine.create("VirtualMachine", clone(), "made")
    file = attach_disk(lab, made, unit=2)
    vm = engine.import_("VirtualMachine", made.id)
    assert vm.program["disks"][2]["attach"] is True
    assert vm.up().op == "same"
    vm.destroy()
    assert file in lab.files()


def test_a_vm_in_a_datastore_cluster_fits_both_forms(lab, engine, clone):
    """Fault case 14."""
    pod = lab.find("DC0/datastore/DC0_POD0")
    by_cluster = clone(datastoreId=None, datastoreClusterId=pod._moId)
    made = engine.create("VirtualMachine", by_cluster, "made")
    assert made.outputs["datastoreId"] in [member._moId for member in pod.childEntity]
    vm = engine.import_("VirtualMachine", made.id)
    assert vm.preview().op == "same"
    assert vm.preview(clone(datastoreId=made.outputs["datastoreId"])).op == "same"
    assert vm.preview(by_cluster).op == "same"


def test_the_cli_generates_a_program_that_previews_empty(lab, engine, scratch, new_stack):
    disks = [{"label": "os", "size": 2}, {"label": "b", "size": 1, "controllerType": "sata"}]
    program = scratch(
        disks=disks, sataControllerCount=1, cdroms=[{"clientDevice": True}], firmware="efi", vtpm={}
    )
    engine.create("VirtualMachine", program, "made")
    stack = new_stack({"resources": {}})
    generated = stack.import_("VirtualMachine", "db", "/DC0/vm/db-1")
    assert stack.use(generated).preview().changes == {}


def test_a_template_can_be_imported(engine):
    template = engine.import_("VirtualMachine", "/DC0/vm/Templates/Windows Server/windows-template")
    assert template.program["template"] is True
    assert template.preview().op == template.refresh().op == "same"


def test_a_vm_is_followed_through_a_new_uuid_and_a_refusal_is_not_absence(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    power_off(lab, vm)
    uuid = "42000000-0000-4000-8000-000000000001"
    lab.wait(lab.vm(vm.id).ReconfigVM_Task(vim.vm.ConfigSpec(uuid=uuid)))
    assert vm.refresh().op == "same"
    assert vm.outputs["uuid"] == uuid
    lab.fault("forbid", object="web-1")
    with pytest.raises(Failed, match="privilege"):
        vm.refresh()
    assert vm.state


def test_the_import_option_takes_a_program_that_could_not_create_the_vm(
    lab, engine, clone, new_stack
):
    made = engine.create("VirtualMachine", clone(), "made")
    sparse = {"name": "web-1", "resourcePoolId": lab.pool_id, "disks": [{"label": "boot"}]}
    web = {"type": "VirtualMachine", "properties": sparse, "options": {"import": made.id}}
    lab.mark()
    stack = new_stack({"resources": {"web": web}})
    stack.up()
    assert (stack.resources()["web"]["id"], lab.mutations()) == (made.id, [])
