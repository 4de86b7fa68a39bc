package main

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/vmware/govmomi/vim25/types"
)

// A question stops a task, and blocks its VM, until AnswerVM. Source: API reference, VirtualMachineQuestionInfo;
// the Terraform provider's change 920 for the locked disc; vm-operator's change 1832 for the timeout.

// questionTime is how long vCenter waits before it declines. A real one waits for minutes.
const questionTime = 15 * time.Second

type question struct {
	message, text string
	choices       []string
	// refusal is the choice that fails the task.
	refusal int
}

var (
	lockedDisc = question{
		"msg.cdromdisconnect.locked", "The guest operating system has locked the CD-ROM door. Disconnect anyway and override the lock?",
		[]string{"button.yes", "button.no"}, 1,
	}
	movedOrCopied = question{
		"msg.uuid.altered", "This virtual machine might have been moved or copied.",
		[]string{"button.uuid.cancel", "button.uuid.movedTheVM", "button.uuid.copiedTheVM"}, 0,
	}
)

// movedVMs holds the names of the VMs that ask at their next power-on.
type movedVMs map[string]bool

func init() {
	onMethod("VirtualMachine", answerVM)
	onControl("POST /question", func(l *lab, _ *http.Request, body struct{ VM string }) (any, error) {
		table[movedVMs](l)[body.VM] = true
		return nil, nil
	})
}

// questionFor returns what the request makes its VM ask, or nil.
func (c *call) questionFor(vm *machine) *question {
	switch r := c.request.(type) {
	case *types.PowerOnVM_Task:
		if name := unescapeName(vm.Name); table[movedVMs](c.lab)[name] {
			delete(table[movedVMs](c.lab), name)
			return &movedOrCopied
		}
	case *types.ReconfigVM_Task:
		isCurrent := r.Spec.ChangeVersion == "" || r.Spec.ChangeVersion == vm.Config.ChangeVersion
		ejects := func(change types.BaseVirtualDeviceConfigSpec) bool {
			return ejectsLockedDisc(vm, change.GetVirtualDeviceConfigSpec())
		}
		if isCurrent && slices.ContainsFunc(r.Spec.DeviceChange, ejects) {
			return &lockedDisc
		}
	}
	return nil
}

// ejectsLockedDisc takes a running Linux guest to have mounted, and so locked, each disc but the OVF environment.
func ejectsLockedDisc(vm *machine, change *types.VirtualDeviceConfigSpec) bool {
	wanted, ok := change.Device.(*types.VirtualCdrom)
	if !ok || change.Operation == "add" || !toolsRunning(vm) || isWindows(vm.Config) {
		return false
	}
	drive, ok := deviceByKey(vm.Config, wanted.Key).(*types.VirtualCdrom)
	if !ok || !drive.Connectable.Connected || environmentDisc(drive) != nil {
		return false
	}
	disc, isLoaded := drive.Backing.(*types.VirtualCdromIsoBackingInfo)
	next, isISO := wanted.Backing.(*types.VirtualCdromIsoBackingInfo)
	keepsDisc := isLoaded && (wanted.Backing == nil || isISO && next.FileName == disc.FileName)
	staysConnected := wanted.Connectable == nil || wanted.Connectable.Connected
	return isLoaded && (change.Operation == "remove" || !keepsDisc || !staysConnected)
}

// ask tells whether the task has to wait for an answer.
func (r *runningTask) ask() bool {
	vm, isVM := r.call.object.(*machine)
	if !isVM || r.asked != nil {
		return isVM && vm.Runtime.Question != nil
	}
	if r.asked = r.call.questionFor(vm); r.asked == nil {
		return false
	}
	info := &types.VirtualMachineQuestionInfo{
		Id: "question-" + r.task.Self.Value, Text: r.asked.text, Message: []types.VirtualMachineMessage{{Id: r.asked.message, Text: r.asked.text}},
	}
	for i, label := range r.asked.choices {
		info.Choice.ChoiceInfo = append(info.Choice.ChoiceInfo, &types.ElementDescription{Key: strconv.Itoa(i), Description: types.Description{Label: label, Summary: label}})
	}
	info.Choice.DefaultIndex = int32(len(r.asked.choices) - 1)
	vm.Runtime.Question = info
	r.call.after(questionTime, func() {
		if vm.Runtime.Question == info {
			r.resume(vm, r.asked.refusal)
		}
	})
	return true
}

func (r *runningTask) resume(vm *machine, choice int) {
	vm.Runtime.Question = nil
	if choice == r.asked.refusal {
		r.end(nil, explain(&types.GenericVmConfigFault{Reason: r.asked.message}, "The question was declined: %s", r.asked.text))
	} else {
		r.finish()
	}
}

func answerVM(c *call, vm *machine, r *types.AnswerVM) (none, fault) {
	if vm.Runtime.Question == nil || vm.Runtime.Question.Id != r.QuestionId {
		return nil, &types.ConcurrentAccess{}
	}
	for _, running := range table[runningTasks](c.lab) {
		if running.asked != nil && running.call.this == vm.Self {
			choice, err := strconv.Atoi(r.AnswerChoice)
			if err != nil || choice < 0 || choice >= len(running.asked.choices) {
				return nil, invalidArgument("answerChoice")
			}
			running.resume(vm, choice)
			break
		}
	}
	return nil, nil
}
