//! The gradient at a convolution's weights: `output gradient * transpose(patches)`.
//!
//! The sum runs over every pixel of the batch. It is cut into *slices* by the shape alone, threads
//! sum slices on their own, and the slices are then added in order.

mod dots;

use super::blocks::{Block, Blocks, share, spread};
use super::im2col::{Patches, channels_by_pixels};
use super::job::{Needs, Problem, count};
use super::view::Images;
use super::{Algorithm, Layout, Options};
use crate::gemm::{Epilogue, Gemm, Matrix, MatrixMut};
use crate::geometry::ConvShape;
use crate::simd::{Simd, Vector};
use crate::workers::{Disjoint, Scratch, Team};
use crate::{Backend, Result, Serial, Workers, reference, size};
use core::ops::Range;
use dots::Dots;

/// The most slices, and the fewest pixels that pay for adding another.
const MAX_SLICES: usize = 16;
const PIXELS_PER_SLICE: usize = 1024;

#[derive(Clone, Copy, Debug)]
enum Method {
    Loops,
    Dots(Dots),
    Im2col(Patches),
}

/// The tensors of one run.
#[derive(Clone, Copy)]
struct Tensors<'a> {
    problem: &'a Problem,
    input: Images,
    upstream: Images,
}

/// A plan for the gradient at a convolution's weights, by the direct or the im2col algorithm.
#[derive(Clone, Copy, Debug)]
pub struct WeightGradient {
    backend: Backend,
    shape: ConvShape,
    flip: bool,
    /// `None` when there is nothing to multiply.
    planned: Option<(Problem, Method)>,
    slices: usize,
    scratch: Scratch,
}

impl Method {
    fn choose(problem: &Problem, algorithm: Algorithm) -> Result<(Self, Needs)> {
        if problem.backend == Backend::Loops
            && problem.layout == Layout::Nchw
            && algorithm != Algorithm::Im2col
        {
            return Ok((Self::Loops, Needs::default()));
        }
        let dots = || Dots::plan(problem).map(|(plan, needs)| (Self::Dots(plan), needs));
        match algorithm {
            Algorithm::Direct => dots(),
            Algorithm::Im2col => Self::im2col(problem),
            _ => match (dots(), Self::im2col(problem)) {
                (Ok(dots), Ok(im2col)) if dots.1.cycles < im2col.1.cycles => Ok(dots),
                (dots, im2col) => im2col.or(dots),
            },
        }
    }

    fn im2col(problem: &Problem) -> Result<(Self, Needs)> {
        let (shape, lanes, patches) =
            (&problem.shape, problem.target().lanes, Patches::new(problem)?);
        let (outputs, depth) = (shape.group_outputs(), shape.patch_len());
        let per_worker =
            patches.scratch_len(problem, |channels, pixels| [channels, depth, pixels])?;
        let steps = count([shape.groups, depth.div_ceil(lanes)]) * count(problem.grid());
        let sums = count([2, shape.out_channels, depth.div_ceil(lanes), patches.blocks.count()]);
        let cycles = patches.cycles(problem) + steps * (0.56 * outputs as f32 + 6.0) + sums;
        Ok((Self::Im2col(patches), Needs { per_worker, cycles, ..Needs::default() }))
    }

    fn blocks(&self, problem: &Problem) -> Blocks {
        match self {
            Self::Loops => Blocks::new(problem.grid(), problem.grid()),
            Self::Dots(dots) => dots.blocks,
            Self::Im2col(patches) => patches.blocks,
        }
    }
}

impl WeightGradient {
    /// Checks the shape of the forward convolution, and picks the algorithm. Of the options, the
    /// activation is not used: see [`Activation::backward`](crate::Activation::backward).
    pub fn new(backend: Backend, shape: ConvShape, options: Options) -> Result<Self> {
        shape.check()?;
        if !matches!(options.algorithm, Algorithm::Auto | Algorithm::Direct | Algorithm::Im2col) {
            return Err(options
                .algorithm
                .refuse("a weight gradient is computed by direct or im2col"));
        }
        let (mut planned, mut slices, mut needs) = (None, 1, Needs::default());
        if let Some(problem) = Problem::simplified(backend, shape, options.layout) {
            let method;
            (method, needs) = Method::choose(&problem, options.algorithm)?;
            let worth = problem.grid().iter().product::<usize>() / PIXELS_PER_SLICE;
            slices = worth
                .min(method.blocks(&problem).count())
                .clamp(1, MAX_SLICES.div_ceil(shape.groups));
            slices = 1 << slices.ilog2();
            needs.shared =
                size::sum(&[needs.shared, size::product(&[slices - 1, shape.weights_len()])?])?;
            planned = Some((problem, method));
        }
        Ok(Self { backend, shape, flip: options.flip, planned, slices, scratch: needs.scratch()? })
    }

    /// The algorithm that was picked.
    pub fn algorithm(&self) -> Algorithm {
        if matches!(self.planned, Some((_, Method::Im2col(_)))) {
            Algorithm::Im2col
        } else {
            Algorithm::Direct
        }
    }

    /// The length of the scratch that [`run`](Self::run) needs with that many workers.
    pub fn scratch_len(&self, workers: usize) -> usize {
        self.scratch.len(workers)
    }

    /// Computes the gradient at the weights, in PyTorch's order.
    pub fn run(
        &self,
        input: &[f32],
        output_gradient: &[f32],
        gradient: &mut [f32],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let (backend, shape) = (self.backend.require()?, &self.shape);
        let input = size::take("the input", input, shape.input_len())?;
        let upstream = size::take("the output gradient", output_gradient, shape.output_len())?;
        let gradient = size::take_mut("the weight gradient", gradient, shape.weights_len())?;
        let (shared, mut team) = self.scratch.split(scratch, workers)?;
        match &self.planned {
            None => gradient.fill(0.0),
            Some((_, Method::Loops)) => {
                reference::conv::weight_gradient(shape, input, upstream, gradient)
            }
            Some((problem, method)) => {
                let input = Images::new(input.as_ptr(), problem.layout, problem.input_dims());
                let upstream =
                    Images::new(upstream.as_ptr(), problem.layout, problem.output_dims());
                let tensors = Tensors { problem, input, upstream };
                // SAFETY: every buffer was checked against the plan.
                dispatch!(backend, simd => unsafe { self.sum_slices(simd, method, &tensors, gradient, shared, &mut team) })?;
            }
        }
        if self.flip && !gradient.is_empty() {
            gradient.chunks_mut(shape.rows.kernel * shape.cols.kernel).for_each(<[f32]>::reverse);
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn sum_slices<S: Simd>(
        &self,
        simd: S,
        method: &Method,
        tensors: &Tensors<'_>,
        gradient: &mut [f32],
        shared: &mut [f32],
        team: &mut Team<'_>,
    ) {
        let (problem, len) = (tensors.problem, gradient.len());
        let (shape, blocks) = (&problem.shape, method.blocks(problem));
        let (later, room) = shared.split_at_mut((self.slices - 1) * len);
        let (pieces, offsets) = match method {
            Method::Dots(dots) => (1, dots.window.weight_offsets(problem, room)),
            Method::Im2col(patches) => (patches.pieces(problem), &[][..]),
            Method::Loops => unreachable!(),
        };
        let (first, others) =
            (Disjoint::new(gradient.as_mut_ptr()), Disjoint::new(later.as_mut_ptr()));
        spread(team, self.slices * shape.groups * pieces, &|item, scratch| {
            let (slice, group) = (item / pieces / shape.groups, item / pieces % shape.groups);
            let channels = match method {
                Method::Im2col(patches) => patches.channels(problem, group, item % pieces),
                _ => group * shape.group_outputs()..(group + 1) * shape.group_outputs(),
            };
            // SAFETY: each item has its own channels of its own slice, and the caller vouches for
            // the tensors.
            unsafe {
                let start =
                    if slice == 0 { first.ptr() } else { others.ptr().add((slice - 1) * len) };
                let start = start.add(channels.start * shape.patch_len());
                let sums =
                    core::slice::from_raw_parts_mut(start, channels.len() * shape.patch_len());
                sums.fill(0.0);
                for block in
                    share(blocks.count(), self.slices, slice).map(|index| blocks.get(index))
                {
                    match method {
                        Method::Dots(dots) => {
                            dots.add_block(simd, tensors, offsets, (&block, group), sums, scratch)
                        }
                        Method::Im2col(patches) => {
                            add_product(
                                simd,
                                patches,
                                tensors,
                                (&block, group),
                                channels.clone(),
                                sums,
                                scratch,
                            )
                            .expect("the plan sized it");
                        }
                        Method::Loops => unreachable!(),
                    }
                }
            }
        });
        for slice in later.chunks_exact(len) {
            gradient.iter_mut().zip(slice).for_each(|(sum, term)| *sum += term);
        }
    }
}

/// Adds a block's part of the gradient of some channels to `sums`, by a matrix product.
unsafe fn add_product<S: Simd>(
    simd: S,
    patches: &Patches,
    &Tensors { problem, input, upstream }: &Tensors<'_>,
    (block, group): (&Block, usize),
    channels: Range<usize>,
    sums: &mut [f32],
    scratch: &mut [f32],
) -> Result<()> {
    let (room, scratch) = scratch.split_at_mut(patches.len());
    let (m, n, k) = (channels.len(), problem.shape.patch_len(), block.cells());
    let view = upstream.view(block.image, [channels.start, block.row, block.col]);
    // SAFETY: the caller vouches for the tensors, and the block's pixels follow each other.
    let (upstream, patches) = unsafe {
        (
            Matrix::from_raw_parts(view.start, [m, k], channels_by_pixels(view)),
            patches.matrix(simd, (problem, input), (block, group), room).transposed(),
        )
    };
    let (sums, epilogue) =
        (MatrixMut::new(sums, m, n)?, Epilogue { beta: 1.0, ..Epilogue::default() });
    Gemm::new(problem.backend, m, n, k)?.run(
        upstream.into(),
        patches.into(),
        sums,
        epilogue,
        scratch,
        &Serial,
    )
}

/// Computes the gradient at the bias: the sum of each channel of the output gradient.
pub fn bias_gradient(
    backend: Backend,
    shape: &ConvShape,
    layout: Layout,
    output_gradient: &[f32],
    gradient: &mut [f32],
) -> Result<()> {
    shape.check()?;
    let upstream = size::take("the output gradient", output_gradient, shape.output_len())?;
    let gradient = size::take_mut("the bias gradient", gradient, shape.out_channels)?;
    dispatch!(backend, simd => {
        gradient.fill(0.0);
        if layout == Layout::Nhwc && gradient.len() > 1 {
            for pixel in upstream.chunks_exact(gradient.len()) {
                simd.update(gradient, [pixel], #[inline(always)] |sum, [term]| sum + term);
            }
        } else {
            for (index, plane) in upstream.chunks_exact(shape.rows.output() * shape.cols.output()).enumerate() {
                let vectors = plane.chunks(backend.target().lanes);
                let sum = vectors.fold(simd.zero(), #[inline(always)] |sum, terms| sum + simd.read(terms));
                gradient[index % shape.out_channels] += sum.sum();
            }
        }
    })
}
