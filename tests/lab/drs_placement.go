package main

import (
	"net/http"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// DRS chooses a VM's host at power-on, whatever host it was made on. Source: the Terraform provider's
// issues 266 and 690. The lab has no load, so one host stands for any that DRS wants to relieve.

const busyHost = "DC0_C0_H2"

type drsScript struct {
	// Insists makes DRS also move away a running VM that has just arrived on the busy host.
	Insists bool `json:"insists"`
}

func init() {
	onControl("POST /drs", func(l *lab, _ *http.Request, script drsScript) (any, error) {
		*state[drsScript](l) = script
		return nil, nil
	})
}

// drsBehavior is empty for a VM that DRS does not manage.
func (l *lab) drsBehavior(vm *machine) types.DrsBehavior {
	owner := find[*cluster](l, l.computeOfHost(*vm.Runtime.Host).Self)
	if owner == nil || !isTrue(configOf(owner).DrsConfig.Enabled) {
		return ""
	}
	config := configOf(owner)
	for _, override := range config.DrsVmConfig {
		if override.Key == vm.Self && isTrue(config.DrsConfig.EnableVmBehaviorOverrides) {
			if !isTrue(override.Enabled) {
				return ""
			}
			return override.Behavior
		}
	}
	return config.DrsConfig.DefaultVmBehavior
}

// otherHost returns another host of the cluster that can run the VM, or else its own.
func (l *lab) otherHost(vm *machine) ref {
	lacks := func(has, needs []ref) bool {
		return slices.ContainsFunc(needs, func(r ref) bool { return !slices.Contains(has, r) })
	}
	for _, r := range l.computeOfHost(*vm.Runtime.Host).Host {
		host := find[*mo.HostSystem](l, r)
		isWorking := !host.Runtime.InMaintenanceMode && host.Runtime.ConnectionState == "connected"
		if r != *vm.Runtime.Host && host.Name != busyHost && isWorking && !lacks(host.Datastore, vm.Datastore) && !lacks(host.Network, vm.Network) {
			return r
		}
	}
	return *vm.Runtime.Host
}

// relieveBusyHost moves the VM away from it, if DRS has one of these behaviours for the VM.
func (l *lab) relieveBusyHost(vm *machine, behaviors ...types.DrsBehavior) {
	if l.nameOf(*vm.Runtime.Host) == busyHost && slices.Contains(behaviors, l.drsBehavior(vm)) {
		host := l.otherHost(vm)
		l.unlist(vm)
		vm.Runtime.Host = &host
		l.list(vm)
	}
}
