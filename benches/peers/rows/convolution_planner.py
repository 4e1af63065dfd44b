"""`auto` beside the fastest named algorithm on 50 random layers, of which 45 must be within 15%"""

import os
import random
from collections.abc import Iterator
from functools import cache, partial

from harness import Target, Workload, convlane

from rows._layers import Layer

TARGET = Target(each=0.87)
LAYERS = 50
FLOPS = range(2_000_000, 400_000_000)


def random_layer(rng: random.Random) -> Layer:
    def spread(most: int) -> int:
        return round(float(most ** rng.random()))

    taps, stride = (
        rng.choice([1, 2, 3, 3, 3, 3, 4, 5, 5, 7, 9, 11, 15]),
        rng.choice([1, 1, 1, 2, 2, 3]),
    )
    groups, inputs, outputs = rng.choice(
        [(1, spread(256), spread(256))] * 4
        + [(spread(256), 1, 1), (rng.randint(2, 8), spread(32), spread(32))]
    )
    batch, rows = rng.choice([1, 1, spread(64)]), taps + 3 + spread(250)
    if rng.random() < 0.15:
        signal = (batch, groups * inputs, 1, 1000 + spread(100_000))
        return Layer(signal, (groups * outputs, inputs, 1, 2 + spread(600)), stride)
    image = (batch, groups * inputs, rows, round(rows * rng.uniform(1, 1.5)))
    return Layer(image, (groups * outputs, inputs, taps, taps), stride, rng.choice([0, taps // 2]))


def workloads(threads: int) -> Iterator[Workload]:
    """CONVLANE_SEED draws other layers."""
    rng = random.Random(os.environ.get("CONVLANE_SEED", "1"))
    candidates = iter(partial(random_layer, rng), None)
    for _ in range(LAYERS):
        layer = next(layer for layer in candidates if layer.flops in FLOPS)
        yield compare(layer, threads)


def compare(layer: Layer, threads: int) -> Workload:
    """One run of `bench` times every algorithm in turns, so each of our turns serves both sides."""

    @cache
    def seconds() -> dict[str, float]:
        options = f"--algorithm all --threads {threads} --seconds 0.02"
        rows = convlane("bench", *f"{layer.form} {options}".split())
        return {str(row["algorithm"]): float(row["seconds"]) for row in rows}

    def auto() -> float:
        seconds.cache_clear()
        return min(time for name, time in seconds().items() if "auto" in name)

    def named() -> float:
        return min(time for name, time in seconds().items() if "auto" not in name)

    return Workload(layer.name, auto, {"fastest named": named}, flops=layer.flops)
