"""What other people and tools do to a VM."""

from typing import Any

from pyVmomi import vim

from .lab import Lab
from .resource import Resource

Device = vim.vm.device


def devices(lab: Lab, vm: Resource, kind: type) -> list[Any]:
    return [device for device in lab.vm(vm.id).config.hardware.device if isinstance(device, kind)]


def change_device(
    lab: Lab, vm: Resource, operation: str, device: Any, file_operation: str | None = None
) -> None:
    change = Device.VirtualDeviceSpec(
        operation=operation, device=device, fileOperation=file_operation
    )
    lab.reconfigure(vm.id, deviceChange=[change])


def attach_disk(lab: Lab, vm: Resource, unit: int, name: str = "volume") -> str:
    """Attaches a new disk as Kubernetes would, and returns its file."""
    file = f"[LocalDS_1] {name}.vmdk"
    spec = vim.VirtualDiskManager.FileBackedVirtualDiskSpec(
        diskType="thin", adapterType="lsiLogic", capacityKb=1 << 20
    )
    datacenter = lab.object("Datacenter", lab.datacenter_id)
    lab.wait(lab.content.virtualDiskManager.CreateVirtualDisk_Task(file, datacenter, spec))
    disk = Device.VirtualDisk(
        key=-1,
        controllerKey=devices(lab, vm, Device.VirtualSCSIController)[0].key,
        unitNumber=unit,
        backing=Device.VirtualDisk.FlatVer2BackingInfo(fileName=file, diskMode="persistent"),
    )
    change_device(lab, vm, "add", disk)
    return file


def add_adapter(lab: Lab, vm: Resource, network: str = "VM Network") -> None:
    backing = Device.VirtualEthernetCard.NetworkBackingInfo(deviceName=network)
    change_device(lab, vm, "add", Device.VirtualVmxnet3(key=-1, backing=backing))


def snapshot(lab: Lab, vm: Resource, name: str = "nightly") -> Any:
    return lab.wait(lab.vm(vm.id).CreateSnapshot_Task(name, "", False, False))


def power_off(lab: Lab, vm: Resource) -> None:
    lab.wait(lab.vm(vm.id).PowerOffVM_Task())


def disk_files(lab: Lab, vm: Resource) -> dict[str, str]:
    return {disk["uuid"]: disk["file"] for disk in lab.describe(vm.id)["disks"]}


def boots(lab: Lab, vm: Resource) -> int:
    return int(lab.describe(vm.id)["powerOns"])
