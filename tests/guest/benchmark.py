"""Compares Copy with winrmcp and scp, against the test guests. `make bench-guest` runs it."""

import argparse
import base64
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from guests import SshGuest, WinRmGuest, programs
from harness import Archive, Asset, Engine

MEMORY_LIMIT_MIB = 32


@dataclass
class Case:
    name: str
    guest: SshGuest | WinRmGuest
    source: Path
    rival_name: str
    rival: Callable[[Path], None]
    """Copies the source to this path."""
    wanted_ratio: float
    rival_runs: int | None = None


def small_files(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        (folder / f"file{number}.dat").write_bytes(os.urandom(1024))
    return folder


def large_file(path: Path, mib: int) -> Path:
    with path.open("wb") as file:
        for _ in range(mib):
            file.write(os.urandom(1 << 20))
    return path


def for_linux(line: str) -> str:
    """winrmcp's commands with Linux paths. They do the same work."""
    program, flag, encoded = line.partition("-EncodedCommand ")
    if not flag:
        return "/bin/" + line.replace("%TEMP%\\", "$TEMP/")
    script = base64.b64decode(encoded).decode("utf-16-le").replace("\\", "/")
    return program + flag + base64.b64encode(script.encode("utf-16-le")).decode()


def winrm_case(root: Path, count: int) -> Iterator[Case]:
    source = small_files(root / "winrm-source", count)
    with WinRmGuest(root / "winrm") as guest, WinRmGuest(root / "basic") as basic:
        # winrmcp cannot seal its messages.
        basic.schemes = ["Basic"]
        basic.shells.translate = for_linux
        basic.environment["TEMP"] = basic.environment["TMPDIR"]

        def winrmcp(target: Path) -> None:
            login = ["-user", "Administrator", "-pass", basic.connection()["password"]]
            command = [str(programs.debian("usr/bin/winrmcp")), f"-addr=127.0.0.1:{basic.port}"]
            subprocess.run([*command, *login, source, target], check=True, env={})

        yield Case(f"{count} files of 1 KiB, WinRM", guest, source, "winrmcp", winrmcp, 50, 1)


def ssh_cases(root: Path, count: int, mib: int) -> Iterator[Case]:
    with SshGuest(root / "ssh", relay=False) as guest:
        known_hosts = root / "known_hosts"
        known_hosts.write_text(f"[127.0.0.1]:{guest.port} {guest.host_keys['ed25519']}\n")
        options = ["-F", os.devnull, f"-i{guest.root}/id", f"-oPort={guest.port}"]
        options += [f"-oUserKnownHostsFile={known_hosts}", "-oIdentityAgent=none"]
        login = f"{guest.connection()['user']}@127.0.0.1"
        tree, large = small_files(root / "tree", count), large_file(root / "large", mib)

        def scp_tree(target: Path) -> None:
            subprocess.run(["scp", "-qr", *options, tree, f"{login}:{target}"], check=True)

        def scp_and_hash(target: Path) -> None:
            subprocess.run(["scp", "-q", *options, large, f"{login}:{target}"], check=True)
            subprocess.check_output(["ssh", *options, login, "sha256sum", target])

        yield Case(f"{count} files of 1 KiB, SSH", guest, tree, "scp -r", scp_tree, 2)
        yield Case(f"{mib} MiB, SSH", guest, large, "scp, then sha256sum", scp_and_hash, 1)


def timed(case: Case, copy: Callable[[Path], None]) -> float:
    """Seconds for one copy, which must turn out right."""
    target = case.guest.home / "target"
    os.sync()
    start = time.perf_counter()
    copy(target)
    seconds = time.perf_counter() - start
    subprocess.run(["diff", "-rq", case.source, target], check=True)
    shutil.rmtree(target) if target.is_dir() else target.unlink()
    return seconds


def measure(case: Case, runs: int) -> bool:
    kind = Archive if case.source.is_dir() else Asset
    inputs = {
        "connection": case.guest.connection(),
        "source": kind(path=str(case.source), hash="-"),
    }
    peaks = []
    with Engine({}) as engine, engine.shared(), engine.provider() as plugin:

        def copy(target: Path) -> None:
            engine.create("vsphere:guest/copy:Copy", inputs | {"remotePath": str(target)})
            status = Path(f"/proc/{plugin.process.pid}/status").read_text()
            peaks.append(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024)

        our_times, rival_times = [], []
        for run in range(runs):
            our_times.append(timed(case, copy))
            if run < (case.rival_runs or runs):
                rival_times.append(timed(case, case.rival))
    ours, theirs = statistics.median(our_times), statistics.median(rival_times)
    print(
        f"| {case.name} | {ours:.2f} s | {theirs:.2f} s (`{case.rival_name}`) "
        f"| {theirs / ours:.1f} | {case.wanted_ratio:g} | {max(peaks):.0f} MiB |",
        flush=True,
    )
    return theirs / ours >= case.wanted_ratio and max(peaks) < MEMORY_LIMIT_MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--winrm-files", type=int, default=100)
    parser.add_argument("--ssh-files", type=int, default=1000)
    parser.add_argument("--mib", type=int, default=1024)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    print("| Case | `Copy` | Other tool | Times as fast | Goal | Peak memory |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        groups = (
            winrm_case(root, options.winrm_files),
            ssh_cases(root, options.ssh_files, options.mib),
        )
        met = [measure(case, options.runs) for group in groups for case in group]
    if not all(met):
        raise SystemExit(f"a goal was missed: the speed above, or {MEMORY_LIMIT_MIB} MiB of memory")


if __name__ == "__main__":
    main()
