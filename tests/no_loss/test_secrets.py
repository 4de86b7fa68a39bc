"""No secret is shown: in a log, a status line, a warning, an error or plain state."""

import pytest

from guests import SshGuest, ToolsGuest, WinRmGuest
from harness import Failed, Secret
from harness.values import rewrite

SECRET = "hunter2"
ALL = {"logging": "stdoutAndStderr"}
EVERY_GUEST = pytest.mark.parametrize("guest", ["ssh", "winrm", "tools"], indirect=True)
pytestmark = pytest.mark.lab("-guest-operations")


@pytest.fixture
def guest(request, lab, cleanup, tmp_path):
    kind, root = getattr(request, "param", "ssh"), tmp_path / "guest"
    start = {"ssh": SshGuest, "winrm": WinRmGuest, "tools": lambda root: ToolsGuest(root, lab)}
    return cleanup.enter_context(start[kind](root))


def said(engine):
    return "\n".join(log.message for log in engine.logs) + engine.stderr


def in_clear(resource):
    state = [resource.inputs, resource.outputs]
    return repr(rewrite(state, lambda value: None if isinstance(value, Secret) else value))


def running(guest, script, **inputs):
    """The inputs of a Command that runs `script` in sh, whatever the guest's own shell."""
    guest.install("work", script)
    return {"connection": guest.connection(), "create": "work", "timeout": 60} | inputs


def failure(engine, token, inputs):
    with pytest.raises(Failed) as error:
        engine.create(token, inputs)
    return str(error.value)


@EVERY_GUEST
def test_case_113_secrets_that_a_script_repeats(guest, engine):
    secrets = {"A": f"{SECRET}\n", "B": "739\n", "C": "alice\nswordfish\nzq\n", "D": "o'q&z \"x/é"}
    script = r"""
        echo $A; echo "pin $B"; echo "$C" >&2; echo $C
        printf hun; sleep 1; echo ter2
        head -c 16383 /dev/zero | tr '\0' .; printf hun; sleep 1; echo ter2
        printf %s "$A" | base64; echo "$A" | tr a-z A-Z
        echo "$D" | sed 's/&/\&amp;/; s/"/\\"/; s/\//%2F/'
        echo done; exit 3
    """
    environment = {name: Secret(value) for name, value in secrets.items()}
    error = failure(engine, "Command", running(guest, script, environment=environment, **ALL))
    for text in (error, said(engine)):
        assert "pin [secret]" in text and "done" in text
        parts = ["hun", "ter2", " 739", "alice", "swordfish", "zq", "aHVudGVy", "HUNTER", "o'q"]
        assert [part for part in parts if part in text] == []


def test_case_113_a_secret_that_only_the_old_state_has(guest, engine):
    first = running(guest, 'echo "$OLD" >saved', environment={"OLD": Secret(f"{SECRET}\n")}, **ALL)
    command = engine.create("Command", first)
    command.up(first | {"environment": None, "create": "echo was; cat saved"})
    assert "was" in said(engine) and SECRET not in said(engine) + in_clear(command)


def test_case_113_a_secret_check(guest, engine):
    command = Secret(f"echo {SECRET}; exit 4")
    error = failure(
        engine, "Ready", {"connection": guest.connection(), "command": command, "timeout": 3}
    )
    assert "code 4" in error and SECRET not in error + said(engine)


def test_case_113_a_path_that_a_message_quotes_with_escapes(guest, engine):
    inputs = {
        "connection": guest.connection(),
        "content": "",
        "remotePath": Secret('hun"ter2\t/..'),
    }
    assert 'remotePath: "[secret]" must' in failure(engine, "Copy", inputs)


@pytest.fixture
def vm(lab):
    def program(**more):
        template = lab.find("DC0/vm/vapp-template").config.uuid
        place = {"resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id}
        return place | {"name": "web", "clone": {"templateUuid": template}} | more

    return program


@pytest.mark.parametrize("refreshes", [False, True])
def test_case_113_a_dropped_vapp_value_is_replaced(engine, vm, refreshes):
    def program(**values):
        return vm(vapp={"properties": {"hostname": "web"} | values})

    machine = engine.create("VirtualMachine", program(**{"user-data": Secret(SECRET)}))
    machine.up(program() | {"annotation": "edited"})
    if refreshes:
        machine.refresh()
    machine.up(program() | {"annotation": "edited again"})
    assert SECRET not in in_clear(machine)
    result = machine.up(program(**{"user-data": "public"}))
    assert any("user-data" in warning for warning in result.warnings)
    assert SECRET not in said(engine) + in_clear(machine)


def test_case_113_a_dropped_key_that_the_server_keeps(lab, engine, vm):
    machine = engine.create("VirtualMachine", vm(extraConfig={"app.token": Secret(SECRET)}))
    lab.property_rule("ignore", "config.extraConfig")
    with pytest.raises(Failed, match="was not removed") as error:
        machine.up(vm())
    machine.up()
    machine.refresh()
    assert "was not removed" in machine.preview().warnings[0]
    assert SECRET not in str(error.value) + said(engine) + in_clear(machine)


@pytest.mark.parametrize("name", ['hun"ter2\n', "hun\\ter2", "hun/ter2%"])
def test_case_113_a_name_that_a_lookup_quotes(lab, engine, name):
    with pytest.raises(Failed) as error:
        engine.invoke("getDatacenter", {"name": Secret(name)})
    assert "[secret]" in str(error.value) and "ter2" not in str(error.value) + said(engine)


@EVERY_GUEST
def test_case_114_output_is_shown_only_on_request(guest, engine):
    script = "echo made-$$-out; echo made-$$-err >&2; [ ! -e fail ]"
    command = engine.create("Command", running(guest, script, delete="work"))
    assert command.outputs["stdout"].endswith("-out")
    command.destroy()
    (guest.home / "fail").touch()
    error = failure(engine, "Command", running(guest, script))
    assert "code 1" in error and "`logging`" in error and "made-" not in error + said(engine)


def test_case_114_a_timeout_shows_nothing_either(guest, engine):
    error = failure(engine, "Command", running(guest, f"printf {SECRET}; sleep 600", timeout=3))
    assert "timed out" in error and SECRET not in error + said(engine)


@pytest.mark.parametrize(
    ("logging", "shown"),
    [("none", []), ("stdout", ["1st"]), ("stderr", ["2nd"]), ("stdoutAndStderr", ["1st", "2nd"])],
)
def test_case_114_logging_chooses_the_streams(guest, engine, logging, shown):
    inputs = running(guest, "echo 1st; echo 2nd >&2; exit 1", logging=logging)
    for text in (failure(engine, "Command", inputs), said(engine)):
        assert [word for word in ("1st", "2nd") if word in text] == shown


def test_case_114_a_change_of_logging_runs_nothing(guest, engine):
    command = engine.create("Command", running(guest, "echo ran >>log"))
    assert command.up(command.program | ALL).op == "update"
    assert (guest.home / "log").read_text() == "ran\n"


def test_case_114_additional_secret_outputs(guest, new_stack):
    command = {"type": "vsphere:guest:Command", "properties": running(guest, f"echo {SECRET}")}
    command["options"] = {"additionalSecretOutputs": ["stdout"]}
    stack = new_stack({"resources": {"token": command}})
    runs = [stack.up("--debug"), stack.refresh(), stack.run("stack", "export")]
    assert stack.resources()["token"]["outputs"]["stdout"] == Secret(SECRET)
    assert [run for run in runs if SECRET in run.text] == []
