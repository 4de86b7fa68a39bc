package main

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, StoragePod, StorageDrsConfigSpec and the defaults of its sections.

func init() {
	onMethod("Folder", func(c *call, parent *mo.Folder, r *types.CreateStoragePod) (*ref, fault) {
		if !slices.Contains(parent.ChildType, "StoragePod") {
			return nil, &types.NotSupported{}
		}
		pod := newPod(escapeName(r.Name))
		return &pod.Self, ifNoFault(c.checkName(pod.Name, parent, ref{}), func() { c.addToFolder(parent, pod) })
	})
	onTask("StoragePod", func(c *call, pod *mo.StoragePod, r *types.Rename_Task) (any, fault) {
		name := escapeName(r.NewName)
		return nil, ifNoFault(c.checkName(name, find[*mo.Folder](c.lab, *pod.Parent), pod.Self), func() { pod.Name, pod.Summary.Name = name, name })
	})
	// Its datastores move up to its folder. Source: general knowledge, unchecked.
	onTask("StoragePod", func(c *call, pod *simulator.StoragePod, _ *types.Destroy_Task) (any, fault) {
		for _, member := range slices.Clone(pod.ChildEntity) {
			c.move(find[mo.Entity](c.lab, member), find[*mo.Folder](c.lab, *pod.Parent))
		}
		c.removeEntity(pod)
		return nil, nil
	})
	onTask("StorageResourceManager", configurePod)
	computed("StoragePod", "podStorageDrsEntry", func(c *call, pod mo.Reference) any {
		return types.PodStorageDrsEntry{StorageDrsConfig: c.podConfig(find[*mo.StoragePod](c.lab, pod.Reference()))}
	})
}

func newPod(name string) *simulator.StoragePod {
	pod := &simulator.StoragePod{}
	pod.Name, pod.ChildType = name, []string{"Datastore"}
	pod.Summary, pod.PodStorageDrsEntry = &types.StoragePodSummary{Name: name}, &types.PodStorageDrsEntry{}
	pod.PodStorageDrsEntry.StorageDrsConfig.PodConfig = types.StorageDrsPodConfigInfo{
		DefaultVmBehavior: "manual", LoadBalanceInterval: 480, DefaultIntraVmAffinity: ptr(true),
		SpaceLoadBalanceConfig: &types.StorageDrsSpaceLoadBalanceConfig{
			SpaceThresholdMode: "utilization", SpaceUtilizationThreshold: 80, FreeSpaceThresholdGB: 50, MinSpaceUtilizationDifference: 5,
		},
		IoLoadBalanceConfig: &types.StorageDrsIoLoadBalanceConfig{
			ReservablePercentThreshold: 60, ReservableThresholdMode: "automated", IoLatencyThreshold: 15, IoLoadImbalanceThreshold: 5,
		},
	}
	return pod
}

// podConfig is a copy of the configuration without the machines that are gone. Source: general knowledge, unchecked.
func (l *lab) podConfig(pod *mo.StoragePod) types.StorageDrsConfigInfo {
	config := deepCopy(pod.PodStorageDrsEntry.StorageDrsConfig)
	gone := func(vm ref) bool { return l.get(vm) == nil }
	for _, list := range memberLists(&clusterConfig{Rule: config.PodConfig.Rule}) {
		*list = slices.DeleteFunc(*list, gone)
	}
	config.VmConfig = slices.DeleteFunc(config.VmConfig, func(o types.StorageDrsVmConfigInfo) bool { return gone(valueOf(o.Vm)) })
	// Source: terraform-provider-vsphere, which neither sends nor reads these from 9 on.
	if l.vsphere >= 9 {
		config.PodConfig.IoLoadBalanceEnabled, config.PodConfig.IoLoadBalanceConfig = false, nil
	}
	return config
}

func configurePod(c *call, _ mo.Reference, r *types.ConfigureStorageDrsForPod_Task) (any, fault) {
	pod, f := need[*mo.StoragePod](c.lab, r.Pod)
	if f != nil {
		return nil, f
	}
	config := c.podConfig(pod)
	if !r.Modify {
		config = newPod("").PodStorageDrsEntry.StorageDrsConfig
	}
	if spec := r.Spec.PodConfigSpec; spec != nil {
		f = cmp.Or(c.applyPodSettings(&config.PodConfig, spec), c.editPodLists(pod.Self, &config.PodConfig, spec))
	}
	for _, s := range r.Spec.VmConfigSpec {
		f = cmp.Or(f, editList(&config.VmConfig, s.ArrayUpdateSpec, s.Info, func(o types.StorageDrsVmConfigInfo) any { return valueOf(o.Vm) }, c))
	}
	return nil, ifNoFault(f, func() { pod.PodStorageDrsEntry.StorageDrsConfig = config })
}

func (c *call) applyPodSettings(config *types.StorageDrsPodConfigInfo, spec *types.StorageDrsPodConfigSpec) fault {
	config.Enabled = *cmp.Or(spec.Enabled, &config.Enabled)
	config.IoLoadBalanceEnabled = *cmp.Or(spec.IoLoadBalanceEnabled, &config.IoLoadBalanceEnabled)
	merge(c, &config.DefaultVmBehavior, &spec.DefaultVmBehavior)
	merge(c, &config.LoadBalanceInterval, &spec.LoadBalanceInterval)
	merge(c, &config.DefaultIntraVmAffinity, &spec.DefaultIntraVmAffinity)
	merge(c, &config.SpaceLoadBalanceConfig, &spec.SpaceLoadBalanceConfig)
	merge(c, &config.IoLoadBalanceConfig, &spec.IoLoadBalanceConfig)
	// Replaced whole, or an override could never be taken away. Source: general knowledge, unchecked.
	config.AutomationOverrides = cmp.Or(spec.AutomationOverrides, config.AutomationOverrides)
	if used := config.SpaceLoadBalanceConfig.SpaceUtilizationThreshold; used < 50 || used > 100 {
		return invalidArgument("spaceUtilizationThreshold")
	}
	if !slices.Contains([]string{"manual", "automated"}, config.DefaultVmBehavior) {
		return invalidArgument("defaultVmBehavior")
	}
	return nil
}

func (c *call) editPodLists(pod ref, config *types.StorageDrsPodConfigInfo, spec *types.StorageDrsPodConfigSpec) (f fault) {
	for _, s := range spec.Option {
		f = cmp.Or(f, editList(&config.Option, s.ArrayUpdateSpec, &s.Option, func(o types.BaseOptionValue) any { return o.GetOptionValue().Key }, nil))
	}
	rules := &clusterConfig{Rule: config.Rule}
	for _, s := range spec.Rule {
		f = cmp.Or(f, c.editRule(pod, rules, s))
	}
	config.Rule = rules.Rule
	return f
}
