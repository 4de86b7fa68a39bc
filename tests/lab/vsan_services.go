package main

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	vsan "github.com/vmware/govmomi/vsan/types"
)

// Source for this file: vSAN Management API reference, VsanVcClusterConfigSystem and
// VimClusterVsanVcStretchedClusterSystem.

type vsanCluster struct {
	services  vsan.VsanConfigInfoEx
	witness   *vsan.VimClusterVSANWitnessHostInfo
	datastore *mo.Datastore
}

type vsanClusters map[ref]*vsanCluster

const (
	vsanConfigSystem    = "VsanVcClusterConfigSystem"
	vsanStretchedSystem = "VimClusterVsanVcStretchedClusterSystem"
)

func init() {
	// An element without xsi:type has its declared type. govmomi says so for vim25's types, but not for this one.
	types.Add("BaseVsanClusterConfigInfo", reflect.TypeFor[vsan.VsanClusterConfigInfo]())
	onMethod(vsanConfigSystem, func(c *call, _ mo.Reference, r *vsan.VsanClusterGetConfig) (info vsan.VsanConfigInfoEx, _ fault) {
		target, state, f := c.vsanOfCluster(r.Cluster)
		if f == nil {
			core := configOf(target).VsanConfigInfo
			info = state.services
			info.Enabled, info.VsanEsaEnabled = core.Enabled, core.VsanEsaEnabled
		}
		return info, f
	})
	onTask(vsanConfigSystem, reconfigureVsan)
	onMethod(vsanStretchedSystem, func(c *call, _ mo.Reference, r *vsan.VSANVcGetWitnessHosts) ([]vsan.VimClusterVSANWitnessHostInfo, fault) {
		_, state, f := c.vsanOfCluster(r.Cluster)
		if f != nil || state.witness == nil {
			return nil, f
		}
		return []vsan.VimClusterVSANWitnessHostInfo{*state.witness}, nil
	})
	onTask(vsanStretchedSystem, stretchCluster)
	onTask(vsanStretchedSystem, func(c *call, _ mo.Reference, r *vsan.VSANVcRemoveWitnessHost) (any, fault) {
		_, state, f := c.vsanOfCluster(r.Cluster)
		if f == nil && (state.witness == nil || valueOf(r.WitnessHost) != *state.witness.Host) {
			f = invalidArgument("witnessHost")
		}
		return nil, ifNoFault(f, func() { state.witness = nil })
	})
	onTask(vsanStretchedSystem, func(c *call, _ mo.Reference, r *vsan.VSANVcSetPreferredFaultDomain) (any, fault) {
		target, state, f := c.vsanOfCluster(r.Cluster)
		isNamed := func(host ref) bool { return c.vsanOfHost(host).FaultDomainInfo.Name == r.PreferredFd }
		if f == nil && (state.witness == nil || !slices.ContainsFunc(target.Host, isNamed)) {
			f = invalidArgument("preferredFd")
		}
		return nil, ifNoFault(f, func() { state.witness.PreferredFdName = r.PreferredFd })
	})
}

func (l *lab) vsanOfCluster(r ref) (*cluster, *vsanCluster, fault) {
	target, f := need[*cluster](l, r)
	if f == nil && table[vsanClusters](l)[r] == nil {
		table[vsanClusters](l)[r] = &vsanCluster{}
	}
	return target, table[vsanClusters](l)[r], f
}

func hasVsan(target *cluster) bool {
	return isTrue(configOf(target).VsanConfigInfo.Enabled)
}

func reconfigureVsan(c *call, _ mo.Reference, r *vsan.VsanClusterReconfig) (any, fault) {
	target, state, f := c.vsanOfCluster(r.Cluster)
	if f != nil {
		return nil, f
	}
	spec, info := &r.VsanReconfigSpec, deepCopy(state.services)
	core := *configOf(target).VsanConfigInfo
	if !spec.Modify {
		info = vsan.VsanConfigInfoEx{}
	}
	if spec.VsanClusterConfig != nil {
		given := spec.VsanClusterConfig.GetVsanClusterConfigInfo()
		core.Enabled, core.VsanEsaEnabled = cmp.Or(given.Enabled, core.Enabled), cmp.Or(given.VsanEsaEnabled, core.VsanEsaEnabled)
	}
	merge(c, &info.DataEfficiencyConfig, &spec.DataEfficiencyConfig)
	merge(c, &info.PerfsvcConfig, &spec.PerfsvcConfig)
	merge(c, &info.UnmapConfig, &spec.UnmapConfig)
	merge(c, &info.DataInTransitEncryptionConfig, &spec.DataInTransitEncryptionConfig)
	if spec.DatastoreConfig != nil {
		info.DatastoreConfig = spec.DatastoreConfig
	}
	if encryption := info.DataInTransitEncryptionConfig; encryption != nil {
		encryption.RekeyInterval = cmp.Or(encryption.RekeyInterval, 1440)
	}
	if efficiency := info.DataEfficiencyConfig; efficiency != nil && efficiency.DedupEnabled && !isTrue(efficiency.CompressionEnabled) {
		return nil, invalidArgument("dataEfficiencyConfig")
	}
	// Source: vSAN Planning and Deployment, Using vSAN and vSphere HA.
	if isTrue(core.Enabled) != hasVsan(target) && isTrue(configOf(target).DasConfig.Enabled) {
		return nil, explain(&types.InvalidState{}, "Turn off vSphere HA to turn vSAN on or off.")
	}
	if isTrue(core.Enabled) && state.datastore == nil {
		state.datastore = c.addVsanDatastore(target)
	}
	state.services, configOf(target).VsanConfigInfo = info, &core
	for _, host := range target.Host {
		c.vsanOfHost(host).Enabled = core.Enabled
	}
	return nil, nil
}

// addVsanDatastore makes the datastore that only the cluster's own hosts see.
func (l *lab) addVsanDatastore(target *cluster) *mo.Datastore {
	s := l.site()
	datastore := s.addDatastore("vsanDatastore-"+target.Self.Value, "", find[*mo.Folder](l, s.datacenter.DatastoreFolder))
	datastore.Summary.Type = "vsan"
	for _, host := range all[*mo.HostSystem](l, "HostSystem") {
		if !l.isMember(target, host.Self) {
			removeRef(&host.Datastore, datastore.Self)
			removeRef(&l.computeOfHost(host.Self).Datastore, datastore.Self)
		}
	}
	return datastore
}

func stretchCluster(c *call, _ mo.Reference, r *vsan.VSANVcConvertToStretchedCluster) (any, fault) {
	target, state, f := c.vsanOfCluster(r.Cluster)
	sites := r.FaultDomainConfig
	switch {
	case f != nil:
		return nil, f
	case !hasVsan(target) || state.witness != nil:
		return nil, &types.InvalidState{}
	case c.get(r.WitnessHost) == nil || c.isMember(target, r.WitnessHost):
		return nil, invalidArgument("witnessHost")
	case r.PreferredFd != sites.FirstFdName && r.PreferredFd != sites.SecondFdName:
		return nil, invalidArgument("preferredFd")
	}
	return nil, ifNoFault(c.requireMembers(target, slices.Concat(sites.FirstFdHosts, sites.SecondFdHosts)...), func() {
		for name, hosts := range map[string][]ref{sites.FirstFdName: sites.FirstFdHosts, sites.SecondFdName: sites.SecondFdHosts} {
			for _, host := range hosts {
				c.vsanOfHost(host).FaultDomainInfo.Name = name
			}
		}
		state.witness = &vsan.VimClusterVSANWitnessHostInfo{
			NodeUuid: uuid.NewString(), PreferredFdName: r.PreferredFd, UnicastAgentAddr: "192.0.2.1", Host: &r.WitnessHost,
		}
	})
}
