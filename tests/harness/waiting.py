import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str = "a condition", timeout: float = 60) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} seconds for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
