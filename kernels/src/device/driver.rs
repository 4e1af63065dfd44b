//! The loops around a tile, for int8 and `f32` alike.

use super::gather::Cursor;
use super::layout::{Form, Layout};
use crate::{Result, size};
use bytemuck::Pod;
use core::slice;

/// A sum, a bias, or four bytes of packed weights.
pub(super) trait Word: Pod {
    fn larger(self, other: Self) -> Self;
}

/// The sums of a few pixels and channels, in registers.
pub(super) trait Tile {
    type Element: Pod;
    type Word: Word;
    const FORM: Form;
    const IS_DEPTHWISE: bool = false;

    /// Puts the patch of one of several pixels where [`sums`](Self::sums) reads it.
    #[inline(always)]
    unsafe fn stage(
        _patch: *const Self::Element,
        _pixel: usize,
        _staged: *mut Self::Word,
        _steps: usize,
    ) {
    }

    /// Writes the sums of some panels: a row for each pixel, `block` apart. `source` is the staged patches if the
    /// tile has several pixels, and otherwise the patch, whose taps are `inputs` apart.
    unsafe fn sums(
        source: *const Self::Element,
        panel: *const Self::Word,
        sizes: Sizes,
        sums: *mut Self::Word,
    );
}

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    /// These two are at least 1.
    pub panels: usize,
    pub steps: usize,
    pub panel_len: usize,
    pub inputs: usize,
    pub block: usize,
}

impl Sizes {
    /// Calls `tile` with each panel's first channel among them, the panel, and its sums.
    #[inline(always)]
    pub fn for_each<T: Tile>(
        self,
        mut panel: *const T::Word,
        sums: *mut T::Word,
        tile: impl Fn(usize, *const T::Word, *mut T::Word),
    ) {
        for at in 0..self.panels {
            tile(at * T::FORM.channels, panel, sums.wrapping_add(at * T::FORM.channels));
            panel = panel.wrapping_add(self.panel_len);
        }
    }
}

/// Takes the place in the output of some pooled sums, their first channel, and the sums.
pub(super) type Finish<'a, Word> = &'a mut dyn FnMut(usize, usize, &[Word]);

/// Calls `finish` for every part of the output. The layout must have been made for the tile's form.
#[inline(never)]
pub(super) unsafe fn run<T: Tile>(
    layout: &Layout,
    (input, padding): (&[T::Element], T::Element),
    panels: &[T::Word],
    scratch: &mut [f32],
    finish: Finish<'_, T::Word>,
) -> Result<()> {
    let &Layout { ref shape, pool, pooled, steps, inputs, channels, block, panel_len, .. } = layout;
    let input = size::take("the input", input, shape.input_len())?.as_ptr();
    let mut panels = size::take("the packed weights", panels, layout.panels_len)?.as_ptr();
    let sums =
        size::take_mut("scratch", scratch, layout.scratch[3])?.as_mut_ptr().cast::<T::Word>();
    let window = pool[0] * pool[1];
    // SAFETY: the buffers have the lengths that the layout states, and the cursor stops at its
    // last pixel.
    unsafe {
        let [largest, staged, patch, _] = layout.scratch.map(|start| sums.add(start));
        for group in 0..layout.groups {
            let (input, mut cursor) = (input.wrapping_add(group * inputs), Cursor::default());
            // The next pixel's place in the output, and in its window.
            let mut next = (group * channels, 0);
            let (mut left, mut panel) = (shape.batch * pooled[0] * pooled[1] * window, panels);
            while left > 0 {
                let (live, mut source) = (left.min(T::FORM.pixels), staged.cast_const().cast());
                for pixel in 0..live {
                    let patch = cursor.next_patch(layout, input, padding, patch.cast());
                    match T::FORM.pixels {
                        1 => source = patch,
                        _ => T::stage(patch, pixel, staged, steps),
                    }
                }
                let (start, mut first) = (next, 0);
                (left, panel) = (left - live, panels);
                while first < channels {
                    let count = block.min(channels - first);
                    let sizes = Sizes {
                        steps,
                        inputs,
                        block,
                        panels: count.div_ceil(T::FORM.channels),
                        panel_len,
                    };
                    T::sums(
                        source.add(if T::IS_DEPTHWISE { first } else { 0 }),
                        panel,
                        sizes,
                        sums,
                    );
                    panel = panel.add(sizes.panels * panel_len);
                    next = start;
                    for pixel in 0..live {
                        let mut row = slice::from_raw_parts(sums.add(pixel * block), count);
                        if window > 1 {
                            row = keep_largest(row, largest.add(first), next.1 == 0);
                        }
                        next.1 += 1;
                        if next.1 == window {
                            finish(next.0 + first, group * channels + first, row);
                            next = (next.0 + shape.out_channels, 0);
                        }
                    }
                    first += count;
                }
            }
            panels = panel;
        }
    }
    Ok(())
}

#[inline(always)]
unsafe fn keep_largest<'a, W: Word>(sums: &[W], largest: *mut W, is_first: bool) -> &'a [W] {
    // SAFETY: the caller vouches for as many words as there are sums.
    let largest = unsafe { slice::from_raw_parts_mut(largest, sums.len()) };
    for (largest, &sum) in largest.iter_mut().zip(sums) {
        *largest = if is_first { sum } else { sum.larger(*largest) };
    }
    largest
}
