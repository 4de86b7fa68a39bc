"""Secrets survive the switch, and values that become secret here change nothing."""

import json

from harness import Secret, from_state, plain
from migration import recorded

SIDES = ("inputs", "outputs")


def test_export_and_import_change_nothing(lab, new_stack, seed):
    case, password = "vm-4.17.0-windows", "Dummy-Admin-Pw1"
    stack = new_stack(recorded.program(case))
    stack.import_state(seed(case).state)
    assert stack.refresh().changes == stack.up().changes == {}
    before = stack.resources()

    for show_secrets in (False, True):
        exported = stack.export(show_secrets)
        assert (password in json.dumps(exported)) is show_secrets
        stack.import_state(exported)
        assert stack.resources() == before
    assert stack.preview().changes == {}
    assert lab.mutations() == []


def test_a_password_that_was_in_clear_becomes_secret(engine):
    entry = recorded.entries(recorded.state("access"))["windowsSpec"]
    program = plain(recorded.as_written(entry))
    password = program["spec"]["windowsOptions"]["adminPassword"]
    spec = engine.load(entry | {side: plain(from_state(entry[side])) for side in SIDES})
    assert spec.up(program).op == "same"
    assert spec.inputs["spec"]["windowsOptions"]["adminPassword"] == Secret(password)


def test_marking_a_value_secret_changes_nothing(lab, engine, seed):
    seeded = seed()
    hidden = {key: Secret(value) for key, value in seeded.inputs["extraConfig"].items()}
    vm = engine.load(seeded.entry)
    assert vm.up(seeded.inputs | {"extraConfig": hidden}).op == vm.refresh().op == "same"
    assert vm.outputs["extraConfig"] in (hidden, Secret(plain(hidden)))
    assert lab.mutations() == []


def test_an_explicit_provider_keeps_its_resources_and_hides_its_password(lab, new_stack):
    state, program = recorded.state("explicit-provider"), recorded.program("explicit-provider")
    folder = lab.find("DC0/vm").CreateFolder("explicit")
    entry = recorded.entries(state)["folder"]
    entry["id"] = entry["outputs"]["id"] = folder._moId
    # The recorded settings name a server that is gone.
    login = {"vsphereServer": lab.address, "user": lab.user, "password": lab.password}
    (provider,) = (e for e in state["deployment"]["resources"] if "providers:" in e["type"])
    for settings in (
        provider["inputs"],
        provider["outputs"],
        program["resources"]["vcenter"]["properties"],
    ):
        settings |= login
    stack = new_stack(program)
    stack.env = {name: value for name, value in stack.env.items() if "VSPHERE_" not in name}
    stack.import_state(state)

    assert stack.refresh().changes == {}
    run = stack.up()
    assert run.steps == [("same", "folder")]
    assert "updated" not in run.text
    assert lab.mutations() == []
    assert lab.password not in json.dumps(stack.export(show_secrets=False))
    stack.destroy()
    assert lab.mutations() == ["Destroy_Task"]
