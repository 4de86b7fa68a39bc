package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, DistributedVirtualSwitchHostMemberConfigSpec.

type uplinkAdapter = types.DistributedVirtualSwitchHostMemberPnicSpec

func uplinkAdapters(backing types.BaseDistributedVirtualSwitchHostMemberBacking) []uplinkAdapter {
	if backing, ok := backing.(*types.DistributedVirtualSwitchHostMemberPnicBacking); ok {
		return backing.PnicSpec
	}
	return nil
}

func (l *lab) checkSwitchHosts(target *distributedSwitch, config *types.VMwareDVSConfigInfo, changes []types.DistributedVirtualSwitchHostMemberConfigSpec) fault {
	for _, change := range changes {
		host, f := need[*mo.HostSystem](l, change.Host)
		switch isMember := slices.Contains(target.Summary.HostMember, change.Host); {
		case f != nil:
			return f
		case isMember && change.Operation == "add":
			return &types.AlreadyExists{Name: host.Name}
		case !isMember && change.Operation != "add":
			return &types.NotFound{}
		case len(uplinkAdapters(change.Backing)) > len(uplinkNames(config)):
			return explain(invalidArgument("spec.host.backing.pnicSpec"), "The switch has too few uplinks.")
		}
		for _, adapter := range uplinkAdapters(change.Backing) {
			if f := checkFreeNIC(host, adapter.PnicDevice, target.Uuid); f != nil {
				return f
			}
		}
		for _, group := range l.groupsOfSwitch(target) {
			if f := l.requireUnusedGroup(group, []ref{host.Self}); f != nil && change.Operation == "remove" {
				return f
			}
		}
	}
	return nil
}

// joinSwitch gives each adapter that names no port the first free one. Source of their order in the result:
// general knowledge, unchecked.
func (l *lab) joinSwitch(target *distributedSwitch, host *mo.HostSystem, adapters []uplinkAdapter) {
	proxy := types.HostProxySwitch{DvsUuid: target.Uuid, DvsName: target.Name, Key: target.Uuid}
	for i := range adapters {
		for port := 0; adapters[i].UplinkPortKey == ""; port++ {
			if key := fmt.Sprint(host.Self.Value, "-", port); !slices.ContainsFunc(adapters, func(a uplinkAdapter) bool { return a.UplinkPortKey == key }) {
				adapters[i].UplinkPortKey = key
			}
		}
		proxy.Pnic = append(proxy.Pnic, physicalNICKey(adapters[i].PnicDevice))
	}
	slices.SortFunc(adapters, func(a, b uplinkAdapter) int { return strings.Compare(a.PnicDevice, b.PnicDevice) })
	member := types.DistributedVirtualSwitchHostMember{Status: "up"}
	member.Config.Host, member.Config.Backing = ptr(host.Self), &types.DistributedVirtualSwitchHostMemberPnicBacking{PnicSpec: adapters}
	switchConfig(target).Host = append(switchConfig(target).Host, member)
	host.Config.Network.ProxySwitch = append(host.Config.Network.ProxySwitch, proxy)
	addRef(&target.Summary.HostMember, host.Self)
	for _, group := range l.groupsOfSwitch(target) {
		l.joinNetwork(host, &group.Network)
	}
}

func (l *lab) leaveSwitch(target *distributedSwitch, host *mo.HostSystem) {
	config, network := switchConfig(target), host.Config.Network
	config.Host = slices.DeleteFunc(config.Host, func(m types.DistributedVirtualSwitchHostMember) bool { return *m.Config.Host == host.Self })
	network.ProxySwitch = slices.DeleteFunc(network.ProxySwitch, func(p types.HostProxySwitch) bool { return p.DvsUuid == target.Uuid })
	removeRef(&target.Summary.HostMember, host.Self)
	for _, group := range l.groupsOfSwitch(target) {
		l.leaveNetwork(host, &group.Network)
	}
}
