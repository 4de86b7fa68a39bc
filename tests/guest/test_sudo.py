"""`sudo` and `owner`, for a login that is not root."""

import os
import stat

import pytest

from guests import SshGuest
from guests.files import LEDGER, read, write
from harness import Archive, Failed, wait_until

POSIX = pytest.mark.parametrize("guest", ["ssh", "busybox", "tools"], indirect=True)
NEEDS_ROOT = pytest.mark.skipif(os.getuid() != 0, reason="only root can give files away")


def sudo_log(guest):
    return (guest.root / "sudo.log").read_text()


def owner(path):
    return path.stat().st_uid, path.stat().st_gid


@POSIX
def test_a_script_runs_as_root_with_its_variables_and_input(guest, run):
    guest.demote_user()
    script = 'echo "$(id -u) $PWD $KEY $(cat)"; exit 5'
    inputs = {"environment": {"KEY": "hunter2"}, "stdin": "given", "successExitCodes": [0, 5]}
    command = run(guest, script, sudo=True, delete="id -u >deleted", **inputs)
    assert command.outputs["stdout"] == f"0 {guest.home} hunter2 given"
    assert command.outputs["exitCode"] == 5
    assert "hunter2" not in sudo_log(guest) and "exit 5" not in sudo_log(guest)
    command.destroy()
    assert (guest.home / "deleted").read_text() == "0\n"


def test_changing_sudo_runs_nothing(ssh, run):
    ssh.demote_user()
    command = run(ssh, "id -u >>log", delete="id -u >>log")
    command.up(command.program | {"sudo": True})
    command.destroy()
    assert (ssh.home / "log").read_text().split() == ["1000", "0"]


def test_a_refusal_is_no_exit_code_of_the_script(ssh, run):
    ssh.demote_user()
    ssh.install("sudo", "echo sudo: a password is required >&2; exit 1")
    with pytest.raises(Failed, match=r"(?s)cannot become root.*a password is required"):
        run(ssh, "true", sudo=True, successExitCodes=[0, 1], logging="none")


def test_windows_has_neither(start_guest, run, engine):
    guest = start_guest(SshGuest, windows=True)
    with pytest.raises(Failed, match="`sudo` has no meaning"):
        run(guest, "'x'", sudo=True)
    inputs = {"connection": guest.connection(), "content": "", "remotePath": "a", "owner": "me"}
    with pytest.raises(Failed, match="`owner` has no meaning"):
        engine.create("Copy", inputs)


@POSIX
def test_cancel_stops_the_script_as_root(guest, run, engine):
    guest.demote_user()
    running = engine.start(run, guest, "echo started; sleep 600", sudo=True)
    wait_until(lambda: any(log.message == "started" for log in engine.logs))
    engine.cancel()
    with pytest.raises(Failed, match="cancelled while running the script"):
        running.result()
    wait_until(lambda: not guest.processes(), "the script to end", 10)
    assert "kill" in sudo_log(guest).splitlines()[-1]


@POSIX
def test_a_copy_keeps_the_logins_home_and_records(guest, engine):
    guest.demote_user()
    guest.install("tar", 'id -u >>"$TEST_GUEST/unpackers"; exec /bin/tar "$@"')
    program = {"connection": guest.connection(), "content": "1", "remotePath": "~/etc/file"}
    copy = engine.create("Copy", program)
    copy.up(program | {"sudo": True, "content": "2"})
    assert (guest.root / "unpackers").read_text().split() == ["1000", "0"]
    assert read(guest.home) == {"etc/file": b"2"}
    if os.getuid() == 0:
        ledger = guest.home / LEDGER
        assert {owner(path)[0] for path in [ledger, *ledger.iterdir()]} == {1000}
    calls = sudo_log(guest)
    assert copy.destroy().warnings == [] and sudo_log(guest) != calls
    assert not list(guest.home.iterdir()) and not list((guest.root / "root").iterdir())


@NEEDS_ROOT
@POSIX
def test_the_owner_gets_the_files_and_only_the_new_folders(guest, engine, tmp_path):
    target = write(guest.home / "app", {"old/replaced": b"0", "theirs": b"0"})
    source = Archive(path=write(tmp_path, {"old/replaced": b"1", "new/file": b"1"}))
    program = {"connection": guest.connection(), "source": source, "remotePath": "app"}
    copy = engine.resource("Copy")
    for ids in [(4321, 1234), (77, 88)]:
        copy.up(program | {"owner": "{}:{}".format(*ids), "mode": "6750"})
        assert {owner(target / name) for name in ("old/replaced", "new", "new/file")} == {ids}
        assert {owner(target / name)[0] for name in (".", "old", "theirs")} == {0}
        assert stat.S_IMODE((target / "new/file").stat().st_mode) == 0o6750
    assert copy.preview().op == "same"
    copy.destroy()
    assert read(target) == {"old/replaced": b"1", "theirs": b"0"}


def test_an_unknown_owner_changes_nothing(ssh, engine):
    write(ssh.home, {"file": b"old"})
    program = {"connection": ssh.connection(), "content": "new", "remotePath": "file"}
    with pytest.raises(Failed, match="Cannot give files to no such"):
        engine.create("Copy", program | {"owner": "no such $(touch x)"})
    assert [path.read_text() for path in ssh.home.iterdir()] == ["old"]


@NEEDS_ROOT
def test_the_owner_gets_the_copys_own_parents_and_no_other_copys_folder(ssh, engine):
    def copy(path, **more):
        return {"connection": ssh.connection(), "content": "1", "remotePath": path} | more

    keys = engine.create("Copy", copy("u/.ssh/keys", owner="11"), "keys")
    keys.up(copy("u/.ssh/keys", owner="22"))
    assert {owner(ssh.home / path)[0] for path in ("u", "u/.ssh", "u/.ssh/keys")} == {22}
    engine.create("Copy", copy("app/run.sh"), "script")
    engine.create("Copy", copy("app/data", owner="33"), "data")
    assert [owner(ssh.home / path)[0] for path in ("app", "app/data")] == [0, 33]


@NEEDS_ROOT
@pytest.mark.parametrize("path", ["site", "site/data"])
def test_root_follows_no_link_of_another_user(ssh, engine, tmp_path, path):
    precious = write(ssh.home / "private", {"x": b"precious"})
    (ssh.home / "site").mkdir()
    (ssh.home / "site/data").symlink_to(precious)
    os.lchown(ssh.home / "site/data", 44, 44)
    source = Archive(path=write(tmp_path / "source", {"data/x": b"1", "x": b"1"}))
    with pytest.raises(Failed, match="a link that belongs to another user"):
        engine.create(
            "Copy", {"connection": ssh.connection(), "source": source, "remotePath": path}
        )
    assert read(precious) == {"x": b"precious"}
