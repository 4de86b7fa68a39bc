package main

import (
	"cmp"
	"os"
	"slices"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, HostDatastoreSystem and Datastore. That vCenter shows one datastore
// for an export, under the name that it got first, is general knowledge, unchecked.

const terabyte = 1 << 40

func init() {
	onDatastoreSystem(mountExport)
	onDatastoreSystem(removeDatastore)
	onTask("Datastore", func(c *call, datastore *mo.Datastore, r *types.Rename_Task) (any, fault) {
		if len(datastore.Vm) > 0 {
			return nil, explain(&types.NotSupported{}, "the lab cannot rename a datastore that holds VMs")
		}
		name := escapeName(r.NewName)
		return nil, ifNoFault(c.checkDatastoreName(name, datastore.Self, datastore.Self), func() {
			datastore.Name, datastore.Summary.Name, datastore.Info.GetDatastoreInfo().Name = name, name, name
		})
	})
}

func onDatastoreSystem[Request, Result any](f func(*call, *mo.HostSystem, *Request) (Result, fault)) {
	onMethod("HostDatastoreSystem", func(c *call, system *simulator.HostDatastoreSystem, r *Request) (result Result, failure fault) {
		host := find[*mo.HostSystem](c.lab, system.Host.Self)
		failure = whileConnected(host, func() (refusal fault) {
			result, refusal = f(c, host, r)
			return refusal
		})
		return result, failure
	})
}

// checkDatastoreName checks a stored name against the other datastores in the datacenter of neighbour.
func (l *lab) checkDatastoreName(name string, neighbour, self ref) fault {
	return l.checkName(name, &mo.Folder{ChildEntity: l.datacenterOf(neighbour).Datastore}, self)
}

// newDatastore registers a datastore that no host has yet. Datastores of one volume share their files.
func (l *lab) newDatastore(host *mo.HostSystem, name, kind, volume string, info types.BaseDatastoreInfo) (*mo.Datastore, fault) {
	name = escapeName(name)
	if f := l.checkDatastoreName(name, host.Self, ref{}); f != nil {
		return nil, f
	}
	model, datacenter := all[*mo.Datastore](l, "Datastore")[0], l.datacenterOf(host.Self)
	directory := model.Summary.Url + "-" + uuid.NewSHA1(uuid.NameSpaceURL, []byte(volume)).String()
	must(os.MkdirAll(directory, 0o700))
	datastore := &simulator.Datastore{}
	datastore.Name, datastore.Info, datastore.Capability = name, info, model.Capability
	*info.GetDatastoreInfo() = types.DatastoreInfo{Name: name, Url: directory, FreeSpace: terabyte}
	l.addToFolder(find[*mo.Folder](l, datacenter.DatastoreFolder), datastore)
	addRef(&datacenter.Datastore, datastore.Self)
	datastore.Summary = types.DatastoreSummary{
		Datastore: &datastore.Self, Name: name, Url: directory, Type: kind, Capacity: terabyte, FreeSpace: terabyte, Accessible: true, MaintenanceMode: "normal",
	}
	browser := &simulator.HostDatastoreBrowser{}
	browser.Datastore = []ref{datastore.Self}
	datastore.Browser = l.objects.Put(browser).Reference()
	return &datastore.Datastore, nil
}

func (l *lab) mount(datastore *mo.Datastore, host *mo.HostSystem, mode string) {
	info := types.HostMountInfo{Path: datastore.Summary.Url, AccessMode: mode, Mounted: ptr(true), Accessible: ptr(true)}
	datastore.Host = append(datastore.Host, types.DatastoreHostMount{Key: host.Self, MountInfo: info})
	datastore.Summary.MultipleHostAccess = ptr(len(datastore.Host) > 1)
	addRef(&host.Datastore, datastore.Self)
	addRef(&l.computeOfHost(host.Self).Datastore, datastore.Self)
	addRef(&find[*mo.HostDatastoreSystem](l, *host.ConfigManager.DatastoreSystem).Datastore, datastore.Self)
}

func mountExport(c *call, host *mo.HostSystem, r *types.CreateNasDatastore) (*ref, fault) {
	spec, kind := r.Spec, cmp.Or(r.Spec.Type, "NFS")
	switch {
	case spec.RemoteHost == "" || spec.RemotePath == "" || !slices.Contains([]string{"readOnly", "readWrite"}, spec.AccessMode):
		return nil, invalidArgument("spec")
	case kind == "NFS" && (len(spec.RemoteHostNames) > 1 || cmp.Or(spec.SecurityType, "AUTH_SYS") != "AUTH_SYS"):
		return nil, invalidArgument("spec")
	}
	var datastore *mo.Datastore
	for _, r := range c.datacenterOf(host.Self).Datastore {
		other := find[*mo.Datastore](c.lab, r)
		if info, ok := other.Info.(*types.NasDatastoreInfo); ok && info.Nas.RemoteHost == spec.RemoteHost && info.Nas.RemotePath == spec.RemotePath {
			datastore = other
		}
	}
	if datastore == nil {
		volume := &types.HostNasVolume{
			HostFileSystemVolume: types.HostFileSystemVolume{Type: kind, Name: spec.LocalPath, Capacity: terabyte}, ProtocolEndpoint: ptr(false),
			RemoteHost: spec.RemoteHost, RemotePath: spec.RemotePath, RemoteHostNames: spec.RemoteHostNames, SecurityType: spec.SecurityType,
		}
		var f fault
		if datastore, f = c.newDatastore(host, spec.LocalPath, kind, spec.RemoteHost+":"+spec.RemotePath, &types.NasDatastoreInfo{Nas: volume}); f != nil {
			return nil, f
		}
	} else if slices.Contains(host.Datastore, datastore.Self) {
		return nil, &types.AlreadyExists{Name: datastore.Name}
	}
	c.mount(datastore, host, spec.AccessMode)
	return &datastore.Self, nil
}

// removeDatastore destroys a VMFS volume with whatever files it holds, and leaves those of an export.
func removeDatastore(c *call, host *mo.HostSystem, r *types.RemoveDatastore) (none, fault) {
	if !slices.Contains(host.Datastore, r.Datastore) {
		return nil, &types.NotFound{}
	}
	datastore := find[*simulator.Datastore](c.lab, r.Datastore)
	if slices.ContainsFunc(datastore.Vm, func(vm ref) bool { return valueOf(find[*machine](c.lab, vm).Runtime.Host) == host.Self }) {
		return nil, &types.ResourceInUse{Type: "Datastore", Name: datastore.Name}
	}
	removeRef(&host.Datastore, datastore.Self)
	removeRef(&find[*mo.HostDatastoreSystem](c.lab, c.this).Datastore, datastore.Self)
	datastore.Host = slices.DeleteFunc(datastore.Host, func(mount types.DatastoreHostMount) bool { return mount.Key == host.Self })
	datastore.Summary.MultipleHostAccess = ptr(len(datastore.Host) > 1)
	compute := c.computeOfHost(host.Self)
	if !slices.ContainsFunc(datastore.Host, func(mount types.DatastoreHostMount) bool { return slices.Contains(compute.Host, mount.Key) }) {
		removeRef(&compute.Datastore, datastore.Self)
	}
	if len(datastore.Host) == 0 {
		if datastore.Summary.Type == "VMFS" {
			must(os.RemoveAll(datastore.Summary.Url))
		}
		removeRef(&c.datacenterOf(host.Self).Datastore, datastore.Self)
		c.removeEntity(datastore)
	}
	return nil, nil
}
