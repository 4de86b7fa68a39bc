package main

import (
	"reflect"

	"github.com/vmware/govmomi/vim25/types"
)

// What a running VM refuses. Source: API reference (hot-plug settings and faults of
// ReconfigVM_Task), and the changes for which the Terraform provider powers off. Where a server
// may be more lenient, as with removing a controller, this takes the strict side.

func needsPowerOff(vm *machine, what string) fault {
	return explain(requirePower(vm, poweredOff), "The attempted operation cannot be performed in the current state (%s): %s.", vm.Runtime.PowerState, what)
}

func coldSettings(c *vmConfig) map[string]any {
	return map[string]any{
		"guestId": c.GuestId, "alternateGuestName": c.AlternateGuestName, "firmware": c.Firmware, "uuid": c.Uuid,
		"numCoresPerSocket": max(valueOf(c.Hardware.NumCoresPerSocket), 1), "virtualNuma": valueOf(valueOf(c.NumaInfo).CoresPerNumaNode),
		"cpuHotAddEnabled": isTrue(c.CpuHotAddEnabled), "cpuHotRemoveEnabled": isTrue(c.CpuHotRemoveEnabled),
		"memoryHotAddEnabled": isTrue(c.MemoryHotAddEnabled), "nestedHVEnabled": isTrue(c.NestedHVEnabled), "vPMCEnabled": isTrue(c.VPMCEnabled),
		"vbsEnabled": isTrue(c.Flags.VbsEnabled), "vvtdEnabled": isTrue(c.Flags.VvtdEnabled),
		"efiSecureBootEnabled": isTrue(c.BootOptions.EfiSecureBootEnabled), "vAppConfig": c.VAppConfig,
	}
}

func checkLiveSettings(vm *machine, wanted *vmConfig) fault {
	current := vm.Config
	before := coldSettings(current)
	for name, after := range coldSettings(wanted) {
		if !reflect.DeepEqual(before[name], after) {
			return needsPowerOff(vm, name)
		}
	}
	cpus, memory := wanted.Hardware.NumCPU-current.Hardware.NumCPU, int64(wanted.Hardware.MemoryMB-current.Hardware.MemoryMB)
	switch {
	case vm.Runtime.PowerState == suspended && (cpus != 0 || memory != 0):
		return needsPowerOff(vm, "CPUs and memory")
	case cpus > 0 && !isTrue(current.CpuHotAddEnabled), cpus < 0 && !isTrue(current.CpuHotRemoveEnabled):
		return explain(&types.CpuHotPlugNotSupported{}, "CPU hot plug is not supported for this virtual machine.")
	case memory < 0, memory > 0 && !isTrue(current.MemoryHotAddEnabled):
		return explain(&types.MemoryHotPlugNotSupported{}, "Memory hot plug is not supported for this virtual machine.")
	case memory > 0 && (int64(wanted.Hardware.MemoryMB) > current.HotPlugMemoryLimit || memory%max(current.HotPlugMemoryIncrementSize, 1) != 0):
		return explain(invalidArgument("spec.memoryMB"), "Memory can be hot-added up to %d MB, in steps of %d MB.", current.HotPlugMemoryLimit, current.HotPlugMemoryIncrementSize)
	}
	return nil
}

// setHotPlugLimits runs at power-on. Source: the recorded VM for the case without hot-add; the
// factor of 16 and Linux's 3 GB ceiling are from VMware's knowledge base, unchecked.
func setHotPlugLimits(config *vmConfig) {
	memory := int64(config.Hardware.MemoryMB)
	switch {
	case !isTrue(config.MemoryHotAddEnabled):
		config.HotPlugMemoryLimit, config.HotPlugMemoryIncrementSize = memory, 0
	case isWindows(config):
		config.HotPlugMemoryLimit, config.HotPlugMemoryIncrementSize = 16*memory, 4
	case memory <= 3072:
		config.HotPlugMemoryLimit, config.HotPlugMemoryIncrementSize = min(16*memory, 3072), 128
	default:
		config.HotPlugMemoryLimit, config.HotPlugMemoryIncrementSize = 16*memory, 128
	}
}

func (e *edit) onIDE(d device) bool {
	_, ide := deviceByKey(e.config, d.GetVirtualDevice().ControllerKey).(*types.VirtualIDEController)
	return ide
}

// checkHotPlug covers adding and removing a device.
func (e *edit) checkHotPlug(d device, adding bool) fault {
	allowed := false
	switch d.(type) {
	case *types.VirtualSriovEthernetCard:
	case types.BaseVirtualEthernetCard, *types.VirtualUSB, *types.VirtualUSBController, *types.VirtualUSBXHCIController:
		allowed = true
	case *types.VirtualDisk, *types.VirtualCdrom:
		allowed = !e.onIDE(d)
	case types.BaseVirtualSCSIController, types.BaseVirtualSATAController, *types.VirtualNVMEController:
		allowed = adding
	}
	if e.running() && (!allowed || e.vm.Runtime.PowerState == suspended) {
		return needsPowerOff(e.vm, "adding or removing a "+typeName(d))
	}
	return nil
}

// coldPart returns what cannot be edited in a device while the VM runs.
func (e *edit) coldPart(d device) any {
	base := d.GetVirtualDevice()
	address := [2]int32{base.ControllerKey, valueOf(base.UnitNumber)}
	switch d := d.(type) {
	case *types.VirtualDisk:
		b := backingOf(d)
		return []any{address, b.DiskMode, b.Sharing, isTrue(b.WriteThrough), b.Uuid, map[bool]int64{true: d.CapacityInBytes}[e.onIDE(d)]}
	case *types.VirtualSriovEthernetCard:
		return []any{address, d.MacAddress, d.SriovBacking}
	case types.BaseVirtualEthernetCard:
		return []any{address, d.GetVirtualEthernetCard().MacAddress}
	case *types.VirtualCdrom, *types.VirtualFloppy:
		return address
	}
	rest := deepCopy(d)
	rest.GetVirtualDevice().Connectable, rest.GetVirtualDevice().DeviceInfo = nil, nil
	if controller, ok := as[*types.VirtualController](rest); ok {
		controller.Device = nil
	}
	return rest
}
