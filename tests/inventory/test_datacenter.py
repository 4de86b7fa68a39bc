import pytest

from harness import Failed


def test_lifecycle(lab, lifecycle):
    lab.content.rootFolder.CreateFolder("europe west")
    key = str(lab.content.customFieldsManager.AddCustomFieldDef("owner").key)

    def verify(made):
        found = lab.find(f"{made.program.get('folder', '')}/frankfurt")
        assert (made.id, made.outputs["moid"]) == ("frankfurt", found._moId)

    lifecycle(
        "Datacenter",
        {"name": "frankfurt"},
        update={"folder": "/europe west", "customAttributes": {key: "ops"}},
        drift=lambda _: lab.wait(
            lab.content.rootFolder.MoveIntoFolder_Task([lab.find("europe west/frankfurt")])
        ),
        import_id=lambda _: "/europe west/frankfurt",
        verify=verify,
    )


def test_one_with_contents_is_not_deleted(lab, engine):
    made = engine.create("Datacenter", {"name": "frankfurt"})
    folder = lab.find("frankfurt/vm").CreateFolder("vCLS").CreateFolder("precious")
    with pytest.raises(Failed, match="not empty.*precious"):
        made.destroy()
    lab.wait(folder.Destroy_Task())
    made.destroy()
    assert lab.find("frankfurt") is None


def test_a_taken_name_is_not_taken_over(engine):
    with pytest.raises(Failed, match="pulumi import .* '/DC0'"):
        engine.create("Datacenter", {"name": "DC0"})


@pytest.mark.parametrize("hidden", ["vm", "vm/vCLS", "vm/vCLS/precious"])
def test_contents_that_cannot_be_read_still_count(lab, engine, hidden):
    made = engine.create("Datacenter", {"name": "frankfurt"})
    lab.find("frankfurt/vm").CreateFolder("vCLS").CreateFolder("precious")
    lab.fault("forbid", object=lab.find(f"frankfurt/{hidden}")._moId)
    lab.mark()
    with pytest.raises(Failed, match="cannot tell whether it is empty.*System.Read"):
        made.destroy()
    assert lab.mutations() == []
