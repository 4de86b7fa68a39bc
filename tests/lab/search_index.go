package main

import (
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, SearchIndex. Names in paths are escaped, as they are stored.

func init() {
	onMethod("SearchIndex", func(c *call, _ mo.Reference, r *types.FindChild) (*ref, fault) {
		parent, f := need[mo.Entity](c.lab, r.Entity)
		return c.named(r.Name, children(parent)), f
	})
	onMethod("SearchIndex", func(c *call, _ mo.Reference, r *types.FindByInventoryPath) (*ref, fault) {
		found := &c.content().RootFolder
		for name := range strings.FieldsFuncSeq(r.InventoryPath, func(r rune) bool { return r == '/' }) {
			if found = c.named(name, children(c.get(*found))); found == nil {
				break
			}
		}
		return found, nil
	})
	onMethod("SearchIndex", func(c *call, _ mo.Reference, r *types.FindByUuid) (*ref, fault) {
		if found := c.withUUID(types.FindAllByUuid(*r)); len(found) > 0 {
			return &found[0], nil
		}
		return nil, nil
	})
	onMethod("SearchIndex", func(c *call, _ mo.Reference, r *types.FindAllByUuid) ([]ref, fault) { return c.withUUID(*r), nil })
}

func (l *lab) withUUID(r types.FindAllByUuid) (found []ref) {
	kind := map[bool]string{true: "VirtualMachine", false: "HostSystem"}[r.VmSearch]
	for _, object := range l.objects.AllReference(kind) {
		var id string
		if vm, ok := object.(*machine); !ok {
			id = find[*mo.HostSystem](l, object.Reference()).Summary.Hardware.Uuid
		} else if id = vm.Config.Uuid; isTrue(r.InstanceUuid) {
			id = vm.Config.InstanceUuid
		}
		if strings.EqualFold(id, r.Uuid) && (r.Datacenter == nil || l.datacenterOf(object.Reference()).Self == *r.Datacenter) {
			found = append(found, object.Reference())
		}
	}
	return found
}
