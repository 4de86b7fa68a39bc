"""Records the fixtures of state format 1 with the binary of version 5.0.0, commit 74773a4.

PROVIDER_DIR=FOLDER PYTHONPATH=tests .tools/venv/bin/python -m migration.released.record [NAME...]
"""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import Engine, Lab
from migration.released import fixtures
from migration.released.scenarios import SCENARIOS
from migration.released.scene import Scene


def record(name):
    build, flags = SCENARIOS[name]
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        lab = cleanup.enter_context(Lab(*flags))
        scene = Scene(lab, cleanup.enter_context(Engine(lab.config)), folder, cleanup)
        scene.build(build)
        entries = fixtures.capture(scene)
    if later := fixtures.hidden_keys(entries) - fixtures.HIDDEN_KEYS:
        sys.exit(f"this binary does not write format 1, which has no {', '.join(later)}")
    (fixtures.FORMAT_1 / f"{name}.json").write_text(fixtures.to_text(entries) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or SCENARIOS:
        print(name, flush=True)
        record(name)
