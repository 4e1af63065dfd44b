//! Convolution of a shard and its gradients. A dense layer is the case of one pixel and one tap.
//!
//! Weights stay in PyTorch's layout and are read one scalar at a time, so nothing is packed and
//! an optimiser's update needs no further step. The forward pass and the input gradient skip the
//! padding, so an infinite weight makes no NaN there.

/// Calls `$kernel::<_, ROWS, COLS>` with the listed register tile that covers `$shape` in the
/// fewest cycles.
macro_rules! with_best_tile {
    ($kernel:ident$arguments:tt, $shape:expr, $(($rows:literal, $cols:literal)),+) => {{
        let least = u64::MAX$(.min(super::tiling_cost($shape, [$rows, $cols])))+;
        $(if super::tiling_cost($shape, [$rows, $cols]) == least {
            return $kernel::<_, $rows, $cols>$arguments;
        })+
    }};
}

mod direct;
mod dots;
mod product;
mod tiles;
mod winograd;

use super::sum_vectors;
use crate::gemm::{Epilogue, Gemm, Matrix, MatrixMut};
use crate::geometry::{Axis, ConvShape};
use crate::simd::{Simd, Vector};
use crate::workers::Scratch;
use crate::{Activation, Backend, Result, Serial, reference, size};
use winograd::Tiling;

/// What a weight gradient does with the values already in its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    /// They are not read.
    Overwrite,
    /// The gradient is added to them.
    Accumulate,
}

impl Store {
    #[inline(always)]
    fn put(self, target: &mut f32, value: f32) {
        *target = if self == Self::Accumulate { *target + value } else { value };
    }

    #[inline(always)]
    fn put_all(self, targets: &mut [f32], values: &[f32]) {
        targets.iter_mut().zip(values).for_each(|(target, &value)| self.put(target, value));
    }
}

/// Issue slots that tiles of one size spend on a step of a product. A tile is bound by its
/// multiply-adds, by its loads, or by the eight multiply-adds that must be in flight.
#[inline(always)]
fn tiling_cost(shape: [usize; 2], [rows, cols]: [usize; 2]) -> u64 {
    let tiles = shape[0].div_ceil(rows) as u64 * shape[1].div_ceil(cols) as u64;
    tiles * ((rows * cols).max(rows + cols).max(8) + 1) as u64
}

/// `c (+)= a * transpose(b)` for row-major matrices: how a weight gradient sums over the lanes.
fn sum_outer_products(
    backend: Backend,
    [a, b]: [Matrix<'_>; 2],
    c: &mut [f32],
    store: Store,
    scratch: &mut [f32],
) -> Result<()> {
    let ([m, k], [n, _]) = (a.shape(), b.shape());
    let beta = f32::from(u8::from(store == Store::Accumulate));
    let (c, epilogue) = (MatrixMut::new(c, m, n)?, Epilogue { beta, ..Epilogue::default() });
    Gemm::new(backend, m, n, k)?.run(a.into(), b.transposed().into(), c, epilogue, scratch, &Serial)
}

/// A checked convolution layer on shards.
#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    backend: Backend,
    shape: ConvShape,
    winograd: Option<Tiling>,
    scratch: Scratch,
}

impl Convolution {
    /// Plans a layer with the faster of the direct method and Winograd's F(4x4,3x3). A shard for
    /// which Winograd gives a value that is not finite is recomputed directly.
    ///
    /// The shape's batch is ignored: a shard has one sample for each lane.
    pub fn new(backend: Backend, shape: ConvShape) -> Result<Self> {
        Self::plan(backend, shape, backend.target().lanes > 1)
    }

    /// Plans a layer that only uses the direct method.
    pub fn direct(backend: Backend, shape: ConvShape) -> Result<Self> {
        Self::plan(backend, shape, false)
    }

    fn plan(backend: Backend, shape: ConvShape, allow_winograd: bool) -> Result<Self> {
        let shape = ConvShape { batch: backend.target().lanes, ..shape };
        shape.check()?;
        let winograd = if allow_winograd { Tiling::if_faster(backend, &shape)? } else { None };
        let direct_len = if backend == Backend::Loops {
            shape.weights_len()
        } else if is_matrix_product(&shape) {
            let plane = shape.rows.input * shape.cols.input * shape.batch;
            Gemm::new(backend, shape.out_channels, shape.in_channels, plane)?.scratch_len(1)
        } else {
            dots::scratch_len(&shape)
        };
        let len = direct_len.max(winograd.map_or(0, |tiling| tiling.scratch_len()));
        Ok(Self { backend, shape, winograd, scratch: Scratch::new(len, 0, 1)? })
    }

    /// The shape, with the lanes as its batch.
    pub fn shape(&self) -> &ConvShape {
        &self.shape
    }

    /// Whether the plan chose Winograd's method.
    pub fn uses_winograd(&self) -> bool {
        self.winograd.is_some()
    }

    /// The scratch that [`weight_gradient`](Self::weight_gradient) needs.
    pub fn scratch_len(&self) -> usize {
        self.scratch.len(1)
    }

    /// The scratch that [`forward`](Self::forward) and [`input_gradient`](Self::input_gradient)
    /// need, which is none for the direct method.
    pub fn forward_scratch_len(&self) -> usize {
        if self.uses_winograd() { self.scratch_len() } else { 0 }
    }

    /// Winograd's plan, if any, with its aligned scratch.
    fn tiling<'a>(&self, scratch: &'a mut [f32]) -> Result<Option<(Tiling, &'a mut [f32])>> {
        self.winograd
            .map(|tiling| Ok((tiling, self.scratch.split(scratch, &Serial)?.0)))
            .transpose()
    }

    /// Computes `output = activation(correlate(input, weights) + bias)`.
    pub fn forward(
        &self,
        input: &[f32],
        weights: &[f32],
        bias: Option<&[f32]>,
        activation: Activation,
        output: &mut [f32],
        scratch: &mut [f32],
    ) -> Result<()> {
        let shape = &self.shape;
        let input = size::take("the input", input, shape.input_len())?;
        let weights = size::take("the weights", weights, shape.weights_len())?;
        let bias = bias.map(|bias| size::take("the bias", bias, shape.out_channels)).transpose()?;
        let output = size::take_mut("the output", output, shape.output_len())?;
        let tiling = self.tiling(scratch)?;
        dispatch!(self.backend, simd => {
            // SAFETY: every slice has the length that the shape or the tiling states.
            unsafe {
                let done = match tiling.filter(|_| has_lanes(simd)) {
                    Some((tiling, scratch)) => {
                        tiling.forward(simd, input, weights, bias, activation, output, scratch)
                    }
                    None => false,
                };
                if !done {
                    direct::forward(simd, shape, input, weights, bias, activation, output);
                }
            }
            activation.after_clamp().apply_with(simd, output);
        }, loops => {
            reference::conv::forward(shape, input, weights, bias, output);
            output.iter_mut().for_each(|y| *y = reference::activate(activation, *y));
        })
    }

    /// Computes the gradient at the input from the gradient at the output.
    pub fn input_gradient(
        &self,
        output_gradient: &[f32],
        weights: &[f32],
        gradient: &mut [f32],
        scratch: &mut [f32],
    ) -> Result<()> {
        let shape = &self.shape;
        let upstream = size::take("the output gradient", output_gradient, shape.output_len())?;
        let weights = size::take("the weights", weights, shape.weights_len())?;
        let gradient = size::take_mut("the input gradient", gradient, shape.input_len())?;
        let tiling = self.tiling(scratch)?;
        // SAFETY: every slice has the length that the shape or the tiling states.
        dispatch!(self.backend, simd => unsafe {
            let done = match tiling.filter(|_| has_lanes(simd)) {
                Some((tiling, scratch)) => {
                    tiling.input_gradient(simd, upstream, weights, gradient, scratch)
                }
                None => false,
            };
            if !done {
                direct::input_gradient(simd, shape, upstream, weights, gradient);
            }
        }, loops => reference::conv::input_gradient(shape, upstream, weights, gradient))
    }

    /// Computes the gradient at the weights, summed over all lanes.
    pub fn weight_gradient(
        &self,
        input: &[f32],
        output_gradient: &[f32],
        gradient: &mut [f32],
        store: Store,
        scratch: &mut [f32],
    ) -> Result<()> {
        let (backend, shape) = (self.backend.require()?, &self.shape);
        let input = size::take("the input", input, shape.input_len())?;
        let upstream = size::take("the output gradient", output_gradient, shape.output_len())?;
        let gradient = size::take_mut("the weight gradient", gradient, shape.weights_len())?;
        let (scratch, _) = self.scratch.split(scratch, &Serial)?;
        if cfg!(portable_vectors) && is_matrix_product(shape) {
            let plane = shape.rows.input * shape.cols.input * shape.batch;
            let upstream = Matrix::new(upstream, shape.out_channels, plane)?;
            let input = Matrix::new(input, shape.in_channels, plane)?;
            return sum_outer_products(backend, [upstream, input], gradient, store, scratch);
        }
        // SAFETY: every slice has the length that the shape or the tiling states.
        dispatch!(backend, simd => unsafe {
            let sums = match self.winograd.filter(|_| has_lanes(simd)) {
                Some(tiling) => tiling.weight_gradient(simd, input, upstream, scratch)?,
                None => None,
            };
            match sums {
                Some(sums) => store.put_all(gradient, sums),
                None => {
                    dots::weight_gradient(simd, shape, input, upstream, gradient, store, scratch);
                }
            }
            Ok(())
        }, loops => {
            reference::conv::weight_gradient(shape, input, upstream, scratch);
            store.put_all(gradient, scratch);
            Ok(())
        })?
    }

    /// Computes the gradient at the bias, summed over all lanes.
    pub fn bias_gradient(
        &self,
        output_gradient: &[f32],
        gradient: &mut [f32],
        store: Store,
    ) -> Result<()> {
        let shape = &self.shape;
        let upstream = size::take("the output gradient", output_gradient, shape.output_len())?;
        let gradient = size::take_mut("the bias gradient", gradient, shape.out_channels)?;
        let plane = shape.rows.output() * shape.cols.output() * shape.batch;
        dispatch!(self.backend, simd => {
            for (dy, sum) in upstream.chunks_exact(plane).zip(gradient) {
                store.put(sum, plane_sum(simd, dy));
            }
        })
    }
}

#[inline(always)]
fn plane_sum<S: Simd>(simd: S, plane: &[f32]) -> f32 {
    sum_vectors(
        simd,
        [plane],
        #[inline(always)]
        |[x]| x,
    )
    .sum()
}

/// Lets the compiler leave Winograd's method out of firmware, whose plans never choose it.
#[inline(always)]
fn has_lanes<S: Simd>(_: S) -> bool {
    S::LANES > 1
}

/// Whether the weight gradient is one matrix product over whole planes. On one lane, packing them
/// would cost memory and gain nothing.
fn is_matrix_product(shape: &ConvShape) -> bool {
    let plain = |axis: Axis| axis.kernel == 1 && axis.stride == 1 && axis.padding == [0, 0];
    shape.batch > 1 && shape.groups == 1 && plain(shape.rows) && plain(shape.cols)
}
