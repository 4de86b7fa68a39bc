"""The one test that every resource passes."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from .engine import Engine
from .lab import Lab
from .resource import Resource, Result
from .server import Server
from .values import Properties, Unknown, plain

Action = Callable[[Resource], object]


@dataclass
class Case:
    token: str
    inputs: Properties
    update: Properties | None = None
    """Laid over `inputs`, where None removes a key. It must not replace the resource."""
    drift: Action | Literal[False] | None = None
    """Changes a declared value behind the stack's back. By default another stack undoes `update`.
    False is for a resource with nothing that can drift."""
    remove: Action | Literal[False] | None = None
    """Deletes the object behind the stack's back. By default another stack destroys it. False is
    for settings that exist as long as their owner does."""
    import_id: Callable[[Resource], str] | Literal[False] | None = None
    """By default the resource's id. False is for what cannot be imported."""
    verify: Action | None = None
    """Asserts that the server holds what `resource.program` says. It runs after every `up`."""


def run_lifecycle(engine: Engine, server: Server, case: Case) -> None:
    resource = engine.resource(case.token, "lifecycle")
    run = _Lifecycle(server, case, resource)
    try:
        run.create()
        run.update()
        run.drift()
        run.import_()
        run.remove()
        resource.destroy()
    except BaseException as error:
        error.add_note(f"in the lifecycle's stage: {run.stage}")
        if resource.state and not isinstance(server, Lab):
            resource.destroy()
        raise


@dataclass
class _Lifecycle:
    server: Server
    case: Case
    resource: Resource
    stage: str = ""

    def create(self) -> None:
        self.stage = "create"
        self._up(self.case.inputs, "create")

    def update(self) -> None:
        self.stage = "update"
        if self.case.update:
            self._up(self.case.inputs | self.case.update, "update")

    def drift(self) -> None:
        self.stage = "drift"
        if self.case.drift:
            self.case.drift(self.resource)
        elif self.case.drift is None and self.case.update:
            self._twin().up(self.case.inputs, preview=False)
        else:
            return
        with self._read_only("refresh"):
            seen = self.resource.refresh()
        assert seen.op == "update", f"refresh did not see the drift: {seen}"
        self._up(self.resource.program, "update")

    def import_(self) -> None:
        self.stage = "import"
        if self.case.import_id is False:
            return
        id = self.case.import_id(self.resource) if self.case.import_id else self.resource.id
        with self._read_only("import"):
            imported = self.resource.engine.import_(self.case.token, id)
        assert imported.id == self.resource.id, f"{id} was imported as {imported.id}"
        self._assert_settled(imported)

    def remove(self) -> None:
        self.stage = "outside deletion"
        if self.case.remove is False:
            return
        unaware = self._twin()
        if self.case.remove:
            self.case.remove(self.resource)
        else:
            self._twin().destroy()
        assert self.resource.refresh().op == "delete", "refresh kept a resource that is gone"
        self.stage = "deleting what is gone"
        unaware.destroy()

        self.stage = "create again"
        self._up(self.resource.program, "create")
        self.stage = "delete"
        witness = self._twin()
        self._twin().destroy()
        assert witness.refresh().op == "delete", "the object outlived its deletion"

    def _up(self, program: Properties, op: str) -> None:
        with self._read_only("preview"):
            planned = self.resource.preview(program)
        assert planned.op == op, f"preview should say {op}: {planned}"
        done = self.resource.up(program, preview=False)
        assert done.op == op, f"up should {op}: {done}"
        untrue = list(_untrue(plain(planned.outputs), plain(done.outputs), "outputs"))
        assert not untrue, f"preview did not tell the truth: {untrue}"
        if self.case.verify:
            self.case.verify(self.resource)
        self._assert_settled(self.resource)

    def _assert_settled(self, resource: Resource) -> None:
        with self._read_only("an unchanged program"), resource.engine.shared():
            _assert_same(resource.preview(), "preview")
            _assert_same(resource.refresh(), "refresh")
            _assert_same(resource.up(preview=False), "up after refresh")

    def _twin(self) -> Resource:
        """The same resource in another stack's state."""
        twin = self.resource.engine.resource(self.resource.token, self.resource.name)
        twin.state = copy.deepcopy(self.resource.state)
        return twin

    @contextmanager
    def _read_only(self, what: str) -> Iterator[None]:
        if not isinstance(self.server, Lab):
            yield
            return
        with self.server.recording() as calls:
            yield
        assert not calls.mutations, f"{what} changed something: {calls.mutations}"


def _assert_same(result: Result, what: str) -> None:
    assert (result.op, result.diff) == ("same", {}), f"{what} should show no change: {result}"


def _untrue(planned: Any, actual: Any, path: str) -> Iterator[str]:
    """Each value that preview gave as known, and that then came out differently."""
    if isinstance(planned, dict) and isinstance(actual, dict):
        for key, value in planned.items():
            if not key.startswith("__"):
                yield from _untrue(value, actual.get(key), f"{path}.{key}")
    elif isinstance(planned, list) and isinstance(actual, list) and len(planned) == len(actual):
        for index, value in enumerate(planned):
            yield from _untrue(value, actual[index], f"{path}[{index}]")
    elif not isinstance(planned, Unknown) and planned != actual:
        yield f"{path} was to be {planned!r}, but is {actual!r}"
