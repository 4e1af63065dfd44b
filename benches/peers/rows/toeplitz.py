"""an n x n Toeplitz matrix, prepared beforehand, times a vector"""

from collections.abc import Iterator

from harness import Target, Workload, bench, rust_peer

TARGET = Target(mean=2, each=1)
SIZES = [64, 256, 1000, 1024, 4096, 5000, 65536, 2**20]
LARGEST_DENSE = 256


def workloads(threads: int) -> Iterator[Workload]:
    """A dense product is only a contender while the matrix fits in the cache."""
    for n in SIZES:
        peers = {"realfft": rust_peer(f"toeplitz {n}")}
        if n <= LARGEST_DENSE:
            peers |= {
                f"{crate} GEMV": rust_peer(f"gemm {crate} {n} 1 {n}") for crate in ("faer", "gemm")
            }
        yield Workload(str(n), bench(f"toeplitz {n}", threads), peers)
