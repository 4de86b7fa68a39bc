"""`tags` and `customAttributes`, which many resources share, on the simplest of them."""

import pytest

from harness import Failed


def folder(lab, **labels):
    return {"path": "web", "type": "vm", "datacenterId": lab.datacenter_id} | labels


def make_tags(engine, names):
    kind = {"name": "kind", "cardinality": "MULTIPLE", "associableTypes": []}
    with engine.shared():
        category = engine.create("TagCategory", kind).id
        return [engine.create("Tag", {"name": n, "categoryId": category}, n).id for n in names]


def test_only_the_programs_own_tags_are_removed(lab, engine):
    first, second, foreign = make_tags(engine, "abc")
    ours = engine.create("Folder", folder(lab, tags=[second, first]))
    theirs = engine.import_("Folder", ours.id)
    theirs.up(folder(lab, tags=[first, second, foreign]))

    ours.refresh()
    assert ours.preview(folder(lab, tags=[first, second])).op == "same"
    ours.up(folder(lab, tags=[second]))
    assert set(engine.get("Folder", ours.id)["tags"]) == {second, foreign}
    ours.up(folder(lab))
    assert engine.get("Folder", ours.id)["tags"] == [foreign]


def test_only_the_programs_own_attributes_are_cleared(lab, engine):
    manager = lab.content.customFieldsManager
    first, second, foreign = (str(manager.AddCustomFieldDef(name).key) for name in "abc")
    ours = engine.create("Folder", folder(lab, customAttributes={first: "1", second: "<2>"}))
    live = lab.object("Folder", ours.id)

    def values():
        return {str(field.key): field.value for field in live.customValue if field.value}

    manager.SetField(live, int(foreign), "backup")
    ours.refresh()
    assert ours.preview().op == "same"

    manager.SetField(live, int(second), "drifted")
    ours.refresh()
    lab.fault("lost-reply", method="SetField")
    ours.up(folder(lab, customAttributes={second: "<2>"}))
    assert values() == {second: "<2>", foreign: "backup"}
    ours.up(folder(lab))
    assert values() == {foreign: "backup"}


@pytest.mark.parametrize("refreshed", [False, True])
def test_labels_added_by_a_failed_update_go_when_the_program_drops_them(lab, engine, refreshed):
    (tag,) = make_tags(engine, "a")
    manager = lab.content.customFieldsManager
    first, second = (str(manager.AddCustomFieldDef(name).key) for name in "ab")
    ours = engine.create("Folder", folder(lab))
    lab.fault("fault", method="SetField", nth=2, fault="NoPermission")
    with pytest.raises(Failed, match="privilege"):
        ours.up(folder(lab, tags=[tag], customAttributes={first: "1", second: "2"}))
    live = engine.get("Folder", ours.id)
    assert (live["tags"], live["customAttributes"]) == ([tag], {first: "1"})
    lab.content.customFieldsManager.SetField(lab.object("Folder", ours.id), int(second), "theirs")
    if refreshed:
        ours.refresh()
    ours.up(folder(lab))
    live = engine.get("Folder", ours.id)
    assert not live.get("tags")
    assert live["customAttributes"] == {second: "theirs"}


@pytest.mark.parametrize("nth", [1, 2])
def test_an_expired_rest_session_is_renewed(lab, engine, nth):
    tags = make_tags(engine, "a")
    lab.fault("expire-session", path="tag-association", nth=nth)
    assert engine.create("Folder", folder(lab, tags=tags)).outputs["tags"] == tags
    assert (lab.faults_fired(), lab.sessions()) == (1, [])


def test_rest_is_left_alone_unless_tags_are_declared(lab, engine):
    key = str(lab.content.customFieldsManager.AddCustomFieldDef("a").key)
    made = engine.create("Folder", folder(lab, customAttributes={key: "1"}))
    made.refresh()
    made.up(folder(lab, path="renamed"))
    made.destroy()
    assert {request.protocol for request in lab.requests()} == {"soap"}


def test_names_in_place_of_ids_are_refused(lab, engine):
    for labels, message in [
        ({"tags": ["prod"]}, "getTag"),
        ({"customAttributes": {"owner": "x"}}, "getCustomAttribute"),
    ]:
        with pytest.raises(Failed, match=message):
            engine.resource("Folder", "web").preview(folder(lab, **labels))
