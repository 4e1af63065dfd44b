"""What a row of the comparison is made of, and the ways to time a contender.

A row is a module in `rows/` with a `TARGET` and a generator `workloads(threads)`.
"""

import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
BUDGET_SECONDS = 0.05
BATCH_SECONDS = 200e-6

Timer = Callable[[], float]
"""Takes one turn, and returns the seconds of its fastest call."""


@dataclass(frozen=True)
class Workload:
    """One line of a table."""

    name: str
    ours: Timer
    peers: Mapping[str, Timer]
    target: float | None = None
    """The speed-up that this line must reach, if it differs from the row's `each`."""
    flops: float | None = None


@dataclass(frozen=True)
class Target:
    """The speed-ups over the best peer that a row must reach."""

    mean: float | None = None
    each: float | None = None


@dataclass(frozen=True)
class InProcess:
    """Times a Python call, by the method of `convlane bench`."""

    call: Callable[[], object]

    def __call__(self) -> float:
        self.call()
        calls = 1
        while (best := self._batch(calls)) < BATCH_SECONDS:
            calls *= 2
        end = time.perf_counter() + BUDGET_SECONDS - best
        while time.perf_counter() < end:
            best = min(best, self._batch(calls))
        return best / calls

    def _batch(self, calls: int) -> float:
        call, start = self.call, time.perf_counter()
        for _ in range(calls):
            call()
        return time.perf_counter() - start


def bench(arguments: str, threads: int) -> Timer:
    """Times `convlane bench ARGUMENTS`, on the backend in CONVLANE_BACKEND or else the best."""

    def turn() -> float:
        backend = os.environ.get("CONVLANE_BACKEND", "auto")
        options = f"--backend {backend} --threads {threads} --seconds {BUDGET_SECONDS}"
        return min(
            float(row["seconds"]) for row in convlane("bench", *f"{arguments} {options}".split())
        )

    return turn


def rust_peer(arguments: str) -> Timer:
    """Times a library through the crate in this folder."""
    return lambda: float(
        _output(_binary("convlane-peers", ROOT / "benches/peers"), *arguments.split())
    )


def convlane(*arguments: str) -> list[dict[str, str | float]]:
    """The objects that a command prints under `--json`."""
    return [
        json.loads(line)
        for line in _output(_binary("convlane", ROOT), *arguments, "--json").splitlines()
    ]


def random(*shape: int) -> NDArray[np.float32]:
    """Values in -1..1 that start on a cache line, as those of `convlane bench` do."""
    count = math.prod(shape)
    values = np.random.default_rng(shape).random(count + 16, dtype=np.float32) * np.float32(
        2
    ) - np.float32(1)
    start = -values.ctypes.data % 64 // values.itemsize
    return values[start : start + count].reshape(shape)


@cache
def _binary(name: str, crate: Path) -> str:
    """Builds a binary, unless CONVLANE_BIN or CONVLANE_PEERS_BIN names one that is built."""
    if built := os.environ.get(f"{name}_bin".replace("-", "_").upper()):
        return built
    build = ["cargo", "build", "--release", "--message-format=json-render-diagnostics"]
    messages = _output(*build, "--manifest-path", str(crate / "Cargo.toml")).splitlines()
    return str(next(filter(None, (json.loads(message).get("executable") for message in messages))))


def _output(*command: str) -> str:
    """What a command prints. Its remarks on standard error show only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout
