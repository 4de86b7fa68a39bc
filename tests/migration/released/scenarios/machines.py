"""Virtual machines."""

import pytest

from harness import Failed, Secret, plain
from harness.images import ova, properties_in
from harness.outside import add_adapter, attach_disk, boots, disk_files, snapshot
from migration.released.scene import DEADLINE, SECRET, scenario

OS, DATA = {"label": "os", "size": 20}, {"label": "data", "size": 10, "unitNumber": 1}
NOTE = {"annotation": "edited"}


def machine(lab, name, **more):
    place = {"resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id}
    return {"name": name, "networkInterfaces": [{"networkId": lab.network_id}]} | place | more


def clone(lab, name, source=None, **more):
    return machine(lab, name, clone={"templateUuid": lab.template_uuid} | (source or {}), **more)


def customized(lab, name, address, timeout=None, **more):
    customize = {
        "linuxOptions": {"hostName": name, "domain": "example.test"},
        "networkInterfaces": [{"ipv4Address": address, "ipv4Netmask": 24}],
        "ipv4Gateway": "192.0.2.254",
        "timeout": timeout,
    }
    return clone(lab, name, {"customize": customize}, **more)


def expect_files(scene, deleted, kept=()):
    deleted = set(deleted)
    assert deleted and {*deleted, *kept} <= set(scene.lab.files())

    @scene.on("destroyed")
    def only_owned_disks_are_deleted():
        assert {*deleted, *kept} & set(scene.lab.files()) == set(kept)


def expect_no_restart(scene, vm):
    before = boots(scene.lab, vm)

    @scene.on("updated")
    def it_was_not_restarted():
        assert boots(scene.lab, vm) == before


@scenario()
def vms(scene):
    lab = scene.lab
    web = customized(lab, "web", "192.0.2.10", disks=[OS, DATA], annotation="front end")
    web |= {"extraConfig": {"guestinfo.role": "web", "guestinfo.token": Secret(f"token-{SECRET}")}}
    web |= {"cloudInit": {"userData": f"#cloud-config\npassword: {SECRET}\n"}}
    nics = [{"networkId": lab.network_id}, {"networkId": "dvportgroup-12"}]
    edit = {"annotation": None, "disks": [OS], "networkInterfaces": nics}
    web = scene.create("web", "VirtualMachine", web, edit)
    web_os, web_data = disk_files(lab, web).values()
    volume = attach_disk(lab, web, unit=5)
    add_adapter(lab, web)
    web.refresh()
    expect_files(scene, deleted=[web_os, web_data], kept=[volume])
    expect_no_restart(scene, web)

    disks = [{"label": "os", "size": 2}, DATA | {"keepOnRemove": True}]
    db = machine(lab, "db", guestId="ubuntu64Guest", disks=disks, cdroms=[{"clientDevice": True}])
    db |= {"serialPorts": [{"type": "network", "target": "telnet://:7000"}], "powerState": "off"}
    db = scene.create("db", "VirtualMachine", db, {"memory": 2048, "serialPorts": []})
    db_os, db_data = disk_files(lab, db).values()
    expect_files(scene, deleted=[db_os], kept=[db_data])

    # No entry names its disk, so only state says that the VM owns it.
    source = lab.describe("linked-source")
    linked = clone(lab, "linked", {"templateUuid": source["uuid"], "linkedClone": True})
    linked = scene.create("linked", "VirtualMachine", linked, NOTE)
    snapshot(lab, linked)
    linked.refresh()
    expect_files(scene, disk_files(lab, linked).values(), kept=[source["disks"][0]["file"]])

    @scene.on("intact")
    def a_disk_under_a_snapshot_cannot_grow():
        with pytest.raises(Failed, match="snapshot"):
            linked.preview(linked.program | {"disks": [OS | {"size": 30}]})

    @scene.on("updated")
    def only_what_the_program_had_declared_is_removed():
        assert not lab.vm(web.id).config.annotation
        assert list(disk_files(lab, web).values()) == [web_os, volume]
        assert web_data not in lab.files()

    @scene.on("updated")
    def a_new_entry_does_not_take_over_their_nic():
        networks = [nic["network"] for nic in lab.describe("web")["nics"]]
        assert networks == ["VM Network", "VM Network", "DC0_DVPG0"]


@scenario("-vsphere", "7")
def vm_on_vsphere_7(scene):
    """Preview is offline, so it knows what this server reports and can hot-add only from state."""
    program = clone(scene.lab, "web", memory=4096, memoryHotAddEnabled=True)
    vm = scene.create("web", "VirtualMachine", program, {"memory": 5120})
    expect_no_restart(scene, vm)

    @scene.on("intact")
    def preview_tells_what_needs_a_restart():
        edits = [({"hvMode": "hvOn"}, True), ({"memory": 5120}, False), ({"memory": 1 << 17}, True)]
        for edit, restarts in edits:
            warnings = vm.preview(vm.program | edit).warnings
            assert any("will restart" in warning for warning in warnings) == restarts, warnings


@scenario()
def imported_vm(scene):
    lab = scene.lab
    settings = {"guestinfo.token": Secret(f"token-{SECRET}")}
    program = clone(lab, "web", disks=[OS, DATA], extraConfig=settings, annotation="theirs")
    made = scene.engine.create("VirtualMachine", program)
    owned = disk_files(lab, made).values()
    volume = attach_disk(lab, made, unit=2)
    vm = scene.import_("web", "VirtualMachine", made.id, {"cpuReservation": 100})
    # Its owner's program names a source and a key that import did not list, and omits the note.
    vm.program = program | {"annotation": None}
    expect_no_restart(scene, vm)

    @scene.on("updated")
    def what_no_program_named_is_left_alone():
        assert lab.vm(vm.id).config.annotation == "theirs"
        assert set(disk_files(lab, vm).values()) == {*owned, volume}

    @scene.on("destroyed")
    def a_disk_is_deleted_only_once_a_program_has_declared_it():
        kept = {volume} if "finished" in scene.reached else {*owned, volume}
        assert {*owned, volume} & set(lab.files()) == kept


@scenario("-esxi")
def ova_on_esxi(scene):
    """A standalone host keeps no OVF properties, so state alone has them for the next power-on."""
    lab, image = scene.lab, scene.folder / "cloud.ova"
    program = machine(lab, "web", ovfDeploy={"localOvfPath": scene.file(image.name, ova())})
    program["vapp"] = {"properties": {"hostname": "web", "join": f"join-{SECRET}"}}
    vm = scene.create("web", "VirtualMachine", program, {"memory": 512})
    image.unlink()
    expect_files(scene, deleted=disk_files(lab, vm).values())

    @scene.on("updated")
    def the_guest_gets_its_properties_again():
        first, second = (properties_in(boot["environment"]) for boot in lab.boots("web"))
        assert first == second
        assert (second["build"], second["join"]) == ("7", f"join-{SECRET}")


def note_customization_times(scene, *names):
    """State has the time of a customization, to tell its events from those of the source."""
    calls = {call.entry["targetName"]: call for call in scene.lab.requests().of("CustomizeVM_Task")}
    for name in names:
        scene.times[name] = calls[name].entry["time"]


@scenario()
def unfinished_vms(scene):
    """One VM for each stage at which a creation can stop."""
    lab = scene.lab
    addresses = {}

    def declare(name):
        addresses[name] = f"192.0.2.{10 + len(addresses)}"
        program = customized(lab, name, addresses[name], numCpus=4, disks=[OS | {"size": 25}])
        return scene.declare(name, "VirtualMachine", NOTE), program

    for name, method in [
        ("configure", "ReconfigVM_Task"),
        ("customize", "CustomizeVM_Task"),
        ("power-on", "PowerOnVM_Task"),
    ]:
        scene.fail(*declare(name), "task-error", method=method, fault="SystemError")
    for name, stage, status in [
        ("await-customization", "passing-lease", "waiting for guest customization"),
        ("await-address", "customized", "waiting for an address"),
    ]:
        lab.guest(vm=name, holdAt=stage)
        scene.interrupt(*declare(name), scene.status_shown(status))
        lab.wait_for_stage(name, stage)
    note_customization_times(scene, "power-on", "await-customization")
    for vm in scene.resources.values():
        expect_files(scene, deleted=disk_files(lab, vm).values())

    @scene.on("opened")
    def a_refresh_does_not_take_them_for_finished():
        for name, vm in scene.resources.items():
            other = scene.copy_of(vm)
            other.refresh()
            assert other.state.init_errors, name
            lab.guest(vm=name)

    @scene.on("finished")
    def each_goes_on_from_where_it_stopped():
        requests = lab.requests()
        customized = [call.entry["targetName"] for call in requests.of("CustomizeVM_Task")]
        assert (requests.of("CloneVM_Task"), customized) == ([], ["configure", "customize"])
        for name, vm in scene.resources.items():
            assert plain(vm.outputs)["defaultIpAddress"] == addresses[name]
            [boot] = lab.boots(name)
            assert (boot["cpus"], boot["diskBytes"][0]) == (4, 25 << 30)


@scenario()
def failed_vms(scene):
    lab = scene.lab
    lab.guest(vm="broken", story="fail")
    broken = scene.declare("broken", "VirtualMachine", NOTE)
    failing = customized(lab, "broken", "192.0.2.10")
    scene.fail(broken, failing)

    # Its customization will fail only after the `up` that waited for it was interrupted.
    lab.guest(vm="late", holdAt="started")
    late = scene.declare("late", "VirtualMachine", NOTE)
    waiting = customized(lab, "late", "192.0.2.11")
    scene.interrupt(late, waiting, scene.status_shown("waiting for guest customization"))
    late.program = customized(lab, "late", "192.0.2.11", timeout=0, waitForGuestNetTimeout=0)
    note_customization_times(scene, "broken", "late")
    # Its owner has repaired the guest, and says so by no longer waiting for the customization.
    broken.program = customized(lab, "broken", "192.0.2.10", timeout=0)

    # An update stopped it, added a disk, and could not start it again. It never had an address.
    lab.guest(vm="stopped", story="no-address")
    program = clone(lab, "stopped", disks=[OS, DATA], waitForGuestNetTimeout=0)
    stopped = scene.create("stopped", "VirtualMachine", program, NOTE)
    program |= {"memory": 1024, "waitForGuestNetTimeout": None}
    program["disks"] = [OS, DATA, {"label": "logs", "size": 1, "unitNumber": 2}]
    scene.fail(
        stopped, program, "task-error", method="PowerOnVM_Task", fault="SystemError", count=-1
    )
    files = set(disk_files(lab, stopped).values())
    assert len(files) == 3
    expect_files(scene, deleted=files)

    @scene.on("opened")
    def neither_is_taken_for_customized():
        with pytest.raises(Failed, match="customization of broken failed"):
            scene.copy_of(broken).up(failing, preview=False, timeouts=DEADLINE)
        lab.guest(vm="late", story="fail")
        with pytest.raises(Failed, match="customization of late failed"):
            scene.copy_of(late).up(waiting, preview=False, timeouts=DEADLINE)

    @scene.on("finished")
    def power_is_restored_and_nothing_is_made_twice():
        assert not {"CloneVM_Task", "CustomizeVM_Task"} & set(lab.mutations())
        assert lab.describe("stopped")["powerState"] == "poweredOn"
        assert set(disk_files(lab, stopped).values()) == files
