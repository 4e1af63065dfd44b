//! Dropout whose mask is a hash of each sample's key and the element's index. It needs no stored
//! mask, and gives a sample the same one in any lane, on any thread and any backend.

use crate::simd::{MAX_LANES, Simd};
use crate::{Backend, Error, Result, size};

/// The random number of one sample of a training step: it depends on neither the lane nor the
/// thread. Purpose 0 is augmentation, and `n + 1` the layer at position `n`.
pub fn sample_key(seed: u64, step: u64, position: usize, purpose: usize) -> u64 {
    [step, position as u64, purpose as u64].into_iter().fold(seed, derive_key)
}

/// A random number for each pair of a key and a label, by the finaliser of SplitMix64.
pub fn derive_key(key: u64, label: u64) -> u64 {
    let mixed = key.wrapping_add(label.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// Zeroes each value with probability `rate` and scales the others by `1 / (1 - rate)`, in place.
/// `keys` has a random number for each lane. The same call on the gradient is the backward pass.
pub fn dropout(backend: Backend, rate: f32, keys: &[u64], shard: &mut [f32]) -> Result<()> {
    if !(0.0..1.0).contains(&rate) {
        return Err(Error::NotApplicable {
            what: "dropout",
            reason: "the rate must be at least 0 and below 1",
        });
    }
    let keys = size::take("the keys", keys, backend.target().lanes)?;
    super::norm::plane_len(backend, 1, shard.len())?;
    dispatch!(backend, simd => drop_lanes(simd, rate, keys, shard))
}

/// Integer loops over the lanes, which the compiler turns into the backend's vectors.
#[inline(always)]
fn drop_lanes<S: Simd>(simd: S, rate: f32, keys: &[u64], shard: &mut [f32]) {
    let (threshold, scale) = ((f64::from(rate) * 4_294_967_296.0) as u32, 1.0 / (1.0 - rate));
    let (mut counters, mut salts) = ([0; MAX_LANES], [0; MAX_LANES]);
    for lane in 0..S::LANES {
        (counters[lane], salts[lane]) = (keys[lane] as u32, (keys[lane] >> 32) as u32);
    }
    for values in shard.chunks_exact_mut(S::LANES) {
        let mut factors = [0.0; MAX_LANES];
        for lane in 0..S::LANES {
            counters[lane] = counters[lane].wrapping_add(0x9e37_79b9);
            let mixed =
                (counters[lane] ^ counters[lane] >> 16).wrapping_mul(0x85eb_ca6b) ^ salts[lane];
            let mixed = (mixed ^ mixed >> 13).wrapping_mul(0xc2b2_ae35);
            factors[lane] = if mixed < threshold { 0.0 } else { scale };
        }
        let dropped = simd.read(values) * simd.read(&factors);
        simd.write(values, dropped);
    }
}
