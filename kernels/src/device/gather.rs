//! Walks over the pixels, and brings the patch under each into one piece.

use super::layout::Layout;
use super::words;
use crate::geometry::{Axis, ConvShape};

/// The next pixel of the convolution. Those in one window of the pool come one after another.
#[derive(Default)]
pub(super) struct Cursor {
    image: usize,
    window: [usize; 2],
    within: [usize; 2],
}

impl Cursor {
    /// Gives the pixel's image, row and column, and moves on.
    #[inline(always)]
    fn advance(&mut self, &Layout { pool, pooled, .. }: &Layout) -> [usize; 3] {
        let Self { image, window, within } = self;
        let pixel = [*image, window[0] * pool[0] + within[0], window[1] * pool[1] + within[1]];
        let wraps = |digit: &mut usize, base: usize| {
            *digit = if *digit + 1 == base { 0 } else { *digit + 1 };
            *digit == 0
        };
        if wraps(&mut within[1], pool[1])
            && wraps(&mut within[0], pool[0])
            && wraps(&mut window[1], pooled[1])
            && wraps(&mut window[0], pooled[0])
        {
            *image += 1;
        }
        pixel
    }

    /// The next pixel's patch: in the input if it is whole there, and otherwise in `patch`.
    ///
    /// # Safety
    /// `input` must be a group's first channel in the layout's input, `patch` the scratch for one
    /// patch, and the cursor not past the last pixel.
    #[inline(never)]
    pub unsafe fn next_patch<E: Copy>(
        &mut self,
        layout: &Layout,
        input: *const E,
        padding: E,
        patch: *mut E,
    ) -> *const E {
        let [image, row, col] = self.advance(layout);
        let (&ConvShape { ref rows, ref cols, in_channels, .. }, inputs) =
            (&layout.shape, layout.inputs);
        let [top, left] = [row * rows.stride, col * cols.stride];
        let is_inside = |start: usize, axis: &Axis| {
            start >= axis.padding[0] && start + axis.span() <= axis.padding[0] + axis.input
        };
        let is_whole = is_inside(top, rows) && is_inside(left, cols);
        // Positions in the padding before the input wrap around, and so compare as too large.
        let (mut y, x) = (top.wrapping_sub(rows.padding[0]), left.wrapping_sub(cols.padding[0]));
        let (pitch, row_len) = (cols.input * in_channels, cols.kernel * inputs);
        let first = (image * rows.input).wrapping_add(y).wrapping_mul(pitch);
        let mut source = input.wrapping_add(first.wrapping_add(x.wrapping_mul(in_channels)));
        if is_whole && layout.in_place {
            return source;
        }
        let (mut target, mut taps) = (patch, 0..cols.kernel);
        // SAFETY: only taps inside the input are read, and only the patch is written.
        unsafe {
            if !is_whole {
                core::slice::from_raw_parts_mut(patch, rows.kernel * row_len).fill(padding);
                taps = cols.taps_inside(col);
            }
            // The taps of a row are one run of the input, or a run each.
            let step = cols.dilation.wrapping_mul(in_channels);
            let (runs, run) = if step == inputs {
                (taps.len().min(1), taps.len() * inputs)
            } else {
                (taps.len(), inputs)
            };
            (source, target) = (
                source.wrapping_add(taps.start.wrapping_mul(step)),
                target.add(taps.start * inputs),
            );
            for _ in 0..runs {
                let (mut from, mut to, top) = (source, target, y);
                for _ in 0..rows.kernel {
                    if y < rows.input {
                        words::copy(from.cast(), to.cast(), run * size_of::<E>());
                    }
                    y = y.wrapping_add(rows.dilation);
                    from = from.wrapping_add(rows.dilation.wrapping_mul(pitch));
                    to = to.wrapping_add(row_len);
                }
                (source, target, y) = (source.wrapping_add(step), target.wrapping_add(inputs), top);
            }
        }
        patch
    }
}
