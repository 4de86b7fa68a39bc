package main

import (
	"maps"
	"slices"
	"strconv"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, CustomizationSpecManager.

type customizationSpecs map[string]*types.CustomizationSpecItem

func init() {
	const kind = "CustomizationSpecManager"
	computed(kind, "info", func(c *call, _ mo.Reference) any {
		var infos []types.CustomizationSpecInfo
		specs := table[customizationSpecs](c.lab)
		for _, name := range slices.Sorted(maps.Keys(specs)) {
			infos = append(infos, specs[name].Info)
		}
		return infos
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *types.DoesCustomizationSpecExist) (bool, fault) {
		return table[customizationSpecs](c.lab)[r.Name] != nil, nil
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *types.GetCustomizationSpec) (*types.CustomizationSpecItem, fault) {
		return c.customizationSpec(r.Name)
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *types.CreateCustomizationSpec) (none, fault) {
		return nil, c.addCustomizationSpec(r.Item, r.Item.Info.Name)
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *types.OverwriteCustomizationSpec) (none, fault) {
		old, f := c.customizationSpec(r.Item.Info.Name)
		if f != nil {
			return nil, f
		}
		if r.Item.Info.ChangeVersion != old.Info.ChangeVersion && r.Item.Info.ChangeVersion != "" {
			return nil, &types.ConcurrentAccess{}
		}
		r.Item.Info.ChangeVersion = old.Info.ChangeVersion
		c.storeCustomizationSpec(r.Item)
		return nil, nil
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *types.DeleteCustomizationSpec) (none, fault) {
		_, f := c.customizationSpec(r.Name)
		delete(table[customizationSpecs](c.lab), r.Name)
		return nil, f
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *types.DuplicateCustomizationSpec) (none, fault) {
		return nil, c.copyCustomizationSpec(r.Name, r.NewName)
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *types.RenameCustomizationSpec) (none, fault) {
		return nil, ifNoFault(c.copyCustomizationSpec(r.Name, r.NewName), func() { delete(table[customizationSpecs](c.lab), r.Name) })
	})
}

func (l *lab) customizationSpec(name string) (*types.CustomizationSpecItem, fault) {
	if item := table[customizationSpecs](l)[name]; item != nil {
		return item, nil
	}
	return nil, explain(&types.NotFound{}, "The object or item referred to could not be found.")
}

func (l *lab) copyCustomizationSpec(name, newName string) fault {
	item, f := l.customizationSpec(name)
	if f != nil {
		return f
	}
	return l.addCustomizationSpec(*item, newName)
}

func (l *lab) addCustomizationSpec(item types.CustomizationSpecItem, name string) fault {
	switch {
	case name == "":
		return invalidArgument("item.info.name")
	case item.Info.Type != "Linux" && item.Info.Type != "Windows":
		return invalidArgument("item.info.type")
	case table[customizationSpecs](l)[name] != nil:
		return explain(&types.AlreadyExists{Name: name}, "The specified key, name, or identifier '%s' already exists.", name)
	}
	item.Info.Name = name
	l.storeCustomizationSpec(item)
	return nil
}

func (l *lab) storeCustomizationSpec(item types.CustomizationSpecItem) {
	previous, _ := strconv.ParseInt(item.Info.ChangeVersion, 10, 64)
	item.Info.ChangeVersion, item.Info.LastUpdateTime = strconv.FormatInt(max(now().Unix(), previous+1), 10), ptr(now())
	table[customizationSpecs](l)[item.Info.Name] = &item
}
