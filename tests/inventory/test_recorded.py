"""The bridged provider's recorded stacks preview empty, offline."""

import json

import pytest

from harness import shared
from harness.values import from_state

TYPES = {
    "Alarm",
    "ComputeCluster",
    "ComputeClusterHostGroup",
    "ComputeClusterVmAffinityRule",
    "ComputeClusterVmAntiAffinityRule",
    "ComputeClusterVmDependencyRule",
    "ComputeClusterVmGroup",
    "ComputeClusterVmHostRule",
    "ConfigurationProfile",
    "CustomAttribute",
    "Datacenter",
    "DatastoreCluster",
    "DatastoreClusterVmAntiAffinityRule",
    "DistributedPortGroup",
    "DistributedVirtualSwitch",
    "DistributedVirtualSwitchPvlanMapping",
    "DpmHostOverride",
    "DrsVmOverride",
    "EntityPermissions",
    "GuestOsCustomization",
    "HaVmOverride",
    "HostPortGroup",
    "HostVirtualSwitch",
    "License",
    "Namespace",
    "NasDatastore",
    "OfflineSoftwareDepot",
    "ResourcePool",
    "Role",
    "StorageDrsVmOverride",
    "Supervisor",
    "SupervisorV2",
    "Tag",
    "TagCategory",
    "VappContainer",
    "VappEntity",
    "VirtualDisk",
    "VirtualMachineClass",
    "VirtualMachineSnapshot",
    "VmStoragePolicy",
    "VmfsDatastore",
    "Vnic",
    "Zone",
}


def as_written(value):
    """Stored inputs without what the bridged provider filled in."""
    if isinstance(value, list):
        return [as_written(item) for item in value]
    if isinstance(value, dict):
        filled = {"__defaults", *value.get("__defaults", [])}
        return {key: as_written(item) for key, item in value.items() if key not in filled}
    return value


def entries(path):
    resources = json.loads(path.read_text())["deployment"]["resources"]
    return {e["urn"].rpartition("::")[2]: e for e in resources if e["type"].split(":")[-1] in TYPES}


@pytest.mark.parametrize(
    "case",
    [
        "access",
        "access",
        "clusters-rules",
        "inventory-tags",
        "lookups-created",
        "platform",
        "scratch-vm",
        "storage-files",
        "supervisor",
    ],
)
def test_unchanged_programs_change_nothing(lab, engine, case):
    folder = shared(f"bridged/states/{case}")
    created = entries(folder / "state.json")
    assert created
    with engine.shared():
        for path in folder.glob("**/state*.json"):
            for name, entry in entries(path).items():
                source = entry if path.parent.name == "imported" else created[name]
                plan = engine.load(entry).preview(as_written(from_state(source["inputs"])))
                if (name, path.name) == ("linuxSpec", "state-refreshed.json"):
                    # The bridged refresh erased the gateway from this state.
                    assert plan.diff == {"spec.ipv4Gateway": "update"}
                    continue
                assert (plan.op, plan.warnings) == ("same", []), f"{name} in {path}: {plan}"
    assert lab.requests() == []
