"""Our hand-written subset of Pulumi's protocol agrees with the definitions in its Python SDK."""

import subprocess
import sys

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from google.rpc import status_pb2  # noqa: F401
from pulumi.runtime.proto import engine_pb2, provider_pb2  # noqa: F401 (they fill the pool)

from harness.checkout import ROOT

PROTO = ROOT / "provider" / "framework" / "proto"
OFFICIAL = descriptor_pool.Default()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    out = tmp_path_factory.mktemp("proto") / "descriptors"
    sources = [str(path) for path in PROTO.rglob("*.proto")]
    protoc = [
        sys.executable,
        "-m",
        "grpc_tools.protoc",
        f"-I{PROTO}",
        f"--descriptor_set_out={out}",
    ]
    subprocess.run([*protoc, *sources], check=True)
    return descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file


def as_proto(descriptor, kind):
    descriptor.CopyToProto(proto := kind())
    return proto


def fields(message):
    """What decides the bytes on the wire. Names count too, but not their case."""
    return {
        field.number: (
            field.name.replace("_", "").lower(),
            field.type,
            field.label,
            field.type_name,
        )
        for field in message.field
    }


def compare_enums(enums, scope):
    for ours in enums:
        theirs = OFFICIAL.FindEnumTypeByName(f"{scope}.{ours.name}")
        official = {value.name: value.number for value in theirs.values}
        for value in ours.value:
            assert official.get(value.name) == value.number, f"{ours.name}.{value.name}"


def compare_messages(messages, scope):
    compared = 0
    for ours in messages:
        name = f"{scope}.{ours.name}"
        theirs = as_proto(OFFICIAL.FindMessageTypeByName(name), descriptor_pb2.DescriptorProto)
        for number, field in fields(ours).items():
            assert field == fields(theirs).get(number), f"field {number} of {name}"
        compare_enums(ours.enum_type, name)
        compared += len(ours.field) + compare_messages(ours.nested_type, name)
    return compared


def test_every_field_and_enum_value_matches(files):
    for file in files:
        compare_enums(file.enum_type, file.package)
    assert sum(compare_messages(file.message_type, file.package) for file in files) > 50


def test_every_method_matches(files):
    def signature(method):
        return (
            method.input_type,
            method.output_type,
            method.client_streaming,
            method.server_streaming,
        )

    compared = set()
    for file in files:
        for service in file.service:
            official = OFFICIAL.FindServiceByName(f"{file.package}.{service.name}")
            methods = as_proto(official, descriptor_pb2.ServiceDescriptorProto).method
            theirs = {method.name: signature(method) for method in methods}
            for method in service.method:
                assert signature(method) == theirs.get(method.name), method.name
                compared.add(method.name)
    assert {"Check", "Diff", "Create", "Read", "Update", "Delete", "Log"} <= compared
