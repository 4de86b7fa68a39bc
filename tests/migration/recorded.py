"""The stacks that the bridged provider wrote, in the folder `bridged`."""

import json
import shutil
from pathlib import Path

from harness import from_state
from harness.stack import read_program
from harness.values import rewrite

STATES = Path(__file__).with_name("bridged")
LOOKUPS = ("lookups", "lookups-created")


def folders():
    """Those with a program and its state."""
    return sorted(str(path.parent.relative_to(STATES)) for path in STATES.glob("**/Pulumi.yaml"))


def state(case, file="state.json"):
    return json.loads((STATES / case / file).read_text())


def program(case):
    return read_program(STATES / case / "Pulumi.yaml")


def entries(state):
    """The vSphere resources by name. Editing one edits the state."""
    resources = state["deployment"]["resources"]
    return {e["urn"].rpartition("::")[2]: e for e in resources if e["type"].startswith("vsphere:")}


def as_written(entry):
    """An entry's inputs without what the bridged provider filled in."""

    def rule(value):
        if not isinstance(value, dict):
            return value
        filled = {"__defaults", *value.get("__defaults", [])}
        return {key: item for key, item in value.items() if key not in filled}

    return rewrite(from_state(entry["inputs"]), rule)


def project(new_stack, case):
    """An empty stack with a recorded program and the files that it uploads."""
    stack = new_stack(program(case))
    for file in (STATES / case).iterdir():
        if file.suffix in (".iso", ".ova"):
            shutil.copy(file, stack.folder)
    return stack
