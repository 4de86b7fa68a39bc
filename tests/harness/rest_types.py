"""Holds JSON against the types of VMware's REST bindings, as `tools/rest_table.py` writes them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from .checkout import TOOLS, built

_ERRORS = "com.vmware.vapi.std.errors."
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "void": (type(None),),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "string": (str,),
    "id": (str,),
    "time": (str,),
    "object": (dict,),
}


@cache
def table(major: int) -> Any:
    return json.loads(built(TOOLS / "rest-api" / f"{major}.json", "tools").read_text())


@dataclass(frozen=True)
class Types:
    """Each method yields what is wrong with a value, naming its place by `at`."""

    major: int
    is_legacy: bool
    """Under `/rest`, a map is a list of pairs and an error is wrapped with its type."""

    def faults(self, value: Any, expected: Any, at: str) -> Iterator[str]:
        match expected:
            case "any":
                pass
            case ["optional", inner]:
                if value is not None:
                    yield from self.faults(value, inner, at)
            case ["list", item] if isinstance(value, list):
                for index, each in enumerate(value):
                    yield from self.faults(each, item, f"{at}[{index}]")
            case ["map", key, item] if self.is_legacy and isinstance(value, list):
                for index, pair in enumerate(value):
                    yield from self.fields(pair, {"key": key, "value": item}, f"{at}[{index}]")
            case ["map", _, item] if not self.is_legacy and isinstance(value, dict):
                for name, each in value.items():
                    yield from self.faults(each, item, f"{at}[{name}]")
            case ["enum", choices]:
                if value not in choices:
                    yield f"{at} is {value!r}, which is none of {', '.join(choices)}"
            case ["structure", name]:
                yield from self._structure(value, name, at)
            case "error":
                yield from self._error(value, at)
            case str() if type(value) in _JSON_TYPES[expected]:
                if expected == "time" and not _TIME.fullmatch(value):
                    yield f"{at} is {value!r}, which is no time"
            case [kind, *_] | kind:
                yield f"{at} is {json.dumps(value)[:80]}, but its type is {kind}"

    def fields(self, value: Any, fields: dict[str, Any], at: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield f"{at} is {json.dumps(value)[:80]}, but its type is structure"
            return
        for name in sorted(value.keys() - fields.keys()):
            meant = [field for field in fields if field.lower() == name.lower()]
            yield f"{at} has no field {name}" + (f": it is spelled {meant[0]}" if meant else "")
        for name, expected in fields.items():
            if value.get(name) is not None:
                yield from self.faults(value[name], expected, f"{at}.{name}")
            elif expected[0] != "optional":
                yield f"{at}.{name} is required"

    def _structure(self, value: Any, name: str, at: str) -> Iterator[str]:
        structure = table(self.major)["structures"][name]
        yield from self.fields(value, structure["fields"], at)
        for tag, cases in structure["unions"].items() if isinstance(value, dict) else ():
            chosen = dict(cases.get(str(value.get(tag)), []))
            for field in sorted({field for case in cases.values() for field, _ in case}):
                if value.get(field) is not None and field not in chosen:
                    yield f"{at}.{field} does not go with the {tag} {value.get(tag)}"
                elif (
                    value.get(field) is None and chosen.get(field) and field in structure["fields"]
                ):
                    yield f"{at}.{field} is required with the {tag} {value[tag]}"

    def _error(self, value: Any, at: str) -> Iterator[str]:
        wrapper = value if isinstance(value, dict) else {}
        if self.is_legacy:
            name, value = str(wrapper.get("type")), wrapper.get("value")
        else:
            name = _ERRORS + str(wrapper.get("error_type")).lower()
        if name in table(self.major)["structures"]:
            yield from self._structure(value, name, at)
        else:
            yield f"{at} is none of vCenter's errors: {json.dumps(wrapper)[:120]}"
