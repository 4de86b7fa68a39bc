package main

import (
	"cmp"
	"fmt"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type seedDisk struct {
	UUID, Path, DatastoreID, DeviceAddress               string
	DiskMode, DiskSharing, IoShareLevel, StoragePolicyID string
	Size                                                 int64
	UnitNumber, IoShareCount                             int32
	IoLimit                                              *int64
	IoReservation                                        *int32
	ThinProvisioned, EagerlyScrub, WriteThrough          *bool
}

type seedNIC struct {
	AdapterType, MacAddress, NetworkID, BandwidthShareLevel string
	Key, BandwidthShareCount                                int32
	BandwidthLimit, BandwidthReservation                    *int64
	UseStaticMac                                            bool
}

type seedCdrom struct {
	DatastoreID, Path, DeviceAddress string
}

// driveAddress reads an address like "scsi:0:1". Keys of drives follow from it.
func driveAddress(address string) (controller, unit int32, err error) {
	for kind, firstKey := range map[string]int32{"scsi": 1000, "sata": 15000, "nvme": 31000, "ide": 200} {
		var bus int32
		if _, err := fmt.Sscanf(address, kind+":%d:%d", &bus, &unit); err == nil {
			return firstKey + bus, unit, nil
		}
	}
	return 0, 0, fmt.Errorf("deviceAddress %q is not like scsi:0:1", address)
}

func (s site) addSeedDevices(spec *types.VirtualMachineConfigSpec, from *seed) error {
	add := func(d device) *types.VirtualDeviceConfigSpec {
		change := &types.VirtualDeviceConfigSpec{Operation: "add", Device: d}
		spec.DeviceChange = append(spec.DeviceChange, change)
		return change
	}
	controllers, err := from.controllers()
	if err != nil {
		return err
	}
	for _, controller := range controllers {
		add(controller)
	}
	for _, d := range from.Disks {
		disk, err := d.device(s.datastoreWithID(cmp.Or(d.DatastoreID, from.DatastoreID)))
		if err != nil {
			return err
		}
		change := add(disk)
		change.Profile = profileSpec(d.StoragePolicyID)
		if file := s.knownFile(backingOf(disk).FileName); file.path == "" {
			change.FileOperation = "create"
		} else if !file.exists() {
			file.writeDisk(diskFile{bytes: d.Size << 30, thin: isTrue(d.ThinProvisioned), eager: isTrue(d.EagerlyScrub), uuid: cmp.Or(d.UUID, newDiskUUID())})
		}
	}
	for _, c := range from.Cdroms {
		controller, unit, err := driveAddress(cmp.Or(c.DeviceAddress, "ide:0:0"))
		if err != nil {
			return err
		}
		cdrom := add(newCdrom(controller)).Device.GetVirtualDevice()
		if cdrom.UnitNumber = &unit; c.Path != "" {
			iso := &types.VirtualCdromIsoBackingInfo{}
			iso.FileName = datastoreFile{s.datastoreWithID(c.DatastoreID), c.Path}.String()
			cdrom.Backing, cdrom.Connectable.StartConnected = iso, true
		}
	}
	for _, n := range from.NetworkInterfaces {
		nic, err := s.seedNIC(n)
		if err != nil {
			return err
		}
		add(nic)
	}
	return nil
}

func (s *seed) controllers() (controllers []device, err error) {
	add := func(d device, bus int32) {
		d.(types.BaseVirtualController).GetVirtualController().BusNumber = bus
		d.GetVirtualDevice().Key = -1 - int32(len(controllers))
		controllers = append(controllers, d)
	}
	for bus := range max(s.ScsiControllerCount, 1) {
		scsi, known := map[string]types.BaseVirtualSCSIController{
			"pvscsi": &types.ParaVirtualSCSIController{}, "lsilogic": &types.VirtualLsiLogicController{}, "lsilogic-sas": &types.VirtualLsiLogicSASController{},
		}[cmp.Or(s.ScsiType, "pvscsi")]
		if !known {
			return nil, fmt.Errorf("scsiType %q is not pvscsi, lsilogic or lsilogic-sas", s.ScsiType)
		}
		scsi.GetVirtualSCSIController().SharedBus = types.VirtualSCSISharing(s.ScsiBusSharing)
		add(scsi.(device), bus)
	}
	for bus := range s.SataControllerCount {
		add(&types.VirtualAHCIController{}, bus)
	}
	for bus := range s.NvmeControllerCount {
		add(&types.VirtualNVMEController{}, bus)
	}
	return controllers, nil
}

func (d seedDisk) device(datastore *mo.Datastore) (*types.VirtualDisk, error) {
	controller, unit, err := driveAddress(cmp.Or(d.DeviceAddress, fmt.Sprintf("scsi:0:%d", d.UnitNumber)))
	disk := newDisk(unit, d.Size)
	backing := &flatBacking{
		DiskMode: d.DiskMode, Sharing: d.DiskSharing, Uuid: d.UUID, ThinProvisioned: d.ThinProvisioned, EagerlyScrub: d.EagerlyScrub, WriteThrough: d.WriteThrough,
	}
	setFile(backing, datastoreFile{datastore, d.Path})
	disk.ControllerKey, disk.Backing = controller, backing
	shares := &types.SharesInfo{Level: types.SharesLevel(cmp.Or(d.IoShareLevel, "normal")), Shares: d.IoShareCount}
	disk.StorageIOAllocation = &types.StorageIOAllocationInfo{Limit: d.IoLimit, Reservation: d.IoReservation, Shares: shares}
	return disk, err
}

func (s site) seedNIC(n seedNIC) (device, error) {
	d, known := map[string]device{"vmxnet3": &types.VirtualVmxnet3{}, "e1000e": &types.VirtualE1000e{}, "e1000": &types.VirtualE1000{}}[cmp.Or(n.AdapterType, "vmxnet3")]
	if !known {
		return nil, fmt.Errorf("adapterType %q is not vmxnet3, e1000e or e1000", n.AdapterType)
	}
	network := s.get(ref{Type: "Network", Value: n.NetworkID})
	if network == nil {
		return nil, fmt.Errorf("no network has the id %q", n.NetworkID)
	}
	nic, _ := as[*types.VirtualEthernetCard](newNIC(d, s.backingFor(network.Reference())))
	if class := classOf(d); n.Key != 0 {
		nic.UnitNumber = ptr(class.firstUnit + n.Key - class.firstKey)
	}
	if nic.MacAddress = n.MacAddress; n.UseStaticMac {
		nic.AddressType = "manual"
	}
	share := types.SharesInfo{Level: types.SharesLevel(n.BandwidthShareLevel), Shares: n.BandwidthShareCount}
	nic.ResourceAllocation = &types.VirtualEthernetCardResourceAllocation{Limit: n.BandwidthLimit, Reservation: n.BandwidthReservation, Share: share}
	return d, nil
}
