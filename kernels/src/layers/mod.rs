//! Network layers and their gradients, with the batch in the vector lanes.
//!
//! A *shard* is as many samples as the backend has lanes, stored `[channel][row][column][lane]`:
//!
//! ```text
//! | pixel 0 of samples 0..16 | pixel 1 of samples 0..16 | ...
//! ```
//!
//! Each pixel is one vector, so every lane works whatever the channel count, stride or width, and
//! no kernel has a masked edge or a shuffle. With one lane the layout is plain CHW.
//!
//! A kernel handles one shard on the calling thread; shards are what threads share out. Where a
//! batch does not fill its last shard, `live` is the number of lanes that hold samples.

mod batch_norm;
mod conv;
mod dropout;
mod loss;
pub mod norm;
mod pool;
mod runs;
mod shard;
mod softmax;

pub use batch_norm::{BatchNorm, ShardNorm};
pub use conv::{Convolution, Store};
pub use dropout::{derive_key, dropout, sample_key};
pub use loss::Loss;
pub use pool::{PoolKind, Pooling};
pub use shard::{Samples, Scaling, gather, scatter};
pub use softmax::{softmax, softmax_backward};

use crate::simd::{Simd, Vector};

/// A mask of the first `live` lanes.
#[inline(always)]
fn live_lanes<S: Simd>(simd: S, live: usize) -> <S::Vector as Vector>::Mask {
    simd.lane_numbers().lt(simd.splat(live as f32))
}

/// Adds up `terms` of each vector of equally long sources, lane by lane, in four running sums each.
#[inline(always)]
fn sum_each<S: Simd, const SOURCES: usize, const SUMS: usize>(
    simd: S,
    sources: [&[f32]; SOURCES],
    terms: impl Fn([S::Vector; SOURCES]) -> [S::Vector; SUMS],
) -> [S::Vector; SUMS] {
    let count = sources[0].len() / S::LANES;
    assert!(sources.iter().all(|source| source.len() >= count * S::LANES));
    let mut sums = [[simd.zero(); SUMS]; 4];
    let mut operands = [simd.zero(); SOURCES];
    for first in (0..count).step_by(4) {
        for i in 0..4 {
            if first + i < count {
                for n in 0..SOURCES {
                    // SAFETY: each source holds `count` vectors.
                    operands[n] =
                        unsafe { simd.load(sources[n].as_ptr().add((first + i) * S::LANES)) };
                }
                let terms = terms(operands);
                for n in 0..SUMS {
                    sums[i][n] = sums[i][n] + terms[n];
                }
            }
        }
    }
    for n in 0..SUMS {
        sums[0][n] = (sums[0][n] + sums[1][n]) + (sums[2][n] + sums[3][n]);
    }
    sums[0]
}

/// [`sum_each`] with one term.
#[inline(always)]
fn sum_vectors<S: Simd, const SOURCES: usize>(
    simd: S,
    sources: [&[f32]; SOURCES],
    term: impl Fn([S::Vector; SOURCES]) -> S::Vector,
) -> S::Vector {
    sum_each(
        simd,
        sources,
        #[inline(always)]
        |operands| [term(operands)],
    )[0]
}
