package main

import (
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, ViewManager, ContainerView and ListView.

func init() {
	onMethod("ViewManager", func(c *call, _ mo.Reference, r *types.CreateContainerView) (*ref, fault) {
		if c.get(r.Container) == nil {
			return nil, &types.ManagedObjectNotFound{Obj: r.Container}
		}
		view := &mo.ContainerView{Container: r.Container, Type: r.Type, Recursive: r.Recursive}
		view.Self = c.session.newRef("ContainerView")
		c.session.Registry.Put(view)
		return &view.Self, nil
	})
	computed("ContainerView", "view", containerMembers)
	onMethod("ViewManager", func(c *call, _ mo.Reference, r *types.CreateListView) (ref, fault) {
		view := &mo.ListView{}
		view.Self = c.session.newRef("ListView")
		c.addMembers(view, r.Obj)
		return c.session.Registry.Put(view).Reference(), nil
	})
	computed("ListView", "view", func(c *call, object mo.Reference) any {
		return slices.DeleteFunc(slices.Clone(object.(*mo.ListView).View), func(r ref) bool { return c.lookup(r) == nil })
	})
	onMethod("ListView", func(c *call, view *mo.ListView, r *types.ModifyListView) ([]ref, fault) {
		unresolved := c.addMembers(view, r.Add)
		for _, member := range r.Remove {
			removeRef(&view.View, member)
		}
		return unresolved, nil
	})
	onMethod("ListView", func(c *call, view *mo.ListView, r *types.ResetListView) ([]ref, fault) {
		view.View = nil
		return c.addMembers(view, r.Obj), nil
	})
	for _, kind := range []string{"ListView", "ContainerView"} {
		onMethod(kind, func(c *call, view mo.Reference, _ *types.DestroyView) (none, fault) {
			c.forget(view.Reference())
			return nil, nil
		})
	}
}

func (c *call) addMembers(view *mo.ListView, members []ref) (unresolved []ref) {
	for _, member := range members {
		if object := c.lookup(member); object != nil {
			addRef(&view.View, object.Reference())
		} else {
			unresolved = append(unresolved, member)
		}
	}
	return unresolved
}

func containerMembers(c *call, object mo.Reference) any {
	view := object.(*mo.ContainerView)
	members := slices.Clone(children(c.get(view.Container)))
	if view.Recursive {
		members = c.descendants(view.Container)
	}
	return slices.DeleteFunc(members, func(r ref) bool {
		member := c.get(r)
		return member == nil || len(view.Type) > 0 && !slices.ContainsFunc(view.Type, func(kind string) bool { return isA(member, kind) })
	})
}
