"""A program written for the bridged provider, or for our last release, finds every name it uses."""

import copy
from pathlib import Path

import pytest

from contract.public_names import differences, of_schema, of_table, to_table
from harness import schema

HERE = Path(__file__).parent
ACCEPTED = HERE / "bridged_differences.txt"
# These decide the names of the SDKs' packages, modules and classes.
SDK_SETTINGS = {
    "name": "vsphere",
    "meta.moduleFormat": "(.*)(?:/[^/]*)",
    "language.csharp.compatibility": "tfbridge20",
    "language.csharp.namespaces.vsphere": "VSphere",
    "language.go.importBasePath": "github.com/pulumi/pulumi-vsphere/sdk/v4/go/vsphere",
    "language.go.respectSchemaVersion": True,
    "language.go.generateExtraInputTypes": True,
    "language.go.generateResourceContainerTypes": True,
    "language.nodejs.compatibility": "tfbridge20",
    "language.nodejs.disableUnionOutputTypes": True,
    "language.nodejs.respectSchemaVersion": True,
    "language.python.compatibility": "tfbridge20",
    "language.python.pyproject.enabled": True,
    "language.python.respectSchemaVersion": True,
}


def differences_from(table):
    pinned = of_table((HERE / table).read_text())
    assert pinned["vsphere:index/virtualMachine:VirtualMachine"], f"{table} was not understood"
    return differences(pinned, of_schema(schema()))


def accepted():
    lines = [line for line in ACCEPTED.read_text().splitlines() if line and line[0] != "#"]
    entries = [line.partition(": ") for line in lines]
    assert all(reason.strip() for _, _, reason in entries), "every entry needs its reason"
    return {difference for difference, _, _ in entries}


def test_every_released_name_keeps_its_type():
    assert sorted(differences_from("released_names.txt")) == []


@pytest.mark.parametrize("path", SDK_SETTINGS)
def test_the_sdks_keep_their_settings(path):
    value = schema()
    for key in path.split("."):
        value = value[key]
    assert value == SDK_SETTINGS[path]


def test_every_difference_from_the_bridged_provider_has_a_reason():
    unexplained = sorted(differences_from("bridged_names.txt") - accepted())
    assert not unexplained, f"remove these, or explain them in {ACCEPTED.name}:\n" + "\n".join(
        unexplained
    )


def test_every_reason_is_still_needed():
    stale = sorted(accepted() - differences_from("bridged_names.txt"))
    assert not stale, f"delete these from {ACCEPTED.name}:\n" + "\n".join(stale)


def test_the_comparison_sees_each_kind_of_difference():
    pinned, edited = of_table(to_table(of_schema(schema()))), copy.deepcopy(schema())
    assert pinned == of_schema(edited)

    folder = edited["resources"]["vsphere:index/folder:Folder"]
    del edited["functions"]["vsphere:index/getHost:getHost"]
    del edited["types"]["vsphere:index/VirtualMachineDisk:VirtualMachineDisk"]["properties"]["size"]
    del edited["config"]["variables"]["user"]
    del edited["resources"]["vsphere:index/host:Host"]["properties"]["password"]["secret"]
    folder["inputProperties"]["tags"]["items"]["type"] = "integer"
    folder["inputProperties"] |= {"harmless": {"type": "string"}, "new": {"type": "string"}}
    folder["requiredInputs"] += ["datacenterId", "new"]
    folder["required"].remove("path")
    assert differences(pinned, of_schema(edited)) == {
        "getHost is missing",
        *(f"VirtualMachine.{side}.disks.size is missing" for side in ("in", "out", "state")),
        "config.in.user is missing",
        "Host.out.password is no longer secret",
        "Folder.in.tags has another type",
        "Folder.in.datacenterId became required",
        "Folder.in.new became required",
        "Folder.out.path became optional",
    }
