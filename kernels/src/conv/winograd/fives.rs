//! Winograd's F(2x2, 5x5), with the batch in the lanes.
//!
//! Layers with 5x5 kernels tend to have few channels, so their sums are short. One tile is done at
//! a time, in the level 1 cache, and each column of its points goes from the products into the
//! transform back without leaving the registers.
//!
//! ```text
//! factors   [column][input][row][lane]
//! weights   [group][strip][column][input][row][channel of the strip]
//! ```

use crate::conv::job::{Job, Needs, Problem, count};
use crate::conv::weights::Weights;
use crate::conv::{Algorithm, shard};
use crate::geometry::{Axis, ConvShape};
use crate::simd::{Simd, Vector};
use crate::winograd::{MAX_SIDE as SIDE, Winograd, five_taps};
use crate::workers::Team;
use crate::{Result, size};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

const TILE: usize = 2;
const POINTS: usize = SIDE * SIDE;
const MAX_SHARD: usize = 1 << 24;
const MAX_STRIP: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct Fives {
    /// The output channels that are summed together, and how many such strips a group has.
    strip: usize,
    strips: usize,
}

impl Fives {
    pub fn plan(problem: &Problem) -> Result<(Self, Needs)> {
        let (shape, target, [_, rows, cols]) = (&problem.shape, problem.target(), problem.grid());
        let (inputs, strip) = (shape.group_inputs(), target.registers / 8);
        let strips = shape.group_outputs().div_ceil(strip);
        let cached = inputs <= target.l1_bytes / size_of::<f32>() / POINTS / target.lanes;
        let per_output = 45.0 + inputs as f32 * if cached { 25.0 } else { 30.0 };
        let per_tile = 110.0 * inputs as f32 + count([strips, strip]) * per_output + 60.0;
        let tiles = count([shape.groups, rows.div_ceil(TILE), cols.div_ceil(TILE)]);
        let too_large = Algorithm::Winograd5
            .refuse("it needs small images, of at most 64 MB for a vector of them");
        let mut needs = shard::needs(problem, MAX_SHARD, tiles * per_tile).ok_or(too_large)?;
        needs.per_worker += inputs * POINTS * target.lanes;
        needs.packed = size::product(&[shape.groups, strips, strip, inputs, POINTS])?;
        Ok((Self { strip, strips }, needs))
    }

    pub fn pack(&self, problem: &Problem, weights: Weights<'_>, packed: &mut [f32]) {
        let (shape, inputs) = (&problem.shape, problem.shape.group_inputs());
        let strips =
            packed.chunks_exact_mut(self.strip * inputs * POINTS).take(shape.groups * self.strips);
        for (index, packed) in strips.enumerate() {
            let (group, first) = (index / self.strips, index % self.strips * self.strip);
            for (channel, input) in
                (0..self.strip * inputs).map(|at| (at % self.strip, at / self.strip))
            {
                let tap = |row: usize, col: usize| {
                    let exists = first + channel < shape.group_outputs()
                        && row < shape.rows.kernel
                        && col < shape.cols.kernel;
                    if exists {
                        weights.get([group, first + channel, input, row, col])
                    } else {
                        0.0
                    }
                };
                let rows = [0, 1, 2, 3, 4]
                    .map(|row| five_taps::filter([0, 1, 2, 3, 4].map(|col| tap(row, col))));
                for col in 0..SIDE {
                    for (row, weight) in
                        five_taps::filter(rows.map(|row| row[col])).into_iter().enumerate()
                    {
                        packed[((col * inputs + input) * SIDE + row) * self.strip + channel] =
                            weight;
                    }
                }
            }
        }
    }

    /// Returns whether every output is finite. One that is not is stored as NaN.
    pub unsafe fn run<S: Simd>(&self, simd: S, job: &Job<'_>, team: &mut Team<'_>) -> bool {
        let finite = AtomicBool::new(true);
        let compute = |input: &[f32], output: &mut [f32], factors: &mut [f32]| {
            if !self.run_shard(simd, job, input, output, factors) {
                output
                    .iter_mut()
                    .filter(|value| value.is_infinite())
                    .for_each(|value| *value = f32::NAN);
                finite.store(false, Relaxed);
            }
            job.activation.apply_with(simd, output);
        };
        // SAFETY: the caller vouches for the job.
        unsafe { shard::for_each(simd, job, team, compute) };
        finite.into_inner()
    }

    fn run_shard<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        input: &[f32],
        output: &mut [f32],
        factors: &mut [f32],
    ) -> bool {
        let (shape, [_, rows, cols], mut finite) = (&job.problem.shape, job.problem.grid(), true);
        let (inputs, outputs) = (shape.group_inputs(), shape.group_outputs());
        let (factors, plane) = (&mut factors[..inputs * POINTS * S::LANES], rows * cols * S::LANES);
        let groups =
            input.chunks(input.len() / shape.groups).zip(output.chunks_mut(outputs * plane));
        for (group, (input, output)) in groups.enumerate() {
            let weights = &job.packed[group * self.strips * self.strip * inputs * POINTS..];
            let bias = job.bias.map(|bias| &bias[group * outputs..][..outputs]);
            for top in (0..rows).step_by(TILE) {
                for left in (0..cols).step_by(TILE) {
                    transform_tile(simd, shape, input, [top, left], factors);
                    let sides = [TILE.min(rows - top), TILE.min(cols - left)];
                    let tile =
                        Tile { factors, weights, bias, corner: top * cols + left, sides, cols };
                    finite &= tile.compute(simd, output, plane);
                }
            }
        }
        finite
    }
}

/// Writes the factors of one tile, for each channel of a group's part of a shard.
#[inline(always)]
fn transform_tile<S: Simd>(
    simd: S,
    shape: &ConvShape,
    input: &[f32],
    [top, left]: [usize; 2],
    factors: &mut [f32],
) {
    let (inputs, pitch) = (shape.group_inputs(), shape.cols.input * S::LANES);
    let place = |axis: &Axis, padded: usize| {
        padded.checked_sub(axis.padding[0]).filter(|&at| at < axis.input)
    };
    assert!(factors.len() >= inputs * POINTS * S::LANES);
    simd.enter(
        #[inline(always)]
        move || {
            let (transform, mut rows) = (Winograd::<S, 4>(simd), [[simd.zero(); SIDE]; SIDE]);
            let whole = place(&shape.cols, left).filter(|x| x + SIDE <= shape.cols.input);
            for (channel, plane) in
                input.chunks_exact(shape.rows.input * pitch).take(inputs).enumerate()
            {
                for row in 0..SIDE {
                    let Some(y) = place(&shape.rows, top + row) else { continue };
                    let (line, mut values) =
                        (plane.as_ptr().wrapping_add(y * pitch), [simd.zero(); SIDE]);
                    // SAFETY: only pixels of the plane are loaded.
                    unsafe {
                        if let Some(first) = whole {
                            for col in 0..SIDE {
                                values[col] = simd.load(line.add((first + col) * S::LANES));
                            }
                        } else {
                            for col in 0..SIDE {
                                if let Some(x) = place(&shape.cols, left + col) {
                                    values[col] = simd.load(line.add(x * S::LANES));
                                }
                            }
                        }
                    }
                    rows[row] = transform.input(values);
                }
                for col in 0..SIDE {
                    let column = transform.input(rows.map(
                        #[inline(always)]
                        |row| row[col],
                    ));
                    for row in 0..SIDE {
                        let at = ((col * inputs + channel) * SIDE + row) * S::LANES;
                        // SAFETY: the length of the factors was checked above.
                        unsafe { column[row].store(factors.as_mut_ptr().add(at)) };
                    }
                }
            }
        },
    );
}

/// One tile of one group, after its inputs' transform.
struct Tile<'a> {
    factors: &'a [f32],
    weights: &'a [f32],
    bias: Option<&'a [f32]>,
    /// Its first pixel, its rows and columns that exist, and the pixels in a row of the output.
    corner: usize,
    sides: [usize; 2],
    cols: usize,
}

impl Tile<'_> {
    /// Writes the tile in each plane of `output`, and returns whether it is finite.
    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, output: &mut [f32], plane: usize) -> bool {
        let (inputs, strip) = (self.factors.len() / (POINTS * S::LANES), S::REGISTERS / 8);
        simd.enter(
            #[inline(always)]
            move || {
                let (zero, mut probe) = (simd.zero(), simd.zero());
                let mut columns = [[[zero; TILE]; MAX_STRIP]; SIDE];
                for (index, planes) in output.chunks_mut(strip * plane).enumerate() {
                    let mut weights = self.weights[index * strip * inputs * POINTS..]
                        [..strip * inputs * POINTS]
                        .as_ptr();
                    let mut factors = self.factors.as_ptr();
                    for column in &mut columns {
                        let mut sums = [[zero; SIDE]; MAX_STRIP];
                        for _ in 0..inputs {
                            for row in 0..SIDE {
                                // SAFETY: both slices hold these rows for each column and input.
                                unsafe {
                                    let factor = simd.load(factors.add(row * S::LANES));
                                    for channel in 0..S::REGISTERS / 8 {
                                        let weight = simd.splat(
                                            *weights.add(row * (S::REGISTERS / 8) + channel),
                                        );
                                        sums[channel][row] =
                                            weight.mul_add(factor, sums[channel][row]);
                                    }
                                }
                            }
                            factors = simd.opaque(factors.wrapping_add(SIDE * S::LANES));
                            weights = simd.opaque(weights.wrapping_add(SIDE * strip));
                        }
                        for channel in 0..S::REGISTERS / 8 {
                            column[channel] = five_taps::output(simd, sums[channel]);
                        }
                    }
                    for (channel, plane) in planes.chunks_mut(plane).enumerate() {
                        let bias =
                            simd.splat(self.bias.map_or(0.0, |bias| bias[index * strip + channel]));
                        for row in 0..self.sides[0].min(TILE) {
                            let mut points = [zero; SIDE];
                            for col in 0..SIDE {
                                points[col] = columns[col][channel][row];
                            }
                            let [left, right] = five_taps::output(simd, points);
                            probe = (left + right).mul_add(zero, probe);
                            let pixels = &mut plane[(self.corner + row * self.cols) * S::LANES..];
                            simd.write(&mut pixels[..S::LANES], left + bias);
                            if self.sides[1] == TILE {
                                simd.write(&mut pixels[S::LANES..2 * S::LANES], right + bias);
                            }
                        }
                    }
                }
                !S::Vector::any(probe.is_nan())
            },
        )
    }
}
