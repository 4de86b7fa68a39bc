"""Destroy goes by the VM as it is, however old the stack's record of it."""

import pytest

from harness.outside import (
    Device,
    attach_disk,
    change_device,
    devices,
    disk_files,
    power_off,
    snapshot,
)


@pytest.fixture
def vm(engine, clone):
    return engine.create("VirtualMachine", clone(), "web")


def test_the_whole_configuration_is_not_read(lab, vm):
    with lab.recording() as calls:
        vm.destroy()
    assert calls.mutations == ["ShutdownGuest", "Destroy_Task"]
    paths = [e.text for read in calls.of("RetrievePropertiesEx") for e in read.xml.iter("pathSet")]
    assert paths.count("config.hardware.device") == 1 and "config" not in paths


def test_a_vm_that_someone_stopped_is_not_asked_to_stop(lab, vm):
    power_off(lab, vm)
    with lab.recording() as calls:
        vm.destroy()
    assert calls.mutations == ["Destroy_Task"]


def test_a_vm_that_someone_started_is_shut_down(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(powerState="off"), "web")
    lab.wait(lab.vm(vm.id).PowerOnVM_Task())
    lab.wait_for_stage("web-1", "ready")
    with lab.recording() as calls:
        vm.destroy()
    assert calls.mutations == ["ShutdownGuest", "Destroy_Task"]


def test_a_snapshot_of_its_own_disks_goes_with_it(lab, engine, clone):
    before = lab.files()
    vm = engine.create("VirtualMachine", clone(), "web")
    snapshot(lab, vm)
    vm.destroy()
    assert lab.files() == before


def test_another_vm_under_its_old_object_id_is_spared(lab, engine, clone, vm):
    other = engine.create("VirtualMachine", clone(name="other"), "other")
    vm.state.outputs["moid"] = other.outputs["moid"]
    vm.destroy()
    assert lab.find("DC0/vm/web-1") is None
    assert lab.describe(other.id)["powerState"] == "poweredOn"


def test_a_disk_that_is_attached_during_the_shutdown_survives(lab, engine, vm):
    ours = set(disk_files(lab, vm).values())
    lab.guest(shutdown="hang")
    running = engine.start(vm.destroy)
    lab.wait_for_request("ShutdownGuest")
    file = attach_disk(lab, vm, unit=2)
    power_off(lab, vm)
    running.result()
    assert file in lab.files() and not ours & set(lab.files())


@pytest.mark.parametrize("refreshed", [False, True])
def test_a_foreign_copy_of_its_own_disk_survives(lab, vm, refreshed):
    """A copy keeps the UUID, as when a backup is mounted beside its original."""
    own = devices(lab, vm, Device.VirtualDisk)[1]
    file = "[LocalDS_1] backup.vmdk"
    backing = Device.VirtualDisk.FlatVer2BackingInfo(
        fileName=file, diskMode="persistent", uuid=own.backing.uuid
    )
    copy = Device.VirtualDisk(
        key=-1, controllerKey=own.controllerKey, unitNumber=2, capacityInKB=1 << 20, backing=backing
    )
    change_device(lab, vm, "add", copy, "create")
    assert devices(lab, vm, Device.VirtualDisk)[2].backing.uuid == own.backing.uuid
    if refreshed:
        vm.refresh()
    vm.destroy()
    assert file in lab.files() and own.backing.fileName not in lab.files()
