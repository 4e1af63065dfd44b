//! Convolution by Winograd's F(2x2, 3x3) and F(4x4, 3x3).
//!
//! ```text
//! for each block of tiles
//!   for each vector of lines      gather, transform           factors[lines][tile][point][lane]
//!   for each panel of channels
//!     for each point              tiles x lines x channels    products[channels][tile][point][lane]
//!     for each vector of channels transform back, add the bias, clamp, store
//! ```
//!
//! A *line* is one channel of one pair of [`Runs`]. Each run has at most three taps and no stride,
//! so a large or strided kernel is a 3x3 one on more lines.

mod filters;
mod fives;
mod lazy;
mod tiles;

pub(super) use fives::Fives;

use super::blocks::{Block, Blocks, share, shares_of, spread};
use super::job::{Job, Needs, Problem, count, is_cached};
use super::panel::{Ahead, Panel, Panels};
use super::runs::{Runs, gather};
use super::view::{View, copy};
use super::{Algorithm, Layout};
use crate::simd::Simd;
use crate::workers::Team;
use crate::{Activation, Result, size};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone, Copy, Debug)]
pub(super) struct Winograd {
    /// The side of a tile of outputs: 2 or 4.
    tile: usize,
    runs: [Runs; 2],
    lines: usize,
    /// Blocks of tiles.
    blocks: Blocks,
    panels: Panels,
    /// Whether the weights are transformed as they are used.
    is_lazy: bool,
    /// The tiles that a block has room for.
    capacity: usize,
    /// The lengths of the regions of a worker's scratch: two patches, factors and products.
    regions: [usize; 4],
}

impl Winograd {
    pub fn plan(problem: &Problem, tile: usize) -> Result<(Self, Needs)> {
        Self::with(problem, tile, false)
    }

    /// F(4x4, 3x3) with the weights left untransformed, if the registers suffice.
    pub fn plan_lazy(problem: &Problem) -> Option<(Self, Needs)> {
        Self::with(problem, 4, true).ok().filter(|_| problem.target().registers >= 32)
    }

    fn with(problem: &Problem, tile: usize, is_lazy: bool) -> Result<(Self, Needs)> {
        let (shape, target) = (&problem.shape, problem.target());
        let (lanes, points) = (target.lanes, (tile + 2) * (tile + 2));
        let runs = [shape.rows, shape.cols].map(|axis| Runs::new(axis, 3));
        let lines = shape.group_inputs() * runs[0].count() * runs[1].count();
        // Every strip of tiles reads the panel, so it should stay in the level 1 cache.
        let is_deep = lines > target.l1_bytes / size_of::<f32>() / (4 * lanes);
        let vectors = match (is_lazy, is_deep) {
            (true, _) => 1,
            (false, true) => 2,
            (false, false) => target.registers / 8,
        };
        let panels = Panels::new(shape.group_outputs(), lanes, vectors);
        let [images, rows, cols] = problem.grid();
        let grid = [images, rows.div_ceil(tile), cols.div_ceil(tile)];
        let per_tile = size::product(&[points, lines.next_multiple_of(lanes) + panels.width])?;
        let most = (target.l2_bytes / 2 / size_of::<f32>() / per_tile).clamp(28, 56);
        let blocks = Blocks::consecutive(grid, most, 1);

        let patch = ((blocks.sides[1] * tile + 2) * (blocks.sides[2] * tile + 2))
            .next_multiple_of(16)
            * lanes;
        let capacity = blocks.cells().next_multiple_of(if is_lazy { lazy::TILES } else { 1 });
        let factors = size::product(&[capacity, points, lines.next_multiple_of(lanes)])?;
        if u32::try_from(factors).is_err() {
            return Err(Algorithm::Winograd.refuse("the inputs behind a few outputs exceed 16 GB"));
        }
        let regions = [patch, patch, factors, capacity * points * panels.width];
        let plan = Self { tile, runs, lines, blocks, panels, is_lazy, capacity, regions };
        let packed = size::product(&[shape.groups, panels.padded, plan.weights_per_line(), lines])?;
        let cycles = plan.cycles(problem, grid.iter().product());
        Ok((plan, Needs { packed, shared: lines, per_worker: size::sum(&regions)?, cycles }))
    }

    fn cycles(&self, problem: &Problem, tiles: usize) -> f32 {
        let (shape, target, points) = (&problem.shape, problem.target(), self.points());
        let (blocks, pixels) = (self.blocks.count(), self.tile * self.tile);
        let products =
            points as f32 * (self.panels.cycles(target, tiles.div_ceil(blocks), self.lines) + 60.0);
        let products = if self.is_lazy {
            lazy::CYCLES * count([self.capacity / lazy::TILES, self.lines + 8, self.panels.count()])
        } else {
            products
        };
        let weights = count([self.weights_per_line(), self.lines, self.panels.padded]);
        let from_afar = !is_cached(target, weights * shape.groups as f32);
        let products =
            if from_afar { products.max(0.5 * weights) + 0.15 * weights } else { products };
        let moves = if problem.layout == Layout::Nchw { 11.0 } else { 4.0 } * pixels as f32;
        let inputs =
            count([tiles, self.lines.div_ceil(target.lanes)]) * (4.0 * points as f32 + 1.4 * moves);
        let outputs =
            count([tiles, self.panels.padded / target.lanes]) * (3.0 * points as f32 + 0.7 * moves);
        // Channels last, each run is copied pixel by pixel, however few its channels.
        let per_run = if problem.layout == Layout::Nhwc {
            120 + 3 * pixels * self.blocks.cells() / self.blocks.sides[0]
        } else {
            120
        };
        let gathers = count([
            per_run,
            blocks,
            self.blocks.sides[0],
            self.runs[0].count(),
            self.runs[1].count(),
        ]);
        shape.groups as f32 * (blocks as f32 * products + inputs + outputs + gathers)
    }

    pub fn algorithm(&self) -> Algorithm {
        if self.tile == 2 { Algorithm::Winograd2 } else { Algorithm::Winograd4 }
    }

    /// The products behind one tile.
    fn points(&self) -> usize {
        (self.tile + 2) * (self.tile + 2)
    }

    fn weights_per_line(&self) -> usize {
        if self.is_lazy { 9 } else { self.points() }
    }

    /// Where a panel lies among the packed weights: `[point][line][channel]`, or if the plan is
    /// lazy `[line][tap][channel]`.
    fn place(&self, group: usize, panel: usize) -> Range<usize> {
        let (channels, width) = self.panels.get(panel);
        let (first, depth) =
            (group * self.panels.padded + channels.start, self.weights_per_line() * self.lines);
        first * depth..(first + width) * depth
    }

    /// Returns whether every output is finite. One that is not is stored as NaN.
    pub unsafe fn run<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        shared: &mut [f32],
        team: &mut Team<'_>,
    ) -> bool {
        let offsets: &mut [u32] = bytemuck::cast_slice_mut(&mut shared[..self.lines]);
        for (line, offset) in offsets.iter_mut().enumerate() {
            *offset = (line / S::LANES * self.slab::<S>() + line % S::LANES) as u32;
        }
        let (offsets, groups, finite) =
            (&*offsets, job.problem.shape.groups, AtomicBool::new(true));
        let items = self.blocks.count() * groups;
        let shares = shares_of(team, items, self.panels.count());
        spread(team, items * shares, &|index, scratch| {
            let (item, panels) =
                (index / shares, share(self.panels.count(), shares, index % shares));
            let (tiles, group) = (self.blocks.get(item / groups), item % groups);
            let (patches, scratch) = scratch.split_at_mut(self.regions[0] + self.regions[1]);
            let (factors, products) = scratch.split_at_mut(self.regions[2]);
            let products = &mut products[..self.regions[3]];
            // SAFETY: the caller vouches for the job, and each index has outputs of its own.
            unsafe {
                self.transform_inputs(simd, job, (&tiles, group), patches, factors);
                for panel in panels {
                    let weights = &job.packed[self.place(group, panel)];
                    if const { S::REGISTERS >= 32 } && self.is_lazy {
                        lazy::multiply(
                            simd,
                            tiles.cells(),
                            weights,
                            (factors, self.slab::<S>()),
                            products,
                        );
                    } else {
                        self.multiply(simd, tiles.cells(), (offsets, weights), factors, products);
                    }
                    let Range { start, end } = self.panels.get(panel).0;
                    let first = group * job.problem.shape.group_outputs();
                    if !self.store_outputs(
                        simd,
                        job,
                        &tiles,
                        first + start..first + end,
                        products,
                        patches,
                    ) {
                        finite.store(false, Relaxed);
                    }
                }
            }
        });
        finite.into_inner()
    }

    /// The factors, or the products, of one vector of lines or channels.
    fn slab<S: Simd>(&self) -> usize {
        self.capacity * self.points() * S::LANES
    }

    unsafe fn transform_inputs<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        (tiles, group): (&Block, usize),
        patches: &mut [f32],
        factors: &mut [f32],
    ) {
        let (channels, across) = (job.problem.shape.group_inputs(), self.runs[1].count());
        let (rows, cols) = (tiles.rows * self.tile + 2, tiles.cols * self.tile + 2);
        let (patch, planes) = patches.split_at_mut(self.regions[0]);
        let per_image = tiles.rows * tiles.cols * self.points() * S::LANES;
        for (first, factors) in
            (0..self.lines).step_by(S::LANES).zip(factors.chunks_mut(self.slab::<S>()))
        {
            let lines = first..self.lines.min(first + S::LANES);
            let transposes = job.problem.layout == Layout::Nchw;
            if lines.len() < S::LANES {
                // Stale lanes are never used, but subnormal ones would be slow.
                patch.fill(0.0);
            }
            if self.is_lazy {
                factors[tiles.images * per_image..].fill(0.0);
            }
            for (image, factors) in (0..tiles.images).zip(factors.chunks_mut(per_image)) {
                let interleaved = View::new(patch.as_mut_ptr(), [1, cols * S::LANES, S::LANES]);
                let planar =
                    View::new(planes.as_mut_ptr(), [(rows * cols).next_multiple_of(16), cols, 1]);
                let mut line = lines.start;
                // SAFETY: the spans are of the input's axes, and each patch has room for a vector
                // of lines of the largest block.
                unsafe {
                    while line < lines.end {
                        let (run, channel) = (line / channels, line % channels);
                        let count = (channels - channel).min(lines.end - line);
                        let rows = self.runs[0].span(run / across, tiles.row * self.tile, rows);
                        let cols = self.runs[1].span(run % across, tiles.col * self.tile, cols);
                        let source =
                            job.input.view(tiles.image + image, [group * channels + channel, 0, 0]);
                        let target = if transposes { planar } else { interleaved };
                        gather(
                            simd,
                            source,
                            count,
                            [&rows, &cols],
                            target.from([line - first, 0, 0]),
                        );
                        line += count;
                    }
                    if transposes {
                        copy(simd, planar, interleaved, [lines.len(), rows, cols]);
                    }
                }
                tiles::transform_inputs(simd, self.tile, [tiles.rows, tiles.cols], patch, factors);
            }
        }
    }

    fn multiply<S: Simd>(
        &self,
        simd: S,
        tiles: usize,
        (offsets, weights): (&[u32], &[f32]),
        factors: &[f32],
        products: &mut [f32],
    ) {
        let (points, products) = (self.points(), products.as_mut_ptr());
        for (point, weights) in weights.chunks_exact(weights.len() / points).enumerate() {
            let (channels, vector_stride) = (weights.len() / self.lines, self.slab::<S>());
            let panel = Panel {
                offsets,
                weights,
                channels,
                bias: &[],
                activation: Activation::Identity,
                vector_stride,
                ahead: Ahead::after(weights),
            };
            let places = (0..tiles).map(|tile| (tile * points + point) * S::LANES);
            let pixels =
                places.map(|at| (factors.as_ptr().wrapping_add(at), products.wrapping_add(at)));
            // SAFETY: there is a slab of factors for each vector of lines, and one of products for
            // each vector of the panel.
            unsafe { panel.multiply(simd, tiles, pixels) };
        }
    }

    /// Turns the products of a panel into outputs, and returns whether they are all finite.
    unsafe fn store_outputs<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        tiles: &Block,
        channels: Range<usize>,
        products: &[f32],
        patch: &mut [f32],
    ) -> bool {
        let ([_, rows, cols], mut finite) = (job.problem.grid(), true);
        let (row, col) = (tiles.row * self.tile, tiles.col * self.tile);
        let (rows, cols) =
            ((tiles.rows * self.tile).min(rows - row), (tiles.cols * self.tile).min(cols - col));
        let block = Block { row, col, rows, cols, ..*tiles };
        let per_image = tiles.rows * tiles.cols * self.points() * S::LANES;
        let patch =
            View::new(patch[..rows * cols * S::LANES].as_mut_ptr(), [1, cols * S::LANES, S::LANES]);
        for (first, products) in
            channels.clone().step_by(S::LANES).zip(products.chunks(self.slab::<S>()))
        {
            let dims = [S::LANES.min(channels.end - first), rows, cols];
            let bias = job.bias.map_or(&[][..], |bias| &bias[first..first + dims[0]]);
            for (image, products) in (0..tiles.images).zip(products.chunks(per_image)) {
                let output = job.output_of(&block, image, first);
                let transposes = job.problem.layout == Layout::Nchw;
                let target = if transposes { patch } else { output };
                // SAFETY: the box fits in the patch, and these outputs are the block's.
                unsafe {
                    finite &= tiles::transform_outputs(
                        simd,
                        self.tile,
                        products,
                        (bias, job.activation),
                        target,
                        dims,
                    );
                    if transposes {
                        copy(simd, patch, output, dims);
                    }
                }
            }
        }
        // SAFETY: these outputs are the block's.
        unsafe { job.finish(simd, &block, channels) };
        finite
    }
}
