"""Compares the upload of a large OVA with curl's, to the same lab. `make bench-ova` runs it."""

import argparse
import hashlib
import os
import re
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from pyVmomi import vim

from harness import Engine, Lab
from harness.images import descriptor, disk

MEMORY_LIMIT_MIB = 32
WANTED_RATIO = 0.8


def generate(folder: Path, mib: int) -> tuple[Path, Path]:
    """An OVA with a SHA-256 manifest, and its disk by itself."""
    vmdk, archive, digest = folder / "disk.vmdk", folder / "large.ova", hashlib.sha256()
    piece = disk(1 << 20)
    with vmdk.open("wb") as file:
        for _ in range(mib):
            file.write(piece)
            digest.update(piece)
    (folder / "large.ovf").write_text(descriptor({vmdk.name: mib << 20}))
    (folder / "large.mf").write_text(f"SHA256({vmdk.name})= {digest.hexdigest()}\n")
    with tarfile.open(archive, "w") as tar:
        for name in ("large.ovf", "large.mf", vmdk.name):
            tar.add(folder / name, name)
    os.sync()
    return archive, vmdk


def with_provider(lab: Lab, archive: Path, name: str) -> tuple[float, float]:
    """The seconds that the whole creation takes, and the provider's peak memory in MiB."""
    program = {
        "name": name,
        "resourcePoolId": lab.pool_id,
        "datastoreId": lab.datastore_id,
        "powerState": "off",
        "ovfDeploy": {"localOvfPath": str(archive)},
    }
    with Engine(lab.config) as engine, engine.shared(), engine.provider() as plugin:
        start = time.perf_counter()
        engine.create("VirtualMachine", program)
        seconds = time.perf_counter() - start
        status = Path(f"/proc/{plugin.process.pid}/status").read_text()
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def with_curl(lab: Lab, vmdk: Path, name: str) -> float:
    """The seconds that the upload alone takes, under a lease that is already open."""
    pool, datastore = (
        lab.object("ResourcePool", lab.pool_id),
        lab.object("Datastore", lab.datastore_id),
    )
    wishes = vim.OvfManager.CreateImportSpecParams(entityName=name)
    text = vmdk.with_name("large.ovf").read_text()
    lease = pool.ImportVApp(
        lab.content.ovfManager.CreateImportSpec(text, pool, datastore, wishes).importSpec
    )
    url = next(device.url for device in lease.info.deviceUrl if device.disk).replace(
        "*", lab.address
    )
    command = [
        "curl",
        "--silent",
        "--show-error",
        "--fail",
        "--insecure",
        "--noproxy",
        "*",
        "--http1.1",
    ]
    command += [
        "--request",
        "POST",
        "--header",
        "Content-Type: application/x-vnd.vmware-streamVmdk",
    ]
    start = time.perf_counter()
    subprocess.run([*command, "--upload-file", vmdk, url], check=True)
    seconds = time.perf_counter() - start
    lease.Complete()
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=4096, help="the size of the disk")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Lab("-esxi") as lab:
        archive, vmdk = generate(Path(folder), options.mib)
        runs = [
            (*with_provider(lab, archive, f"ours-{run}"), with_curl(lab, vmdk, f"curl-{run}"))
            for run in range(options.runs)
        ]
        uploads = lab.transfers()["uploads"]
    arrived = {(upload["bytes"], upload["crc32"], upload["complete"]) for upload in uploads}
    assert len(uploads) == 2 * options.runs and len(arrived) == 1, uploads
    ours, memory, curl = zip(*runs, strict=True)
    rate, curl_rate = (options.mib / statistics.median(seconds) for seconds in (ours, curl))
    print(f"{options.mib} MiB, median of {options.runs} runs")
    print(
        f"provider  {rate:6.0f} MiB/s  {rate / curl_rate:.0%} of curl's (goal {WANTED_RATIO:.0%})"
    )
    print(f"curl      {curl_rate:6.0f} MiB/s")
    print(f"memory    {max(memory):6.1f} MiB at its peak (wanted: under {MEMORY_LIMIT_MIB})")
    return int(rate < WANTED_RATIO * curl_rate or max(memory) >= MEMORY_LIMIT_MIB)


if __name__ == "__main__":
    sys.exit(main())
