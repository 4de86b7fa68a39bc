package main

import (
	"cmp"
	"path"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, RelocateVM_Task. A disk without a locator follows spec.datastore.

func init() {
	onTask("VirtualMachine", func(c *call, vm *machine, r *types.RelocateVM_Task) (any, fault) {
		return nil, c.relocate(vm, &r.Spec)
	})
	onTask("VirtualMachine", func(c *call, vm *machine, r *types.MigrateVM_Task) (any, fault) {
		return nil, c.relocate(vm, &types.VirtualMachineRelocateSpec{Pool: r.Pool, Host: r.Host})
	})
}

func (c *call) relocate(vm *machine, spec *types.VirtualMachineRelocateSpec) fault {
	if vm.Config.Template && spec.Pool != nil {
		return &types.NotSupported{}
	}
	e := c.newEdit(vm)
	datastore, f := need[*mo.Datastore](c.lab, *cmp.Or(spec.Datastore, &e.home().datastore.Self))
	if f != nil {
		return f
	}
	pool := cmp.Or(spec.Pool, vm.ResourcePool)
	host, f := c.chooseHost(pool, spec.Host, vm.Runtime.Host, datastore)
	if f = cmp.Or(f, e.checkLocators(spec)); f != nil {
		return f
	}
	var folder *mo.Folder
	if spec.Folder != nil {
		if folder, f = need[*mo.Folder](c.lab, *spec.Folder); f != nil {
			return f
		}
		if f := c.checkMove(vm, folder); f != nil {
			return f
		}
	}
	e.setProfile(0, spec.Profile)
	if f := e.applyDeviceChanges(spec.DeviceChange); f != nil {
		return f
	}
	oldHome := e.home()
	if datastore != oldHome.datastore {
		e.moveHome(datastore)
	}
	for _, disk := range disksOf(e.config) {
		e.moveDisk(disk, spec)
	}
	e.later(oldHome.directory().remove)

	c.unlist(vm)
	vm.Runtime.Host, vm.ResourcePool = &host, pool
	if folder != nil {
		c.move(vm, folder)
	}
	e.commit()
	c.postVMEvent(vm, &types.VmEvent{}, "Completed the relocation of "+vm.Name)
	return nil
}

func (e *edit) moveHome(datastore *mo.Datastore) {
	old := e.home()
	directory := freeDirectory(datastore, e.config.Name)
	for _, disk := range disksOf(e.config) {
		// The VM already has a directory there if one of its disks does.
		if file := e.knownFile(backingOf(disk).FileName); file.datastore == datastore && file.directory().path == old.directory().path {
			directory = file.directory()
		}
	}
	vmx := directory.join(fileStem(e.config.Name) + ".vmx")
	setHome(e.config, vmx)
	e.later(func() {
		for _, file := range ownFiles(old) {
			if extension := path.Ext(file.path); extension == ".log" {
				file.moveTo(directory.join(path.Base(file.path)))
			} else {
				file.moveTo(vmx.sibling(extension))
			}
		}
	})
}

// moveDisk takes the VM's own snapshots along. A linked clone's disk becomes a full one.
func (e *edit) moveDisk(disk *types.VirtualDisk, spec *types.VirtualMachineRelocateSpec) {
	locator := locatorFor(disk, spec)
	e.setProfile(disk.Key, locator.Profile)
	if locator.Datastore == *backingOf(disk).Datastore {
		return
	}
	pinned := e.pinnedFiles(e.vm)
	chain := chainOf(disk)
	for depth, link := range chain {
		if depth > 0 && !e.savedInSnapshot(link.FileName) {
			chain[depth-1].Parent = nil
			break
		}
		old := e.knownFile(link.FileName)
		convert(link, locator, spec.Transform)
		setFile(link, e.freeDiskFile(find[*mo.Datastore](e.lab, locator.Datastore)))
		e.writeDiskLater(disk, link)
		e.later(func() {
			for _, snapshot := range e.snapshotsOf(e.vm) {
				replaceBacking(&snapshot.Config, old.String(), link)
			}
			if !pinned[old.String()] {
				old.removeDisk()
			}
			if old.directory().path == e.home().directory().path {
				old.directory().remove()
			}
		})
	}
}

func (e *edit) savedInSnapshot(name string) bool {
	for _, snapshot := range e.snapshotsOf(e.vm) {
		for _, disk := range disksOf(&snapshot.Config) {
			if backingOf(disk).FileName == name {
				return true
			}
		}
	}
	return false
}
