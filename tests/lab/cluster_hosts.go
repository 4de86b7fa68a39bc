package main

import (
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, ClusterComputeResource.MoveInto_Task, Folder.MoveIntoFolder_Task,
// HostSystem.EnterMaintenanceMode_Task and ManagedEntity.Destroy_Task.

func init() {
	onTask(clusterKind, func(c *call, target *cluster, r *types.MoveInto_Task) (any, fault) {
		for _, member := range r.Host {
			host, f := c.movableHost(member)
			if f != nil {
				return nil, f
			}
			c.rehome(host, &target.ComputeResource)
		}
		return nil, nil
	})
	aroundMethod("MoveIntoFolder_Task", makeStandalone)
	aroundMethod("EnterMaintenanceMode_Task", drainHost)
	onTask(clusterKind, func(c *call, target *cluster, _ *types.Destroy_Task) (any, fault) {
		for _, member := range c.descendants(target.Self) {
			c.removeEntity(find[mo.Entity](c.lab, member))
		}
		c.removeEntity(c.object.(mo.Entity))
		return nil, nil
	})
}

// movableHost refuses a working host that is in a cluster.
func (l *lab) movableHost(r ref) (*mo.HostSystem, fault) {
	host, f := need[*mo.HostSystem](l, r)
	if f == nil && host.Parent.Type == clusterKind && !host.Runtime.InMaintenanceMode && host.Runtime.ConnectionState == "connected" {
		f = explain(&types.InvalidState{}, "The host must be in maintenance mode to leave its cluster.")
	}
	return host, f
}

// rehome moves a host with its machines, which land in the root pool. A standalone host's own compute resource goes.
func (c *call) rehome(host *mo.HostSystem, to *mo.ComputeResource) {
	from := c.computeOfHost(host.Self)
	for _, member := range host.Vm {
		if vm := find[*machine](c.lab, member); vm.ResourcePool != nil {
			removeRef(&find[*mo.ResourcePool](c.lab, *vm.ResourcePool).Vm, member)
			addRef(&find[*mo.ResourcePool](c.lab, *to.ResourcePool).Vm, member)
			vm.ResourcePool = ptr(*to.ResourcePool)
		}
	}
	removeRef(&from.Host, host.Self)
	addRef(&to.Host, host.Self)
	host.Parent = ptr(to.Self)
	for _, datastore := range host.Datastore {
		addRef(&to.Datastore, datastore)
	}
	for _, compute := range []*mo.ComputeResource{from, to} {
		compute.Summary.GetComputeResourceSummary().NumHosts = int32(len(compute.Host))
	}
	if from.Self.Type != clusterKind {
		c.removeEntity(from)
	}
}

// makeStandalone gives a host that is moved into a folder a compute resource of its own.
func makeStandalone(c *call, next func() (any, fault)) (any, fault) {
	list := c.request.(*types.MoveIntoFolder_Task).List
	if len(list) != 1 || list[0].Type != "HostSystem" {
		return next()
	}
	host, f := c.movableHost(list[0])
	folder := find[*mo.Folder](c.lab, c.this)
	if f == nil && !slices.Contains(folder.ChildType, "ComputeResource") {
		f = &types.NotSupported{}
	}
	return nil, ifNoFault(f, func() {
		compute := &mo.ComputeResource{Summary: &types.ComputeResourceSummary{}, Network: host.Network}
		compute.Name, compute.EnvironmentBrowser = host.Name, c.computeOfHost(host.Self).EnvironmentBrowser
		compute.ConfigurationEx = &types.ComputeResourceConfigInfo{VmSwapPlacement: "vmDirectory"}
		c.addToFolder(folder, compute)
		pool := simulator.NewResourcePool(c.stockContext())
		c.objects.PutEntity(compute, c.objects.NewEntity(pool))
		pool.Owner, compute.ResourcePool = compute.Self, &pool.Self
		c.rehome(host, compute)
	})
}

// drainHost moves a cluster host's machines to another, as DRS would. Running ones that cannot move make the
// task time out, here at once.
func drainHost(c *call, next func() (any, fault)) (any, fault) {
	host := find[*mo.HostSystem](c.lab, c.this)
	owner := find[*cluster](c.lab, valueOf(host.Parent))
	if owner == nil {
		return next()
	}
	var refuge *mo.HostSystem
	for _, member := range owner.Host {
		if other := find[*mo.HostSystem](c.lab, member); member != host.Self && !other.Runtime.InMaintenanceMode {
			refuge = other
		}
	}
	drs := configOf(owner).DrsConfig
	isAutomatic := refuge != nil && isTrue(drs.Enabled) && drs.DefaultVmBehavior == types.DrsBehaviorFullyAutomated
	takesStopped := isTrue(c.request.(*types.EnterMaintenanceMode_Task).EvacuatePoweredOffVms)
	for _, member := range slices.Clone(host.Vm) {
		vm := find[*machine](c.lab, member)
		switch isRunning := vm.Runtime.PowerState == poweredOn; {
		case isAutomatic && (isRunning || takesStopped):
			removeRef(&host.Vm, member)
			addRef(&refuge.Vm, member)
			vm.Runtime.Host = ptr(refuge.Self)
		// Source: API reference, evacuatePoweredOffVms. The task waits until someone moves them by hand.
		case isRunning || takesStopped && (refuge == nil || !isTrue(drs.Enabled)):
			return nil, explain(&types.Timedout{}, "Operation timed out.")
		}
	}
	return next()
}
