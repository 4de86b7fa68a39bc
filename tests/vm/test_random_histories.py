"""Random edits, outside changes, refreshes, imports, unknowns, `ignoreChanges` and failed updates.

After each `up` the three promises hold: no foreign disk is lost, preview announced every restart
and every lost disk, and the next preview is empty.
"""

import copy
import os
import random
import re

import pytest

from harness import Failed, Unknown, outside, plain

SEEDS = range(int(os.environ.get("HISTORIES", "4")))
STEPS = 25

SETTINGS = {
    "numCpus": [1, 2, 4],
    "memory": [1024, 2048, 4096, 65536],
    "cpuHotAddEnabled": [True, False],
    "memoryHotAddEnabled": [True, False],
    "annotation": ["a", "b & c"],
    "cpuLimit": [-1, 4000],
    "guestId": ["ubuntu64Guest", "debian12_64Guest"],
    "hvMode": ["hvAuto", "hvOn"],
    "syncTimeWithHost": [True, False],
    "datastoreId": ["datastore-59", "datastore-61"],
    "folder": ["/", "Templates"],
    "powerState": ["on", "off"],
    "extraConfig": [{"a.b": "1"}, {"a.b": "2", "c.d": "3"}],
    "extraConfigRebootRequired": [True, False],
}
LIVE = {
    "numCpus": lambda config: config.hardware.numCPU,
    "memory": lambda config: config.hardware.memoryMB,
    "annotation": lambda config: config.annotation,
    "guestId": lambda config: config.guestId,
    "cpuLimit": lambda config: config.cpuAllocation.limit,
}
# Refusals that a user is meant to meet, and which must then have changed nothing.
REFUSALS = ("pulumi refresh", "snapshot", "puts it at", "cannot shrink")
# An unknown `replaceTrigger` is left out: it previews a replacement, which covers everything.
MAY_BE_UNKNOWN = [*SETTINGS, "disks", "networkInterfaces"]
MAY_BE_IGNORED = ["annotation", "cpuLimit", "guestId", "hvMode", "memory", "numCpus"]
MAY_FAIL = ["ReconfigVM_Task", "RelocateVM_Task", "MoveIntoFolder_Task"]


def top_level(diff):
    return {re.match(r"\w+", path)[0] for path in diff}


class History:
    def __init__(self, seed, lab, engine, program):
        self.random, self.lab, self.program = random.Random(seed), lab, program
        self.vm = engine.create("VirtualMachine", program, "web")
        self.applied = copy.deepcopy(program)
        self.foreign, self.labels, self.log = set(), 0, []
        self.ignored = []
        self.imported_files = {}
        self.imported_nics = 0

    def label(self):
        self.labels += 1
        return f"disk{self.labels}"

    def set_value(self):
        name = self.random.choice(sorted(SETTINGS))
        self.program[name] = self.random.choice([*SETTINGS[name], None])

    def add_disk(self):
        free = sorted(
            set(range(1, 9)) - {disk.get("unitNumber", 0) for disk in self.program["disks"]}
        )
        if not free:
            return
        keep = self.random.random() < 0.3
        disk = {
            "label": self.label(),
            "size": 1,
            "unitNumber": self.random.choice(free),
            "keepOnRemove": keep,
        }
        self.program["disks"].append(disk)

    def edit_disk(self):
        disk = self.random.choice(self.program["disks"])
        edits = [
            {"size": disk["size"] + 1},
            {"label": self.label()},
            {"ioLimit": self.random.choice([100, None])},
        ]
        disk.update(self.random.choice(edits))
        self.random.shuffle(self.program["disks"])

    def remove_disk(self):
        if len(self.program["disks"]) > 1:
            self.program["disks"].remove(self.random.choice(self.program["disks"]))

    def edit_adapters(self):
        def adapter():
            network = self.random.choice(["network-6", "dvportgroup-12"])
            return {
                "networkId": network,
                "adapterType": self.random.choice(["vmxnet3", "e1000e", None]),
            }

        self.program["networkInterfaces"] = [adapter() for _ in range(self.random.randint(1, 3))]

    def replace(self):
        if self.random.random() < 0.3:
            self.program["replaceTrigger"] = self.label()

    def attach_foreign_disk(self):
        units = {
            disk.unitNumber
            for disk in outside.devices(self.lab, self.vm, outside.Device.VirtualDisk)
        }
        unit = self.random.choice(sorted(set(range(1, 7)) - units) or [None])
        if unit:
            self.foreign.add(outside.attach_disk(self.lab, self.vm, unit, self.label()))

    def edit_outside(self):
        self.lab.reconfigure(self.vm.id, annotation=self.label())

    def toggle_power(self):
        live = self.lab.vm(self.vm.id)
        is_on = live.runtime.powerState == "poweredOn"
        self.lab.wait(live.PowerOffVM_Task() if is_on else live.PowerOnVM_Task())

    def toggle_snapshot(self):
        live = self.lab.vm(self.vm.id)
        if live.snapshot:
            self.lab.wait(live.snapshot.currentSnapshot.RemoveSnapshot_Task(True))
        elif self.random.random() < 0.4:
            outside.snapshot(self.lab, self.vm)

    def refresh(self):
        self.vm.refresh()

    def toggle_ignored(self):
        self.ignored = sorted({*self.ignored} ^ {self.random.choice(MAY_BE_IGNORED)})

    def import_again(self):
        """Forgets the VM and imports it, keeping the program."""
        with self.lab.recording() as calls:
            self.vm = self.vm.engine.import_("VirtualMachine", self.vm.id, "web")
            assert self.vm.preview().op == "same"
        assert calls.mutations == []
        self.imported_nics = len(plain(self.vm.outputs["networkInterfaces"])) - 1
        self.imported_files = {
            disk.unitNumber: disk.backing.fileName
            for disk in outside.devices(self.lab, self.vm, outside.Device.VirtualDisk)
        }

    def with_unknowns(self):
        """The program, with a few inputs, entries or disk sizes that only `up` gets to know."""
        program = copy.deepcopy(self.program)
        declared = [name for name in MAY_BE_UNKNOWN if program.get(name) is not None]
        edited = [name for name in declared if program[name] != self.applied.get(name)]
        for name in sorted({self.random.choice(declared), self.random.choice(edited or declared)}):
            holder, key = program, name
            if isinstance(program[name], list) and self.random.random() < 0.6:
                holder, key = program[name], self.random.randrange(len(program[name]))
                if name == "disks" and self.random.random() < 0.3:
                    holder, key = holder[key], "size"
            holder[key] = Unknown(holder[key])
        return program

    def step(self):
        edits = [self.set_value] * 4 + [
            self.add_disk,
            self.edit_disk,
            self.remove_disk,
            self.edit_adapters,
            self.replace,
        ]
        others = [
            self.attach_foreign_disk,
            self.edit_outside,
            self.toggle_power,
            self.toggle_snapshot,
            self.toggle_ignored,
            self.import_again,
        ]
        for action in self.random.choices(
            [*edits, *others, self.refresh, self.refresh], k=self.random.randint(1, 3)
        ):
            self.log.append(action.__name__)
            action()
        if self.random.random() < 0.3:
            self.up_with_fault()
        self.up()

    def up_with_fault(self):
        """A failed update leaves a running VM running, and whatever follows must cope."""
        lab, vm = self.lab, self.vm
        if self.program.get("replaceTrigger") != self.applied.get("replaceTrigger"):
            return
        before = lab.describe(vm.id)
        for method in self.random.sample(MAY_FAIL, 2):
            lab.fault("task-error", method=method, fault="NoPermission")
        try:
            self.up()
        except Failed:
            self.log.append("failed")
            after = lab.describe(vm.id)
            assert after["powerOffs"] - before["powerOffs"] <= 1
            assert after["powerState"] in (before["powerState"], self.wanted_power())
            assert self.foreign <= set(lab.files()), "a foreign disk was deleted"
        lab.clear_faults()
        if self.random.random() < 0.5:
            vm.refresh()

    def wanted_power(self):
        return {"on": "poweredOn", "off": "poweredOff"}.get(self.program.get("powerState"))

    def up(self):
        lab, vm = self.lab, self.vm
        id, before = vm.id, lab.describe(vm.id)
        # Until its first update, an imported VM's outputs have vSphere's labels.
        declared = {disk.get("unitNumber", 0): disk["label"] for disk in plain(vm.inputs["disks"])}
        labels = {
            disk["uuid"]: {disk["label"], declared.get(disk["unitNumber"], disk["label"])}
            for disk in plain(vm.outputs["disks"])
        }
        # An import cannot tell who added a disk, so an entry with its unit number takes it over.
        self.foreign -= {
            self.imported_files.get(disk.get("unitNumber")) for disk in self.program["disks"]
        }
        has_unknowns = self.random.random() < 0.3
        program = self.with_unknowns() if has_unknowns else copy.deepcopy(self.program)
        self.log.append(f"up({program}, ignore_changes={self.ignored})")
        try:
            result = vm.up(program, ignore_changes=self.ignored)
        except Failed as error:
            if lab.faults_fired():
                raise
            assert any(words in str(error) for words in REFUSALS), error
            after = lab.describe(id)
            assert [after[fact] for fact in ("disks", "powerOffs")] == [
                before[fact] for fact in ("disks", "powerOffs")
            ]
            self.program = copy.deepcopy(self.applied)
            vm.refresh()
            return
        self.applied = copy.deepcopy(self.program)
        warned, after = " ".join(result.preview.warnings), lab.describe(vm.id)
        assert self.foreign <= set(lab.files()), "a foreign disk was deleted"
        if vm.id != id:
            assert result.preview.op == "replace"
        else:
            assert top_level(result.diff) <= top_level(result.preview.diff)
            assert not top_level(result.diff) & {*self.ignored}
            will = "(will|may)" if has_unknowns else "will"
            stops = after["powerOffs"] - before["powerOffs"]
            assert stops <= bool(re.search(f"{will} (restart|be powered off)", warned)), warned
            if not self.program.get("powerState"):
                assert after["powerState"] == before["powerState"]
            for uuid in {disk["uuid"] for disk in before["disks"]} - {
                disk["uuid"] for disk in after["disks"]
            }:
                assert not labels[uuid] & {disk["label"] for disk in self.program["disks"]}
                assert any(f"the disk {label}" in warned for label in labels[uuid]), warned
        if any("left for the next update" in warning for warning in result.warnings):
            assert vm.preview(self.program, ignore_changes=self.ignored).op == "update"
            self.up()
            return
        if result.op != "same":  # without a refresh, an unchanged program does not look at the VM
            self.assert_matches()
        assert vm.preview(self.program, ignore_changes=self.ignored).op == "same"

    def assert_matches(self):
        config = self.lab.vm(self.vm.id).config
        for name, read in LIVE.items():
            assert name in self.ignored or self.program.get(name) in (None, read(config)), name
        devices = config.hardware.device
        sizes = {
            d.unitNumber: d.capacityInKB >> 20
            for d in devices
            if isinstance(d, outside.Device.VirtualDisk)
        }
        for disk in self.program["disks"]:
            unit = disk.get("unitNumber", 0)
            assert sizes[unit + (unit >= 7)] == disk["size"]
        adapters = [d for d in devices if isinstance(d, outside.Device.VirtualEthernetCard)]
        # An import cannot tell who added a NIC, so those that the program does not name stay.
        assert 0 <= len(adapters) - len(self.program["networkInterfaces"]) <= self.imported_nics


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold(lab, engine, clone, seed):
    lab.guest(step="1ms")
    history = History(seed, lab, engine, clone())
    try:
        with engine.shared():
            for _ in range(STEPS):
                history.step()
    except (AssertionError, Failed) as error:
        error.add_note(f"after {history.log[-6:]} with {history.program}")
        raise
