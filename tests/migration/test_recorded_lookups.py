"""The functions answer the recorded programs as the bridged provider did."""

import json
from fnmatch import fnmatch

import pytest

from harness import from_state, plain
from harness.values import rewrite
from migration import recorded

# The lab is not the simulator that was recorded, so only the types of these can agree.
CIRCUMSTANTIAL = [
    "*.changeVersion",
    "*.lastUpdateTime",
    "*.virtualMachines",
    "datastore.stats.free",
    "datastoreStats.freeSpace.*",
    "foundProfile.configuration",
    "licence.used",
    "ovf.numCoresPerSocket",  # that simulator put 1 into every import specification
    "thumbprint.id",
    "vgpu.vgpuProfiles",
    "vm*.*ShareCount",
    "vm*.bootRetryDelay",
    "vm*.disks.label",
    "vm*.enableLogging",
    "vm*.guestIpAddresses",
    "vm*.hardwareVersion",
    "vm*.networkInterfaces.macAddress",
    "vm*.runToolsScripts*",
    "vm*.syncTimeWithHost",
    "vm*.toolsUpgradePolicy",
]
# Where we mean to answer otherwise.
DEPARTURES = {
    "disks.id": "host-37",  # was the time of day
    "foundHostGroup.hostSystemIds": ["host-37", "host-57"],  # was every host of the cluster
    "ovf.allowUnverifiedSslCert": False,  # followed VSPHERE_ALLOW_UNVERIFIED_SSL
    "vm*.eptRviMode": "automatic",  # was empty
    "vm*.hvMode": "hvAuto",
    "vmByMoid.scsiBusSharing": "noSharing",  # was "mixed", for want of a second controller
    "vmByMoid.scsiType": "pvscsi",
}


def differences(ours, theirs, path=""):
    """Where our results lack or contradict something that the recorded ones have."""
    if any(fnmatch(path, pattern) for pattern in CIRCUMSTANTIAL) and type(ours) is type(theirs):
        return
    if meant := [value for pattern, value in DEPARTURES.items() if fnmatch(path, pattern)]:
        if ours != meant[0]:
            yield f"{path} is {ours!r}, and should be {meant[0]!r}"
    elif isinstance(ours, dict) and isinstance(theirs, dict):
        for key, value in theirs.items():
            yield from differences(ours.get(key), value, f"{path}.{key}".lstrip("."))
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        # Lists of names are Terraform sets.
        if all(isinstance(item, str) for item in ours + theirs):
            ours, theirs = sorted(ours), sorted(theirs)
        for pair in zip(ours, theirs, strict=True):
            yield from differences(*pair, path)
    elif ours != theirs:
        yield f"{path} is {ours!r}, and was {theirs!r}"


def results(case):
    return plain(from_state(recorded.state(case)["deployment"]["resources"][0]["outputs"]))


def assert_answers_as_recorded(new_stack, case, ids):
    """`ids` gives this lab's id for each recorded one."""

    def translated(values):
        return rewrite(values, lambda v: ids.get(v, v) if isinstance(v, str) else v)

    stack = recorded.project(new_stack, case).use(translated(recorded.program(case)))
    stack.up()
    made = stack.resources()
    for name, entry in recorded.entries(recorded.state(case)).items():
        ids[entry["id"]] = made[name]["id"]
    theirs = translated(results(case))
    found = list(differences(plain(stack.outputs()), theirs))
    assert not found, "\n".join(found)


def test_lookups_of_the_inventory(lab, new_stack):
    port = lab.address.rpartition(":")[2]
    ids = {"18443": port}
    for result in results("lookups").values():
        if "instanceUuid" in result:
            config = lab.find(f"DC0/vm/{result['name']}").config
            ids |= {result["uuid"]: config.uuid, result["instanceUuid"]: config.instanceUuid}
    assert_answers_as_recorded(new_stack, "lookups", ids)


@pytest.mark.lab("-vsphere", "9")  # The recorded Supervisor has settings that 8 lacks.
def test_lookups_of_what_the_program_creates(lab, engine, new_stack):
    # The recorded simulator came with a Supervisor and a configuration profile.
    cluster = engine.import_("ComputeCluster", "domain-c28")
    cluster.up(cluster.program | {"hostImage": {"esxVersion": "0.0.1"}})
    configuration = json.dumps({"profile": {"esx": {}}})
    engine.create("ConfigurationProfile", {"clusterId": cluster.id, "configuration": configuration})
    supervisor = recorded.entries(recorded.state("supervisor"))
    (entry,) = (e for e in supervisor.values() if e["type"].endswith(":SupervisorV2"))
    settings = recorded.as_written(entry) | {"cluster": cluster.id, "zones": None}
    supervisor_id = engine.create("SupervisorV2", settings, "supervisor").id

    namespace = recorded.program("lookups-created")["resources"]["namespace"]["properties"]
    assert_answers_as_recorded(
        new_stack, "lookups-created", {namespace["supervisor"]: supervisor_id}
    )
