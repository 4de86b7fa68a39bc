"""A program written for the bridged provider must find every name and type that it uses."""

import json
from pathlib import Path

import pytest

from harness import schema, shared

ACCEPTED = Path(__file__).with_name("bridged_differences.txt")
SDK_SETTINGS = [
    "name",
    "meta.moduleFormat",
    "language.go.importBasePath",
    "language.go.respectSchemaVersion",
    "language.go.generateExtraInputTypes",
    "language.go.generateResourceContainerTypes",
    "language.nodejs.compatibility",
    "language.nodejs.disableUnionOutputTypes",
    "language.nodejs.respectSchemaVersion",
    "language.python.compatibility",
    "language.python.pyproject.enabled",
    "language.python.respectSchemaVersion",
]


def spelt(declared):
    """A property's type as text. A string with an enum beside it is still a string."""
    if declared.get("type") == "array":
        return f"[{spelt(declared['items'])}]"
    if "additionalProperties" in declared:
        return f"{{{spelt(declared['additionalProperties'])}}}"
    return declared.get("$ref", "").removeprefix("#/types/") or declared.get("type", "any")


def object_differences(where, theirs, ours, reads, writes, types):
    """`reads` and `writes` say whether programs get such objects, and whether they give them."""
    known = ours.get("properties", {})
    for name, declared in theirs.get("properties", {}).items():
        if name not in known:
            yield f"{where}.{name} is missing"
            continue
        if spelt(declared) != spelt(known[name]):
            yield f"{where}.{name} has another type"
        elif (token := spelt(declared).strip("[]{}")) in types[0]:
            nested = (side.get(token, {}) for side in types)
            yield from object_differences(short(token), *nested, reads, writes, types)
        if declared.get("secret") and not known[name].get("secret"):
            yield f"{where}.{name} is no longer secret"
    before, now = set(theirs.get("required", [])), set(ours.get("required", []))
    if writes:
        yield from (f"{where}.{name} became required" for name in now - before)
    if reads:
        yield from (f"{where}.{name} became optional" for name in (before - now) & set(known))


def short(token):
    return token.rpartition(":")[2]


def sides(member):
    """The objects that a resource or function takes and gives."""
    inputs = {
        "properties": member.get("inputProperties", {}),
        "required": member.get("requiredInputs", []),
    }
    outputs = member.get("outputs") or member.get("returnType") or member
    yield "inputs", member.get("inputs", inputs)
    yield "outputs", outputs
    yield "state", member.get("stateInputs", {})


def setting(document, path):
    for key in path.split("."):
        document = (document or {}).get(key)
    return document


def differences(theirs, ours):
    def members(document):
        config = document.get("config", {})
        return {
            **document.get("resources", {}),
            **document.get("functions", {}),
            "Provider": document.get("provider", {}),
            "config": {"inputProperties": config.get("variables", {})},
        }

    found = {f"{p} differs" for p in SDK_SETTINGS if setting(theirs, p) != setting(ours, p)}
    types = theirs.get("types", {}), ours.get("types", {})
    known = members(ours)
    for token, member in members(theirs).items():
        if token not in known:
            found.add(f"{short(token)} is missing")
            continue
        for (side, before), (_, now) in zip(sides(member), sides(known[token]), strict=True):
            reads = side == "outputs"
            found.update(
                object_differences(f"{short(token)}.{side}", before, now, reads, not reads, types)
            )
    return found


def accepted():
    lines = [line for line in ACCEPTED.read_text().splitlines() if line and line[0] != "#"]
    entries = [line.partition(": ") for line in lines]
    assert all(reason.strip() for _, _, reason in entries), "every entry needs its reason"
    return {difference for difference, _, _ in entries}


@pytest.fixture
def bridged():
    return json.loads(shared("bridged/schema.json").read_text())


def test_every_difference_has_a_reason(bridged):
    unexplained = sorted(differences(bridged, schema()) - accepted())
    assert not unexplained, f"remove these, or explain them in {ACCEPTED.name}:\n" + "\n".join(
        unexplained
    )


def test_every_reason_is_still_needed(bridged):
    stale = sorted(accepted() - differences(bridged, schema()))
    assert not stale, f"delete these from {ACCEPTED.name}:\n" + "\n".join(stale)


def test_the_comparison_sees_each_kind_of_difference(bridged):
    ours = json.loads(json.dumps(bridged))
    assert differences(bridged, ours) == set()

    folder = ours["resources"]["vsphere:index/folder:Folder"]
    del ours["functions"]["vsphere:index/getHost:getHost"]
    del ours["types"]["vsphere:index/VirtualMachineDisk:VirtualMachineDisk"]["properties"]["size"]
    del ours["language"]["go"]["importBasePath"]
    folder["inputProperties"]["tags"]["items"]["type"] = "integer"
    folder["requiredInputs"].append("datacenterId")
    folder["required"].remove("path")
    assert differences(bridged, ours) == {
        "getHost is missing",
        "VirtualMachineDisk.size is missing",
        "language.go.importBasePath differs",
        "Folder.inputs.tags has another type",
        "Folder.inputs.datacenterId became required",
        "Folder.outputs.path became optional",
    }
