//! 1-D convolution with fixed taps: of whole signals ([`Plan`]) and of streams ([`Stream`]).
//!
//! ```text
//! y[i] = sum_k taps[k] * signal[i - k]      packed: | spectrum | twiddles | taps |
//! ```

mod blocks;
mod direct;
mod shape;
mod stream;

pub use shape::{Algorithm, Mode, Shape};
pub use stream::Stream;

use crate::workers::{Disjoint, Scratch, Team};
use crate::{Backend, Result, Workers, size};
use blocks::Blocks;

/// The cost that makes it worth waking another thread, and the cost of one part.
const THREAD_COST: u64 = 300_000;
const PART_COST: u64 = 100_000;
/// Outputs that are a whole number of tiles on every backend.
const WHOLE_TILES: usize = 128;

/// A plan to convolve signals of one length with the same taps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    backend: Backend,
    shape: Shape,
    batch: usize,
    /// `None` for the direct method.
    blocks: Option<Blocks>,
    repairs: bool,
    /// The time for one signal, in vector multiply-adds.
    cost: u64,
    /// Outputs in one piece of work.
    piece: usize,
    /// Whether the threads share each transform, there being too few to go round.
    shares_blocks: bool,
    threads: usize,
    scratch: Scratch,
}

impl Plan {
    /// Plans for one signal at a time.
    pub fn new(backend: Backend, shape: Shape, algorithm: Algorithm) -> Result<Self> {
        let Shape { taps, signal, first, outputs } = shape;
        size::sum(&[taps, signal])?;
        let end = size::sum(&[first, outputs])?;
        let direct_cost = direct::cost(backend, taps, signal, first..end);
        let fft = match algorithm {
            Algorithm::Fft => Some(Blocks::choose(backend, shape)?),
            Algorithm::Auto if backend != Backend::Loops => {
                Blocks::choose(backend, shape).ok().filter(|&(_, cost)| cost < direct_cost)
            }
            _ => None,
        };
        let (blocks, cost) = fft.map_or((None, direct_cost), |(blocks, cost)| (Some(blocks), cost));
        let pieces = (cost / PART_COST).clamp(1, outputs.max(1) as u64) as usize;
        let tiles = outputs.div_ceil(pieces).max(1).next_multiple_of(WHOLE_TILES);
        let plan = Self {
            backend,
            shape,
            batch: 1,
            blocks,
            repairs: algorithm == Algorithm::Auto,
            cost,
            piece: blocks.map_or(tiles, |blocks| blocks.step),
            shares_blocks: false,
            threads: 1,
            scratch: Scratch::new(0, 0, 1)?,
        };
        size::sum(&[plan.tables_len(), taps])?;
        plan.with_batch(1)
    }

    /// The plan for `batch` signals one after another. It takes the same packed taps, and gives
    /// each signal the same result.
    pub fn with_batch(self, batch: usize) -> Result<Self> {
        size::product(&[batch, self.shape.signal.max(self.shape.outputs)])?;
        let worth = self.cost.saturating_mul(batch as u64) / THREAD_COST;
        let threads = usize::try_from(worth).unwrap_or(usize::MAX).max(1);
        let transform = self.blocks.map(|blocks| blocks.transform);
        let shares_blocks = transform.is_some_and(|transform| transform.cost() > 2 * THREAD_COST)
            && batch * self.shape.outputs.div_ceil(self.piece) < 8;
        let work = transform.map_or(0, |transform| transform.len());
        let (shared, private) = if shares_blocks { (work, 0) } else { (0, work) };
        let scratch = Scratch::new(shared, private, threads)?;
        Ok(Self { batch, shares_blocks, threads, scratch, ..self })
    }

    /// The shape that was planned for.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The length of the FFT, or `None` for the direct method.
    pub fn fft_len(&self) -> Option<usize> {
        self.blocks.map(|blocks| blocks.transform.len())
    }

    /// The method that was chosen: never [`Algorithm::Auto`].
    pub fn algorithm(&self) -> Algorithm {
        if self.blocks.is_some() { Algorithm::Fft } else { Algorithm::Direct }
    }

    /// Floats that [`pack`](Self::pack) writes. They are read fastest from a 64-byte boundary.
    pub fn packed_len(&self) -> usize {
        self.tables_len() + self.shape.taps
    }

    /// Floats of scratch that [`run`](Self::run) needs on `workers` threads.
    #[inline]
    pub fn scratch_len(&self, workers: usize) -> usize {
        self.scratch.len(workers)
    }

    fn tables_len(&self) -> usize {
        self.blocks.map_or(0, |blocks| blocks.packed_len())
    }

    /// Prepares the taps for [`run`](Self::run).
    pub fn pack(&self, taps: &[f32], packed: &mut [f32]) -> Result<()> {
        let taps = size::take("the taps", taps, self.shape.taps)?;
        self.pack_with(packed, |slots| slots.copy_from_slice(taps))
    }

    /// Prepares the taps that `write` produces.
    pub(crate) fn pack_with(
        &self,
        packed: &mut [f32],
        write: impl FnOnce(&mut [f32]),
    ) -> Result<()> {
        let packed = size::take_mut("the packed taps", packed, self.packed_len())?;
        self.backend.require()?;
        let (tables, taps) = packed.split_at_mut(self.tables_len());
        write(taps);
        self.blocks.map_or(Ok(()), |blocks| blocks.pack(taps, tables))
    }

    /// Convolves `signals`, which are `[batch][signal]`, into `output`, `[batch][outputs]`.
    pub fn run(
        &self,
        packed: &[f32],
        signals: &[f32],
        output: &mut [f32],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let Shape { signal, first, outputs, .. } = self.shape;
        let packed = size::take("the packed taps", packed, self.packed_len())?;
        let signals = size::take("the signal", signals, self.batch * signal)?;
        let output = size::take_mut("the output", output, self.batch * outputs)?;
        if self.blocks.is_none() && self.batch == 1 && outputs <= self.piece {
            return direct::convolve(self.backend, (packed, signals), first, output);
        }
        self.backend.require()?;
        let (shared, mut team) = self.scratch.split(scratch, workers)?;
        let (per_signal, output) =
            (outputs.div_ceil(self.piece), Disjoint::new(output.as_mut_ptr()));
        let run_piece = |index: usize, work: &mut [f32], team: Option<&mut Team<'_>>| {
            let (row, start) = (index / per_signal, index % per_signal * self.piece);
            // SAFETY: each piece is run once, and they divide the output among them.
            let output = unsafe {
                let at = output.ptr().add(row * outputs + start);
                core::slice::from_raw_parts_mut(at, self.piece.min(outputs - start))
            };
            let signal = &signals[row * signal..][..signal];
            let done = self.piece(packed, signal, (first + start, output), work, team);
            debug_assert!(done.is_ok(), "the arguments were checked");
        };
        let pieces = self.batch * per_signal;
        if self.shares_blocks {
            (0..pieces).for_each(|index| run_piece(index, shared, Some(&mut team)));
        } else if self.threads == 1 {
            team.run(1, &|_, work| (0..pieces).for_each(|index| run_piece(index, work, None)));
        } else {
            let group = pieces.div_ceil(self.threads.saturating_mul(2)).max(1);
            team.run(pieces.div_ceil(group), &|part, work| {
                let indices = part * group..pieces.min((part + 1) * group);
                indices.for_each(|index| run_piece(index, work, None));
            });
        }
        Ok(())
    }

    fn piece(
        &self,
        packed: &[f32],
        signal: &[f32],
        (first, output): (usize, &mut [f32]),
        work: &mut [f32],
        team: Option<&mut Team<'_>>,
    ) -> Result<()> {
        let (tables, taps) = packed.split_at(self.tables_len());
        let Some(blocks) = &self.blocks else {
            return direct::convolve(self.backend, (taps, signal), first, output);
        };
        if !blocks.run(tables, signal, (first, output), work, team)? && self.repairs {
            blocks::repair(self.backend, (taps, signal), first, output)?;
        }
        Ok(())
    }
}
