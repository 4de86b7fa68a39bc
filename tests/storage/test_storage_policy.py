import pytest
from pyVmomi import vim

from harness import Failed

RULE = {"tagCategory": "tier", "tags": ["fast"]}
PROGRAM = {"name": "gold", "tagRules": [RULE]}


@pytest.fixture
def tier(engine):
    with engine.shared():
        inputs = {"name": "tier", "cardinality": "MULTIPLE", "associableTypes": ["Datastore"]}
        category = engine.create("TagCategory", inputs)
        for name in ("fast", "a, <b>"):
            engine.create("Tag", {"name": name, "categoryId": category.id}, name)


def test_policy(lifecycle, tier):
    excluding = {
        "tagCategory": "tier",
        "tags": ["a, <b>", "fast"],
        "includeDatastoresWithTags": False,
    }
    lifecycle(
        "VmStoragePolicy",
        PROGRAM | {"description": "for databases"},
        update={"name": "silver", "description": None, "tagRules": [excluding, RULE]},
        import_id=lambda _: "silver",
    )


def test_rules_on_the_wire(lab, engine, tier):
    rules = [RULE, RULE | {"includeDatastoresWithTags": False}]
    with lab.recording() as calls:
        engine.create("VmStoragePolicy", PROGRAM | {"tagRules": rules})
    sent = calls.of("PbmCreate")[0].xml.findall(".//propertyInstance")
    assert [
        (p.findtext("id"), p.findtext("operator"), p.findtext("value/values")) for p in sent
    ] == [
        ("com.vmware.storage.tag.tier.property", None, "fast"),
        ("com.vmware.storage.tag.tier.property", "NOT", "fast"),
    ]


def test_rules_of_other_kinds_survive(lab, engine, tier):
    policy = engine.import_("VmStoragePolicy", "vSAN Default Storage Policy")
    with lab.recording() as calls:
        policy.up(policy.program | {"tagRules": [RULE]})
        policy.up(policy.program | {"tagRules": []})
    added, removed = (
        [name.text for name in call.xml.findall(".//capability/id/id")]
        for call in calls.of("PbmUpdate")
    )
    assert "hostFailuresToTolerate" in removed
    assert added == [*removed, "tier"]


def test_lookup(engine, tier):
    policy = engine.create("VmStoragePolicy", PROGRAM)
    assert engine.invoke("getPolicy", {"name": "gold"}) == {"name": "gold", "id": policy.id}
    with pytest.raises(Failed, match='no storage policy named "tin"'):
        engine.invoke("getPolicy", {"name": "tin"})
    with pytest.raises(Failed, match=f"pulumi import .*{policy.id}"):
        engine.create("VmStoragePolicy", PROGRAM, "again")


def test_names_that_do_not_exist(engine, tier):
    policy = engine.resource("VmStoragePolicy", "policy")
    with pytest.raises(Failed, match=r"tagRules\[0\].tagCategory: there is no"):
        policy.up(PROGRAM | {"tagRules": [RULE | {"tagCategory": "tear"}]})
    with pytest.raises(Failed, match="tagRules is empty"):
        policy.preview(PROGRAM | {"tagRules": []})
    assert (
        'no tag named "fats"'
        in policy.up(PROGRAM | {"tagRules": [RULE | {"tags": ["fats"]}]}).warnings[0]
    )


def test_one_in_use_stays(engine, tier, machine_on):
    policy = engine.create("VmStoragePolicy", PROGRAM)
    machine_on("LocalDS_0", "host-21", vmProfile=[vim.vm.DefinedProfileSpec(profileId=policy.id)])
    with pytest.raises(Failed, match=r"another policy.*in use"):
        policy.destroy()


def test_failures_are_not_absence(lab, engine, tier):
    lab.fault("lost-reply", method="PbmCreate")
    with lab.recording() as calls:
        policy = engine.create("VmStoragePolicy", PROGRAM)
    assert calls.mutations == ["PbmCreate"]
    lab.fault("fault", method="PbmRetrieveContent", fault="SystemError")
    with pytest.raises(Failed):
        policy.refresh()
    assert policy.refresh().op == "same"
