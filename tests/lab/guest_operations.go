package main

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Programs in a guest, through VMware Tools. They really run, on this machine, so a VM has them only
// after a test has given it a system. Source: API reference, GuestAuthManager and GuestProcessManager.

type guestSystem struct {
	VM       string `json:"vm"`
	User     string `json:"user"`
	Password string `json:"password"`
	// Environment needs HOME and TMPDIR. File operations reach only what is under TMPDIR.
	Environment map[string]string `json:"environment"`
	// Down is a guest whose Tools does not answer.
	Down bool `json:"down"`
	// CallSeconds is how long each operation takes.
	CallSeconds float64 `json:"callSeconds"`

	windows   bool
	processes []*types.GuestProcessInfo
}

// guestSystems holds systems by VM name.
type guestSystems map[string]*guestSystem

const comSpec = `C:\Windows\system32\cmd.exe`

func init() {
	onControl("POST /guest/system", func(l *lab, _ *http.Request, system guestSystem) (any, error) {
		if !l.guestOperations {
			return nil, errors.New("this runs programs on this machine: start the lab with -guest-operations")
		}
		if system.Environment["HOME"] == "" || system.Environment["TMPDIR"] == "" {
			return nil, errors.New("environment needs HOME and TMPDIR")
		}
		table[guestSystems](l)[system.VM] = &system
		return nil, nil
	})
	onStart(func(l *lab) error {
		auth := &mo.GuestAuthManager{Self: ref{Type: "GuestAuthManager", Value: "guestOperationsAuthManager"}}
		l.objects.Put(auth)
		find[*mo.GuestOperationsManager](l, *l.content().GuestOperationsManager).AuthManager = &auth.Self
		return nil
	})
	onMethod("GuestAuthManager", func(c *call, _ mo.Reference, r *types.ValidateCredentialsInGuest) (none, fault) {
		_, err := c.enterGuest(r.Vm, r.Auth)
		return nil, err
	})
	onMethod("GuestProcessManager", startProgram)
	onMethod("GuestProcessManager", listProcesses)
	onMethod("GuestProcessManager", readEnvironment)
}

func (l *lab) enterGuest(r ref, auth types.BaseGuestAuthentication) (*guestSystem, fault) {
	vm, err := need[*machine](l, r)
	if err != nil {
		return nil, err
	}
	if power := vm.Runtime.PowerState; power != "poweredOn" {
		return nil, &types.InvalidPowerState{RequestedState: "poweredOn", ExistingState: power}
	}
	system := table[guestSystems](l)[unescapeName(vm.Name)]
	if system == nil || system.Down || !toolsRunning(vm) {
		return nil, explain(&types.GuestOperationsUnavailable{}, "The guest operations agent could not be contacted.")
	}
	time.Sleep(time.Duration(system.CallSeconds * float64(time.Second)))
	login, ok := auth.(*types.NamePasswordAuthentication)
	if !ok || login.Username != system.User || login.Password != system.Password {
		return nil, explain(&types.InvalidGuestLogin{}, "Failed to authenticate with the guest operating system using the supplied credentials.")
	}
	system.windows = vm.Guest.GuestFamily == "windowsGuest"
	return system, nil
}

func (s *guestSystem) variables() []string {
	var variables []string
	for name, value := range s.Environment {
		variables = append(variables, name+"="+value)
	}
	if s.windows {
		variables = append(variables, "ComSpec="+comSpec, "USERPROFILE="+strings.ReplaceAll(s.Environment["HOME"], "/", `\`))
	}
	return variables
}

// local turns a Windows guest's path or command into this machine's.
func (s *guestSystem) local(text string) string {
	if s.windows {
		return strings.ReplaceAll(text, `\`, "/")
	}
	return text
}

// shellLine is what sh must run. Tools hands a POSIX guest's arguments to a shell. Of Windows
// programs there is only cmd.exe, and only as far as sh reads a line in the same way.
func (s *guestSystem) shellLine(spec *types.GuestProgramSpec) (line string, found bool) {
	if !s.windows {
		return fmt.Sprintf(`exec "%s" %s`, spec.ProgramPath, spec.Arguments), strings.HasPrefix(spec.ProgramPath, "/")
	}
	line, found = strings.CutPrefix(spec.Arguments, `/d /s /c "`)
	return s.local(strings.TrimSuffix(line, `"`)), found && strings.EqualFold(spec.ProgramPath, comSpec) && len(line) <= 8191
}

func startProgram(c *call, _ mo.Reference, r *types.StartProgramInGuest) (int64, fault) {
	system, err := c.enterGuest(r.Vm, r.Auth)
	if err != nil {
		return 0, err
	}
	spec := r.Spec.GetGuestProgramSpec()
	line, found := system.shellLine(spec)
	command := exec.Command("/bin/sh", "-c", line)
	command.Dir, command.Env = system.Environment["HOME"], system.variables()
	if spec.WorkingDirectory != "" {
		command.Dir = system.local(spec.WorkingDirectory)
	} else if system.windows {
		// The reference promises the home folder only for Linux.
		command.Dir = system.Environment["TMPDIR"]
	}
	if len(spec.EnvVariables) > 0 {
		command.Env = spec.EnvVariables
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !found || command.Start() != nil {
		return 0, missingGuestFile(spec.ProgramPath)
	}
	process := &types.GuestProcessInfo{
		Name: spec.ProgramPath, Pid: int64(command.Process.Pid), Owner: system.User,
		CmdLine: fmt.Sprintf(`"%s" %s`, spec.ProgramPath, spec.Arguments), StartTime: now(),
	}
	system.processes = append(system.processes, process)
	go func(l *lab, windows bool) {
		_ = command.Wait()
		code := command.ProcessState.ExitCode()
		if code < 0 && !windows {
			// open-vm-tools reports 0 for a process that a signal ended.
			code = 0
		}
		l.change(func() { process.EndTime, process.ExitCode = ptr(now()), int32(code) })
	}(c.lab, system.windows)
	return process.Pid, nil
}

// processInfo differs from govmomi's type in reporting an exit code of 0.
type processInfo struct {
	types.GuestProcessInfo
	ExitCode *int32 `xml:"exitCode"`
}

func listProcesses(c *call, _ mo.Reference, r *types.ListProcessesInGuest) ([]processInfo, fault) {
	system, err := c.enterGuest(r.Vm, r.Auth)
	if err != nil {
		return nil, err
	}
	var listed []processInfo
	for _, process := range system.processes {
		if len(r.Pids) == 0 || slices.Contains(r.Pids, process.Pid) {
			info := processInfo{GuestProcessInfo: *process}
			if process.EndTime != nil {
				info.ExitCode = ptr(process.ExitCode)
			}
			listed = append(listed, info)
		}
	}
	return listed, nil
}

func readEnvironment(c *call, _ mo.Reference, r *types.ReadEnvironmentVariableInGuest) ([]string, fault) {
	system, err := c.enterGuest(r.Vm, r.Auth)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(system.variables(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return len(r.Names) > 0 && !slices.Contains(r.Names, name)
	}), nil
}
