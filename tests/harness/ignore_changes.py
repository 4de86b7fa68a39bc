"""What the engine does with `ignoreChanges` before it calls Check."""

import re
from collections.abc import Sequence
from typing import Any

from .values import Properties, Secret, rewrite

_STEP = re.compile(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d+)\]|\[(\*)\]|([^.\[]+)')


def with_ignored(news: Properties, olds: Properties, paths: Sequence[str]) -> Properties:
    """The new inputs, with the old value, or its absence, at each path."""
    result: Properties = rewrite(news, lambda value: value)
    for path in paths:
        steps = [
            int(index) if index else quoted.replace('\\"', '"') or star or name
            for quoted, index, star, name in _STEP.findall(path)
        ]
        _reset(result, olds, steps)
    return result


def _reset(new: Any, old: Any, steps: list[str | int]) -> None:
    new, old = (side.value if isinstance(side, Secret) else side for side in (new, old))
    step, rest = steps[0], steps[1:]
    if isinstance(new, dict) and isinstance(old, dict):
        for key in {*new, *old} if step == "*" else [step]:
            if rest:
                _reset(new.get(key), old.get(key), rest)
            elif key in old:
                new[key] = old[key]
            else:
                new.pop(key, None)
    elif isinstance(new, list) and isinstance(old, list):
        # The engine does not ignore an element that was added or removed.
        for index in range(min(len(new), len(old))):
            if step == index or (step == "*" and len(new) == len(old)):
                if rest:
                    _reset(new[index], old[index], rest)
                else:
                    new[index] = old[index]
