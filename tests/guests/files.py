"""Trees of files as dictionaries, in which `None` is an empty folder."""

from collections.abc import Mapping
from pathlib import Path

LEDGER = ".pulumi-copies"


def write(root: Path, files: Mapping[str, bytes | None]) -> Path:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (root / name).mkdir()
        else:
            (root / name).write_bytes(content)
    return root


def read(root: Path) -> dict[str, bytes | None]:
    """Without the records that copies keep in a home folder."""
    return {
        str(path.relative_to(root)): path.read_bytes() if path.is_file() else None
        for path in root.rglob("*")
        if not path.is_relative_to(root / LEDGER) and (path.is_file() or not any(path.iterdir()))
    }
