package main

import (
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, HostVsanSystem.

type (
	diskGroup = types.VsanHostDiskMapping
	scsiDisk  = types.HostScsiDisk
)

// vsanSystem is a host's HostVsanSystem, of which the simulator has only the reference.
type vsanSystem struct {
	mo.HostVsanSystem
	host ref
}

const (
	vsanSystemKind = "HostVsanSystem"
	// These two have the same name on every host, and the first holds the system.
	bootDisk, spareDisk = "mpx.vmhba0:C0:T0:L0", "mpx.vmhba0:C0:T1:L0"
)

func init() {
	onStart(func(l *lab) error {
		for _, host := range all[*mo.HostSystem](l, "HostSystem") {
			l.vsanOfHost(host.Self)
		}
		return nil
	})
	onMethod(vsanSystemKind, func(c *call, system *vsanSystem, r *types.QueryDisksForVsan) (results []types.VsanHostDiskResult, _ fault) {
		for _, name := range system.diskNames() {
			if len(r.CanonicalName) == 0 || slices.Contains(r.CanonicalName, name) {
				results = append(results, c.judgeDisk(system, name))
			}
		}
		return results, nil
	})
	onTask(vsanSystemKind, initializeDisks)
	onTask(vsanSystemKind, func(c *call, system *vsanSystem, r *types.RemoveDiskMapping_Task) (any, fault) {
		groups := &c.vsanOfHost(system.host).StorageInfo.DiskMapping
		var results types.ArrayOfVsanHostDiskMapResult
		for _, given := range r.Mapping {
			i := groupWithCache(*groups, given.Ssd)
			if i < 0 {
				return nil, invalidArgument("mapping")
			}
			*groups = slices.Delete(*groups, i, i+1)
			results.VsanHostDiskMapResult = append(results.VsanHostDiskMapResult, types.VsanHostDiskMapResult{Mapping: given})
		}
		return results, nil
	})
	onTask(vsanSystemKind, func(c *call, system *vsanSystem, r *types.RemoveDisk_Task) (any, fault) {
		groups := c.vsanOfHost(system.host).StorageInfo.DiskMapping
		var results types.ArrayOfVsanHostDiskResult
		for _, disk := range r.Disk {
			i := slices.IndexFunc(groups, func(g diskGroup) bool { return slices.ContainsFunc(g.NonSsd, isDisk(disk.CanonicalName)) })
			var refusal *types.LocalizedMethodFault
			if i < 0 || len(groups[i].NonSsd) == 1 {
				refusal = localized(&types.DiskIsLastRemainingNonSSD{})
			} else {
				groups[i].NonSsd = slices.DeleteFunc(groups[i].NonSsd, isDisk(disk.CanonicalName))
			}
			results.VsanHostDiskResult = append(results.VsanHostDiskResult, types.VsanHostDiskResult{Disk: disk, State: "eligible", Error: refusal})
		}
		return results, nil
	})
}

// vsanOfHost returns a host's vSAN configuration, first giving the host one of its own if it needs it.
func (l *lab) vsanOfHost(r ref) *types.VsanHostConfigInfo {
	host := find[*mo.HostSystem](l, r)
	system := &vsanSystem{host: r}
	system.Self = ref{Type: vsanSystemKind, Value: "vsanSystem-" + r.Value}
	if l.get(system.Self) == nil {
		l.objects.Put(system)
		host.ConfigManager.VsanSystem = &system.Self
		host.Config.VsanHostConfig = &types.VsanHostConfigInfo{
			Enabled: ptr(false), HostSystem: &r, StorageInfo: &types.VsanHostConfigInfoStorageInfo{}, FaultDomainInfo: &types.VsanHostFaultDomainInfo{},
		}
	}
	return host.Config.VsanHostConfig
}

func (s *vsanSystem) diskNames() []string {
	names := []string{bootDisk, spareDisk}
	for i := range 4 {
		names = append(names, fmt.Sprintf("naa.%s.%d", s.host.Value, i))
	}
	return names
}

func isDisk(name string) func(scsiDisk) bool {
	return func(disk scsiDisk) bool { return disk.CanonicalName == name }
}

func groupWithCache(groups []diskGroup, cache scsiDisk) int {
	return slices.IndexFunc(groups, func(g diskGroup) bool { return g.Ssd.CanonicalName == cache.CanonicalName })
}

func (l *lab) judgeDisk(system *vsanSystem, name string) types.VsanHostDiskResult {
	result := types.VsanHostDiskResult{State: "eligible"}
	disk := &result.Disk
	disk.CanonicalName, disk.Uuid, disk.DevicePath, disk.DeviceName = name, name, "/vmfs/devices/disks/"+name, "/vmfs/devices/disks/"+name
	disk.DeviceType, disk.LunType, disk.OperationalState, disk.Ssd = "disk", "disk", []string{"ok"}, ptr(true)
	disk.Capacity = types.HostDiskDimensionsLba{BlockSize: 512, Block: 1 << 30}
	uses := func(g diskGroup) bool { return isDisk(name)(g.Ssd) || slices.ContainsFunc(g.NonSsd, isDisk(name)) }
	switch {
	case name == bootDisk || !slices.Contains(system.diskNames(), name):
		result.State, result.Error = "ineligible", localized(explain(&types.DiskHasPartitions{}, "Existing partitions found on disk."))
	case slices.ContainsFunc(l.vsanOfHost(system.host).StorageInfo.DiskMapping, uses):
		result.State = "inUse"
	}
	return result
}

// initializeDisks makes a group, or extends the one with the same cache disk. The task succeeds even if a group fails.
func initializeDisks(c *call, system *vsanSystem, r *types.InitializeDisks_Task) (any, fault) {
	groups := &c.vsanOfHost(system.host).StorageInfo.DiskMapping
	var results types.ArrayOfVsanHostDiskMapResult
	for _, given := range r.Mapping {
		i, claimed := groupWithCache(*groups, given.Ssd), slices.Clone(given.NonSsd)
		if i < 0 {
			claimed = append(claimed, given.Ssd)
		}
		result := types.VsanHostDiskMapResult{Mapping: given}
		owner := find[*cluster](c.lab, c.computeOfHost(system.host).Self)
		switch {
		case owner == nil || !hasVsan(owner):
			result.Error = localized(explain(&types.VsanFault{}, "vSAN is not enabled on the host."))
		case slices.ContainsFunc(claimed, func(d scsiDisk) bool { return c.judgeDisk(system, d.CanonicalName).State != "eligible" }):
			result.Error = localized(&types.VsanIncompatibleDiskMapping{})
		case i < 0:
			*groups = append(*groups, given)
		default:
			(*groups)[i].NonSsd = append((*groups)[i].NonSsd, given.NonSsd...)
		}
		results.VsanHostDiskMapResult = append(results.VsanHostDiskMapResult, result)
	}
	return results, nil
}
