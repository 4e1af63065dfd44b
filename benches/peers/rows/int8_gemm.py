"""int8 matrix products, with B packed beforehand, beside our own in f32"""

from collections.abc import Iterator

from harness import Target, Workload, bench

TARGET = Target()


def workloads(threads: int) -> Iterator[Workload]:
    for shape, target in [("1024x1024x1024", 3), ("300x200x500", None)]:
        ours, floats = (bench(f"gemm {shape} {flag}", threads) for flag in ("--int8", ""))
        yield Workload(shape, ours, {"f32": floats}, target)
