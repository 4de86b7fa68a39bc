package main

import (
	"reflect"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// layers lists an object and the structs that it embeds, outermost first.
func layers(object any) []reflect.Value {
	var all []reflect.Value
	for v := reflect.Indirect(reflect.ValueOf(object)); v.Kind() == reflect.Struct; v = reflect.Indirect(v.Field(0)) {
		all = append(all, v)
		if v.NumField() == 0 || !v.Type().Field(0).Anonymous {
			break
		}
	}
	return all
}

// as views an object as T: its own type, or a pointer to a struct that it embeds.
func as[T any](object any) (T, bool) {
	view, ok := object.(T)
	if ok {
		return view, true
	}
	for _, layer := range layers(object) {
		if layer.CanAddr() && layer.Addr().CanInterface() {
			if view, ok = layer.Addr().Interface().(T); ok {
				break
			}
		}
	}
	return view, ok
}

// lineage lists a managed object's type and its base types.
func lineage(object mo.Reference) []string {
	kinds := []string{object.Reference().Type}
	for _, layer := range layers(object) {
		kinds = append(kinds, layer.Type().Name())
	}
	return kinds
}

func isA(object mo.Reference, kind string) bool {
	return object.Reference().Type == kind || slices.Contains(lineage(object), kind)
}

var subtypes = map[string][]string{
	"ComputeResource":                {"ClusterComputeResource"},
	"DistributedVirtualSwitch":       {"VmwareDistributedVirtualSwitch"},
	"VmwareDistributedVirtualSwitch": {"DistributedVirtualSwitch"},
	"Folder":                         {"StoragePod"},
	"Network":                        {"DistributedVirtualPortgroup", "OpaqueNetwork"},
	"ResourcePool":                   {"VirtualApp"},
	"ManagedEntity": {
		"VirtualMachine", "Folder", "Datacenter", "Datastore", "HostSystem", "StoragePod", "ResourcePool", "VirtualApp",
		"ComputeResource", "ClusterComputeResource", "Network", "DistributedVirtualPortgroup", "OpaqueNetwork",
		"DistributedVirtualSwitch", "VmwareDistributedVirtualSwitch",
	},
}

// get finds an object, also under the name of a base type. Source: the Terraform provider
// addresses clusters as ComputeResource on real servers.
func (l *lab) get(r ref) mo.Reference {
	if object := l.objects.Get(r); object != nil {
		return object
	}
	for _, kind := range subtypes[r.Type] {
		if object := l.objects.Get(ref{Type: kind, Value: r.Value}); object != nil {
			return object
		}
	}
	return nil
}

// find returns the object as T, or T's zero value if there is no such thing.
func find[T any](l *lab, r ref) T {
	view, _ := as[T](l.get(r))
	return view
}

// need is find for a reference that a client sent.
func need[T any](l *lab, r ref) (T, fault) {
	view, ok := as[T](l.get(r))
	if !ok {
		return view, &types.ManagedObjectNotFound{Obj: r}
	}
	return view, nil
}

// all lists the objects of exactly one managed type, oldest first.
func all[T any](l *lab, kind string) []T {
	objects := l.objects.AllReference(kind)
	slices.SortFunc(objects, func(a, b mo.Reference) int {
		x, y := a.Reference().Value, b.Reference().Value
		if len(x) != len(y) {
			return len(x) - len(y)
		}
		return strings.Compare(x, y)
	})
	views := make([]T, 0, len(objects))
	for _, object := range objects {
		if view, ok := as[T](object); ok {
			views = append(views, view)
		}
	}
	return views
}

func (l *lab) content() *types.ServiceContent {
	return &find[*mo.ServiceInstance](l, vim25.ServiceInstance).Content
}

// nameOf returns an entity's stored name, or "" for anything else.
func (l *lab) nameOf(r ref) string {
	object := l.get(r)
	if network, ok := as[*mo.Network](object); ok && network.Name != "" {
		return network.Name
	}
	if entity, ok := object.(mo.Entity); ok {
		return entity.Entity().Name
	}
	return ""
}

func (l *lab) named(name string, among []ref) *ref {
	for _, r := range among {
		if l.nameOf(r) == name {
			return &r
		}
	}
	return nil
}

func (l *lab) datacenterOf(r ref) *simulator.Datacenter {
	for entity := find[*mo.ManagedEntity](l, r); entity != nil; entity = find[*mo.ManagedEntity](l, *entity.Parent) {
		if datacenter := find[*simulator.Datacenter](l, entity.Self); datacenter != nil || entity.Parent == nil {
			return datacenter
		}
	}
	return nil
}

// children lists what the inventory shows below an entity.
func children(object mo.Reference) []ref {
	if folder, ok := as[*mo.Folder](object); ok {
		return folder.ChildEntity
	}
	if d, ok := as[*mo.Datacenter](object); ok {
		return []ref{d.VmFolder, d.HostFolder, d.DatastoreFolder, d.NetworkFolder}
	}
	if compute, ok := as[*mo.ComputeResource](object); ok {
		return append(slices.Clone(compute.Host), *compute.ResourcePool)
	}
	if pool, ok := as[*mo.ResourcePool](object); ok {
		return slices.Concat(pool.ResourcePool, pool.Vm)
	}
	if host, ok := as[*mo.HostSystem](object); ok {
		return host.Vm
	}
	return nil
}

// descendants lists everything below an entity, each once.
func (l *lab) descendants(root ref) []ref {
	seen := map[ref]bool{}
	queue := []ref{root}
	for i := 0; i < len(queue); i++ {
		for _, child := range children(l.get(queue[i])) {
			if !seen[child] {
				seen[child] = true
				queue = append(queue, child)
			}
		}
	}
	return queue[1:]
}

// addToFolder registers an entity, giving it an id unless it has one.
func (l *lab) addToFolder(folder *mo.Folder, entity mo.Entity) {
	l.objects.PutEntity(folder, entity)
	folder.ChildEntity = append(folder.ChildEntity, entity.Reference())
}

// The simulator shares some lists between objects, so these two never write in place.

func addRef(list *[]ref, r ref) {
	if !slices.Contains(*list, r) {
		*list = append(slices.Clip(*list), r)
	}
}

func removeRef(list *[]ref, r ref) {
	if i := slices.Index(*list, r); i >= 0 {
		*list = slices.Concat((*list)[:i], (*list)[i+1:])
	}
}

var (
	nameEscaper   = strings.NewReplacer("%25", "%25", "%2f", "%2f", "%2F", "%2f", "%5c", "%5c", "%5C", "%5c", "%", "%25", "/", "%2f", `\`, "%5c")
	nameUnescaper = strings.NewReplacer("%25", "%", "%2f", "/", "%5c", `\`)
)

// escapeName stores a name as vSphere does: a percent sign is escaped unless it starts an escape.
// Source: API reference, ManagedEntity.Rename_Task.
func escapeName(name string) string { return nameEscaper.Replace(name) }

func unescapeName(name string) string { return nameUnescaper.Replace(name) }

func ptr[T any](value T) *T { return &value }

func isTrue(flag *bool) bool { return flag != nil && *flag }

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
