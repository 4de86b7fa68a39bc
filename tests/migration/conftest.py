from dataclasses import dataclass

import pytest

from migration import recorded

# The scenarios hold assertions, and are not test modules.
pytest.register_assert_rewrite("migration.released")


@dataclass
class Seeded:
    """A recorded stack whose one VM exists in the lab. Editing `entry` edits `state`."""

    state: dict
    entry: dict
    inputs: dict
    """The VM's properties in the program."""

    @property
    def id(self):
        return self.entry["id"]


@pytest.fixture
def seed(lab):
    """Seeds a recorded VM. `live` are settings that differ, in the lab and in the outputs."""

    def make(case="vm-4.10.0-refreshed", **live):
        state = recorded.state(case)
        (entry,) = recorded.entries(state).values()
        entry["outputs"] |= live
        lab.seed_vm(entry)
        # A refresh passes off defaults as written, so the program is taken from before it.
        (created,) = recorded.entries(recorded.state(case.replace("-refreshed", "-up"))).values()
        return Seeded(state, entry, recorded.as_written(created))

    return make
