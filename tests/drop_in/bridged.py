"""The real bridged provider, for recordings and for checking what the tables say of it."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import Engine

FOLDER = os.environ.get("BRIDGED_PROVIDER_DIR", "")

needs_bridged = pytest.mark.skipif(
    not FOLDER,
    reason="needs a bridged binary: BRIDGED_PROVIDER_DIR names the folder of pulumi-vsphere 4.x",
)


@contextmanager
def bridged_engine(lab, folder=FOLDER):
    # The bridged provider's requests are not ours to answer for.
    lab.check_wire = lab.check_rest = False
    binary = Path(folder).resolve() / "pulumi-resource-vsphere"
    with Engine(lab.config, binary=binary) as engine:
        yield engine
