"""the input (dx) and weight (dw) gradients of the ten layers, planning and packing included"""

from collections.abc import Iterator

from harness import Target, Workload, bench

from rows._layers import TEN, pytorch

TARGET = Target()


def workloads(threads: int) -> Iterator[Workload]:
    for short, what in [("dx", "input-gradient"), ("dw", "weight-gradient")]:
        for layer in TEN:
            ours = bench(f"{layer.form} --pass {what}", threads)
            peer = {"PyTorch": pytorch(layer, threads, what)}
            yield Workload(f"{short} {layer.name}", ours, peer, flops=layer.flops)
