package main

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, DistributedVirtualPortgroup and DVPortgroupConfigSpec.

const distributedGroupKind = "DistributedVirtualPortgroup"

type (
	distributedGroup = mo.DistributedVirtualPortgroup
	// ownPortSettings holds what each port group does not inherit.
	ownPortSettings map[ref]*portSetting
)

func init() {
	onTask(switchKind, func(c *call, parent *distributedSwitch, r *types.CreateDVPortgroup_Task) (any, fault) {
		return c.addDistributedGroup(parent, &r.Spec)
	})
	onTask(distributedGroupKind, func(c *call, group *distributedGroup, r *types.ReconfigureDVPortgroup_Task) (any, fault) {
		if r.Spec.ConfigVersion != group.Config.ConfigVersion {
			return nil, &types.ConcurrentAccess{}
		}
		return nil, c.configureDistributedGroup(group, &r.Spec, func() {})
	})
	onTask(distributedGroupKind, func(c *call, group *distributedGroup, _ *types.Destroy_Task) (any, fault) {
		return nil, ifNoFault(c.requireUnusedGroup(group, group.Host), func() { c.removeDistributedGroup(group) })
	})
}

func (l *lab) switchOfGroup(group *distributedGroup) *distributedSwitch {
	return find[*distributedSwitch](l, *group.Config.DistributedVirtualSwitch)
}

func (l *lab) groupsOfSwitch(parent *distributedSwitch) (groups []*distributedGroup) {
	for _, r := range parent.Portgroup {
		groups = append(groups, find[*distributedGroup](l, r))
	}
	return groups
}

func (c *call) addDistributedGroup(parent *distributedSwitch, spec *types.DVPortgroupConfigSpec) (ref, fault) {
	if spec.Name == "" || spec.Type == "" {
		return ref{}, invalidArgument("spec")
	}
	object := &simulator.DistributedVirtualPortgroup{}
	group := &object.DistributedVirtualPortgroup
	group.Config = types.DVPortgroupConfigInfo{
		DistributedVirtualSwitch: ptr(parent.Self), Policy: &types.VMwareDVSPortgroupPolicy{}, AutoExpand: ptr(true), Uplink: ptr(false),
	}
	f := c.configureDistributedGroup(group, spec, func() {
		c.addToFolder(find[*mo.Folder](c.lab, *parent.Parent), object)
		group.Key, group.Config.Key = group.Self.Value, group.Self.Value
		addRef(&parent.Portgroup, group.Self)
		addRef(&c.datacenterOf(parent.Self).Network, group.Self)
		for _, host := range parent.Summary.HostMember {
			c.joinNetwork(find[*mo.HostSystem](c.lab, host), &group.Network)
		}
	})
	return group.Self, f
}

// configureDistributedGroup calls accept once the spec has passed its checks.
func (c *call) configureDistributedGroup(group *distributedGroup, spec *types.DVPortgroupConfigSpec, accept func()) fault {
	parent, config := c.switchOfGroup(group), &group.Config
	name := cmp.Or(escapeName(spec.Name), config.Name)
	own, _ := editedSetting(table[ownPortSettings](c.lab)[group.Self], spec.DefaultPortConfig, true)
	if !isTrue(config.Uplink) {
		own.LacpPolicy = nil
	}
	setting := settingInForce(switchSetting(parent), own)
	if name != config.Name {
		if f := c.checkName(name, find[*mo.Folder](c.lab, *parent.Parent), group.Self); f != nil {
			return f
		}
	}
	if f := checkPortSetting(setting, switchConfig(parent)); f != nil {
		return f
	}
	// The newer flag stands for the older. Source: API reference; the refusal is general knowledge, unchecked.
	if policy, ok := spec.Policy.(*types.VMwareDVSPortgroupPolicy); ok {
		policy.MacManagementOverrideAllowed = cmp.Or(policy.MacManagementOverrideAllowed, ptr(policy.SecurityPolicyOverrideAllowed))
		if *policy.MacManagementOverrideAllowed != policy.SecurityPolicyOverrideAllowed {
			return invalidArgument("spec.policy.macManagementOverrideAllowed")
		}
	}
	accept()
	table[ownPortSettings](c.lab)[group.Self], config.DefaultPortConfig = own, setting
	group.Name, group.ManagedEntity.Name, config.Name = name, name, name
	group.Summary = &types.NetworkSummary{Network: ptr(group.Self), Name: name, Accessible: true}
	merge(c, &config.Description, &spec.Description)
	merge(c, &config.Type, &spec.Type)
	merge(c, &config.NumPorts, &spec.NumPorts)
	merge(c, &config.AutoExpand, &spec.AutoExpand)
	merge(c, &config.PortNameFormat, &spec.PortNameFormat)
	// "-1" comes back as sent. Source: the bridged provider, which compares it so on real servers.
	merge(c, &config.VmVnicNetworkResourcePoolKey, &spec.VmVnicNetworkResourcePoolKey)
	config.Policy = cmp.Or(spec.Policy, config.Policy)
	if config.Type == "ephemeral" {
		// Only a static port group expands. Source: API reference, DVPortgroupConfigSpec.autoExpand.
		config.NumPorts, config.AutoExpand = 0, ptr(false)
	}
	config.ConfigVersion = nextConfigVersion(config.ConfigVersion)
	return nil
}

// requireUnusedGroup refuses if a machine or a VMkernel adapter on one of the hosts has a port.
func (l *lab) requireUnusedGroup(group *distributedGroup, hosts []ref) fault {
	used := slices.ContainsFunc(group.Vm, func(vm ref) bool { return slices.Contains(hosts, *find[*machine](l, vm).Runtime.Host) })
	for _, host := range hosts {
		for _, nic := range find[*mo.HostSystem](l, host).Config.Network.Vnic {
			used = used || valueOf(nic.Spec.DistributedVirtualPort).PortgroupKey == group.Key
		}
	}
	if used {
		return explain(&types.ResourceInUse{Name: group.Key}, "The resource '%s' is in use.", group.Name)
	}
	return nil
}

func (c *call) removeDistributedGroup(group *distributedGroup) {
	for _, host := range slices.Clone(group.Host) {
		c.leaveNetwork(find[*mo.HostSystem](c.lab, host), &group.Network)
	}
	removeRef(&c.switchOfGroup(group).Portgroup, group.Self)
	c.removeNetwork(group.Self)
}
