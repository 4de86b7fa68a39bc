"""What reaches a guest, and what is removed again."""

import random
import shutil
import stat

import pytest

from guests import WinRmGuest
from guests.files import read, write
from harness import Archive, Asset, Failed

AWKWARD = {
    "plain.txt": b"one\r\ntwo\n",
    "with space/it's $HOME `x` [1] \u2019.bin": bytes(range(256)),
    ".hidden/..dots": b"",
    "-rf": b"dash",
    "ünï/こんにちは": b"utf",
    "long/" + "n" * 120: b"long name",
    "empty": None,
}


def small_files(count):
    generator = random.Random(count)
    return {f"folder{i % 10}/file{i}.dat": generator.randbytes(1024) for i in range(count)}


def copying(guest, source, remote_path, **more):
    inputs = {"connection": guest.connection(), "remotePath": str(remote_path), "timeout": 90}
    return inputs | {"source": source} | more


@pytest.mark.parametrize("guest", ["ssh", "busybox", "winrm", "tools"], indirect=True)
def test_a_tree_lands_beside_what_is_there_and_leaves_only_that(guest, engine, tmp_path):
    foreign = {"theirs": b"keep", "with space/theirs": b"keep", "long": None}
    target = write(guest.home / "a $b 'c'", foreign)
    remote_path = str(target).replace("/", "\\", 3) if isinstance(guest, WinRmGuest) else target
    copy = engine.resource("Copy")
    result = copy.up(copying(guest, Archive(path=write(tmp_path / "1", AWKWARD)), remote_path))
    assert read(target) == {"theirs": b"keep", "with space/theirs": b"keep"} | AWKWARD
    assert "copying: 6 of 6 files, 281 B of 281 B" in result.status

    # A file becomes a folder and a folder a file; the rest of the old tree goes.
    second = {"plain.txt/inner": b"1", "ünï": b"2", ".hidden/new": b"3"}
    copy.up(copying(guest, Archive(path=write(tmp_path / "2", second)), remote_path))
    assert read(target) == foreign | second

    write(target, {".hidden/theirs": b"keep"})
    copy.destroy()
    assert read(target) == foreign | {".hidden/theirs": b"keep"}


@pytest.mark.parametrize("guest", ["ssh", "busybox", "winrm"], indirect=True)
def test_missing_folders_are_made_and_removed(guest, engine):
    inputs = copying(guest, None, "~/new/deeper/é $x.txt", content="é\n")
    copy = engine.create("Copy", inputs)
    assert read(guest.home) == {"new/deeper/é $x.txt": "é\n".encode()}
    copy.destroy()
    assert list(guest.home.iterdir()) == []


@pytest.mark.parametrize("guest", ["ssh", "busybox", "winrm"], indirect=True)
def test_a_conflict_changes_nothing(guest, engine, tmp_path):
    before = {"a/file": b"old", "z/theirs": b"keep"}
    target = write(guest.home / "app", before)
    source = write(tmp_path, {"a/file": b"new", "a/more": b"new", "b/file": b"new", "z": b"file"})
    with pytest.raises(Failed, match="z is a folder, so a file cannot take its place"):
        engine.create("Copy", copying(guest, Archive(path=source), target))
    assert read(target) == before


def test_case_25_it_diffs_on_content(ssh, engine, tmp_path):
    source = write(tmp_path, {"a": b"one", "b": b"one"})
    program = copying(ssh, Asset(path=source / "a"), "file")
    copy = engine.create("Copy", program)
    assert copy.refresh().op == copy.preview().op == "same"
    assert copy.preview(program | {"source": Asset(path=source / "b")}).op == "same"

    (ssh.home / "file").write_text("edited in the guest")
    assert copy.up(program | {"timeout": 5}).op == "update"
    assert read(ssh.home) == {"file": b"edited in the guest"}
    copy.up(program | {"triggers": ["again"]})
    assert read(ssh.home) == {"file": b"one"}

    (source / "a").write_text("two")
    assert copy.up().preview.diff == {"source": "update"}
    assert read(ssh.home) == {"file": b"two"}


def test_assets_and_archives_under_the_real_engine(ssh, new_stack, tmp_path):
    write(tmp_path, {"tree/a": b"one", "tree/empty": None, "tree/.pulumi/state": b"not sent"})
    members = {
        "from/folder": {"fn::fileArchive": str(tmp_path / "tree")},
        "text": {"fn::stringAsset": "two"},
    }

    def program(name, **more):
        properties = copying(ssh, {"fn::assetArchive": members}, "app", **more)
        return {"resources": {name: {"type": "vsphere:guest:Copy", "properties": properties}}}

    expected = {"from/folder/a": b"one", "from/folder/empty": None, "text": b"two"}
    stack = new_stack(program("copy"))
    stack.up()
    assert read(ssh.home / "app") == expected
    assert stack.refresh().changes == {}
    stack.use(program("copy", mode="0600")).up()
    assert (ssh.home / "app/text").stat().st_mode & 0o777 == 0o600
    # The old name is deleted after the new one has been created, and must not take its files.
    assert stack.use(program("renamed")).up().changes == {"renamed": "create", "copy": "delete"}
    assert read(ssh.home / "app") == expected


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_a_packed_archive_is_a_tree(ssh, engine, tmp_path, kind):
    tree = write(tmp_path / "tree", AWKWARD)
    (tree / "-rf").chmod(0o750)
    packed = shutil.make_archive(tmp_path / "packed", kind, tree)
    engine.create("Copy", copying(ssh, Archive(path=packed), "app"))
    assert read(ssh.home / "app") == AWKWARD
    assert stat.S_IMODE((ssh.home / "app/-rf").stat().st_mode) == 0o750


def test_a_successor_keeps_the_files_that_it_wrote(ssh, engine, tmp_path):
    program = copying(ssh, Archive(path=write(tmp_path, {"a": b"1"})), "app")
    copy = engine.create("Copy", program)
    assert copy.up(replace=True).op == "replace"
    assert read(ssh.home) == {"app/a": b"1"}
    assert copy.up(program | {"remotePath": "app/inner"}).op == "replace"
    assert read(ssh.home) == {"app/inner/a": b"1"}


@pytest.mark.parametrize("guest", ["ssh", "busybox"], indirect=True)
def test_files_keep_their_mode_unless_one_is_given(guest, engine, tmp_path):
    def modes():
        return [stat.S_IMODE((guest.home / "app" / name).stat().st_mode) for name in ("key", "run")]

    write(tmp_path, {"key": b"", "run": b""})
    (tmp_path / "key").chmod(0o600)
    (tmp_path / "run").chmod(0o775)
    program = copying(guest, Archive(path=tmp_path), "app")
    copy = engine.create("Copy", program | {"mode": "640"})
    assert modes() == [0o640, 0o640]
    copy.up(program)
    assert modes() == [0o600, 0o775]


@pytest.mark.parametrize("guest", ["ssh", "busybox"], indirect=True)
def test_copies_may_make_one_folder_at_the_same_time(guest, engine):
    def create(number):
        engine.create("Copy", copying(guest, None, f"a/b/{number}", content="x"), f"copy{number}")

    engine.parallel(create, range(8))
    assert read(guest.home) == {f"a/b/{number}": b"x" for number in range(8)}


def test_case_38_ten_guests_get_a_thousand_files_in_thirty_requests(start_guest, engine, tmp_path):
    files = small_files(1000)
    source = Archive(path=str(write(tmp_path, files)), hash="small files")
    guests = [start_guest(WinRmGuest) for _ in range(10)]
    engine.parallel(lambda g: engine.create("Copy", copying(g, source, "t"), str(g.port)), guests)
    for guest in guests:
        assert len(guest.requests) <= 30
        assert guest.requests.count("Create") == guest.requests.count("Command") == 1
        assert read(guest.home / "t") == files and not guest.shells.open


def test_a_file_too_large_for_powershells_memory_buffer(winrm, engine):
    # It must be random to stay large when deflated.
    content = random.Random(1).randbytes(9 << 20)
    source = write(winrm.root / "source", {"big": content}) / "big"
    engine.create("Copy", copying(winrm, Asset(path=source), "big"))
    assert read(winrm.home) == {"big": content}
    assert not list((winrm.root / "tmp").glob("*.tmp"))


@pytest.mark.parametrize("guest", ["ssh", "busybox", "winrm"], indirect=True)
def test_damaged_data_never_reaches_the_destination(guest, engine):
    if isinstance(guest, WinRmGuest):
        guest.install("powershell.exe", "sed '2y/ABCD/BCDA/' | powershell \"$@\"")
    else:
        guest.install("tee", 'sed s/intact/broken/ | /usr/bin/tee "$@"')
    write(guest.home, {"file": b"old"})
    with pytest.raises(Failed, match="SHA-256 does not match"):
        engine.create("Copy", copying(guest, None, "file", content="intact"))
    assert read(guest.home) == {"file": b"old"}


def test_sources_that_cannot_be_copied_faithfully_are_refused(ssh, engine, tmp_path):
    write(tmp_path, {"tree/real/file": b"x", "packed.zip": b"PK", "other.7z": b""})
    (tmp_path / "tree/link").symlink_to("real")
    for source, message in [
        (Archive(path=tmp_path / "tree"), "link is a link to a folder"),
        (Archive(path=shutil.make_archive(tmp_path / "t", "tar", tmp_path / "tree")), "is a link"),
        (Archive(path=tmp_path / "packed.zip"), "packed.zip cannot be read"),
        (Archive(path=tmp_path / "other.7z"), "use a FileAsset"),
        (Asset(path=str(tmp_path / "missing"), hash="x"), "missing cannot be read"),
        (Archive(assets={"../up": Asset(text="x")}), "not a name inside the archive"),
    ]:
        with pytest.raises(Failed, match=message):
            engine.create("Copy", copying(ssh, source, "app"))
    assert read(ssh.home) == {}
