"""A stack moves from the real bridged provider to ours and back, and no preview shows a change."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.checkout import PROVIDER_DIR
from harness.outside import attach_disk

BRIDGED = Path(os.environ.get("BRIDGED_PROVIDER_DIR", "")).resolve()

pytestmark = pytest.mark.skipif(
    not os.environ.get("BRIDGED_PROVIDER_DIR"),
    reason="needs a bridged binary: BRIDGED_PROVIDER_DIR names the folder of pulumi-vsphere 4.x",
)


@pytest.fixture
def program(lab):
    # The bridged provider's requests are not ours to answer for.
    lab.check_wire = lab.check_rest = False
    placed = {
        "resourcePoolId": "${pool.id}",
        "datastoreId": lab.datastore_id,
        "folder": "${folder.path}",
        "guestId": "ubuntu64Guest",
        # The bridged default, which is not ours.
        "forcePowerOff": True,
        "networkInterfaces": [{"networkId": lab.network_id}],
    }
    resources = {
        "folder": ("Folder", {"path": "apps", "type": "vm", "datacenterId": lab.datacenter_id}),
        "pool": ("ResourcePool", {"parentResourcePoolId": lab.pool_id}),
        # The bridged provider never settles on a named type, which the lab returns with its prefix.
        "category": ("TagCategory", {"cardinality": "SINGLE", "associableTypes": []}),
        "tag": ("Tag", {"categoryId": "${category.id}"}),
        "owner": ("CustomAttribute", {"name": "owner"}),
        "web": (
            "VirtualMachine",
            placed
            | {
                "name": "web",
                "annotation": "front end",
                "numCpus": 2,
                "memory": 2048,
                # The template has it on, and the bridged default is off.
                "enableLogging": True,
                "clone": {"templateUuid": lab.template_uuid},
                "disks": [
                    {"label": "os", "size": 20},
                    {"label": "data", "size": 10, "unitNumber": 1},
                ],
                "extraConfig": {"guestinfo.userdata": {"fn::secret": "c2VjcmV0"}},
                "tags": ["${tag.id}"],
                "customAttributes": {"${owner.id}": "web team"},
            },
        ),
        "db": (
            "VirtualMachine",
            placed | {"disks": [{"label": "os", "size": 2}], "cdroms": [{"clientDevice": True}]},
        ),
    }
    return {
        "resources": {
            name: {"type": kind, "properties": properties}
            for name, (kind, properties) in resources.items()
        }
    }


@pytest.fixture
def stack(new_stack, program):
    stack = new_stack(program)
    # The bridged provider's concurrent waits share one collector, which the lab refuses.
    stack.env["PULUMI_PARALLEL"] = "1"
    return stack


def switch(lab, stack, provider):
    stack.provider_dir = provider
    lab.mark()
    before = stack.preview()
    # The bridged one reports that it has emptied hvMode and eptRviMode.
    refreshed = stack.refresh()
    for run in (before, stack.preview(), *[refreshed] * (provider != BRIDGED)):
        assert {name: run.diff(name) for name in run.changes} == {}, run.text
    assert lab.mutations() == []


def test_to_ours_and_back(lab, stack, program):
    stack.provider_dir = BRIDGED
    stack.up()

    switch(lab, stack, PROVIDER_DIR)
    web, db = (program["resources"][name]["properties"] for name in ("web", "db"))
    web["memory"] = 4096
    db["disks"].append({"label": "logs", "size": 1, "unitNumber": 2})
    assert stack.use(program).up().changes == {"web": "update", "db": "update"}
    disks = lab.describe(stack.resources()["db"]["id"])["disks"]

    switch(lab, stack, BRIDGED)
    # In the lab, the bridged provider can update only a VM of the newest hardware version.
    db["annotation"] = "back again"
    assert stack.use(program).up().changes == {"db": "update"}
    assert lab.describe(stack.resources()["db"]["id"])["disks"] == disks
    switch(lab, stack, PROVIDER_DIR)


def test_the_bridged_provider_takes_over_what_ours_created(lab, stack, program):
    stack.up()
    switch(lab, stack, BRIDGED)
    assert stack.destroy().changes.keys() == program["resources"].keys()


@pytest.mark.parametrize(
    ("writer", "destroyer"), [(BRIDGED, PROVIDER_DIR), (PROVIDER_DIR, BRIDGED)]
)
def test_a_foreign_disk_in_one_providers_state_survives_the_other(lab, stack, writer, destroyer):
    stack.provider_dir = writer
    stack.up()
    file = attach_disk(lab, SimpleNamespace(**stack.resources()["web"]), unit=5)
    stack.refresh()
    stack.provider_dir = destroyer
    if destroyer == PROVIDER_DIR:
        assert stack.preview().changes == {}
    stack.destroy()
    assert file in lab.files()
