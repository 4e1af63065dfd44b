//! What every algorithm is given when it runs, and what it states when it is planned.

use super::Layout;
use super::blocks::Block;
use super::view::{Dims, Images, View, for_each_run};
use crate::gemm::micro::Sums;
use crate::geometry::ConvShape;
use crate::simd::Simd;
use crate::workers::Scratch;
use crate::{Activation, Backend, Result, Target};
use core::ops::Range;

/// A correlation to plan. Its shape has passed its check, and none of its tensors is empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Problem {
    pub backend: Backend,
    pub shape: ConvShape,
    pub layout: Layout,
}

impl Problem {
    pub fn target(&self) -> Target {
        self.backend.target()
    }

    /// The images, rows and columns of the output.
    pub fn grid(&self) -> [usize; 3] {
        [self.shape.batch, self.shape.rows.output(), self.shape.cols.output()]
    }

    pub fn input_dims(&self) -> Dims {
        [self.shape.in_channels, self.shape.rows.input, self.shape.cols.input]
    }

    pub fn output_dims(&self) -> Dims {
        [self.shape.out_channels, self.shape.rows.output(), self.shape.cols.output()]
    }

    /// Whether each output pixel depends on the same pixel of the input alone.
    pub fn is_pointwise(&self) -> bool {
        let axes = [self.shape.rows, self.shape.cols];
        axes.iter().all(|axis| axis.kernel == 1 && axis.stride == 1 && axis.padding == [0, 0])
    }

    /// A checked shape in its simplest terms, or `None` if it has no products.
    pub fn simplified(backend: Backend, shape: ConvShape, layout: Layout) -> Option<Self> {
        let one_channel = shape.in_channels == 1 && shape.out_channels == 1;
        let layout = if one_channel { Layout::Nchw } else { layout };
        let mut problem = Self { backend, shape, layout };
        if problem.is_pointwise() {
            problem.shape.cols.input *= core::mem::replace(&mut problem.shape.rows.input, 1);
        }
        (shape.input_len() > 0 && shape.output_len() > 0).then_some(problem)
    }
}

/// The memory, in `f32` values, and the time that a way of computing a problem takes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Needs {
    pub packed: usize,
    pub shared: usize,
    pub per_worker: usize,
    /// An estimate, for a core that starts two multiply-adds in a cycle.
    pub cycles: f32,
}

impl Needs {
    /// The cycles that make waking another thread worth while.
    const CYCLES_PER_THREAD: f32 = 120e3;

    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::new(self.shared, self.per_worker, (self.cycles / Self::CYCLES_PER_THREAD) as usize)
    }
}

/// The buffers of one run.
///
/// The unsafe functions that take a job require that it was made for their plan's problem, with
/// buffers of the planned lengths, and that nothing else uses its output.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub problem: &'a Problem,
    pub input: Images,
    pub output: Images,
    pub packed: &'a [f32],
    pub bias: Option<&'a [f32]>,
    pub activation: Activation,
}

impl Job<'_> {
    #[inline(always)]
    pub fn bias_of(&self, channel: usize) -> f32 {
        self.bias.map_or(0.0, |bias| bias[channel])
    }

    /// The output of the `image`-th image of a block, from `channel` on.
    #[inline(always)]
    pub fn output_of(&self, block: &Block, image: usize, channel: usize) -> View {
        self.output.view(block.image + image, [channel, block.row, block.col])
    }

    /// Applies what the kernels' clamp left of the activation to some channels of a block.
    ///
    /// # Safety
    /// Those outputs must be the caller's alone.
    pub unsafe fn finish<S: Simd>(&self, simd: S, block: &Block, channels: Range<usize>) {
        let rest = self.activation.after_clamp();
        if rest != Activation::Identity {
            let dims = [channels.len(), block.rows, block.cols];
            for image in 0..block.images {
                let view = self.output_of(block, image, channels.start);
                // SAFETY: the caller vouches for these outputs.
                unsafe { for_each_run(view, dims, |values| rest.apply_with(simd, values)) };
            }
        }
    }
}

/// Applies an activation's clamp, if it has one, to a tile in registers.
#[inline(always)]
pub(super) fn clamp_tile<S: Simd, const R: usize, const V: usize>(
    simd: S,
    activation: Activation,
    sums: &mut Sums<S, R, V>,
) {
    if matches!(activation, Activation::Relu | Activation::Relu6) {
        let clamp = activation.clamp(simd);
        for row in 0..R {
            for v in 0..V {
                sums[row][v] = clamp.apply(sums[row][v]);
            }
        }
    }
}

/// Whether that many values stay in the level 2 cache.
pub(super) fn is_cached(target: Target, len: f32) -> bool {
    len * size_of::<f32>() as f32 <= target.l2_bytes as f32
}

/// The product of counts, for a cost model.
pub(super) fn count<const N: usize>(factors: [usize; N]) -> f32 {
    factors.iter().map(|&factor| factor as f32).product()
}

/// Writes what a convolution gives where it has no products: the activation of the bias.
pub(super) fn fill_with_bias(
    backend: Backend,
    (layout, [_, rows, cols]): (Layout, Dims),
    bias: Option<&[f32]>,
    activation: Activation,
    output: &mut [f32],
) -> Result<()> {
    match bias {
        Some(bias) if !output.is_empty() => {
            let run = if layout == Layout::Nchw { rows * cols } else { 1 };
            output.chunks_mut(run).zip(bias.iter().cycle()).for_each(|(run, &bias)| run.fill(bias));
        }
        _ => output.fill(0.0),
    }
    activation.apply(backend, output)
}
