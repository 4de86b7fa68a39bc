package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, HostNetworkSystem and its specs, and the recorded host.

type networkSystem = simulator.HostNetworkSystem

func init() {
	computed("HostNetworkSystem", "networkInfo", func(c *call, object mo.Reference) any {
		return c.describeHostNetwork(object.(*networkSystem).Host)
	})
	onHostNetwork(func(_ *call, host *mo.HostSystem, r *types.AddVirtualSwitch) fault {
		if standardSwitch(host, r.VswitchName) != nil {
			return &types.AlreadyExists{Name: r.VswitchName}
		}
		added := types.HostVirtualSwitch{Name: r.VswitchName, Key: "key-vim.host.VirtualSwitch-" + r.VswitchName, Mtu: 1500, NumPorts: 2048}
		added.Spec.Policy = deepCopy(host.Config.Network.Vswitch[0].Spec.Policy)
		added.Spec.Policy.NicTeaming.NicOrder = &types.HostNicOrderPolicy{}
		return ifNoFault(configureStandardSwitch(host, &added, valueOf(r.Spec)), func() {
			host.Config.Network.Vswitch = append(host.Config.Network.Vswitch, added)
		})
	})
	onHostNetwork(func(_ *call, host *mo.HostSystem, r *types.UpdateVirtualSwitch) fault {
		if target := standardSwitch(host, r.VswitchName); target != nil {
			return configureStandardSwitch(host, target, r.Spec)
		}
		return &types.NotFound{}
	})
	onHostNetwork(removeStandardSwitch)
	onHostNetwork(addStandardGroup)
	onHostNetwork(func(_ *call, host *mo.HostSystem, r *types.UpdatePortGroup) fault {
		group := standardGroup(host, r.PgName)
		if group == nil {
			return &types.NotFound{}
		}
		if r.Portgrp.Name != r.PgName {
			return explain(&types.NotImplemented{}, "The lab does not rename standard port groups.")
		}
		return ifNoFault(checkStandardGroup(host, r.Portgrp), func() { group.Spec = r.Portgrp })
	})
	onHostNetwork(func(c *call, host *mo.HostSystem, r *types.RemovePortGroup) fault {
		if standardGroup(host, r.PgName) == nil {
			return &types.NotFound{}
		}
		return ifNoFault(c.requireIdleGroup(host, r.PgName), func() { c.removeStandardGroup(host, r.PgName) })
	})
}

// onHostNetwork answers a method that changes a host's network and returns nothing.
func onHostNetwork[Request any](f func(*call, *mo.HostSystem, *Request) fault) {
	onMethod("HostNetworkSystem", func(c *call, system *networkSystem, r *Request) (none, fault) {
		return nil, whileConnected(system.Host, func() fault { return f(c, system.Host, r) })
	})
}

func standardSwitch(host *mo.HostSystem, name string) *types.HostVirtualSwitch {
	return firstWhere(host.Config.Network.Vswitch, func(s types.HostVirtualSwitch) bool { return s.Name == name })
}

func standardGroup(host *mo.HostSystem, name string) *types.HostPortGroup {
	return firstWhere(host.Config.Network.Portgroup, func(g types.HostPortGroup) bool { return g.Spec.Name == name })
}

func firstWhere[T any](list []T, fits func(T) bool) *T {
	if i := slices.IndexFunc(list, fits); i >= 0 {
		return &list[i]
	}
	return nil
}

func bridgedNICs(spec types.HostVirtualSwitchSpec) []string {
	if bridge, ok := spec.Bridge.(*types.HostVirtualSwitchBondBridge); ok {
		return bridge.NicDevice
	}
	return nil
}

// checkFreeNIC refuses a physical adapter that the host lacks, or that a switch other than owner has.
func checkFreeNIC(host *mo.HostSystem, device, owner string) fault {
	network := host.Config.Network
	if !slices.ContainsFunc(network.Pnic, func(nic types.PhysicalNic) bool { return nic.Device == device }) {
		return explain(&types.NotFound{}, "The host has no physical adapter %s.", device)
	}
	taken := slices.ContainsFunc(network.Vswitch, func(s types.HostVirtualSwitch) bool {
		return s.Name != owner && slices.Contains(bridgedNICs(s.Spec), device)
	}) || slices.ContainsFunc(network.ProxySwitch, func(s types.HostProxySwitch) bool {
		return s.DvsUuid != owner && slices.Contains(s.Pnic, physicalNICKey(device))
	})
	if taken {
		return explain(&types.ResourceInUse{Name: device}, "The resource '%s' is in use.", device)
	}
	return nil
}

func physicalNICKey(device string) string { return "key-vim.host.PhysicalNic-" + device }

// checkFailoverOrder refuses a name that is not available, or that is both active and standby.
func checkFailoverOrder(property string, active, standby, available []string) fault {
	named := slices.Concat(active, standby)
	for i, name := range named {
		if !slices.Contains(available, name) || slices.Contains(named[:i], name) {
			return invalidArgument(property)
		}
	}
	return nil
}

func checkHostPolicy(policy types.HostNetworkPolicy, nics []string) fault {
	if shaping := valueOf(policy.ShapingPolicy); isTrue(shaping.Enabled) &&
		(shaping.AverageBandwidth <= 0 || shaping.PeakBandwidth < shaping.AverageBandwidth || shaping.BurstSize <= 0) {
		return invalidArgument("policy.shapingPolicy")
	}
	order := valueOf(valueOf(policy.NicTeaming).NicOrder)
	return checkFailoverOrder("policy.nicTeaming.nicOrder", order.ActiveNic, order.StandbyNic, nics)
}

// configureStandardSwitch takes the spec whole. Only an absent policy or MTU stays as it was.
func configureStandardSwitch(host *mo.HostSystem, target *types.HostVirtualSwitch, spec types.HostVirtualSwitchSpec) fault {
	var keys []string
	for _, device := range bridgedNICs(spec) {
		if f := checkFreeNIC(host, device, target.Name); f != nil {
			return f
		}
		keys = append(keys, physicalNICKey(device))
	}
	spec.Policy = cmp.Or(spec.Policy, target.Spec.Policy)
	if spec.Policy.Security == nil || spec.Policy.NicTeaming == nil || spec.Policy.ShapingPolicy == nil {
		return invalidArgument("spec.policy")
	}
	return ifNoFault(checkHostPolicy(*spec.Policy, bridgedNICs(spec)), func() {
		// The recorded host reports the MTU beside the spec, and not in it.
		target.Mtu, spec.Mtu = cmp.Or(spec.Mtu, target.Mtu), 0
		target.Spec, target.Pnic = spec, keys
	})
}

// removeStandardSwitch removes the switch's port groups too.
func removeStandardSwitch(c *call, host *mo.HostSystem, r *types.RemoveVirtualSwitch) fault {
	if standardSwitch(host, r.VswitchName) == nil {
		return &types.NotFound{}
	}
	network := host.Config.Network
	groups := slices.DeleteFunc(slices.Clone(network.Portgroup), func(g types.HostPortGroup) bool { return g.Spec.VswitchName != r.VswitchName })
	for _, group := range groups {
		if f := c.requireIdleGroup(host, group.Spec.Name); f != nil {
			return f
		}
	}
	for _, group := range groups {
		c.removeStandardGroup(host, group.Spec.Name)
	}
	network.Vswitch = slices.DeleteFunc(network.Vswitch, func(s types.HostVirtualSwitch) bool { return s.Name == r.VswitchName })
	return nil
}

func checkStandardGroup(host *mo.HostSystem, spec types.HostPortGroupSpec) fault {
	parent := standardSwitch(host, spec.VswitchName)
	switch {
	case parent == nil:
		return &types.NotFound{}
	case spec.Name == "" || spec.VlanId < 0 || spec.VlanId > 4095:
		return invalidArgument("portgrp")
	}
	return checkHostPolicy(spec.Policy, bridgedNICs(parent.Spec))
}

func (l *lab) standardNetworkNamed(name string, among []ref) *mo.Network {
	if r := firstWhere(among, func(r ref) bool { return r.Type == "Network" && l.nameOf(r) == escapeName(name) }); r != nil {
		return find[*mo.Network](l, *r)
	}
	return nil
}

// addStandardGroup makes one network of all port groups in a datacenter that have the same name.
func addStandardGroup(c *call, host *mo.HostSystem, r *types.AddPortGroup) fault {
	name := r.Portgrp.Name
	if standardGroup(host, name) != nil {
		return &types.AlreadyExists{Name: name}
	}
	if f := checkStandardGroup(host, r.Portgrp); f != nil {
		return f
	}
	group := types.HostPortGroup{Key: "key-vim.host.PortGroup-" + name, Vswitch: standardSwitch(host, r.Portgrp.VswitchName).Key, Spec: r.Portgrp}
	host.Config.Network.Portgroup = append(host.Config.Network.Portgroup, group)

	datacenter := c.datacenterOf(host.Self)
	network := c.standardNetworkNamed(name, datacenter.Network)
	if network == nil {
		network = &mo.Network{Name: escapeName(name)}
		network.ManagedEntity.Name = network.Name
		if c.esxi {
			network.Self = ref{Type: "Network", Value: "HaNetwork-" + name}
		}
		c.addToFolder(find[*mo.Folder](c.lab, datacenter.NetworkFolder), network)
		network.Summary = &types.NetworkSummary{Network: &network.Self, Name: network.Name, Accessible: true}
		addRef(&datacenter.Network, network.Self)
	}
	c.joinNetwork(host, network)
	return nil
}

func (l *lab) joinNetwork(host *mo.HostSystem, network *mo.Network) {
	addRef(&host.Network, network.Self)
	addRef(&l.computeOfHost(host.Self).Network, network.Self)
	addRef(&network.Host, host.Self)
}

func (l *lab) leaveNetwork(host *mo.HostSystem, network *mo.Network) {
	removeRef(&host.Network, network.Self)
	removeRef(&network.Host, host.Self)
	compute := l.computeOfHost(host.Self)
	if !slices.ContainsFunc(network.Host, func(other ref) bool { return slices.Contains(compute.Host, other) }) {
		removeRef(&compute.Network, network.Self)
	}
}

func (c *call) removeNetwork(network ref) {
	removeRef(&c.datacenterOf(network).Network, network)
	c.removeEntity(find[mo.Entity](c.lab, network))
}

func (l *lab) requireIdleGroup(host *mo.HostSystem, name string) fault {
	if len(l.standardPorts(host, name)) > 0 {
		return explain(&types.ResourceInUse{Name: name}, "The resource '%s' is in use.", name)
	}
	return nil
}

// removeStandardGroup leaves the network in the inventory while a host or a stopped machine has it.
func (c *call) removeStandardGroup(host *mo.HostSystem, name string) {
	host.Config.Network.Portgroup = slices.DeleteFunc(host.Config.Network.Portgroup, func(g types.HostPortGroup) bool { return g.Spec.Name == name })
	if network := c.standardNetworkNamed(name, host.Network); network != nil {
		c.leaveNetwork(host, network)
		if len(network.Host)+len(network.Vm) == 0 {
			c.removeNetwork(network.Self)
		}
	}
}

// standardPorts lists the VMkernel adapters and running machines on a port group.
func (l *lab) standardPorts(host *mo.HostSystem, name string) (ports []types.HostPortGroupPort) {
	add := func(kind, mac string) {
		ports = append(ports, types.HostPortGroupPort{Key: fmt.Sprint("key-vim.host.PortGroup.Port-", len(ports)), Mac: []string{mac}, Type: kind})
	}
	for _, nic := range host.Config.Network.Vnic {
		if nic.Portgroup == name {
			add("host", nic.Spec.Mac)
		}
	}
	for _, r := range valueOf(l.standardNetworkNamed(name, host.Network)).Vm {
		vm := find[*machine](l, r)
		for _, d := range vm.Config.Hardware.Device {
			nic, ok := as[*types.VirtualEthernetCard](d)
			if ok && vm.Runtime.PowerState == poweredOn && *vm.Runtime.Host == host.Self && l.networkName(nic) == name {
				add("virtualMachine", nic.MacAddress)
			}
		}
	}
	return ports
}

// describeHostNetwork adds what follows from the specs: each port group's policy in force, and its ports.
func (c *call) describeHostNetwork(host *mo.HostSystem) *types.HostNetworkInfo {
	info := deepCopy(host.Config.Network)
	for i := range info.Vswitch {
		info.Vswitch[i].Portgroup = nil
	}
	for i := range info.Portgroup {
		group := &info.Portgroup[i]
		parent := firstWhere(info.Vswitch, func(s types.HostVirtualSwitch) bool { return s.Name == group.Spec.VswitchName })
		parent.Portgroup = append(parent.Portgroup, group.Key)
		group.Port, group.ComputedPolicy = c.standardPorts(host, group.Spec.Name), deepCopy(*parent.Spec.Policy)
		merge(c, &group.ComputedPolicy, &group.Spec.Policy)
		if order := valueOf(group.Spec.Policy.NicTeaming).NicOrder; order != nil {
			group.ComputedPolicy.NicTeaming.NicOrder = order
		}
	}
	return info
}
