"""Commands, copies and waits in a guest that is reached over SSH."""

from functools import partial

import pytest

from guests import SshGuest
from harness import Failed, Secret
from migration.released.scene import SECRET, scenario


def start_guest(scene, name):
    guest = scene.cleanup.enter_context(SshGuest(scene.folder / name))
    scene.secrets.append(guest.password)
    scene.variables |= {f"{name}.port": guest.port, f"{name}.password": guest.password}
    scene.variables |= {f"{name}.{kind}": key for kind, key in guest.host_keys.items()}
    return guest, guest.connection(privateKey=None, password=guest.password)


@scenario()
def guest(scene):
    guest, connection = start_guest(scene, "guest")
    jump, proxy = start_guest(scene, "jump")
    create = partial(scene.create, outlives_deletion=True)
    create("ready", "Ready", {"connection": connection})
    command = {
        "connection": connection | {"proxy": proxy},
        "create": 'echo created >>log; echo "$TOKEN"',
        "update": "echo updated >>log",
        "delete": "echo deleted >>log",
        "environment": {"TOKEN": Secret(f"token-{SECRET}")},
    }
    command = create("command", "Command", command, {"environment": {"TOKEN": "none"}})
    copy = {"connection": connection, "remotePath": "~/new/a.txt", "content": Secret(SECRET)}
    create("copy", "Copy", copy, {"content": "edited"})

    @scene.on("updated")
    def the_update_script_ran_and_the_file_is_new():
        assert (guest.home / "log").read_text().split() == ["created", "updated"]
        assert (guest.home / "new/a.txt").read_text() == "edited"

    @scene.on("destroying")
    def another_key_of_the_jump_host_is_refused():
        keys = {file: file.read_bytes() for file in jump.root.glob("host_*")}
        jump.renew_host_keys()
        with pytest.raises(Failed, match="jump host"):
            command.destroy()
        for file, content in keys.items():
            file.write_bytes(content)

    @scene.on("destroyed")
    def the_delete_script_ran_and_the_copy_went_with_its_folder():
        assert (guest.home / "log").read_text().split()[-1] == "deleted"
        assert not (guest.home / "new").exists()


@scenario()
def pending_reboot(scene):
    guest, connection = start_guest(scene, "guest")
    guest.comes_back = False
    command = scene.declare("command", "Command", outlives_deletion=True)
    program = {"connection": connection, "create": "echo x >>runs; echo done", "reboot": "always"}
    scene.interrupt(command, program, lambda: guest.boots)

    @scene.on("opened")
    def a_refresh_does_not_take_it_for_finished():
        other = scene.copy_of(command)
        other.refresh()
        assert other.state.init_errors
        # The restart ends by setting `up`, which must not undo this.
        guest.comes_back = guest.up = True

    @scene.on("finished")
    def neither_the_script_nor_the_restart_is_repeated():
        assert ((guest.home / "runs").read_text(), guest.boots) == ("x\n", 1)
        assert command.outputs["stdout"] == "done"
