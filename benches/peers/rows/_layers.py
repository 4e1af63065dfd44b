"""What the rows of convolutions share: a layer, and its forward pass in each peer."""

from dataclasses import dataclass
from functools import partial

import onnxruntime
import openvino
import torch
from harness import InProcess, Timer, random
from onnx import TensorProto, helper, numpy_helper

Shape = tuple[int, int, int, int]


@dataclass(frozen=True)
class Layer:
    input: Shape
    weights: Shape
    stride: int = 1
    padding: int = 0

    @property
    def groups(self) -> int:
        return self.input[1] // self.weights[1]

    @property
    def output(self) -> Shape:
        rows, cols = (
            (side + 2 * self.padding - taps) // self.stride + 1
            for side, taps in zip(self.input[2:], self.weights[2:], strict=True)
        )
        return (self.input[0], self.weights[0], rows, cols)

    @property
    def flops(self) -> int:
        (images, channels, rows, cols), (_, inputs, height, width) = self.output, self.weights
        return 2 * images * channels * rows * cols * inputs * height * width

    @property
    def name(self) -> str:
        return f"{joined(self.input)} * {joined(self.weights)} /{self.stride}"

    @property
    def form(self) -> str:
        """The arguments of `convlane bench`."""
        return (
            f"conv --input {joined(self.input)} --kernel {joined(self.weights)}"
            f" --stride {self.stride} --padding {self.padding} --groups {self.groups}"
        )


def joined(shape: Shape) -> str:
    return "x".join(map(str, shape))


def fastest(*timers: Timer) -> Timer:
    return lambda: min(timer() for timer in timers)


def peers(layer: Layer, threads: int) -> dict[str, Timer]:
    """Each peer, planned beforehand, from a plain NCHW buffer to another."""
    x, y, weights = random(*layer.input), random(*layer.output), random(*layer.weights)
    node = helper.make_node(
        "Conv",
        ["x", "w"],
        ["y"],
        strides=[layer.stride] * 2,
        pads=[layer.padding] * 4,
        group=layer.groups,
    )
    graph = helper.make_graph(
        [node],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, layer.input)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, layer.output)],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_output("y", onnxruntime.OrtValue.ortvalue_from_numpy(y))

    core = openvino.Core()
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": 1,
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(
        core.read_model(model.SerializeToString()), "CPU", settings
    ).create_infer_request()
    request.set_output_tensor(openvino.Tensor(y, shared_memory=True))

    return {
        "PyTorch": pytorch(layer, threads, "forward"),
        "ONNX Runtime": InProcess(partial(session.run_with_iobinding, binding)),
        "OpenVINO": InProcess(partial(request.infer, [x], share_inputs=True, share_outputs=True)),
    }


def pytorch(layer: Layer, threads: int, what: str) -> Timer:
    """A pass as `--pass` names it, in the faster of NCHW and channels-last."""
    torch.set_num_threads(threads)
    geometry = {"stride": layer.stride, "padding": layer.padding, "groups": layer.groups}

    def timer(layout: torch.memory_format) -> Timer:
        x, w, dy = (
            torch.from_numpy(random(*shape)).contiguous(memory_format=layout)
            for shape in (layer.input, layer.weights, layer.output)
        )
        if what == "forward":
            return InProcess(partial(torch.conv2d, x, w, **geometry))
        wanted = [what == "input-gradient", what == "weight-gradient", False]
        sides = [[layer.stride] * 2, [layer.padding] * 2, [1, 1]]
        backward = torch.ops.aten.convolution_backward
        return InProcess(
            partial(backward, dy, x, w, None, *sides, False, [0, 0], layer.groups, wanted)
        )

    return fastest(timer(torch.contiguous_format), timer(torch.channels_last))


TEN = [
    Layer((64, 1, 28, 28), (6, 1, 5, 5), padding=2),
    Layer((64, 6, 14, 14), (16, 6, 5, 5)),
    Layer((1, 3, 227, 227), (96, 3, 11, 11), stride=4),
    Layer((1, 64, 56, 56), (64, 64, 3, 3), padding=1),
    Layer((1, 128, 28, 28), (128, 128, 3, 3), padding=1),
    Layer((1, 256, 14, 14), (256, 256, 3, 3), padding=1),
    Layer((1, 512, 7, 7), (512, 512, 3, 3), padding=1),
    Layer((1, 256, 56, 56), (64, 256, 1, 1)),
    Layer((1, 144, 56, 56), (144, 1, 3, 3), padding=1),
    Layer((1, 1, 1024, 1024), (1, 1, 3, 3), padding=1),
]
