"""What a script sees and gives, and when it runs."""

import pytest

from guests import SshGuest, ToolsGuest, WinRmGuest
from guests.files import read
from harness import UNKNOWN, Asset, Failed, Secret, Unknown, plain, wait_until

AWKWARD = 'it\'s "$HOME" `x` \\n \u2019 %PATH% !\nこんにちは'
VM, OTHER_VM = "420f0000-0000-0000-0000-000000000001", "420f0000-0000-0000-0000-000000000002"


def logged(engine):
    return "\n".join(log.message for log in engine.logs if log.kind == "info")


@pytest.mark.parametrize("guest", ["ssh", "busybox", "tools"], indirect=True)
def test_sh_gets_its_environment_and_input_as_they_are(guest, run, engine):
    script = 'printf "%s|" "$VALUE"\r\ncat\r\necho oops >&2\r\n' + "# padding\n" * 3000
    command = run(guest, script, environment={"VALUE": AWKWARD}, stdin=AWKWARD + "\n")
    assert command.outputs["stdout"] == f"{AWKWARD}|{AWKWARD}"
    assert (command.outputs["stderr"], command.outputs["exitCode"]) == ("oops", 0)
    assert "こんにちは" in logged(engine) and "oops" in logged(engine)
    assert list((guest.root / "tmp").iterdir()) == []


@pytest.mark.parametrize("transport", ["winrm", "ssh", "tools"])
def test_powershell_gets_its_environment_and_input_as_they_are(
    transport, start_guest, start_lab, new_engine
):
    lab = start_lab("-guest-operations") if transport == "tools" else None
    guest = {
        "winrm": lambda: start_guest(WinRmGuest),
        "ssh": lambda: start_guest(SshGuest, windows=True),
        "tools": lambda: start_guest(ToolsGuest, lab, windows=True),
    }[transport]()
    script = """param()
        $env:VALUE; @($input) -join '|'; 'don\u2019\u2019t'
        Write-Progress busy; Write-Error 'a < b' -ErrorAction Continue
    """
    inputs = {"environment": {"VALUE": AWKWARD}, "stdin": "one\ntwo é\n", "timeout": 60}
    inputs |= {"connection": guest.connection(), "create": script + "# padding\n" * 20_000}
    outputs = new_engine(lab).create("Command", inputs).outputs
    assert outputs["stdout"] == f"{AWKWARD}\none|two é\ndon\u2019t"
    assert "a < b" in outputs["stderr"] and "CLIXML" not in outputs["stderr"]


@pytest.mark.parametrize("guest", ["ssh", "busybox", "tools"], indirect=True)
def test_sh_stops_at_the_first_failure_and_the_error_says_why(guest, run):
    with pytest.raises(Failed, match="exited with code 7") as error:
        run(guest, "seq 100\nsh -c 'echo last words; exit 7'\ntouch after")
    assert "100\n  last words" in str(error.value) and "\n  5\n" not in str(error.value)
    assert not (guest.home / "after").exists() and error.value.partial is None


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("sh -c 'exit 7' | Out-Null", r"(?s)code 7.*line 2: a program"),
        ("function f { foreach ($x in (& $shell -c 'exit 8')) {} }; $y = f", "code 8"),
        ("Get-Item /no/such/file", r"(?s)code 1.*line 2: .*/no/such/file"),
        ("exit 9", "code 9"),
        ("if (", r"(?s)code 1.*line \d"),
    ],
)
def test_powershell_stops_at_the_first_failure(winrm, run, statement, message):
    with pytest.raises(Failed, match=message):
        run(winrm, f"$shell = 'sh'\n{statement}\nNew-Item after")
    assert not (winrm.home / "after").exists() and not winrm.shells.open


@pytest.mark.parametrize("guest", ["ssh", "tools"], indirect=True)
def test_the_first_line_chooses_the_interpreter(guest, run):
    script = '#!/usr/bin/env bash\r\nwords=("$V" "$(cat)")\necho "${words[@]}"\n'
    script += ": <<PULUMI_END\nPULUMI_END\n"
    inputs = {"environment": {"V": AWKWARD}, "stdin": "input"}
    assert (
        run(guest, script + "# padding\n" * 9000, **inputs).outputs["stdout"] == f"{AWKWARD} input"
    )
    with pytest.raises(Failed, match="exited with code 7"):
        run(guest, "#!/bin/bash\nsh -c 'exit 7'\ntrue")


def test_powershell_leaves_programs_to_a_script_that_reads_their_exit_code(winrm, run):
    command = run(winrm, "sh -c 'exit 3'\n\"got $LASTEXITCODE\"")
    assert (command.outputs["stdout"], command.outputs["exitCode"]) == ("got 3", 0)


def test_the_checks_for_failing_programs_change_nothing_else(winrm, run):
    script = r"""
        try { sh -c 'exit 3' } catch { 'caught' }
        Get-Item /no/such/file -ErrorAction SilentlyContinue; if (!$?) { 'still false' }
        Invoke-Command ([scriptblock]::Create('sh -c "exit 4"')); 'handled elsewhere'
        function Find($Filter) { "$Filter" }
        Find -Filter {Name -eq 'x'}
        "a ""b"" $(Write-Output "c $(Write-Output d)") e"
        $one = Write-Output -NoEnumerate @(1); $one.Count  # a comment
        (1..3 | ForEach-Object { Write-Output ($_ * 2) }) -join ','
        class Box { [string] Get() { return Write-Output boxed } }; [Box]::new().Get()
        $count = 1; function Add-One { $script:count++ }; Add-One; "count $count"
        Write-Output @'
here
'@
        sh -c 'exit 5'; 'goes on after a success code'
    """
    outputs = run(winrm, script, successExitCodes=[0, 5]).outputs
    assert outputs["stdout"].splitlines() == [
        *("caught", "still false", "handled elsewhere", "Name -eq 'x'", 'a "b" c d e', "1"),
        *("2,4,6", "boxed", "count 2", "here", "goes on after a success code"),
    ]
    assert outputs["exitCode"] == 5


@pytest.mark.parametrize("guest", ["ssh", "tools"], indirect=True)
def test_output_is_logged_while_the_script_runs(guest, run, engine):
    running = engine.start(run, guest, "echo early; until [ -e go ]; do sleep 0.1; done; echo late")
    wait_until(lambda: "early" in logged(engine))
    (guest.home / "go").touch()
    assert running.result().outputs["stdout"] == "early\nlate"


def test_a_daemon_that_keeps_the_output_open_does_not_hold_up_its_script(ssh, run):
    assert run(ssh, "sleep 600 & echo started").outputs["stdout"] == "started"
    assert ssh.processes()


def test_scripts_run_when_their_inputs_change(ssh, engine):
    def ran():
        lines = (ssh.home / "log").read_text().split()
        (ssh.home / "log").write_text("")
        return lines

    def script(name):
        return f"echo {name}$V | tee -a log"

    program = {"connection": ssh.connection(), "create": script("create"), "triggers": [1]}
    command = engine.resource("Command")
    assert command.up(program).preview.outputs["stdout"] == UNKNOWN
    assert ran() == ["create"]
    assert command.refresh().op == command.up().op == "same"

    program |= {"environment": {"V": "1"}}
    result = command.up(program)
    assert (result.preview.outputs["stdout"], result.outputs["stdout"]) == (UNKNOWN, "create1")
    program |= {"update": script("update"), "environment": None}
    assert command.up(program).op == "update"
    program |= {"delete": script("delete"), "timeout": 99, "successExitCodes": [0, 2]}
    assert command.up(program).preview.outputs["stdout"] == "update"
    assert ran() == ["create1", "update"]

    assert command.up(program | {"triggers": [2]}).op == "replace"
    command.destroy()
    assert ran() == ["delete", "create", "delete"]


def test_an_asset_triggers_by_its_content(ssh, run):
    command = run(ssh, "echo ran >>log", triggers=[Asset(text="one")])
    assert command.up(command.program | {"timeout": 5}).op == "update"
    assert command.up(command.program | {"triggers": [Asset(text="two")]}).op == "replace"
    assert (ssh.home / "log").read_text() == "ran\nran\n"


def test_a_failed_update_runs_again_only_while_it_is_still_wanted(ssh, run):
    command = run(ssh, "echo first >>log")
    first = command.program
    for _ in range(2):
        with pytest.raises(Failed, match="code 3"):
            command.up(first | {"create": "echo second >>log; exit 3"})
    command.up(first)
    assert (ssh.home / "log").read_text().split() == ["first", "second", "second"]


def test_case_8_credentials_and_their_secrecy_run_nothing_again(ssh, run):
    command = run(ssh, "echo ran >>log")
    program, key = command.program, ssh.connection()["privateKey"]
    assert command.up(program | {"connection": ssh.connection(privateKey=Secret(key))}).op == "same"
    ssh.up = False
    by_password = ssh.connection(privateKey=None, password=ssh.password, host="localhost")
    result = command.up(program | {"connection": by_password, "timeout": 5})
    assert result.op == "update" and "connection.host runs nothing again" in result.warnings[0]
    assert "privateKey" not in command.outputs["connection"]
    assert (ssh.home / "log").read_text() == "ran\n" and ssh.turned_away == 0


def test_case_45_credentials_are_secret_whatever_the_program_did(ssh, new_stack):
    connection = ssh.connection(password=ssh.password, proxy=ssh.connection())
    properties = {"connection": connection, "create": "echo hello"}
    stack = new_stack(
        {"resources": {"c": {"type": "vsphere:guest:Command", "properties": properties}}}
    )
    stack.up()
    exported = stack.run("stack", "export").text
    assert '"stdout": "hello"' in exported
    assert ssh.password not in exported and "PRIVATE KEY" not in exported
    assert stack.up().changes == {}


def test_what_a_script_makes_of_a_secret_stays_secret(ssh, run, engine):
    key = "first line of a long secret\nsecond line of a long secret"
    environment = {"KEY": Secret(key)}
    command = run(ssh, 'echo "$KEY"; echo "$KEY" | tr a-z A-Z >&2', environment=environment)
    command.refresh()
    assert command.outputs["stdout"] == Secret(key)
    assert command.outputs["stderr"] == Secret(key.upper())
    with pytest.raises(Failed) as error:
        run(ssh, 'echo "$KEY"; false', environment=environment)
    assert "long secret" not in str(error.value) + logged(engine)


@pytest.mark.parametrize(
    ("token", "inputs"),
    [
        ("Command", {"create": "true"}),
        ("Copy", {"content": "", "remotePath": "file"}),
        ("Ready", {}),
    ],
)
def test_another_vm_runs_everything_again_and_may_have_another_host_key(ssh, engine, token, inputs):
    resource = engine.create(token, inputs | {"connection": ssh.connection(virtualMachineId=VM)})
    assert resource.preview(inputs | {"connection": UNKNOWN}).op == "replace"
    ssh.renew_host_keys()
    with engine.shared():
        connection = ssh.connection(virtualMachineId=Unknown(OTHER_VM))
        result = resource.up(inputs | {"connection": connection})
    assert result.preview.op == result.op == "replace"
    assert plain(resource.outputs)["hostKey"] == ssh.host_keys["ed25519"]


def test_delete_skips_a_guest_whose_vm_is_gone(ssh, lab, engine):
    uuid = lab.control("GET", "/vms/DC0_H0_VM0")["uuid"]
    connection = {"connection": ssh.connection(virtualMachineId=uuid), "timeout": 5}
    first, second = (
        engine.create("Command", connection | {"delete": f"touch {name}"}, name) for name in "ab"
    )
    copy = engine.create("Copy", connection | {"content": "x", "remotePath": "kept"})
    first.destroy()
    lab.wait(lab.vm(uuid).PowerOffVM_Task())
    lab.wait(lab.vm(uuid).Destroy_Task())
    second.destroy()
    copy.destroy()
    assert sorted(read(ssh.home)) == ["a", "kept"]


@pytest.mark.parametrize("guest", ["ssh", "tools"], indirect=True)
def test_case_125_deleting_does_not_wait_for_a_vm_that_is_off(guest, lab, engine):
    uuid = lab.control("GET", "/vms/DC0_H0_VM0")["uuid"]
    connection = {"connection": guest.connection(virtualMachineId=uuid)}
    command = engine.create("Command", connection | {"delete": "touch deleted"})
    copy = engine.create("Copy", connection | {"content": "x", "remotePath": "kept"})
    lab.wait(lab.vm(uuid).PowerOffVM_Task())
    guest.up = False
    with pytest.raises(Failed, match=r"VM is off.*deletedWith"):
        command.destroy()
    assert "its VM is off" in copy.destroy().warnings[0] and guest.turned_away == 0


def test_case_125_without_vsphere_the_error_gives_the_same_advice(ssh, run):
    command = run(ssh, "", delete="true", timeout=2)
    ssh.up = False
    with pytest.raises(Failed, match=r"(?s)waiting to log in.*deletedWith"):
        command.destroy()


@pytest.mark.parametrize("guest", ["ssh", "tools"], indirect=True)
def test_a_test_guest_finds_only_stand_ins_for_restarting(guest, run):
    found = run(guest, "for p in shutdown reboot sudo; do command -v $p; done").outputs["stdout"]
    assert found.split() == [f"{guest.root}/bin/{name}" for name in ("shutdown", "reboot", "sudo")]
