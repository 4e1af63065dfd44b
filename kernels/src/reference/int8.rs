//! Quantised sums, by their definition.

use crate::geometry::ConvShape;

/// The wrapping sum behind element `at` of an NHWC convolution's output, without its bias.
/// Weights are `[outputs][rows][columns][inputs / groups]`, and padding is the zero point.
pub fn conv_sum(shape: &ConvShape, input: &[i8], zero_point: i8, weights: &[i8], at: usize) -> i32 {
    let ConvShape { rows, cols, in_channels, out_channels, .. } = *shape;
    let (pixel, output) = (at / out_channels, at % out_channels);
    let (line, col) = (pixel / cols.output(), pixel % cols.output());
    let (image, row) = (line / rows.output(), line % rows.output());
    let (inputs, mut sum) = (shape.group_inputs(), 0i32);
    for i in 0..rows.kernel {
        for j in 0..cols.kernel {
            let (Some(y), Some(x)) = (rows.source(row, i), cols.source(col, j)) else { continue };
            let first = ((image * rows.input + y) * cols.input + x) * in_channels
                + output / shape.group_outputs() * inputs;
            for channel in 0..inputs {
                let weight =
                    weights[((output * rows.kernel + i) * cols.kernel + j) * inputs + channel];
                let level = i32::from(input[first + channel]) - i32::from(zero_point);
                sum = sum.wrapping_add(level * i32::from(weight));
            }
        }
    }
    sum
}
