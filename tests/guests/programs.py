"""Finds what `install.sh` provides."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parents[2] / ".tools"


def _require(what: str, found: Path | str | None) -> Path:
    if found:
        return Path(found)
    message = f"{what} is not installed: see what tests/guests/install.sh says"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


def debian(pattern: str) -> Path:
    """A file of a Debian package, installed or unpacked under .tools."""
    found = (path for root in (Path("/"), TOOLS / "debian") for path in root.glob(pattern))
    return _require(Path(pattern).name, next(found, None))


def pwsh() -> Path:
    fetched = shutil.which("pwsh", path=TOOLS / "powershell" / "bin")
    return _require("PowerShell", fetched or shutil.which("pwsh"))
