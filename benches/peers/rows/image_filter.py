"""filters of a 1024 x 1024 f32 image, with a border of zeros"""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
from harness import InProcess, Target, Workload, bench, random

TARGET = Target(mean=2.5, each=1)
SIDE = 1024


def workloads(threads: int) -> Iterator[Workload]:
    cv2.setNumThreads(threads)
    image, output, zeros = random(SIDE, SIDE), random(SIDE, SIDE), cv2.BORDER_CONSTANT
    calls: dict[str, Callable[..., object]] = {
        f"{side}x{side}": partial(cv2.filter2D, image, -1, random(side, side)) for side in (3, 5, 9)
    }
    calls["gaussian:1"] = partial(cv2.GaussianBlur, image, (9, 9), 1)
    calls["sobel-x"] = partial(cv2.Sobel, image, -1, 1, 0)
    for kernel, call in calls.items():
        peers = {"OpenCV": InProcess(partial(call, dst=output, borderType=zeros))}
        yield Workload(kernel, bench(f"filter {SIDE}x{SIDE} --kernel {kernel}", threads), peers)
