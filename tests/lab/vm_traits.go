package main

import (
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Traits are behaviours that only some real VMs show. Each has a seeded template, whose clones inherit it.
type traits struct {
	// refusesPowerOn: each power-on first fails with InvalidState. Source: the Terraform provider's PowerOn, which retries it.
	refusesPowerOn bool
	// contended: others edit the VM just after it stops. Source: API reference, ConcurrentAccess; the timing is unchecked.
	contended bool
	// keepsLease: DHCP knows every clone as the template. Source: general knowledge of /etc/machine-id, unchecked.
	keepsLease bool
	// hasBridge: Tools lists a container bridge among the NICs. Source: the Terraform provider's change 2121.
	hasBridge bool
}

const (
	powerOnRefusals = 2
	contentionTime  = 2500 * time.Millisecond
)

func (l *lab) refusePowerOn(vm *machine) fault {
	record := l.record(vm)
	if record.refusesPowerOn && record.refusals < powerOnRefusals {
		record.refusals++
		return explain(&types.InvalidState{}, "The operation is not allowed in the current state.")
	}
	record.refusals = 0
	return nil
}

func (l *lab) isContended(vm *machine) bool {
	record := l.record(vm)
	return record.contended && time.Since(record.stoppedAt) < contentionTime
}

// containerBridge belongs to no virtual device, and has its address before any NIC does.
func containerBridge() types.GuestNicInfo {
	const address = "172.17.0.1"
	return types.GuestNicInfo{
		MacAddress: "02:42:ac:11:00:01", Connected: true, DeviceConfigId: -1, IpAddress: []string{address},
		IpConfig: &types.NetIpConfigInfo{IpAddress: []types.NetIpConfigInfoIpAddress{{IpAddress: address, PrefixLength: 16, State: "preferred"}}},
	}
}

// withDistantIDs numbers what f makes in a range of its own. Recorded stacks hold the ids that
// come after the standard inventory, and the simulator has no other way to reach its counter.
func (l *lab) withDistantIDs(f func()) {
	const distance = 900_000
	counter := (*int64)(reflect.ValueOf(l.objects).Elem().FieldByName("counter").Addr().UnsafePointer())
	next := atomic.AddInt64(counter, distance) - distance
	defer atomic.StoreInt64(counter, next)
	f()
}

func (s site) addTraitSeeds() {
	linux := func(name string, network types.BaseVirtualDeviceBackingInfo, more ...device) *types.VirtualMachineConfigSpec {
		devices := []device{scsiController(&types.ParaVirtualSCSIController{}), newDisk(0, 20), newNIC(&types.VirtualVmxnet3{}, network)}
		spec := newSpec(name, "ubuntu64Guest", slices.Concat(devices, more)...)
		spec.NumCPUs, spec.MemoryMB = 2, 2048
		return spec
	}
	add := func(spec *types.VirtualMachineConfigSpec) *machine { return s.addSource(s.vmFolder, spec, true) }
	standard := standardNetwork("VM Network")

	s.record(add(linux("busy-template", standard))).refusesPowerOn = true
	s.record(add(linux("contended-template", standard))).contended = true
	s.record(add(linux("same-lease-template", standard))).keepsLease = true
	s.record(add(linux("docker-template", standard))).hasBridge = true

	s.scheduleCustomization(add(linux("pending-template", standard)), &types.CustomizationSpec{
		Identity:      &types.CustomizationLinuxPrep{HostName: &types.CustomizationFixedName{Name: "someone-else"}, Domain: "example.test"},
		NicSettingMap: []types.CustomizationAdapterMapping{{Adapter: types.CustomizationIPSettings{Ip: &types.CustomizationDhcpIpGenerator{}}}},
	})

	spec := linux("cloud-image-template", standard, newCdrom(200))
	spec.VAppConfig = &types.VmConfigSpec{OvfEnvironmentTransport: []string{"iso"}, Property: []types.VAppPropertySpec{
		newVAppProperty(0, "hostname", "string", "ubuntuguest", true),
		newVAppProperty(1, "password", "password(8..)", "", true),
	}}
	add(spec)

	spec = linux("ignition-template", standard)
	spec.GuestId = "rhel8_64Guest"
	spec.ExtraConfig = []types.BaseOptionValue{&types.OptionValue{Key: ignitionKey, Value: "e30="}, &types.OptionValue{Key: ignitionKey + ".encoding", Value: "base64"}}
	add(spec)

	s.addVSAN()
	spec = linux("vsan-template", standard)
	spec.Files.VmPathName = "[" + vsanName + "]"
	add(spec)

	restored := s.backingFor(s.addRestoredGroup())
	add(linux("restored-network-template", restored))

	// Source: the Terraform provider's changes 787 and 2589, for a NIC whose port group cannot be looked up.
	orphan := add(linux("lost-network-template", restored))
	s.unlist(orphan)
	nicsOf(orphan.Config)[0].Backing.(*types.VirtualEthernetCardDistributedVirtualPortBackingInfo).Port.PortgroupKey = "dvportgroup-9002"
	s.list(orphan)
}

// addRestoredGroup makes a port group whose key is not its id, as after a switch is restored from a backup.
// Source: the Terraform provider, which resolves each key with DVSManagerLookupDvPortGroup.
func (s site) addRestoredGroup() ref {
	const name = "restored-group"
	distributed := s.get(*s.named("DVS0", children(s.get(s.datacenter.NetworkFolder))))
	check(s.perform(distributed, &types.AddDVPortgroup_Task{Spec: []types.DVPortgroupConfigSpec{{Name: name, Type: "earlyBinding", NumPorts: 8}}}))
	group := find[*mo.DistributedVirtualPortgroup](s.lab, *s.named(name, children(s.get(s.datacenter.NetworkFolder))))
	group.Key, group.Config.Key = "dvportgroup-9001", "dvportgroup-9001"
	return group.Self
}

// groupWithKey returns the distributed port group that a connection names, or nil.
func (l *lab) groupWithKey(port types.DistributedVirtualSwitchPortConnection) *mo.DistributedVirtualPortgroup {
	for _, group := range all[*mo.DistributedVirtualPortgroup](l, distributedGroupKind) {
		if group.Key == port.PortgroupKey && find[*mo.DistributedVirtualSwitch](l, *group.Config.DistributedVirtualSwitch).Uuid == port.SwitchUuid {
			return group
		}
	}
	return nil
}
