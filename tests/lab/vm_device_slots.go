package main

import (
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// Keys, unit numbers and labels. Source: the recorded VMs for SCSI controllers, disks and NICs;
// the rest is general knowledge, unchecked.

const (
	pciController      = 100
	sioController      = 400
	scsiControllerUnit = 7
)

// A deviceClass has slots numbered from 0. Built-in devices have the zero class.
type deviceClass struct {
	label               string
	controller          int32
	firstKey, firstUnit int32
	slots               int32
}

func classOf(d device) deviceClass {
	switch d.(type) {
	case *types.VirtualDisk:
		return deviceClass{label: "Hard disk"}
	case *types.VirtualCdrom:
		return deviceClass{label: "CD/DVD drive"}
	case *types.VirtualSriovEthernetCard:
		return deviceClass{"SR-IOV network adapter", pciController, 13018, 36, 10}
	case types.BaseVirtualEthernetCard:
		return deviceClass{"Network adapter", pciController, 4000, 7, 10}
	case types.BaseVirtualSCSIController:
		return deviceClass{"SCSI controller", pciController, 1000, 3, 4}
	case types.BaseVirtualSATAController:
		return deviceClass{"SATA controller", pciController, 15000, 24, 4}
	case *types.VirtualNVMEController:
		return deviceClass{"NVME controller", pciController, 31000, 30, 4}
	case *types.VirtualUSBController:
		return deviceClass{"USB controller", pciController, 7000, 22, 1}
	case *types.VirtualUSBXHCIController:
		return deviceClass{"USB xHCI controller", pciController, 14000, 23, 1}
	case *types.VirtualPCIPassthrough:
		return deviceClass{"PCI device", pciController, 13000, 18, 4}
	case *types.VirtualSerialPort:
		return deviceClass{"Serial port", sioController, 9000, 0, 32}
	case *types.VirtualFloppy:
		return deviceClass{"Floppy drive", sioController, 8000, 0, 2}
	case *types.VirtualParallelPort:
		return deviceClass{"Parallel port", sioController, 10000, 0, 3}
	case *types.VirtualTPM:
		return deviceClass{"Virtual TPM", 0, 11000, 0, 1}
	case *types.VirtualWDT:
		return deviceClass{"Watchdog timer", 0, 18000, 0, 1}
	case *types.VirtualPrecisionClock:
		return deviceClass{"Precision clock", 0, 19000, 0, 1}
	}
	return deviceClass{}
}

// firstNumber is the number to try first in a label, or -1 for none.
func (c deviceClass) firstNumber(d device) int32 {
	slot := d.GetVirtualDevice().Key - c.firstKey
	switch _, isController := d.(types.BaseVirtualController); {
	case isDrive(d):
		return 1
	case c.slots == 1:
		return -1
	case isController || c.label == "PCI device":
		return slot
	}
	return slot + 1
}

func isDrive(d device) bool {
	class := classOf(d)
	return class.label != "" && class.slots == 0
}

// place sets a device's controller, unit number and key.
func (e *edit) place(d device) fault {
	if isDrive(d) {
		return e.placeDrive(d)
	}
	base, class := d.GetVirtualDevice(), classOf(d)
	slot := int32(-1)
	if controller, ok := as[*types.VirtualController](d); ok && class.slots > 1 {
		slot = controller.BusNumber
	} else if base.UnitNumber != nil && *base.UnitNumber >= class.firstUnit && class.slots > 1 {
		slot = *base.UnitNumber - class.firstUnit
	} else {
		for slot = 0; slot < class.slots && deviceByKey(e.config, class.firstKey+slot) != nil; {
			slot++
		}
	}
	if slot < 0 || slot >= class.slots {
		return invalidDevice("There is no such slot for a %s.", class.label)
	}
	base.Key, base.ControllerKey, base.UnitNumber = class.firstKey+slot, class.controller, nil
	if class.controller != 0 {
		base.UnitNumber = ptr(class.firstUnit + slot)
	}
	return nil
}

func (e *edit) placeDrive(d device) fault {
	base := d.GetVirtualDevice()
	_, isDisk := d.(*types.VirtualDisk)
	var firstKey, units int32
	reserved := []int32{}
	switch controller := deviceByKey(e.config, base.ControllerKey).(type) {
	case *types.VirtualIDEController:
		firstKey, units = 3000+2*controller.BusNumber, 2
	case types.BaseVirtualSATAController:
		firstKey, units = 16000+30*controller.GetVirtualSATAController().BusNumber, 30
	case types.BaseVirtualSCSIController:
		firstKey, units, reserved = 2000+16*controller.GetVirtualSCSIController().BusNumber, 16, []int32{scsiControllerUnit}
	case *types.VirtualNVMEController:
		firstKey, units = 32000+64*controller.BusNumber, 15
		if hardwareVersion(e.config.Version) >= 21 {
			units = 64
		}
	default:
		return explain(&types.MissingController{}, "The device has no controller.")
	}
	if !isDisk && (base.UnitNumber == nil || *base.UnitNumber < 0) {
		base.UnitNumber = ptr[int32](0)
		for deviceByKey(e.config, firstKey+*base.UnitNumber) != nil {
			*base.UnitNumber++
		}
	}
	if unit := base.UnitNumber; unit == nil || *unit < 0 || *unit >= units || slices.Contains(reserved, *unit) {
		return invalidDevice("The controller has no such unit number.")
	}
	base.Key = firstKey + *base.UnitNumber
	return nil
}
