package main

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// pendingKey shows a pending customization among the extra settings, and emptying it drops that.
// Source: vm-operator, which reads it; the work-around in the Terraform provider's issue 976.
const pendingKey = "tools.deployPkg.fileName"

// hasOwnField tells whether extraConfig ignores a key. Source: API reference, VirtualMachineConfigSpec.extraConfig.
// The reference has no list; these are such keys that the recorded VM lacks.
func hasOwnField(key string) bool {
	return slices.Contains([]string{
		"annotation", "cpuid.corespersocket", "displayname", "firmware", "guestos", "mem.hotadd", "memsize", "numvcpus",
		"tools.synctime", "uuid.bios", "vcpu.hotadd", "vhv.enable", "virtualhw.version",
	}, strings.ToLower(key))
}

// reportedConfig is the configuration as clients see it.
func reportedConfig(config *vmConfig) *vmConfig {
	if config == nil {
		return nil
	}
	reported := *withoutPasswords(config)
	// Source: the recorded VM.
	reported.Tools = ptr(*config.Tools)
	reported.Tools.BeforeGuestReboot = nil
	if file := config.Tools.PendingCustomization; file != "" {
		reported.ExtraConfig = append(slices.Clip(config.ExtraConfig), &types.OptionValue{Key: pendingKey, Value: file})
	}
	return &reported
}
