package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func TestOnlyVSphere7ReportsTheVirtualizationFlags(t *testing.T) {
	for version, want := range map[int]string{7: "hvOn", 8: ""} {
		b := newBench(t, options{vsphere: version})
		vm := b.clone("web", &configSpec{Flags: &types.VirtualMachineFlagInfo{VirtualExecUsage: "hvOn"}}, false)
		b.equal(b.props(vm).Config.Flags.VirtualExecUsage, want)
		b.equal(b.client.ServiceContent.About.Version, fmt.Sprintf("%d.0.3", version))
	}
}

func TestCloneKeepsSettingsAndGetsANewIdentity(t *testing.T) {
	b := newBench(t, options{})
	const path = "Templates/Windows Server/windows-template"
	locator := types.VirtualMachineRelocateSpecDiskLocator{DiskId: 2000, Datastore: secondStore, DiskBackingInfo: &flatBacking{ThinProvisioned: ptr(false)}}
	spec := types.VirtualMachineCloneSpec{Location: types.VirtualMachineRelocateSpec{Disk: []types.VirtualMachineRelocateSpecDiskLocator{locator}}}
	b.equal(outcome(b.startClone(path, "win", spec)), "")
	b.equal(outcome(b.startClone(path, "win", spec)), "DuplicateName")
	source, clone := b.props(b.vm(path)).Config, b.props(b.vm("win")).Config
	disk := backingOf(disksOf(clone)[0])
	b.equal([]any{clone.Firmware, clone.Annotation, disk.FileName, *disk.ThinProvisioned}, []any{"efi", source.Annotation, "[LocalDS_1] win/win.vmdk", false})
	b.equal(clone.Uuid == source.Uuid || disk.Uuid == backingOf(disksOf(source)[0]).Uuid || nicsOf(clone)[0].MacAddress == nicsOf(source)[0].MacAddress, false)
}

func TestReconfigureMergesAndIsAtomic(t *testing.T) {
	b := newBench(t, options{})
	vm := b.clone("web", &configSpec{
		BootOptions: &types.VirtualMachineBootOptions{BootDelay: 500},
		ExtraConfig: []types.BaseOptionValue{&types.OptionValue{Key: "a", Value: "1"}},
	}, false)
	before := b.props(vm).Config

	failing := changing("add", "create", diskAt(2, ""))
	failing.NumCPUs, failing.DeviceChange = 8, append(failing.DeviceChange, changing("add", "create", diskAt(0, "")).DeviceChange...)
	b.equal(outcome(vm.Reconfigure(ctx, failing)), "InvalidDeviceSpec")
	b.equal(b.props(vm).Config, before)
	b.equal(len(b.disks("web/")), 2)

	b.send(`<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body><ReconfigVM_Task xmlns="urn:vim25"><_this type="VirtualMachine">` +
		vm.Reference().Value + `</_this><spec><annotation/><bootOptions><bootDelay>0</bootDelay></bootOptions></spec></ReconfigVM_Task></Body></Envelope>`)
	b.awaitTasks()
	b.equal(outcome(vm.Reconfigure(ctx, configSpec{ChangeVersion: before.ChangeVersion, NumCPUs: 4})), "ConcurrentAccess")
	b.equal(outcome(vm.Reconfigure(ctx, configSpec{
		NumCPUs: 4, CpuAllocation: &types.ResourceAllocationInfo{Shares: &types.SharesInfo{Level: "high"}},
		ExtraConfig: []types.BaseOptionValue{&types.OptionValue{Key: "a", Value: ""}},
		VirtualNuma: &types.VirtualMachineVirtualNuma{CoresPerNumaNode: ptr[int32](2)}, SwapPlacement: "hostLocal",
	})), "")
	after := b.props(vm).Config
	b.equal([]any{after.Annotation, after.BootOptions.BootDelay, after.BootOptions.BootRetryDelay}, []any{"", int64(0), int64(10000)})
	b.equal([]any{after.CpuAllocation.Shares.Shares, *after.CpuAllocation.Limit, *after.NumaInfo.CoresPerNumaNode, after.SwapPlacement}, []any{int32(8000), int64(-1), int32(2), "hostLocal"})
	b.equal(len(after.ExtraConfig), len(before.ExtraConfig)-1)
}

func TestARunningVMRefusesColdChanges(t *testing.T) {
	b := newBench(t, options{})
	vm := b.clone("web", &configSpec{MemoryHotAddEnabled: ptr(true)}, true)
	disk := func(edit func(*types.VirtualDisk)) configSpec {
		d := disksOf(b.props(vm).Config)[0]
		edit(d)
		return changing("edit", "", d)
	}
	for _, c := range []struct {
		spec  configSpec
		fault string
	}{
		{configSpec{NumCPUs: 4}, "CpuHotPlugNotSupported"},
		{configSpec{MemoryMB: 1024}, "MemoryHotPlugNotSupported"},
		{configSpec{MemoryMB: 4096}, "InvalidArgument"},
		{configSpec{MemoryMB: 2052}, "InvalidArgument"},
		{configSpec{MemoryMB: 3072}, ""},
		{configSpec{GuestId: "otherGuest"}, "InvalidPowerState"},
		{configSpec{GuestId: "ubuntu64Guest", NumCoresPerSocket: ptr[int32](1)}, ""},
		{configSpec{Firmware: "efi"}, "InvalidPowerState"},
		{changing("add", "", newCdrom(200)), "InvalidPowerState"},
		{changing("add", "", &types.VirtualSerialPort{}), "InvalidPowerState"},
		{changing("add", "", newNIC(&types.VirtualVmxnet3{}, standardNetwork("v10 10.0.0.0/24"))), ""},
		{changing("add", "create", diskAt(7, "")), "InvalidDeviceSpec"},
		{changing("add", "create", diskAt(8, "")), ""},
		{disk(func(d *types.VirtualDisk) { backingOf(d).DiskMode = "independent_persistent" }), "InvalidPowerState"},
		{disk(func(d *types.VirtualDisk) { d.CapacityInKB /= 2 }), "InvalidDeviceOperation"},
		{disk(func(d *types.VirtualDisk) { d.CapacityInKB *= 2 }), ""},
	} {
		if got := outcome(vm.Reconfigure(ctx, c.spec)); got != c.fault {
			t.Errorf("got %q, want %q for %s", got, c.fault, ok(json.Marshal(c.spec)))
		}
	}
	config := b.props(vm).Config
	b.equal([]int32{nicsOf(config)[1].Key, *nicsOf(config)[1].UnitNumber, disksOf(config)[2].Key}, []int32{4001, 8, 2008})
	b.equal(disksOf(config)[0].CapacityInBytes, int64(40<<30))
	b.equal(outcome(vm.PowerOn(ctx)), "InvalidPowerState")
	b.equal(outcome(vm.Destroy(ctx)), "InvalidPowerState")
	b.equal(outcome(b.vm("linux-template").Reconfigure(ctx, configSpec{NumCPUs: 4})), "NotSupported")
}

func TestDisksTradePlacesAndSurviveANewController(t *testing.T) {
	b := newBench(t, options{})
	vm := b.clone("web", nil, false)
	config := b.props(vm).Config
	disks := disksOf(config)
	spec := changing("remove", "", deviceByKey(config, 1000))
	b.equal(outcome(vm.Reconfigure(ctx, spec)), "InvalidDeviceOperation")
	spec.DeviceChange = append(spec.DeviceChange, changing("add", "", scsiController(&types.VirtualLsiLogicSASController{})).DeviceChange...)
	for i, disk := range disks {
		disk.ControllerKey, disk.UnitNumber = temporarySCSIKey, ptr(int32(1-i))
		spec.DeviceChange = append(spec.DeviceChange, changing("edit", "", disk).DeviceChange...)
	}
	b.equal(outcome(vm.Reconfigure(ctx, spec)), "")
	config = b.props(vm).Config
	b.equal(typeName(deviceByKey(config, 1000)), "VirtualLsiLogicSASController")
	b.equal(backingOf(deviceByKey(config, 2001).(*types.VirtualDisk)).Uuid, backingOf(disks[0]).Uuid)
}

func TestDestroyDeletesAttachedDisksOnly(t *testing.T) {
	b := newBench(t, options{})
	vm, other := b.clone("web", nil, false), b.clone("other", nil, false)
	detached := disksOf(b.props(vm).Config)[1]
	b.equal(outcome(vm.Reconfigure(ctx, changing("remove", "", detached))), "")
	b.equal(outcome(vm.Destroy(ctx)), "")
	b.equal(b.disks("web/"), []string{"[LocalDS_0] web/web_1.vmdk"})

	b.equal(outcome(other.Reconfigure(ctx, changing("add", "", diskAt(2, "[LocalDS_0] web/web.vmdk")))), "FileNotFound")
	b.equal(outcome(other.Reconfigure(ctx, changing("add", "", diskAt(2, "[LocalDS_0] web/web_1.vmdk")))), "")
	attached := disksOf(b.props(other).Config)[2]
	b.equal([]any{backingOf(attached).Uuid, attached.CapacityInBytes}, []any{backingOf(detached).Uuid, int64(10 << 30)})
	b.equal(outcome(other.Destroy(ctx)), "")
	b.equal(len(b.disks("web/")), 0)
}

func TestSnapshotsPinDisksAndMoveWithTheVM(t *testing.T) {
	b := newBench(t, options{})
	vm := b.clone("web", nil, false)
	for _, name := range []string{"one", "two"} {
		b.equal(outcome(vm.CreateSnapshot(ctx, name, "", false, false)), "")
	}
	disk := disksOf(b.props(vm).Config)[0]
	b.equal(backingOf(disk).FileName, "[LocalDS_0] web/web-000002.vmdk")
	b.equal(outcome(vm.Reconfigure(ctx, changing("remove", "", disk))), "InvalidDeviceOperation")
	disk.CapacityInKB *= 2
	b.equal(outcome(vm.Reconfigure(ctx, changing("edit", "", disk))), "InvalidDeviceOperation")

	b.equal(outcome(vm.Reconfigure(ctx, configSpec{NumCPUs: 8})), "")
	b.equal(outcome(vm.RevertToSnapshot(ctx, "one", true)), "")
	b.equal(b.props(vm).Config.Hardware.NumCPU, int32(2))

	pool := ref{Type: "ResourcePool", Value: "resgroup-23"}
	b.equal(outcome(vm.Relocate(ctx, types.VirtualMachineRelocateSpec{Datastore: &secondStore, Pool: &pool}, "")), "")
	moved := b.props(vm)
	b.equal([]any{moved.Runtime.Host.Value, moved.Config.Files.VmPathName, moved.Datastore}, []any{"host-21", "[LocalDS_1] web/web.vmx", []ref{secondStore}})
	b.equal(b.disks("[LocalDS_0] web"), []string(nil))
	b.equal(outcome(vm.RemoveAllSnapshot(ctx, nil)), "")
	b.equal(b.disks("web/"), []string{"[LocalDS_1] web/web.vmdk", "[LocalDS_1] web/web_1.vmdk"})
	b.equal(outcome(vm.PowerOn(ctx)), "")
}

func TestALinkedCloneLeavesItsSourceWhole(t *testing.T) {
	b := newBench(t, options{})
	before := b.disks("linked-source")
	spec := types.VirtualMachineCloneSpec{Snapshot: b.props(b.vm("linked-source")).Snapshot.CurrentSnapshot}
	spec.Location.DiskMoveType = "createNewChildDiskBacking"
	b.equal(outcome(b.startClone("linked-source", "web", spec)), "")
	b.equal(backingOf(disksOf(b.props(b.vm("web")).Config)[0]).Parent.FileName, "[LocalDS_0] linked-source/linked-source.vmdk")
	b.equal(outcome(b.vm("web").Destroy(ctx)), "")
	b.equal(b.disks("linked-source"), before)
}

func TestCreateUpgradeAndTemplate(t *testing.T) {
	b := newBench(t, options{})
	pool := object.NewResourcePool(b.client, clusterPool)
	spec := newSpec("a%2fb", "otherGuest", sataController(), newCdrom(temporarySATAKey))
	b.equal(outcome(object.NewFolder(b.client, rootVMs).CreateVM(ctx, *spec, pool, nil)), "")
	vm := b.vm("a%2fb")
	b.equal(outcome(vm.UpgradeVM(ctx, "vmx-19")), "AlreadyUpgraded")
	b.equal(outcome(vm.UpgradeVM(ctx, "")), "")
	must(vm.MarkAsTemplate(ctx))
	b.equal(outcome(vm.PowerOn(ctx)), "NotSupported")
	must(vm.MarkAsVirtualMachine(ctx, *pool, nil))
	b.equal(outcome(vm.PowerOn(ctx)), "")
	b.equal([]any{b.props(vm).Config.Version, labelOf(deviceByKey(b.props(vm).Config, 16000))}, []any{"vmx-21", "CD/DVD drive 1"})
}

func TestVAppPropertiesAreMerged(t *testing.T) {
	b := newBench(t, options{})
	edit := types.VAppPropertySpec{ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: "edit"}, Info: &types.VAppPropertyInfo{Key: 1, Value: "x"}}
	config := &configSpec{VAppConfig: &types.VmConfigSpec{Property: []types.VAppPropertySpec{edit}}}
	b.equal(outcome(b.startClone("vapp-template", "web", types.VirtualMachineCloneSpec{Config: config})), "")
	property := b.props(b.vm("web")).Config.VAppConfig.GetVmConfigInfo().Property[1]
	b.equal([]string{property.Id, property.Value}, []string{"instance-id", "x"})
}

func TestESXiRefusals(t *testing.T) {
	b := newBench(t, options{esxi: true})
	source := b.vm("linux-template")
	b.equal(outcome(b.startClone("linux-template", "web", types.VirtualMachineCloneSpec{})), "NotSupported")
	b.equal(outcome(source.Reconfigure(ctx, configSpec{VAppConfig: &types.VmConfigSpec{}})), "")
	b.equal(b.props(source).Config.VAppConfig, nil)
	b = newBench(t, options{freeLicence: true})
	b.equal(outcome(b.vm("linux-template").PowerOn(ctx)), "RestrictedVersion")
}

func TestPerVMEVC(t *testing.T) {
	b := newBench(t, options{})
	vm := b.clone("web", nil, false)
	var server mo.ServiceInstance
	must(vm.Properties(ctx, vim25.ServiceInstance, []string{"capability"}, &server))
	mode := server.Capability.SupportedEVCMode[2]
	apply := func() string {
		response := ok(methods.ApplyEvcModeVM_Task(ctx, b.client, &types.ApplyEvcModeVM_Task{This: vm.Reference(), Mask: mode.FeatureMask}))
		return outcome(object.NewTask(b.client, response.Returnval), nil)
	}
	b.equal(apply(), "")
	b.equal(b.props(vm).Runtime.MinRequiredEVCModeKey, mode.Key)
	b.equal(outcome(vm.PowerOn(ctx)), "")
	b.equal(apply(), "InvalidPowerState")
}

func TestFoldersEscapeOnceAndDestroyTheirContents(t *testing.T) {
	b := newBench(t, options{})
	root, vm := object.NewFolder(b.client, rootVMs), b.clone("web", nil, false)
	folder := ok(root.CreateFolder(ctx, "50%25 a/b"))
	b.equal(ok(folder.ObjectName(ctx)), "50%25 a%2fb")
	b.equal(outcome(vm.Rename(ctx, "linux-template")), "DuplicateName")
	b.equal(outcome(folder.MoveInto(ctx, []ref{vm.Reference()})), "")
	b.equal(outcome(folder.Destroy(ctx)), "")
	b.equal(b.control("GET", "/vms/web", nil, nil), 404)
}
