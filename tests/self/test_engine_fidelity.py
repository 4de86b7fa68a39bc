"""The stand-in engine sends the provider what the real engine sends."""

import json
import re

from google.protobuf.json_format import MessageToDict

from harness.plugin import Plugin

STEPS = ("Check", "Diff", "Create", "Read", "Update", "Delete")
# Random, or about features that the provider does not use.
NOT_COMPARED = ("randomSeed", "resourceStatusAddress", "resourceStatusToken")


def comparable(calls):
    """Each request as JSON, with ids numbered in order of appearance."""
    kept = [
        [method, {key: value for key, value in request.items() if key not in NOT_COMPARED}]
        for method, request in calls
        if method in STEPS
    ]
    text = json.dumps(kept, sort_keys=True)
    for number, id in enumerate(dict.fromkeys(r["id"] for _, r in kept if "id" in r)):
        text = re.sub(rf"\b{re.escape(id)}\b", f"id-{number}", text)
    return json.loads(text)


def programs(lab):
    first = {"path": "a", "type": "vm", "datacenterId": lab.datacenter_id}
    yield first, []
    yield first | {"path": "b"}, []
    yield first | {"path": "c"}, ["path"]
    yield first | {"path": "c", "type": "host"}, ["path"]


def through_the_cli(lab, stack, log):
    stack.env["PULUMI_DEBUG_GRPC"] = str(log)
    for inputs, ignored in programs(lab):
        folder = {"type": "Folder", "properties": inputs, "options": {"ignoreChanges": ignored}}
        stack.use({"resources": {"test": folder}}).up("--skip-preview=false")
    stack.refresh()
    stack.destroy()
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    return [
        (entry["method"].rpartition("/")[2], entry["request"])
        for entry in entries
        if "ResourceProvider" in entry["method"] and entry.get("progress") != "request_started"
    ]


def through_the_stand_in(lab, engine, monkeypatch):
    calls = []
    send = Plugin.call

    def record(plugin, method, request):
        calls.append((method, MessageToDict(request)))
        return send(plugin, method, request)

    monkeypatch.setattr(Plugin, "call", record)
    folder = engine.resource("Folder")
    for inputs, ignored in programs(lab):
        folder.up(inputs, ignore_changes=ignored)
    folder.refresh()
    folder.destroy()
    return calls


def test_a_folders_life_takes_the_same_calls(lab, engine, new_stack, tmp_path, monkeypatch):
    real = comparable(through_the_cli(lab, new_stack(), tmp_path / "grpc.json"))
    ours = comparable(through_the_stand_in(lab, engine, monkeypatch))
    assert {method for method, _ in real} == set(STEPS)
    assert [method for method, _ in ours] == [method for method, _ in real]
    assert ours == real
