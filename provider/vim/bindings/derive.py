"""Derive api.txt, the table that build.rs turns into Rust, from roots.txt and pyvmomi.

Run it with a Python that has pyvmomi. With --check it only reports a stale table.

Each line of the table describes one type, with its own fields in wire order:

    data|managed NAME BASE USE FIELD...
    method NAME SERVICE EFFECT SINCE RESULT TASK_RESULT FIELD...
    enum NAME VALUE...

USE is write (sent to servers), read, or name (known, but without a Rust type).
A field is NAME:TYPE[@SINCE]. TYPE ends in * for a list, + for a list that may not be empty and ?
for an optional value. The type `raw` marks a field that is carried but has no accessors.
"""

import ast
import importlib.util
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
OLDEST_SUPPORTED = (7, 0, 0, 0)
FLAGS = {"F_LINK": 1, "F_LINKABLE": 2, "F_OPTIONAL": 4, "F_SECRET": 8}
SERVICES = {"core": "vim", "query": "vim", "vim": "vim", "pbm": "pbm", "vsanhealth": "vsan"}
# vSAN numbers its versions apart: the first vSphere release that is sure to have each.
VSAN_RELEASES = {
    **dict.fromkeys(range(13, 16), "7.0.1.0"),
    **{16: "7.0.2.0", 17: "7.0.3.0", 18: "7.0.3.0", 19: "8.0.0.1", 20: "8.0.0.1"},
    **{21: "8.0.1.0", 22: "8.0.2.0", 23: "8.0.3.0"},
}
PRIMITIVES = {
    **{
        name: name
        for name in ("string", "boolean", "byte", "short", "int", "long", "float", "double", "void")
    },
    "anyType": "any",
    "vmodl.DataObject": "any",
    "vmodl.DynamicData": "any",
    "vmodl.DateTime": "dateTime",
    "vmodl.Binary": "binary",
    "vmodl.ManagedObject": "ref",
    "vmodl.MethodName": "string",
    "vmodl.PropertyPath": "string",
    "vmodl.TypeName": "string",
    "vmodl.URI": "string",
}
# Families with hundreds of members, of which only those named as roots are bound.
WIDE_FAMILIES = ("MethodFault", "Event")
# Types that pyvmomi builds by hand instead of describing them.
BUILT_IN = """
CreateManagedType("vmodl.ManagedObject", "ManagedObject", "", "", [
    ("moref", "vmodl.ManagedObject", "", 4)], None)
CreateDataType("vmodl.MethodFault", "MethodFault", "", "", [
    ("faultCause", "vmodl.MethodFault", "", 4),
    ("faultMessage", "vmodl.LocalizableMessage[]", "", 4)])
CreateDataType("vmodl.RuntimeFault", "RuntimeFault", "vmodl.MethodFault", "", None)
CreateDataType("vmodl.LocalizedMethodFault", "LocalizedMethodFault", "", "", [
    ("fault", "MethodFault", "", 0), ("localizedMessage", "string", "", 4)])
"""


@dataclass
class Field:
    name: str
    type: str
    version: str
    flags: int


@dataclass
class Type:
    kind: str
    name: str
    service: str
    base: str = ""
    version: str = ""
    fields: list[Field] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    results: list[Field] = field(default_factory=list)


def literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return FLAGS[node.id]
    if isinstance(node, ast.BinOp):
        return literal(node.left) | literal(node.right)
    if isinstance(node, ast.List | ast.Tuple):
        return [literal(item) for item in node.elts]
    return ast.literal_eval(node)


def declarations() -> Iterator[tuple[str, str, list[Any]]]:
    """Yield (service, function, arguments) for each call in pyvmomi's type information."""
    spec = importlib.util.find_spec("pyVmomi")
    if spec is None or spec.origin is None:
        sys.exit("derive.py needs the pyvmomi package")
    folder = Path(spec.origin).parent
    sources = [
        (service, (folder / f"_typeinfo_{name}.py").read_text())
        for name, service in SERVICES.items()
    ]
    for service, source in [("vim", BUILT_IN), *sources]:
        for statement in ast.parse(source).body:
            match statement:
                case ast.Expr(ast.Call(ast.Name(function), arguments)):
                    yield service, function, [literal(argument) for argument in arguments]


class Api:
    """Every type and method that pyvmomi knows, by wire name."""

    def __init__(self) -> None:
        self.types: dict[str, Type] = {}
        self.methods: dict[str, Type] = {}
        self.wire_names: dict[str, str] = {}
        self.versions = {
            f"vsan.version.version{n}": release for n, release in VSAN_RELEASES.items()
        }
        for service, function, arguments in declarations():
            self.declare(service, function, arguments)
        self.subtypes: dict[str, list[Type]] = defaultdict(list)
        for type_ in self.types.values():
            type_.base = self.wire_names.get(type_.base, "").removeprefix("DynamicData")
            self.subtypes[type_.base].append(type_)

    def declare(self, service: str, function: str, arguments: list[Any]) -> None:
        if function == "AddVersion" and arguments[1] in ("vim25", "pbm"):
            self.versions[arguments[0]] = arguments[2]
        kind = re.fullmatch("Create(Data|Managed|Enum)Type", function)
        if not kind:
            return
        self.wire_names[arguments[0]] = arguments[1]
        type_ = Type(kind[1].lower(), arguments[1], service)
        self.types.setdefault(type_.name, type_)
        if type_.kind == "enum":
            type_.values = arguments[3]
            return
        type_.base = arguments[2]
        type_.fields = [Field(*member[:4]) for member in arguments[4] or []]
        for _, name, version, parameters, (flags, *results), *_ in (arguments[5:] or [None])[
            0
        ] or []:
            method = Type("method", name, service, version=version)
            method.fields = [Field(*parameter[:4]) for parameter in parameters]
            method.results = [Field("", result, "", flags) for result in results]
            self.methods.setdefault(name, method)

    def target(self, member: Field) -> Type | None:
        """The data type or enum that a field holds."""
        name = member.type.removesuffix("[]")
        if name in PRIMITIVES or member.flags & FLAGS["F_LINK"]:
            return None
        if name == "vmodl.MethodFault":
            return self.types["LocalizedMethodFault"]
        type_ = self.types[self.wire_names.get(name, name)]
        return None if type_.kind == "managed" else type_

    def lineage(self, type_: Type) -> list[Type]:
        return [type_, *(self.lineage(self.types[type_.base]) if type_.base else [])]

    def member(self, type_: Type, name: str) -> tuple[Type, Field]:
        for owner in self.lineage(type_):
            for member in owner.fields:
                if member.name == name:
                    return owner, member
        raise KeyError(f"{type_.name}.{name}")

    def since(self, version: str) -> str:
        """The first API version, or nothing if every supported server has it."""
        number = self.versions.get(version, "")
        if not re.fullmatch(r"\d+(\.\d+)+", number):
            named = re.fullmatch(r"(?:vim|vsan)\.version\.v(\d+_\d+_\d+_\d+)", version)
            number = named[1].replace("_", ".") if named else "0"
        return number if tuple(map(int, number.split("."))) > OLDEST_SUPPORTED else ""


class Selection:
    """What the roots can reach."""

    def __init__(self, api: Api, roots: list[list[str]]) -> None:
        self.api = api
        self.uses: dict[str, str] = {}
        self.effects: dict[str, str] = {}
        self.bound: set[tuple[str, str]] = set()
        self.visited: set[tuple[str, str]] = set()
        self.pruned = {
            (api.member(api.types[words[1]], name)[0].name, name)
            for words in roots
            if words[0] == "prune"
            for name in words[2:]
        }
        self.add_path(api.types["ManagedObject"], ["moref"])
        for keyword, *names in roots:
            self.add_root(keyword, names)
        # Known by name, these can be matched through inheritance at no cost in compile time.
        for type_ in api.types.values():
            family = api.lineage(type_)[-1].name
            if family in (*WIDE_FAMILIES, "ManagedObject") and type_.service != "vsan":
                self.uses.setdefault(type_.name, "name")

    def add_root(self, keyword: str, names: list[str]) -> None:
        if keyword in ("query", "method"):
            for name in names:
                self.effects[name] = "reads" if keyword == "query" else "writes"
                self.add_members(self.api.methods[name].fields, "write")
                self.add_members(self.api.methods[name].results, "read")
        elif keyword == "type":
            for name in names:
                type_ = self.api.types[name]
                self.add_type(
                    type_, "read" if self.api.lineage(type_)[-1].name in WIDE_FAMILIES else "write"
                )
        elif keyword == "props":
            self.add_view(self.api.types[names[0]], "read")
            for path in names[1:]:
                self.add_path(self.api.types[names[0]], path.split("."))
        elif keyword != "prune":
            raise KeyError(keyword)

    def add_view(self, type_: Type, use: str) -> None:
        for ancestor in self.api.lineage(type_):
            if self.uses.get(ancestor.name) != "write":
                self.uses[ancestor.name] = use

    def add_path(self, type_: Type, path: list[str]) -> None:
        self.add_view(type_, "read")
        owner, member = self.api.member(type_, path[0])
        self.bound.add((owner.name, member.name))
        target = self.api.target(member)
        if target and path[1:]:
            self.add_path(target, path[1:])
            self.add_subtype_names(target)
        else:
            self.add_members([member], "read")

    def add_subtype_names(self, type_: Type) -> None:
        for subtype in self.api.subtypes[type_.name]:
            self.uses.setdefault(subtype.name, "name")
            self.add_subtype_names(subtype)

    def add_members(self, members: list[Field], use: str) -> None:
        for member in members:
            if target := self.api.target(member):
                self.add_type(target, use)

    def add_type(self, type_: Type, use: str) -> None:
        if (type_.name, use) in self.visited:
            return
        self.visited.add((type_.name, use))
        self.add_view(type_, use)
        lineage = self.api.lineage(type_)
        for owner in lineage:
            members = [
                member for member in owner.fields if (owner.name, member.name) not in self.pruned
            ]
            self.bound.update((owner.name, member.name) for member in members)
            self.add_members(members, use)
        if lineage[-1].name not in WIDE_FAMILIES:
            for subtype in self.api.subtypes[type_.name]:
                if subtype.service == type_.service:
                    self.add_type(subtype, use)

    def type_text(self, member: Field, bound: bool = True) -> str:
        target = self.api.target(member)
        if not bound:
            name = "raw"
        elif member.flags & FLAGS["F_LINK"] or (target and target.kind == "enum"):
            name = "string"
        else:
            name = target.name if target else PRIMITIVES.get(member.type.removesuffix("[]"), "ref")
        optional = member.flags & FLAGS["F_OPTIONAL"]
        if member.type.endswith("[]"):
            return name + ("*" if optional else "+")
        return name + ("?" if optional and name != "void" else "")

    def field_texts(self, owner: Type) -> Iterator[str]:
        for member in owner.fields:
            bound = owner.kind == "method" or (owner.name, member.name) in self.bound
            since = self.api.since(member.version)
            yield f"{member.name}:{self.type_text(member, bound)}" + (f"@{since}" if since else "")

    def lines(self) -> Iterator[list[str]]:
        for name, use in self.uses.items():
            type_ = self.api.types[name]
            if type_.kind == "enum":
                yield ["enum", name, *type_.values]
            else:
                yield [
                    type_.kind,
                    name,
                    type_.base or "-",
                    use,
                    *(self.field_texts(type_) if use != "name" else []),
                ]
        for name, effect in self.effects.items():
            method = self.api.methods[name]
            result, outcome = method.results
            if method.service == "vsan" and outcome.type == "vim.Task":
                outcome = Field("", "void", "", 0)
            starts_task = result.type == "vim.Task" and (
                outcome.type != "vim.Task" or name.endswith("Task")
            )
            results = (
                ["ref", self.type_text(outcome)] if starts_task else [self.type_text(result), "-"]
            )
            since = self.api.since(method.version) or "-"
            yield [
                "method",
                name,
                method.service,
                effect,
                since,
                *results,
                "_this:ref",
                *self.field_texts(method),
            ]


def main() -> None:
    roots = [
        words
        for line in (HERE / "roots.txt").read_text().splitlines()
        if (words := line.split("#")[0].split())
    ]
    try:
        lines = sorted(Selection(Api(), roots).lines(), key=lambda words: words[1])
    except KeyError as unknown:
        sys.exit(f"roots.txt names {unknown}, which the vSphere API does not have")
    text = "# Generated by derive.py from roots.txt.\n" + "".join(
        " ".join(words) + "\n" for words in lines
    )
    table = HERE / "api.txt"
    if "--check" not in sys.argv:
        table.write_text(text)
    elif table.read_text() != text:
        sys.exit(f"{table} is stale: run {__file__}")


if __name__ == "__main__":
    main()
