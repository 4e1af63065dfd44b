//! Layers on shards, and optimisers.
//!
//! A case has three samples, which the lanes hold in turn, so its oracle's cost does not grow
//! with the width of the vectors.

pub mod conv;
pub mod invalid;
pub mod loss;
pub mod norm;
pub mod optim;
pub mod pool;
pub mod shard;

use crate::{Draw, Run};
use alloc::vec::Vec;
use convlane_kernels::geometry::Axis;

const SAMPLES: usize = 3;

fn lanes(run: &Run<'_>) -> usize {
    run.backend.target().lanes
}

/// The shard whose lanes hold the samples in turn.
fn interleave<T: Copy>(run: &Run<'_>, samples: &[T]) -> Vec<T> {
    let (len, lanes) = (samples.len() / SAMPLES, lanes(run));
    (0..len * lanes).map(|at| samples[at % lanes % SAMPLES * len + at / lanes]).collect()
}

/// A window that fits its input.
fn axis(draw: &mut Draw<'_>, longest: usize) -> Axis {
    let (kernel, stride, dilation) = (draw.int(1..=5), draw.rarely(1..=4), draw.rarely(1..=3));
    let mut axis = Axis {
        input: 0,
        kernel,
        stride,
        dilation,
        padding: [draw.rarely(0..=4), draw.rarely(0..=4)],
    };
    axis.input = axis.span().saturating_sub(axis.padded()).max(1) + draw.size(0..=longest);
    axis
}
