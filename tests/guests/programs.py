"""Finds what `install.sh` provides."""

import os
import shutil
import subprocess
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


def busybox() -> Path:
    """A build whose shell prefers its own programs would pass over the stand-in for `reboot`."""
    folders = ("/usr/bin", "/bin", TOOLS / "debian/usr/bin", TOOLS / "debian/bin")
    found = _require("BusyBox", shutil.which("busybox", path=":".join(map(str, folders))))
    look_up = [str(found), "sh", "-c", "PATH=/nonexistent; command -v reboot"]
    is_standalone = subprocess.run(look_up, capture_output=True).returncode == 0
    return _require("BusyBox other than busybox-static", None if is_standalone else found)


def pwsh() -> Path:
    fetched = shutil.which("pwsh", path=TOOLS / "powershell" / "bin")
    return _require("PowerShell", fetched or shutil.which("pwsh"))
