"""Checks that convlane gives the exact bytes of LiteRT's reference kernels on some TFLite models.

Usage: compare.py FOLDER COMMAND... The command runs convlane, perhaps under an emulator. Each
model in the folder gets 100 inputs on each backend, and a classifier's logits are compared too.
CONVLANE_BACKEND names the only backend to compare.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

SAMPLES = 100


def forms(model: bytes) -> Iterator[tuple[str, bytes]]:
    """The model, and without a final softmax, which would hide most errors."""
    yield "output", model
    file = schema.ModelT.InitFromPackedBuf(model, 0)
    graph = file.subgraphs[0]
    code = file.operatorCodes[graph.operators[-1].opcodeIndex]
    if schema.BuiltinOperator.SOFTMAX in (code.builtinCode, code.deprecatedBuiltinCode):
        graph.outputs, file.signatureDefs = graph.operators.pop().inputs, None
        builder = flatbuffers.Builder()
        builder.Finish(file.Pack(builder), b"TFL3")
        yield "logits", bytes(builder.Output())


def smooth(shape: list[int]) -> NDArray[np.int8]:
    """Waves with some noise. Noise alone drives a classifier to a handful of outputs."""
    rng, samples = np.random.default_rng(0), []
    for _ in range(SAMPLES):
        phases = np.tensordot(rng.normal(0, 0.2, (3, len(shape))), np.indices(shape), 1)
        waves = sum(rng.uniform(0, 70) * np.sin(phase + rng.uniform(0, 7)) for phase in phases)
        samples.append(waves + rng.normal(rng.uniform(-60, 90), rng.uniform(0, 20), shape))
    return np.asarray(np.clip(samples, -128, 127), np.int8)


def reference(model: bytes) -> tuple[NDArray[np.int8], NDArray[Any]]:
    kernels = OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    [source], [result] = interpreter.get_input_details(), interpreter.get_output_details()
    inputs, outputs = smooth(list(source["shape"][1:])), []
    for sample in inputs:
        interpreter.set_tensor(source["index"], sample[None])
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(result["index"])[0])
    return inputs, np.stack(outputs)


def main(folder: Path, command: list[str], work: Path) -> None:
    backends = json.loads(subprocess.check_output([*command, "cpu", "--json"]))["available"]
    if only := os.environ.get("CONVLANE_BACKEND"):
        backends = [only]
    files = [work / name for name in ("model.tflite", "inputs.npy", "outputs.npy")]
    models = sorted(folder.glob("*.tflite")) or sys.exit(f"{folder} holds no TFLite model")
    for path in models:
        for name, model in forms(path.read_bytes()):
            inputs, expected = reference(model)
            files[0].write_bytes(model)
            np.save(files[1], inputs)
            for backend in backends:
                arguments = ["predict", *files[:2], "-o", files[2], "--backend", backend]
                subprocess.run([*command, *map(str, arguments)], check=True)
                blame = f"{path.name}, {name}, {backend}"
                np.testing.assert_array_equal(np.load(files[2]), expected, blame, strict=True)
            distinct = len(np.unique(expected, axis=0))
            print(f"{path.name}: exact {name} ({distinct} distinct) on {' '.join(backends)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), sys.argv[2:], Path(temporary))
