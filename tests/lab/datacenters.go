package main

import (
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, Folder.CreateDatacenter and Datacenter.

func init() {
	aroundMethod("CreateDatacenter", func(c *call, next func() (any, fault)) (any, fault) {
		request := c.request.(*types.CreateDatacenter)
		request.Name = escapeName(request.Name)
		if f := c.checkName(request.Name, find[*mo.Folder](c.lab, c.this), ref{}); f != nil {
			return nil, f
		}
		return next()
	})
	onTask("Datacenter", destroyDatacenter)
}

// destroyDatacenter takes all that the datacenter holds out of the inventory.
func destroyDatacenter(c *call, datacenter *simulator.Datacenter, _ *types.Destroy_Task) (any, fault) {
	for _, member := range slices.Backward(c.descendants(datacenter.Self)) {
		c.objects.Remove(c.stockContext(), member)
	}
	c.removeEntity(datacenter)
	return nil, nil
}
