"""The harness's own checks can fail, and its less common paths work."""

import pytest

from harness import UNKNOWN, Archive, Asset, Secret, Unknown
from harness.plugin import Plugin
from harness.schema import violations
from harness.values import decode, elided, encode, registered, restored


@pytest.fixture
def folder(lab):
    return {"path": "a", "type": "vm", "datacenterId": lab.datacenter_id}


@pytest.mark.parametrize(
    ("idle_step", "complaint"),
    [("drift", "did not see the drift"), ("remove", "kept a resource that is gone")],
)
def test_the_lifecycle_fails_when_refresh_sees_nothing(lifecycle, folder, idle_step, complaint):
    with pytest.raises(AssertionError, match=complaint):
        lifecycle("Folder", folder, update={"path": "b"}, **{idle_step: lambda _: None})


def test_an_unknown_is_known_after_the_preview(engine, folder):
    result = engine.resource("Folder").up(folder | {"path": Unknown(Secret("b"))})
    assert result.preview.outputs["path"] == UNKNOWN
    assert result.outputs["path"] == Secret("b")


@pytest.mark.parametrize("is_current", [True, False], ids=["current", "older"])
def test_only_a_current_engine_sends_outputs_to_check(engine, folder, monkeypatch, is_current):
    engine.sends_old_outputs_to_check = is_current
    made = engine.create("Folder", folder)
    last, send = {}, Plugin.call

    def record(plugin, method, request):
        last[method] = request
        return send(plugin, method, request)

    monkeypatch.setattr(Plugin, "call", record)
    made.preview()
    assert last["Handshake"].sends_old_outputs_to_check == is_current
    assert last["Check"].HasField("old_outputs") == is_current
    assert decode(last["Check"].old_outputs) == (made.outputs if is_current else {})
    engine.import_("Folder", "/DC0/vm/a")
    assert decode(last["Check"].old_outputs) == {}


def test_parallel_resources_share_one_process(lab, engine, folder):
    made = engine.parallel(lambda n: engine.create("Folder", folder | {"path": n}, n), "abcdefgh")
    assert len({resource.id for resource in made}) == 8
    assert lab.requests().names.count("Login") == 1
    assert lab.sessions() == []


def test_assets_are_hashed_elided_and_restored(tmp_path):
    (tmp_path / "file").write_text("text")
    program = {"a": Asset(text="text"), "b": Archive({"c": Asset(path=tmp_path / "file")})}
    inputs = registered(program, preview=False)
    assert inputs["a"].hash == inputs["b"].assets["c"].hash
    assert decode(encode(inputs)) == inputs
    assert elided(inputs)["a"] == Asset(hash=inputs["a"].hash)
    assert restored(elided(inputs), inputs) == inputs


def test_departures_from_the_schema_are_found():
    declared = {
        "properties": {
            "name": {"type": "string"},
            "sizes": {"type": "array", "items": {"type": "integer"}},
            "password": {"type": "string", "secret": True},
        },
        "required": ["name"],
    }
    assert not list(violations({"name": "", "sizes": Secret([1]), "__meta": ""}, declared))
    assert list(violations({"sizes": [1.5], "password": "x", "other": 1}, declared)) == [
        "name is required but missing",
        "sizes[0] should be of type integer, not float",
        "password is declared secret but is plain",
        "other is not in the schema",
    ]
