"""What is particular to VMware Tools."""

import pytest

from guests import ToolsGuest
from harness import Failed, wait_until


@pytest.mark.parametrize(
    "fault", [{"kind": "fault", "fault": "GuestOperationsUnavailable"}, {"kind": "reset"}]
)
def test_case_41_a_poll_is_retried(tools, lab, run, fault):
    lab.fault(method="ListProcessesInGuest", count=2, **fault)
    assert run(tools, "echo ran | tee -a runs").outputs["stdout"] == "ran"
    assert lab.faults_fired() == 2 and len(lab.requests().of("StartProgramInGuest")) == 1
    assert (tools.home / "runs").read_text() == "ran\n"


def test_case_41_a_start_is_never_retried(tools, lab, run):
    lab.fault("lost-reply", method="StartProgramInGuest")
    with pytest.raises(Failed, match="outcome is unknown"):
        run(tools, "true")
    assert len(lab.requests().of("StartProgramInGuest")) == 1


def test_no_script_or_variable_passes_through_vsphere_calls(tools, lab, run):
    run(tools, "echo private-script", environment={"A": "private-value"})
    assert not any("private-" in call.body for call in lab.requests() if call.protocol == "soap")


def test_it_waits_for_the_vm_and_its_tools(tools, lab, run, engine):
    lab.wait(lab.vm(tools.uuid).PowerOffVM_Task())
    tools.start_tools(down=True)
    running = engine.start(run, tools, "echo up")
    engine.wait_for_status("the VM is poweredOff")
    lab.wait(lab.vm(tools.uuid).PowerOnVM_Task())
    engine.wait_for_status("GuestOperationsUnavailable")
    tools.start_tools()
    assert running.result().outputs["stdout"] == "up"


def test_a_wrong_password_is_not_tried_in_quick_succession(tools, lab, run):
    with pytest.raises(Failed, match="rejected the password"):
        run(tools, "true", {"password": "wrong"}, timeout=3)
    assert len(lab.requests().of("ValidateCredentialsInGuest")) == 1


def test_a_missing_privilege_is_named_at_once(tools, lab, run):
    privilege = "VirtualMachine.GuestOperations.Execute"
    lab.fault("fault", method="StartProgramInGuest", fault="NoPermission", privilege=privilege)
    with pytest.raises(Failed, match=privilege):
        run(tools, "true")


def test_case_27_transfer_urls_of_a_standalone_host(start_lab, start_guest, new_engine):
    lab = start_lab("-esxi", "-guest-operations")
    running = next(vm for vm in lab.control("GET", "/vms") if vm["powerState"] == "poweredOn")
    guest = start_guest(ToolsGuest, lab, name=running["name"])
    inputs = {"connection": guest.connection(), "create": "echo hello", "timeout": 60}
    assert new_engine(lab).create("Command", inputs).outputs["stdout"] == "hello"


@pytest.mark.parametrize(("target", "message"), [("0", "outcome is unknown"), ("$$", "code 137")])
def test_case_118_a_killed_script_is_no_success(tools, run, target, message):
    # Tools gives each program a process group of its own, which is what 0 names.
    with pytest.raises(Failed, match=message):
        run(tools, f"echo half; kill -KILL {target}; echo whole")


def test_case_118_the_exit_code_outlasts_a_restart_of_tools(tools, lab, run, engine):
    script = "touch started; until [ -e go ]; do sleep 0.1; done; echo done; exit 4"
    running = engine.start(run, tools, script, successExitCodes=[4])
    wait_until(lambda: (tools.home / "started").exists() and lab.requests().of("ListFilesInGuest"))
    tools.start_tools(down=True)
    (tools.home / "go").touch()
    wait_until(lambda: not tools.processes())
    tools.start_tools()
    assert running.result().outputs["stdout"] == "done"


def test_case_126_slow_calls_leave_nothing_behind(tools, lab, run, engine):
    tools.start_tools(call_seconds=1.8)
    running = engine.start(run, tools, "touch started; sleep 600")
    wait_until(lambda: (tools.home / "started").exists(), "the script to start", 60)
    # Until the start is answered, there is no process id to stop.
    wait_until(lambda: lab.requests().of("ListProcessesInGuest"))
    engine.cancel()
    with pytest.raises(Failed, match="cancelled while running the script"):
        running.result()
    assert not tools.processes() and not list((tools.root / "tmp").iterdir())


def test_case_126_a_windows_script_starts_at_home(start_guest, lab, run):
    guest = start_guest(ToolsGuest, lab, windows=True)
    assert run(guest, '"$PWD"').outputs["stdout"] == str(guest.home)
