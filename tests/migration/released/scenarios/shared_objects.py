"""Objects that were imported, or that others have changed. State says which parts are ours."""

import pytest
from pyVmomi import vim

from harness import Failed
from harness.images import ova
from harness.outside import disk_files
from migration import recorded
from migration.released.scene import scenario

from . import common
from .common import ALICE, BOB, CLUSTER


@scenario()
def changed_by_others(scene):
    lab = scene.lab
    folder = lab.find("DC0/vm").CreateFolder("team")
    grants = common.on_folder(folder, BOB)
    scene.create("grants", "EntityPermissions", grants, outlives_deletion=True)
    common.grant_outside(lab, folder, ALICE)

    nas = common.NAS | {"hostSystemIds": ["host-47"]}
    scene.create("nas", "NasDatastore", nas, {"hostSystemIds": ["host-21"]}, outlives_deletion=True)
    mount = vim.host.NasVolume.Specification(
        remoteHost="nas.invalid", remotePath="/isos", localPath="isos", accessMode="readWrite"
    )
    their_host = lab.object("HostSystem", "host-37")
    export = their_host.configManager.datastoreSystem.CreateNasDatastore(mount)

    zone = scene.create(
        "zone", "Zone", {"name": "hall", "clusterIds": [CLUSTER]}, {"clusterIds": None}
    )
    members = "/api/vcenter/consumption-domains/zones/cluster/hall/associations"
    theirs = common.new_cluster(lab, "theirs")
    lab.rest("POST", f"{members}?action=add", [theirs])
    for resource in scene.resources.values():
        resource.refresh()

    @scene.on("destroying")
    def the_zone_is_kept_while_it_has_their_cluster():
        with pytest.raises(Failed, match=f"still has {theirs}"):
            zone.destroy()
        lab.rest("POST", f"{members}?action=remove", [theirs])

    @scene.on("destroyed")
    def their_grant_and_mount_stay():
        assert common.holders(lab, folder) == {ALICE}
        assert [mount.key._moId for mount in export.host] == ["host-37"]


@scenario()
def renamed_datastore(scene):
    """State has the datastore's old name, so only its id leads to the files."""
    lab = scene.lab
    datastore = scene.engine.create("NasDatastore", common.NAS | {"hostSystemIds": ["host-37"]})
    scene.variables["datastore"] = datastore.id
    here = {"datastore": "isos"}
    scene.create("file", "File", common.upload(scene, "a.iso") | here)
    scene.create("disk", "VirtualDisk", common.DISK | here)

    @scene.on("destroying")
    def rename():
        assert "[isos] a.iso" in lab.files()
        lab.wait(lab.object("Datastore", datastore.id).Rename_Task("images"))

    @scene.on("destroyed")
    def the_files_are_gone():
        assert [name for name in lab.files() if name.endswith(("a.iso", "data.vmdk"))] == []


@scenario()
def imported(scene):
    lab, engine = scene.lab, scene.engine
    pool = {"name": "gold", "parentResourcePoolId": lab.pool_id}
    made = engine.create("ResourcePool", pool | {"cpuLimit": 4000})
    adopted = scene.import_("pool", "ResourcePool", made.id)
    scene.updates["pool"] = dict.fromkeys(adopted.program) | pool | {"memoryLimit": 2048}
    # Import's inputs are no declarations, so this program does not reset `cpuLimit`.
    adopted.program = pool

    engine.create("VirtualDisk", common.DISK | {"type": "lazy"})
    disk = scene.import_("disk", "VirtualDisk", "/DC0/[LocalDS_0] data.vmdk")
    disk.up(preview=False)
    scene.updates["disk"] = {"type": "lazy", "size": 2}

    common.on_datastore(lab, "a.iso").write_bytes(b"theirs")
    file = scene.import_("file", "File", "[LocalDS_0] DC0/a.iso")
    file.program = common.upload(scene, "a.iso")

    library = engine.create("ContentLibrary", {"name": "a", "storageBackings": [lab.datastore_id]})
    item = {"name": "cloud", "libraryId": library.id, "fileUrl": scene.file("cloud.ova", ova())}
    made = engine.create("ContentLibraryItem", item)
    adopted_item = scene.import_("item", "ContentLibraryItem", made.id, {"name": "renamed"})
    # The generated program has no source. Naming it later must not replace the item.
    adopted_item.up(preview=False)
    adopted_item.program = item

    folder = lab.find("DC0/vm").CreateFolder("team")
    for name in (ALICE, BOB):
        common.grant_outside(lab, folder, name)
    grants = scene.import_(
        "grants", "EntityPermissions", f"Folder:{folder._moId}", outlives_deletion=True
    )
    grants.program = common.on_folder(folder, BOB)

    @scene.on("updated")
    def what_no_program_named_is_left_alone():
        assert lab.object("ResourcePool", adopted.id).config.cpuAllocation.limit == 4000
        assert common.on_datastore(lab, "a.iso").read_bytes() == b"theirs"

    @scene.on("destroying")
    def grants_are_not_removed_until_a_program_has_named_its_own():
        if "finished" not in scene.reached:
            with pytest.raises(Failed, match="may be someone else's"):
                grants.destroy()
            grants.up()

    @scene.on("destroyed")
    def their_grant_stays():
        assert common.holders(lab, folder) == {ALICE}


@scenario()
def taken_over(scene):
    """Bridged stacks after an `up` that changed nothing: our inputs, and their outputs."""
    lab, engine = scene.lab, scene.engine
    (entry,) = recorded.entries(recorded.state("vm-4.10.0-refreshed")).values()
    (created,) = recorded.entries(recorded.state("vm-4.10.0-up")).values()
    lab.seed_vm(entry)
    vm = scene.add("vm", engine.load(entry), {"annotation": "moved"})
    vm.up(recorded.as_written(created), preview=False)
    files = set(disk_files(lab, vm).values())

    # The bridged provider does not mark an import. It only leaves out where the object came from.
    common.on_datastore(lab, "a.iso").write_bytes(b"theirs")
    file = scene.import_("file", "File", "[LocalDS_0] DC0/a.iso")
    program = common.upload(scene, "a.iso")
    located = {key: value for key, value in program.items() if key != "sourceFile"}
    file.state.inputs, file.state.outputs = dict(located), dict(located)
    file.up(located | {"sourceFile": ""}, preview=False)
    file.program = program

    @scene.on("destroyed")
    def the_disks_are_gone():
        assert not files & set(lab.files())
