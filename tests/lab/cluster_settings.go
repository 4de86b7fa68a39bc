package main

import (
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, ClusterConfigSpecEx and the types in it, and ClusterEVCManager.

type (
	cluster       = mo.ClusterComputeResource
	clusterConfig = types.ClusterConfigInfoEx
)

const clusterKind = "ClusterComputeResource"

var clusterEVCModes = []string{"intel-merom", "intel-sandybridge", "intel-haswell", "intel-broadwell", "intel-skylake", "amd-zen"}

func init() {
	onStart(func(l *lab) error {
		for _, existing := range all[*cluster](l, clusterKind) {
			existing.ConfigurationEx = defaultClusterConfig()
			configOf(existing).DrsConfig.Enabled = ptr(true)
		}
		return nil
	})
	computed(clusterKind, "configurationEx", func(c *call, object mo.Reference) any {
		return c.currentConfig(find[*cluster](c.lab, object.Reference()))
	})
	onMethod("Folder", createCluster)
	onTask(clusterKind, func(c *call, target *cluster, r *types.ReconfigureComputeResource_Task) (any, fault) {
		spec, ok := r.Spec.(*types.ClusterConfigSpecEx)
		if !ok {
			return nil, invalidArgument("spec")
		}
		return nil, c.reconfigureCluster(target, spec, r.Modify)
	})
	onMethod(clusterKind, func(c *call, target *cluster, _ *types.EvcManager) (ref, fault) {
		manager := &mo.ClusterEVCManager{ManagedCluster: target.Self}
		manager.Self = ref{Type: "ClusterEVCManager", Value: "evc" + target.Self.Value}
		if c.get(manager.Self) == nil {
			c.objects.Put(manager)
		}
		return manager.Self, nil
	})
	onTask("ClusterEVCManager", func(c *call, manager *mo.ClusterEVCManager, r *types.ConfigureEvcMode_Task) (any, fault) {
		if !slices.Contains(clusterEVCModes, r.EvcModeKey) {
			return nil, explain(&types.EVCUnsupportedByHostSoftware{}, "The EVC mode %s is not supported.", r.EvcModeKey)
		}
		return nil, c.setClusterEVC(manager, r.EvcModeKey)
	})
	onTask("ClusterEVCManager", func(c *call, manager *mo.ClusterEVCManager, _ *types.DisableEvcMode_Task) (any, fault) {
		return nil, c.setClusterEVC(manager, "")
	})
}

func (l *lab) setClusterEVC(manager *mo.ClusterEVCManager, mode string) fault {
	target, f := need[*cluster](l, manager.ManagedCluster)
	return ifNoFault(f, func() {
		manager.EvcState.CurrentEVCModeKey = mode
		target.Summary.(*types.ClusterComputeResourceSummary).CurrentEVCModeKey = mode
	})
}

func configOf(target *cluster) *clusterConfig { return target.ConfigurationEx.(*clusterConfig) }

// defaultClusterConfig is what an empty spec gives. The admission policy is general knowledge, unchecked.
func defaultClusterConfig() *clusterConfig {
	config := &clusterConfig{
		DasConfig: types.ClusterDasConfigInfo{
			Enabled: ptr(false), VmMonitoring: "vmMonitoringDisabled", HostMonitoring: "enabled", VmComponentProtecting: "disabled",
			AdmissionControlEnabled: ptr(true), HBDatastoreCandidatePolicy: "allFeasibleDsWithUserPreference",
			AdmissionControlPolicy: &types.ClusterFailoverResourcesAdmissionControlPolicy{
				ClusterDasAdmissionControlPolicy: types.ClusterDasAdmissionControlPolicy{ResourceReductionToToleratePercent: ptr[int32](100)},
				FailoverLevel:                    1, AutoComputePercentages: ptr(true),
			},
			DefaultVmSettings: &types.ClusterDasVmSettings{
				RestartPriority: "medium", RestartPriorityTimeout: 600, IsolationResponse: "none",
				VmToolsMonitoringSettings: &types.ClusterVmToolsMonitoringSettings{
					VmMonitoring: "vmMonitoringDisabled", FailureInterval: 30, MinUpTime: 120, MaxFailures: 3, MaxFailureWindow: -1,
				},
				VmComponentProtectionSettings: &types.ClusterVmComponentProtectionSettings{
					VmStorageProtectionForAPD: "disabled", VmTerminateDelayForAPDSec: 180, VmReactionOnAPDCleared: "none", VmStorageProtectionForPDL: "disabled",
				},
			},
		},
		DrsConfig: types.ClusterDrsConfigInfo{
			Enabled: ptr(false), EnableVmBehaviorOverrides: ptr(true), DefaultVmBehavior: "fullyAutomated", VmotionRate: 3, ScaleDescendantsShares: "disabled",
		},
		DpmConfigInfo:  &types.ClusterDpmConfigInfo{Enabled: ptr(false), DefaultDpmBehavior: "automated", HostPowerActionRate: 3},
		Orchestration:  &types.ClusterOrchestrationInfo{DefaultVmReadiness: &types.ClusterVmReadiness{ReadyCondition: "none"}},
		VsanConfigInfo: &types.VsanClusterConfigInfo{Enabled: ptr(false)},
		InfraUpdateHaConfig: &types.ClusterInfraUpdateHaConfigInfo{
			Enabled: ptr(false), Behavior: "Manual", ModerateRemediation: "QuarantineMode", SevereRemediation: "QuarantineMode",
		},
		ProactiveDrsConfig: &types.ClusterProactiveDrsConfigInfo{Enabled: ptr(false)},
	}
	config.VmSwapPlacement = "vmDirectory"
	return config
}

// currentConfig is a copy of the configuration, with what follows from the cluster's present members.
func (l *lab) currentConfig(target *cluster) *clusterConfig {
	config := deepCopy(configOf(target))
	l.forgetDepartedMembers(target, config)
	if policy, ok := config.DasConfig.AdmissionControlPolicy.(*types.ClusterFailoverResourcesAdmissionControlPolicy); ok && isTrue(policy.AutoComputePercentages) {
		share := min(100, 100*policy.FailoverLevel/int32(max(1, len(target.Host))))
		policy.CpuFailoverResourcesPercent, policy.MemoryFailoverResourcesPercent = share, share
	}
	config.VsanHostConfig = nil
	for _, host := range target.Host {
		node := l.vsanOfHost(host)
		config.VsanHostConfig = append(config.VsanHostConfig, types.VsanHostConfigInfo{
			Enabled: config.VsanConfigInfo.Enabled, HostSystem: &host, FaultDomainInfo: deepCopy(node.FaultDomainInfo),
		})
	}
	return config
}

func createCluster(c *call, folder *simulator.Folder, r *types.CreateClusterEx) (*ref, fault) {
	if !slices.Contains(folder.ChildType, "ComputeResource") {
		return nil, &types.NotSupported{}
	}
	name := escapeName(r.Name)
	if f := c.checkName(name, &folder.Folder, ref{}); f != nil {
		return nil, f
	}
	made, f := simulator.CreateClusterComputeResource(c.stockContext(), folder, name, r.Spec)
	if f != nil {
		return nil, f
	}
	made.ConfigurationEx = defaultClusterConfig()
	if f = c.reconfigureCluster(&made.ClusterComputeResource, &r.Spec, true); f != nil {
		c.removeEntity(made)
	}
	return &made.Self, f
}

// reconfigureCluster applies all of a spec or none of it.
func (c *call) reconfigureCluster(target *cluster, spec *types.ClusterConfigSpecEx, modify bool) fault {
	config := c.currentConfig(target)
	if !modify {
		config = defaultClusterConfig()
	}
	if das := spec.DasConfig; das != nil {
		options := mergeOptions(config.DasConfig.Option, das.Option)
		if das.AdmissionControlPolicy != nil {
			config.DasConfig.AdmissionControlPolicy = nil
		}
		merge(c, &config.DasConfig, das)
		// "An empty list will delete all such earlier specified ones."
		config.DasConfig.Option, config.DasConfig.HeartbeatDatastore = options, das.HeartbeatDatastore
	}
	if drs := spec.DrsConfig; drs != nil {
		options := mergeOptions(config.DrsConfig.Option, drs.Option)
		merge(c, &config.DrsConfig, drs)
		config.DrsConfig.Option = options
	}
	merge(c, &config.DpmConfigInfo, &spec.DpmConfig)
	merge(c, &config.Orchestration, &spec.Orchestration)
	merge(c, &config.ProactiveDrsConfig, &spec.ProactiveDrsConfig)
	merge(c, &config.InfraUpdateHaConfig, &spec.InfraUpdateHaConfig)
	merge(c, &config.VsanConfigInfo, &spec.VsanConfig)
	if slices.Equal(config.InfraUpdateHaConfig.Providers, []string{""}) {
		config.InfraUpdateHaConfig.Providers = nil
	}
	for _, check := range []func(*cluster, *clusterConfig, *types.ClusterConfigSpecEx) fault{c.checkClusterSettings, c.editClusterLists} {
		if f := check(target, config, spec); f != nil {
			return f
		}
	}

	for _, host := range spec.VsanHostConfigSpec {
		merge(c, &c.vsanOfHost(*host.HostSystem).FaultDomainInfo, &host.FaultDomainInfo)
	}
	wasBalancing := isTrue(configOf(target).DrsConfig.Enabled)
	target.ConfigurationEx = config
	if wasBalancing && !isTrue(config.DrsConfig.Enabled) {
		// Source: vSphere Resource Management, Disable DRS: the resource pools are removed.
		for _, pool := range slices.Clone(find[*mo.ResourcePool](c.lab, *target.ResourcePool).ResourcePool) {
			_, _ = c.perform(c.get(pool), &types.Destroy_Task{This: pool})
		}
	}
	return nil
}

func (l *lab) checkClusterSettings(target *cluster, config *clusterConfig, spec *types.ClusterConfigSpecEx) fault {
	var hosts []ref
	if spec.DasConfig != nil {
		if policy, ok := spec.DasConfig.AdmissionControlPolicy.(*types.ClusterFailoverHostAdmissionControlPolicy); ok {
			if hosts = slices.Clone(policy.FailoverHosts); len(hosts) == 0 {
				return invalidArgument("failoverHosts")
			}
		}
	}
	for _, host := range spec.VsanHostConfigSpec {
		hosts = append(hosts, valueOf(host.HostSystem))
	}
	if proactive := config.InfraUpdateHaConfig; proactive.ModerateRemediation == "MaintenanceMode" && proactive.SevereRemediation == "QuarantineMode" {
		return invalidArgument("infraUpdateHaConfig")
	}
	for _, datastore := range config.DasConfig.HeartbeatDatastore {
		if l.get(datastore) == nil {
			return &types.ManagedObjectNotFound{Obj: datastore}
		}
	}
	return l.requireMembers(target, hosts...)
}

// mergeOptions sets options by key; an empty value unsets one. Source: general knowledge, unchecked.
func mergeOptions(options, changes []types.BaseOptionValue) []types.BaseOptionValue {
	for _, change := range changes {
		given := change.GetOptionValue()
		options = slices.DeleteFunc(options, func(o types.BaseOptionValue) bool { return o.GetOptionValue().Key == given.Key })
		if given.Value != nil && given.Value != "" {
			options = append(options, change)
		}
	}
	return options
}
