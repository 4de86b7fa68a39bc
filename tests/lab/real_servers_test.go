package main

import (
	"strings"
	"testing"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (b *bench) cloneOf(template string, spec types.VirtualMachineCloneSpec) *object.VirtualMachine {
	b.Helper()
	b.equal(outcome(b.startClone(template, "web", spec)), "")
	return b.vm("web")
}

func (b *bench) drive(vm *object.VirtualMachine) *types.VirtualCdrom {
	return devicesOf[*types.VirtualCdrom](b.props(vm).Config)[0]
}

func TestTheEnvironmentDiscComesAndGoesWithPower(t *testing.T) {
	b := newBench(t, options{})
	vm := b.cloneOf("cloud-image-template", types.VirtualMachineCloneSpec{PowerOn: true})
	disc := environmentDisc(b.drive(vm))
	b.equal([]any{disc.FileName, disc.Datastore != nil}, []any{"[LocalDS_0] web/_ovfenv-web.iso", true})
	b.equal(outcome(vm.PowerOff(ctx)), "")
	b.equal(environmentDisc(b.drive(vm)).Datastore == nil, true)
}

func TestALockedDiscWaitsForAnAnswer(t *testing.T) {
	b := newBench(t, options{})
	load := func(operation, file string, drive *types.VirtualCdrom) configSpec {
		iso := &types.VirtualCdromIsoBackingInfo{}
		iso.FileName, drive.Backing, drive.Connectable = file, iso, &types.VirtualDeviceConnectInfo{StartConnected: true, Connected: true}
		return changing(operation, "", drive)
	}
	vm := b.clone("web", ptr(load("add", "[LocalDS_0] a.iso", newCdrom(200).(*types.VirtualCdrom))), true)
	b.awaitStage("web", "ready")
	for _, step := range [][3]string{{"1", "GenericVmConfigFault", "a.iso"}, {"0", "", "b.iso"}} {
		change := ok(vm.Reconfigure(ctx, load("edit", "[LocalDS_0] b.iso", b.drive(vm))))
		for deadline := time.Now().Add(5 * time.Second); b.props(vm).Runtime.Question == nil && time.Now().Before(deadline); {
			time.Sleep(2 * time.Millisecond)
		}
		b.equal(outcome(vm.PowerOff(ctx)), "TaskInProgress")
		must(vm.Answer(ctx, b.props(vm).Runtime.Question.Id, step[0]))
		b.equal(outcome(change, nil), step[1])
		b.equal(b.drive(vm).Backing.(*types.VirtualCdromIsoBackingInfo).FileName, "[LocalDS_0] "+step[2])
	}
}

func TestEmptyingItsKeyDropsAnInheritedCustomization(t *testing.T) {
	b := newBench(t, options{})
	vm := b.cloneOf("pending-template", types.VirtualMachineCloneSpec{})
	spec := types.CustomizationSpec{
		Identity:      &types.CustomizationLinuxPrep{HostName: &types.CustomizationFixedName{Name: "mine"}},
		NicSettingMap: []types.CustomizationAdapterMapping{{Adapter: types.CustomizationIPSettings{Ip: &types.CustomizationDhcpIpGenerator{}}}},
	}
	b.equal(outcome(vm.Customize(ctx, spec)), "CustomizationPending")
	b.equal(outcome(vm.Reconfigure(ctx, configSpec{ExtraConfig: []types.BaseOptionValue{&types.OptionValue{Key: pendingKey, Value: ""}}})), "")
	b.equal(outcome(vm.Customize(ctx, spec)), "")
	b.equal(outcome(vm.PowerOn(ctx)), "")
	b.equal(b.awaitStage("web", "ready")["hostName"], "mine")
}

func TestABusyVMStartsAtTheThirdTry(t *testing.T) {
	b := newBench(t, options{})
	vm := b.cloneOf("busy-template", types.VirtualMachineCloneSpec{})
	for _, expected := range []string{"InvalidState", "InvalidState", ""} {
		b.equal(outcome(vm.PowerOn(ctx)), expected)
	}
}

func TestDRSLeavesAVMThatIsMovedBackUnlessItInsists(t *testing.T) {
	b := newBench(t, options{})
	busy := ok(object.NewSearchIndex(b.client).FindByInventoryPath(ctx, "DC0/host/DC0_C0/"+busyHost)).Reference()
	back := types.VirtualMachineRelocateSpec{Host: &busy}
	vm := b.cloneOf("linux-template", types.VirtualMachineCloneSpec{Location: back, PowerOn: true})
	b.equal(*b.props(vm).Runtime.Host == busy, false)
	for _, insists := range []bool{false, true} {
		b.post("/drs", fields{"insists": insists})
		b.equal(outcome(vm.Relocate(ctx, back, "")), "")
		b.equal(*b.props(vm).Runtime.Host == busy, !insists)
	}
}

func TestVSANTakesBothSpellingsAndReportsOne(t *testing.T) {
	b := newBench(t, options{})
	vm := b.clone("web", ptr(changing("add", "", diskAt(2, "[vsanDatastore] volumes/pv1.vmdk"))), false)
	reported := backingOf(disksOf(b.props(vm).Config)[2]).FileName
	b.equal(strings.Contains(reported, "volumes"), false)
	b.equal(outcome(vm.Reconfigure(ctx, changing("add", "", diskAt(3, reported)))), "InvalidDeviceSpec")
}

func TestAHeldCloneIsQueuedAndThenReportsProgress(t *testing.T) {
	b := newBench(t, options{})
	b.post("/faults", fields{"kind": hold, "method": "CloneVM_Task", "queued": true})
	started := ok(b.startClone("linux-template", "web", types.VirtualMachineCloneSpec{}))
	shown := func() []any {
		var task mo.Task
		must(started.Properties(ctx, started.Reference(), []string{"info"}, &task))
		return []any{task.Info.State, task.Info.Progress}
	}
	b.equal(shown(), []any{types.TaskInfoStateQueued, int32(0)})
	b.post("/tasks/progress", fields{"percent": 37})
	b.equal(shown(), []any{types.TaskInfoStateRunning, int32(37)})
	b.post("/tasks/release", nil)
	b.equal(outcome(started, nil), "")
}
