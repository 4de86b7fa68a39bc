import json

import pytest

from harness import Failed

CATEGORY = {"name": "pulumi-test-stage", "cardinality": "SINGLE", "associableTypes": ["Folder"]}


@pytest.mark.vcenter
def test_category_lifecycle(lifecycle, engine):
    def redescribe(made):
        engine.import_("TagCategory", made.id).up(made.program | {"description": "outside"})

    lifecycle(
        "TagCategory",
        CATEGORY,
        update={
            "name": "pulumi-test-phase",
            "description": "Where it runs",
            "cardinality": "MULTIPLE",
            "associableTypes": ["Datacenter", "Folder"],
        },
        drift=redescribe,
        import_id=lambda _: "pulumi-test-phase",
    )


def test_tag_lifecycle(lifecycle, engine):
    category = engine.create("TagCategory", CATEGORY)
    lifecycle(
        "Tag",
        {"name": "prod", "categoryId": category.id, "description": "Production"},
        update={"name": "live & <well>", "description": None},
        import_id=lambda _: json.dumps(
            {"category_name": CATEGORY["name"], "tag_name": "live & <well>"}
        ),
    )


@pytest.mark.vcenter
def test_attribute_lifecycle(lifecycle):
    lifecycle(
        "CustomAttribute",
        {"name": "pulumi-test-owner", "managedObjectType": "VirtualMachine"},
        update={"name": "pulumi-test-contact"},
        import_id=lambda _: "pulumi-test-contact",
    )


def test_what_vsphere_cannot_undo_is_refused_at_preview(engine):
    wide = CATEGORY | {"cardinality": "MULTIPLE", "associableTypes": ["Folder", "Datastore"]}
    category = engine.create("TagCategory", wide)
    for edit, message in [
        ({"cardinality": "SINGLE"}, "cardinality cannot go back"),
        ({"associableTypes": ["Folder"]}, "associableTypes cannot lose Datastore"),
        ({"associableTypes": ["VM"]}, "must be one of"),
    ]:
        with pytest.raises(Failed, match=message):
            category.preview(wide | edit)


def test_a_category_with_tags_is_not_deleted(engine):
    category = engine.create("TagCategory", CATEGORY)
    tag = engine.create("Tag", {"name": "precious", "categoryId": category.id})
    with pytest.raises(Failed, match="not empty.*precious"):
        category.destroy()
    assert tag.refresh().op == "same"


def test_a_lost_reply_makes_one_object_and_a_taken_name_is_not_taken_over(lab, engine):
    def twice(token, inputs, **request):
        lab.fault("lost-reply", **request)
        made = engine.create(token, inputs, "first")
        lab.fault("lost-reply", **request)
        with pytest.raises(Failed, match="name conflict.*pulumi import"):
            engine.create(token, inputs, "second")
        assert lab.faults_fired() >= 1
        lab.clear_faults()
        return made

    category = twice("TagCategory", CATEGORY, method="POST", path="tagging/category")
    tag = {"name": "a", "categoryId": category.id}
    twice("Tag", tag, method="POST", path="tagging/tag", nth=2)
    twice("CustomAttribute", {"name": "a"}, method="AddCustomFieldDef")


def test_lookups(lab, engine):
    with engine.shared():
        category = engine.create("TagCategory", CATEGORY | {"description": "Stage"})
        tag = engine.create("Tag", {"name": "prod", "categoryId": category.id, "description": "P"})
        attribute = engine.create("CustomAttribute", {"name": "o", "managedObjectType": "Folder"})
        for key in ({"name": CATEGORY["name"]}, {"id": category.id}):
            found = engine.invoke("getTagCategory", key)
            assert found == CATEGORY | {"id": category.id, "description": "Stage"}
        for key in ({"name": "prod", "categoryId": category.id}, {"id": tag.id}):
            assert engine.invoke("getTag", key) == tag.program | {"id": tag.id}
        found = engine.invoke("getCustomAttribute", {"name": "o"})
        assert found == attribute.program | {"id": attribute.id}

        engine.create("CustomAttribute", {"name": "o", "managedObjectType": "Datastore"}, "other")
        for function, arguments, message in [
            ("getTag", {"name": "nope", "categoryId": category.id}, "no tag named"),
            ("getTag", {"name": "prod", "categoryId": "stage"}, "getTagCategory"),
            ("getTag", {"name": "prod"}, "categoryId"),
            ("getTagCategory", {}, "exactly one of id and name"),
            ("getCustomAttribute", {"name": "o"}, "for Folder, .* for Datastore"),
        ]:
            with pytest.raises(Failed, match=message):
                engine.invoke(function, arguments)


def test_get_dynamic(lab, engine):
    with engine.shared():
        category = engine.create("TagCategory", CATEGORY | {"cardinality": "MULTIPLE"})
        a, b = (engine.create("Tag", {"name": n, "categoryId": category.id}, n).id for n in "ab")
        base = {"type": "vm", "datacenterId": lab.datacenter_id}
        web = engine.create("Folder", base | {"path": "web", "tags": [a, b]}, "web").id
        db = engine.create("Folder", base | {"path": "db", "tags": [a]}, "db").id
        assert engine.invoke("getDynamic", {"filters": [a, b]})["id"] == web
        narrowed = {"filters": [a], "nameRegex": "^d.$", "type": "Folder"}
        assert engine.invoke("getDynamic", narrowed)["id"] == db
        for arguments, message in [
            ({"filters": [a]}, f"more than one.*{web}"),
            ({"filters": [a], "type": "Datacenter"}, "no object"),
            ({"filters": [a], "nameRegex": "("}, "nameRegex"),
        ]:
            with pytest.raises(Failed, match=message):
                engine.invoke("getDynamic", arguments)


@pytest.mark.lab("-esxi")
def test_a_standalone_host_has_neither(engine):
    for token, inputs in [("TagCategory", CATEGORY), ("CustomAttribute", {"name": "a"})]:
        with pytest.raises(Failed, match="needs vCenter"):
            engine.create(token, inputs)
