package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, HostVirtualNicSpec and HostVirtualNicManager, and the recorded host.

type (
	vnicManager = simulator.HostVirtualNicManager
	vnicService struct {
		host            ref
		nicType, device string
	}
	// vnicServices holds the choices that clients have made. Until they do, vmk0 carries management.
	vnicServices map[vnicService]bool
)

var vnicTypes = []string{
	"faultToleranceLogging", "management", "vSphereBackupNFC", "vSphereProvisioning", "vSphereReplication",
	"vSphereReplicationNFC", "vmotion", "vsan", "vsanWitness",
}

func init() {
	onMethod("HostNetworkSystem", func(c *call, system *networkSystem, r *types.AddVirtualNic) (device string, f fault) {
		f = whileConnected(system.Host, func() fault {
			device, f = c.addVnic(system.Host, r)
			return f
		})
		return device, f
	})
	onHostNetwork(func(c *call, host *mo.HostSystem, r *types.UpdateVirtualNic) fault {
		nic := vnicNamed(host, r.Device)
		if nic == nil {
			return &types.NotFound{}
		}
		if r.Nic.NetStackInstanceKey != "" && r.Nic.NetStackInstanceKey != nic.Spec.NetStackInstanceKey {
			return invalidArgument("nic.netStackInstanceKey")
		}
		edited := deepCopy(*nic)
		return ifNoFault(c.configureVnic(host, &edited, r.Nic), func() { *nic = edited })
	})
	onHostNetwork(func(c *call, host *mo.HostSystem, r *types.RemoveVirtualNic) fault {
		if vnicNamed(host, r.Device) == nil {
			return &types.NotFound{}
		}
		host.Config.Network.Vnic = slices.DeleteFunc(host.Config.Network.Vnic, func(nic types.HostVirtualNic) bool { return nic.Device == r.Device })
		for _, nicType := range vnicTypes {
			table[vnicServices](c.lab)[vnicService{host.Self, nicType, r.Device}] = false
		}
		return nil
	})
	onMethod("HostVirtualNicManager", func(c *call, manager *vnicManager, r *types.SelectVnicForNicType) (none, fault) {
		return nil, c.selectVnic(manager.Host, r.NicType, r.Device, true)
	})
	onMethod("HostVirtualNicManager", func(c *call, manager *vnicManager, r *types.DeselectVnicForNicType) (none, fault) {
		return nil, c.selectVnic(manager.Host, r.NicType, r.Device, false)
	})
	computed("HostVirtualNicManager", "info", describeVnicServices)
}

func vnicNamed(host *mo.HostSystem, device string) *types.HostVirtualNic {
	return firstWhere(host.Config.Network.Vnic, func(nic types.HostVirtualNic) bool { return nic.Device == device })
}

func (l *lab) addVnic(host *mo.HostSystem, r *types.AddVirtualNic) (string, fault) {
	number := 0
	for vnicNamed(host, fmt.Sprint("vmk", number)) != nil {
		number++
	}
	nic := types.HostVirtualNic{Device: fmt.Sprint("vmk", number), Key: fmt.Sprint("key-vim.host.VirtualNic-vmk", number)}
	nic.Spec = types.HostVirtualNicSpec{Mac: l.newMAC(), Mtu: 1500, NetStackInstanceKey: cmp.Or(r.Nic.NetStackInstanceKey, "defaultTcpipStack")}
	nic.Spec.Ip = &types.HostIpConfig{IpV6Config: &types.HostIpConfigIpV6AddressConfiguration{
		IpV6Address:              []types.HostIpConfigIpV6Address{{IpAddress: "fe80::250:56ff:fe60:1", PrefixLength: 64, Origin: "other"}},
		AutoConfigurationEnabled: ptr(false), DhcpV6Enabled: ptr(false),
	}}
	spec := r.Nic
	if spec.Portgroup = r.Portgroup; spec.Portgroup == "" && spec.DistributedVirtualPort == nil {
		return "", invalidArgument("portgroup")
	}
	return nic.Device, ifNoFault(l.configureVnic(host, &nic, spec), func() { host.Config.Network.Vnic = append(host.Config.Network.Vnic, nic) })
}

func (l *lab) configureVnic(host *mo.HostSystem, nic *types.HostVirtualNic, spec types.HostVirtualNicSpec) fault {
	switch port := spec.DistributedVirtualPort; {
	case port != nil && spec.Portgroup != "":
		return invalidArgument("nic.portgroup")
	case port != nil:
		group := l.groupWithKey(*port)
		if group == nil || !slices.Contains(group.Host, host.Self) {
			return invalidArgument("nic.distributedVirtualPort")
		}
		nic.Portgroup, nic.Spec.Portgroup, nic.Spec.DistributedVirtualPort = "", "", port
	case spec.Portgroup != "" && spec.Portgroup != nic.Portgroup:
		if standardGroup(host, spec.Portgroup) == nil {
			return invalidArgument("portgroup")
		}
		if slices.ContainsFunc(host.Config.Network.Vnic, func(other types.HostVirtualNic) bool { return other.Portgroup == spec.Portgroup }) {
			return &types.AlreadyExists{Name: spec.Portgroup}
		}
		nic.Portgroup, nic.Spec.Portgroup, nic.Spec.DistributedVirtualPort = spec.Portgroup, spec.Portgroup, nil
	}
	nic.Spec.Mac, nic.Spec.Mtu = cmp.Or(spec.Mac, nic.Spec.Mac), cmp.Or(spec.Mtu, nic.Spec.Mtu)
	nic.Spec.IpRouteSpec = cmp.Or(spec.IpRouteSpec, nic.Spec.IpRouteSpec)
	if spec.Ip == nil {
		return nil
	}
	switch ip := nic.Spec.Ip; {
	case spec.Ip.Dhcp && spec.Ip.IpAddress+spec.Ip.SubnetMask != "":
		return invalidArgument("nic.ip.ipAddress")
	case spec.Ip.Dhcp:
		ip.Dhcp, ip.IpAddress, ip.SubnetMask = true, "10.20.255.1", "255.255.0.0"
	default:
		ip.Dhcp, ip.IpAddress, ip.SubnetMask = false, cmp.Or(spec.Ip.IpAddress, ip.IpAddress), cmp.Or(spec.Ip.SubnetMask, ip.SubnetMask)
	}
	if spec.Ip.IpV6Config == nil {
		return nil
	}
	nic.Spec.Ip.IpV6Config = ptr(valueOf(nic.Spec.Ip.IpV6Config))
	return configureIPv6(nic.Spec.Ip.IpV6Config, spec.Ip.IpV6Config)
}

func configureIPv6(config, spec *types.HostIpConfigIpV6AddressConfiguration) fault {
	config.DhcpV6Enabled = cmp.Or(spec.DhcpV6Enabled, config.DhcpV6Enabled)
	config.AutoConfigurationEnabled = cmp.Or(spec.AutoConfigurationEnabled, config.AutoConfigurationEnabled)
	for _, change := range spec.IpV6Address {
		address, err := netip.ParseAddr(change.IpAddress)
		at := slices.IndexFunc(config.IpV6Address, func(a types.HostIpConfigIpV6Address) bool { return a.IpAddress == address.String() })
		switch {
		case err == nil && change.Operation == "add" && at < 0:
			config.IpV6Address = append(config.IpV6Address, types.HostIpConfigIpV6Address{IpAddress: address.String(), PrefixLength: change.PrefixLength, Origin: "manual"})
		case change.Operation == "remove" && at >= 0:
			config.IpV6Address = slices.Delete(config.IpV6Address, at, at+1)
		default:
			return invalidArgument("nic.ip.ipV6Config.ipV6Address")
		}
	}
	return nil
}

func (l *lab) selectVnic(host *mo.HostSystem, nicType, device string, selected bool) fault {
	return whileConnected(host, func() fault {
		if !slices.Contains(vnicTypes, nicType) || vnicNamed(host, device) == nil {
			return invalidArgument("device")
		}
		table[vnicServices](l)[vnicService{host.Self, nicType, device}] = selected
		return nil
	})
}

func describeVnicServices(c *call, object mo.Reference) any {
	host, info := object.(*vnicManager).Host, types.HostVirtualNicManagerInfo{}
	for _, nicType := range vnicTypes {
		config := types.VirtualNicManagerNetConfig{NicType: nicType, MultiSelectAllowed: true}
		for _, nic := range host.Config.Network.Vnic {
			nic.Key = nicType + "." + nic.Key
			config.CandidateVnic = append(config.CandidateVnic, nic)
			selected, chosen := table[vnicServices](c.lab)[vnicService{host.Self, nicType, nic.Device}]
			if selected || !chosen && nicType == "management" && nic.Device == "vmk0" {
				config.SelectedVnic = append(config.SelectedVnic, nic.Key)
			}
		}
		info.NetConfig = append(info.NetConfig, config)
	}
	return info
}
