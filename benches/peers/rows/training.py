"""an epoch of Fashion-MNIST at batch 64, shuffling included; vgg-small takes part of one"""

import gzip
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import Target, Timer, Workload, convlane
from numpy.typing import NDArray
from torch import nn

TARGET = Target(each=4)
DATA = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
MOST_SAMPLES = int(os.environ.get("FASHION_MNIST_SAMPLES", "60000"))
"""Lower it for a quicker, rougher run."""
BATCH, RATE, MOMENTUM = 64, 0.02, 0.9


def mlp() -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 25), nn.Sigmoid(), nn.Linear(25, 10))


def lenet5() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(inplace=True), nn.Linear(120, 84), nn.ReLU(inplace=True)),
        nn.Linear(84, 10),
    )


def vgg_small() -> nn.Sequential:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]

    return nn.Sequential(
        *(*block(1, 32), *block(32, 32), nn.MaxPool2d(2)),
        *(*block(32, 64), *block(64, 64), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(3136, 128), nn.ReLU(inplace=True), nn.Linear(128, 10)),
    )


def read(name: str, header: int) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress((DATA / name).read_bytes()), np.uint8, offset=header)


def pytorch(
    make: Callable[[], nn.Module], images: NDArray[np.uint8], labels: NDArray[np.uint8]
) -> Timer:
    """Channels-last with fused SGD, on images that are standardised beforehand."""
    x, y = torch.tensor(images).float(), torch.tensor(labels).long()
    x = (x - x.mean()) / x.std()
    model = make().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.SGD(model.parameters(), RATE, MOMENTUM, fused=True)

    def step(rows: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x.index_select(0, rows)), y.index_select(0, rows))
        torch.autograd.backward(loss)
        optimizer.step()

    def epoch() -> float:
        step(torch.arange(BATCH))
        start = time.perf_counter()
        for rows in torch.randperm(len(x)).tensor_split(list(range(BATCH, len(x), BATCH))):
            step(rows)
        return time.perf_counter() - start

    return epoch


def ours(name: str, data: Path, threads: int) -> float:
    """A first epoch, so it includes the warm-up that PyTorch's does not."""
    flags = f"--epochs 1 --batch-size {BATCH} --lr {RATE} --momentum {MOMENTUM} --test-share 0"
    command = f"train --model {name} --threads {threads} {flags}"
    [epoch] = convlane(*command.split(), "--data", str(data))
    return float(epoch["seconds"])


def workloads(threads: int) -> Iterator[Workload]:
    torch.set_num_threads(threads)
    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28)
    labels = read("train-labels-idx1-ubyte.gz", 8)
    models = [
        ("mlp", mlp, 60000, 4),
        ("lenet5", lenet5, 60000, 4),
        ("vgg-small", vgg_small, 1280, 2),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for name, make, samples, target in models:
            count, data = min(samples, MOST_SAMPLES), Path(folder) / f"{name}.npz"
            np.savez(data, x=images[:count], y=labels[:count])
            peers = {"PyTorch": pytorch(make, images[:count], labels[:count])}
            yield Workload(
                f"{name}, {count} images", partial(ours, name, data, threads), peers, target
            )
