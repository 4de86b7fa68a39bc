package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	poweredOn  = types.VirtualMachinePowerStatePoweredOn
	poweredOff = types.VirtualMachinePowerStatePoweredOff
	suspended  = types.VirtualMachinePowerStateSuspended
)

type (
	vmConfig    = types.VirtualMachineConfigInfo
	device      = types.BaseVirtualDevice
	flatBacking = types.VirtualDiskFlatVer2BackingInfo
)

// vmRecord is what the lab knows of a VM beyond its properties.
type vmRecord struct {
	boots, powerOffs, reconfigures int
	// profiles holds storage policies by disk key, and the VM home's under 0.
	profiles map[int32]string
	guest    guestRun

	traits
	refusals        int
	stoppedAt       time.Time
	savedGuestinfo  map[string]string
	environmentFile *datastoreFile
}

type vmRecords map[ref]*vmRecord

func (l *lab) record(vm *machine) *vmRecord {
	records := table[vmRecords](l)
	if records[vm.Self] == nil {
		records[vm.Self] = &vmRecord{profiles: map[int32]string{}}
	}
	return records[vm.Self]
}

func init() {
	computed("VirtualMachine", "summary", func(_ *call, o mo.Reference) any { return summarize(o.(*machine)) })
	computed("VirtualMachine", "layoutEx", func(c *call, o mo.Reference) any { return c.layout(o.(*machine)) })
	onControl("GET /vms", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		reports := []any{}
		for _, vm := range l.machines() {
			reports = append(reports, l.report(vm))
		}
		return reports, nil
	})
	onControl("GET /vms/{name...}", func(l *lab, r *http.Request, _ struct{}) (any, error) {
		vm := l.machineNamed(r.PathValue("name"))
		if vm == nil {
			return nil, fmt.Errorf("VM %q: %w", r.PathValue("name"), errNotFound)
		}
		return l.report(vm), nil
	})
}

func (l *lab) machines() []*machine { return all[*machine](l, "VirtualMachine") }

// machineNamed finds a VM by its name, id or BIOS UUID.
func (l *lab) machineNamed(name string) *machine {
	for _, vm := range l.machines() {
		if unescapeName(vm.Name) == name || vm.Self.Value == name || vm.Config.Uuid == name {
			return vm
		}
	}
	return nil
}

func devicesOf[T any](config *vmConfig) (found []T) {
	for _, d := range config.Hardware.Device {
		if view, ok := as[T](d); ok {
			found = append(found, view)
		}
	}
	return found
}

func deviceByKey(config *vmConfig, key int32) device {
	return object.VirtualDeviceList(config.Hardware.Device).FindByKey(key)
}

func disksOf(config *vmConfig) []*types.VirtualDisk { return devicesOf[*types.VirtualDisk](config) }

func nicsOf(config *vmConfig) []*types.VirtualEthernetCard {
	return devicesOf[*types.VirtualEthernetCard](config)
}

// backingOf relies on the lab accepting no other kind of disk.
func backingOf(disk *types.VirtualDisk) *flatBacking { return disk.Backing.(*flatBacking) }

// chainOf lists a disk's backings, from the one written to down to the base.
func chainOf(disk *types.VirtualDisk) (chain []*flatBacking) {
	for link := backingOf(disk); link != nil; link = link.Parent {
		chain = append(chain, link)
	}
	return chain
}

func isWindows(config *vmConfig) bool { return strings.HasPrefix(config.GuestId, "win") }

func hardwareVersion(version string) int {
	parsed, _ := types.ParseHardwareVersion(version)
	return int(parsed)
}

func (l *lab) newestHardware() int { return releases[l.vsphere].newestHardware }

func requirePower(vm *machine, wanted types.VirtualMachinePowerState) fault {
	if vm.Runtime.PowerState != wanted {
		return &types.InvalidPowerState{RequestedState: wanted, ExistingState: vm.Runtime.PowerState}
	}
	return nil
}

// bumpChangeVersion writes a timestamp, as in the recorded VM.
func bumpChangeVersion(config *vmConfig) {
	const layout = "2006-01-02T15:04:05.000000Z"
	next := now()
	if previous, err := time.Parse(layout, config.ChangeVersion); err == nil && !next.After(previous) {
		next = previous.Add(time.Microsecond)
	}
	config.ChangeVersion = next.Format(layout)
}

// unlist takes a VM off the lists of its host, pool, datastores and networks; list puts it back.
func (l *lab) unlist(vm *machine) { l.eachListOf(vm, removeRef) }

func (l *lab) list(vm *machine) {
	vm.Datastore, vm.Network = []ref{l.knownFile(vm.Config.Files.VmPathName).datastore.Self}, nil
	for _, d := range vm.Config.Hardware.Device {
		switch backing := d.GetVirtualDevice().Backing.(type) {
		case types.BaseVirtualDeviceFileBackingInfo:
			if datastore := backing.GetVirtualDeviceFileBackingInfo().Datastore; datastore != nil {
				addRef(&vm.Datastore, *datastore)
			}
		case *types.VirtualEthernetCardNetworkBackingInfo:
			addRef(&vm.Network, *backing.Network)
		case *types.VirtualEthernetCardDistributedVirtualPortBackingInfo:
			if group := l.groupWithKey(backing.Port); group != nil {
				addRef(&vm.Network, group.Self)
			}
		}
	}
	vm.EnvironmentBrowser = *l.computeOfHost(*vm.Runtime.Host).EnvironmentBrowser
	l.eachListOf(vm, addRef)
}

func (l *lab) eachListOf(vm *machine, update func(*[]ref, ref)) {
	for _, r := range slices.Concat([]ref{*vm.Runtime.Host, valueOf(vm.ResourcePool)}, vm.Datastore, vm.Network) {
		if host := find[*mo.HostSystem](l, r); host != nil {
			update(&host.Vm, vm.Self)
		} else if pool := find[*mo.ResourcePool](l, r); pool != nil {
			update(&pool.Vm, vm.Self)
		} else if datastore := find[*mo.Datastore](l, r); datastore != nil {
			update(&datastore.Vm, vm.Self)
		} else if network := find[*mo.Network](l, r); network != nil {
			update(&network.Vm, vm.Self)
		}
	}
}

func summarize(vm *machine) types.VirtualMachineSummary {
	config, guest, summary := vm.Config, vm.Guest, vm.Summary
	summary.Vm, summary.Runtime, summary.CustomValue = &vm.Self, vm.Runtime, vm.CustomValue
	summary.OverallStatus, summary.QuickStats.GuestHeartbeatStatus = vm.OverallStatus, vm.GuestHeartbeatStatus
	summary.Config = types.VirtualMachineConfigSummary{
		Name: config.Name, Template: config.Template, VmPathName: config.Files.VmPathName, Annotation: config.Annotation,
		MemorySizeMB: config.Hardware.MemoryMB, NumCpu: config.Hardware.NumCPU, HwVersion: config.Version,
		CpuReservation: int32(valueOf(config.CpuAllocation.Reservation)), MemoryReservation: int32(valueOf(config.MemoryAllocation.Reservation)),
		NumEthernetCards: int32(len(nicsOf(config))), NumVirtualDisks: int32(len(disksOf(config))),
		Uuid: config.Uuid, InstanceUuid: config.InstanceUuid, GuestId: config.GuestId, GuestFullName: config.GuestFullName,
		ManagedBy: config.ManagedBy, TpmPresent: ptr(len(devicesOf[*types.VirtualTPM](config)) > 0),
	}
	summary.Guest = &types.VirtualMachineGuestSummary{
		GuestId: guest.GuestId, GuestFullName: guest.GuestFullName, ToolsStatus: guest.ToolsStatus,
		ToolsRunningStatus: guest.ToolsRunningStatus, HostName: guest.HostName, IpAddress: guest.IpAddress,
	}
	return summary
}

func (l *lab) layout(vm *machine) types.VirtualMachineFileLayoutEx {
	layout := types.VirtualMachineFileLayoutEx{Timestamp: valueOf(vm.Config.CreateDate)}
	key := func(file datastoreFile, kind string) int32 {
		name := file.String()
		if i := slices.IndexFunc(layout.File, func(f types.VirtualMachineFileLayoutExFileInfo) bool { return f.Name == name }); i >= 0 {
			return int32(i)
		}
		next := int32(len(layout.File))
		layout.File = append(layout.File, types.VirtualMachineFileLayoutExFileInfo{Key: next, Name: name, Type: kind, Accessible: ptr(true)})
		return next
	}
	disks := func(config *vmConfig) (layouts []types.VirtualMachineFileLayoutExDiskLayout) {
		for _, disk := range disksOf(config) {
			entry := types.VirtualMachineFileLayoutExDiskLayout{Key: disk.Key}
			for _, link := range slices.Backward(chainOf(disk)) {
				file := l.knownFile(link.FileName)
				keys := []int32{key(file, "diskDescriptor"), key(file.sibling("-flat.vmdk"), "diskExtent")}
				entry.Chain = append(entry.Chain, types.VirtualMachineFileLayoutExDiskUnit{FileKey: keys})
			}
			layouts = append(layouts, entry)
		}
		return layouts
	}
	vmx := l.knownFile(vm.Config.Files.VmPathName)
	key(vmx, "config")
	key(vmx.sibling(".nvram"), "nvram")
	list := key(vmx.sibling(".vmsd"), "snapshotList")
	layout.Disk = disks(vm.Config)
	for _, snapshot := range l.snapshotsOf(vm) {
		entry := types.VirtualMachineFileLayoutExSnapshotLayout{Key: snapshot.Self, DataKey: list, MemoryKey: -1, Disk: disks(&snapshot.Config)}
		layout.Snapshot = append(layout.Snapshot, entry)
	}
	return layout
}

// report is the control API's view of a VM.
func (l *lab) report(vm *machine) map[string]any {
	config, record := vm.Config, l.record(vm)
	disks, nics, snapshots := []any{}, []any{}, []string{}
	for _, disk := range disksOf(config) {
		backing, chain := backingOf(disk), []string{}
		for _, link := range chainOf(disk) {
			chain = append(chain, link.FileName)
		}
		disks = append(disks, map[string]any{
			"key": disk.Key, "label": labelOf(disk), "uuid": backing.Uuid, "file": backing.FileName, "chain": chain,
			"bytes": disk.CapacityInBytes, "size": disk.CapacityInBytes >> 30, "thin": isTrue(backing.ThinProvisioned),
			"controllerKey": disk.ControllerKey, "unitNumber": disk.UnitNumber, "storagePolicy": record.profiles[disk.Key],
		})
	}
	for _, d := range config.Hardware.Device {
		if nic, ok := as[*types.VirtualEthernetCard](d); ok {
			nics = append(nics, map[string]any{"key": nic.Key, "type": typeName(d), "mac": nic.MacAddress, "network": l.networkName(nic), "unitNumber": nic.UnitNumber})
		}
	}
	for _, node := range snapshotNodes(valueOf(vm.Snapshot).RootSnapshotList) {
		snapshots = append(snapshots, node.Name)
	}
	extraConfig := map[string]any{}
	for _, option := range config.ExtraConfig {
		extraConfig[option.GetOptionValue().Key] = option.GetOptionValue().Value
	}
	return map[string]any{
		"name": unescapeName(vm.Name), "moid": vm.Self.Value, "uuid": config.Uuid, "template": config.Template, "vmx": config.Files.VmPathName,
		"folder": valueOf(vm.Parent).Value, "pool": valueOf(vm.ResourcePool).Value, "host": vm.Runtime.Host.Value,
		"numCpus": config.Hardware.NumCPU, "memory": config.Hardware.MemoryMB, "guestId": config.GuestId, "annotation": config.Annotation,
		"powerState": vm.Runtime.PowerState, "powerOns": record.boots, "powerOffs": record.powerOffs, "powerCycles": max(record.boots-1, 0),
		"reconfigures": record.reconfigures, "changeVersion": config.ChangeVersion, "storagePolicy": record.profiles[0],
		"stage": record.guest.stage(), "stages": append([]stageTime{}, record.guest.history...),
		"ipAddress": vm.Guest.IpAddress, "hostName": vm.Guest.HostName,
		"disks": disks, "nics": nics, "snapshots": snapshots, "extraConfig": extraConfig,
	}
}
