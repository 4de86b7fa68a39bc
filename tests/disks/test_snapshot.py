import pytest

from harness.unseen import end_unseen


@pytest.fixture
def vm(lab):
    return lab.find("DC0/vm/DC0_H0_VM0")


@pytest.fixture
def program(vm):
    return {
        "virtualMachineUuid": vm.config.uuid,
        "snapshotName": "before upgrade",
        "description": "Just in case",
        "memory": True,
        "quiesce": False,
    }


def test_lifecycle(vm, program, lifecycle):
    def verify(_):
        [node] = vm.snapshot.rootSnapshotList
        assert (node.name, node.description) == ("before upgrade", "Just in case")
        assert node.state == "poweredOn"

    lifecycle(
        "VirtualMachineSnapshot", program, update={"consolidate": False}, drift=False, verify=verify
    )


def test_only_an_edit_takes_a_new_snapshot(lab, engine, program):
    snapshot = engine.create("VirtualMachineSnapshot", program)
    lab.object("VirtualMachineSnapshot", snapshot.id).RenameSnapshot("other", "words")
    snapshot.refresh()
    assert snapshot.preview().op == "same"
    assert (
        snapshot.preview(program | {"snapshotName": "next", "allowReplace": True}).op == "replace"
    )


@pytest.mark.parametrize("remove_children", [None, True])
def test_later_snapshots_stay_unless_asked(lab, engine, vm, program, remove_children):
    snapshot = engine.create("VirtualMachineSnapshot", program)
    lab.wait(vm.CreateSnapshot_Task("backup", "", False, False))
    snapshot.up(program | {"removeChildren": remove_children})
    snapshot.destroy()
    assert len(vm.rootSnapshot) == (0 if remove_children else 1)


def test_it_goes_with_its_vm(lab, engine, vm, program):
    snapshot = engine.create("VirtualMachineSnapshot", program)
    lab.wait(vm.PowerOffVM_Task())
    lab.wait(vm.Destroy_Task())
    assert snapshot.refresh().op == "delete"


def test_an_imported_one_is_not_replaced_for_what_vsphere_did_not_record(lab, engine, vm, program):
    lab.wait(vm.PowerOffVM_Task())
    snapshot = engine.import_(
        "VirtualMachineSnapshot", engine.create("VirtualMachineSnapshot", program).id
    )
    assert snapshot.program["memory"] is False
    assert snapshot.up(program).op == snapshot.refresh().op == snapshot.preview().op == "same"
    assert snapshot.preview(program | {"quiesce": True, "allowReplace": True}).op == "replace"


def test_a_snapshot_that_was_taken_unseen_is_found(lab, engine, vm, program):
    lab.wait(vm.CreateSnapshot_Task(program["snapshotName"], "", False, False))
    made = engine.resource("VirtualMachineSnapshot")
    end_unseen(lab, engine, "CreateSnapshot_Task", lambda: made.up(program))
    [older] = vm.snapshot.rootSnapshotList
    assert [node.snapshot._moId for node in older.childSnapshotList] == [made.id]
