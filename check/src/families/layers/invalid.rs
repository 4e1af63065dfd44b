//! Absurd shapes and buffers of the wrong size, which must never panic or stray.

use super::lanes;
use crate::{Draw, Family, Lab, Outcome, ensure, refused};
use convlane_kernels::Activation;
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::layers::{self, Convolution, Loss, PoolKind, Pooling, Samples, Store, norm};

/// Any shape at all, with small buffers.
#[derive(Clone, Debug)]
pub struct InvalidLayer {
    /// The shape.
    pub shape: ConvShape,
    /// The length of every buffer.
    pub len: usize,
}

impl Family for InvalidLayer {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let mut size = |usual| if draw.int(0..=4) == 4 { draw.extreme() } else { usual };
        let [rows, cols] = [(); 2].map(|()| Axis {
            input: size(3),
            kernel: size(1),
            stride: size(1),
            dilation: size(1),
            padding: [size(0), size(0)],
        });
        let shape = ConvShape {
            batch: size(1),
            in_channels: size(2),
            out_channels: size(2),
            groups: size(1),
            rows,
            cols,
        };
        Self { shape, len: draw.size(0..=600) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let (shape, len) = (self.shape, self.len);
        lab.on_each_backend(|run| {
            let (backend, input) = (run.backend, lab.input(len));
            let (mut output, mut scratch) = (lab.dirty(len), lab.dirty(len));
            if let Ok(plan) = Convolution::new(backend, shape) {
                let sizes = plan.shape();
                let fits = [sizes.input_len(), sizes.output_len(), sizes.weights_len()]
                    .iter()
                    .all(|&needed| needed <= len);
                let ran = [
                    plan.forward(
                        &input,
                        &input,
                        None,
                        Activation::Identity,
                        &mut output,
                        &mut scratch,
                    )
                    .is_ok(),
                    plan.input_gradient(&input, &input, &mut output, &mut scratch).is_ok(),
                    plan.weight_gradient(
                        &input,
                        &input,
                        &mut output,
                        Store::Overwrite,
                        &mut scratch,
                    )
                    .is_ok(),
                ];
                ensure(
                    ran == [fits, fits, fits && plan.scratch_len() <= len],
                    "sizes were misjudged",
                )?;
                ensure(fits || output.iter().all(|y| y.is_nan()), "a refused call wrote")?;
            }
            if let Ok(plan) =
                Pooling::new(backend, PoolKind::Max, shape.in_channels, shape.rows, shape.cols)
            {
                let fits = plan.input_len().max(plan.output_len()) <= len;
                let ran = [
                    plan.forward(&input, &mut output, &mut scratch).is_ok(),
                    plan.backward(&input, &scratch, &mut output).is_ok(),
                ];
                ensure(ran == [fits; 2], "pooling's sizes were misjudged")?;
            }
            let (many, mut longer) = (lanes(run) + 1, lab.dirty(len + 1));
            refused(
                "too many samples",
                layers::gather(backend, Samples::Floats(&[&[][..]; 17][..many]), 0, &mut output),
            )?;
            refused(
                "a short sample",
                layers::gather(backend, Samples::Floats(&[&input]), len + 1, &mut longer),
            )?;
            refused(
                "overlapping samples",
                layers::scatter(backend, &[0.0; 32], 2, 2, &mut output, 1),
            )?;
            refused("a rate of 1", layers::dropout(backend, 1.0, &[0; 16], &mut output))?;
            refused("unequal shards", layers::softmax(backend, &input, &mut longer))?;
            refused(
                "an unequal gradient",
                Loss::CrossEntropy.evaluate(backend, &input, &input, 1, 1.0, &mut longer),
            )?;
            refused("no channels", norm::moments(backend, &input, 1, &mut []))
        })
    }
}
