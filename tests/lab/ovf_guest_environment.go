package main

import (
	"net/http"
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// A standalone host hands guestinfo.ovfEnv to the guest at power-on, and has forgotten it by the next.
// Source: ovftool's --X:injectOvfEnv, which needs --powerOn and lasts for that boot; otherwise unchecked.

const ovfEnvironmentKey = "guestinfo.ovfEnv"

// boot is what a guest found when it was powered on.
type boot struct {
	Environment string            `json:"environment"`
	Properties  map[string]string `json:"properties"`
	CPUs        int32             `json:"cpus"`
	Memory      int32             `json:"memory"`
	DiskBytes   []int64           `json:"diskBytes"`
	MACs        []string          `json:"macs"`
	Guestinfo   map[string]string `json:"guestinfo"`
	// EnvironmentDisc tells whether a drive held the vApp properties.
	EnvironmentDisc bool `json:"environmentDisc"`
}

type boots map[ref][]boot

func init() {
	aroundMethod("PowerOnVM_Task", func(c *call, next func() (any, fault)) (any, fault) {
		result, f := next()
		if vm, ok := c.object.(*machine); ok && f == nil {
			table[boots](c.lab)[vm.Self] = append(table[boots](c.lab)[vm.Self], c.observeBoot(vm.Config))
		}
		return result, f
	})
	onControl("GET /boots/{name}", func(l *lab, r *http.Request, _ struct{}) (any, error) {
		vm := l.machineNamed(r.PathValue("name"))
		if vm == nil {
			return nil, errNotFound
		}
		return append([]boot{}, table[boots](l)[vm.Self]...), nil
	})
}

func (l *lab) observeBoot(config *vmConfig) boot {
	seen := boot{CPUs: config.Hardware.NumCPU, Memory: config.Hardware.MemoryMB, Properties: map[string]string{}, Guestinfo: guestinfoOf(config)}
	for _, drive := range devicesOf[*types.VirtualCdrom](config) {
		seen.EnvironmentDisc = seen.EnvironmentDisc || environmentDisc(drive) != nil && drive.Connectable.Connected
	}
	for _, disk := range disksOf(config) {
		seen.DiskBytes = append(seen.DiskBytes, disk.CapacityInBytes)
	}
	for _, nic := range nicsOf(config) {
		seen.MACs = append(seen.MACs, nic.MacAddress)
	}
	if config.VAppConfig != nil {
		for _, property := range config.VAppConfig.GetVmConfigInfo().Property {
			seen.Properties[property.Id] = property.Value
		}
	}
	if i := slices.IndexFunc(config.ExtraConfig, func(o types.BaseOptionValue) bool { return o.GetOptionValue().Key == ovfEnvironmentKey }); i >= 0 {
		seen.Environment, _ = config.ExtraConfig[i].GetOptionValue().Value.(string)
		if l.esxi {
			config.ExtraConfig = slices.Delete(config.ExtraConfig, i, i+1)
		}
	}
	return seen
}
