package main

import (
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/pbm"
	pbmtypes "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/vim25/types"
)

func TestVirtualDiskManager(t *testing.T) {
	b := newBench(t, options{})
	manager, datacenter := object.NewVirtualDiskManager(b.client), object.NewDatacenter(b.client, ref{Type: "Datacenter", Value: "datacenter-1"})
	spec := &types.FileBackedVirtualDiskSpec{VirtualDiskSpec: types.VirtualDiskSpec{DiskType: "eagerZeroedThick", AdapterType: "lsiLogic"}, CapacityKb: 1 << 20}
	const first, second = "[LocalDS_0] data.vmdk", "[LocalDS_1] data.vmdk"
	b.equal(outcome(manager.CreateVirtualDisk(ctx, "[LocalDS_0] nowhere/data.vmdk", datacenter, spec)), "FileNotFound")
	b.equal(outcome(manager.CreateVirtualDisk(ctx, first, datacenter, spec)), "")
	b.equal(outcome(manager.CreateVirtualDisk(ctx, first, datacenter, spec)), "FileAlreadyExists")
	b.equal(outcome(manager.ExtendVirtualDisk(ctx, first, datacenter, 2<<20, ptr(true))), "")
	b.equal(outcome(manager.MoveVirtualDisk(ctx, first, datacenter, second, datacenter, false)), "")
	b.equal(b.disks("data"), []string{second})
	b.equal(ok(manager.QueryVirtualDiskInfo(ctx, second, datacenter, false))[0].DiskType, "eagerZeroedThick")

	query := &types.VmDiskFileQuery{Details: &types.VmDiskFileQueryFlags{CapacityKb: true}}
	browser := ok(object.NewDatastore(b.client, secondStore).Browser(ctx))
	search := ok(browser.SearchDatastore(ctx, "[LocalDS_1]", &types.HostDatastoreBrowserSearchSpec{Query: []types.BaseFileQuery{query}}))
	files := ok(search.WaitForResult(ctx)).Result.(searchResults).File
	b.equal([]any{len(files), files[0].(*types.VmDiskFileInfo).CapacityKb}, []any{1, int64(2 << 20)})

	b.clone("web", ptr(changing("add", "", diskAt(2, second))), true)
	b.equal(outcome(manager.DeleteVirtualDisk(ctx, second, datacenter)), "FileLocked")
}

func TestStorageDRSClonesAndPoliciesShow(t *testing.T) {
	b := newBench(t, options{})
	pod := ok(object.NewSearchIndex(b.client).FindByInventoryPath(ctx, "DC0/datastore/DC0_POD0")).Reference()
	manager := object.NewStorageResourceManager(b.client)
	result := ok(manager.RecommendDatastores(ctx, types.StoragePlacementSpec{
		Type: "clone", Vm: ptr(b.vm("linux-template").Reference()), CloneName: "web", Folder: &rootVMs, PodSelectionSpec: types.StorageDrsPodSelectionSpec{StoragePod: &pod},
		CloneSpec: &types.VirtualMachineCloneSpec{Location: types.VirtualMachineRelocateSpec{Pool: &clusterPool, Profile: profileSpec("gold")}},
	}))
	b.equal(outcome(manager.ApplyStorageDrsRecommendation(ctx, []string{result.Recommendations[len(result.Recommendations)-1].Key})), "")
	b.equal(len(b.disks("[PodDS_0] web/")), 2)

	policies, entity := ok(pbm.NewClient(ctx, b.client)), pbmtypes.PbmServerObjectRef{ObjectType: "virtualMachine", Key: b.vm("web").Reference().Value}
	b.equal(ok(policies.QueryAssociatedProfile(ctx, entity)), []pbmtypes.PbmProfileId{{UniqueId: "gold"}})
	b.equal(ok(policies.ProfileIDByName(ctx, "vSAN Default Storage Policy")) == "", false)
	b.post("/faults", fields{"kind": refuse, "protocol": "pbm"})
	_, err := policies.QueryAssociatedProfile(ctx, entity)
	b.equal(faultName(err), "NoPermission")
}

func TestCustomizationSpecs(t *testing.T) {
	b := newBench(t, options{})
	manager := object.NewCustomizationSpecManager(b.client)
	must(manager.CreateCustomizationSpec(ctx, types.CustomizationSpecItem{
		Info: types.CustomizationSpecInfo{Name: "old", Type: "Linux"}, Spec: linuxCustomization("web", &types.CustomizationDhcpIpGenerator{}),
	}))
	must(manager.RenameCustomizationSpec(ctx, "old", "new"))
	item := ok(manager.GetCustomizationSpec(ctx, "new"))
	must(manager.OverwriteCustomizationSpec(ctx, *item))
	b.equal(faultName(manager.OverwriteCustomizationSpec(ctx, *item)), "ConcurrentAccess")
	must(manager.DeleteCustomizationSpec(ctx, "new"))
	b.equal(len(ok(manager.Info(ctx))), 0)
}
