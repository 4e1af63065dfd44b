"""What the rows of matrix products share."""

from functools import partial

import numpy as np
from harness import InProcess, Workload, bench, random, rust_peer

Shape = tuple[int, int, int]


def product(shape: Shape, threads: int, *, openblas: bool) -> Workload:
    """Row-major C = A B. The Rust peers are built without threads, so they run only against one."""
    m, n, k = shape
    crates = ["faer", "gemm", "matrixmultiply"] if threads == 1 else []
    peers = {crate: rust_peer(f"gemm {crate} {m} {n} {k}") for crate in crates}
    if openblas or not peers:
        peers["OpenBLAS"] = InProcess(
            partial(np.matmul, random(m, k), random(k, n), out=random(m, n))
        )
    name = f"{m}x{n}x{k}"
    return Workload(name, bench(f"gemm {name}", threads), peers, flops=2 * m * n * k)
