"""large matrix products (m x n x k), packing included"""

from collections.abc import Iterator

from harness import Target, Workload

from rows._products import product

TARGET = Target(mean=1.05, each=0.97)
CUBES = [(side, side, side) for side in (32, 64, 256, 1024, 2048)]
SHAPES = [*CUBES, (1000, 25, 785), (3025, 96, 363), (64, 120, 400), (1, 1000, 512)]


def workloads(threads: int) -> Iterator[Workload]:
    return (product(shape, threads, openblas=True) for shape in SHAPES)
