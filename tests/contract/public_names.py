"""Tables of public names and types, and how a schema departs from one.

To pin a release: `python tests/contract/public_names.py schema/schema.json > released_names.txt`
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

LEGEND = """\
# A token, and then each of its properties: the path, the type, and where it occurs.
# `in` is an input, `out` an output and `state` an argument of `get`. `!` marks an input as required
# and an output as always present. <Name> is the object type vsphere:index/Name:Name, and <?> one
# whose name is not known.
"""


class Property(NamedTuple):
    type: str
    required: bool
    secret: bool


def type_name(declared):
    if declared.get("type") == "array":
        return f"[{type_name(declared['items'])}]"
    if "additionalProperties" in declared:
        return f"{{{type_name(declared['additionalProperties'])}}}"
    if "$ref" not in declared:
        return declared["type"]
    token = declared["$ref"].removeprefix("#/types/")
    return f"<{short(token) if token.startswith('vsphere:index/') else token}>"


def short(token):
    return token.rpartition(":")[2]


def flatten(block, types, prefix=""):
    """Each property of an object by its path, nested ones included."""
    for name, declared in block.get("properties", {}).items():
        required = name in block.get("required", [])
        yield prefix + name, Property(type_name(declared), required, bool(declared.get("secret")))
        element = declared.get("items") or declared.get("additionalProperties") or declared
        if nested := types.get(element.get("$ref", "").removeprefix("#/types/")):
            yield from flatten(nested, types, f"{prefix}{name}.")


def of_schema(schema):
    """By token, each `Property` by its side and path."""
    members = {
        "config": {"inputProperties": schema["config"]["variables"]},
        "Provider": schema["provider"],
        **schema["resources"],
        **schema["functions"],
    }
    names = {}
    for token, member in members.items():
        inputs = {
            "properties": member.get("inputProperties", {}),
            "required": member.get("requiredInputs", []),
        }
        sides = {
            "in": member.get("inputs", inputs),
            "out": member.get("outputs") or member.get("returnType") or member,
            "state": member.get("stateInputs", {}),
        }
        names[token] = {
            (side, path): found
            for side, block in sides.items()
            for path, found in flatten(block, schema["types"])
        }
    return names


def to_table(names):
    lines = []
    for token, properties in sorted(names.items()):
        rows = defaultdict(list)
        for (side, path), found in sorted(properties.items()):
            rows[path, found.type, found.secret].append(side + "!" * found.required)
        lines.append(token)
        for (path, type, secret), sides in sorted(rows.items()):
            lines.append(" ".join([" ", path, type, *sides, *["secret"] * secret]))
    return LEGEND + "\n".join(lines) + "\n"


def of_table(text):
    names = {}
    for line in text.splitlines():
        if line.startswith(" "):
            path, type, *marks = line.split()
            for side in set(marks) - {"secret"}:
                found = Property(type, side.endswith("!"), "secret" in marks)
                names[next(reversed(names))][side.rstrip("!"), path] = found
        elif not line.startswith("#"):
            names[line] = {}
    return names


def differences(pinned, current):
    """What would break a program that was written for the pinned names. Additions do not."""
    found = set()
    for token, before in pinned.items():
        if token not in current:
            found.add(f"{short(token)} is missing")
            continue
        now = current[token]
        for side, path in before.keys() | now.keys():
            parent = path.rpartition(".")[0]
            # A block that is new or gone is one difference at most, whatever it holds.
            if parent and not ((side, parent) in before and (side, parent) in now):
                continue
            for change in changes(side, before.get((side, path)), now.get((side, path))):
                found.add(f"{short(token)}.{side}.{path} {change}")
    return found


def changes(side, before, now):
    if not now:
        yield "is missing"
        return
    was_required = before and before.required
    if side != "out" and now.required and not was_required:
        yield "became required"
    if side == "out" and was_required and not now.required:
        yield "became optional"
    if before and before.type not in (now.type, re.sub("<.*>", "<?>", now.type)):
        yield "has another type"
    if before and before.secret and not now.secret:
        yield "is no longer secret"


if __name__ == "__main__":
    print(to_table(of_schema(json.loads(Path(sys.argv[1]).read_text()))), end="")
