//! Pooling of a shard, and its gradient.

use super::{SAMPLES, axis, interleave};
use crate::{Draw, Expected, Family, Lab, Outcome, oracle, refused};
use alloc::{vec, vec::Vec};
use convlane_kernels::geometry::Axis;
use convlane_kernels::layers::{PoolKind, Pooling};
use convlane_kernels::reference::layers as loops;

pub use convlane_kernels::layers::PoolKind::*;

/// A pooling layer.
#[derive(Clone, Debug)]
pub struct PoolLayer {
    /// Maximum or average.
    pub kind: PoolKind,
    /// Its planes.
    pub channels: usize,
    /// Its rows and columns.
    pub axes: [Axis; 2],
}

impl Family for PoolLayer {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let tiled = draw.flag();
        let axes = [(); 2].map(|()| {
            let size = draw.rarely(2..=3);
            if tiled {
                Axis { stride: size, ..Axis::new(draw.int(size..=12), size) }
            } else {
                axis(draw, 10)
            }
        });
        Self {
            kind: draw.pick(&[PoolKind::Max, PoolKind::Average]),
            channels: draw.int(0..=4),
            axes,
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { kind, channels, axes: axes @ [rows, cols] } = *self;
        let is_empty = |axis: &Axis| {
            (0..axis.output()).any(|at| (0..axis.kernel).all(|tap| axis.source(at, tap).is_none()))
        };
        if axes.iter().any(is_empty) {
            return lab.on_each_backend(|run| {
                refused("an empty window", Pooling::new(run.backend, kind, channels, rows, cols))
            });
        }
        let x = lab.input(SAMPLES * channels * rows.input * cols.input);
        let dy = lab.input(SAMPLES * channels * rows.output() * cols.output());
        let (wide, roundings) = (oracle::widen(&x), rows.kernel * cols.kernel + 2);
        let pooled = |[x]: [&[f64]; 1]| {
            let mut y = vec![0.0; dy.len()];
            loops::pool(kind, axes, x, &mut y);
            y
        };
        let y: Vec<_> = match kind {
            PoolKind::Max => pooled([&wide]).into_iter().map(Expected::exactly).collect(),
            PoolKind::Average => oracle::sums(roundings, [&x], pooled),
        };
        let dx = oracle::sums(roundings, [&dy], |[dy]| {
            let mut dx = vec![0.0; x.len()];
            loops::pool_gradient(kind, axes, &wide, dy, &mut dx);
            dx
        });
        lab.on_each_backend(|run| {
            let plan = Pooling::new(run.backend, kind, channels, rows, cols)?;
            let [input, upstream] = [&x, &dy].map(|samples| lab.copy(&interleave(run, samples)));
            let [mut output, mut choices, mut gradient] =
                [plan.output_len(), plan.choices_len(), plan.input_len()].map(|len| lab.dirty(len));
            plan.forward(&input, &mut output, &mut choices)?;
            run.compare("y", &output, &interleave(run, &y))?;
            plan.backward(&upstream, &choices, &mut gradient)?;
            run.compare("dx", &gradient, &interleave(run, &dx))
        })
    }
}
