"""the full convolution of 2^20 samples with a filter"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import InProcess, Target, Workload, bench, random
from scipy import fft, signal

TARGET = Target(each=4)
SAMPLES = 2**20
TAPS = [7, 63, 511, 4095]


def workloads(threads: int) -> Iterator[Workload]:
    samples = random(SAMPLES)
    with fft.set_workers(threads):
        for taps in TAPS:
            peers = {
                "NumPy": InProcess(partial(np.convolve, samples, random(taps))),
                "oaconvolve": InProcess(partial(signal.oaconvolve, samples, random(taps))),
            }
            yield Workload(f"{taps} taps", bench(f"fir {SAMPLES} {taps}", threads), peers)
