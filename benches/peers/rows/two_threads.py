"""convlane on two threads, beside itself on one"""

from collections.abc import Iterator

from harness import Target, Workload, bench

TARGET = Target(each=1.7)
LARGE = [
    "gemm 1024x1024x1024",
    "gemm 2048x2048x2048",
    "gemm 3025x96x363",
    "toeplitz 1048576",
    "fir 1048576 511",
    "fir 1048576 4095",
    "filter 1024x1024 --kernel 9x9",
]
SMALL = [
    "gemm 16x16x16",
    "gemm 64x120x400",
    "gemm 256x256x256",
    "toeplitz 4096",
    "toeplitz 65536",
    "fir 65536 63",
    "filter 256x256",
]
NOT_SLOWED = 0.97


def workloads(threads: int) -> Iterator[Workload]:
    """The counts of threads are this row's subject, so it does not take them from `threads`."""
    for form in LARGE + SMALL:
        yield Workload(
            form,
            bench(form, 2),
            {"one thread": bench(form, 1)},
            NOT_SLOWED if form in SMALL else None,
        )
