"""Each fault, at each request in the life of a resource. `make test` runs only a sample.

An undisturbed life shows which requests there are and what each step must leave behind. Then the
life is lived again on a new lab, with one request of each step disturbed.
"""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

import pytest

from harness import Engine, Failed, Lab, wait_until

STEPS = ("create", "refresh", "update", "destroy")
FAULTS = (
    *("reset", "lost-reply", "503", "expire-session", "missing-set", "TaskInProgress"),
    *("ConcurrentAccess", "NoPermission", "silence", "ctrl-c"),
)


# A subject gives its type, its first program, a change to that, and a way to see what exists.
def clone(lab):
    customize = {
        "linuxOptions": {"hostName": "web", "domain": "example.com"},
        "networkInterfaces": [{"ipv4Address": "10.1.0.5", "ipv4Netmask": 24}],
        "ipv4Gateway": "10.1.0.1",
    }
    disks = [{"label": "os", "size": 20}, {"label": "data", "size": 10, "unitNumber": 1}]
    program = {
        "name": "web",
        "resourcePoolId": lab.pool_id,
        "datastoreId": lab.datastore_id,
        "memory": 4096,
        "clone": {"templateUuid": lab.template_uuid, "customize": customize},
        "networkInterfaces": [{"networkId": lab.network_id}],
        "disks": disks,
    }
    change = {"memory": 1024, "disks": [*disks, {"label": "log", "size": 1, "unitNumber": 2}]}
    return "VirtualMachine", program, change, lambda: machines(lab)


def generated_name(lab):
    token, program, change, look = clone(lab)
    return token, program | {"name": None}, change, look


def scratch(lab):
    program = {
        "name": "web",
        "resourcePoolId": lab.pool_id,
        "datastoreId": lab.datastore_id,
        "guestId": "ubuntu64Guest",
        "memory": 2048,
        "networkInterfaces": [{"networkId": lab.network_id}],
        "disks": [{"label": "os", "size": 2}],
    }
    return "VirtualMachine", program, {"memory": 1024}, lambda: machines(lab)


def folder(lab):
    program = {"path": "a", "type": "vm", "datacenterId": lab.datacenter_id}
    return "Folder", program, {"path": "b"}, lambda: sorted(f.name for f in lab.all("Folder"))


def pool(lab):
    def look():
        return sorted((p.name, p.config.cpuAllocation.limit) for p in lab.all("ResourcePool"))

    program = {"name": "gold", "parentResourcePoolId": lab.pool_id}
    return "ResourcePool", program, {"name": "silver", "cpuLimit": 4000}, look


def disk(lab):
    program = {"datastore": "LocalDS_0", "vmdkPath": "data.vmdk", "size": 1, "type": "thin"}
    return "VirtualDisk", program, {"size": 2}, lambda: None


def category(lab):
    def look():
        with Engine(lab.config) as engine:
            for name in ("stage", "phase"):
                try:
                    yield engine.invoke("getTagCategory", {"name": name})["name"]
                except Failed as failure:
                    assert name in failure.message

    program = {"name": "stage", "cardinality": "SINGLE", "associableTypes": ["Folder"]}
    return "TagCategory", program, {"name": "phase"}, lambda: list(look())


def machines(lab):
    return [
        (
            vm["powerState"],
            vm["stage"],
            lab.vm(vm["uuid"]).config.annotation,
            vm["memory"],
            [d["size"] for d in vm["disks"]],
            len(vm["nics"]),
        )
        for vm in lab.control("GET", "/vms")
        if vm["name"].startswith("web")
    ]


@dataclass(frozen=True)
class Spot:
    """The nth request of its kind within a step."""

    protocol: str
    method: str
    nth: int
    mutates: bool
    name: str

    def __str__(self):
        return f"{self.name} #{self.nth}"


class Life:
    def __init__(self, lab, engine, subject):
        self.lab, self.engine = lab, engine
        token, program, change, self.look = subject(lab)
        self.resource = resource = engine.resource(token, "web")
        self.commands = {
            "create": lambda: resource.up(program, preview=False),
            "refresh": resource.refresh,
            "update": lambda: resource.up(program | change, preview=False),
            "destroy": resource.destroy,
        }

    def outcome(self):
        state = self.resource.state
        return {
            "objects": self.look(),
            "files": sorted(re.sub(r"web-[0-9a-f]{7}(_\d)?", "web", f) for f in self.lab.files()),
            "in state": state is not None,
            "unfinished": state and state.init_errors,
            "address": state and state.outputs.get("defaultIpAddress"),
            "next preview": state and self.resource.preview().op,
        }

    def boots(self):
        return sum(vm["powerOns"] for vm in self.lab.control("GET", "/vms"))

    def disturb(self, step, fault, spot):
        """Runs a step with the fault, and returns its failure, if any."""
        lab = self.lab
        lab.fault(**rule(fault, spot), protocol=spot.protocol, method=spot.method, nth=spot.nth)
        running = self.engine.start(self.commands[step])
        if fault == "ctrl-c":
            wait_until(lambda: running.done() or lab.faults_fired(), "the request")
            cancelling = self.engine.start(self.engine.cancel)
            # Cancel may wait for the request that is being held up.
            wait([cancelling, running], timeout=0.3)
            fired = lab.faults_fired()
            lab.clear_faults()
            failure = running.exception()
        elif fault == "kill":
            wait_until(lambda: running.done() or lab.faults_fired(), "the request")
            self.engine.kill()
            failure, fired = running.exception(), lab.faults_fired()
            lab.clear_faults()
            lab.release_tasks()
        else:
            failure = running.exception()
            fired = lab.faults_fired()
            lab.clear_faults()
        if failure and not isinstance(failure, Failed):
            raise failure
        # How often the provider reads and polls depends on timing; what it changes does not.
        assert fired or not spot.mutates, "the request was never sent"
        return failure


@contextmanager
def new_life(subject):
    with Lab() as lab, Engine(lab.config | {"apiTimeout": 1}) as engine:
        yield Life(lab, engine, subject)


def rule(fault, spot):
    is_task = spot.method.endswith("_Task")
    if fault in ("ctrl-c", "kill"):
        return {"kind": "hold" if is_task else "silence"}
    if fault in ("TaskInProgress", "ConcurrentAccess"):
        return {"kind": "task-error" if is_task else "fault", "fault": fault}
    return {"kind": "fault", "fault": fault} if fault == "NoPermission" else {"kind": fault}


def is_transient(fault, spot):
    if fault in ("expire-session", "missing-set") and re.fullmatch("POST .*/session", spot.name):
        return False  # 401 to a login means a wrong password, which must not be tried again
    if fault == "ConcurrentAccess":
        return spot.method.startswith("Reconfig")
    # A silent server may still be holding a change, so sending that again would be blind.
    return (
        not spot.mutates if fault == "silence" else fault not in ("NoPermission", "ctrl-c", "kill")
    )


def strands_session(fault, spot):
    """No client can end a session whose key never arrived, or whose logout the server refuses."""
    if fault == "kill":
        return True
    is_rest = spot.protocol == "rest" and "/session" in spot.name
    if spot.method == "Login" or (is_rest and spot.method == "POST"):
        return fault == "lost-reply"
    is_logout = spot.method == "Logout" or (is_rest and spot.method == "DELETE")
    return is_logout and fault in ("ConcurrentAccess", "NoPermission", "silence")


@cache
def undisturbed(subject):
    """By step: its requests, its outcome, and how many VMs it starts."""
    steps = {}
    with new_life(subject) as life:
        for step in STEPS:
            boots, seen, spots = life.boots(), Counter(), []
            with life.lab.recording() as requests:
                life.commands[step]()
            for request in requests:
                kind = (request.protocol, request.method)
                seen[kind] += 1
                spots.append(Spot(*kind, seen[kind], request.mutates, request.name))
            steps[step] = (spots, life.outcome(), life.boots() - boots)
    return steps


def survive(life, step, fault, spot, outcome, boots):
    sessions, boots = len(life.lab.sessions()), life.boots() + boots
    failure = life.disturb(step, fault, spot)
    if failure:
        assert not is_transient(fault, spot), f"not ridden out: {failure}"
        life.commands[step]()
    assert life.outcome() == outcome, f"after {failure or 'success'}"
    # A failed step may have had to restore power.
    assert life.boots() <= boots + bool(failure), "restarted too often"
    assert len(life.lab.sessions()) <= sessions + strands_session(fault, spot), "left a session"


def harm(subject, fault, spots):
    """Lives one life, with a spot or None for each step. Returns the first harm done."""
    with new_life(subject) as life:
        for step, spot in zip(STEPS, spots, strict=True):
            try:
                if spot:
                    survive(life, step, fault, spot, *undisturbed(subject)[step][1:])
                else:
                    life.commands[step]()
            except (AssertionError, Failed) as error:
                return f"{step}, {fault} at {spot}: {type(error).__name__}: {error}"
    return None


def sweep(subject, fault, lives):
    # Silence costs a minute of waiting each time, and no work.
    with ThreadPoolExecutor(16 if fault == "silence" else 2) as threads:
        harms = list(filter(None, threads.map(lambda spots: harm(subject, fault, spots), lives)))
    if harms:
        pytest.fail("\n".join(harms), pytrace=False)


@pytest.mark.all_faults
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("subject", [clone, scratch, folder, pool, disk, category])
def test_every_request(subject, fault):
    sweep(subject, fault, zip_longest(*(spots for spots, *_ in undisturbed(subject).values())))


@pytest.mark.all_faults
@pytest.mark.parametrize("subject", [clone, scratch, generated_name])
def test_a_kill_at_every_request(subject):
    sweep(subject, "kill", zip_longest(*(spots for spots, *_ in undisturbed(subject).values())))


@pytest.mark.parametrize("subject", [clone, generated_name])
def test_a_kill_at_every_change(subject):
    changes = ([s for s in spots if s.mutates] for spots, *_ in undisturbed(subject).values())
    sweep(subject, "kill", zip_longest(*changes))


@pytest.mark.xdist_group("fault-sample")
@pytest.mark.parametrize(
    ("subject", "fault"),
    [(clone, fault) for fault in FAULTS if fault != "silence"]
    + [(subject, "lost-reply") for subject in (scratch, folder, pool, disk, category)]
    + [(category, "TaskInProgress")],
)
def test_a_sample(subject, fault):
    """Draws among a step's changes where it has any: they matter most, and never vary."""
    draw = random.Random(f"{subject.__name__} {fault}").choice
    steps = undisturbed(subject).values()
    spots = [draw([s for s in spots if s.mutates] or spots) for spots, *_ in steps]
    sweep(subject, fault, [spots])
