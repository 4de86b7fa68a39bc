"""Seeded damage to recorded stacks of the bridged provider."""

import copy
import json
import random

import pytest

from harness import Failed
from migration.recorded import STATES

ODDITIES = [None, "", "é[/", "[", -1, 0.5, 1e300, True, [], [None], [[]], [{}], {}, {"": {}}]


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@pytest.mark.parametrize("stack", ["vm-4.10.0-refreshed", "vm-4.17.0-windows", "networking"])
def test_damaged_state_is_understood_or_refused_without_a_panic(lab, engine, stack):
    recorded = json.loads((STATES / stack / "state.json").read_text())
    entries = [e for e in recorded["deployment"]["resources"] if e["type"].startswith("vsphere:")]
    chance, understood = random.Random(stack), 0
    with engine.shared():  # a panic fails the test when the provider closes
        for _ in range(60):
            resource = engine.load(copy.deepcopy(chance.choice(entries)))
            program = {k: copy.deepcopy(v) for k, v in resource.inputs.items() if k[:2] != "__"}
            places = [*slots(resource.inputs), *slots(resource.outputs)]
            for holder, key in chance.sample(places, 3):
                holder[key] = copy.deepcopy(chance.choice(ODDITIES))
            try:
                resource.preview(program)
                understood += 1
            except Failed as failure:
                assert failure.message
    assert understood and lab.mutations() == []
