"""Writes a scene's state as a fixture, and puts a fixture's state into a scene.

A fixture is the state that a released binary wrote, with `{{name}}` in place of each value that
differs from lab to lab. Those values come from the lab, ids and public outputs, and never from
hidden keys, so the binary under test may keep its private state in any form.
"""

import json
import re
from pathlib import Path

from pyVmomi import vim

from harness import Secret, plain, walk
from harness.resource import State
from harness.values import rewrite

FORMAT_1 = Path(__file__).with_name("format1")
HIDDEN_KEYS = {
    *("__declared", "__defaults", "__added", "__imported", "__meta", "__facts", "__unnamed"),
    *("__position", "__starting", "__foreignClusters", "__datastoreId", "__move", "__vmIsOff"),
    *("__sentPassword", "__hostId", "__drained", "__ownHosts", "__pendingReboot"),
    *("__proxyHostKeys", "__placed"),
}
"""All that format 1 stores. It derives `__unconfirmed` from the inputs, and never writes it."""
GENERATED = re.compile(
    r"""\b(?: [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}                # a UUID
            | (?:[0-9a-f]{2}[ -]){15}[0-9a-f]{2}                         # a switch's UUID
            | (?:[0-9a-f]{2}:){5}[0-9a-f]{2}                             # a MAC address
            | [0-9a-f]{16}                                               # a guest resource's id
            | 10\.20\.\d+\.\d+                                           # a DHCP lease
            | \d{4}-\d\d-\d\dT[\d:.]+(?:Z|\+00:00)                       # a time
            | (?:vm|host|group|domain|resgroup|datastore|datacenter|network|dvportgroup|dvs|alarm
                |snapshot|task)-[a-z]?\d+                                # a managed object's id
        )\b""",
    re.VERBOSE | re.IGNORECASE,
)
VIRTUAL_MACHINE = "vsphere:index/virtualMachine:VirtualMachine"
PLACEHOLDER = re.compile(r"\{\{(.+?)\}\}")


def variables(scene):
    """Every value of this lab that another would have otherwise, by a name that both give it."""
    sources = {}
    for vm in scene.lab.control("GET", "/vms"):
        known = {key: vm[key] for key in ("uuid", "moid", "disks", "nics", "ipAddress")}
        if vm["moid"] not in scene.stock_ids:
            known["instanceUuid"] = scene.lab.vm(vm["uuid"]).summary.config.instanceUuid
        sources |= walk(known, f"lab.{vm['name']}")
    sources |= {f"{name}.id": resource.id for name, resource in scene.resources.items()}
    for name, resource in scene.resources.items():
        for side in (resource.outputs, resource.program):
            sources |= {p: v for p, v in sorted(walk(plain(side), name)) if "__" not in p}
    found = scene.variables | {f"{name}.time": time for name, time in scene.times.items()}
    for path, value in sources.items():
        for index, match in enumerate(GENERATED.findall(value) if isinstance(value, str) else ()):
            if match not in scene.stock_ids:
                found[f"{path}#{index}" if index else path] = match
    return found


def map_strings(value, rule):
    """Applies the rule to keys too, since some maps are keyed by an id or an address."""

    def apply(item):
        if isinstance(item, dict):
            return {rule(key): member for key, member in item.items()}
        return rule(item) if isinstance(item, str) else item

    return rewrite(value, apply)


def capture(scene):
    names = {value: name for name, value in reversed(variables(scene).items())}
    longest_first = sorted(map(str, names), key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w])(?:{'|'.join(map(re.escape, longest_first))})(?![\w])")
    by_text = {str(value): name for value, name in names.items()}

    def encode(value):
        if isinstance(value, Secret):
            return {"fn::secret": value.value}
        return f"{{{{{names[value]}}}}}" if type(value) is int and value in names else value

    entries = {
        name: {
            "type": resource.token,
            "id": resource.id,
            "initErrors": resource.state.init_errors,
            "program": rewrite(resource.program, without_none),
            "inputs": resource.inputs,
            "outputs": resource.outputs,
        }
        for name, resource in scene.resources.items()
    }
    for entry in entries.values():
        if entry["type"] == VIRTUAL_MACHINE:
            entry["liveExtraConfigKeys"] = sorted(extra_config_keys(scene, entry["id"]))
    entries = map_strings(entries, lambda s: pattern.sub(lambda m: f"{{{{{by_text[m[0]]}}}}}", s))
    for name in scene.times:
        # The binary read the lab's clock itself, a moment before the scenario's time.
        pending = entries[name]["outputs"]["__facts"]["customization"]
        pending["since"] = f"{{{{{name}.time}}}}"
    return rewrite(entries, encode)


def extra_config_keys(scene, uuid):
    return {key for key, value in scene.lab.describe(uuid)["extraConfig"].items() if value}


def without_none(value):
    return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def to_text(value, indent=0, taken=0):
    """JSON with sorted properties, and with whatever fits on one line kept there."""
    line = json.dumps(value, sort_keys=True, ensure_ascii=False)
    if not isinstance(value, dict | list) or indent + taken + len(line) <= 120:
        return line
    if isinstance(value, list):
        brackets, members = "[]", [("", item) for item in value]
    else:
        # The stack's order and each entry's order are kept.
        items = value.items() if indent < 2 else sorted(value.items())
        brackets, members = "{}", [(f"{json.dumps(key)}: ", item) for key, item in items]
    lines = [" " * (indent + 1) + key + to_text(v, indent + 1, len(key)) for key, v in members]
    return brackets[0] + "\n" + ",\n".join(lines) + "\n" + " " * indent + brackets[1]


def read(name):
    def decode(value):
        is_secret = isinstance(value, dict) and "fn::secret" in value
        return Secret(value["fn::secret"]) if is_secret else value

    return rewrite(json.loads((FORMAT_1 / f"{name}.json").read_text()), decode)


def hidden_keys(entries):
    blocks = (value for _, value in walk(entries) if isinstance(value, dict))
    keys = {key for block in blocks for key in block if key.startswith("__")}
    # Those of Pulumi's bridge stay in the state that it wrote.
    return {key for key in keys if not key.startswith("__pulumi")}


def restore(scene, entries):
    """Discards the state that built the scene, and puts the recorded state in its place."""
    values = variables(scene)

    def fill(text):
        whole = PLACEHOLDER.fullmatch(text)
        if whole and whole[1] in values:
            return values[whole[1]]
        return PLACEHOLDER.sub(lambda match: str(values[match[1]]), text)

    assert list(entries) == list(scene.resources), "the scenario no longer fits its fixture"
    for name, entry in map_strings(entries, fill).items():
        resource = scene.resources[name]
        assert (entry["type"], entry["id"]) == (resource.token, resource.id)
        resource.state = State(entry["id"], entry["inputs"], entry["outputs"], entry["initErrors"])
        resource.program = entry["program"]
        if entry["type"] == VIRTUAL_MACHINE:
            # The binary under test must not lean on a mark that the release never left on a VM.
            marks = extra_config_keys(scene, resource.id) - set(entry["liveExtraConfigKeys"])
            if marks:
                blanks = [vim.option.OptionValue(key=key, value="") for key in marks]
                scene.lab.reconfigure(resource.id, extraConfig=blanks)
