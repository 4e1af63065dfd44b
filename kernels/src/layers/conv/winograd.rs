//! Winograd's F(4x4,3x3) in all three passes, a block of tiles at a time.
//!
//! With the batch in the lanes a transform is plain arithmetic on 36 vectors. For each of the 36
//! positions, with `U` the transformed weights:
//!
//! ```text
//! forward           input -> V     M  = U * V             M -> output
//! input gradient    output -> M    V  = transpose(U) * M  V -> input, overlapping tiles added
//! weight gradient   both           U += M * transpose(V)  U -> weights
//! ```
//!
//! Each pass reports whether all its results were finite.

use super::product::{Index, Product};
use super::tiles::{BLOCK, Image, POSITIONS, SIDE, Spectra, TILE, both_axes};
use super::{Store, sum_outer_products};
use crate::gemm::{Gemm, Matrix};
use crate::geometry::{Axis, ConvShape};
use crate::simd::{MAX_LANES, Simd, Vector};
use crate::winograd::Winograd;
use crate::workers::LINE;
use crate::{Activation, Backend, Result, size};
use core::ops::Range;

/// The cost of transforming one channel of one tile, in multiply-adds.
const TRANSFORM_COST: u64 = 320;

/// A plan. Its scratch is `U[position][output][input]`, then `V[position][input][tile][lane]`,
/// then `M[position][output][tile][lane]`, then room for GEMM or the plain weight gradient.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    shape: ConvShape,
    /// The distance between positions in `U`, `V` and `M`.
    strides: [usize; 3],
    spare_len: usize,
}

impl Tiling {
    pub(super) fn if_faster(backend: Backend, shape: &ConvShape) -> Result<Option<Self>> {
        let applies = |axis: Axis| axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
        if shape.groups != 1 || !applies(shape.rows) || !applies(shape.cols) {
            return Ok(None);
        }
        let (inputs, outputs) = (shape.in_channels, shape.out_channels);
        let (filters, tiles) = ((inputs * outputs) as u64, tile_count(shape) as u64);
        let transforms = TRANSFORM_COST.saturating_mul((inputs + outputs) as u64);
        // The weights' transform costs about as much as one more tile.
        let cost = filters
            .saturating_mul(POSITIONS as u64)
            .saturating_add(transforms)
            .saturating_mul(tiles + 1);
        if cost >= shape.multiply_adds() / shape.batch as u64 {
            return Ok(None);
        }
        // An odd number of cache lines spreads the positions over the cache's sets.
        let stride = |factors: &[usize]| Ok((size::product(factors)?.div_ceil(LINE) | 1) * LINE);
        let block = BLOCK * shape.batch;
        let strides =
            [stride(&[outputs, inputs])?, stride(&[inputs, block])?, stride(&[outputs, block])?];
        let mut spare_len = shape.weights_len();
        for tiles in 1..=BLOCK {
            spare_len = spare_len
                .max(Gemm::new(backend, outputs, inputs, tiles * shape.batch)?.scratch_len(1));
        }
        size::sum(&[size::product(&[size::sum(&strides)?, POSITIONS])?, spare_len])?;
        Ok(Some(Self { shape: *shape, strides, spare_len }))
    }

    pub(super) fn scratch_len(&self) -> usize {
        self.strides.iter().sum::<usize>() * POSITIONS + self.spare_len
    }

    /// `U`, `V`, `M` and the spare room.
    fn split<'a>(&self, scratch: &'a mut [f32]) -> [&'a mut [f32]; 4] {
        let (u, scratch) = scratch.split_at_mut(self.strides[0] * POSITIONS);
        let (v, scratch) = scratch.split_at_mut(self.strides[1] * POSITIONS);
        let (m, spare) = scratch.split_at_mut(self.strides[2] * POSITIONS);
        [u, v, m, spare]
    }

    fn spectra(&self, v: &mut [f32], m: &mut [f32]) -> [Spectra; 2] {
        let spectra = |values: &mut [f32], stride| Spectra { start: values.as_mut_ptr(), stride };
        [spectra(v, self.strides[1]), spectra(m, self.strides[2])]
    }

    fn images(&self, input: *const f32, output: *const f32) -> (Image<SIDE>, Image<TILE>) {
        let ConvShape { rows, cols, in_channels, out_channels, .. } = self.shape;
        let tiles_across = cols.output().div_ceil(TILE);
        let (size, padding) = ([rows.input, cols.input], [rows.padding[0], cols.padding[0]]);
        let input =
            Image { start: input.cast_mut(), channels: in_channels, size, padding, tiles_across };
        let (size, padding) = ([rows.output(), cols.output()], [0, 0]);
        (
            input,
            Image { start: output.cast_mut(), channels: out_channels, size, padding, tiles_across },
        )
    }

    fn blocks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = tile_count(&self.shape);
        (0..count).step_by(BLOCK).map(move |first| first..count.min(first + BLOCK))
    }

    /// Transforms the weights into `u`, with a filter in each lane.
    #[inline(always)]
    fn expand_weights<S: Simd>(&self, simd: S, weights: &[f32], u: &mut [f32]) {
        simd.enter(
            #[inline(always)]
            || {
                for (index, filters) in weights.chunks(9 * S::LANES).enumerate() {
                    let mut taps = [[0.0; MAX_LANES]; 9];
                    for (lane, filter) in filters.as_chunks::<9>().0.iter().enumerate() {
                        for tap in 0..9 {
                            taps[tap][lane] = filter[tap];
                        }
                    }
                    let mut tile = [[simd.zero(); 3]; 3];
                    for tap in 0..9 {
                        tile[tap / 3][tap % 3] = simd.read(&taps[tap]);
                    }
                    let tile = both_axes(
                        tile,
                        #[inline(always)]
                        |g| Winograd::<S, TILE>(simd).filter(g),
                    );
                    for position in 0..POSITIONS {
                        let target =
                            &mut u[position * self.strides[0] + index * S::LANES..][..S::LANES];
                        simd.write(target, tile[position / SIDE][position % SIDE]);
                    }
                }
            },
        );
    }

    /// The transpose of [`expand_weights`](Self::expand_weights).
    #[inline(always)]
    fn contract_weights<S: Simd>(&self, simd: S, u: &[f32], weights: &mut [f32]) {
        for (index, filters) in weights.chunks_mut(9 * S::LANES).enumerate() {
            let mut tile = [[simd.zero(); SIDE]; SIDE];
            for position in 0..POSITIONS {
                let source = &u[position * self.strides[0] + index * S::LANES..][..S::LANES];
                tile[position / SIDE][position % SIDE] = simd.read(source);
            }
            let tile = both_axes(
                tile,
                #[inline(always)]
                |u| Winograd::<S, TILE>(simd).filter_adjoint(u),
            );
            for tap in 0..9 {
                let lanes = tile[tap / 3][tap % 3].to_array();
                for (filter, value) in filters.as_chunks_mut::<9>().0.iter_mut().zip(lanes) {
                    filter[tap] = value;
                }
            }
        }
    }

    /// Multiplies each position of `source` by `U`, or by its transpose, into `target`.
    #[inline(always)]
    unsafe fn multiply<S: Simd>(
        &self,
        simd: S,
        u: &[f32],
        transposed: bool,
        tiles: usize,
        [source, target]: [Spectra; 2],
    ) {
        let (lanes, channel) = (S::LANES as isize, (tiles * S::LANES) as isize);
        let inputs = Index { count: self.shape.in_channels, steps: [1, channel] };
        let outputs =
            Index { count: self.shape.out_channels, steps: [inputs.count as isize, channel] };
        let (channels, terms) = if transposed { (inputs, outputs) } else { (outputs, inputs) };
        for position in 0..POSITIONS {
            let product = Product {
                weights: u[position * self.strides[0]..].as_ptr(),
                source: source.start.wrapping_add(position * source.stride),
                target: target.start.wrapping_add(position * target.stride),
                bias: None,
                activation: Activation::Identity,
                channels,
                pixels: [Index::ONCE, Index { count: tiles, steps: [lanes, lanes] }],
                terms: [Index::ONCE, Index::ONCE, terms],
            };
            // SAFETY: the caller vouches for the spectra.
            unsafe { product.run(simd) };
        }
    }

    /// Applies only the activation's clamp.
    ///
    /// # Safety
    /// The plan must be for `S`, and each tensor as long as its shape states.
    #[inline(always)]
    #[expect(clippy::too_many_arguments, reason = "those of the public call")]
    pub(super) unsafe fn forward<S: Simd>(
        &self,
        simd: S,
        input: &[f32],
        weights: &[f32],
        bias: Option<&[f32]>,
        activation: Activation,
        output: &mut [f32],
        scratch: &mut [f32],
    ) -> bool {
        let [u, v, m, _] = self.split(scratch);
        let [v, m] = self.spectra(v, m);
        let (input, output) = self.images(input.as_ptr(), output.as_mut_ptr());
        let (winograd, clamp) = (Winograd::<S, TILE>(simd), activation.clamp(simd));
        self.expand_weights(simd, weights, u);
        for tiles in self.blocks() {
            // SAFETY: the caller vouches for the tensors, and the split for the spectra.
            let finite = unsafe {
                input.expand(
                    simd,
                    tiles.clone(),
                    v,
                    #[inline(always)]
                    |d| winograd.input(d),
                );
                self.multiply(simd, u, false, tiles.len(), [v, m]);
                output.contract(
                    simd,
                    tiles,
                    m,
                    #[inline(always)]
                    |m| winograd.output(m),
                    #[inline(always)]
                    move |channel, y| {
                        clamp.apply(y + simd.splat(bias.map_or(0.0, |bias| bias[channel])))
                    },
                )
            };
            if !finite {
                return false;
            }
        }
        true
    }

    /// # Safety
    /// As for [`forward`](Self::forward).
    #[inline(always)]
    pub(super) unsafe fn input_gradient<S: Simd>(
        &self,
        simd: S,
        upstream: &[f32],
        weights: &[f32],
        gradient: &mut [f32],
        scratch: &mut [f32],
    ) -> bool {
        let [u, v, m, _] = self.split(scratch);
        let [v, m] = self.spectra(v, m);
        let (input, output) = self.images(gradient.as_mut_ptr(), upstream.as_ptr());
        let winograd = Winograd::<S, TILE>(simd);
        self.expand_weights(simd, weights, u);
        for tiles in self.blocks() {
            // SAFETY: the caller vouches for the tensors, and the split for the spectra.
            let finite = unsafe {
                output.expand(
                    simd,
                    tiles.clone(),
                    m,
                    #[inline(always)]
                    |y| winograd.output_adjoint(y),
                );
                self.multiply(simd, u, true, tiles.len(), [m, v]);
                input.contract(
                    simd,
                    tiles,
                    v,
                    #[inline(always)]
                    |v| winograd.input_adjoint(v),
                    #[inline(always)]
                    |_, dx| dx,
                )
            };
            if !finite {
                return false;
            }
        }
        true
    }

    /// Returns the gradient, which lies in the scratch, if it is finite.
    ///
    /// # Safety
    /// As for [`forward`](Self::forward).
    #[inline(always)]
    pub(super) unsafe fn weight_gradient<'a, S: Simd>(
        &self,
        simd: S,
        input: &[f32],
        upstream: &[f32],
        scratch: &'a mut [f32],
    ) -> Result<Option<&'a [f32]>> {
        let [u, v, m, spare] = self.split(scratch);
        let (input, output) = self.images(input.as_ptr(), upstream.as_ptr());
        let winograd = Winograd::<S, TILE>(simd);
        for tiles in self.blocks() {
            let spectra = self.spectra(v, m);
            // SAFETY: the caller vouches for the tensors, and the split for the spectra.
            unsafe {
                input.expand(
                    simd,
                    tiles.clone(),
                    spectra[0],
                    #[inline(always)]
                    |d| winograd.input(d),
                );
                output.expand(
                    simd,
                    tiles.clone(),
                    spectra[1],
                    #[inline(always)]
                    |y| winograd.output_adjoint(y),
                );
            }
            let store = if tiles.start == 0 { Store::Overwrite } else { Store::Accumulate };
            for position in 0..POSITIONS {
                let depth = tiles.len() * S::LANES;
                let m = Matrix::new(&m[position * self.strides[2]..], output.channels, depth)?;
                let v = Matrix::new(&v[position * self.strides[1]..], input.channels, depth)?;
                sum_outer_products(
                    S::BACKEND,
                    [m, v],
                    &mut u[position * self.strides[0]..],
                    store,
                    spare,
                )?;
            }
        }
        let gradient = &mut spare[..self.shape.weights_len()];
        self.contract_weights(simd, u, gradient);
        let finite = gradient.iter().fold(true, |finite, value| finite & value.is_finite());
        Ok(finite.then_some(gradient))
    }
}

fn tile_count(shape: &ConvShape) -> usize {
    shape.rows.output().div_ceil(TILE) * shape.cols.output().div_ceil(TILE)
}
