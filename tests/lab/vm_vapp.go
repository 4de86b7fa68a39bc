package main

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func init() {
	computed("VirtualMachine", "config", func(_ *call, o mo.Reference) any { return reportedConfig(o.(*machine).Config) })
}

// withoutPasswords empties the vApp properties of type password, which only the guest gets to see.
// Source: API reference, VAppPropertyInfo.type.
func withoutPasswords(config *vmConfig) *vmConfig {
	if config.VAppConfig == nil {
		return config
	}
	reported := *config
	reported.VAppConfig = deepCopy(config.VAppConfig)
	properties := reported.VAppConfig.GetVmConfigInfo().Property
	for i := range properties {
		if strings.HasPrefix(properties[i].Type, "password") { // It may carry a length, as in password(8..).
			properties[i].Value, properties[i].DefaultValue = "", ""
		}
	}
	return &reported
}

// applyVApp edits vApp options. Source: API reference, VmConfigSpec and ArrayUpdateSpec. That a
// standalone host keeps none is general knowledge, unchecked.
func (e *edit) applyVApp(vm *types.VirtualMachineConfigSpec) fault {
	if isTrue(vm.VAppConfigRemoved) {
		e.config.VAppConfig = nil
	}
	if vm.VAppConfig == nil || e.esxi {
		return nil
	}
	if e.config.VAppConfig == nil {
		e.config.VAppConfig = &types.VmConfigInfo{}
	}
	spec, info := vm.VAppConfig.GetVmConfigSpec(), e.config.VAppConfig.GetVmConfigInfo()
	for _, change := range spec.Property {
		if !updateArray(e.call, &info.Property, change.ArrayUpdateSpec, change.Info, func(p types.VAppPropertyInfo) int32 { return p.Key }) {
			return invalidArgument("spec.vAppConfig.property")
		}
	}
	for _, change := range spec.Product {
		if !updateArray(e.call, &info.Product, change.ArrayUpdateSpec, change.Info, func(p types.VAppProductInfo) int32 { return p.Key }) {
			return invalidArgument("spec.vAppConfig.product")
		}
	}
	if spec.IpAssignment != nil {
		merge(e.call, &info.IpAssignment, spec.IpAssignment)
	}
	if spec.InstallBootRequired != nil {
		info.InstallBootRequired = *spec.InstallBootRequired
	}
	merge(e.call, &info.Eula, &spec.Eula)
	merge(e.call, &info.OvfEnvironmentTransport, &spec.OvfEnvironmentTransport)
	if slices.Equal(info.OvfEnvironmentTransport, []string{""}) {
		info.OvfEnvironmentTransport = nil
	}
	return nil
}

// updateArray applies one ArrayUpdateSpec, and reports whether it was valid.
func updateArray[T any](c *call, list *[]T, spec types.ArrayUpdateSpec, item *T, keyOf func(T) int32) bool {
	key, valid := spec.RemoveKey.(int32)
	if spec.Operation != types.ArrayUpdateOperationRemove {
		key, valid = keyOf(valueOf(item)), item != nil
	}
	i := slices.IndexFunc(*list, func(other T) bool { return keyOf(other) == key })
	switch {
	case !valid:
		return false
	case spec.Operation == types.ArrayUpdateOperationAdd && i < 0:
		*list = append(*list, deepCopy(*item))
	case spec.Operation == types.ArrayUpdateOperationEdit && i >= 0:
		merge(c, &(*list)[i], item)
	case spec.Operation == types.ArrayUpdateOperationRemove && i >= 0:
		*list = slices.Delete(*list, i, i+1)
	default:
		return false
	}
	return true
}
