"""Files on datastores."""

from pathlib import Path

import pytest

from harness import Failed
from harness.images import disk
from harness.unseen import end_after_failure, end_before_failing_reads

DESTINATION = {"datacenter": "DC0", "datastore": "LocalDS_0"}


def on_disk(lab, path, datastore="LocalDS_0"):
    return Path(lab.find(f"{lab.names.datacenter}/datastore/{datastore}").summary.url, path)


def test_lifecycle(lab, lifecycle, save):
    def stored(file):
        return on_disk(lab, file.program["destinationFile"], file.program["datastore"])

    def verify(file):
        assert stored(file).read_bytes() == b"seed"
        assert sum("seed" in name for name in lab.files()) == 1

    upload = {"sourceFile": save("seed.iso", b"seed"), "createDirectories": True}
    lifecycle(
        "File",
        DESTINATION | upload | {"destinationFile": "iso/seed.iso"},
        remove=lambda file: stored(file).unlink(),
        verify=verify,
    )


@pytest.mark.parametrize("flags", [[], ["-esxi"]], ids=["vcenter", "esxi"])
@pytest.mark.parametrize("name", ["a+b c%d.iso", "ü [1] %20#?&.iso"])
def test_case_34_a_name_is_encoded_once(start_lab, new_engine, save, flags, name):
    lab = start_lab(*flags)
    program = {"datastore": "LocalDS_0", "sourceFile": save(name, b"x"), "destinationFile": name}
    before = lab.files()
    file = new_engine(lab).create("File", program)
    assert set(lab.files()) - set(before) == {f"[LocalDS_0] {name}"}
    assert file.id == f"[LocalDS_0] /{name}"
    assert file.refresh().op == "same"
    file.destroy()
    assert lab.files() == before


def test_a_download_and_a_copy_of_it(lab, engine, web):
    url = web.add("setup.iso", b"setup")
    engine.create("File", DESTINATION | {"sourceFile": url, "destinationFile": "a.iso"})
    source = {"sourceDatastore": "LocalDS_0", "sourceFile": "a.iso"}
    copy = engine.create("File", source | {"datastore": "LocalDS_1", "destinationFile": "b.iso"})
    assert on_disk(lab, "b.iso", "LocalDS_1").read_bytes() == b"setup"
    copy.destroy()
    assert on_disk(lab, "a.iso").exists()


def test_an_exported_disk_becomes_a_usable_one(lab, engine, save):
    before = lab.files()
    upload = {"sourceFile": save("export.vmdk", disk()), "destinationFile": "data.vmdk"}
    file = engine.create("File", DESTINATION | upload)
    assert set(lab.files()) - set(before) == {"[LocalDS_0] data.vmdk", "[LocalDS_0] data-flat.vmdk"}
    file.destroy()
    assert lab.files() == before


def test_a_new_place_moves_the_file(lab, engine, save):
    program = DESTINATION | {"sourceFile": save("a", b"a"), "destinationFile": "a.iso"}
    before, file = lab.files(), engine.create("File", program)
    place = {"datastore": "LocalDS_1", "destinationFile": "x/y/b.iso", "createDirectories": True}
    assert file.up(program | place).op == "update"
    assert set(lab.files()) - set(before) == {"[LocalDS_1] x/y/b.iso"}
    assert file.refresh().op == file.preview().op == "same"
    file.destroy()
    assert lab.files() == before


def test_a_new_source_replaces_the_file_in_its_place(lab, engine, save):
    program = DESTINATION | {"sourceFile": save("1", b"one"), "destinationFile": "a.iso"}
    result = engine.create("File", program).up(program | {"sourceFile": save("2", b"two")})
    assert (result.op, result.delete_before_replace) == ("replace", True)
    assert on_disk(lab, "a.iso").read_bytes() == b"two"


def test_what_belongs_to_others_is_never_overwritten_or_deleted(lab, engine, save):
    on_disk(lab, "theirs.iso").write_bytes(b"theirs")
    program = DESTINATION | {"sourceFile": save("ours", b"ours"), "destinationFile": "theirs.iso"}
    with pytest.raises(Failed, match="name conflict.*pulumi import"):
        engine.create("File", program)
    file = engine.create("File", program | {"destinationFile": "ours.iso"})
    with pytest.raises(Failed, match="name conflict"):
        file.up(program)
    assert file.outputs["destinationFile"] == "ours.iso"
    with pytest.raises(Failed, match="is a folder"):
        engine.import_("File", "[LocalDS_0] DC0/linux-template")
    file.destroy()
    assert on_disk(lab, "theirs.iso").read_bytes() == b"theirs"


def test_a_broken_upload_leaves_nothing(lab, engine, save):
    before = lab.files()
    lab.fault("lost-reply", path="/folder/")
    with pytest.raises(Failed, match="uploading"):
        engine.create("File", DESTINATION | {"sourceFile": save("a", b"a"), "destinationFile": "a"})
    assert lab.files() == before


def isos(lab):
    return sorted(name.split()[1] for name in lab.files() if ".iso" in name)


@pytest.fixture
def upload(save):
    return DESTINATION | {"sourceFile": save("a", b"a"), "destinationFile": "a.iso"}


def copy(source, destination):
    names = {"sourceFile": source, "destinationFile": destination}
    return DESTINATION | {"sourceDatastore": "LocalDS_0"} | names


def test_lost_replies_to_moves_are_ridden_out(lab, engine, upload):
    lab.fault("lost-reply", method="MoveDatastoreFile_Task", count=3)
    file = engine.create("File", upload)
    file.up(upload | {"destinationFile": "b.iso"})
    engine.create("File", copy("b.iso", "c.iso"), "copy")
    assert (lab.faults_fired(), isos(lab)) == (3, ["b.iso", "c.iso"])
    assert lab.mutations().count("MoveDatastoreFile_Task") == 3


def test_a_move_that_ends_out_of_sight_is_found_later(lab, engine, upload):
    file, moved = engine.create("File", upload), upload | {"destinationFile": "b.iso"}
    end_after_failure(lab, engine, "MoveDatastoreFile_Task", lambda: file.up(moved))
    file.refresh()
    assert file.outputs["destinationFile"] == "b.iso"
    file.up(moved)
    assert isos(lab) == ["b.iso"]


def test_a_move_that_cannot_be_read_back_is_found_later(lab, engine, upload):
    file, moved = engine.create("File", upload), upload | {"destinationFile": "b.iso"}
    with pytest.raises(Failed, match="privilege"):
        end_before_failing_reads(lab, engine, "MoveDatastoreFile_Task", lambda: file.up(moved), -1)
    on_disk(lab, "a.iso").write_bytes(b"theirs")
    file.destroy()
    assert isos(lab) == ["a.iso"]


def test_a_copy_that_may_not_be_whole_is_made_again(lab, engine, upload):
    engine.create("File", upload)
    file, program = engine.resource("File", "copy"), copy("a.iso", "b.iso")
    end_after_failure(lab, engine, "CopyDatastoreFile_Task", lambda: file.up(program))
    assert "b.iso" not in isos(lab)
    file.up(program)
    assert isos(lab) == ["a.iso", "b.iso"]


def test_a_copy_of_a_disk_leaves_only_the_disk(lab, engine, save):
    source = {"sourceFile": save("export.vmdk", disk()), "destinationFile": "a.vmdk"}
    engine.create("File", DESTINATION | source)
    before, file = set(lab.files()), engine.resource("File", "copy")
    lab.fault("task-error", method="MoveVirtualDisk_Task", fault="NoDiskSpace")
    with pytest.raises(Failed, match="NoDiskSpace"):
        file.up(copy("a.vmdk", "b.vmdk"))
    assert set(lab.files()) == before
    file.up(copy("a.vmdk", "b.vmdk"))
    assert set(lab.files()) - before == {"[LocalDS_0] b.vmdk", "[LocalDS_0] b-flat.vmdk"}


@pytest.fixture
def export(engine):
    server = {"remoteHosts": ["nas.invalid"], "remotePath": "/isos"}
    return engine.create("NasDatastore", server | {"name": "isos", "hostSystemIds": ["host-37"]})


def test_a_file_follows_its_datastore_through_renames(lab, engine, export, save):
    place = {"datacenter": "DC0", "datastore": "isos", "destinationFile": "a.iso"}
    program = place | {"sourceFile": save("a", b"a")}
    before, file = lab.files(), engine.create("File", program)
    export.up(export.program | {"name": "fast"})
    lab.wait(lab.object("Datacenter", lab.datacenter_id).Rename_Task("north"))
    lab.mark()
    assert file.up(program | {"datacenter": "north", "datastore": "fast"}).op == "update"
    assert lab.mutations() == []
    assert file.refresh().op == file.preview().op == "same"
    file.destroy()
    assert lab.files() == before


@pytest.mark.parametrize("knows_id", [True, False], ids=["ours", "bridged"])
def test_a_file_goes_with_its_datastore(engine, export, save, knows_id):
    place = {"datacenter": "DC0", "datastore": "isos", "destinationFile": "a.iso"}
    file = engine.create("File", place | {"sourceFile": save("a", b"a")})
    if not knows_id:
        del file.state.outputs["__private"]
    export.destroy()
    assert file.refresh().op == "delete"


def test_an_imported_file_adopts_its_source(lab, engine, save):
    on_disk(lab, "a.iso").write_bytes(b"theirs")
    program = DESTINATION | {"sourceFile": save("a", b"a"), "destinationFile": "a.iso"}
    file = engine.import_("File", "[LocalDS_0] DC0/a.iso")
    assert file.up(program).op == file.refresh().op == "same"
    assert file.preview(program | {"sourceFile": save("b", b"b")}).op == "replace"
