import pytest
from pyVmomi import vim

from harness import Failed
from harness.unseen import end_unseen

TOKEN = "VirtualDiskAttachment"


@pytest.fixture
def vm(lab):
    return lab.find("DC0/vm/DC0_H0_VM0")


@pytest.fixture
def new_disk(lab, engine, vm):
    """Makes a disk, and gives the program that attaches it."""

    def make(path="data.vmdk"):
        disk = {"datastore": "LocalDS_0", "vmdkPath": path, "size": 1, "type": "thin"}
        engine.create("VirtualDisk", disk, path)
        return {"virtualMachineId": vm.config.uuid, "datastoreId": lab.datastore_id, "path": path}

    return make


def disks(vm):
    devices = vm.config.hardware.device
    return {d.backing.fileName.split()[1]: d for d in devices if isinstance(d, vim.VirtualDisk)}


def test_lifecycle(lab, vm, new_disk, lifecycle):
    lab.wait(vm.PowerOffVM_Task())

    def verify(made):
        disk = disks(vm)["data.vmdk"]
        assert disk.unitNumber == {3: 3, 7: 8}[made.program["unitNumber"]]
        assert disk.backing.diskMode == made.program.get("diskMode", "persistent")
        assert disk.backing.uuid == made.outputs["uuid"]

    lifecycle(
        TOKEN,
        new_disk() | {"unitNumber": 3},
        update={"unitNumber": 7, "diskMode": "independent_persistent"},
        verify=verify,
    )
    assert "data.vmdk" not in disks(vm)
    assert "[LocalDS_0] data.vmdk" in lab.control("GET", "/files")


def test_a_running_vm_is_never_restarted(lab, engine, vm, new_disk):
    program = new_disk()
    lab.mark()
    with pytest.raises(Failed, match="IDE disk; stop it first"):
        engine.create(TOKEN, program | {"controllerType": "ide"})
    made = engine.create(TOKEN, program)
    assert (made.outputs["unitNumber"], made.outputs["deviceAddress"]) == (14, "scsi:0:15")
    with pytest.raises(Failed, match="diskMode changes only while the VM is off"):
        made.preview(program | {"diskMode": "independent_persistent"})
    made.destroy()
    assert lab.mutations() == ["ReconfigVM_Task"] * 2
    for request in lab.requests().of("ReconfigVM_Task"):
        assert request.xml.findtext("spec/changeVersion")
        assert request.xml.find("spec/deviceChange/fileOperation") is None


def test_attachments_at_once_get_a_place_each(lab, engine, vm, new_disk):
    programs = [new_disk(f"d{n}.vmdk") for n in range(4)]
    lab.fault("task-error", method="ReconfigVM_Task", fault="ConcurrentAccess", count=2)
    made = engine.parallel(lambda p: engine.create(TOKEN, p, p["path"]), programs)
    assert sorted(disks(vm)[p["path"]].unitNumber for p in programs) == [12, 13, 14, 15]
    engine.parallel(lambda attachment: attachment.destroy(), made)
    assert not {p["path"] for p in programs} & set(disks(vm))


def test_a_snapshot_causes_no_diff_and_keeps_the_disk_attached(lab, engine, vm, new_disk):
    made = engine.create(TOKEN, new_disk())
    snapshot = lab.wait(vm.CreateSnapshot_Task("s", "", False, False))
    assert (made.refresh().op, made.preview().op) == ("same", "same")
    with pytest.raises(Failed, match="first delete the VM's snapshots"):
        made.destroy()
    other = made.program | {"virtualMachineId": lab.find("DC0/vm/DC0_H0_VM1").config.uuid}
    with pytest.raises(Failed, match="a snapshot builds on"):
        engine.create(TOKEN, other, "other")
    lab.wait(snapshot.RemoveSnapshot_Task(False))
    made.destroy()
    assert "data.vmdk" not in disks(vm)


def test_a_disk_that_vsphere_moved_stays_attached(lab, engine, vm, new_disk):
    made = engine.create(TOKEN, new_disk())
    target = lab.find("DC0/datastore/LocalDS_1")
    lab.wait(vm.RelocateVM_Task(vim.vm.RelocateSpec(host=vm.runtime.host, datastore=target)))
    made.refresh()
    assert made.outputs["datastoreId"] == target._moId
    assert made.preview().op == "same"


@pytest.mark.parametrize("slot", ["another", "the same"])
def test_a_copy_of_a_detached_disk_is_not_taken_for_it(lab, engine, vm, new_disk, slot):
    ours, copy = new_disk("a.vmdk"), new_disk("b.vmdk")
    manager, datacenter = lab.content.virtualDiskManager, lab.find("DC0")
    uuid = manager.QueryVirtualDiskUuid("[LocalDS_0] a.vmdk", datacenter)
    manager.SetVirtualDiskUuid("[LocalDS_0] b.vmdk", datacenter, uuid)
    made = engine.create(TOKEN, ours | {"unitNumber": 3}, "ours")
    removal = vim.VirtualDeviceConfigSpec(operation="remove", device=disks(vm)["a.vmdk"])
    lab.reconfigure(vm.config.uuid, deviceChange=[removal])
    if slot == "another":
        lab.wait(manager.DeleteVirtualDisk_Task("[LocalDS_0] a.vmdk", datacenter))
    engine.create(TOKEN, copy | {"unitNumber": 4 if slot == "another" else 3}, "copy")
    made.destroy()
    assert "b.vmdk" in disks(vm)


def test_an_attachment_that_was_made_unseen_is_found(lab, engine, new_disk):
    made, program = engine.resource(TOKEN), new_disk()
    end_unseen(lab, engine, "ReconfigVM_Task", lambda: made.up(program))
    assert made.preview().op == "same"


def test_it_moves_to_another_vm_and_goes_with_it(lab, engine, vm, new_disk):
    made = engine.create(TOKEN, new_disk())
    other = lab.find("DC0/vm/DC0_H0_VM1")
    assert made.up(made.program | {"virtualMachineId": other.config.uuid}).op == "replace"
    assert "data.vmdk" in disks(other) and "data.vmdk" not in disks(vm)
    lab.wait(other.PowerOffVM_Task())
    other.UnregisterVM()
    assert made.refresh().op == "delete"


def test_bad_input_names_the_property(engine, new_disk):
    program = new_disk()
    with engine.shared():
        for edit, message in [
            ({"path": "absent.vmdk"}, "path: there is no disk"),
            ({"unitNumber": 0}, "unitNumber 0 is taken"),
            ({"unitNumber": 15}, "no such scsi controller"),
            ({"virtualMachineId": "web"}, "virtualMachineId must be the id"),
        ]:
            with pytest.raises(Failed, match=message):
                engine.create(TOKEN, program | edit)
        engine.create(TOKEN, program, "first")
        with pytest.raises(Failed, match="pulumi import"):
            engine.create(TOKEN, program, "second")
