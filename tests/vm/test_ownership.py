"""Only what state says is ours is changed or deleted."""

import pytest
from pyVmomi import vim

from harness import Failed
from harness.outside import (
    Device,
    add_adapter,
    attach_disk,
    boots,
    change_device,
    devices,
    disk_files,
    snapshot,
)

OS, DATA = {"label": "os", "size": 20}, {"label": "data", "size": 10, "unitNumber": 1}


@pytest.mark.parametrize("refreshed", [False, True])
def test_a_foreign_disk_survives_updates_and_destroy(lab, engine, clone, refreshed):
    """Fault cases 1 and 2."""
    vm = engine.create("VirtualMachine", clone(), "web")
    ours = set(disk_files(lab, vm).values())
    file = attach_disk(lab, vm, unit=2)
    if refreshed:
        assert vm.refresh().op == "same"
        assert vm.up(clone(annotation="x", memory=1024)).diff.keys() == {"annotation", "memory"}
        assert file in disk_files(lab, vm).values()
        assert vm.outputs["disks"][2]["keepOnRemove"] is True
    vm.destroy()
    assert file in lab.files() and not ours & set(lab.files())


def test_a_new_disk_does_not_take_over_a_foreign_one_at_its_address(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    file = attach_disk(lab, vm, unit=2)
    logs = {"label": "logs", "size": 1, "unitNumber": 2}
    with pytest.raises(Failed, match="scsi:0:2, where the disk orphaned_disk_0 is.*volume.vmdk"):
        vm.up(clone(disks=[OS, DATA, logs]))
    vm.up(clone(disks=[OS, DATA, logs | {"path": "volume.vmdk"}]))
    vm.destroy()
    assert file not in lab.files()


def test_a_foreign_disk_in_place_of_a_vanished_one_is_still_foreign(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    change_device(lab, vm, "remove", devices(lab, vm, Device.VirtualDisk)[1])
    file = attach_disk(lab, vm, unit=1)
    vm.up(clone(disks=[OS]))
    assert file in disk_files(lab, vm).values()
    vm.destroy()
    assert file in lab.files()


def test_destroy_stops_before_powering_off_when_a_snapshot_holds_a_foreign_disk(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    attach_disk(lab, vm, unit=2)
    snapshot(lab, vm)
    lab.mark()
    with pytest.raises(Failed, match='snapshot "nightly"'):
        vm.destroy()
    assert lab.mutations() == []


def test_a_changed_label_is_a_rename_and_order_means_nothing(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    before = disk_files(lab, vm)
    lab.mark()
    assert vm.up(clone(disks=[DATA, OS])).op == "same"
    assert vm.up(clone(disks=[OS, DATA | {"label": "logs"}])).diff == {"disks[1].label": "update"}
    assert lab.mutations() == []
    vm.up(clone(disks=[OS, DATA | {"label": "logs", "unitNumber": 9}]))
    assert disk_files(lab, vm) == before
    assert vm.outputs["disks"][1]["deviceAddress"] == "scsi:0:10"


def test_removing_a_disk_deletes_its_file_only_as_the_preview_says(lab, engine, clone):
    kept = {"label": "kept", "size": 1, "unitNumber": 2, "keepOnRemove": True}
    vm = engine.create("VirtualMachine", clone(disks=[OS, DATA, kept]), "web")
    _, data_file, kept_file = (f"[LocalDS_0] {disk['path']}" for disk in vm.outputs["disks"])
    assert vm.up(clone(disks=None)).op == "same"
    vm.up(clone(disks=[OS, DATA, kept]))

    deleted, detached = vm.up(clone(disks=[OS])).preview.warnings
    assert "will lose the disk data" in deleted and "will detach the disk kept" in detached
    assert data_file not in lab.files() and kept_file in lab.files()
    assert boots(lab, vm) == 1


def test_an_inherited_disk_needs_no_entry_and_goes_with_the_vm(lab, engine, clone):
    before = lab.files()
    vm = engine.create("VirtualMachine", clone(disks=[OS]), "web")
    assert [(d["label"], d["keepOnRemove"]) for d in vm.outputs["disks"]] == [
        ("os", False),
        ("Hard disk 2", True),
    ]
    assert vm.refresh().op == "same"
    vm.destroy()
    assert lab.files() == before


def test_an_attached_disk_can_be_swapped_and_is_never_deleted(lab, engine, clone):
    for name in "ab":
        disk = {
            "datacenter": "DC0",
            "datastore": "LocalDS_1",
            "vmdkPath": f"{name}.vmdk",
            "size": 1,
            "type": "thin",
        }
        engine.create("VirtualDisk", disk, name)
    shared = {"label": "shared", "attach": True, "unitNumber": 2, "datastoreId": "datastore-61"}
    vm = engine.create(
        "VirtualMachine", clone(disks=[OS, DATA, shared | {"path": "a.vmdk"}]), "web"
    )
    vm.up(clone(disks=[OS, DATA, shared | {"path": "b.vmdk"}]))
    assert "[LocalDS_1] b.vmdk" in disk_files(lab, vm).values()
    assert vm.refresh().op == vm.preview().op == "same"
    vm.destroy()
    assert {"[LocalDS_1] a.vmdk", "[LocalDS_1] b.vmdk"} <= set(lab.files())


def test_an_attachment_resource_and_the_vm_leave_each_other_alone(lab, engine, clone):
    disk = {
        "datacenter": "DC0",
        "datastore": "LocalDS_1",
        "vmdkPath": "a.vmdk",
        "size": 1,
        "type": "thin",
    }
    engine.create("VirtualDisk", disk, "a")
    vm = engine.create("VirtualMachine", clone(), "web")
    link = {"virtualMachineId": vm.id, "datastoreId": "datastore-61", "path": "a.vmdk"}
    attachment = engine.create("VirtualDiskAttachment", link, "link")
    vm.up(clone(memory=1024))
    assert vm.refresh().op == attachment.refresh().op == "same"
    vm.destroy()
    assert "[LocalDS_1] a.vmdk" in lab.files()


def test_a_provisioning_type_that_the_server_overrules_blocks_nothing(lab, engine, clone):
    """Fault case 7."""
    program = clone(disks=[OS | {"thinProvisioned": True, "eagerlyScrub": False}])
    vm = engine.create("VirtualMachine", program, "web")
    disk = devices(lab, vm, Device.VirtualDisk)[0]
    disk.backing.thinProvisioned, disk.backing.eagerlyScrub = False, True
    locator = vim.vm.RelocateSpec.DiskLocator(
        diskId=disk.key,
        datastore=lab.object("Datastore", "datastore-61"),
        diskBackingInfo=disk.backing,
    )
    lab.wait(
        lab.vm(vm.id).RelocateVM_Task(
            vim.vm.RelocateSpec(host=lab.vm(vm.id).runtime.host, disk=[locator])
        )
    )
    assert vm.refresh().op == vm.preview().op == "same"
    assert vm.outputs["disks"][0]["eagerlyScrub"] is True
    assert "the server chose otherwise" in "".join(vm.up(program | {"annotation": "x"}).warnings)
    vm.destroy()


def test_a_foreign_adapter_is_left_alone_and_a_deleted_one_does_not_shift_the_rest(
    lab, engine, clone
):
    nics = [{"networkId": "dvportgroup-12"}, {"networkId": lab.network_id}]
    vm = engine.create("VirtualMachine", clone(networkInterfaces=nics), "web")
    second = vm.outputs["networkInterfaces"][1]["macAddress"]
    add_adapter(lab, vm)
    assert vm.refresh().op == "same"
    change_device(lab, vm, "remove", devices(lab, vm, Device.VirtualEthernetCard)[0])
    assert vm.refresh().op == "update"
    assert vm.up().diff == {"networkInterfaces[0]": "add"}
    found = vm.outputs["networkInterfaces"]
    assert [nic["networkId"] for nic in found] == ["dvportgroup-12", lab.network_id, lab.network_id]
    assert found[1]["macAddress"] == second


def test_foreign_labels_survive_and_an_expired_session_is_renewed(lab, engine, clone):
    """With fault case 42."""
    category = engine.create(
        "TagCategory", {"cardinality": "MULTIPLE", "associableTypes": ["VirtualMachine"]}, "c"
    )
    tag = engine.create("Tag", {"categoryId": category.id}, "tag")
    ours, theirs = (engine.create("CustomAttribute", {}, name).id for name in ("ours", "theirs"))
    program = clone(tags=[tag.id], customAttributes={ours: "a"})
    for protocol, nth in (("rest", 2), ("soap", 12)):
        lab.fault("expire-session", protocol=protocol, nth=nth)
    vm = engine.create("VirtualMachine", program, "web")
    assert (lab.faults_fired(), vm.outputs["tags"]) == (2, [tag.id])

    lab.content.customFieldsManager.SetField(lab.vm(vm.id), int(theirs), "backed up")
    assert vm.refresh().op == "same"
    vm.up(clone())
    assert (vm.outputs["tags"], vm.outputs["customAttributes"]) == ([], {theirs: "backed up"})


def test_a_new_datastore_takes_along_the_disks_that_follow_the_vm(lab, engine, clone):
    """Fault case 22."""
    pinned = DATA | {"datastoreId": lab.datastore_id}
    vm = engine.create("VirtualMachine", clone(disks=[OS, pinned]), "web")
    attach_disk(lab, vm, unit=2)
    pod = lab.find("DC0/datastore/DC0_POD0").childEntity[0]
    vm.up(clone(disks=[OS, pinned], datastoreId=pod._moId))
    homes = [disk["file"].split("]")[0][1:] for disk in lab.describe(vm.id)["disks"]]
    assert (homes, boots(lab, vm)) == ([pod.name, "LocalDS_0", "LocalDS_1"], 1)
    assert vm.refresh().op == vm.preview().op == "same"


def test_a_taken_name_prints_the_import_command(lab, engine, clone):
    first = engine.create("VirtualMachine", clone(), "first")
    with pytest.raises(Failed, match="pulumi import .*VirtualMachine 'second' '/DC0/vm/web-1'"):
        engine.create("VirtualMachine", clone(), "second")
    assert first.refresh().op == "same"


def test_labels_that_shift_along_their_disks_are_refused(engine, clone):
    vm = engine.create("VirtualMachine", clone(disks=[OS, DATA | {"size": 20}]), "web")
    first = OS | {"label": "data", "unitNumber": 0}
    with pytest.raises(Failed, match=r"disks\[0\].label is that of the disk at scsi:0:1"):
        vm.preview(clone(disks=[first, DATA | {"label": "logs", "size": 20}]))
    with pytest.raises(Failed, match="would take the place of os"):
        vm.preview(clone(disks=[first]))


def test_an_attached_disk_is_taken_over_only_by_its_path(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(), "web")
    file = attach_disk(lab, vm, unit=2)
    place = {"label": "shared", "unitNumber": 2, "datastoreId": "datastore-61"}
    vm.up(clone(disks=[OS, DATA, place | {"attach": True, "path": "volume.vmdk"}]))
    for label in ("shared", "logs"):
        with pytest.raises(Failed, match=r"disks\[2\] would take over .* volume.vmdk"):
            vm.preview(clone(disks=[OS, DATA, place | {"label": label, "size": 5}]))
    # In bridged state, another path does not count as an edit.
    vm.drop_private_inputs()
    with pytest.raises(Failed, match="would take over"):
        vm.preview(
            clone(disks=[OS, DATA, place | {"attach": False, "path": "new.vmdk", "size": 5}])
        )
    vm.up(clone(disks=[OS, DATA, place | {"path": "volume.vmdk"}]))
    vm.destroy()
    assert file not in lab.files()


def test_a_disk_with_a_path_may_move(lab, engine, clone):
    disks = [OS, DATA, {"label": "logs", "size": 1, "unitNumber": 2, "path": "logs.vmdk"}]
    vm = engine.create("VirtualMachine", clone(disks=disks), "web")
    vm.up(clone(disks=disks, datastoreId="datastore-61"))
    assert vm.outputs["disks"][2]["path"] != "logs.vmdk"
    assert vm.refresh().op == vm.preview().op == "same"
    with pytest.raises(Failed, match=r"disks\[2\].path cannot change"):
        vm.preview(vm.program | {"disks": [OS, DATA, disks[2] | {"path": "other.vmdk"}]})
