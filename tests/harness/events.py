"""What one run of the `pulumi` CLI did, from its event log."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .values import Properties
from .waiting import wait_until

COMMAND_TIMEOUT = 600
_COLOUR = re.compile(r"<\{%.*?%\}>|\x1b\[[0-9;]*m")
_REPLACEMENT_PARTS = ("create-replacement", "delete-replaced")


@dataclass
class Run:
    text: str
    """All that the CLI printed."""
    returncode: int
    events: list[Properties] = field(default_factory=list, repr=False)

    @property
    def steps(self) -> list[tuple[str, str]]:
        """The (op, name) of each step on a vSphere resource, in the order of their starts."""
        return [(step["op"], _name(step)) for step in self._steps("resourcePreEvent")]

    @property
    def changes(self) -> dict[str, str]:
        """The op for each resource that changes. A refresh gives what it found."""
        steps = self._steps("resourcePreEvent") + self._steps("resOutputsEvent")
        ops = {_name(step): step["op"] for step in steps if step["op"] not in _REPLACEMENT_PARTS}
        return {name: op for name, op in ops.items() if op not in ("same", "refresh", "read")}

    def diff(self, name: str) -> dict[str, str]:
        """The kind of change at each path of one resource."""
        return {
            path: change["diffKind"]
            for step in self._steps("resourcePreEvent") + self._steps("resOutputsEvent")
            if _name(step) == name
            for path, change in (step.get("detailedDiff") or {}).items()
        }

    @property
    def warnings(self) -> list[str]:
        return self._diagnostics("warning")

    @property
    def errors(self) -> list[str]:
        return self._diagnostics("error")

    @property
    def status(self) -> list[str]:
        return self._diagnostics("status")

    def _steps(self, kind: str) -> list[Properties]:
        steps = [event[kind]["metadata"] for event in self.events if kind in event]
        return [step for step in steps if not step["type"].startswith("pulumi:")]

    def _diagnostics(self, kind: str) -> list[str]:
        found = [event["diagnosticEvent"] for event in self.events if "diagnosticEvent" in event]
        return [
            _COLOUR.sub("", diagnostic["message"]).strip()
            for diagnostic in found
            if ("status" if diagnostic.get("ephemeral") else diagnostic["severity"]) == kind
        ]


def _name(step: Properties) -> str:
    return str(step["urn"]).rpartition("::")[2]


class CommandFailed(Exception):
    """The CLI exited with an error. `str()` is all that it printed."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.text)
        self.run = run


class Command:
    """A CLI process that is still running."""

    def __init__(
        self, args: Sequence[str], folder: Path, env: Mapping[str, str], output: Path, events: Path
    ) -> None:
        self._output = output
        self._events = events
        with output.open("wb") as file:
            self.process = subprocess.Popen(
                args,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def so_far(self) -> Run:
        lines = self._events.read_bytes().split(b"\n")[:-1] if self._events.exists() else []
        text = self._output.read_text(errors="replace")
        return Run(text, self.process.poll() or 0, [json.loads(line) for line in lines])

    def wait_for_status(self, text: str) -> None:
        def seen() -> bool:
            ended = self.process.poll() is not None
            run = self.so_far()
            found = any(text in line for line in run.status)
            assert found or not ended, f"pulumi ended with no status {text!r}\n{run.text}"
            return found

        wait_until(seen, f"a status line with {text!r}", COMMAND_TIMEOUT)

    def interrupt(self) -> None:
        """Ctrl-C, which a terminal sends to the whole process group."""
        os.killpg(self.process.pid, signal.SIGINT)

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def wait(self, check: bool = True) -> Run:
        try:
            self.process.wait(COMMAND_TIMEOUT)
        finally:
            self.kill()
        run = self.so_far()
        if check and run.returncode:
            raise CommandFailed(run)
        return run
