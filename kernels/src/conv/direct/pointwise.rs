//! A 1x1 convolution of NCHW tensors: the weights times the planes, with pixels in the lanes.
//!
//! It is a matrix product whose right side is read once, from memory, in as many streams as there
//! are channels, which is more than the hardware follows. So two vectors of pixels at a time are
//! packed into the level 1 cache, behind the multiplications:
//! the first strip reads the input where it lies and packs it on the way. Meanwhile all strips
//! prefetch the next *stretch* of pixels, one channel after another.

use super::strips::{Strips, biased};
use crate::conv::Layout;
use crate::conv::blocks::{Block, share, shares_of, spread};
use crate::conv::job::{Job, Needs, Problem, clamp_tile, count};
use crate::gemm::micro::accumulate;
use crate::simd::{Simd, Vector};
use crate::size;
use crate::workers::Team;

const VECTORS: usize = 2;
/// The tiles in a stretch.
const STRETCH: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct Pointwise {
    pub strips: Strips,
}

/// One strip by two vectors of pixels.
struct Tile<'a> {
    job: &'a Job<'a>,
    weights: &'a [f32],
    /// The strip's first channel, and the end of its group's.
    channel: usize,
    end: usize,
    input: *const f32,
    packed: *mut f32,
    output: *mut f32,
    /// Where each vector starts. At the end of a plane they overlap, so that both are whole.
    starts: [usize; VECTORS],
    /// The next stretch, in the first channel that this tile prefetches.
    ahead: *const f32,
    /// The steps to spend on each such channel, and the bytes to advance in a step.
    pace: [usize; 2],
}

impl Pointwise {
    pub fn plan(problem: &Problem) -> Option<(Self, Needs)> {
        let (shape, target) = (&problem.shape, problem.target());
        let (depth, pixels, width) =
            (shape.group_inputs(), shape.cols.input, VECTORS * target.lanes);
        if !problem.is_pointwise() || problem.layout == Layout::Nhwc || pixels < target.lanes {
            return None;
        }
        let strips = Strips::new(shape.group_outputs(), target.registers / 8, 3);
        let outputs = strips.start(strips.count);
        let vectors = count([shape.batch, shape.groups, pixels.div_ceil(width), VECTORS]);
        let cycles =
            vectors * (depth as f32 * (0.53 * outputs as f32 + 1.0) + 4.0 * outputs as f32 + 20.0);
        let (packed, per_worker) = (
            size::product(&[shape.groups, outputs, depth]).ok()?,
            size::product(&[depth, width]).ok()?,
        );
        Some((Self { strips }, Needs { packed, shared: 0, per_worker, cycles }))
    }

    pub unsafe fn run<S: Simd>(&self, simd: S, job: &Job<'_>, team: &mut Team<'_>) {
        let (shape, strips, width) = (&job.problem.shape, &self.strips, VECTORS * S::LANES);
        let (depth, outputs, pixels) =
            (shape.group_inputs(), shape.group_outputs(), shape.cols.input);
        let tiles = pixels.div_ceil(width);
        // The last tile takes a whole vector, so the one before it may end early.
        let edge = |place: usize| {
            if place == tiles { pixels } else { (place * width).min(pixels - S::LANES) }
        };
        let items = shape.batch * shape.groups * tiles;
        let shares = shares_of(team, items, strips.count);
        let fetched = depth.div_ceil(STRETCH * (strips.count / shares));
        let steps = depth.div_ceil(fetched);
        let pace = [steps, (STRETCH * width * size_of::<f32>()).div_ceil(steps)];
        spread(team, items * shares, &|index, scratch| {
            let (item, own) = (index / shares, share(strips.count, shares, index % shares));
            let (image, group) = (item / tiles / shape.groups, item / tiles % shape.groups);
            let (col, end, first) = (edge(item % tiles), edge(item % tiles + 1), group * outputs);
            let input = job.input.view(image, [group * depth, 0, 0]).start.cast_const();
            let next = (item % tiles / STRETCH + 1) * STRETCH * width;
            let next = input.wrapping_add(if next < pixels { next } else { depth * pixels });
            let packed = scratch[..depth * width].as_mut_ptr();
            // SAFETY: the caller vouches for the job, and each index has outputs of its own.
            unsafe {
                for (turn, channels) in own.clone().map(|strip| strips.get(strip)).enumerate() {
                    let weights = (group * strips.start(strips.count) + channels.start) * depth;
                    let fetches = (item % tiles % STRETCH * own.len() + turn) * fetched;
                    let tile = Tile {
                        job,
                        weights: &job.packed[weights..][..channels.len() * depth],
                        channel: first + channels.start,
                        end: first + outputs,
                        input,
                        packed,
                        output: job.output.view(image, [0; 3]).start,
                        starts: [col, (col + S::LANES).min(end - S::LANES)],
                        ahead: next
                            .wrapping_add(fetches.min(depth.saturating_sub(fetched)) * pixels),
                        pace,
                    };
                    tile.run(simd, channels.len(), turn == 0);
                }
                let block = Block { image, row: 0, col, images: 1, rows: 1, cols: end - col };
                job.finish(
                    simd,
                    &block,
                    first + strips.start(own.start)..first + strips.start(own.end).min(outputs),
                );
            }
        });
    }
}

impl Tile<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, channels: usize, packs: bool) {
        macro_rules! by_channels {
            ($($channels:literal)+) => {
                match (channels, packs) {
                    $(($channels, true) => by_channels!($channels, true),
                    ($channels, false) => by_channels!($channels, false),)+
                    _ => unreachable!(),
                }
            };
            ($channels:literal, $packs:literal) => {
                simd.enter(
                    #[inline(always)]
                    // SAFETY: the caller vouches for the tile.
                    move || unsafe { self.kernel::<S, $channels, $packs>(simd) },
                )
            };
        }
        if const { S::REGISTERS >= 32 } { by_channels!(4 8 12) } else { by_channels!(2 4 6) }
    }

    #[inline(always)]
    unsafe fn kernel<S: Simd, const C: usize, const PACKS: bool>(&self, simd: S) {
        let Self { job, channel, input, packed, starts, pace: [steps, pace], .. } = *self;
        let (weights, pixels, count) =
            (self.weights.as_ptr(), job.problem.shape.cols.input, self.end - channel);
        let target =
            |c: usize, v: usize| self.output.wrapping_add((channel + c) * pixels + starts[v]);
        let mut sums = biased::<S, C, VECTORS>(simd, job.bias, channel);
        // The next tile's outputs.
        for c in 0..C {
            (0..VECTORS)
                .for_each(|v| simd.prefetch_far(target(c, v).wrapping_add(3 * S::LANES - 1)));
        }
        // SAFETY: the vectors lie in their planes, and the scratch holds them for each channel.
        unsafe {
            let (depth, mut first, mut stretch) = (self.weights.len() / C, 0, self.ahead);
            while first < depth {
                let mut ahead = stretch;
                accumulate(
                    simd,
                    &mut sums,
                    steps.min(depth - first),
                    #[inline(always)]
                    |step, c| *weights.add((first + step) * C + c),
                    #[inline(always)]
                    |step, v| {
                        if v == 0 {
                            simd.prefetch_far(ahead);
                            ahead = ahead.wrapping_byte_add(pace);
                        }
                        let place = packed.add(((first + step) * VECTORS + v) * S::LANES);
                        if PACKS {
                            let vector = simd.load(input.add((first + step) * pixels + starts[v]));
                            vector.store(place);
                            return vector;
                        }
                        simd.load(place)
                    },
                );
                (first, stretch) = (first + steps, stretch.wrapping_add(pixels));
            }
            clamp_tile(simd, job.activation, &mut sums);
            for c in 0..C {
                for v in 0..VECTORS {
                    if c < count {
                        sums[c][v].store(target(c, v));
                    }
                }
            }
        }
    }
}
