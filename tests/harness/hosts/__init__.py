"""Runs TypeScript and Python programs as the Automation API runs inline programs.

That needs no language plugin: the SDK's own server for inline programs takes the plugin's place,
and the CLI connects to it. One server serves every command of a stack.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Self

import yaml

from ..checkout import SDK, TOOLS, built, clean_environment

_HERE = Path(__file__).parent


class Host:
    """A project's folder, or one `.ts` or `.py` file. It is read again for every command.

    `stock_sdk` gives a Python program the bridged provider's SDK in place of ours. `packages` is a
    `node_modules` or `site-packages` folder to take the SDK from.
    """

    def __init__(
        self, program: Path, stock_sdk: bool = False, packages: Path | None = None
    ) -> None:
        self.project: str | None = None
        if program.is_dir():
            project = yaml.safe_load((program / "Pulumi.yaml").read_text())
            self.project = project["name"]
            program = next(p for p in (program / "index.ts", program / "__main__.py") if p.exists())
        self.runtime = "python" if program.suffix == ".py" else "nodejs"
        self._environment = clean_environment()
        if self.runtime == "python":
            default = (
                (TOOLS / "stock-sdk", "tools") if stock_sdk else (SDK / "site-packages", "sdk")
            )
            self._environment["PYTHONPATH"] = str(packages or built(*default))
            self._command = [sys.executable, str(_HERE / "python_host.py"), str(program)]
        else:
            ours = packages or built(SDK / "node_modules", "sdk")
            folders = [str(ours), str(built(TOOLS / "node" / "node_modules", "tools"))]
            self._environment["NODE_PATH"] = os.pathsep.join(folders)
            self._command = ["node", str(_HERE / "node_host.cjs"), str(program)]
        self._process: subprocess.Popen[str] | None = None
        self._address = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()

    def address(self) -> str:
        if not self._process:
            self._process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.PIPE,  # the host leaves when this closes
                stdout=subprocess.PIPE,
                text=True,
            )
            assert self._process.stdout
            self._address = self._process.stdout.readline().strip()
        assert self._address, f"{self._command} did not start"
        return self._address
