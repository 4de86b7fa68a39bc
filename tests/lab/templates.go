package main

import (
	"github.com/google/uuid"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	temporarySCSIKey = -1
	temporarySATAKey = -2
)

func (s site) addTemplates() {
	linux := func(name string, more ...device) *types.VirtualMachineConfigSpec {
		devices := append([]device{scsiController(&types.ParaVirtualSCSIController{}), newDisk(0, 20)}, more...)
		spec := newSpec(name, "ubuntu64Guest", append(devices, newNIC(&types.VirtualVmxnet3{}, standardNetwork("VM Network")))...)
		spec.NumCPUs, spec.MemoryMB = 2, 2048
		return spec
	}
	spec := linux("linux-template", newDisk(1, 10))
	spec.Annotation = "Linux template"
	s.addSource(s.vmFolder, spec, !s.esxi)

	spec = newSpec("windows-template", "windows2019srv_64Guest",
		scsiController(&types.VirtualLsiLogicSASController{}), sataController(), newCdrom(temporarySATAKey), newDisk(0, 40),
		newNIC(&types.VirtualE1000e{}, standardNetwork("VM Network")))
	spec.NumCPUs, spec.MemoryMB, spec.Firmware, spec.Annotation = 2, 4096, "efi", "Windows template"
	s.addSource(s.addFolders("Templates", "Windows Server"), spec, !s.esxi)

	check(s.createSnapshot(s.addSource(s.vmFolder, linux("linked-source"), false), snapshotNode{Name: "base"}, false))

	if !s.esxi {
		spec = linux("vapp-template")
		spec.VAppConfig = &types.VmConfigSpec{OvfEnvironmentTransport: []string{"com.vmware.guestInfo"}, Property: []types.VAppPropertySpec{
			newVAppProperty(0, "hostname", "string", "ubuntuguest", true),
			newVAppProperty(1, "instance-id", "string", "id-ovf", true),
			newVAppProperty(2, "user-data", "string", "", true),
			newVAppProperty(3, "password", "password", "", true),
			newVAppProperty(4, "build", "string", "1", false),
		}}
		s.addSource(s.vmFolder, spec, true)
	}
}

// addFolders makes nested VM folders, except on ESXi, which has none.
func (s site) addFolders(names ...string) *mo.Folder {
	folder := s.vmFolder
	for _, name := range names {
		if existing := s.named(escapeName(name), folder.ChildEntity); existing != nil {
			folder = check(need[*mo.Folder](s.lab, *existing))
		} else if !s.esxi {
			created := check(createFolder(s.call, find[*simulator.Folder](s.lab, folder.Self), &types.CreateFolder{Name: name}))
			folder = find[*mo.Folder](s.lab, *created)
		}
	}
	return folder
}

// addSource makes a stopped VM that remembers an address and a customization from long ago.
func (s site) addSource(folder *mo.Folder, spec *types.VirtualMachineConfigSpec, template bool) *machine {
	spec.Uuid = uuid.NewSHA1(uuid.NameSpaceOID, []byte(spec.Name)).String()
	vm := s.create(folder, s.host, spec)
	vm.Guest.IpAddress, vm.Guest.HostName = templateAddress, spec.Name
	longAgo := now().AddDate(0, -1, 0)
	s.setCustomizationInfo(vm, "SUCCEEDED", &longAgo, &longAgo, "")
	if template {
		must(asError(s.markAsTemplate(vm)))
	}
	return vm
}

func newSpec(name, guest string, devices ...device) *types.VirtualMachineConfigSpec {
	spec := &types.VirtualMachineConfigSpec{Name: name, GuestId: guest, Version: "vmx-19", Files: &types.VirtualMachineFileInfo{VmPathName: "[LocalDS_0]"}}
	for _, d := range devices {
		change := &types.VirtualDeviceConfigSpec{Operation: "add", Device: d}
		if _, isDisk := d.(*types.VirtualDisk); isDisk {
			change.FileOperation = "create"
		}
		spec.DeviceChange = append(spec.DeviceChange, change)
	}
	return spec
}

func scsiController(d device) device {
	d.GetVirtualDevice().Key = temporarySCSIKey
	return d
}

func sataController() device {
	controller := &types.VirtualAHCIController{}
	controller.Key = temporarySATAKey
	return controller
}

func newDisk(unit int32, gibibytes int64) *types.VirtualDisk {
	base := types.VirtualDevice{Key: -100 - unit, ControllerKey: temporarySCSIKey, UnitNumber: &unit, Backing: &flatBacking{DiskMode: "persistent", ThinProvisioned: ptr(true)}}
	return &types.VirtualDisk{VirtualDevice: base, CapacityInKB: gibibytes << 20}
}

func newCdrom(controller int32) device {
	return &types.VirtualCdrom{VirtualDevice: types.VirtualDevice{
		Key: -50, ControllerKey: controller, Backing: &types.VirtualCdromRemoteAtapiBackingInfo{},
		Connectable: &types.VirtualDeviceConnectInfo{AllowGuestControl: true},
	}}
}

func standardNetwork(name string) types.BaseVirtualDeviceBackingInfo {
	return &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: name}}
}

func newNIC(d device, backing types.BaseVirtualDeviceBackingInfo) device {
	d.GetVirtualDevice().Key, d.GetVirtualDevice().Backing = -60, backing
	return d
}

func newVAppProperty(key int32, id, kind, defaultValue string, configurable bool) types.VAppPropertySpec {
	return types.VAppPropertySpec{
		ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: "add"},
		Info:            &types.VAppPropertyInfo{Key: key, Id: id, Label: id, Type: kind, DefaultValue: defaultValue, UserConfigurable: &configurable},
	}
}
