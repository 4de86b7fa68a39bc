"""Guests that go silent, flood, drop connections and restart; and Ctrl-C."""

import random

import pytest

from guests import WinRmGuest
from harness import Asset, Failed, wait_until

EVERY_GUEST = pytest.mark.parametrize("guest", ["ssh", "busybox", "winrm", "tools"], indirect=True)


def script(guest, sh):
    return f"sh -c '{sh}'" if isinstance(guest, WinRmGuest) else sh


def runs(guest):
    log = guest.home / "runs"
    return len(log.read_text().split()) if log.exists() else 0


@pytest.fixture
def big_copy(tmp_path):
    def inputs(guest, timeout):
        (guest.home / "file").write_text("old")
        (tmp_path / "new").write_bytes(random.Random(0).randbytes(400_000))
        source = Asset(path=tmp_path / "new")
        inputs = {"connection": guest.connection(), "source": source, "remotePath": "file"}
        return inputs | {"timeout": timeout}

    return inputs


@EVERY_GUEST
def test_cancel_stops_the_script_and_records_nothing(guest, run, engine):
    running = engine.start(run, guest, script(guest, "echo x >>runs; sleep 600; echo x >>runs"))
    wait_until(lambda: runs(guest))
    engine.cancel()
    # The framework would abandon the operation with a bare "cancelled".
    with pytest.raises(Failed, match="cancelled while running the script") as error:
        running.result()
    wait_until(lambda: not guest.processes(), "the script to end", 10)
    assert error.value.partial is None and runs(guest) == 1
    assert not isinstance(guest, WinRmGuest) or not guest.shells.open


@pytest.mark.parametrize("endless", ["while :; do echo tick; sleep 0.1; done", "yes tick >&2"])
def test_output_does_not_extend_the_deadline(ssh, run, endless):
    with pytest.raises(Failed, match=r"(?s)timed out after 3 s.*tick"):
        run(ssh, endless, timeout=3)
    wait_until(lambda: not ssh.processes(), "the script to end", 10)


def test_empty_polls_do_not_extend_the_deadline(winrm, run):
    winrm.shells.longest_wait = 0.5
    with pytest.raises(Failed, match="timed out after 4 s"):
        run(winrm, "Start-Sleep 600", timeout=4)
    assert winrm.requests.count("Receive") > 1 and not winrm.shells.open


def test_custom_timeouts_end_it_too(ssh, engine):
    inputs = {"connection": ssh.connection(), "create": "sleep 600"}
    with pytest.raises(Failed, match="customTimeouts"):
        engine.resource("Command").up(inputs, timeouts={"create": 1})


@EVERY_GUEST
def test_a_flood_of_stderr_blocks_nothing(guest, run, engine):
    flood = script(guest, "yes noise | head -c 3000000 >&2; echo the end >&2; exit 6")
    with pytest.raises(Failed, match=r"(?s)code 6.*the end") as error:
        run(guest, flood, stdin="unread\n" * 50_000)
    assert len(str(error.value)) < 2000
    assert sum(len(log.message) for log in engine.logs) < 1_500_000


@pytest.mark.parametrize("guest", ["ssh", "winrm"], indirect=True)
def test_cancel_does_not_wait_for_a_silent_guest(guest, engine, big_copy):
    guest.fail("silence", "Send" if isinstance(guest, WinRmGuest) else 100_000)
    running = engine.start(engine.create, "Copy", big_copy(guest, 60))
    engine.wait_for_status("copying: ")
    engine.cancel()
    with pytest.raises(Failed, match="cancelled while copying"):
        running.result()
    assert (guest.home / "file").read_text() == "old"


@pytest.mark.parametrize("fault", ["silence", "drop", "restart"])
@pytest.mark.parametrize("after_bytes", [0, 2000, 200_000])
def test_ssh_faults_during_a_copy_leave_the_old_file(ssh, engine, big_copy, fault, after_bytes):
    ssh.fail(fault, after_bytes)
    with pytest.raises(Failed, match=r"timed out after 2 s|lost in each of 3 transfers"):
        engine.create("Copy", big_copy(ssh, 2))
    assert (ssh.home / "file").read_text() == "old"
    if fault != "restart":
        wait_until(lambda: len(list(ssh.home.iterdir())) == 1, "the stage to be removed", 10)


@pytest.mark.parametrize("fault", ["silence", "drop", "restart"])
@pytest.mark.parametrize("action", ["Create", "Command", "Send"])
def test_winrm_faults_during_a_copy_leave_the_old_file(winrm, engine, big_copy, fault, action):
    # The launcher would only wait for input, so something cheaper may do that.
    winrm.install("powershell.exe", 'cat >"$TMPDIR/in"; exec powershell "$@" <"$TMPDIR/in"')
    winrm.fail(fault, action)
    with pytest.raises(Failed, match=r"timed out after 2 s|lost in each of 3 transfers"):
        engine.create("Copy", big_copy(winrm, 2))
    assert [path.read_text() for path in winrm.home.iterdir()] == ["old"]


@pytest.mark.parametrize("guest", ["ssh", "winrm"], indirect=True)
def test_a_broken_transfer_starts_over(guest, engine, big_copy):
    guest.fail("drop", "Send" if isinstance(guest, WinRmGuest) else 200_000, times=1)
    inputs = big_copy(guest, 60)
    assert "starting it again" in engine.resource("Copy").up(inputs).warnings[0]
    assert (guest.home / "file").read_bytes() == inputs["source"].path.read_bytes()


@EVERY_GUEST
def test_case_39_an_undeclared_restart_is_reported_and_nothing_runs_twice(guest, run):
    with pytest.raises(Failed, match="outcome is unknown, and it was not started again"):
        run(guest, script(guest, "echo x >>runs; reboot; sleep 600"))
    assert (runs(guest), guest.boots) == (1, 1)


def test_case_39_winrm_polls_on_through_a_dropped_connection(winrm, engine):
    winrm.fail("drop", "Receive", times=1)
    inputs = {"connection": winrm.connection(), "create": "sh -c 'echo x | tee -a runs'; 'done'"}
    result = engine.resource("Command").up(inputs)
    assert "was not started again" in result.warnings[0]
    assert (runs(winrm), winrm.requests.count("Command"), result.outputs["exitCode"]) == (1, 1, 0)


def test_case_126_a_send_that_times_out_still_arrives(winrm, run):
    winrm.shells.longest_wait = 0.3
    winrm.install("powershell.exe", 'sleep 2; exec powershell "$@"')
    assert run(winrm, "@($input).Count", stdin="line\n" * 50_000).outputs["stdout"] == "50000"
    # Four carry the input; the others met a busy shell.
    assert winrm.requests.count("Send") > 4 and winrm.requests.count("Command") == 1


def test_case_126_input_that_a_timeout_did_lose_runs_nothing(winrm, run, engine, big_copy):
    winrm.shells.sends_to_lose = 1
    with pytest.raises(Failed, match="timed out on part of the input"):
        run(winrm, "'x' >>runs", stdin="line\n" * 50_000, successExitCodes=[0, 1, 13])
    assert runs(winrm) == 0
    winrm.shells.sends_to_lose = 1
    inputs = big_copy(winrm, 60)
    assert "starting it again" in engine.resource("Copy").up(inputs).warnings[0]
    assert (winrm.home / "file").read_bytes() == inputs["source"].path.read_bytes()


def test_a_lost_reply_to_the_last_send_does_not_start_the_script_again(winrm, run):
    winrm.fail("drop", "Send", times=1)
    with pytest.raises(Failed, match="outcome is unknown"):
        run(winrm, "'hello'")
    assert winrm.requests.count("Send") == 1


@EVERY_GUEST
def test_case_39_a_declared_restart_waits_for_the_new_boot(guest, run):
    command = run(guest, "echo x >>runs; exit 3010", reboot="ifRequired")
    assert (runs(guest), guest.boots, guest.up) == (1, 1, True)
    assert command.outputs["exitCode"] == (3010 if isinstance(guest, WinRmGuest) else 194)


def test_a_script_that_sets_windows_clock_still_gets_its_restart(winrm, run):
    run(winrm, "Set-Content $env:TEST_GUEST/boot 77", reboot="always")
    assert winrm.boots == 1


def test_a_restart_happens_only_as_declared(ssh, run):
    run(ssh, "true", reboot="ifRequired")
    with pytest.raises(Failed, match='set `reboot` to "ifRequired"'):
        run(ssh, "exit 194")
    assert ssh.boots == 0
    command = run(ssh, "true", reboot="always", delete="true")
    assert "will restart" in command.preview(command.program | {"create": ":"}).warnings[0]
    command.destroy()
    assert ssh.boots == 1


@pytest.mark.parametrize("when", ["create", "update"])
def test_an_unfinished_restart_resumes_without_the_script(ssh, engine, when):
    command, program = engine.resource("Command"), {"connection": ssh.connection()}
    if when == "update":
        command.up(program | {"create": "true"})
    ssh.comes_back = False
    program |= {"create": "echo x >>runs; echo installed", "reboot": "always"}
    with pytest.raises(Failed, match=r"(?s)script has run.*waiting for the guest to restart"):
        command.up(program | {"timeout": 4})
    assert "script has run" in command.refresh().warnings[0]
    wait_until(lambda: ssh.boots)
    ssh.up = True
    assert command.up(program).outputs["stdout"] == "installed"
    assert (runs(ssh), ssh.boots, command.refresh().warnings) == (1, 1, [])


@pytest.mark.parametrize("tool", ["sudo", "doas"])
def test_case_126_busybox_restarts_without_shutdown(busybox, run, tool):
    busybox.demote_user()
    (busybox.root / "bin/sudo").rename(busybox.root / "bin" / tool)
    run(busybox, "true", reboot="always")
    assert busybox.boots == 1
    assert (busybox.root / "sudo.log").read_text() == f"{busybox.root}/bin/reboot\n"


def test_a_guest_that_refuses_to_restart_says_why(ssh, run):
    ssh.install("shutdown", "echo a password is required >&2; exit 1")
    with pytest.raises(Failed, match=r"(?s)refused to restart.*a password is required"):
        run(ssh, "true", reboot="always")
