package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vmware/govmomi/object"
	sessionapi "github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/task"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

type (
	configSpec = types.VirtualMachineConfigSpec
	fields     = map[string]any
)

var (
	ctx         = context.Background()
	clusterPool = ref{Type: "ResourcePool", Value: "resgroup-27"}
	secondStore = ref{Type: "Datastore", Value: "datastore-61"}
	rootVMs     = ref{Type: "Folder", Value: "group-2"}
)

// A bench is a lab and a logged-in govmomi client, which talks to it over the network.
type bench struct {
	*testing.T
	lab    *lab
	client *vim25.Client
}

func newBench(t *testing.T, o options) *bench {
	o.listen, o.vsphere = "127.0.0.1:0", cmp.Or(o.vsphere, 8)
	l := ok(start(o))
	t.Cleanup(l.close)
	b := &bench{T: t, lab: l}
	b.client = b.connect()
	must(b.login(b.client, password))
	b.post("/guest", fields{"step": "1ms"})
	return b
}

func ok[T any](value T, err error) T {
	must(err)
	return value
}

func (b *bench) connect() *vim25.Client {
	transport := soap.NewClient(ok(soap.ParseURL(b.lab.address)), true)
	transport.UserAgent = "test"
	return ok(vim25.NewClient(ctx, transport))
}

func (b *bench) login(client *vim25.Client, secret string) error {
	return sessionapi.NewManager(client).Login(ctx, url.UserPassword(b.lab.user(), secret))
}

func (b *bench) control(method, path string, body, result any) int {
	request := ok(http.NewRequest(method, b.lab.controlURL+path, bytes.NewReader(ok(json.Marshal(body)))))
	response := ok(http.DefaultClient.Do(request))
	defer response.Body.Close()
	if result != nil {
		must(json.NewDecoder(response.Body).Decode(result))
	}
	return response.StatusCode
}

func (b *bench) post(path string, body any) {
	b.Helper()
	var reply fields
	if b.control("POST", path, body, &reply) != http.StatusOK {
		b.Fatal(reply)
	}
}

func (b *bench) equal(got, want any) {
	b.Helper()
	if !reflect.DeepEqual(got, want) {
		b.Fatalf("got %#v, want %#v", got, want)
	}
}

func faultName(err error) string {
	switch failure, isTask := err.(task.Error); {
	case err == nil:
		return ""
	case isTask:
		return typeName(failure.Fault())
	case soap.IsSoapFault(err):
		return typeName(soap.ToSoapFault(err).VimFault())
	case soap.IsVimFault(err):
		return typeName(soap.ToVimFault(err))
	}
	return err.Error()
}

// outcome waits for a task, and returns the name of its fault or "".
func outcome(t *object.Task, err error) string {
	if err == nil {
		err = t.Wait(ctx)
	}
	return faultName(err)
}

func (b *bench) vm(path string) *object.VirtualMachine {
	vm, _ := ok(object.NewSearchIndex(b.client).FindByInventoryPath(ctx, b.lab.site().datacenter.Name+"/vm/"+path)).(*object.VirtualMachine)
	return vm
}

func (b *bench) props(vm *object.VirtualMachine) (props mo.VirtualMachine) {
	must(vm.Properties(ctx, vm.Reference(), nil, &props))
	return props
}

func (b *bench) startClone(source, name string, spec types.VirtualMachineCloneSpec) (*object.Task, error) {
	spec.Location.Pool = &clusterPool
	return b.vm(source).Clone(ctx, object.NewFolder(b.client, rootVMs), name, spec)
}

func (b *bench) clone(name string, config *configSpec, powerOn bool) *object.VirtualMachine {
	b.Helper()
	b.equal(outcome(b.startClone("linux-template", name, types.VirtualMachineCloneSpec{Config: config, PowerOn: powerOn})), "")
	return b.vm(name)
}

func changing(operation, fileOperation string, d device) configSpec {
	return configSpec{DeviceChange: []types.BaseVirtualDeviceConfigSpec{&types.VirtualDeviceConfigSpec{
		Operation: types.VirtualDeviceConfigSpecOperation(operation), FileOperation: types.VirtualDeviceConfigSpecFileOperation(fileOperation), Device: d,
	}}}
}

func diskAt(unit int32, file string) *types.VirtualDisk {
	disk := newDisk(unit, 1)
	disk.ControllerKey, backingOf(disk).FileName = 1000, file
	return disk
}

// disks lists the disk descriptors whose names contain the text.
func (b *bench) disks(text string) (names []string) {
	var files []string
	b.control("GET", "/files", nil, &files)
	for _, file := range files {
		if strings.Contains(file, text) && strings.HasSuffix(file, ".vmdk") && !strings.HasSuffix(file, "-flat.vmdk") {
			names = append(names, file)
		}
	}
	return names
}

func (b *bench) awaitStage(name, stage string) (report fields) {
	b.Helper()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if b.control("GET", "/vms/"+name, nil, &report); report["stage"] == stage {
			return report
		}
	}
	b.Fatalf("%s is at %v, not %s", name, report["stage"], stage)
	return nil
}

// send posts a raw SOAP envelope, for what govmomi cannot express, and returns the reply's status.
func (b *bench) send(envelope string) int {
	response := ok(b.client.Client.Client.Post(b.client.URL().String(), "text/xml", strings.NewReader(envelope)))
	defer response.Body.Close()
	return response.StatusCode
}

func (b *bench) awaitTasks() {
	for running := []any{nil}; len(running) > 0; time.Sleep(time.Millisecond) {
		b.control("GET", "/tasks", nil, &running)
	}
}
