"""the TFLite models in CONVLANE_MODELS, such as MLPerf Tiny's, on one input"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from harness import InProcess, Target, Workload, bench

TARGET = Target(mean=1.3, each=1)


def workloads(threads: int) -> Iterator[Workload]:
    """LiteRT has its default XNNPACK kernels, and its input is set beforehand."""
    if "CONVLANE_MODELS" not in os.environ:
        print("not run: set CONVLANE_MODELS to a folder of .tflite files")
        return
    for path in sorted(Path(os.environ["CONVLANE_MODELS"]).glob("*.tflite")):
        peer = Interpreter(str(path), num_threads=threads)
        peer.allocate_tensors()
        [source] = peer.get_input_details()
        sample = np.random.default_rng(0).integers(-128, 128, source["shape"])
        peer.set_tensor(source["index"], sample.astype(source["dtype"]))
        yield Workload(
            path.stem, bench(f"model {path}", threads), {"LiteRT": InProcess(peer.invoke)}
        )
