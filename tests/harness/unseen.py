"""Ways for a provider to lose sight of a task that it has started."""

import time
from collections.abc import Callable
from typing import Any

import pytest

from .engine import Engine
from .lab import Lab
from .plugin import Failed
from .waiting import wait_until


def _start_held(
    lab: Lab, engine: Engine, method: str, command: Callable[[], Any]
) -> tuple[Any, str]:
    lab.fault("hold", method=method)
    running = engine.start(command)
    [task] = wait_until(lambda: [t for t in lab.control("GET", "/tasks") if t["held"]], method)
    return running, task["task"]


def end_unseen(lab: Lab, engine: Engine, method: str, command: Callable[[], Any]) -> None:
    """The task does its work, but its result cannot be read."""
    running, task = _start_held(lab, engine, method, command)
    lab.fault("forbid", object=task)
    lab.release_tasks()
    running.result()
    lab.clear_faults()


def end_after_failure(lab: Lab, engine: Engine, method: str, command: Callable[[], Any]) -> None:
    """The command gives the task up for unknown, and only then does the task do its work."""
    running, task = _start_held(lab, engine, method, command)
    lab.fault("forbid", object=task)
    with pytest.raises(Failed, match="unknown whether"):
        running.result()
    lab.clear_faults()


def end_before_failing_reads(
    lab: Lab, engine: Engine, method: str, command: Callable[[], Any], count: int
) -> None:
    """The task is seen to succeed, and then `count` readings fail, or all with -1."""
    running, _ = _start_held(lab, engine, method, command)
    # The task's first reading must not use up a fault.
    time.sleep(0.5)
    lab.fault("fault", method="RetrievePropertiesEx", fault="NoPermission", count=count)
    lab.release_tasks()
    try:
        running.result()
    finally:
        lab.clear_faults()
