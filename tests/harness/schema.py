"""The provider's schema, and whether values conform to it."""

import json
import subprocess
from collections.abc import Iterator
from functools import cache
from typing import Any

from .checkout import PROVIDER, built
from .values import Archive, Asset, Properties, Secret, Unknown

_SCALARS = {"string": (str,), "boolean": (bool,), "integer": (int,), "number": (int, float)}


@cache
def schema() -> Properties:
    """What the binary under test declares."""
    printed = subprocess.check_output([built(PROVIDER, "build"), "--schema"], timeout=60)
    result: Properties = json.loads(printed)
    return result


def full_token(name: str) -> str:
    """`Folder` is `vsphere:index/folder:Folder`. A full token stays as it is."""
    if ":" in name:
        return name
    tokens = [*schema().get("resources", {}), *schema().get("functions", {})]
    matches = [token for token in tokens if token.endswith(f":{name}")]
    if len(matches) != 1:
        raise KeyError(f"the schema has {len(matches)} resources or functions called {name}")
    return str(matches[0])


def violations(values: Properties, declared: Properties, path: str = "") -> Iterator[str]:
    """Each way in which the values depart from an object type of the schema."""
    properties = declared.get("properties", {})
    for name in declared.get("required", []):
        if values.get(name) is None:
            yield f"{path}{name} is required but missing"
    for name, value in values.items():
        if name in properties:
            if properties[name].get("secret") and not isinstance(value, Secret | Unknown | None):
                yield f"{path}{name} is declared secret but is plain"
            yield from _type_violations(value, properties[name], path + name)
        elif not name.startswith("__") and path + name != "id":
            yield f"{path}{name} is not in the schema"


def _resolve(declared: Properties) -> Properties:
    reference = declared.get("$ref", "")
    if reference.startswith("#/types/"):
        resolved: Properties = schema()["types"][reference.removeprefix("#/types/")]
        return resolved
    return declared


def _type_violations(value: Any, declared: Properties, path: str) -> Iterator[str]:
    while isinstance(value, Secret):
        value = value.value
    declared = _resolve(declared)
    kind = declared.get("type") or declared.get("$ref", "").rpartition("/")[2]
    if value is None or isinstance(value, Unknown) or kind in ("Any", "Json"):
        return
    if "oneOf" in declared:
        if all(any(_type_violations(value, choice, path)) for choice in declared["oneOf"]):
            yield f"{path} is none of its types"
    elif kind == "array" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _type_violations(item, declared["items"], f"{path}[{index}]")
    elif kind == "object" and isinstance(value, dict):
        if "additionalProperties" not in declared:
            yield from violations(value, declared, f"{path}.")
            return
        for key, item in value.items():
            yield from _type_violations(item, declared["additionalProperties"], f"{path}.{key}")
    elif kind in ("Asset", "Archive") and isinstance(value, Asset | Archive):
        return
    elif type(value) not in _SCALARS.get(kind, ()):
        yield f"{path} should be of type {kind}, not {type(value).__name__}"
    elif "enum" in declared and value not in [choice["value"] for choice in declared["enum"]]:
        yield f"{path} is not one of its allowed values"


def as_program(inputs: Properties, token: str) -> Properties:
    """The program that `pulumi import` writes from these inputs: only what the schema names."""

    def keep(value: Any, declared: Properties) -> Any:
        declared = _resolve(declared)
        if isinstance(value, Secret):
            return Secret(keep(value.value, declared))
        if isinstance(value, list):
            return [keep(item, declared.get("items", {})) for item in value]
        if isinstance(value, dict) and "properties" in declared:
            known = declared["properties"]
            return {key: keep(item, known[key]) for key, item in value.items() if key in known}
        return value

    declared = schema()["resources"][token].get("inputProperties", {})
    program: Properties = keep(inputs, {"properties": declared})
    return program
