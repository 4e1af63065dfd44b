"""ten convolution layers (input * weights /stride), planned and packed beforehand"""

from collections.abc import Iterator

from harness import Target, Workload, bench

from rows._layers import TEN, peers

TARGET = Target(mean=2, each=1)


def workloads(threads: int) -> Iterator[Workload]:
    for layer in TEN:
        yield Workload(
            layer.name, bench(layer.form, threads), peers(layer, threads), flops=layer.flops
        )
