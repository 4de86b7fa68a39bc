"""Files on datastores."""

from pathlib import Path

import pytest

from harness import Failed
from harness.images import disk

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
        del file.state.outputs["__datastoreId"]
    export.destroy()
    assert file.refresh().op == "delete"


def test_an_imported_file_adopts_its_source(lab, engine, save):
    on_disk(lab, "a.iso").write_bytes(b"theirs")
    program = DESTINATION | {"sourceFile": save("a", b"a"), "destinationFile": "a.iso"}
    file = engine.import_("File", "[LocalDS_0] DC0/a.iso")
    assert file.up(program).op == file.refresh().op == "same"
    assert file.preview(program | {"sourceFile": save("b", b"b")}).op == "replace"


def test_a_replacement_from_a_missing_source_warns_at_preview(engine, save):
    program = DESTINATION | {"sourceFile": save("a", b"a"), "destinationFile": "a.iso"}
    plan = engine.create("File", program).preview(program | {"sourceFile": "absent.iso"})
    assert 'sourceFile: this fails unless "absent.iso"' in plan.warnings[0]
