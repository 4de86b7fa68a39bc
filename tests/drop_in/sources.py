"""Stopped VMs with awkward hardware, made without any provider."""

from pyVmomi import vim

from harness.outside import Device

GIB = 1 << 20
_CONTROLLERS = {
    "pvscsi": Device.ParaVirtualSCSIController,
    "lsilogic-sas": Device.VirtualLsiLogicSASController,
    "buslogic": Device.VirtualBusLogicController,
    "sata": Device.VirtualAHCIController,
    "nvme": Device.VirtualNVMEController,
}
_FIRST_IDE_KEY = 200


def disk(unit, gib, thin=True, eager=False):
    backing = Device.VirtualDisk.FlatVer2BackingInfo(
        fileName="", diskMode="persistent", thinProvisioned=thin, eagerlyScrub=eager
    )
    return Device.VirtualDisk(unitNumber=unit, capacityInKB=int(gib * GIB), backing=backing)


def adapter(kind=Device.VirtualVmxnet3, **settings):
    backing = Device.VirtualEthernetCard.NetworkBackingInfo(deviceName="VM Network")
    return kind(**{"backing": backing} | settings)


def make_source(lab, name, controllers, others=(), folder="vm", **settings):
    """`controllers` has the disks by model and bus: `{("pvscsi", 0): [disk(0, 4)]}`."""
    devices = []

    def add(device):
        device.key = -1 - len(devices)
        devices.append(device)
        return device.key

    for (model, bus), disks in controllers.items():
        if model == "ide":
            key = _FIRST_IDE_KEY + bus
        else:
            controller = _CONTROLLERS[model](busNumber=bus)
            if isinstance(controller, Device.VirtualSCSIController):
                controller.sharedBus = "virtualSharing" if bus else "noSharing"
            key = add(controller)
        for each in disks:
            each.controllerKey = key
            add(each)
    for device in others:
        add(device)

    changes = [
        Device.VirtualDeviceSpec(
            operation="add",
            device=device,
            fileOperation="create" if isinstance(device, Device.VirtualDisk) else None,
        )
        for device in devices
    ]
    spec = vim.vm.ConfigSpec(
        **{"guestId": "ubuntu64Guest", "version": "vmx-19", "numCPUs": 1, "memoryMB": 1024}
        | settings,
        name=name,
        files=vim.vm.FileInfo(vmPathName=f"[{lab.names.datastore}]"),
        deviceChange=changes,
    )
    parent = lab.find(f"{lab.names.datacenter}/{folder}")
    return lab.wait(parent.CreateVM_Task(spec, lab.object("ResourcePool", lab.pool_id)))
