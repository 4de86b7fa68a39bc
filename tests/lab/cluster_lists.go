package main

import (
	"cmp"
	"slices"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/vim25/types"
)

// Groups, rules and overrides. Source for this file: API reference, ArrayUpdateSpec and its cluster subtypes.

// ruleKeys holds each cluster's last rule key.
type ruleKeys map[ref]int32

// editList applies one ArrayUpdateSpec. An edit replaces the entry, or is merged into it if merging is set.
func editList[T any](list *[]T, spec types.ArrayUpdateSpec, info *T, key func(T) any, merging *call) fault {
	wanted := any(spec.RemoveKey)
	if spec.Operation != types.ArrayUpdateOperationRemove {
		if info == nil || any(*info) == nil {
			return invalidArgument("info")
		}
		wanted = key(*info)
	}
	i := slices.IndexFunc(*list, func(entry T) bool { return key(entry) == wanted })
	switch isAdd := spec.Operation == types.ArrayUpdateOperationAdd; {
	case isAdd && i < 0:
		*list = append(*list, *info)
	case i < 0 || isAdd && merging == nil:
		return invalidArgument("spec")
	case spec.Operation == types.ArrayUpdateOperationRemove:
		*list = slices.Delete(*list, i, i+1)
	case isAdd || merging == nil: // Adding an override overwrites the one that is there.
		(*list)[i] = *info
	default:
		merge(merging, &(*list)[i], info)
	}
	return nil
}

func (c *call) editClusterLists(target *cluster, config *clusterConfig, spec *types.ClusterConfigSpecEx) (f fault) {
	for _, s := range spec.GroupSpec {
		name := func(g types.BaseClusterGroupInfo) any { return g.GetClusterGroupInfo().Name }
		f = cmp.Or(f, editList(&config.Group, s.ArrayUpdateSpec, &s.Info, name, nil))
	}
	for _, s := range spec.RulesSpec {
		f = cmp.Or(f, c.editRule(target.Self, config, s))
	}
	for _, s := range spec.DrsVmConfigSpec {
		f = cmp.Or(f, editList(&config.DrsVmConfig, s.ArrayUpdateSpec, s.Info, func(o types.ClusterDrsVmConfigInfo) any { return o.Key }, c))
	}
	for _, s := range spec.DasVmConfigSpec {
		f = cmp.Or(f, editList(&config.DasVmConfig, s.ArrayUpdateSpec, s.Info, func(o types.ClusterDasVmConfigInfo) any { return o.Key }, c))
	}
	for _, s := range spec.DpmHostConfigSpec {
		f = cmp.Or(f, editList(&config.DpmHostConfig, s.ArrayUpdateSpec, s.Info, func(o types.ClusterDpmHostConfigInfo) any { return o.Key }, c))
	}
	for _, s := range spec.VmOrchestrationSpec {
		f = cmp.Or(f, editList(&config.VmOrchestration, s.ArrayUpdateSpec, s.Info, func(o types.ClusterVmOrchestrationInfo) any { return o.Vm }, c))
	}
	members := overridden(config)
	for _, list := range memberLists(config) {
		members = append(members, *list...)
	}
	return cmp.Or(f, c.requireMembers(target, members...))
}

func (c *call) editRule(owner ref, config *clusterConfig, spec types.ClusterRuleSpec) fault {
	if spec.Info != nil {
		rule := spec.Info.GetClusterRuleInfo()
		if spec.Operation == types.ArrayUpdateOperationAdd {
			table[ruleKeys](c.lab)[owner]++
			rule.Key, rule.RuleUuid = table[ruleKeys](c.lab)[owner], uuid.NewString()
		}
		for _, other := range config.Rule {
			if other := other.GetClusterRuleInfo(); other.Name == rule.Name && other.Key != rule.Key {
				return invalidArgument("name")
			}
		}
		if !hasGroupsOf(config, spec.Info) {
			return explain(invalidArgument("info"), "The rule names a group that the cluster does not have.")
		}
	}
	return editList(&config.Rule, spec.ArrayUpdateSpec, &spec.Info, func(r types.BaseClusterRuleInfo) any { return r.GetClusterRuleInfo().Key }, nil)
}

func hasGroupsOf(config *clusterConfig, rule types.BaseClusterRuleInfo) bool {
	has := func(kind, name string) bool {
		return slices.ContainsFunc(config.Group, func(g types.BaseClusterGroupInfo) bool {
			return typeName(g) == kind && g.GetClusterGroupInfo().Name == name
		})
	}
	switch rule := rule.(type) {
	case *types.ClusterDependencyRuleInfo:
		return has("ClusterVmGroup", rule.VmGroup) && has("ClusterVmGroup", rule.DependsOnVmGroup)
	case *types.ClusterVmHostRuleInfo:
		return has("ClusterVmGroup", rule.VmGroupName) && has("ClusterHostGroup", rule.AffineHostGroupName+rule.AntiAffineHostGroupName)
	}
	return true
}

// memberLists points at the machines or hosts of each group and rule.
func memberLists(config *clusterConfig) (lists []*[]ref) {
	add := func(entry any) {
		switch entry := entry.(type) {
		case *types.ClusterVmGroup:
			lists = append(lists, &entry.Vm)
		case *types.ClusterHostGroup:
			lists = append(lists, &entry.Host)
		case *types.ClusterAffinityRuleSpec:
			lists = append(lists, &entry.Vm)
		case *types.ClusterAntiAffinityRuleSpec:
			lists = append(lists, &entry.Vm)
		}
	}
	for _, group := range config.Group {
		add(group)
	}
	for _, rule := range config.Rule {
		add(rule)
	}
	return lists
}

func overridden(config *clusterConfig) (subjects []ref) {
	for _, o := range config.DrsVmConfig {
		subjects = append(subjects, o.Key)
	}
	for _, o := range config.DasVmConfig {
		subjects = append(subjects, o.Key)
	}
	for _, o := range config.DpmHostConfig {
		subjects = append(subjects, o.Key)
	}
	return subjects
}

// isMember tells whether a host, or the host of a machine, is in the cluster.
func (l *lab) isMember(target *cluster, member ref) bool {
	if vm := find[*machine](l, member); vm != nil {
		member = valueOf(vm.Runtime.Host)
	}
	return slices.Contains(target.Host, member)
}

func (l *lab) requireMembers(target *cluster, members ...ref) fault {
	for _, member := range members {
		if !l.isMember(target, member) {
			return explain(invalidArgument("spec"), "%s is not in the cluster.", member.Value)
		}
	}
	return nil
}

// forgetDepartedMembers drops machines and hosts that have left. Source: general knowledge, unchecked.
func (l *lab) forgetDepartedMembers(target *cluster, config *clusterConfig) {
	left := func(member ref) bool { return !l.isMember(target, member) }
	for _, list := range memberLists(config) {
		*list = slices.DeleteFunc(*list, left)
	}
	config.DrsVmConfig = slices.DeleteFunc(config.DrsVmConfig, func(o types.ClusterDrsVmConfigInfo) bool { return left(o.Key) })
	config.DasVmConfig = slices.DeleteFunc(config.DasVmConfig, func(o types.ClusterDasVmConfigInfo) bool { return left(o.Key) })
	config.DpmHostConfig = slices.DeleteFunc(config.DpmHostConfig, func(o types.ClusterDpmHostConfigInfo) bool { return left(o.Key) })
}
