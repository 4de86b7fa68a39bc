import pytest

from harness import Failed


def folder(lab, path, **more):
    return {"path": path, "type": "vm", "datacenterId": lab.datacenter_id} | more


@pytest.mark.vcenter
def test_lifecycle(lab, lifecycle):
    lifecycle(
        "Folder",
        folder(lab, "pulumi-test-a"),
        update={"path": "pulumi-test-b"},
        drift=lambda made: lab.wait(lab.object("Folder", made.id).Rename_Task("pulumi-test-c")),
        import_id=lambda _: f"/{lab.names.datacenter}/vm/pulumi-test-b",
    )


def test_nested_paths_keep_the_programs_spelling_and_move_in_place(lab, engine):
    engine.create("Folder", folder(lab, "web tier"), "parent")
    child = engine.create("Folder", folder(lab, "/web tier/100% <up>/"), "child")
    assert child.outputs["path"] == "web tier/100% <up>"
    assert child.refresh().op == "same"
    assert child.inputs["path"] == "/web tier/100% <up>/"

    made = child.id
    assert child.up(folder(lab, "top")).op == "update"
    assert lab.find("DC0/vm/top")._moId == made


def test_a_taken_name_is_not_taken_over(lab, engine):
    engine.create("Folder", folder(lab, "taken"), "first")
    with pytest.raises(
        Failed, match="pulumi import vsphere:index/folder:Folder 'second' '/DC0/vm/taken'"
    ):
        engine.create("Folder", folder(lab, "taken"), "second")


def test_a_folder_with_contents_is_not_deleted(lab, engine):
    parent = engine.create("Folder", folder(lab, "parent"), "parent")
    lab.object("Folder", parent.id).CreateFolder("precious")
    with pytest.raises(Failed, match="not empty.*precious"):
        parent.destroy()
    assert lab.find("DC0/vm/parent/precious")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"datacenterId": "DC0"}, "datacenterId must be the id of a datacenter.*getDatacenter"),
        ({"datacenterId": None}, "datacenterId is required"),
        ({"path": "/"}, "path must name a folder"),
        ({"path": "absent/child"}, "path: there is no folder /DC0/vm/absent"),
        ({"type": "vms"}, 'type must be one of "vm"'),
        ({"tag": []}, "tag is not a known property; did you mean tags"),
    ],
)
def test_bad_input_names_the_property(lab, engine, edit, message):
    with pytest.raises(Failed, match=message):
        engine.resource("Folder", "a").up(folder(lab, "a") | edit)
