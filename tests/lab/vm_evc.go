package main

import (
	"slices"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, ApplyEvcModeVM_Task and Capability.supportedEVCMode. The
// modes' keys are vSphere's; their masks are cut down to one feature for each generation.

var evcGenerations = []struct{ key, feature string }{
	{"intel-sandybridge", "cpuid.AVX"}, {"intel-ivybridge", "cpuid.RDRAND"}, {"intel-haswell", "cpuid.AVX2"},
	{"intel-broadwell", "cpuid.ADX"}, {"intel-skylake", "cpuid.AVX512F"}, {"intel-cascadelake", "cpuid.AVX512VNNI"},
}

func evcModes() (modes []types.EVCMode) {
	var masks []types.HostFeatureMask
	for tier, generation := range evcGenerations {
		masks = append(masks, types.HostFeatureMask{Key: generation.feature, FeatureName: generation.feature, Value: "Val:1"})
		mode := types.EVCMode{FeatureMask: slices.Clone(masks), Vendor: "intel", Track: []string{"intel"}, VendorTier: int32(tier)}
		mode.Key, mode.Label, mode.Summary = generation.key, generation.key, generation.key
		modes = append(modes, mode)
	}
	return modes
}

func init() {
	onStart(func(l *lab) error {
		if !l.esxi {
			find[*mo.ServiceInstance](l, vim25.ServiceInstance).Capability = types.Capability{
				ProvisioningSupported: true, MultiHostSupported: true, SupportedEVCMode: evcModes(),
			}
		}
		return nil
	})
	onTask("VirtualMachine", func(_ *call, vm *machine, r *types.ApplyEvcModeVM_Task) (any, fault) {
		if vm.Config.Template || hardwareVersion(vm.Config.Version) < 14 {
			return nil, &types.NotSupported{}
		}
		return nil, ifNoFault(requirePower(vm, poweredOff), func() {
			vm.Runtime.FeatureMask, vm.Runtime.MinRequiredEVCModeKey = r.Mask, ""
			for _, mode := range evcModes() {
				if slices.Equal(mode.FeatureMask, r.Mask) {
					vm.Runtime.MinRequiredEVCModeKey = mode.Key
				}
			}
			bumpChangeVersion(vm.Config)
		})
	})
}
