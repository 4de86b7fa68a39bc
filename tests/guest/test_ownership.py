"""A Copy removes only what is still its own, and leaves what it replaces as protected as it was."""

import os
import shutil
import stat

import pytest

from guests import ToolsGuest
from guests.files import LEDGER, read, write
from harness import Archive, Failed, Secret

EVERY_GUEST = pytest.mark.parametrize("guest", ["ssh", "busybox", "winrm", "tools"], indirect=True)
BOTH_SHELLS = pytest.mark.parametrize("guest", ["ssh", "busybox", "winrm"], indirect=True)
POSIX = pytest.mark.parametrize("guest", ["ssh", "busybox", "tools"], indirect=True)
TREE = {"a": b"1", "in/b": b"2", "empty": None}


def text(guest, content="new", path="etc/app.conf", **more):
    return {"connection": guest.connection(), "remotePath": path, "content": content} | more


@pytest.fixture
def tree(tmp_path_factory):
    def inputs(guest, files):
        source = Archive(path=write(tmp_path_factory.mktemp("source"), files))
        return {"connection": guest.connection(), "remotePath": "srv/app", "source": source}

    return inputs


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@EVERY_GUEST
def test_case_102_the_old_name_is_deleted_in_a_later_run(guest, engine, tree):
    old = engine.create("Copy", tree(guest, TREE | {"dropped": b"3"}), "old")
    new = engine.create("Copy", tree(guest, TREE), "new")
    assert old.destroy().warnings == []
    assert read(guest.home / "srv/app") == TREE
    assert new.destroy().warnings == []
    assert list(guest.home.iterdir()) == []


@BOTH_SHELLS
def test_case_102_the_rename_is_taken_back(guest, engine):
    old = engine.create("Copy", text(guest), "old")
    engine.create("Copy", text(guest), "new").destroy()
    assert read(guest.home) == {"etc/app.conf": b"new"}
    old.destroy()
    assert list(guest.home.iterdir()) == []


@BOTH_SHELLS
def test_case_102_an_update_leaves_a_file_that_moved_to_another_copy(guest, engine, tree):
    old = engine.create("Copy", tree(guest, TREE))
    new = engine.create("Copy", text(guest, "2", "srv/app/in/b"), "new")
    old.up(tree(guest, {"a": b"1"}))
    assert read(guest.home / "srv/app") == {"a": b"1", "in/b": b"2"}
    engine.parallel(lambda copy: copy.destroy(), [old, new])
    assert list(guest.home.iterdir()) == []


@BOTH_SHELLS
def test_copies_of_one_file_may_leave_together(guest, engine):
    copies = [engine.create("Copy", text(guest, name), name) for name in "abc"]
    engine.parallel(lambda copy: copy.destroy(), copies)
    assert list(guest.home.iterdir()) == []


@BOTH_SHELLS
def test_an_attempt_that_state_never_heard_of_leaves_nothing_behind(guest, engine, tree):
    engine.create("Copy", tree(guest, TREE | {"dropped": b"3"}))
    engine.create("Copy", tree(guest, TREE)).destroy()
    assert list(guest.home.iterdir()) == []


@BOTH_SHELLS
def test_the_same_content_from_another_account_stays(guest, engine):
    copy = engine.create("Copy", text(guest))
    later = (guest.home / "etc/app.conf").stat().st_mtime + 60
    os.utime(guest.home / "etc/app.conf", (later, later))
    copy.destroy()
    assert read(guest.home) == {"etc/app.conf": b"new"}


@EVERY_GUEST
def test_case_103_what_was_there_before_or_was_edited_stays(guest, engine, tree):
    target = write(guest.home / "srv/app", {"before": b"old", "before too": b"old"})
    files = dict.fromkeys(["before", "before too", "edited", "in/edited too", "ours"], b"1")
    copy = engine.create("Copy", tree(guest, files))
    for name in ("edited", "in/edited too"):
        # Only the content tells.
        times = (target / name).stat()
        (target / name).write_bytes(b"2")
        os.utime(target / name, ns=(times.st_atime_ns, times.st_mtime_ns))
    second = {"before": b"3", "in/edited too": b"3", "ours": b"3"}
    (warning,) = copy.up(tree(guest, second)).warnings
    assert warning.endswith(f"stay in the guest: {target}/before too, {target}/edited")

    (target / "in/edited too").write_bytes(b"4")
    (warning,) = copy.destroy().warnings
    assert warning.endswith(f"stay in the guest: {target}/before, {target}/in/edited too")
    assert read(target) == {
        "before": b"3",
        "before too": b"1",
        "edited": b"2",
        "in/edited too": b"4",
    }


@BOTH_SHELLS
def test_case_103_neither_a_successor_nor_a_folder_takes_such_a_file(guest, engine, tree):
    write(guest.home, {"srv/app/a": b"old"})
    copy = engine.create("Copy", tree(guest, {"a": b"1"}))
    copy.up(replace=True, preview=False)
    renamed = engine.create("Copy", copy.program, "renamed")
    copy.destroy()
    with pytest.raises(Failed, match="a is not a folder"):
        renamed.up(tree(guest, {"a/inner": b"2"}))
    renamed.destroy()
    assert read(guest.home) == {"srv/app/a": b"1"}


@POSIX
def test_case_103_mode_and_owner_stay(guest, engine):
    file = write(guest.home, {"etc/app.conf": b"old"}) / "etc/app.conf"
    owner = (4321, 1234) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(file, *owner)
    file.chmod(0o600)
    copy = engine.resource("Copy")
    for content, given, expected in [("1", None, 0o600), ("2", None, 0o600), ("3", "2750", 0o2750)]:
        copy.up(text(guest, content, mode=given), preview=False)
        assert (file.read_text(), mode(file)) == (content, expected)
        assert (file.stat().st_uid, file.stat().st_gid) == owner


@pytest.mark.parametrize("guest", ["ssh", "busybox"], indirect=True)
def test_case_103_a_mode_that_was_set_in_the_guest_outlasts_an_update(guest, engine):
    copy = engine.create("Copy", text(guest))
    (guest.home / "etc/app.conf").chmod(0o640)
    for content in "12":
        copy.up(text(guest, content))
        assert mode(guest.home / "etc/app.conf") == 0o640


@pytest.mark.parametrize("guest", ["ssh", "busybox"], indirect=True)
def test_case_103_a_link_counts_as_there_before(guest, engine):
    write(guest.home, {"real": b"old", "etc": None})
    (guest.home / "real").chmod(0o600)
    (guest.home / "etc/app.conf").symlink_to("../real")
    engine.create("Copy", text(guest)).destroy()
    assert read(guest.home) == {"real": b"old", "etc/app.conf": b"new"}
    assert mode(guest.home / "etc/app.conf") == 0o600


@pytest.mark.skipif(os.getuid() != 0 and len(os.getgroups()) < 2, reason="needs a second group")
def test_case_103_an_owner_that_cannot_be_kept_stops_the_copy(ssh, engine):
    file = write(ssh.home, {"etc/app.conf": b"old"}) / "etc/app.conf"
    os.chown(file, -1, next(group for group in [*os.getgroups(), 1234] if group != os.getgid()))
    ssh.install("chown", "exit 1")
    with pytest.raises(Failed, match="cannot give its successor that owner"):
        engine.create("Copy", text(ssh))
    assert [path.name for path in ssh.home.iterdir()] == ["etc"] and file.read_text() == "old"


@POSIX
def test_case_103_new_secret_content_is_private(guest, engine, tree):
    file = guest.home / "etc/app.conf"
    copy = engine.create("Copy", text(guest, "plain"))
    assert mode(file) == 0o644
    copy.up(text(guest, Secret("hunter2")))
    assert mode(file) == 0o600
    copy.up(text(guest, Secret("hunter2"), mode="0640"))
    assert mode(file) == 0o640

    program = tree(guest, TREE)
    (program["source"].path / "a").chmod(0o755)
    secret = engine.create("Copy", program | {"source": Secret(program["source"])}, "tree")
    assert [mode(guest.home / "srv/app" / name) for name in ("a", "in/b")] == [0o700, 0o600]
    assert mode(guest.home / LEDGER) == 0o700
    (guest.home / "srv/app/a").write_text("edited")
    assert secret.destroy().warnings[0].endswith("stay in the guest: 1 in all")


def test_case_103_access_rights_on_windows(winrm, engine, tree):
    def calls():
        lines = (winrm.root / "rights").read_text().splitlines()
        (winrm.root / "rights").unlink()
        return lines

    winrm.install("icacls.exe", 'printf "%s\\n" "$(wc -c <"$1") $*" >>"$TEST_GUEST/rights"')
    engine.create("Copy", text(winrm, Secret("hunter2")), "secret")
    (call,) = calls()
    assert call.startswith("0 ") and "app.conf /inheritance:r /grant:r *S-1-3-4:F" in call

    write(winrm.home, {"srv/app/in": None})
    engine.create("Copy", tree(winrm, TREE))
    assert calls() == [f"1 {winrm.home}/srv/app/in/b /reset /T /Q"]


def test_case_103_through_the_tools_of_a_windows_guest(start_guest, lab, engine, tree):
    guest = start_guest(ToolsGuest, lab, windows=True)
    write(guest.home, {"srv/app/a": b"old"})
    engine.create("Copy", tree(guest, TREE)).destroy()
    assert read(guest.home) == {"srv/app/a": b"1"}


@pytest.mark.parametrize("guest", ["ssh", "busybox"], indirect=True)
def test_names_that_tools_escape_are_told_apart_too(guest, engine, tree):
    names = ["line\nbreak", "end\n", "carriage\rreturn", " space ", "--", "id x"]
    program = tree(guest, {f"{kind}/{name}": b"1" for kind in ("old", "new") for name in names})
    target = write(guest.home / "a\\n\nb", {f"old/{name}": b"0" for name in names})
    for name in names:
        (target / "old" / name).chmod(0o600)
    engine.create("Copy", program | {"remotePath": str(target)}).destroy()
    assert read(target) == {f"old/{name}": b"1" for name in names}
    assert {mode(target / "old" / name) for name in names} == {0o600}


@BOTH_SHELLS
def test_without_a_record_nothing_is_removed(guest, engine):
    copy = engine.create("Copy", text(guest))
    shutil.rmtree(guest.home / LEDGER)
    assert "no record of the copy" in copy.destroy().warnings[0]

    (guest.home / LEDGER).touch()
    assert "cannot be written" in copy.up(text(guest, path="other")).warnings[0]
    copy.destroy()
    assert read(guest.home) == {"etc/app.conf": b"new", "other": b"new"}


@BOTH_SHELLS
@pytest.mark.parametrize(("content", "is_in_new_folder"), [(b"new", 1), (b"new", 0), (b"edit", 1)])
def test_state_of_format_1_proves_only_some_files_ours(guest, engine, content, is_in_new_folder):
    copy = engine.create("Copy", text(guest))
    shutil.rmtree(guest.home / LEDGER)
    file = write(guest.home, {"etc/app.conf": content}) / "etc/app.conf"
    del copy.outputs["__private"]
    folders = [str(file.parent)] * is_in_new_folder
    copy.outputs["__placed"] = {"path": str(file), "files": [str(file)], "folders": folders}
    copy.destroy()
    assert read(guest.home) == ({} if content == b"new" and folders else {"etc/app.conf": content})
