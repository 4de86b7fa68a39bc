"""A lab with a stack on it, as a scenario leaves them."""

import copy
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import Failed, wait_until

SECRET = "s3cret"
"""Part of every secret in a scenario, so that a leak can be searched for."""
DEADLINE = {"update": 30}
"""Ends a wait for a guest that a misread state would keep up for minutes."""
SCENARIOS = {}
MOMENTS = {"opened", "intact", "finished", "updated", "destroying", "destroyed"}


def scenario(*lab_flags):
    """Registers a function that builds a `Scene`. Its fixture has the function's name."""

    def register(build):
        SCENARIOS[build.__name__] = build, lab_flags
        return build

    return register


class Scene:
    def __init__(self, lab, engine, folder, cleanup):
        self.lab, self.engine, self.folder, self.cleanup = lab, engine, folder, cleanup
        self.resources = {}
        """The stack, by name, in the order of creation."""
        self.updates = {}
        """By name, what the tests lay over a program to update it. None removes a key."""
        self.outlive_deletion = set()
        """The names of those that a refresh still finds after their deletion."""
        self.variables = {"folder": str(folder), "lab.address": lab.address}
        """Values that differ from run to run, other than the ids that `fixtures` finds."""
        self.times = {}
        """By resource, the lab's time for what its hidden keys date."""
        # The lab keeps its datastores in a temporary folder, which their URLs show.
        any_datastore = lab.object("Datastore", lab.datastore_id)
        self.variables["lab.folder"] = str(Path(any_datastore.summary.url).parent)
        self.secrets = [SECRET]
        self.stock_ids = {entity._moId for entity in lab.all("ManagedEntity")}
        self.reached = set()
        """The moments of `on` that have passed."""
        self._hooks = defaultdict(list)
        self._processes = ExitStack()

    def add(self, name, resource, update=None, outlives_deletion=False):
        self.resources[name] = resource
        if update:
            self.updates[name] = update
        if outlives_deletion:
            self.outlive_deletion.add(name)
        return resource

    def create(self, name, token, program, update=None, **options):
        return self.add(name, self.engine.create(token, program, name), update, **options)

    def declare(self, name, token, update=None, **options):
        """A resource whose creation the scenario will disturb."""
        return self.add(name, self.engine.resource(token, name), update, **options)

    def import_(self, name, token, id, update=None, **options):
        return self.add(name, self.engine.import_(token, id, name), update, **options)

    def file(self, name, content):
        (self.folder / name).write_bytes(content)
        return str(self.folder / name)

    def on(self, *moments):
        """Registers assertions, or outside changes, for these moments of a test:

        `opened`: once the recorded state is in place.
        `intact`: on opening, and after a refresh or an `up` of the unchanged programs.
        `finished`: after the first `up`, whether or not the programs were edited.
        `updated`: after the `up` of the edited programs.
        `destroying`, `destroyed`: before and after the stack is destroyed.
        """
        assert set(moments) <= MOMENTS

        def register(hook):
            for moment in moments:
                self._hooks[moment].append(hook)

        return register

    def reach(self, moment):
        for hook in self._hooks[moment]:
            hook()
        self.reached.add(moment)

    def copy_of(self, resource):
        """The same resource in another stack, for commands that must not touch this one's state."""
        other = self.engine.resource(resource.token, resource.name)
        other.state, other.program = copy.deepcopy(resource.state), resource.program
        return other

    def fail(self, resource, program, kind=None, **rule):
        """An `up` that fails, under a fault rule if one is given."""
        if kind:
            self.lab.fault(kind, **rule)
        with pytest.raises(Failed):
            resource.up(program, preview=False)
        self.lab.clear_faults()

    def interrupt(self, resource, program, when):
        """An `up` that gets Ctrl-C once `when()` is true."""
        with self._own_process():
            running = self.engine.start(resource.up, program, preview=False)
            wait_until(lambda: running.done() or when(), "the moment to interrupt")
            self.engine.cancel()
            with pytest.raises(Failed):
                running.result()

    def status_shown(self, text):
        """A `when` for `interrupt`: a status line with the text, from now on."""
        start = len(self.engine.logs)
        return lambda: any(text in log.message for log in self.engine.logs[start:])

    def build(self, build):
        with self._processes:
            self._processes.enter_context(self.engine.shared())
            build(self)

    @contextmanager
    def _own_process(self):
        """A provider that has had Ctrl-C does no more work, so the shared one is closed first."""
        self._processes.close()
        yield
        self._processes.enter_context(self.engine.shared())
