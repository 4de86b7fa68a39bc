package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/event"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
)

func linuxCustomization(name string, ip types.BaseCustomizationIpGenerator) types.CustomizationSpec {
	adapter := types.CustomizationIPSettings{Ip: ip, SubnetMask: "255.255.255.0", Gateway: []string{"10.1.2.1"}}
	return types.CustomizationSpec{
		Identity:      &types.CustomizationLinuxPrep{HostName: &types.CustomizationFixedName{Name: name}},
		NicSettingMap: []types.CustomizationAdapterMapping{{Adapter: adapter}},
	}
}

func (b *bench) bootCustomized(name string) *object.VirtualMachine {
	vm := b.clone(name, nil, false)
	b.equal(outcome(vm.Customize(ctx, linuxCustomization(name, &types.CustomizationFixedIp{IpAddress: "10.1.2.3"}))), "")
	b.equal(outcome(vm.PowerOn(ctx)), "")
	return vm
}

func (b *bench) events(vm *object.VirtualMachine, kinds ...string) (names []string) {
	filter := types.EventFilterSpec{Entity: &types.EventFilterSpecByEntity{Entity: vm.Reference(), Recursion: "self"}, EventTypeId: kinds}
	for _, e := range slices.Backward(ok(event.NewManager(b.client).QueryEvents(ctx, filter))) {
		names = append(names, typeName(e))
	}
	return names
}

func TestTheCustomizationStory(t *testing.T) {
	b := newBench(t, options{})
	b.post("/guest", fields{"holdAt": "booting"})
	vm := b.bootCustomized("web")
	for _, step := range []struct {
		stage, address, status string
		events                 int
	}{
		{"old-address", templateAddress, "SUCCEEDED", 0}, {"started", "", "RUNNING", 1}, {"link-local", "169.254.", "RUNNING", 1},
		{"passing-lease", "10.99.", "RUNNING", 1}, {"no-address", "", "RUNNING", 1}, {"customized", "", "SUCCEEDED", 2},
		{"address", "10.1.2.3", "SUCCEEDED", 2}, {"ready", "10.1.2.3", "SUCCEEDED", 2},
	} {
		b.post("/guest", fields{"holdAt": step.stage, "step": "1ms"})
		b.awaitStage("web", step.stage)
		guest := b.props(vm).Guest
		b.equal(strings.HasPrefix(guest.IpAddress, step.address) && (guest.IpAddress == "") == (step.address == ""), true)
		b.equal(guest.CustomizationInfo.CustomizationStatus, "TOOLSDEPLOYPKG_"+step.status)
		b.equal(len(b.events(vm, "CustomizationEvent")), step.events)
		b.equal(guest.IpStack == nil, step.stage == "address")
	}
	guest := b.props(vm).Guest
	routes := guest.IpStack[0].IpRouteConfig.IpRoute
	b.equal([]any{guest.HostName, guest.Net[0].IpConfig.IpAddress[0].PrefixLength, routes[len(routes)-1].Gateway.IpAddress}, []any{"web", int32(24), "10.1.2.1"})
}

func TestGuestsThatGoWrong(t *testing.T) {
	b := newBench(t, options{noCustomizationInfo: true})
	for story, want := range map[string]struct {
		stage  string
		events []string
	}{
		"fail":        {"ready", []string{"CustomizationStartedEvent", "CustomizationUnknownFailure"}},
		"never-start": {"old-address", nil},
		"never-end":   {"passing-lease", []string{"CustomizationStartedEvent"}},
		"no-tools":    {"booting", nil},
		"no-address":  {"customized", []string{"CustomizationStartedEvent", "CustomizationSucceeded"}},
	} {
		b.post("/guest", fields{"vm": story, "story": story, "step": "1ms", "buryEvents": 20})
		vm := b.bootCustomized(story)
		b.awaitStage(story, want.stage)
		b.equal(b.events(vm, "CustomizationEvent"), want.events)
		b.equal(b.props(vm).Guest.CustomizationInfo == nil, true)
	}
	b.equal(len(b.events(b.vm("fail"), "VmAcquiredTicketEvent")), 20)
	b.equal(faultName(b.vm("no-tools").ShutdownGuest(ctx)), "ToolsUnavailable")
	b.post("/guest", fields{"vm": "never-end", "step": "1ms"})
	b.equal(b.awaitStage("never-end", "ready")["ipAddress"], "10.1.2.3")
	must(b.vm("never-end").ShutdownGuest(ctx))
	b.equal(b.awaitStage("never-end", "off")["powerState"], "poweredOff")
}

func TestCustomizeValidates(t *testing.T) {
	b := newBench(t, options{})
	vm, dhcp := b.clone("web", nil, false), &types.CustomizationDhcpIpGenerator{}
	noNICs := linuxCustomization("web", dhcp)
	noNICs.NicSettingMap = nil
	b.equal(outcome(vm.Customize(ctx, noNICs)), "NicSettingMismatch")
	b.equal(outcome(vm.Customize(ctx, linuxCustomization("web_1", dhcp))), "InvalidArgument")
	b.equal(outcome(vm.Customize(ctx, linuxCustomization("web", &types.CustomizationFixedIp{IpAddress: "10.1.2"}))), "InvalidArgument")
	b.equal(outcome(vm.Customize(ctx, linuxCustomization("web", dhcp))), "")
	b.equal(outcome(vm.PowerOn(ctx)), "")
	b.equal(strings.HasPrefix(b.awaitStage("web", "ready")["ipAddress"].(string), finalLeases), true)
}

func TestAGuestNoticesAHotAddedNIC(t *testing.T) {
	b := newBench(t, options{})
	vm := b.vm("DC0_H0_VM0")
	b.equal(outcome(vm.Reconfigure(ctx, changing("add", "", newNIC(&types.VirtualVmxnet3{}, standardNetwork("VM Network"))))), "")
	b.equal(len(b.props(vm).Guest.Net[1].IpAddress), 2)
}
