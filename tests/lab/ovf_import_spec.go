package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/ovf"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, OvfManager.CreateImportSpec, and DSP0243. The hardware comes
// from govmomi's converter, which its users send to real servers.

func init() {
	onMethod("OvfManager", func(c *call, _ mo.Reference, r *types.CreateImportSpec) (types.OvfCreateImportSpecResult, fault) {
		datastore, f := need[*mo.Datastore](c.lab, r.Datastore)
		if _, missing := need[*mo.ResourcePool](c.lab, r.ResourcePool); f != nil || missing != nil {
			return types.OvfCreateImportSpecResult{}, cmp.Or(f, missing)
		}
		d := deployment{call: c, OvfCreateImportSpecParams: r.Cisp.GetOvfCreateImportSpecParams(), pool: r.ResourcePool, datastore: datastore}
		if f := d.convert(r.OvfDescriptor); f != nil {
			return types.OvfCreateImportSpecResult{Error: []types.LocalizedMethodFault{*localized(f)}}, nil
		}
		return types.OvfCreateImportSpecResult{ImportSpec: &types.VirtualMachineImportSpec{ConfigSpec: d.spec}, FileItem: d.files}, nil
	})
}

type deployment struct {
	*call
	*types.OvfCreateImportSpecParams
	pool      ref
	datastore *mo.Datastore
	envelope  *ovf.Envelope
	spec      types.VirtualMachineConfigSpec
	files     []types.OvfFileItem
}

func unsupportedOVF(format string, arguments ...any) fault {
	return explain(&types.OvfUnsupportedPackage{}, format, arguments...)
}

func (d *deployment) convert(descriptor string) fault {
	var err error
	if d.envelope, err = ovf.Unmarshal(strings.NewReader(descriptor)); err != nil {
		return explain(&types.OvfXmlFormat{Description: err.Error()}, "Could not parse the document: %v", err)
	}
	system := d.envelope.VirtualSystem
	if system == nil || len(system.VirtualHardware) == 0 {
		return unsupportedOVF("The lab imports only one virtual system.")
	}
	option := d.chosenOption()
	hardware := &system.VirtualHardware[0]
	hardware.Item = slices.DeleteFunc(hardware.Item, func(item ovf.ResourceAllocationSettingData) bool {
		return item.Configuration != nil && !slices.Contains(strings.Fields(*item.Configuration), option)
	})
	for i := range hardware.Item {
		hardware.Item[i].Configuration = nil
	}
	if d.spec, err = d.envelope.ToConfigSpecWithOptions(ovf.ToConfigSpecOptions{DeploymentConfiguration: option}); err != nil {
		return unsupportedOVF("%v", err)
	}
	d.spec.Name = cmp.Or(d.EntityName, d.spec.Name)
	d.spec.Files.VmPathName = fmt.Sprintf("[%s]", d.datastore.Name)
	if system.Annotation != nil {
		d.spec.Annotation = system.Annotation.Annotation
	}
	return cmp.Or(d.chooseVersion(), d.placeDevices(hardware.Item), d.setProperties(hardware))
}

func (d *deployment) chosenOption() string {
	options := valueOf(d.envelope.DeploymentOption).Configuration
	if d.DeploymentOption != "" || len(options) == 0 {
		return d.DeploymentOption
	}
	return options[max(0, slices.IndexFunc(options, func(o ovf.DeploymentOptionConfiguration) bool { return isTrue(o.Default) }))].ID
}

func (d *deployment) chooseVersion() fault {
	best := 0
	for _, family := range strings.Fields(strings.ReplaceAll(cmp.Or(d.spec.Version, "vmx-13"), ",", " ")) {
		if version := hardwareVersion(family); version <= d.newestHardware() {
			best = max(best, version)
		}
	}
	if best == 0 {
		return explain(&types.OvfNoSupportedHardwareFamily{Version: d.spec.Version}, "Unsupported hardware family '%s'.", d.spec.Version)
	}
	d.spec.Version = fmt.Sprintf("vmx-%02d", best)
	return nil
}

// importKey names a device in a file item and in a lease: the nth of its type.
func importKey(vm string, d device, n int) string {
	return fmt.Sprintf("/%s/%s:%d", vm, typeName(d), n)
}

// placeDevices pairs each kind of device with the descriptor's items of that kind, in order.
func (d *deployment) placeDevices(items []ovf.ResourceAllocationSettingData) fault {
	next := func(kinds ...ovf.CIMResourceType) ovf.ResourceAllocationSettingData {
		i := slices.IndexFunc(items, func(item ovf.ResourceAllocationSettingData) bool { return slices.Contains(kinds, *item.ResourceType) })
		item := items[i]
		items = slices.Delete(items, i, i+1)
		return item
	}
	disks, drives := 0, 0
	for _, change := range d.spec.DeviceChange {
		spec := change.GetVirtualDeviceConfigSpec()
		switch device := spec.Device.(type) {
		case *types.VirtualDisk:
			spec.FileOperation, device.CapacityInKB = "create", device.CapacityInBytes/1024
			if f := d.provision(device); f != nil {
				return f
			}
			d.addFile(next(ovf.DiskDrive), importKey(d.spec.Name, device, disks))
			disks++
		case *types.VirtualCdrom:
			device.Backing = &types.VirtualCdromRemotePassthroughBackingInfo{}
			d.addFile(next(ovf.CdDrive, ovf.DvdDrive), importKey(d.spec.Name, device, drives))
			drives++
		case types.BaseVirtualEthernetCard:
			if f := d.connectAdapter(device.GetVirtualEthernetCard(), next(ovf.EthernetAdapter)); f != nil {
				return f
			}
		}
	}
	return nil
}

func (d *deployment) provision(disk *types.VirtualDisk) fault {
	if !slices.Contains([]string{"", "thin", "thick", "flat", "eagerZeroedThick"}, d.DiskProvisioning) {
		return explain(&types.OvfUnsupportedDiskProvisioning{DiskProvisioning: d.DiskProvisioning}, "Disk provisioning type not supported: %s", d.DiskProvisioning)
	}
	disk.Backing = &flatBacking{DiskMode: "persistent", ThinProvisioned: ptr(d.DiskProvisioning == "thin"), EagerlyScrub: ptr(d.DiskProvisioning == "eagerZeroedThick")}
	return nil
}

func (d *deployment) addFile(item ovf.ResourceAllocationSettingData, key string) {
	for _, resource := range item.HostResource {
		id := resource[strings.LastIndex(resource, "/")+1:]
		isDisk := strings.Contains(resource, "/disk/")
		if disks := valueOf(d.envelope.Disk).Disks; isDisk {
			id = valueOf(disks[slices.IndexFunc(disks, func(disk ovf.VirtualDiskDesc) bool { return disk.DiskID == id })].FileRef)
		}
		for _, file := range d.envelope.References {
			if file.ID == id {
				d.files = append(d.files, types.OvfFileItem{DeviceId: key, Path: file.Href, Size: int64(file.Size), CimType: int32(*item.ResourceType), Create: !isDisk})
			}
		}
	}
}

// connectAdapter takes the datacenter's first network where none is mapped. That is general knowledge, unchecked.
func (d *deployment) connectAdapter(nic *types.VirtualEthernetCard, item ovf.ResourceAllocationSettingData) fault {
	networks := d.datacenterOf(d.pool).Network
	network := networks[slices.IndexFunc(networks, func(r ref) bool { return r.Type == "Network" })]
	for _, mapping := range d.NetworkMapping {
		if slices.Contains(item.Connection, mapping.Name) {
			network = mapping.Network
		}
	}
	if d.get(network) == nil {
		return &types.ManagedObjectNotFound{Obj: network}
	}
	nic.Backing = &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: unescapeName(d.nameOf(network))}}
	if group := find[*mo.DistributedVirtualPortgroup](d.lab, network); group != nil {
		owner := find[*mo.DistributedVirtualSwitch](d.lab, *group.Config.DistributedVirtualSwitch)
		nic.Backing = &types.VirtualEthernetCardDistributedVirtualPortBackingInfo{Port: types.DistributedVirtualSwitchPortConnection{SwitchUuid: owner.Uuid, PortgroupKey: group.Key}}
	}
	return nil
}

func (d *deployment) setProperties(hardware *ovf.VirtualHardwareSection) fault {
	if d.spec.VAppConfig == nil {
		d.spec.VAppConfig = &types.VmConfigSpec{}
	}
	config := d.spec.VAppConfig.GetVmConfigSpec()
	d.spec.VAppConfig, config.OvfEnvironmentTransport = config, strings.Fields(valueOf(hardware.Transport))
	config.IpAssignment = &types.VAppIPAssignmentInfo{IpAllocationPolicy: d.IpAllocationPolicy, IpProtocol: d.IpProtocol}
	for _, property := range config.Property {
		property.Info.Value = ""
	}
	for _, mapping := range d.PropertyMapping {
		i := slices.IndexFunc(config.Property, func(p types.VAppPropertySpec) bool {
			return strings.Trim(p.Info.ClassId+"."+p.Info.Id+"."+p.Info.InstanceId, ".") == mapping.Key
		})
		if i < 0 {
			return explain(&types.OvfProperty{}, "The package has no property '%s'.", mapping.Key)
		}
		config.Property[i].Info.Value = mapping.Value
	}
	return nil
}
