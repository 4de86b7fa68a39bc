package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// Guestinfo that the guest or the API sets while a VM runs lasts only until power-off. Source: Flatcar's
// guide to VMware. It is unconfirmed for the API, so this takes the strict side.

const ignitionKey = "guestinfo.ignition.config.data"

func isGuestinfo(option types.BaseOptionValue) bool {
	key := option.GetOptionValue().Key
	return strings.HasPrefix(strings.ToLower(key), "guestinfo.") && key != ovfEnvironmentKey
}

func guestinfoOf(config *vmConfig) map[string]string {
	values := map[string]string{}
	for _, option := range config.ExtraConfig {
		if isGuestinfo(option) {
			values[option.GetOptionValue().Key], _ = option.GetOptionValue().Value.(string)
		}
	}
	return values
}

func setGuestinfo(config *vmConfig, values map[string]string) {
	config.ExtraConfig = slices.DeleteFunc(slices.Clone(config.ExtraConfig), isGuestinfo)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] != "" {
			config.ExtraConfig = append(config.ExtraConfig, &types.OptionValue{Key: key, Value: values[key]})
		}
	}
}

// rewriteGuestinfo plays what a guest writes as it boots. At the first boot, Ignition replaces its
// configuration with an empty one. Source: Ignition's VMware provider and ignition-delete-config.service.
func (l *lab) rewriteGuestinfo(vm *machine, script guestScript) {
	before := guestinfoOf(vm.Config)
	values := maps.Clone(before)
	if values[ignitionKey] != "" && l.record(vm).boots == 1 {
		values[ignitionKey], values[ignitionKey+".encoding"] = "e30K", "base64"
	}
	maps.Copy(values, script.Guestinfo)
	if !maps.Equal(values, before) {
		setGuestinfo(vm.Config, values)
	}
}

func (l *lab) forgetLiveGuestinfo(vm *machine) {
	if saved := l.record(vm).savedGuestinfo; saved != nil && !maps.Equal(saved, guestinfoOf(vm.Config)) {
		setGuestinfo(vm.Config, saved)
	}
}
