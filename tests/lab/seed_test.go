package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
)

// recordedVMs returns the outputs of the VM in each stack that the bridged provider wrote, by folder.
func recordedVMs(t *testing.T) map[string]fields {
	vms := map[string]fields{}
	for _, path := range ok(filepath.Glob("../migration/bridged/vm-*/state.json")) {
		var state struct {
			Deployment struct {
				Resources []struct {
					Type    string
					Outputs fields
				}
			}
		}
		must(json.Unmarshal(ok(os.ReadFile(path)), &state))
		for _, resource := range state.Deployment.Resources {
			if strings.HasSuffix(resource.Type, ":VirtualMachine") {
				vms[filepath.Dir(path)] = resource.Outputs
			}
		}
	}
	if len(vms) == 0 {
		t.Fatal("no recorded stack has a VM")
	}
	return vms
}

func TestSeedingReproducesARecordedVM(t *testing.T) {
	for _, outputs := range recordedVMs(t) {
		b := newBench(t, options{})
		b.post("/seed-vm", outputs)
		var report fields
		b.control("GET", "/vms/"+outputs["uuid"].(string), nil, &report)
		for ours, theirs := range map[string]string{"moid": "moid", "pool": "resourcePoolId", "host": "hostSystemId", "memory": "memory", "ipAddress": "defaultIpAddress"} {
			b.equal(report[ours], outputs[theirs])
		}
		for _, same := range [][4]string{{"disks", "uuid", "disks", "uuid"}, {"disks", "key", "disks", "key"}, {"nics", "key", "networkInterfaces", "key"}, {"nics", "mac", "networkInterfaces", "macAddress"}} {
			b.equal(report[same[0]].([]any)[0].(fields)[same[1]], outputs[same[2]].([]any)[0].(fields)[same[3]])
		}
	}
}

// The lab must not refuse what the bridged provider sends to real servers.
func TestTheBridgedProvidersRequestsSucceed(t *testing.T) {
	for folder, outputs := range recordedVMs(t) {
		b := newBench(t, options{})
		source := map[bool]string{false: "linux-template", true: "Templates/Windows Server/windows-template"}[strings.HasSuffix(folder, "windows")]
		var requests []string
		must(json.Unmarshal(ok(os.ReadFile(filepath.Join(folder, "requests.json"))), &requests))
		b.equal(outcome(b.startClone(source, outputs["name"].(string), types.VirtualMachineCloneSpec{})), "")
		vm := b.vm(outputs["name"].(string))
		for _, request := range requests[1:] {
			b.equal(b.send(strings.ReplaceAll(request, ">"+outputs["moid"].(string)+"<", ">"+vm.Reference().Value+"<")), 200)
			b.awaitTasks()
		}
		tasks := b.props(vm).RecentTask
		b.equal(len(tasks), len(requests)-1)
		for _, task := range tasks {
			if err := object.NewTask(b.client, task).Wait(ctx); err != nil {
				t.Errorf("%s: %v", folder, err)
			}
		}
	}
}
