//! The direct forward pass and input gradient: one [`Product`] for each rectangle of pixels that
//! use the same taps.

use super::product::{Index, Product};
use crate::Activation;
use crate::geometry::ConvShape;
use crate::layers::runs::{self, Run};
use crate::simd::Simd;

/// One of the two tensors of a pass.
#[derive(Clone, Copy)]
struct Side {
    /// Channels in a group.
    channels: usize,
    /// Values in a row and in a plane.
    row: isize,
    plane: isize,
    /// The distance between the weights of neighbouring channels.
    weight_step: isize,
}

fn sides(shape: &ConvShape) -> [Side; 2] {
    let side = |channels, rows: usize, cols: usize, weight_step: usize| {
        let row = (cols * shape.batch) as isize;
        Side { channels, row, plane: rows as isize * row, weight_step: weight_step as isize }
    };
    let ConvShape { rows, cols, .. } = *shape;
    [
        side(shape.group_inputs(), rows.input, cols.input, rows.kernel * cols.kernel),
        side(shape.group_outputs(), rows.output(), cols.output(), shape.patch_len()),
    ]
}

/// What the rectangles of a pass share.
struct Pass<'a> {
    shape: &'a ConvShape,
    source: (&'a [f32], Side),
    target: (*mut f32, Side),
    weights: &'a [f32],
    bias: Option<&'a [f32]>,
    activation: Activation,
}

impl Pass<'_> {
    /// A step that is never taken may be too large for its type, so this arithmetic wraps.
    fn product(&self, group: usize, rows: &Run, cols: &Run) -> Product {
        let ((source, from), (target, to)) = (self.source, self.target);
        let (lanes, kernel_cols) = (self.shape.batch as isize, self.shape.cols.kernel as isize);
        let offset = |side: Side, row: isize, col: isize| {
            let first_plane = (group * side.channels) as isize * side.plane;
            first_plane
                .wrapping_add(row.wrapping_mul(side.row))
                .wrapping_add(col.wrapping_mul(lanes))
        };
        let index = |count, steps: [isize; 2], units: [isize; 2]| Index {
            count,
            steps: [steps[0].wrapping_mul(units[0]), steps[1].wrapping_mul(units[1])],
        };
        let channels = Index { count: from.channels, steps: [from.weight_step, from.plane] };
        let tap_rows = index(rows.taps, [rows.tap.step, rows.reach], [kernel_cols, from.row]);
        let tap_cols = index(cols.taps, [cols.tap.step, cols.reach], [1, lanes]);
        let first_tap = rows.tap.first.wrapping_mul(kernel_cols).wrapping_add(cols.tap.first);
        let weights = &self.weights[group * self.shape.group_outputs() * self.shape.patch_len()..];
        Product {
            weights: weights.as_ptr().wrapping_offset(first_tap),
            source: source.as_ptr().wrapping_offset(offset(
                from,
                rows.source.first,
                cols.source.first,
            )),
            target: target.wrapping_offset(offset(to, rows.target.first, cols.target.first)),
            bias: self.bias.map(|bias| bias[group * to.channels..].as_ptr()),
            activation: self.activation,
            channels: Index { count: to.channels, steps: [to.weight_step, to.plane] },
            pixels: [
                index(rows.positions, [rows.source.step, rows.target.step], [from.row, to.row]),
                index(cols.positions, [cols.source.step, cols.target.step], [lanes, lanes]),
            ],
            // The longest loop goes innermost, where it hides the cost of the others.
            terms: if channels.count > cols.taps {
                [tap_rows, tap_cols, channels]
            } else {
                [channels, tap_rows, tap_cols]
            },
        }
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(
        &self,
        simd: S,
        rows: impl Iterator<Item = Run>,
        cols: impl Iterator<Item = Run> + Clone,
    ) {
        if self.target.1.channels == 0 {
            return;
        }
        for rows in rows {
            for cols in cols.clone() {
                for group in 0..self.shape.groups {
                    // SAFETY: runs stay inside their axes, and the caller vouches for the tensors.
                    unsafe { self.product(group, &rows, &cols).run(simd) };
                }
            }
        }
    }
}

/// Applies only the activation's clamp.
///
/// # Safety
/// The shape must be checked, with the lanes as its batch, and each slice as long as it states.
#[inline(always)]
pub(super) unsafe fn forward<S: Simd>(
    simd: S,
    shape: &ConvShape,
    input: &[f32],
    weights: &[f32],
    bias: Option<&[f32]>,
    activation: Activation,
    output: &mut [f32],
) {
    let [inputs, outputs] = sides(shape);
    let (source, target) = ((input, inputs), (output.as_mut_ptr(), outputs));
    let pass = Pass { shape, source, target, weights, bias, activation };
    // SAFETY: the caller vouches for the tensors.
    unsafe { pass.run(simd, runs::forward(&shape.rows), runs::forward(&shape.cols)) }
}

/// # Safety
/// As for [`forward`].
#[inline(always)]
pub(super) unsafe fn input_gradient<S: Simd>(
    simd: S,
    shape: &ConvShape,
    upstream: &[f32],
    weights: &[f32],
    gradient: &mut [f32],
) {
    // With no weights, nothing bounds the kernel's size or the time that its runs take.
    if weights.is_empty() {
        return gradient.fill(0.0);
    }
    let [inputs, outputs] = sides(shape);
    let (source, target) = ((upstream, outputs), (gradient.as_mut_ptr(), inputs));
    let pass =
        Pass { shape, source, target, weights, bias: None, activation: Activation::Identity };
    // SAFETY: the caller vouches for the tensors.
    unsafe { pass.run(simd, runs::backward(&shape.rows), runs::backward(&shape.cols)) }
}
