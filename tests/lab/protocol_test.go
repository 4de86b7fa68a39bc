package main

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func init() {
	onMethod("Datacenter", func(*call, mo.Reference, *types.Reload) (none, fault) { panic("on purpose") })
}

func TestAPanicIsAFault(t *testing.T) {
	b := newBench(t, options{})
	_, err := methods.Reload(ctx, b.client, &types.Reload{This: ref{Type: "Datacenter", Value: "datacenter-1"}})
	b.equal(faultName(err), "SystemError")
	// The simulator's own task panics on a datacenter that does not exist.
	b.equal(outcome(object.NewFileManager(b.client).DeleteDatastoreFile(ctx, "[LocalDS_0] x", object.NewDatacenter(b.client, rootVMs))), "SystemError")
	b.clone("web", nil, false)
}

func TestSessions(t *testing.T) {
	b := newBench(t, options{extraTags: 3})
	b.equal(faultName(b.login(b.connect(), "wrong")), "InvalidLogin")
	api := rest.NewClient(b.client)
	must(api.Login(ctx, url.UserPassword(b.lab.user(), password)))
	b.equal(len(ok(tags.NewManager(api).ListTags(ctx))), 3)
	collector := ok(property.DefaultCollector(b.client).Create(ctx))
	for i := range maxEventCollectors + 1 {
		_, err := methods.CreateCollectorForEvents(ctx, b.client, &types.CreateCollectorForEvents{This: *b.client.ServiceContent.EventManager})
		b.equal(err != nil, i == maxEventCollectors)
	}
	var open []sessionSummary
	b.control("GET", "/sessions", nil, &open)
	b.equal(len(open), 2)

	b.post("/sessions/expire", nil)
	var contents []types.ObjectContent
	must(property.DefaultCollector(b.client).RetrieveOne(ctx, rootVMs, []string{"name"}, &contents))
	b.equal(typeName(contents[0].MissingSet[0].Fault.Fault), "NotAuthenticated")
	_, err := tags.NewManager(api).ListTags(ctx)
	b.equal(rest.IsStatusError(err, http.StatusUnauthorized), true)
	must(b.login(b.client, password))
	b.equal(faultName(collector.Destroy(ctx)), "ManagedObjectNotFound")
	ok(methods.CreateCollectorForEvents(ctx, b.client, &types.CreateCollectorForEvents{This: *b.client.ServiceContent.EventManager}))
}

func TestRetrieval(t *testing.T) {
	b := newBench(t, options{extraVMs: 5})
	read := func(tolerant bool, path string, objects ...ref) (*types.RetrieveResult, string) {
		spec := types.PropertyFilterSpec{PropSet: []types.PropertySpec{{Type: "ManagedEntity", PathSet: []string{path}}}, ReportMissingObjectsInResults: &tolerant}
		for _, r := range objects {
			spec.ObjectSet = append(spec.ObjectSet, types.ObjectSpec{Obj: r})
		}
		response, err := methods.RetrievePropertiesEx(ctx, b.client, &types.RetrievePropertiesEx{This: b.client.ServiceContent.PropertyCollector, SpecSet: []types.PropertyFilterSpec{spec}})
		return valueOf(response).Returnval, faultName(err)
	}
	gone, cluster := ref{Type: "VirtualMachine", Value: "vm-0"}, ref{Type: "ComputeResource", Value: "domain-c28"}
	_, f := read(false, "name", gone, cluster)
	b.equal(f, "ManagedObjectNotFound")
	_, f = read(false, "nmae", cluster)
	b.equal(f, "InvalidProperty")
	b.post("/faults", fields{"kind": "forbid", "object": "extra-4"})
	result, _ := read(true, "name", gone, cluster, b.vm("extra-4").Reference())
	b.equal([]any{len(result.Objects), result.Objects[0].PropSet[0].Val, typeName(result.Objects[1].MissingSet[0].Fault.Fault)}, []any{2, "DC0_C0", "NoPermission"})
	b.post("/paging", fields{"size": 1})
	result, _ = read(false, "name", cluster, rootVMs)
	b.equal(len(result.Objects) == 1 && result.Token != "", true)
}

func TestUpdatesFollowAListView(t *testing.T) {
	b := newBench(t, options{})
	vm, list := b.clone("web", nil, false), ok(view.NewManager(b.client).CreateListView(ctx, nil))
	collector := ok(property.DefaultCollector(b.client).Create(ctx))
	ok(collector.CreateFilter(ctx, types.CreateFilter{Spec: types.PropertyFilterSpec{
		ObjectSet: []types.ObjectSpec{{Obj: list.Reference(), Skip: ptr(true), SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: "ListView", Path: "view"}}}},
		PropSet:   []types.PropertySpec{{Type: "VirtualMachine", PathSet: []string{"config.hardware.numCPU", "runtime.powerState"}}},
	}}))
	next := func(version string, meanwhile func()) (string, types.ObjectUpdate) {
		done := make(chan struct{})
		go func() { meanwhile(); close(done) }()
		set := ok(methods.WaitForUpdatesEx(ctx, b.client, &types.WaitForUpdatesEx{This: collector.Reference(), Version: version})).Returnval
		<-done
		return set.Version, set.FilterSet[0].ObjectSet[0]
	}
	first, update := next("", func() { ok(list.Add(ctx, []ref{vm.Reference()})) })
	b.equal([]any{update.Kind, len(update.ChangeSet)}, []any{types.ObjectUpdateKindEnter, 2})
	second, update := next(first, func() { outcome(vm.Reconfigure(ctx, configSpec{NumCPUs: 4})) })
	b.equal(update.ChangeSet, []types.PropertyChange{{Name: "config.hardware.numCPU", Op: "assign", Val: int32(4)}})
	_, repeated := next(first, func() {})
	b.equal(repeated, update)
	_, update = next(second, func() { outcome(vm.Destroy(ctx)) })
	b.equal(update.Kind, types.ObjectUpdateKindLeave)
}

func TestInjectedFaults(t *testing.T) {
	b := newBench(t, options{})
	for kind, takesEffect := range map[string]bool{resetBefore: false, unavailable: false, lostReply: true, soapFault: false, taskError: false} {
		b.post("/faults", fields{"kind": kind, "method": "CloneVM_Task", "fault": "TaskInProgress"})
		b.equal(outcome(b.startClone("linux-template", kind, types.VirtualMachineCloneSpec{})) == "", false)
		b.awaitTasks()
		b.equal(b.vm(kind) != nil, takesEffect)
	}
	b.equal(b.control("POST", "/faults", fields{"kind": "fault", "fault": "NoSuchFault"}, nil), http.StatusBadRequest)

	b.control("DELETE", "/requests", nil, nil)
	b.post("/faults", fields{"kind": expireSession, "nth": 2})
	for _, want := range []string{"", "NotAuthenticated"} {
		_, err := methods.GetCurrentTime(ctx, b.client)
		b.equal(faultName(err), want)
	}
	var logged []requestEntry
	b.control("GET", "/requests", nil, &logged)
	b.equal([]any{len(logged), logged[1].Method, logged[1].Protocol, logged[1].Injected}, []any{2, "CurrentTime", "soap", expireSession})
}

func TestAHeldCloneIsCancelledOrReleased(t *testing.T) {
	b := newBench(t, options{})
	b.post("/faults", fields{"kind": hold, "method": "CloneVM_Task", "count": 2})
	cancelled := ok(b.startClone("linux-template", "cancelled", types.VirtualMachineCloneSpec{}))
	released := ok(b.startClone("linux-template", "released", types.VirtualMachineCloneSpec{}))
	b.equal(b.props(b.vm("linux-template")).RecentTask, []ref{cancelled.Reference(), released.Reference()})
	must(cancelled.Cancel(ctx))
	b.equal(b.vm("released") == nil, true)
	b.post("/tasks/release", nil)
	b.equal([]string{outcome(cancelled, nil), outcome(released, nil)}, []string{"RequestCanceled", ""})
	b.equal([]any{b.vm("cancelled") == nil, len(b.disks("cancelled")), b.vm("released") == nil}, []any{true, 0, false})
}
