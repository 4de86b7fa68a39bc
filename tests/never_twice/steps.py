"""What must happen when the server reports a value other than the one that it was sent."""

import copy
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from string import Template
from typing import Any

import pytest

from harness import Failed, Lab, Resource

KINDS = ("ignore", "blank", "rewrite")
NO_EFFECT = "did not take effect"
NOT_REMOVED = "was not removed"


@dataclass
class Case:
    """One input. `$name` in any string stands for an id that is known only once the test runs."""

    path: str
    """The input, as diffs and messages spell it."""
    values: tuple
    """The value at creation, the one that does not take effect, and a third if the input has one.
    No kind of rule may report the second, and `blank` may not report the third."""
    reported_at: str | tuple[str, ...]
    """The paths of the lab's property rules."""
    as_reported: Callable[[Any], Any] = lambda value: value
    """Spells a value as the server does, for `rewrite`."""
    given: dict = field(default_factory=dict)
    """Other inputs that it needs."""
    source: dict | None = None
    """The rule's `object`, `method` or `url`. By default it is the resource's own object."""
    kinds: tuple[str, ...] = KINDS
    """Where one is left out, a comment says why."""
    only_grows: bool = False
    lab_flags: tuple[str, ...] = ()

    def applicable_kinds(self):
        # With two values, rewriting the new one can only give the old one, which `ignore` does.
        return [kind for kind in self.kinds if kind != "rewrite" or len(self.values) > 2]


def filled(value, ids):
    """The value with its `$name`s replaced."""
    if isinstance(value, str):
        return Template(value).safe_substitute(ids)
    if isinstance(value, dict):
        return {filled(key, ids): filled(item, ids) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [filled(item, ids) for item in value]
    return value


def with_value(program, path, value):
    """A copy of the program with the value at a path such as `disks[0].size` or `map["a.b"]`."""
    found = re.findall(r'\["(.+?)"\]|\[(\d+)\]|(\w+)', path)
    *parents, last = (int(index) if index else key or name for key, index, name in found)
    holder = program = copy.deepcopy(program)
    for step in parents:
        holder = holder[step] if isinstance(step, int) else holder.setdefault(step, {})
    holder[last] = value
    return program


@dataclass
class Walk:
    """Takes one resource through one case."""

    lab: Lab
    resource: Resource
    base: dict
    case: Case
    ids: dict

    @property
    def path(self):
        return filled(self.case.path, self.ids)

    @property
    def paths(self):
        return [self.path]

    @property
    def is_vm(self):
        return self.resource.token.endswith(":VirtualMachine")

    def program(self, value):
        return filled(with_value(self.base | self.case.given, self.case.path, value), self.ids)

    def create(self, value):
        self.resource.up(self.program(value), preview=False)
        self.ids = self.ids | {"id": self.resource.outputs.get("moid", self.resource.id)}

    def add_rules(self, kind, **rule):
        case = self.case
        rule = rule | case.source if case.source else {"object": "$id"} | rule
        if kind == "rewrite" and "value" not in rule:
            rule["value"] = case.as_reported(case.values[2])
        paths = [case.reported_at] if isinstance(case.reported_at, str) else case.reported_at
        for path in paths:
            self.lab.property_rule(kind, filled(path, self.ids), **filled(rule, self.ids))

    def update(self, kind):
        first, second, *third = self.case.values
        self.create(first)
        self.add_rules(kind, onlyChanges=True)
        self.fork().refresh()  # the rules take the first reading for the unchanged value
        shown = {"ignore": [first, second], "blank": [second], "rewrite": [second, *third]}
        self.assert_fails_once(self.program(second), NO_EFFECT, shown[kind])
        self.assert_quiet_with_warning(self.program(second))
        self.lab.clear_property_rules()
        if self.case.only_grows:
            self.assert_still_managed_upwards(second, first if kind == "rewrite" else third[0])
        elif third:
            self.assert_still_managed(second, first if kind == "rewrite" else third[0])
        else:
            # No third value exists, so the server first has to agree with the program.
            self.resource.refresh()
            self.assert_in_step(self.program(second))
            self.assert_still_managed(second, first)

    def creation(self, kind, **rule):
        first, second, *third = self.case.values
        if kind == "ignore":  # there is no earlier reading, so the first value stands for one
            self.add_rules("rewrite", value=self.case.as_reported(first), **rule)
        else:
            self.add_rules(kind, **rule)
        self.assert_fails_once(self.program(second), NO_EFFECT, [second])
        created = self.resource.id
        self.assert_quiet_with_warning(self.program(second))
        assert self.resource.id == created
        self.lab.clear_property_rules()
        return second, first if kind == "rewrite" else (*third, first)[0]

    def removal(self):
        declared, remaining, *third = self.case.values
        self.create(declared)
        self.add_rules("ignore")
        self.fork().refresh()
        self.assert_fails_once(self.program(remaining), NOT_REMOVED, [])
        self.assert_quiet_with_warning(self.program(remaining))
        self.lab.clear_property_rules()
        self.resource.refresh()
        self.assert_in_step(self.program(remaining))
        self.assert_applies(self.program((*third, declared)[0]))

    def fork(self):
        """The same resource in a copy of the stack."""
        twin = self.resource.engine.resource(self.resource.token, self.resource.name)
        twin.state = copy.deepcopy(self.resource.state)
        return twin

    def boots(self):
        return self.lab.describe(self.resource.id)["powerOns"] if self.resource.state else 0

    def assert_fails_once(self, program, words, values):
        boots = self.is_vm and self.boots()
        with pytest.raises(Failed) as failure:
            self.resource.up(program, preview=False)
        message = str(failure.value)
        assert self.lab.property_rules_fired(), f"no rule matched a reply: {message}"
        assert self.resource.state, message
        self.assert_names(message, words, values)
        if self.is_vm:
            assert self.boots() - boots <= 1
            expected = "poweredOff" if program.get("template") else "poweredOn"
            assert self.lab.describe(self.resource.id)["powerState"] == expected

    def assert_names(self, message, words, values):
        assert self.path in message and words in message
        for value in filled(values, self.ids):
            if isinstance(value, str | int) and len(str(value)) < 30:
                assert (value if isinstance(value, str) else json.dumps(value)) in message

    def assert_quiet_with_warning(self, program):
        """Whether or not a refresh comes first, nothing is written or fails again."""
        refreshed_first = self.fork()
        with self.lab.recording() as calls:
            refreshed_first.refresh()
            for resource in (self.resource, refreshed_first):
                # The engine runs one update to clear the errors in state.
                resumed = resource.up(program)
                assert resumed.op in ("same", "update")
                self.assert_only_warns(resumed.preview)
            planned = self.resource.preview(program)
            assert self.resource.refresh().op == "same"
            again = self.resource.up(program)
            assert planned.op == again.preview.op == again.op == "same"
            self.assert_only_warns(planned)
            self.assert_only_warns(again.preview)
        assert calls.mutations == []

    def assert_only_warns(self, planned):
        assert planned.diff == {}
        warnings = [text for text in planned.warnings if NO_EFFECT in text]
        assert [path for path in self.paths if path not in " ".join(warnings)] == []
        assert len(warnings) == len(set(warnings))
        assert not re.search("(will|may) restart", " ".join(planned.warnings))

    def assert_in_step(self, program):
        """The server reports what the program says, so nothing is left to warn about."""
        assert self.resource.refresh().op == "same"
        result = self.resource.up(program, preview=False)
        assert result.op == "same"
        assert NO_EFFECT not in " ".join(result.warnings)

    def assert_applies(self, program):
        with self.lab.recording() as calls:
            assert self.resource.up(program, preview=False).op == "update"
        assert calls.mutations
        self.assert_in_step(program)

    def assert_still_managed(self, declared, other):
        """An edit is applied. To a stack that has not made that edit, it is drift to correct."""
        unedited = copy.deepcopy(self.resource.state)
        self.assert_applies(self.program(other))
        self.resource.state = unedited
        drift = self.resource.refresh()
        assert drift.op == "update"
        assert [path for path in self.paths if path not in " ".join(drift.diff)] == []
        self.assert_applies(self.program(declared))

    def assert_still_managed_upwards(self, declared, lower):
        """The same for a value that cannot shrink, so that the lab has to make the drift up."""
        self.add_rules("rewrite", value=self.case.as_reported(lower))
        drifted = self.fork()
        assert drifted.refresh().op == "update"
        assert drifted.preview(self.program(declared)).diff == {self.path: "update"}
        self.lab.clear_property_rules()
        self.assert_applies(self.program(declared + 1))


class SharedWalk(Walk):
    """Takes a VM through several cases at once. A value is an index into each case's values."""

    def __init__(self, lab, resource, base, cases, ids):
        super().__init__(lab, resource, base, Case("", tuple(range(len(cases[0].values))), ()), ids)
        self.cases = cases

    def parts(self):
        return [Walk(self.lab, self.resource, self.base, case, self.ids) for case in self.cases]

    @property
    def paths(self):
        return [part.path for part in self.parts()]

    def program(self, index):
        program = dict(self.base)
        for case in self.cases:
            program |= case.given
        for case in self.cases:
            program = with_value(program, case.path, case.values[index])
        return filled(program, self.ids)

    def add_rules(self, kind, **rule):
        for part in self.parts():
            part.add_rules(kind, **rule)

    def assert_names(self, message, words, indexes):
        for part in self.parts():
            part.assert_names(message, words, [part.case.values[index] for index in indexes])


def in_groups(cases, alone):
    """Sorts the cases into few groups whose members do not get in each other's way."""

    def needs_something_else(case, other):
        changed = {re.match(r"\w+", other.path)[0], *other.given}
        return any(case.given[name] != other.given.get(name) for name in changed & {*case.given})

    def clash(case, other):
        return (
            any(each.path in alone or each.only_grows for each in (case, other))
            or (len(case.values), case.lab_flags) != (len(other.values), other.lab_flags)
            or needs_something_else(case, other)
            or needs_something_else(other, case)
        )

    groups = []
    for case in cases:
        fitting = (group for group in groups if not any(clash(case, other) for other in group))
        if group := next(fitting, None):
            group.append(case)
        else:
            groups.append([case])
    return groups
