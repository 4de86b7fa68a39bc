import socket
import subprocess
from dataclasses import dataclass

import pytest

from harness.checkout import PROVIDER, built, clean_environment


@dataclass
class Visit:
    status: int
    output: str
    errors: str
    report: str

    def lines(self, level):
        found = (line.split(None, 1) for line in self.output.splitlines() if line.startswith(" "))
        return [text for label, text in found if label == level]


@pytest.fixture
def closed_port():
    """Bound, so that nothing else takes it, and not listening."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.fixture
def doctor(lab, tmp_path, closed_port):
    """Runs `doctor`. The lab's hosts are at its own port, unless `ports` gives another by id."""

    def run(*arguments, ports=None, meanwhile=lambda _: None, **variables):
        for host in lab.all("HostSystem"):
            port = (ports or {}).get(host._moId, int(lab.address.split(":")[1]))
            lab.property_rule(
                "rewrite", "summary.config.name", object=host._moId, value="127.0.0.1"
            )
            lab.property_rule("rewrite", "summary.config.port", object=host._moId, value=port)
        # Any other address would go to this proxy, and so be neither resolved nor dialled.
        fence = {"HTTPS_PROXY": f"http://127.0.0.1:{closed_port}", "NO_PROXY": "127.0.0.1"}
        report = tmp_path / "report.txt"
        lab.mark()
        with subprocess.Popen(
            [built(PROVIDER, "build"), "doctor", "--report", report, *arguments],
            env=clean_environment() | lab.env | fence | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                meanwhile(process)
                output, errors = process.communicate(timeout=120)
            finally:
                process.kill()
        assert lab.mutations() == []
        assert not [name for name in lab.requests().names if name.endswith("_Task")]
        assert lab.sessions() == []
        assert lab.password not in output + errors
        text = report.read_text() if report.exists() else ""
        return Visit(process.returncode, output, errors, text)

    return run
