"""Times convlane beside its peers, and prints a Markdown table for each row of targets."""

import argparse
import importlib
import math
import os
import re
import statistics
from collections.abc import Iterable
from pathlib import Path

from harness import InProcess, Target, Workload, convlane
from threadpoolctl import threadpool_limits

ROWS = sorted(path.stem for path in (Path(__file__).parent / "rows").glob("[a-z]*.py"))
OURS = "convlane"
OVERHEAD_SHOWS_BELOW_SECONDS = 50e-6


def race(workload: Workload, turns: int) -> dict[str, float]:
    """The best seconds of each contender, taking turns so that a busy spell hits them alike."""
    timers = {OURS: workload.ours, **workload.peers}
    best = dict.fromkeys(timers, math.inf)
    for _ in range(turns):
        for name, timer in timers.items():
            best[name] = min(best[name], timer())
    return best


def duration(seconds: float) -> str:
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
    scale, unit = next((unit for unit in units if seconds >= 0.9995 * unit[0]), (1e-9, "ns"))
    return f"{seconds / scale:.3g} {unit}"


def verdict(speedup: float, target: float | None) -> str:
    return "" if target is None else f"{target:g}x {'met' if speedup >= target else 'MISSED'}"


def print_line(name: str, cells: Iterable[str]) -> None:
    print(f"| {name:<24} |", *(f"{cell:>14} |" for cell in cells), flush=True)


def print_table(workloads: Iterable[Workload], target: Target, turns: int) -> None:
    names: list[str] = []
    speedups = []
    starred = False
    for workload in workloads:
        seconds = race(workload, turns)
        if names != list(seconds):
            names = list(seconds)
            print()
            print_line("workload", [*names, "our GFLOP/s", "speed-up", "target"])
            print_line("-" * 24, ["-" * 13 + ":"] * (len(names) + 3))
        speedup = min(seconds[peer] for peer in workload.peers) / seconds[OURS]
        speedups.append(speedup)
        cells = []
        for name, time in seconds.items():
            star = (
                isinstance(workload.peers.get(name), InProcess)
                and time < OVERHEAD_SHOWS_BELOW_SECONDS
            )
            starred |= star
            cells.append(duration(time) + "*" * star)
        rate = f"{workload.flops / seconds[OURS] / 1e9:.1f}" if workload.flops else ""
        print_line(
            workload.name,
            [*cells, rate, f"{speedup:.2f}x", verdict(speedup, workload.target or target.each)],
        )
    if speedups:
        mean = statistics.geometric_mean(speedups)
        print_line(
            "geometric mean", [*[""] * (len(names) + 1), f"{mean:.2f}x", verdict(mean, target.mean)]
        )
    if starred:
        print("\n\\* includes Python's call overhead")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/peers/run", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)} (default: all)"
    )
    parser.add_argument(
        "--threads", type=int, default=1, help="threads for every contender (default: 1)"
    )
    parser.add_argument(
        "--turns", type=int, default=3, help="turns for every contender (default: 3)"
    )
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="time only the workloads with such a name"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(
            f"no row is called {', '.join(sorted(unknown))}; choose from {', '.join(ROWS)}"
        )

    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    [machine] = convlane("cpu")
    print(f"{machine['cpu']}, backend {machine['backend']}, threads: {arguments.threads}")
    for name in arguments.rows or ROWS:
        row = importlib.import_module(f"rows.{name}")
        print(f"\n## {name}: {row.__doc__}")
        workloads = (
            each
            for each in row.workloads(arguments.threads)
            if re.search(arguments.only, each.name)
        )
        with threadpool_limits(arguments.threads):
            print_table(workloads, row.TARGET, arguments.turns)


if __name__ == "__main__":
    main()
