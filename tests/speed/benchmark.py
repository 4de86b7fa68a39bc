"""Measures the provider under the real CLI: see docs/performance.md. `make bench` runs it."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.json_format import MessageToJson

from harness import ROOT, Lab, Stack, from_state, schema
from harness.checkout import PROVIDER, VERSION, built
from harness.values import encode
from speed.workload import (
    CROWD,
    LATENCY,
    LOOKUP_TARGET,
    PARALLEL,
    REQUEST_TARGETS,
    STACK_SIZE,
    lookups,
    program,
)

METER = ROOT / "target" / "bench" / "meter"
IDLE = ROOT / "target" / "bench" / "idle"
MIB = 1 << 20
COMMANDS = ("up", "refresh", "preview", "destroy")
READING = ("refresh", "preview")

MEMORY_TARGET_MIB = 32
IDLE_RATIOS = {"up": 1.25, "refresh": 1.2, "preview": 1.2}
# A clone's round trips, which follow one another, and the boot of the lab's guest.
CREATION_DELAY = "400ms"
ESTATE_SIZE = 200
CPU_SHARES = {"up": 20, "refresh": 20, "preview": 20, "destroy": 10}
# What pulumi-vsphere 4.17.0 used on another machine. It serves where that provider is not at hand.
RECORDED_BRIDGED_CPU = {"up": 13.4, "refresh": 9.0, "preview": 5.4, "destroy": 1.8}


@dataclass
class Cost:
    """Of one command. CPU is the sum over the provider's processes, and memory the largest peak."""

    methods: Counter[str]
    received_kib: float
    connections: int
    cpu_seconds: float
    peak_mib: float
    wall_seconds: float

    @property
    def requests(self) -> int:
        return self.methods.total()


Costs = dict[str, list[Cost]]


class Bench:
    """A stack on a lab of its own, whose provider runs under the meter."""

    def __init__(self, lab: Lab, stack: Stack, folder: Path) -> None:
        self.lab, self.stack, self.log = lab, stack, folder / "meter.log"
        (folder / PROVIDER.name).symlink_to(built(METER, "bench"))
        (folder / "schema.json").write_text(json.dumps(schema(), separators=(",", ":")))
        stack.provider_dir, stack.logs_events = folder, False
        stack.env |= {
            "METER_LOG": str(self.log),
            "IDLE_SCHEMA": str(folder / "schema.json"),
            "IDLE_VERSION": VERSION,
            "IDLE_OUTPUTS": str(folder / "outputs.json"),
        }

    def keep_outputs_for_idle(self) -> None:
        vm = self.stack.export()["deployment"]["resources"][-1]
        outputs = MessageToJson(encode(from_state(vm["outputs"])))
        Path(self.stack.env["IDLE_OUTPUTS"]).write_text(outputs)

    def measure(self, provider: Path, command: str, parallel: int = PARALLEL) -> Cost:
        self.stack.env["METER_PROVIDER"] = str(provider)
        self.log.write_text("")
        self.lab.control("DELETE", "/requests")
        # The bridged provider's first refresh changes its own state.
        is_checked = command in READING and provider in (PROVIDER, IDLE)
        flags = [f"--parallel={parallel}", *["--expect-no-changes"] * is_checked]
        running = self.stack.start(command, *flags)
        start = time.perf_counter()
        running.process.wait()  # with a timeout it would poll, and round the time up
        wall = time.perf_counter() - start
        running.wait()

        lines = [line.split() for line in self.log.read_text().splitlines()]
        ended = [line for line in lines if line[0] == "ended"]
        assert len(lines) == 2 * len(ended) > 0, f"{provider} was killed before it could be metered"
        requests = self.lab.requests()
        return Cost(
            Counter(requests.names),
            requests.received_bytes / 1024,
            requests.connections,
            sum(float(line[1]) for line in ended),
            max(int(line[2]) for line in ended) / MIB,
            wall,
        )


@contextmanager
def bench(size: int, *lab_flags: str) -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Lab(*LATENCY, *lab_flags, check_wire=False, check_rest=False) as lab,
        Stack(Path(folder), lab.env) as stack,
    ):
        yield Bench(lab, stack.use(program(lab, size)), Path(folder))


def life(on: Bench, provider: Path, costs: Costs, idle: Costs | None = None) -> None:
    """From `up` to `destroy`. The idle provider takes turns with it, to meet the same load."""
    for command in COMMANDS:
        if command == "destroy" and idle is not None:
            on.keep_outputs_for_idle()
        for _ in range(3 if idle is not None and command in READING else 1):
            costs.setdefault(command, []).append(on.measure(provider, command))
            if idle is not None and command in READING:
                idle.setdefault(command, []).append(on.measure(IDLE, command))
    if idle is not None:
        idle.setdefault("up", []).append(on.measure(IDLE, "up"))


def median(costs: Costs, command: str, figure: str) -> float:
    return float(statistics.median(getattr(cost, figure) for cost in costs[command]))


def show(title: str, costs: Costs, by_method: bool = False) -> None:
    print(f"\n{title:<34}" + "".join(f"{command:>10}" for command in COMMANDS))
    for label, figure, digits in (
        ("requests", "requests", 0),
        ("KiB received", "received_kib", 0),
        ("connections", "connections", 0),
        ("provider CPU seconds", "cpu_seconds", 2),
        ("provider peak MiB", "peak_mib", 1),
        ("wall seconds", "wall_seconds", 2),
    ):
        cells = (f"{median(costs, c, figure):.{digits}f}" if c in costs else "" for c in COMMANDS)
        print(f"  {label:<32}" + "".join(f"{cell:>10}" for cell in cells), flush=True)
    methods = sum((runs[0].methods for runs in costs.values()), Counter[str]())
    for method, _ in methods.most_common() if by_method else ():
        print(f"    {method:<30}" + "".join(f"{costs[c][0].methods[method]:>10}" for c in COMMANDS))


def judge(what: str, value: float, limit: float) -> None:
    verdict = "met" if value <= limit else "MISSED"
    print(f"  {what:<52}{round(value, 2):>8g}  at most {round(limit, 2):<6g} {verdict}", flush=True)


def start_milliseconds() -> float:
    start = time.perf_counter()
    with subprocess.Popen([PROVIDER], stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline().strip().isdigit()
        elapsed = time.perf_counter() - start
        process.kill()
    return elapsed * 1000


def plugin() -> None:
    print(f"\n{PROVIDER}")
    starts = [start_milliseconds() for _ in range(51)]
    judge("milliseconds until it prints its port", statistics.median(starts), 10)
    judge("size in MiB", PROVIDER.stat().st_size / MIB, 32)


def headline(repeats: int) -> None:
    ours: Costs = {}
    idle: Costs = {}
    sleeping: Costs = {}
    bridged: Costs = {}
    folder = os.environ.get("BRIDGED_PROVIDER_DIR")
    # In turns, because a shared machine's speed drifts.
    for _ in range(repeats):
        with bench(STACK_SIZE) as on:
            life(on, PROVIDER, ours, idle)
            outputs = Path(on.stack.env["IDLE_OUTPUTS"]).read_text()
        with bench(STACK_SIZE) as on:
            Path(on.stack.env["IDLE_OUTPUTS"]).write_text(outputs)
            on.stack.env["IDLE_CREATE_DELAY"] = CREATION_DELAY
            sleeping.setdefault("up", []).append(on.measure(IDLE, "up"))
        if folder:
            with bench(STACK_SIZE) as on:
                life(on, Path(folder).resolve() / PROVIDER.name, bridged)
    show(f"{STACK_SIZE} VMs", ours, by_method=True)
    show("A provider that does nothing", idle)
    show(f"One that sleeps {CREATION_DELAY} to create", sleeping)
    if bridged:
        show("The bridged provider", bridged)

    print(
        "\nTargets"
        + ("" if bridged else " (no BRIDGED_PROVIDER_DIR: CPU against recorded figures)")
    )
    for command in COMMANDS:
        theirs = (
            median(bridged, command, "cpu_seconds") if bridged else RECORDED_BRIDGED_CPU[command]
        )
        judge(f"{command}: requests", median(ours, command, "requests"), REQUEST_TARGETS[command])
        judge(f"{command}: CPU", median(ours, command, "cpu_seconds"), theirs / CPU_SHARES[command])
        judge(f"{command}: memory", median(ours, command, "peak_mib"), MEMORY_TARGET_MIB)
        if limit := IDLE_RATIOS.get(command):
            ratio = median(ours, command, "wall_seconds") / median(idle, command, "wall_seconds")
            judge(f"{command}: time, in idle providers", ratio, limit)


def large_stacks(sizes: list[int], repeats: int) -> None:
    small: Costs = {}
    large: Costs = {}
    for count, costs in [(sizes[0], small), (sizes[1], large)] * repeats:
        with bench(count) as on:
            # The CLI would otherwise write the whole state after every step.
            on.stack.env["PULUMI_SKIP_CHECKPOINTS"] = "true"
            life(on, PROVIDER, costs)
    show(f"{sizes[0]} VMs, no checkpoints", small)
    show(f"{sizes[1]} VMs, no checkpoints", large)
    for command in COMMANDS:
        for figure in ("requests", "cpu_seconds"):
            if before := median(small, command, figure):
                growth = median(large, command, figure) / before
                judge(f"{command}: growth of {figure}", growth, 1.1 * sizes[1] / sizes[0])
        judge(f"{command}: memory", median(large, command, "peak_mib"), 64)


def shared_lookups() -> None:
    folder = os.environ.get("BRIDGED_PROVIDER_DIR")
    for others in (0, 2000):
        print(f"\n250 lookups of 5 things, among {others} other VMs")
        with bench(0, "-extra-vms", str(others)) as on:
            calls = [{"function": name, "arguments": it} for name, it in lookups(on.lab)] * 50
            variables = {f"v{n}": {"fn::invoke": call} for n, call in enumerate(calls)}
            on.stack.use({"variables": variables})
            # getDatacenter lists them once, and a server gives 100 objects at a time.
            judge("requests", on.measure(PROVIDER, "up").requests, LOOKUP_TARGET + others // 100)
            if folder and not others:
                cost = on.measure(Path(folder).resolve() / PROVIDER.name, "up")
                print(f"  the bridged provider sends {cost.requests}")


def slow_estate(scale: int) -> None:
    """libfaketime gives the provider the fast clock too, which scales its pauses and deadlines."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    assert library, "this part needs libfaketime, which Debian and Ubuntu have under that name"
    with bench(ESTATE_SIZE, "-estate", str(scale), "-latency", f"{20 / scale}ms") as on:
        on.stack.env |= {"PULUMI_SKIP_CHECKPOINTS": "true", "FAKETIME": f"+0 x{scale}"}
        on.stack.env["METER_PRELOAD"] = str(library)
        cost = on.measure(PROVIDER, "up", parallel=ESTATE_SIZE)
        queued = on.lab.control("GET", "/estate")["longestQueued"]
    seconds = cost.wall_seconds * scale
    print(f"\n{ESTATE_SIZE} VMs on a slow estate: {seconds / 60:.0f} simulated minutes")
    print(f"  the last clone was queued for {queued / 60:.0f}; {dict(cost.methods.most_common(9))}")
    judge("requests for each simulated second", cost.requests / seconds, 2)


def main() -> None:
    parts = ["plugin", "stack", "crowd", "lookups", "estate", "large"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=3, help="of each stack's life")
    parser.add_argument("--large", type=int, nargs=2, default=[500, 2000], help="two stack sizes")
    parser.add_argument("--scale", type=int, default=20, help="the speed of the estate's clock")
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    if "plugin" in options.only:
        plugin()
    if "stack" in options.only:
        headline(options.repeats)
    if "crowd" in options.only:
        crowded: Costs = {}
        with bench(STACK_SIZE, *CROWD) as on:
            for _ in range(options.repeats):
                life(on, PROVIDER, crowded)
        show(f"{STACK_SIZE} among 5,000 VMs, 2,000 tags", crowded)
    if "lookups" in options.only:
        shared_lookups()
    if "estate" in options.only:
        slow_estate(options.scale)
    if "large" in options.only:
        large_stacks(options.large, options.repeats)


if __name__ == "__main__":
    main()
