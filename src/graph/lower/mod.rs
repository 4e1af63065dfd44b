//! Checks each node against its values, and turns it into kernel calls on numbered buffers.

mod arithmetic;
mod movement;
mod products;

use super::program::{Kernel, Step};
use super::{Graph, Kind, Node, Op, Value};
use crate::{Activation, Backend, Error, Result};
use convlane_kernels::int8::Output;

/// The calls, and the value that each buffer holds. The first buffers are the graph's values.
pub(super) struct Lowered {
    pub steps: Vec<Step<usize>>,
    /// The size of each buffer.
    pub bytes: Vec<usize>,
    /// For each value, the buffer that holds it: a reshaped value shares its source's.
    pub buffers: Vec<usize>,
}

/// One node on its way to calls.
struct Lowering<'a> {
    backend: Backend,
    index: usize,
    node: &'a Node,
    inputs: Vec<&'a Value>,
    output: &'a Value,
    done: &'a mut Lowered,
}

pub(super) fn steps(graph: &Graph, backend: Backend) -> Result<Lowered> {
    let (values, bytes) = (graph.values(), graph.values().iter().map(Value::bytes).collect());
    let mut done = Lowered { steps: Vec::new(), bytes, buffers: (0..values.len()).collect() };
    for (index, node) in graph.nodes().iter().enumerate() {
        let inputs = node.inputs.iter().map(|&value| &values[value]).collect();
        let output = &values[node.output];
        Lowering { backend, index, node, inputs, output, done: &mut done }.lower().map_err(
            |cause| match cause {
                Error::OutOfMemory { .. } => cause,
                _ => Error::Invalid(format!("operator {index} ({}): {cause}", node.op.name())),
            },
        )?;
    }
    Ok(done)
}

fn require(condition: bool, complaint: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::invalid(complaint)) }
}

impl Lowering<'_> {
    fn lower(self) -> Result<()> {
        use Op::*;
        let (op, activation) = (&self.node.op, self.node.activation);
        let (operands, fuses) = match op {
            Conv(_) | Dense => (2..=3, true),
            Add | Mul => (2..=2, true),
            Concat(_) => (1..=usize::MAX, false),
            _ => (1..=1, matches!(op, MaxPool(_) | AvgPool(_))),
        };
        require(operands.contains(&self.inputs.len()), "it has the wrong number of inputs")?;
        let is_relu = matches!(activation, crate::Activation::Relu | crate::Activation::Relu6);
        let may_activate = *op == Op::Activation || (fuses && is_relu);
        require(
            may_activate || activation == crate::Activation::Identity,
            "it cannot fuse that activation",
        )?;
        if *op != Convert {
            let tensors =
                if matches!(op, Conv(_) | Dense) { &self.inputs[..2] } else { &self.inputs };
            let kind = self.output.kind;
            if let Some(other) = tensors.iter().find(|input| input.kind != kind) {
                let (kind, other) = (kind.name(), other.kind.name());
                return Err(Error::Invalid(format!("it mixes {kind} with {other}")));
            }
            let is_known =
                matches!(kind, Kind::F32 | Kind::I8) || (*op == Reshape && kind == Kind::U8);
            require(is_known, &format!("it computes in float32 or int8, not {}", kind.name()))?;
        }
        match op {
            Conv(window) => self.conv(*window),
            Dense => self.dense(),
            MaxPool(window) | AvgPool(window) => self.pool(*window),
            Add | Mul => self.binary(),
            Mean(axes) => self.mean(axes),
            Softmax(beta) => self.softmax(*beta),
            Op::Activation => self.activation(),
            Convert => self.convert(),
            Reshape => self.reshape(),
            Transpose(order) => self.transpose(order),
            Pad(sides) => self.pad(sides),
            Concat(axis) => self.concat(*axis),
        }
    }

    fn is_float(&self) -> bool {
        self.output.kind == Kind::F32
    }

    fn expect_shape(&self, shape: &[usize]) -> Result<()> {
        match self.output.shape == shape {
            true => Ok(()),
            false => Err(Error::Shape(format!("it gives {shape:?}, not {:?}", self.output.shape))),
        }
    }

    fn expect_elements(&self, count: usize) -> Result<()> {
        let shape = &self.output.shape;
        require(
            self.output.elements() == count,
            &format!("its {count} elements do not fill {shape:?}"),
        )
    }

    /// For operators that move or compare bytes without rescaling them.
    fn expect_same_scale(&self) -> Result<()> {
        let scale = |value: &Value| (value.scales.first().copied(), value.zero_point);
        let agree = self.inputs.iter().all(|input| scale(input) == scale(self.output));
        require(self.is_float() || agree, "its input and output must have one scale and zero point")
    }

    /// The zero point of the result, and the bytes that its ReLU leaves.
    fn clamp(&self) -> Result<Output> {
        Ok(self.output.quantization()?.clamped(match self.node.activation {
            Activation::Relu => [0.0, f32::INFINITY],
            Activation::Relu6 => [0.0, 6.0],
            _ => [f32::NEG_INFINITY, f32::INFINITY],
        }))
    }

    /// The buffer of the node's input at this position.
    fn buffer(&self, input: usize) -> usize {
        self.done.buffers[self.node.inputs[input]]
    }

    fn call(&mut self, kernel: Kernel, inputs: [usize; 2], output: usize) {
        self.done.steps.push(Step { node: self.index, kernel, inputs, output });
    }

    /// The call that makes the output from the first input.
    fn finish(mut self, kernel: Kernel) -> Result<()> {
        self.call(kernel, [self.buffer(0); 2], self.node.output);
        Ok(())
    }
}
