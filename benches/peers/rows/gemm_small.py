"""matrix products with sides up to 16 (m x n x k)"""

from collections.abc import Iterator

from harness import Target, Workload

from rows._products import product

TARGET = Target(mean=2)
SHAPES = [
    (4, 4, 4),
    (8, 8, 8),
    (16, 16, 16),
    (3, 5, 7),
    (7, 13, 5),
    (13, 9, 11),
    (15, 3, 16),
    (2, 16, 9),
]


def workloads(threads: int) -> Iterator[Workload]:
    return (product(shape, threads, openblas=False) for shape in SHAPES)
