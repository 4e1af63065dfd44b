"""the same products beside SciPy, which cannot prepare the matrix"""

from collections.abc import Iterator
from functools import partial

from harness import InProcess, Target, Workload, bench, random
from scipy.linalg import matmul_toeplitz

from rows.toeplitz import SIZES

TARGET = Target(each=10)


def workloads(threads: int) -> Iterator[Workload]:
    for n in SIZES:
        column, row, x = random(3, n)
        product = partial(matmul_toeplitz, (column, row), x, workers=threads)
        yield Workload(str(n), bench(f"toeplitz {n}", threads), {"SciPy": InProcess(product)})
