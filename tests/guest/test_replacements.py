"""What runs when a guest resource, or something that it depends on, is replaced."""

import pytest

from guests import ToolsGuest

VM = "420f0000-0000-0000-0000-00000000000a"
SCRIPTS = {"create": "echo create >>log", "delete": "echo delete >>log"}


def resource(token, properties, **options):
    return {"type": f"vsphere:{token}", "properties": properties, "options": options}


def ran(guest):
    return (guest.home / "log").read_text().split()


def escaped(connection):
    return {k: v.replace("$", "$$") if isinstance(v, str) else v for k, v in connection.items()}


@pytest.mark.parametrize("guest", ["ssh", "winrm", "tools"], indirect=True)
def test_case_91_something_that_the_inputs_refer_to_is_deleted_first(guest, ssh, new_stack):
    def program(version):
        source = {"connection": ssh.connection(), "triggers": [version]}
        source["create"] = f"printf %s '{guest.connection()['user']}'"
        connection = escaped(guest.connection(user="USER")) | {"user": "${source.stdout}"}
        if not isinstance(guest, ToolsGuest):
            connection["virtualMachineId"] = VM
        inputs = {"connection": connection}
        command = inputs | {"triggers": ["${source.stdout}"]}
        command |= {name: f"sh -c '{script}'" for name, script in SCRIPTS.items()}
        copy = inputs | {"remotePath": "${source.stdout}", "content": "1"}
        resources = {
            "source": resource("guest:Command", source),
            "command": resource("guest:Command", command),
            "copy": resource("guest:Copy", copy),
            "ready": resource("guest:Ready", inputs),
        }
        return {"resources": resources}

    stack = new_stack(program(1))
    stack.up()
    assert stack.use(program(2)).up().changes == {"source": "replace"}
    assert ran(guest) == ["create"]


def test_case_91_delete_still_runs_before_its_own_vm_goes(ssh, lab, new_stack):
    def program(version):
        vm = {"name": "web", "resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id}
        vm |= {"clone": {"templateUuid": lab.template_uuid}, "replaceTrigger": version}
        command = SCRIPTS | {"connection": ssh.connection(virtualMachineId="${vm.id}")}
        resources = {"vm": resource("VirtualMachine", vm), "c": resource("guest:Command", command)}
        return {"resources": resources}

    stack = new_stack(program("1"))
    stack.up()
    assert stack.use(program("2")).up().changes == {"vm": "replace", "c": "replace"}
    assert ran(ssh) == ["create", "delete", "create"]


def test_case_91_naming_the_vm_or_respelling_its_id_runs_nothing(ssh, engine):
    command = engine.create("Command", SCRIPTS | {"connection": ssh.connection()})
    for id in (VM, VM.upper()):
        result = command.up(SCRIPTS | {"connection": ssh.connection(virtualMachineId=id)})
        assert result.op == "same"
    assert command.refresh().op == "same" and ran(ssh) == ["create"]
    other = ssh.connection(virtualMachineId=VM.replace("a", "b"))
    assert command.up(SCRIPTS | {"connection": other}).op == "replace"
    assert ran(ssh) == ["create", "delete", "create"]


def test_the_old_delete_does_not_undo_the_new_create(ssh, engine):
    command = engine.create("Command", SCRIPTS | {"connection": ssh.connection()})
    edited = command.program | {"create": "echo again >>log"}
    assert "would undo" in command.up(edited, replace=True).warnings[0]
    with engine.shared():
        renamed = engine.create("Command", edited, "renamed")
        assert "would undo" in command.destroy().warnings[0]
    assert ran(ssh) == ["create", "again", "again"]

    with engine.shared():
        other = engine.create("Command", edited | {"create": "echo other >>log"}, "other")
        assert renamed.destroy().warnings == other.destroy().warnings == []
    assert ran(ssh)[3:] == ["other", "delete", "delete"]
