"""Pulumi's values as Python values, and their encoding on the wire and in exported state."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct

Properties = dict[str, Any]

SIGNATURE = "4dabf18193072939515e22adb298388d"
SECRET = "1b47061264138c4ac30d75fd1eb44270"
ASSET = "c44067f5952c0a294b673a41bacd8c17"
ARCHIVE = "0def7320c3a5731c473e5ecbe6d01bc7"
UNKNOWN_STRING = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
UNKNOWN_SENTINELS = {
    UNKNOWN_STRING,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
}


@dataclass(frozen=True)
class Secret:
    value: Any


@dataclass(frozen=True, eq=False)
class Unknown:
    """Unknown in preview. `Unknown(x)` turns out to be `x` when `up` gets past its preview."""

    later: Any = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unknown)

    def __hash__(self) -> int:
        return hash(Unknown)


UNKNOWN = Unknown()


@dataclass(frozen=True)
class Asset:
    """`Asset(text=...)`, `Asset(path=...)` or `Asset(uri=..., hash=...)`."""

    text: str | None = None
    path: str | Path | None = None
    uri: str | None = None
    hash: str | None = None


@dataclass(frozen=True)
class Archive:
    """`Archive(assets={name: asset or archive})`, `Archive(path=...)` or a `uri` with a `hash`."""

    assets: Properties | None = None
    path: str | Path | None = None
    uri: str | None = None
    hash: str | None = None


def rewrite(value: Any, rule: Callable[[Any], Any]) -> Any:
    """A copy with the rule applied to every value, innermost first."""
    if isinstance(value, dict):
        value = {key: rewrite(item, rule) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        value = [rewrite(item, rule) for item in value]
    elif isinstance(value, Secret):
        value = Secret(rewrite(value.value, rule))
    return rule(value)


def walk(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every value with its path, such as `disks[0].size`, containers included."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, f"{path}[{index}]")
    elif isinstance(value, Secret):
        yield from walk(value.value, path)


def plain(value: Any) -> Any:
    """The value without its secret wrappers."""
    return rewrite(value, lambda item: item.value if isinstance(item, Secret) else item)


def registered(program: Properties, preview: bool) -> Properties:
    """A program's values as the engine passes them on: no `None`, and assets hashed."""

    def rule(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if item is not None}
        if isinstance(value, Unknown) and not preview:
            if value.later is None:
                raise ValueError("`up` needs the value that an unknown gets: write Unknown(value)")
            return rewrite(value.later, rule)
        if isinstance(value, Archive) and value.assets is not None:
            value = replace(value, assets=rewrite(value.assets, rule))
        if isinstance(value, Asset | Archive) and value.hash is None:
            return replace(value, hash=_digest(value), path=value.path and str(value.path))
        return value

    result: Properties = rewrite(program, rule)
    return result


def _digest(value: Asset | Archive) -> str:
    """An asset's hash is the engine's. An archive's differs, but follows its content too."""
    if isinstance(value, Asset) and value.text is not None:
        content = value.text.encode()
    elif isinstance(value, Archive) and value.assets is not None:
        content = repr(sorted((name, item.hash) for name, item in value.assets.items())).encode()
    elif value.path is None:
        raise ValueError("give a remote asset its hash")
    elif (path := Path(value.path)).is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        content = repr([(str(f.relative_to(path)), f.read_bytes()) for f in files]).encode()
    else:
        content = path.read_bytes()
    return hashlib.sha256(content).hexdigest()


def elided(properties: Properties) -> Properties:
    """With assets reduced to their hashes, as the engine sends old values and all of a Diff."""
    result: Properties = rewrite(
        properties, lambda v: type(v)(hash=v.hash) if isinstance(v, Asset | Archive) else v
    )
    return result


def restored(properties: Properties, original: Properties) -> Properties:
    """Undoes `elided` on what Read hands back."""
    known = {(type(v), v.hash): v for _, v in walk(original) if isinstance(v, Asset | Archive)}

    def rule(value: Any) -> Any:
        if isinstance(value, Asset | Archive) and value == type(value)(hash=value.hash):
            return known.get((type(value), value.hash), value)
        return value

    result: Properties = rewrite(properties, rule)
    return result


def _to_json(value: Any) -> Any:
    if isinstance(value, Secret):
        return {SIGNATURE: SECRET, "value": value.value}
    if isinstance(value, Unknown):
        return UNKNOWN_STRING
    if isinstance(value, Asset | Archive):
        fields = {name: item for name, item in vars(value).items() if item is not None}
        kind = ASSET if isinstance(value, Asset) else ARCHIVE
        return {SIGNATURE: kind, **rewrite(fields, _to_json)}
    return value


def _from_json(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and value in UNKNOWN_SENTINELS:
        return UNKNOWN
    if not isinstance(value, dict) or SIGNATURE not in value:
        return value
    fields = {name: item for name, item in value.items() if name != SIGNATURE}
    if value[SIGNATURE] == ASSET:
        return Asset(**fields)
    if value[SIGNATURE] == ARCHIVE:
        return Archive(**fields)
    if value[SIGNATURE] != SECRET:
        return value
    if "plaintext" in fields:
        return Secret(from_state(json.loads(fields["plaintext"])))
    if "ciphertext" in fields:
        raise ValueError("this state's secrets are encrypted: export it with --show-secrets")
    return Secret(fields["value"])


def from_state(value: Any) -> Any:
    """Decodes values from `pulumi stack export --show-secrets`."""
    return rewrite(value, _from_json)


def encode(properties: Properties) -> Struct:
    struct = Struct()
    struct.update(rewrite(properties, _to_json))
    return struct


def decode(struct: Struct) -> Properties:
    result: Properties = from_state(MessageToDict(struct))
    return result
