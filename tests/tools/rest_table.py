"""Writes what VMware's bindings say of vCenter's REST API as a table for the wire check.

Usage: rest_table.py BINDINGS_FOLDER RELEASE OUTPUT. Importing the bindings takes seconds and two
releases cannot share a process, while a table loads at once. `harness/rest_types.py` reads it.
"""

import importlib
import inspect
import json
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

SUBJECTS = ("cis", "content", "esx", "vcenter")
ADDED = re.compile(r"This (?:method|attribute) was added in \**vSphere API (\d+)\.(\d+)\.(\d+)")
SCALARS = {
    "VoidType": "void",
    "BooleanType": "boolean",
    "IntegerType": "integer",
    "DoubleType": "number",
    "DateTimeType": "time",
    "OpaqueType": "any",
    "DynamicStructType": "object",
    "AnyErrorType": "error",
    "IdType": "id",
    **dict.fromkeys(("StringType", "SecretType", "URIType", "BlobType"), "string"),
}


class Table:
    """Leaves out what the bindings' comments date later than the release."""

    def __init__(self, release: tuple[int, ...]) -> None:
        self.release = release
        self.operations: list[dict[str, Any]] = []
        self.structures: dict[str, Any] = {}

    def has(self, comment: str | None) -> bool:
        added = ADDED.search(" ".join((comment or "").split()))
        return not added or tuple(map(int, added.groups())) <= self.release

    def type(self, binding: Any) -> Any:
        match type(binding).__name__:
            case "ReferenceType":
                return self.type(binding.resolved_type)
            case "OptionalType":
                return ["optional", self.type(binding.element_type)]
            case "ListType" | "SetType":
                return ["list", self.type(binding.element_type)]
            case "MapType":
                return ["map", self.type(binding.key_type), self.type(binding.value_type)]
            case "EnumType":
                return ["enum", [str(value) for value in binding.binding_class.get_values()]]
            case "StructType" | "ErrorType":
                if binding.name not in self.structures:
                    self.structures[binding.name] = None  # It may contain itself.
                    self.structures[binding.name] = self.structure(binding)
                return ["structure", binding.name]
            case scalar:
                return SCALARS[scalar]

    def structure(self, binding: Any) -> dict[str, Any]:
        owner = binding.binding_class
        comments = dict(
            re.findall(r":param (\w+):(.*?)(?=:type |\Z)", owner.__init__.__doc__ or "", re.S)
        )
        python_names = getattr(owner, "_canonical_to_pep_names", {})
        fields = {
            name: self.type(binding.get_field(name))
            for name in binding.get_field_names()
            if self.has(comments.get(python_names.get(name, name)))
        }
        unions = {
            check._discriminant_name: check._case_map
            for check in getattr(owner, "_validator_list", None) or []
            if hasattr(check, "_case_map")
        }
        return {"fields": fields, "unions": unions}

    def add_service(self, module: Any, service: Any, stub: Any) -> None:
        for name, operation in stub.operations.items():
            plain_name = name.removesuffix("$task")
            rest = stub.rest_metadata.get(plain_name)
            method_name = re.sub(r"(?<=[a-z])(?=[A-Z])|\$", "_", name).lower()
            method = getattr(service, method_name, None) or getattr(
                service, f"{method_name}_", None
            )
            if rest is None or (method and not self.has(method.__doc__)):
                continue
            inputs, is_task = operation["input_type"], name.endswith("$task")
            path, _, query = rest._url_template.partition("?")
            selectors = dict(parse_qsl(query)) | rest._dispatch_parameters
            if not selectors and rest.http_method == "POST" and path.endswith("}"):
                # The oldest services leave the action unsaid. Clients send the operation's name.
                selectors = (
                    {} if name.startswith("create") else {"action": plain_name.replace("_", "-")}
                )
            self.operations.append(
                {
                    "service": stub.iface_name,
                    "name": name,
                    "verb": rest.http_method,
                    "path": path,
                    "selectors": selectors | ({"vmw-task": "true"} if is_task else {}),
                    "in_path": rest._path_variables,
                    "in_query": rest._query_parameters,
                    "in_headers": rest._header_parameters,
                    "body": rest.request_body_parameter,
                    "parameters": {
                        n: self.type(inputs.get_field(n)) for n in inputs.get_field_names()
                    },
                    "reply": self.type(operation["output_type"]),
                    "result": self.task_result(module, method) if is_task and method else None,
                }
            )

    def task_result(self, module: Any, method: Any) -> Any:
        """Only the method that starts a task knows its result's type, so it gets a dry run."""
        module.Tasks, module.Task = (lambda _: None), (lambda _id, _service, result: result)
        caller = type("Caller", (), {"_config": None, "_invoke": lambda *_: None})
        arguments = [None] * (len(inspect.signature(method).parameters) - 1)
        return self.type(method(caller(), *arguments))


def keep_description(stub: Any, **description: Any) -> None:
    vars(stub).update(description)


def main(folder: Path, release: str, output: Path) -> None:
    sys.path.insert(0, str(folder))
    stubs: Any = importlib.import_module("vmware.vapi.bindings.stub")
    # A stub hands its description to this constructor, which would go on to connect.
    stubs.ApiInterfaceStub.__init__ = keep_description

    table = Table(tuple(map(int, release.split("."))))
    for path in sorted((folder / "com/vmware").rglob("*_client.py")):
        parts = path.relative_to(folder).with_suffix("").parts
        if parts[2].removesuffix("_client") not in SUBJECTS:
            continue
        module = importlib.import_module(".".join(parts))
        for name, service in list(vars(module).items()):
            if stub := getattr(module, f"_{name}Stub", None):
                table.add_service(module, service, stub(None))
    errors = importlib.import_module("com.vmware.vapi.std.errors_client")
    for error in vars(errors).values():
        if errors.Error in getattr(error, "__mro__", ()):
            table.type(error.get_binding_type())
    output.write_text(json.dumps({"operations": table.operations, "structures": table.structures}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
