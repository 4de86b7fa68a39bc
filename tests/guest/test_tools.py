"""What is particular to VMware Tools."""

import pytest

from guests import ToolsGuest
from harness import Failed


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
