//! Samples into a shard and back, with scaling and dropout on the way.

use super::lanes;
use crate::{Draw, Expected, Family, Lab, Outcome, Values, ensure};
use alloc::{vec, vec::Vec};
use convlane_kernels::Backend;
use convlane_kernels::layers::{self, Samples, Scaling};

/// Samples of `channels` planes.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// Planes in a sample.
    pub channels: usize,
    /// Values in a plane.
    pub plane: usize,
    /// The shard's samples, or its lanes if they are fewer.
    pub live: usize,
    /// Unused values between the samples that come back.
    pub gap: usize,
}

impl Family for Transfer {
    fn draw(draw: &mut Draw<'_>) -> Self {
        Self {
            channels: draw.int(1..=3),
            plane: draw.size(1..=70),
            live: draw.int(0..=16),
            gap: draw.rarely(0..=3),
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { channels, plane, gap, .. } = *self;
        let len = channels * plane;
        let floats: Vec<_> = (0..self.live).map(|_| lab.input(len)).collect();
        let low_bytes =
            |sample: &[f32]| sample.iter().map(|x| (x.to_bits() % 257) as u8).collect::<Vec<_>>();
        let bytes: Vec<_> = floats.iter().map(|sample| lab.copy(&low_bytes(sample))).collect();
        let [scale, offset] = [(); 2].map(|()| lab.input_of(Values::Uniform, channels));
        lab.on_each_backend(|run| {
            let (backend, lanes) = (run.backend, lanes(run));
            let live = self.live.min(lanes);
            let (floats, bytes): (Vec<_>, Vec<_>) =
                (0..live).map(|lane| (&*floats[lane], &*bytes[lane])).unzip();
            let each = |of: &dyn Fn(usize, usize) -> Expected| {
                (0..len * lanes).map(|at| of(at % lanes, at / lanes)).collect::<Vec<_>>()
            };
            let float = |lane: usize, at: usize| floats.get(lane).map_or(0.0, |sample| sample[at]);
            let (mut shard, mut scaled) = (lab.dirty(len * lanes), lab.dirty(len * lanes));

            layers::gather(backend, Samples::Bytes(&bytes), len, &mut scaled)?;
            Scaling { scale: &scale, offset: &offset }.apply(backend, &mut scaled)?;
            run.compare(
                "scaled bytes",
                &scaled,
                &each(&|lane, at| {
                    let byte = bytes.get(lane).map_or(0.0, |sample| f64::from(sample[at]));
                    Expected::sum(
                        byte * f64::from(scale[at / plane]) + f64::from(offset[at / plane]),
                        byte + 1.0,
                        2,
                    )
                }),
            )?;

            layers::gather(backend, Samples::Floats(&floats), len, &mut shard)?;
            run.compare(
                "the shard",
                &shard,
                &each(&|lane, at| Expected::exactly(float(lane, at))),
            )?;
            let stride = len + gap;
            let mut back = lab.copy(&vec![7.0; (live * stride).saturating_sub(gap)]);
            layers::scatter(backend, &shard, len, live, &mut back, stride)?;
            let returned = |at: usize| {
                Expected::exactly(if at % stride < len {
                    float(at / stride, at % stride)
                } else {
                    7.0
                })
            };
            run.compare("the samples", &back, &(0..back.len()).map(returned).collect::<Vec<_>>())?;

            // A sample's mask is the one that it gets alone.
            let keys: Vec<_> = (0..lanes as u64)
                .map(|lane| (lane + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
                .collect();
            let mut masks = vec![1.0; len * lanes];
            for (mask, key) in masks.chunks_mut(len).zip(&keys) {
                layers::dropout(Backend::Loops, 0.5, &[*key], mask)?;
            }
            ensure(masks.iter().all(|mask| [0.0, 2.0].contains(mask)), "a mask is not 0 or 2")?;
            layers::dropout(backend, 0.5, &keys, &mut shard)?;
            run.compare(
                "dropout",
                &shard,
                &each(&|lane, at| Expected::exactly(float(lane, at) * masks[lane * len + at])),
            )
        })
    }
}
