"""Readiness under the real CLI."""

import time
from collections import Counter
from datetime import datetime

import pytest

from harness import wait_until

WITHOUT_STATUS = pytest.param("events", marks=pytest.mark.lab("-no-customization-info"))


def stack_of(*vms, **others):
    resources = {vm["name"]: {"type": "VirtualMachine", "properties": vm} for vm in vms}
    return {"resources": resources | others}


def stages(lab):
    return {vm["name"]: vm["stage"] for vm in lab.control("GET", "/vms")}


def clones(lab):
    return Counter(call.xml.findtext("name") for call in lab.requests().of("CloneVM_Task"))


@pytest.mark.parametrize("server", ["status", WITHOUT_STATUS])
def test_dependents_start_after_success_with_the_final_address(lab, new_stack, customized, server):
    def folder(vm):
        path = f"${{{vm}.defaultIpAddress}}"
        properties = {"path": path, "type": "vm", "datacenterId": lab.datacenter_id}
        return {"type": "Folder", "properties": properties}

    lab.guest(step="200ms", address="10.20.7.7/16")
    vms = customized("static", "windows", "192.0.2.10"), customized("leased", "windows")
    new_stack(stack_of(*vms, a=folder("static"), b=folder("leased"))).up()

    started = {
        call.xml.findtext("name"): datetime.fromisoformat(call.entry["time"])
        for call in lab.requests().of("CreateFolder")
    }
    assert started.keys() == {"192.0.2.10", "10.20.7.7"}
    for name, address in [("static", "192.0.2.10"), ("leased", "10.20.7.7")]:
        times = {entry["stage"]: entry["time"] for entry in lab.describe(name)["stages"]}
        assert started[address] > datetime.fromisoformat(times["customized"])


def test_each_way_of_not_getting_ready_has_its_message_and_resumes(
    lab, new_stack, clone, customized
):
    """The shortest deadline is a minute, so all of them run out together."""
    minute = {"customize": {"timeout": 1}, "waitForGuestNetTimeout": 1}
    net = {"waitForGuestNetTimeout": 1}
    customization = "timed out waiting for guest customization after 1 min: "
    address = "timed out waiting for an address after 1 min: "
    cases = [
        (
            customized("fails", "windows", **minute),
            {"story": "fail"},
            ["customization of fails failed", "guestcust.log", "--replace", "timeout to 0"],
        ),
        (
            customized("never-starts", **minute),
            {"story": "never-start"},
            [customization, "never started, though VMware Tools ran", "toolsDeployPkg.log"],
        ),
        (
            customized("never-ends", "windows", "192.0.2.10", **minute),
            {"story": "never-end"},
            [customization, "started and never ended", "Panther", "clone.customize.timeout"],
        ),
        (
            customized("no-tools", **minute),
            {"story": "no-tools"},
            [customization, "VMware Tools never ran"],
        ),
        (
            customized("no-lease", **minute),
            {"story": "no-address"},
            [address, "the guest has no address", "waitForGuestNetTimeout"],
        ),
        (
            clone("plain-no-tools", **net),
            {"story": "no-tools"},
            [address, "VMware Tools is not running"],
        ),
        (
            clone("no-gateway", extraConfig={"guestinfo.metadata": "e30="}, **net),
            {"holdAt": "address", "address": "10.20.3.3/16"},
            [address, "reports 10.20.3.3", "no default gateway", "waitForGuestNetRoutable"],
        ),
        (
            clone("any-address", waitForGuestIpTimeout=1),
            {"story": "no-address"},
            [address, "the guest has no address", "waitForGuestIpTimeout"],
        ),
    ]
    for vm, script, _ in cases:
        lab.guest(vm=vm["name"], **script)
    vms = [vm for vm, _, _ in cases]
    names = [vm["name"] for vm in vms]
    stack = new_stack(stack_of(*vms))

    run = stack.up("--continue-on-error", "--parallel=20", check=False)
    assert run.returncode
    assert any(line.startswith("waiting for guest customization (0m3") for line in run.status)
    assert any(line.startswith("waiting for an address (0m3") for line in run.status)
    state = stack.resources()
    for vm, _, phrases in cases:
        (error,) = state[vm["name"]]["initErrors"]
        assert [phrase for phrase in phrases if phrase not in error] == [], error
        assert error in run.text
        assert state[vm["name"]]["id"] == lab.find(f"DC0/vm/{vm['name']}").config.uuid
    assert not state["never-ends"]["outputs"].get("defaultIpAddress")

    stack.refresh(*(f"--target={state[name]['urn']}" for name in names[::2]))
    lab.mark()
    running = stack.start("up", "--continue-on-error", "--parallel=20")
    running.wait_for_status("waiting for guest customization")
    running.wait_for_status("waiting for an address")
    lab.control("DELETE", "/guest")
    run = running.wait(check=False)
    assert run.changes == dict.fromkeys(names, "update")
    assert "customization of fails failed" in run.text
    state = stack.resources()
    assert [name for name in state if state[name].get("initErrors")] == ["fails"]
    for name in names[1:]:
        assert state[name]["outputs"]["defaultIpAddress"] == lab.describe(name)["ipAddress"]
    assert state["never-ends"]["outputs"]["defaultIpAddress"] == "192.0.2.10"

    stack.use(
        stack_of(customized("fails", "windows", **minute | {"customize": {"timeout": 0}}), *vms[1:])
    )
    assert stack.up().changes == {"fails": "update"}
    assert stack.preview().changes == {}
    assert lab.mutations() == []


def test_ctrl_c_at_every_stage_orphans_nothing(lab, new_stack, customized):
    held_tasks = {
        "configuring": "ReconfigVM_Task",
        "customizing": "CustomizeVM_Task",
        "starting": "PowerOnVM_Task",
    }
    held_guests = {"in-sysprep": "passing-lease", "unaddressed": "customized"}
    sources = {"cloning": "windows", "cloned-anyway": "stopped"}
    names = [*sources, *held_tasks, *held_guests]
    addresses = {name: f"192.0.2.{10 + n}" for n, name in enumerate(names)}
    vms = [
        customized(name, sources.get(name, "linux"), addresses[name], memory=3072) for name in names
    ]
    before = stages(lab).keys()
    lab.fault("hold", method="CloneVM_Task", object="windows-template")
    lab.fault("hold", method="CloneVM_Task", object="linked-source", onCancel="finish")
    for name, method in held_tasks.items():
        lab.fault("hold", method=method, object=name)
    for name, stage in held_guests.items():
        lab.guest(vm=name, holdAt=stage)

    stack = new_stack(stack_of(*vms))
    running = stack.start("up", "--parallel=20")
    running.wait_for_status("waiting for an address")
    wait_until(lambda: lab.faults_fired() == 5 and held_guests.items() <= stages(lab).items())
    running.interrupt()
    assert running.process.wait(30), "no deadline is this short, and no task ends by itself"

    assert lab.control("GET", "/tasks") in ([], None)
    deployment = stack.export()["deployment"]
    assert not deployment.get("pending_operations")
    assert stack.resources().keys() == stages(lab).keys() - before == set(names) - {"cloning"}

    lab.clear_faults()
    lab.control("DELETE", "/guest")
    lab.mark()
    stack.up("--parallel=20")
    assert clones(lab) == {"cloning": 1}
    state = stack.resources()
    assert state.keys() == stages(lab).keys() - before == set(names)
    for name in names:
        vm = lab.describe(name)
        assert (vm["stage"], vm["powerOns"], vm["ipAddress"]) == ("ready", 1, addresses[name])
        assert state[name]["outputs"]["defaultIpAddress"] == addresses[name]
        assert state[name]["outputs"]["memory"] == 3072
        assert not state[name].get("initErrors")


def test_a_hundred_clones_finish_across_an_expired_session(lab, new_stack, customized):
    names = [f"web-{n}" for n in range(100)]
    lab.guest(holdAt="passing-lease")
    stack = new_stack(stack_of(*map(customized, names)))
    stack.env["PULUMI_SKIP_CHECKPOINTS"] = "true"  # they would be most of this test's cost
    running = stack.start("up", "--parallel=100")

    def all_wait():
        time.sleep(0.5)
        assert running.process.poll() is None, running.so_far().text
        return Counter(stages(lab).values())["passing-lease"] == 100

    wait_until(all_wait, "all guests to be in customization", timeout=300)
    lab.expire_sessions()
    lab.control("DELETE", "/guest")
    running.wait()

    state = stack.resources()
    leases = {vm["name"]: vm["ipAddress"] for vm in lab.control("GET", "/vms")}
    for name in names:
        assert state[name]["outputs"]["defaultIpAddress"] == leases[name]
        assert leases[name].startswith("10.20.")
    assert clones(lab) == dict.fromkeys(names, 1)
    calls = Counter(lab.requests().names)
    assert (calls["Login"], calls["CreateCollectorForEvents"]) == (2, 0)
    assert calls["CreatePropertyCollector"] <= 4
