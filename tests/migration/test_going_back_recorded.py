"""The real bridged provider takes over the recorded programs after ours has run them."""

import json
import os
import re
from pathlib import Path

import pytest

from migration import recorded

BRIDGED = os.environ.get("BRIDGED_PROVIDER_DIR")

pytestmark = pytest.mark.skipif(
    not BRIDGED,
    reason="needs a bridged binary: BRIDGED_PROVIDER_DIR names the folder of pulumi-vsphere 4.x",
)

# What the bridged provider never settles on in its own stacks either, or only in the lab.
RESTLESS = ("spec.ipv4Gateway", "services", "associableTypes")
# vSphere takes no `autoExpand` for an ephemeral port group, and the bridged provider wants it true.
EPHEMERAL = ("isolated", "autoExpand")
# Each program, and those of its resources that the lab cannot hold: they name objects that it
# lacks, or share a cluster with another Supervisor.
CASES = [
    ("access", ""),
    ("clusters-rules", ""),
    ("content-library", ""),
    ("inventory-tags", "shopFirst"),
    ("networking", ""),
    ("platform", "teamNamespace"),
    ("storage-files", ""),
    pytest.param("supervisor", "profile legacy", marks=pytest.mark.lab("-vsphere", "9")),
    ("supervisor", "profile current"),
]


def fitted(lab, program, left_out):
    """The program with the lab's machines and disk in place of the recording's."""
    cluster = lab.object("ClusterComputeResource", "domain-c28")
    machines = [vm.config.uuid for vm in cluster.resourcePool.vm]
    text = json.dumps(program).replace("naa.6000000000000001", "naa.host-21.lun0")
    named = re.findall(r"[0-9a-f]{8}-[0-9a-f]{4}-5[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}", text)
    for old, new in zip(dict.fromkeys(named), machines, strict=False):
        text = text.replace(old, new)
    program = json.loads(text) | {"outputs": {}}
    for name in left_out.split():
        del program["resources"][name]
    return program


@pytest.mark.parametrize(("case", "left_out"), CASES)
def test_after_its_refresh_the_bridged_provider_previews_no_change(lab, new_stack, case, left_out):
    # The bridged provider's requests are not ours to answer for.
    lab.check_wire = lab.check_rest = False
    stack = recorded.project(new_stack, case)
    stack.use(fitted(lab, recorded.program(case), left_out)).up()
    stack.provider_dir = Path(BRIDGED).resolve()
    stack.env["PULUMI_PARALLEL"] = "1"
    stack.refresh()
    run = stack.preview()
    assert set(run.changes.values()) <= {"update"}, run.text
    paths = [(name, path) for name in run.changes for path in run.diff(name)]
    paths = [it for it in paths if it != EPHEMERAL]
    assert [(name, path) for name, path in paths if not path.startswith(RESTLESS)] == []
