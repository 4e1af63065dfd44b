//! Checks each node against its values, and turns it into kernel calls on numbered buffers.

/// Calls a plan's constructor, and keeps its arguments for the node's call.
macro_rules! plan {
    ($lowering:ident, $constructor:expr, $($argument:expr),+) => {{
        $lowering.arguments = format!("{:?}", ($($argument),+));
        $constructor($($argument),+)?
    }};
}

mod arithmetic;
mod movement;
mod products;

use super::kernel::Kernel;
use super::{Graph, Kind, Node, Op, Value};
use crate::{Activation, Backend, Error, Result};
use convlane_kernels::int8::Output;

/// What the calls are planned for.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub backend: Backend,
    /// On the scalar backend: whether a convolution does the max-pool after it, and so has no
    /// result of its own; and whether it saves scratch and not time.
    pub fuse_pools: bool,
    pub lean: bool,
}

impl From<Backend> for Settings {
    fn from(backend: Backend) -> Self {
        Self { backend, fuse_pools: false, lean: false }
    }
}

/// A kernel call. One with a single input names it twice.
#[derive(Debug)]
pub(crate) struct Step<Buffer = usize> {
    pub node: usize,
    pub kernel: Kernel,
    /// What its plan was made from, as a list of arguments in Rust.
    pub arguments: String,
    pub inputs: [Buffer; 2],
    pub output: Buffer,
}

/// The calls, on numbered buffers. The first buffers are the graph's values.
pub(crate) struct Lowered {
    pub steps: Vec<Step>,
    /// The size of each buffer.
    pub bytes: Vec<usize>,
    /// The buffers of the graph's input and output.
    pub ends: [usize; 2],
    /// For each value, the buffer that holds it: a reshaped value shares its source's.
    buffers: Vec<usize>,
}

impl Lowered {
    /// The first and the last step that needs each buffer. The output outlives them all.
    pub fn lives(&self) -> Vec<Option<[usize; 2]>> {
        let mut lives = vec![None; self.bytes.len()];
        let mut touch = |buffer: usize, when| lives[buffer].get_or_insert([when; 2])[1] = when;
        touch(self.ends[0], 0);
        for (at, step) in self.steps.iter().enumerate() {
            step.inputs.into_iter().chain([step.output]).for_each(|buffer| touch(buffer, at));
        }
        touch(self.ends[1], self.steps.len());
        lives
    }
}

/// One node on its way to calls.
struct Lowering<'a> {
    settings: Settings,
    index: usize,
    node: &'a Node,
    inputs: Vec<&'a Value>,
    output: &'a Value,
    /// The sides and the output of a max-pool that is fused into the node.
    pool: Option<([usize; 2], usize)>,
    arguments: String,
    done: &'a mut Lowered,
}

pub(crate) fn steps(graph: &Graph, settings: Settings) -> Result<Lowered> {
    let (values, bytes) = (graph.values(), graph.values().iter().map(Value::bytes).collect());
    let buffers = (0..values.len()).collect();
    let mut done = Lowered { steps: Vec::new(), bytes, ends: graph.ends(), buffers };
    let (readers, mut nodes) = (graph.readers(), graph.nodes().iter().enumerate().peekable());
    let may_fuse = settings.fuse_pools && settings.backend == Backend::Scalar;
    while let Some((index, node)) = nodes.next() {
        let inputs = node.inputs.iter().map(|&value| &values[value]).collect();
        let next = nodes.peek().filter(|_| may_fuse && readers[node.output] == 1);
        let pool = next.and_then(|(_, next)| Some((pool_sides(node, next)?, next.output)));
        nodes.next_if(|_| pool.is_some());
        let (output, arguments) = (&values[node.output], String::new());
        let lowering =
            Lowering { settings, index, node, inputs, output, pool, arguments, done: &mut done };
        lowering.lower().map_err(|cause| match cause {
            Error::OutOfMemory { .. } => cause,
            _ => Error::Invalid(format!("operator {index} ({}): {cause}", node.op.name())),
        })?;
    }
    done.ends = done.ends.map(|value| done.buffers[value]);
    Ok(done)
}

/// The sides of `next`, if it is a plain max-pool of the convolution `node`.
fn pool_sides(node: &Node, next: &Node) -> Option<[usize; 2]> {
    let (Op::Conv(_), Op::MaxPool(window)) = (&node.op, &next.op) else { return None };
    let adjoin = window.stride == window.kernel && window.dilation == [1; 2];
    let is_plain =
        adjoin && window.padding == [[0; 2]; 2] && next.activation == Activation::Identity;
    (is_plain && next.inputs == [node.output]).then_some(window.kernel)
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
        if let (Softmax(factor), _) | (_, crate::Activation::LeakyRelu(factor)) = (op, &activation)
        {
            require(factor.is_finite(), "its factor is not finite")?;
        }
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
        let arguments = std::mem::take(&mut self.arguments);
        self.done.steps.push(Step { node: self.index, kernel, arguments, inputs, output });
    }

    /// The call that makes the output from the first input.
    fn finish(mut self, kernel: Kernel) -> Result<()> {
        self.call(kernel, [self.buffer(0); 2], self.pool.map_or(self.node.output, |pool| pool.1));
        Ok(())
    }
}
