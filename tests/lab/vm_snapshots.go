package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, VirtualMachineSnapshot. Each dependent disk gets a delta
// file, which is folded back into its parent when the snapshot goes.

type snapshotNode = types.VirtualMachineSnapshotTree

func init() {
	const vmKind, kind = "VirtualMachine", "VirtualMachineSnapshot"
	onTask(vmKind, func(c *call, vm *machine, r *types.CreateSnapshot_Task) (any, fault) {
		return c.createSnapshot(vm, snapshotNode{Name: r.Name, Description: r.Description, Quiesced: r.Quiesce}, r.Memory)
	})
	onTask(vmKind, func(c *call, vm *machine, r *types.CreateSnapshotEx_Task) (any, fault) {
		return c.createSnapshot(vm, snapshotNode{Name: r.Name, Description: r.Description, Quiesced: r.QuiesceSpec != nil}, r.Memory)
	})
	onTask(vmKind, func(c *call, vm *machine, _ *types.RemoveAllSnapshots_Task) (any, fault) {
		for _, snapshot := range slices.Backward(c.snapshotsOf(vm)) {
			c.removeSnapshot(vm, snapshot)
		}
		return nil, nil
	})
	onTask(vmKind, func(c *call, vm *machine, r *types.RevertToCurrentSnapshot_Task) (any, fault) {
		if vm.Snapshot == nil || vm.Snapshot.CurrentSnapshot == nil {
			return nil, &types.NotFound{}
		}
		return nil, c.revert(find[*mo.VirtualMachineSnapshot](c.lab, *vm.Snapshot.CurrentSnapshot), isTrue(r.SuppressPowerOn))
	})
	onTask(kind, func(c *call, snapshot *mo.VirtualMachineSnapshot, r *types.RevertToSnapshot_Task) (any, fault) {
		return nil, c.revert(snapshot, isTrue(r.SuppressPowerOn))
	})
	onTask(kind, func(c *call, snapshot *mo.VirtualMachineSnapshot, r *types.RemoveSnapshot_Task) (any, fault) {
		vm := find[*machine](c.lab, snapshot.Vm)
		if r.RemoveChildren {
			for _, node := range slices.Backward(snapshotNodes(deepCopy(nodeOf(vm, snapshot.Self).ChildSnapshotList))) {
				c.removeSnapshot(vm, find[*mo.VirtualMachineSnapshot](c.lab, node.Snapshot))
			}
		}
		c.removeSnapshot(vm, snapshot)
		return nil, nil
	})
	onMethod(kind, func(c *call, snapshot *mo.VirtualMachineSnapshot, r *types.RenameSnapshot) (none, fault) {
		node := nodeOf(find[*machine](c.lab, snapshot.Vm), snapshot.Self)
		node.Name = cmp.Or(r.Name, node.Name)
		merge(c, &node.Description, &r.Description)
		return nil, nil
	})
	computed(kind, "childSnapshot", func(c *call, object mo.Reference) any {
		snapshot := find[*mo.VirtualMachineSnapshot](c.lab, object.Reference())
		return snapshotRefs(nodeOf(find[*machine](c.lab, snapshot.Vm), snapshot.Self).ChildSnapshotList)
	})
}

// snapshotNodes flattens a tree, parents first.
func snapshotNodes(tree []snapshotNode) (nodes []*snapshotNode) {
	for i := range tree {
		nodes = append(append(nodes, &tree[i]), snapshotNodes(tree[i].ChildSnapshotList)...)
	}
	return nodes
}

func snapshotRefs(nodes []snapshotNode) (refs []ref) {
	for _, node := range nodes {
		refs = append(refs, node.Snapshot)
	}
	return refs
}

func nodeOf(vm *machine, snapshot ref) *snapshotNode {
	nodes := snapshotNodes(vm.Snapshot.RootSnapshotList)
	return nodes[slices.IndexFunc(nodes, func(node *snapshotNode) bool { return node.Snapshot == snapshot })]
}

func (l *lab) snapshotsOf(vm *machine) (snapshots []*mo.VirtualMachineSnapshot) {
	for _, node := range snapshotNodes(valueOf(vm.Snapshot).RootSnapshotList) {
		snapshots = append(snapshots, find[*mo.VirtualMachineSnapshot](l, node.Snapshot))
	}
	return snapshots
}

// configsOf lists a VM's configuration and those of its snapshots.
func (l *lab) configsOf(vm *machine) []*vmConfig {
	configs := []*vmConfig{vm.Config}
	for _, snapshot := range l.snapshotsOf(vm) {
		configs = append(configs, &snapshot.Config)
	}
	return configs
}

func isIndependent(disk *types.VirtualDisk) bool {
	return strings.HasPrefix(backingOf(disk).DiskMode, "independent")
}

var deltaSuffix = regexp.MustCompile(`-\d{6}$`)

type snapshotCounter int32

func (c *call) createSnapshot(vm *machine, node snapshotNode, memory bool) (any, fault) {
	running := vm.Runtime.PowerState == poweredOn
	switch {
	case vm.Config.Template:
		return nil, &types.NotSupported{}
	case node.Name == "":
		return nil, invalidArgument("name")
	case memory && running && slices.ContainsFunc(disksOf(vm.Config), isIndependent):
		return nil, explain(&types.MemorySnapshotOnIndependentDisk{}, "Cannot take a memory snapshot of a VM with independent disks.")
	}
	snapshot := &simulator.VirtualMachineSnapshot{}
	snapshot.Vm, snapshot.Config = vm.Self, deepCopy(*vm.Config)
	c.objects.Put(snapshot)
	counter := state[snapshotCounter](c.lab)
	*counter++
	node.Snapshot, node.Vm, node.Id, node.CreateTime, node.State = snapshot.Self, vm.Self, int32(*counter), now(), poweredOff
	node.Quiesced = node.Quiesced && toolsRunning(vm) && !memory
	if memory {
		node.State = vm.Runtime.PowerState
	}
	if vm.Snapshot == nil {
		vm.Snapshot = &types.VirtualMachineSnapshotInfo{}
	}
	siblings := &vm.Snapshot.RootSnapshotList
	if current := vm.Snapshot.CurrentSnapshot; current != nil {
		siblings = &nodeOf(vm, *current).ChildSnapshotList
	}
	*siblings = append(*siblings, node)
	vm.Snapshot.CurrentSnapshot, vm.RootSnapshot = ptr(snapshot.Self), snapshotRefs(vm.Snapshot.RootSnapshotList)
	e := c.newEdit(vm)
	e.addDeltas()
	e.commit()
	return snapshot.Self, nil
}

// freeDeltaFile returns the first free name of web.vmdk, web-000001.vmdk and so on.
func (e *edit) freeDeltaFile(base datastoreFile) datastoreFile {
	file := base
	for n := 1; e.taken(file); n++ {
		file = base.sibling(fmt.Sprintf("-%06d.vmdk", n))
	}
	return file
}

func (e *edit) addDeltas() {
	for _, disk := range slices.DeleteFunc(disksOf(e.config), isIndependent) {
		backing := backingOf(disk)
		frozen := e.knownFile(backing.FileName)
		base := frozen.directory().join(deltaSuffix.ReplaceAllString(frozen.stem(), "") + ".vmdk")
		e.claimed[base.String()] = true
		backing.Parent = deepCopy(backing)
		setFile(backing, e.freeDeltaFile(base))
		e.writeDiskLater(disk)
	}
}

// replaceBacking points every use of a file at another file and its parents.
func replaceBacking(config *vmConfig, name string, replacement *flatBacking) {
	for _, disk := range disksOf(config) {
		for _, link := range chainOf(disk) {
			if link.FileName == name {
				link.VirtualDeviceFileBackingInfo, link.Parent = replacement.VirtualDeviceFileBackingInfo, deepCopy(replacement.Parent)
				break
			}
		}
	}
}

func (c *call) removeSnapshot(vm *machine, snapshot *mo.VirtualMachineSnapshot) {
	siblings, parent := &vm.Snapshot.RootSnapshotList, (*ref)(nil)
	for _, node := range snapshotNodes(*siblings) {
		if slices.Contains(snapshotRefs(node.ChildSnapshotList), snapshot.Self) {
			siblings, parent = &node.ChildSnapshotList, ptr(node.Snapshot)
		}
	}
	i := slices.Index(snapshotRefs(*siblings), snapshot.Self)
	*siblings = slices.Concat((*siblings)[:i], (*siblings)[i].ChildSnapshotList, (*siblings)[i+1:])
	if valueOf(vm.Snapshot.CurrentSnapshot) == snapshot.Self {
		vm.Snapshot.CurrentSnapshot = parent
	}
	if vm.RootSnapshot = snapshotRefs(vm.Snapshot.RootSnapshotList); len(vm.RootSnapshot) == 0 {
		vm.Snapshot = nil
	}
	c.objects.Remove(c.stockContext(), snapshot.Self)
	for _, disk := range slices.DeleteFunc(disksOf(&snapshot.Config), isIndependent) {
		c.consolidate(vm, backingOf(disk))
	}
	bumpChangeVersion(vm.Config)
}

// consolidate folds the only child of a file into it, or deletes a delta that has none.
func (l *lab) consolidate(vm *machine, saved *flatBacking) {
	if l.pinnedFiles(vm)[saved.FileName] {
		return
	}
	var deltas []string
	for _, config := range l.configsOf(vm) {
		for _, disk := range disksOf(config) {
			for _, link := range chainOf(disk) {
				if valueOf(link.Parent).FileName == saved.FileName && !slices.Contains(deltas, link.FileName) {
					deltas = append(deltas, link.FileName)
				}
			}
		}
	}
	switch {
	case len(deltas) == 0 && saved.Parent != nil:
		l.knownFile(saved.FileName).removeDisk()
	case len(deltas) == 1:
		for _, config := range l.configsOf(vm) {
			replaceBacking(config, deltas[0], saved)
		}
		l.knownFile(deltas[0]).removeDisk()
	}
}

func (c *call) revert(snapshot *mo.VirtualMachineSnapshot, stayOff bool) fault {
	vm := find[*machine](c.lab, snapshot.Vm)
	if vm.Config.Template {
		return &types.NotSupported{}
	}
	if vm.Runtime.PowerState != poweredOff {
		c.powerOff(vm)
	}
	e := c.newEdit(vm)
	for _, disk := range disksOf(vm.Config) {
		if !isIndependent(disk) && e.inSnapshot(disk) {
			c.knownFile(backingOf(disk).FileName).removeDisk()
		}
	}
	e.config = deepCopy(&snapshot.Config)
	e.config.Name, e.config.Files, e.config.ChangeVersion = vm.Config.Name, vm.Config.Files, vm.Config.ChangeVersion
	setConnections(e.config, false)
	e.addDeltas()
	e.commit()
	vm.Snapshot.CurrentSnapshot = ptr(snapshot.Self)
	if nodeOf(vm, snapshot.Self).State == poweredOn && !stayOff {
		return c.powerOn(vm)
	}
	return nil
}
