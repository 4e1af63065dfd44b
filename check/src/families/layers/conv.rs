//! Convolution of a shard, with all its gradients.

use super::{SAMPLES, axis, interleave, lanes};
use crate::oracle::{self, UNDERFLOW, gamma, largest};
use crate::{Draw, Expected, Family, Lab, Outcome, ensure, refused};
use alloc::{vec, vec::Vec};
use convlane_kernels::Activation;
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::layers::{Convolution, Store};
use convlane_kernels::reference::conv as loops;

/// No pass of F(4x4,3x3) magnifies a product by more: the absolute values of its three matrices,
/// multiplied out along both axes.
const WINOGRAD_GROWTH: f64 = 1100.0;
/// Roundings in the three transforms.
const WINOGRAD_ROUNDINGS: usize = 24;

/// A convolution layer of any geometry.
#[derive(Clone, Debug)]
pub struct ConvLayer {
    /// Its shape, with a batch of 1.
    pub shape: ConvShape,
    /// Whether it has a bias.
    pub bias: bool,
    /// What follows it.
    pub activation: Activation,
    /// Whether the gradients add to old ones.
    pub accumulate: bool,
}

/// A layer with enough channels for Winograd's method.
#[derive(Clone, Debug)]
pub struct WinogradLayer(pub ConvLayer);

impl ConvLayer {
    fn around(shape: ConvShape, draw: &mut Draw<'_>) -> Self {
        Self { shape, bias: draw.flag(), activation: draw.activation(), accumulate: draw.flag() }
    }
}

impl Family for WinogradLayer {
    const CASES: usize = 25;

    fn draw(draw: &mut Draw<'_>) -> Self {
        let [rows, cols] = [(); 2].map(|()| {
            let padding = [draw.int(0..=3), draw.int(0..=3)];
            Axis { padding, ..Axis::new(draw.int(10..=15) - padding[0] - padding[1], 3) }
        });
        let (in_channels, out_channels) = (draw.int(14..=20), draw.int(14..=34));
        Self(ConvLayer::around(
            ConvShape { batch: 1, in_channels, out_channels, groups: 1, rows, cols },
            draw,
        ))
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        self.0.check(lab)
    }
}

impl Family for ConvLayer {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let (rows, cols, groups, most) = match draw.int(0..=3) {
            0 => (Axis::UNIT, Axis::new(draw.rarely(1..=5), 1), 1, 70),
            1 => (Axis::UNIT, axis(draw, 120), draw.rarely(1..=3), 5),
            _ => (axis(draw, 12), axis(draw, 12), draw.rarely(1..=3), 9),
        };
        let [in_channels, out_channels] = [(); 2].map(|()| groups * draw.size(0..=most));
        Self::around(ConvShape { batch: 1, in_channels, out_channels, groups, rows, cols }, draw)
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let (one, all) = (self.shape, ConvShape { batch: SAMPLES, ..self.shape });
        let (channels, plane) = (one.out_channels, one.rows.output() * one.cols.output());
        let lens =
            [all.input_len(), one.weights_len(), channels, all.output_len(), one.weights_len()];
        let [x, w, b, dy, old] = lens.map(|len| lab.input(len));
        let mut y = oracle::sums(one.patch_len() + 1, [&x, &w, &b], |[x, w, b]| {
            let mut y = vec![0.0; dy.len()];
            loops::forward(&all, x, w, self.bias.then_some(b), &mut y);
            y
        });
        if [one.rows.padding, one.cols.padding] != [[0; 2]; 2] {
            // A kernel may skip padding or multiply it by an infinite weight.
            for (index, y) in y.chunks_mut(plane).enumerate() {
                if w[index % channels * one.patch_len()..][..one.patch_len()]
                    .iter()
                    .any(|w| !w.is_finite())
                {
                    y.fill(Expected::ANY);
                }
            }
        }
        let dx = oracle::sums(
            one.group_outputs() * one.rows.kernel * one.cols.kernel,
            [&dy, &w],
            |[dy, w]| {
                let mut dx = vec![0.0; x.len()];
                loops::input_gradient(&all, dy, w, &mut dx);
                dx
            },
        );
        // The weights' gradients, then the bias's, of each sample.
        let each: [Vec<Expected>; SAMPLES] = core::array::from_fn(|sample| {
            let (x, dy) = (
                &x[sample * one.input_len()..],
                &dy[sample * one.output_len()..][..one.output_len()],
            );
            oracle::sums(16 * plane + 2, [x, dy], |[x, dy]| {
                let mut dw = vec![0.0; w.len()];
                loops::weight_gradient(&one, x, dy, &mut dw);
                dw.into_iter().chain(dy.chunks(plane).map(|dy| dy.iter().sum())).collect()
            })
        });
        let store = if self.accumulate { Store::Accumulate } else { Store::Overwrite };

        lab.on_each_backend(|run| {
            let plan = Convolution::new(run.backend, one)?;
            ensure(!Convolution::direct(run.backend, one)?.uses_winograd(), "direct is Winograd")?;
            let winograd = |terms: usize, a: &[f32], b: &[f32]| {
                let (a, b, roundings) = (largest(a), largest(b), terms + WINOGRAD_ROUNDINGS);
                let error = gamma(roundings) * a * b
                    + WINOGRAD_ROUNDINGS as f64 * UNDERFLOW * (1.0 + a + b);
                if plan.uses_winograd() { WINOGRAD_GROWTH * terms as f64 * error } else { 0.0 }
            };
            let [input, upstream] = [&x, &dy].map(|samples| lab.copy(&interleave(run, samples)));
            let (mut output, mut gradient) = (lab.dirty(upstream.len()), lab.dirty(input.len()));
            let scratch = || lab.dirty(plan.forward_scratch_len());

            plan.forward(
                &input,
                &w,
                self.bias.then_some(&b),
                self.activation,
                &mut output,
                &mut scratch(),
            )?;
            let error = winograd(one.in_channels, &x, &w);
            let y: Vec<_> = y.iter().map(|y| y.loosen(error).activate(self.activation)).collect();
            run.compare("y", &output, &interleave(run, &y))?;

            plan.input_gradient(&upstream, &w, &mut gradient, &mut scratch())?;
            let error = winograd(channels, &dy, &w);
            let dx: Vec<_> = dx.iter().map(|dx| dx.loosen(error)).collect();
            run.compare("dx", &gradient, &interleave(run, &dx))?;

            let start =
                |old: &[f32]| if self.accumulate { lab.copy(old) } else { lab.dirty(old.len()) };
            let (mut dw, mut db, mut scratch) =
                (start(&old), start(&b), lab.dirty(plan.scratch_len()));
            if let Some(short) = scratch.get_mut(1..) {
                refused(
                    "short scratch",
                    plan.weight_gradient(&input, &upstream, &mut dw, store, short),
                )?;
            }
            plan.weight_gradient(&input, &upstream, &mut dw, store, &mut scratch)?;
            plan.bias_gradient(&upstream, &mut db, store)?;
            let error = winograd(
                one.rows.output().div_ceil(4) * one.cols.output().div_ceil(4) * lanes(run),
                &x,
                &dy,
            );
            let total = |(at, &old): (usize, &f32)| {
                let old = if self.accumulate { f64::from(old) } else { 0.0 };
                let first = Expected::sum(
                    old,
                    if old.is_finite() { old.abs() } else { 0.0 },
                    16 * plane + 2,
                );
                let terms = (0..lanes(run)).map(|lane| each[lane % SAMPLES][at]);
                terms.fold(first.loosen(error), |sum, term| {
                    Expected::within(sum.value + term.value, sum.bound + term.bound)
                })
            };
            let expected: Vec<_> = old.iter().chain(b.iter()).enumerate().map(total).collect();
            run.compare("dw", &dw, &expected[..w.len()])?;
            run.compare("db", &db, &expected[w.len()..])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assert_shape;
    use convlane_kernels::Backend;

    #[test]
    fn every_tile_edge() {
        for channels in 1..=13 {
            for pixels in 1..=9 {
                let (rows, cols) = (Axis::UNIT, Axis::new(pixels + 1, 2));
                let shape = ConvShape {
                    batch: 1,
                    in_channels: pixels,
                    out_channels: channels,
                    groups: 1,
                    rows,
                    cols,
                };
                assert_shape(ConvLayer {
                    shape,
                    bias: true,
                    activation: Activation::Relu,
                    accumulate: false,
                });
            }
        }
    }

    #[test]
    fn the_smallest_winograd_case_uses_winograd() {
        let rows = Axis::new(10, 3);
        let shape =
            ConvShape { batch: 1, in_channels: 14, out_channels: 14, groups: 1, rows, cols: rows };
        assert!(Convolution::new(Backend::Portable, shape).unwrap().uses_winograd());
    }
}
