"""The stacks that the bridged provider wrote, in ../shared/bridged/states."""

import json
import shutil

from harness import from_state, shared
from harness.checkout import SHARED
from harness.stack import read_program
from harness.values import rewrite

STATES = "bridged/states"
LOOKUPS = ("lookups", "lookups-created")


def folders():
    """Those with a program and its state. Without any, one whose test says that it skipped."""
    root = SHARED / STATES
    found = sorted(str(path.parent.relative_to(root)) for path in root.glob("**/Pulumi.yaml"))
    return found or ["any"]


def state(case, file="state.json"):
    return json.loads(shared(f"{STATES}/{case}/{file}").read_text())


def program(case):
    return read_program(shared(f"{STATES}/{case}/Pulumi.yaml"))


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
    for file in shared(f"{STATES}/{case}").iterdir():
        if file.suffix in (".iso", ".ova"):
            shutil.copy(file, stack.folder)
    return stack
