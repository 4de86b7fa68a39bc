"""Random edits, outside changes, failures and kills lose no data and show no secret."""

import copy
import os
import random
from contextlib import suppress

import pytest
from pyVmomi import vim

from harness import Failed, Secret, outside, wait_until
from harness.values import rewrite

SEEDS = range(int(os.environ.get("HISTORIES", "4")))
STEPS = 14
SECRET = "hunter2"
WRITES = ["ReconfigVM_Task", "PowerOnVM_Task", "CloneVM_Task", "CustomizeVM_Task", "Destroy_Task"]


class History:
    def __init__(self, seed, lab, vm, program):
        self.random, self.lab, self.vm, self.program = random.Random(seed), lab, vm, program
        self.count, self.log = 0, []
        self.foreign = set()
        vm.up(program)

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def own_disks(self):
        """Those of the VM in state, whether or not state knows them yet."""
        machines = self.lab.control("GET", "/vms")
        found = [it for it in machines if self.vm.state and it["uuid"] == self.vm.id]
        return [disk for it in found for disk in it["disks"]]

    def add_disk(self):
        if (unit := 2 + self.count) < 7:
            disk = {"label": self.fresh("disk"), "size": 1, "unitNumber": unit}
            self.program["disks"].append(disk)

    def remove_disk(self):
        if len(disks := self.program["disks"]) > 1:
            disks.remove(self.random.choice(disks[1:]))

    def resize(self):
        self.program["memory"] = self.random.choice([1024, 2048])

    def rotate_secrets(self):
        value = Secret(f"{SECRET}-{self.random.randrange(99)}\n")
        self.program["cloudInit"] = self.random.choice([{"userData": value}, None])
        self.program["extraConfig"] = self.random.choice([{"guestinfo.token": value}, {}])

    def edit_customization(self):
        self.program["clone"]["customize"]["dnsSuffixLists"] = [self.fresh("zone")]

    def change_consent(self):
        self.program["allowReplace"] = self.random.random() < 0.5

    def misspell(self):
        self.program["folder"] = self.random.choice(["Tempaltes", None, None])

    def attach_foreign_disk(self):
        if self.own_disks():
            with suppress(vim.fault.InvalidDeviceSpec):
                unit = self.random.randrange(8, 12)
                self.foreign.add(outside.attach_disk(self.lab, self.vm, unit, self.fresh("pv")))

    def refresh(self):
        if self.vm.state:
            self.vm.refresh()

    def disturbed_up(self):
        lab, engine = self.lab, self.vm.engine
        kind = self.random.choice([None, "task-error", "hold"])
        if kind:
            rule = {"method": self.random.choice(WRITES), "nth": self.random.choice([1, 1, 2])}
            self.log.append((kind, rule))
            lab.fault(kind, **rule, **({"fault": "NoPermission"} if kind != "hold" else {}))
        running = engine.start(self.vm.up, copy.deepcopy(self.program), preview=False)
        wait_until(lambda: running.done() or (kind == "hold" and lab.faults_fired()), "the update")
        if not running.done():
            engine.kill()
        failure = running.exception()
        lab.clear_faults()
        lab.release_tasks()
        assert failure is None or isinstance(failure, Failed)
        assert SECRET not in str(failure)

    def step(self):
        edits = [
            self.add_disk,
            self.remove_disk,
            self.resize,
            self.rotate_secrets,
            self.edit_customization,
        ]
        others = [self.change_consent, self.misspell, self.attach_foreign_disk, self.refresh]
        for action in self.random.sample(edits + others, 2):
            self.log.append(action.__name__)
            action()
        declared = {disk.get("unitNumber", 0) for disk in self.program["disks"]}
        may_replace = self.program.get("allowReplace") and not self.program.get("folder")
        precious = {
            it["file"]
            for it in self.own_disks()
            if it["unitNumber"] in declared and not may_replace
        }
        self.disturbed_up()
        assert precious | self.foreign <= set(self.lab.files())
        if state := self.vm.state:
            hidden = rewrite(
                [state.inputs, state.outputs], lambda it: None if isinstance(it, Secret) else it
            )
            assert SECRET not in str((hidden, state.init_errors))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_file_is_erased_unasked_and_no_secret_is_shown(lab, engine, vm, clone, machines, seed):
    history = History(seed, lab, vm, clone(customize={}))
    try:
        for _ in range(STEPS):
            history.step()
        history.refresh()
        try:
            vm.up(history.program | {"allowReplace": True, "folder": None})
        except Failed as refusal:
            # A killed creation is finished only by the program that began it.
            assert "has been edited since; delete that VM" in str(refusal)
            leftover = lab.find("DC0/vm/web")
            if leftover.runtime.powerState == "poweredOn":
                lab.wait(leftover.PowerOffVM_Task())
            lab.wait(leftover.Destroy_Task())
            vm.up()
        assert [(it["uuid"], it["powerState"]) for it in machines()] == [(vm.id, "poweredOn")]
        vm.destroy()
        assert history.foreign <= set(lab.files())
        assert SECRET not in str(engine.logs) + engine.stderr
    finally:
        print(*history.log, sep="\n")
