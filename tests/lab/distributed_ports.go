package main

import (
	"reflect"
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, InheritablePolicy and VMwareDVSPortSetting. The defaults are general
// knowledge, unchecked.

type portSetting = types.VMwareDVSPortSetting

func defaultPortSetting(uplinks []string) *portSetting {
	flag := func(value bool) *types.BoolPolicy { return &types.BoolPolicy{Value: &value} }
	shaping := func() *types.DVSTrafficShapingPolicy {
		return &types.DVSTrafficShapingPolicy{
			Enabled: flag(false), AverageBandwidth: &types.LongPolicy{Value: 100_000_000},
			PeakBandwidth: &types.LongPolicy{Value: 100_000_000}, BurstSize: &types.LongPolicy{Value: 104_857_600},
		}
	}
	return &portSetting{
		DVPortSetting: types.DVPortSetting{Blocked: flag(false), VmDirectPathGen2Allowed: flag(false), InShapingPolicy: shaping(), OutShapingPolicy: shaping()},
		Vlan:          &types.VmwareDistributedVirtualSwitchVlanIdSpec{},
		UplinkTeamingPolicy: &types.VmwareUplinkPortTeamingPolicy{
			Policy: &types.StringPolicy{Value: "loadbalance_srcid"}, ReversePolicy: flag(true), NotifySwitches: flag(true), RollingOrder: flag(false),
			FailureCriteria: &types.DVSFailureCriteria{CheckBeacon: flag(false)},
			UplinkPortOrder: &types.VMwareUplinkPortOrderPolicy{ActiveUplinkPort: slices.Clone(uplinks)},
		},
		SecurityPolicy: &types.DVSSecurityPolicy{AllowPromiscuous: flag(false), MacChanges: flag(false), ForgedTransmits: flag(false)},
		IpfixEnabled:   flag(false), TxUplink: flag(false),
		LacpPolicy: &types.VMwareUplinkLacpPolicy{Enable: flag(false), Mode: &types.StringPolicy{Value: "passive"}},
	}
}

// policyFields visits the policies in a struct, each with the same field of another such struct.
func policyFields(into, from reflect.Value, visit func(into, from reflect.Value)) {
	for _, field := range reflect.VisibleFields(from.Type()) {
		value := from.FieldByIndex(field.Index)
		if policy := concrete(value); !field.Anonymous && policy.Kind() == reflect.Struct && policy.FieldByName("Inherited").IsValid() {
			visit(into.FieldByIndex(field.Index), value)
		}
	}
}

func holdsPolicies(policy reflect.Value) bool {
	switch policy.Interface().(type) {
	case *types.DVSTrafficShapingPolicy, *types.VmwareUplinkPortTeamingPolicy, *types.DVSFailureCriteria, *types.DVSSecurityPolicy, *types.VMwareUplinkLacpPolicy:
		return true
	}
	return false
}

// overlayPolicies writes what from sets into into. What from marks as inherited gets inherit's treatment.
func overlayPolicies(into, from reflect.Value, inherit func(reflect.Value)) {
	policyFields(into, from, func(into, from reflect.Value) {
		switch {
		case concrete(from).FieldByName("Inherited").Bool():
			inherit(into)
		case holdsPolicies(from):
			if into.IsNil() {
				into.Set(reflect.New(from.Type().Elem()))
			}
			into.Elem().FieldByName("Inherited").SetBool(false)
			overlayPolicies(into.Elem(), from.Elem(), inherit)
		default:
			into.Set(from)
			detach(into)
		}
	})
}

// editedSetting applies a spec. A port group forgets what it is told to inherit; a switch has nowhere to
// inherit from.
func editedSetting(current *portSetting, spec types.BaseDVPortSetting, inherits bool) (edited *portSetting, f fault) {
	edited = deepCopy(ptr(valueOf(current)))
	if spec, ok := spec.(*portSetting); ok {
		overlayPolicies(reflect.ValueOf(edited).Elem(), reflect.ValueOf(spec).Elem(), func(policy reflect.Value) {
			if policy.SetZero(); !inherits {
				f = invalidArgument("spec.defaultPortConfig")
			}
		})
	}
	return edited, f
}

// settingInForce is the switch's setting, marked as inherited, under a port group's own.
func settingInForce(ofSwitch, own *portSetting) *portSetting {
	setting := deepCopy(ofSwitch)
	var mark func(policy, _ reflect.Value)
	mark = func(policy, _ reflect.Value) {
		concrete(policy).FieldByName("Inherited").SetBool(true)
		policyFields(concrete(policy), concrete(policy), mark)
	}
	value := reflect.ValueOf(setting).Elem()
	policyFields(value, value, mark)
	overlayPolicies(value, reflect.ValueOf(valueOf(own)), func(reflect.Value) {})
	return setting
}

func checkPortSetting(setting *portSetting, config *types.VMwareDVSConfigInfo) fault {
	if private, ok := setting.Vlan.(*types.VmwareDistributedVirtualSwitchPvlanSpec); ok &&
		!slices.ContainsFunc(config.PvlanConfig, func(e types.VMwareDVSPvlanMapEntry) bool { return e.SecondaryVlanId == private.PvlanId }) {
		return invalidArgument("spec.defaultPortConfig.vlan.pvlanId")
	}
	if isTrue(setting.IpfixEnabled.Value) && config.IpfixConfig.CollectorIpAddress == "" {
		return invalidArgument("spec.defaultPortConfig.ipfixEnabled")
	}
	order := setting.UplinkTeamingPolicy.UplinkPortOrder
	return checkFailoverOrder("spec.defaultPortConfig.uplinkTeamingPolicy.uplinkPortOrder", order.ActiveUplinkPort, order.StandbyUplinkPort, uplinkNames(config))
}

// renameUplinks follows a change of the switch's uplinks, which keep their places.
func renameUplinks(setting *portSetting, before, after []string) {
	order := valueOf(valueOf(setting).UplinkTeamingPolicy).UplinkPortOrder
	if order == nil {
		return
	}
	for _, list := range []*[]string{&order.ActiveUplinkPort, &order.StandbyUplinkPort} {
		var renamed []string
		for _, name := range *list {
			if at := slices.Index(before, name); at < len(after) {
				renamed = append(renamed, after[at])
			}
		}
		*list = renamed
	}
}
