//! Correlation of NCHW tensors and its gradients. Padding is zeros, and takes part in the
//! products, so an infinite weight times padding is NaN.

use super::Real;
use crate::geometry::ConvShape;

/// Calls `term(output, input, weight)` with the indices of each product of the correlation;
/// `input` is `None` in the padding.
#[inline(always)]
fn for_each_term(shape: &ConvShape, mut term: impl FnMut(usize, Option<usize>, usize)) {
    let ConvShape { rows, cols, .. } = *shape;
    let (out_rows, out_cols) = (rows.output(), cols.output());
    let mut output = 0;
    for plane in 0..shape.batch * shape.out_channels {
        let (image, out_channel) = (plane / shape.out_channels, plane % shape.out_channels);
        let group = out_channel / shape.group_outputs();
        let first_channel = image * shape.in_channels + group * shape.group_inputs();
        let channels = first_channel..first_channel + shape.group_inputs();
        let first_weight = out_channel * shape.patch_len();
        for y in 0..out_rows {
            for x in 0..out_cols {
                let mut weight = first_weight;
                for channel in channels.clone() {
                    for tap_y in 0..rows.kernel {
                        for tap_x in 0..cols.kernel {
                            let input = rows.source(y, tap_y).zip(cols.source(x, tap_x));
                            let index = |(y, x)| (channel * rows.input + y) * cols.input + x;
                            term(output, input.map(index), weight);
                            weight += 1;
                        }
                    }
                }
                output += 1;
            }
        }
    }
}

/// The correlation of `input` with `weights`, plus a bias for each output channel.
pub fn forward<T: Real>(
    shape: &ConvShape,
    input: &[T],
    weights: &[T],
    bias: Option<&[T]>,
    output: &mut [T],
) {
    let plane = shape.rows.output() * shape.cols.output();
    for (index, values) in output[..shape.output_len()].chunks_mut(plane).enumerate() {
        values.fill(bias.map_or(T::zero(), |bias| bias[index % shape.out_channels]));
    }
    for_each_term(shape, |o, i, w| output[o] += i.map_or(T::zero(), |i| input[i]) * weights[w]);
}

/// The gradient at the input, given the gradient at the output.
pub fn input_gradient<T: Real>(
    shape: &ConvShape,
    output_gradient: &[T],
    weights: &[T],
    gradient: &mut [T],
) {
    gradient[..shape.input_len()].fill(T::zero());
    for_each_term(shape, |o, i, w| {
        if let Some(i) = i {
            gradient[i] += output_gradient[o] * weights[w];
        }
    });
}

/// The gradient at the weights, given the gradient at the output.
pub fn weight_gradient<T: Real>(
    shape: &ConvShape,
    input: &[T],
    output_gradient: &[T],
    gradient: &mut [T],
) {
    gradient[..shape.weights_len()].fill(T::zero());
    for_each_term(shape, |o, i, w| {
        gradient[w] += i.map_or(T::zero(), |i| input[i]) * output_gradient[o];
    });
}
