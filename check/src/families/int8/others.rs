//! Quantised sums, products, pooling, means and softmax.

use super::*;
use crate::families::conv::draw_axis;
use crate::lab::same;
use crate::{Family, Lab, Outcome, ensure, refused};
use alloc::vec::Vec;
use convlane_kernels::geometry::Axis;
use convlane_kernels::int8::{Add, Mean, Mul, Pool, Softmax};
use convlane_kernels::layers::PoolKind;

/// The sum and the product of two tensors.
#[derive(Clone, Debug)]
pub struct Binary {
    /// Their length.
    pub len: usize,
    /// Their scales and zero points.
    pub operands: [Quantization; 2],
    /// The result's scale.
    pub scale: f32,
    /// Its zero point and clamp.
    pub output: Output,
}

impl Family for Binary {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let [a, b, result] = [(); 3].map(|()| draw_quantization(draw));
        Self {
            len: draw.int(0..=300),
            operands: [a, b],
            scale: result.scale,
            output: draw_output(draw),
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { len, operands: operands @ [p, q], scale, output: clamp } = *self;
        let (a, b) = (lab.bytes(len), lab.bytes(len));
        let level = |byte: i8, of: Quantization| i128::from(byte) - i128::from(of.zero_point);
        let levels = || a.iter().zip(b.iter()).map(|(&a, &b)| (level(a, p), level(b, q)));
        let times =
            |value, factor: f64| Multiplier::of(factor).map(|factor| rescale(value, factor, Twice));
        let common = 2.0 * f64::from(p.scale.max(q.scale));
        let sum = |(a, b): (i128, i128)| {
            let sum = times(a << 20, f64::from(p.scale) / common)?
                + times(b << 20, f64::from(q.scale) / common)?;
            times(sum, common / (1048576.0 * f64::from(scale))).map(|level| byte(level, clamp))
        };
        let product = |(a, b)| {
            times(a * b, (p.scale * q.scale / scale).into()).map(|level| byte(level, clamp))
        };
        let sums = levels().map(sum).collect::<Result<Vec<_>, _>>()?;
        let products = levels().map(product).collect::<Result<Vec<_>, _>>();
        let result = Quantization { scale, zero_point: clamp.zero_point };
        lab.on_each_backend(|run| {
            let (add, mut output) = (Add::new(operands, result, clamp.range)?, lab.dirty(len));
            refused("a longer output", add.run(run.backend, &a, &b, &mut lab.dirty(len + 1)))?;
            add.run(run.backend, &a, &b, &mut output)?;
            same("sum", &output, &sums)?;
            match (Mul::new(operands, result, clamp.range), &products) {
                (Ok(mul), Ok(products)) => {
                    mul.run(run.backend, &a, &b, &mut output)?;
                    same("product", &output, products)
                }
                (mul, _) => ensure(
                    mul.is_err() && (products.is_err() || len == 0),
                    "the factor's limit differs",
                ),
            }
        })
    }
}

/// Pooling, and the mean of each whole plane.
#[derive(Clone, Debug)]
pub struct Pooled {
    /// How a window becomes a byte.
    pub kind: PoolKind,
    /// Images and channels.
    pub sizes: [usize; 2],
    /// The window.
    pub axes: [Axis; 2],
    /// The pool's clamp.
    pub range: [i8; 2],
    /// The scales of the mean's input and output.
    pub scales: [Quantization; 2],
}

impl Pooled {
    fn pool(&self, input: &[i8]) -> Vec<i8> {
        let Self { sizes: [batch, channels], axes: [rows, cols], range, .. } = *self;
        let output = |at: usize| {
            let (pixel, channel) = (at / channels, at % channels);
            let (line, col) = (pixel / cols.output(), pixel % cols.output());
            let ys = (0..rows.kernel).filter_map(|tap| rows.source(line % rows.output(), tap));
            let taps = ys.flat_map(|y| {
                let first = (line / rows.output() * rows.input + y) * cols.input;
                (0..cols.kernel).filter_map(move |tap| Some(first + cols.source(col, tap)?))
            });
            let bytes = taps.map(|pixel| i128::from(input[pixel * channels + channel]));
            let level = match self.kind {
                Max => bytes.max().unwrap_or(-128),
                Average => divide(bytes.clone().sum(), bytes.count().max(1) as i128),
            };
            byte(level, Output { zero_point: 0, range })
        };
        (0..batch * rows.output() * cols.output() * channels).map(output).collect()
    }

    fn check_mean(&self, lab: &Lab<'_>, input: &[i8]) -> Outcome {
        let Self { sizes: [batch, channels], axes: [rows, cols], scales: [from, to], .. } = *self;
        let count = rows.input * cols.input;
        let Ok(plan) = Mean::new([batch, count, channels], from, to) else {
            return ensure(count == 0 || from.scale / to.scale >= 1e9, "a sound mean was refused");
        };
        let mut first = None;
        lab.on_each_backend(|run| {
            let mut output = lab.dirty::<i8>(batch * channels);
            plan.run(run.backend, input, &mut output)?;
            for (at, &found) in output.iter().enumerate() {
                let terms = (0..count)
                    .map(|term| input[(at / channels * count + term) * channels + at % channels]);
                let mean =
                    terms.map(|byte| f64::from(from.dequantize(byte))).sum::<f64>() / count as f64;
                let exact =
                    (mean / f64::from(to.scale) + f64::from(to.zero_point)).clamp(-128.0, 127.0);
                // Two roundings; and the terms above were rounded to `f32`.
                let bound = 0.76 + 1e-4 * f64::from(from.scale / to.scale);
                ensure(
                    (f64::from(found) - exact).abs() <= bound,
                    format_args!("mean[{at}] is {found}, not {exact}"),
                )?;
            }
            same("mean", &output, first.get_or_insert_with(|| output.to_vec()))
        })
    }
}

impl Family for Pooled {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let axes = [(); 2].map(|()| {
            let kernel = draw.int(1..=4);
            draw_axis(draw, kernel, [3, 2], 6)
        });
        Self {
            kind: draw.pick(&[Max, Average]),
            sizes: [draw.pick(&[1, 1, 2, 0]), draw.size(0..=140)],
            axes,
            range: draw_output(draw).range,
            scales: [(); 2].map(|()| draw_quantization(draw)),
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { kind, sizes, axes, range, .. } = *self;
        let input = lab.bytes(sizes[0] * axes[0].input * axes[1].input * sizes[1]);
        let (plan, expected) = (Pool::new(kind, sizes, axes, range)?, self.pool(&input));
        lab.on_each_backend(|run| {
            let mut output = lab.dirty(expected.len());
            plan.run(run.backend, &input, &mut output)?;
            same("output", &output, &expected)
        })?;
        self.check_mean(lab, &input)
    }
}

/// Softmax, which must be within a level of the true one. Its exact bytes are tested against LiteRT.
#[derive(Clone, Debug)]
pub struct Shares {
    /// Rows, and bytes in each.
    pub sizes: [usize; 2],
    /// The distance between the input's levels.
    pub scale: f32,
}

impl Family for Shares {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let scale = draw_quantization(draw).scale * draw.pick(&[1.0, 0.1, 8.0, 100.0]);
        Self { sizes: [draw.int(0..=3), draw.size(1..=9000)], scale }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let [rows, width] = self.sizes;
        let (input, mut output) = (lab.bytes(rows * width), lab.dirty::<i8>(rows * width));
        Softmax::new(self.scale, 1.0)?.run(width, &input, &mut output)?;
        for (row, found) in input.chunks(width).zip(output.chunks(width)) {
            let top = f64::from(row.iter().copied().fold(i8::MIN, i8::max));
            let term = |&byte: &i8| libm::exp((f64::from(byte) - top) * f64::from(self.scale));
            let sum: f64 = row.iter().map(term).sum();
            // Each term of the sum is rounded to 19 bits.
            let bound = 0.51 + 256.0 * width as f64 / 1048576.0;
            for (exact, &found) in
                row.iter().map(|byte| (256.0 * term(byte) / sum).min(255.0) - 128.0).zip(found)
            {
                ensure(
                    (f64::from(found) - exact).abs() <= bound,
                    format_args!("a share is {found}, not {exact}"),
                )?;
            }
        }
        Ok(())
    }
}
