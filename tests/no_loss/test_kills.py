"""After `kill -9` the same command ends in the right state. tests/faults kills at every request."""

from types import SimpleNamespace

import pytest
from pyVmomi import vim

from harness import Failed, outside, wait_until
from harness.images import ova

MARK = "Pulumi has not finished creating"


@pytest.fixture
def kill(lab, engine):
    """Runs an `up` until its nth request of a kind, and kills the provider. A task goes on."""

    def run(vm, program, method, nth=1):
        lab.fault("hold" if method.endswith("_Task") else "silence", method=method, nth=nth)
        running = engine.start(vm.up, program, preview=False)
        wait_until(lab.faults_fired, method)
        engine.kill()
        assert isinstance(running.exception(), Failed)
        lab.clear_faults()
        lab.release_tasks()

    return run


def assert_finished(lab, vm, machines):
    [made] = machines()
    assert (made["uuid"], made["stage"], made["powerState"]) == (vm.id, "ready", "poweredOn")
    assert MARK not in (lab.vm(vm.id).config.annotation or "")
    assert (vm.refresh().op, vm.preview().op) == ("same", "same")


def test_case_104_the_cli_is_killed_during_the_clone(lab, new_stack, clone, machines):
    web = {"type": "VirtualMachine", "properties": clone(customize={})}
    stack = new_stack({"resources": {"web": web}})
    lab.fault("hold", method="CloneVM_Task")
    command = stack.start("up")
    wait_until(lab.faults_fired, "the clone")
    command.kill()
    lab.release_tasks()
    stack.run("cancel", "--yes")
    stack.up()
    [made] = machines()
    assert (made["stage"], stack.resources()["web"]["outputs"]["defaultIpAddress"]) == (
        "ready",
        "10.1.0.5",
    )
    assert lab.vm(made["uuid"]).config.annotation == "Linux template"


def test_case_105_a_generated_name_is_found_on_any_machine(
    lab, engine, new_engine, vm, clone, machines
):
    lab.guest(step="300ms")
    running = engine.start(vm.up, clone(name=None, customize={}), preview=False)
    engine.wait_for_status("waiting for guest customization")
    engine.kill()
    assert running.exception()
    vm.engine = new_engine(lab)
    vm.up()
    assert_finished(lab, vm, machines)
    assert (vm.outputs["defaultIpAddress"], vm.outputs["name"]) == (
        "10.1.0.5",
        machines()[0]["name"],
    )
    assert [lab.mutations().count(it) for it in ("CustomizeVM_Task", "PowerOnVM_Task")] == [1, 1]


def test_a_failed_customization_is_no_success_after_a_kill(lab, vm, clone, kill):
    lab.guest(story="fail")
    kill(vm, clone(customize={}), "PowerOnVM_Task")
    with pytest.raises(Failed, match="customization of web failed"):
        vm.up()


@pytest.mark.parametrize("source", ["image", "library"])
def test_other_sources_are_resumed(lab, engine, vm, clone, kill, machines, tmp_path, source):
    (tmp_path / "a.ova").write_bytes(ova())
    program = clone(clone=None, disks=None, ovfDeploy={"localOvfPath": str(tmp_path / "a.ova")})
    if source == "library":
        library = engine.create("ContentLibrary", {"storageBackings": [lab.datastore_id]}).id
        item = engine.create(
            "ContentLibraryItem", {"libraryId": library, "fileUrl": str(tmp_path / "a.ova")}
        )
        program |= {"ovfDeploy": None, "clone": {"templateUuid": item.id}}
    kill(vm, program, "PowerOnVM_Task")
    vm.up()
    assert_finished(lab, vm, machines)


def test_a_half_uploaded_image_is_never_taken_over(lab, vm, clone, kill, machines, tmp_path):
    (tmp_path / "a.ova").write_bytes(ova())
    lab.control("POST", "/transfers", leaseTimeout=2)
    program = clone(clone=None, disks=None, ovfDeploy={"localOvfPath": str(tmp_path / "a.ova")})
    kill(vm, program, "HttpNfcLeaseComplete")
    [unfinished] = machines()
    vm.up()
    assert vm.id != unfinished["uuid"]
    assert_finished(lab, vm, machines)


@pytest.mark.lab("-esxi")
@pytest.mark.parametrize("method", ["CopyVirtualDisk_Task", "CreateVM_Task"])
def test_a_copy_on_a_standalone_host_is_resumed(lab, vm, clone, kill, machines, method):
    kill(vm, clone(), method)
    vm.up()
    assert_finished(lab, vm, machines)


def test_only_this_resources_unfinished_vm_is_taken(
    lab, engine, new_engine, vm, clone, kill, machines
):
    kill(vm, clone(), "PowerOnVM_Task")
    leftover = lab.find("DC0/vm/web")
    assert MARK in leftover.config.annotation
    other_stack = engine.resource("VirtualMachine", "web")
    other_stack.urn = other_stack._who["urn"] = vm.urn.replace(":dev:", ":prod:")
    with pytest.raises(Failed, match="name conflict"):
        other_stack.up(clone())
    namesake = new_engine(lab)
    namesake.provider_id = "that of a stack with the same names in another backend"
    with pytest.raises(Failed, match="name conflict"):
        namesake.create("VirtualMachine", clone(), "web")
    for edited in (clone("linked-source"), clone(cloudInit={"userData": "other"})):
        with pytest.raises(Failed, match="has been edited since"):
            vm.up(edited)

    # A clone carries the mark along, and it counts for nothing there.
    lab.wait(
        leftover.CloneVM_Task(
            leftover.parent, "copy", vim.vm.CloneSpec(location=vim.vm.RelocateSpec())
        )
    )
    with pytest.raises(Failed, match="name conflict"):
        vm.up(clone(name="copy"))
    child = engine.create("VirtualMachine", clone("web", name="child"), "child")
    assert lab.vm(child.id).config.annotation == "Linux template"

    vm.up(clone())
    assert_finished(lab, vm, machines)
    vm.state = None
    with pytest.raises(Failed, match="name conflict"):
        vm.up()


def test_a_disk_that_was_attached_since_the_kill_is_not_the_vms(lab, engine, vm, clone, kill):
    kill(vm, clone(), "PowerOnVM_Task")
    file = outside.attach_disk(lab, SimpleNamespace(id=lab.describe("web")["uuid"]), unit=5)
    vm.up()
    vm.destroy()
    assert [it for it in lab.files() if it.endswith(".vmdk") and ("web" in it or it == file)] == [
        file
    ]


def test_replacing_a_vm_that_kept_its_mark_leaves_a_vm(lab, vm, clone, machines):
    lab.fault("task-error", fault="NotSupported", method="ReconfigVM_Task", count=-1)
    with pytest.raises(Failed):
        vm.up(clone())
    lab.clear_faults()
    vm.up(replace=True)
    assert_finished(lab, vm, machines)


def test_an_account_that_may_not_annotate_creates_without_a_mark(lab, vm, clone, machines):
    privilege = "VirtualMachine.Config.Annotation"
    lab.fault("fault", fault="NoPermission", privilege=privilege, method="CloneVM_Task")
    vm.up(clone())
    assert MARK not in lab.requests().of("CloneVM_Task")[-1].body
    assert_finished(lab, vm, machines)


@pytest.mark.parametrize("refreshes", [False, True])
def test_cases_106_and_107_a_killed_update_is_finished(lab, vm, clone, kill, machines, refreshes):
    vm.up(clone())
    program = clone(memory=1024, serialPorts=[{"type": "file", "target": "[LocalDS_0] log"}])
    program["disks"].append({"label": "new", "size": 1, "unitNumber": 2})
    kill(vm, program, "ReconfigVM_Task")
    if refreshes:
        vm.refresh()
    vm.up()
    assert_finished(lab, vm, machines)
    assert (len(machines()[0]["disks"]), len(vm.outputs["serialPorts"])) == (3, 1)
    vm.destroy()
    assert [file for file in lab.files() if "web/" in file] == []


def test_case_106_another_machine_says_that_the_vm_is_off(lab, new_engine, vm, clone, kill):
    vm.up(clone())
    kill(vm, clone(memory=1024), "ReconfigVM_Task")
    vm.engine = new_engine(lab)
    assert any("web was found off" in warning for warning in vm.up().warnings)


def test_case_109_holds_after_a_kill_and_a_refresh(lab, vm, clone, kill):
    vm.up(clone(cloudInit={"userData": "good"}))
    kill(vm, clone(cloudInit={"userData": "bad"}), "ReconfigVM_Task")
    vm.refresh()
    vm.up(clone(cloudInit={"userData": "good"}))
    assert lab.describe("web")["extraConfig"]["guestinfo.userdata"] == "Z29vZA=="
    assert vm.refresh().warnings == []
