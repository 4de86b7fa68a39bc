"""With CI=true, only what the repository cannot hold is a reason to skip."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import ROOT

TESTS = """
import pytest
from harness import shared

def test_real(): shared("real/absent")
@pytest.mark.skip(reason="needs a bridged binary")
def test_binary(): pass
def test_other_data(): shared("absent")
@pytest.mark.skip(reason="flaky")
def test_marked(): pass
"""
MODULE = 'import pytest; pytest.skip("later", allow_module_level=True)'


@pytest.mark.parametrize(
    ("ci", "failing"), [("true", {"test_other_data", "test_marked", "test_module.py"}), ("", set())]
)
def test_other_skips_fail_in_ci(tmp_path, ci, failing):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_functions.py").write_text(TESTS)
    (tmp_path / "test_module.py").write_text(MODULE)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-rfE", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"CI": ci, "PYTHONPATH": str(ROOT / "tests")},
        capture_output=True,
        text=True,
    )
    assert set(re.findall(r"^(?:FAILED|ERROR) (?:\S+::)?(\S+)", run.stdout, re.M)) == failing
    assert f"{5 - len(failing)} skipped" in run.stdout
    assert run.returncode == bool(failing)
