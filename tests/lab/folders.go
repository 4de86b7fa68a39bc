package main

import (
	"slices"
	"unicode/utf8"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, Folder, ManagedEntity and SearchIndex.

const maxNameLength = 80

func init() {
	onMethod("Folder", createFolder)
	onTask("Folder", moveIntoFolder)
	onTask("Folder", destroyFolder)
	onTask("Folder", func(c *call, folder *simulator.Folder, r *types.Rename_Task) (any, fault) {
		name := escapeName(r.NewName)
		return nil, ifNoFault(c.checkName(name, find[*mo.Folder](c.lab, valueOf(folder.Parent)), folder.Self), func() { folder.Name = name })
	})
	onTask("VirtualMachine", func(c *call, vm *machine, r *types.Rename_Task) (any, fault) {
		name := escapeName(r.NewName)
		return nil, ifNoFault(c.checkName(name, find[*mo.Folder](c.lab, valueOf(vm.Parent)), vm.Self), func() {
			vm.Name, vm.Config.Name = name, name
			bumpChangeVersion(vm.Config)
		})
	})
}

// checkName checks a stored name against the other children of a folder, if there is one.
func (l *lab) checkName(name string, folder *mo.Folder, self ref) fault {
	if name == "" || utf8.RuneCountInString(unescapeName(name)) > maxNameLength {
		return explain(&types.InvalidName{Name: name}, "'%s' is invalid or exceeds the maximum number of characters permitted.", name)
	}
	if folder != nil {
		if other := l.named(name, folder.ChildEntity); other != nil && *other != self {
			return &types.DuplicateName{Name: name, Object: *other}
		}
	}
	return nil
}

func createFolder(c *call, parent *simulator.Folder, r *types.CreateFolder) (*ref, fault) {
	if !slices.Contains(parent.ChildType, "Folder") {
		return nil, &types.NotSupported{}
	}
	folder := &simulator.Folder{}
	folder.Name, folder.ChildType = escapeName(r.Name), parent.ChildType
	return &folder.Self, ifNoFault(c.checkName(folder.Name, &parent.Folder, ref{}), func() { c.addToFolder(&parent.Folder, folder) })
}

func (l *lab) checkMove(entity mo.Entity, folder *mo.Folder) fault {
	self := entity.Reference()
	fits := slices.ContainsFunc(folder.ChildType, func(kind string) bool { return isA(entity, kind) })
	if child, ok := entity.(*simulator.Folder); ok {
		fits = slices.Equal(child.ChildType, folder.ChildType)
	}
	if !fits || find[*mo.Folder](l, valueOf(entity.Entity().Parent)) == nil {
		return &types.NotSupported{}
	}
	if self == folder.Self || slices.Contains(l.descendants(self), folder.Self) {
		return &types.InvalidFolder{Target: folder.Self}
	}
	return l.checkName(l.nameOf(self), folder, self)
}

func (l *lab) move(entity mo.Entity, folder *mo.Folder) {
	removeRef(&find[*mo.Folder](l, *entity.Entity().Parent).ChildEntity, entity.Reference())
	addRef(&folder.ChildEntity, entity.Reference())
	entity.Entity().Parent = ptr(folder.Self)
}

func moveIntoFolder(c *call, folder *mo.Folder, r *types.MoveIntoFolder_Task) (any, fault) {
	for _, member := range r.List {
		entity, f := need[mo.Entity](c.lab, member)
		if vApp := find[*mo.VirtualApp](c.lab, member); vApp != nil && vApp.ParentFolder != nil {
			if f := c.checkName(vApp.Name, folder, member); f != nil {
				return nil, f
			}
			c.showVAppIn(vApp, folder)
			continue
		}
		if f == nil {
			f = c.checkMove(entity, folder)
		}
		if f != nil {
			return nil, f
		}
		c.move(entity, folder)
	}
	return nil, nil
}

func (c *call) removeEntity(entity mo.Entity) {
	if parent := find[*mo.Folder](c.lab, valueOf(entity.Entity().Parent)); parent != nil {
		removeRef(&parent.ChildEntity, entity.Reference())
	}
	c.objects.Remove(c.stockContext(), entity.Reference())
}

// destroyFolder destroys everything in the folder too.
func destroyFolder(c *call, folder *simulator.Folder, _ *types.Destroy_Task) (any, fault) {
	if folder.Parent == nil || folder.Parent.Type != "Folder" {
		return nil, &types.NotSupported{}
	}
	for _, child := range slices.Clone(folder.ChildEntity) {
		// A switch takes its port groups with it.
		if c.get(child) == nil {
			continue
		}
		if _, f := c.perform(c.get(child), &types.Destroy_Task{This: child}); f != nil {
			return nil, f
		}
	}
	c.removeEntity(folder)
	return nil, nil
}
