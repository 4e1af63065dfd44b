//! Transposes plain samples into a shard and back, a square of lanes at a time.

use crate::simd::{MAX_LANES, Simd, Vector};
use crate::{Backend, Error, Result, size};

/// The values of up to a shard of samples, one slice for each.
#[derive(Clone, Copy, Debug)]
pub enum Samples<'a> {
    /// Bytes, read as the numbers 0 to 255.
    Bytes(&'a [&'a [u8]]),
    /// Floats.
    Floats(&'a [&'a [f32]]),
}

/// `x * scale + offset`, with one pair for each equally long channel of a sample.
#[derive(Clone, Copy, Debug)]
pub struct Scaling<'a> {
    /// The factors.
    pub scale: &'a [f32],
    /// The addends.
    pub offset: &'a [f32],
}

fn check_count(backend: Backend, samples: usize) -> Result<usize> {
    let limit = backend.target().lanes;
    if samples > limit {
        return Err(Error::TooLarge {
            what: "the number of samples in a shard",
            value: samples,
            limit,
        });
    }
    Ok(limit)
}

/// Puts the first `len` values of each sample in a lane of `shard`, and 0 in the other lanes.
pub fn gather(backend: Backend, samples: Samples<'_>, len: usize, shard: &mut [f32]) -> Result<()> {
    fn check<T>(backend: Backend, samples: &[&[T]], len: usize) -> Result<usize> {
        samples.iter().try_for_each(|sample| size::take("a sample", sample, len).map(drop))?;
        size::product(&[len, check_count(backend, samples.len())?])
    }
    match samples {
        Samples::Floats(samples) => {
            let shard = size::take_mut("the shard", shard, check(backend, samples, len)?)?;
            dispatch!(backend, simd => {
                gather_with(simd, samples, shard, #[inline(always)] |values| simd.read(values))
            })
        }
        Samples::Bytes(samples) => {
            let shard = size::take_mut("the shard", shard, check(backend, samples, len)?)?;
            dispatch!(backend, simd => {
                gather_with(simd, samples, shard, #[inline(always)] |bytes| read_bytes(simd, bytes))
            })
        }
    }
}

#[inline(always)]
fn read_bytes<S: Simd>(simd: S, bytes: &[u8]) -> S::Vector {
    let mut padded = [0; MAX_LANES];
    let whole = if bytes.len() >= S::LANES {
        bytes
    } else {
        padded[..bytes.len()].copy_from_slice(bytes);
        &padded
    };
    // SAFETY: `whole` holds at least a byte for each lane.
    unsafe { simd.load_bytes(whole.as_ptr()) }
}

#[inline(always)]
fn gather_with<S: Simd, T>(
    simd: S,
    samples: &[&[T]],
    shard: &mut [f32],
    read: impl Fn(&[T]) -> S::Vector,
) {
    let mut at = 0;
    let mut squares = shard.chunks_exact_mut(S::LANES * S::LANES);
    macro_rules! transpose_into {
        ($target:expr, $count:expr) => {
            let mut square = [simd.zero(); MAX_LANES];
            for lane in 0..S::LANES {
                if let Some(sample) = samples.get(lane) {
                    // Samples lie far apart, in more streams than the hardware follows.
                    simd.prefetch(sample.as_ptr().wrapping_add(at).wrapping_byte_add(128));
                    square[lane] = read(&sample[at..][..$count]);
                }
            }
            simd.transpose(&mut square);
            for pixel in 0..S::LANES {
                if pixel < $count {
                    simd.write(&mut $target[pixel * S::LANES..][..S::LANES], square[pixel]);
                }
            }
        };
    }
    for target in &mut squares {
        transpose_into!(target, S::LANES);
        at += S::LANES;
    }
    let rest = squares.into_remainder();
    if !rest.is_empty() {
        transpose_into!(rest, rest.len() / S::LANES);
    }
}

/// Writes the first `live` lanes of `shard` as plain samples of `len` values, `stride` apart.
pub fn scatter(
    backend: Backend,
    shard: &[f32],
    len: usize,
    live: usize,
    samples: &mut [f32],
    stride: usize,
) -> Result<()> {
    let shard =
        size::take("the shard", shard, size::product(&[len, check_count(backend, live)?])?)?;
    if live > 1 && stride < len {
        return Err(Error::OverlappingOutput);
    }
    let extent =
        size::sum(&[size::product(&[live.saturating_sub(1), stride])?, len * live.min(1)])?;
    let samples = size::take_mut("the samples", samples, extent)?;
    dispatch!(backend, simd => scatter_with(simd, shard, live, samples, stride))
}

#[inline(always)]
fn scatter_with<S: Simd>(simd: S, shard: &[f32], live: usize, samples: &mut [f32], stride: usize) {
    for (index, source) in shard.chunks(S::LANES * S::LANES).enumerate() {
        let count = source.len() / S::LANES;
        let mut square = [simd.zero(); MAX_LANES];
        for pixel in 0..S::LANES {
            if pixel < count {
                square[pixel] = simd.read(&source[pixel * S::LANES..][..S::LANES]);
            }
        }
        simd.transpose(&mut square);
        for lane in 0..S::LANES {
            if lane < live {
                simd.write(&mut samples[lane * stride + index * S::LANES..][..count], square[lane]);
            }
        }
    }
}

impl Scaling<'_> {
    /// Scales a whole shard in place.
    pub fn apply(&self, backend: Backend, shard: &mut [f32]) -> Result<()> {
        size::same("the number of offsets", self.scale.len(), self.offset.len())?;
        let plane = super::norm::plane_len(backend, self.scale.len(), shard.len())?;
        dispatch!(backend, simd => {
            for (channel, values) in shard.chunks_exact_mut(plane).enumerate() {
                let scale = simd.splat(self.scale[channel]);
                let offset = simd.splat(self.offset[channel]);
                simd.update(values, [], #[inline(always)] |x, []| x.mul_add(scale, offset));
            }
        })
    }
}
