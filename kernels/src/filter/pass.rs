//! One kernel over one band of rows. Outputs whose window lies inside the image are computed from
//! it in place; the others from a small patch that is copied out with its border.

use super::Border;
use crate::conv::stencil::{ROWS, Stencil};
use crate::geometry::Axis;
use crate::simd::Simd;
use crate::workers::LINE;
use crate::{Activation, Backend, Result, size};
use core::ops::Range;

/// The most rows in a band.
pub(super) const BAND: usize = 2 * ROWS;
/// The most columns of output for one patch.
const PATCH_WIDTH: usize = 256;

/// Floats in the largest patch for a kernel, on an image of this width.
pub(super) fn patch_len([height, width]: [usize; 2], image_width: usize) -> Result<usize> {
    let pitch = (image_width.min(PATCH_WIDTH) + width - 1).next_multiple_of(LINE);
    size::product(&[BAND + height - 1, pitch])
}

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) backend: Backend,
    pub(super) taps: &'a [f32],
    pub(super) kernel: [usize; 2],
    pub(super) border: Border,
    pub(super) input: &'a [f32],
    pub(super) image: [usize; 2],
    pub(super) pitch: usize,
}

impl Pass<'_> {
    /// Computes `rows` of the result into `output`, which starts with the first of them.
    pub(super) fn run(
        &self,
        rows: Range<usize>,
        output: &mut [f32],
        pitch: usize,
        patch: &mut [f32],
    ) {
        let done = dispatch!(self.backend, simd => self.run_with(simd, rows, output, pitch, patch), loops => ());
        debug_assert!(done.is_ok(), "the plan checked the backend");
    }

    #[inline(always)]
    fn run_with<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        output: &mut [f32],
        pitch: usize,
        patch: &mut [f32],
    ) {
        let [height, width] = self.image;
        let ([above, left], [below, right]) =
            (self.kernel.map(|k| k / 2), self.kernel.map(|k| (k - 1) / 2));
        let first = left.next_multiple_of(S::LANES);
        let count = width.saturating_sub(first + right) / S::LANES * S::LANES;
        let mut inside = 0..0;
        if count > 0 && rows.start >= above && rows.end + below <= height {
            inside = first..if right == 0 { width } else { first + count };
            let source = &self.input[(rows.start - above) * self.pitch + first - left..];
            self.valid(
                simd,
                (source, self.pitch),
                (&mut output[first..], pitch),
                [rows.len(), inside.len()],
            );
        }
        for side in [0..inside.start, inside.end..width] {
            for start in side.clone().step_by(PATCH_WIDTH) {
                let size = [rows.len(), PATCH_WIDTH.min(side.end - start)];
                let corner = [rows.start as isize - above as isize, start as isize - left as isize];
                let patch_pitch = self.gather(simd, corner, size, patch);
                self.valid(simd, (patch, patch_pitch), (&mut output[start..], pitch), size);
            }
        }
    }

    /// Copies the inputs behind `size` outputs, from `corner` on, and returns the patch's pitch.
    #[inline(always)]
    fn gather<S: Simd>(
        &self,
        simd: S,
        corner: [isize; 2],
        size: [usize; 2],
        patch: &mut [f32],
    ) -> usize {
        let ([height, width], [top, left]) = (self.image, corner);
        let (rows, len) = (size[0] + self.kernel[0] - 1, size[1] + self.kernel[1] - 1);
        let pitch = len.next_multiple_of(LINE);
        let inside = (-left).max(0) as usize..len.min((width as isize - left) as usize);
        for (y, line) in (top..).zip(patch[..rows * pitch].chunks_exact_mut(pitch)) {
            let Some(y) = self.border.source(y, height) else {
                line.fill(0.0);
                continue;
            };
            let row = &self.input[y * self.pitch..][..width];
            for at in inside.clone().step_by(S::LANES) {
                simd.write(&mut line[at..], simd.read(&row[at.wrapping_add_signed(left)..]));
            }
            for at in (0..inside.start).chain(inside.end..len) {
                line[at] = self.border.source(left + at as isize, width).map_or(0.0, |x| row[x]);
            }
        }
        pitch
    }

    /// The valid correlation that gives `size` outputs. Each array comes with its pitch.
    #[inline(always)]
    fn valid<S: Simd>(
        &self,
        simd: S,
        (input, input_pitch): (&[f32], usize),
        (output, output_pitch): (&mut [f32], usize),
        size: [usize; 2],
    ) {
        let [rows, cols] =
            [0, 1].map(|axis| Axis::new(size[axis] + self.kernel[axis] - 1, self.kernel[axis]));
        let input = &input[..(rows.input - 1) * input_pitch + cols.input];
        let output = &mut output[..(size[0] - 1) * output_pitch + size[1]];
        let (taps, pitches) = (self.taps, [input_pitch, output_pitch]);
        let stencil =
            Stencil { taps, rows, cols, bias: 0.0, activation: Activation::Identity, pitches };
        // SAFETY: the slices were just cut to the extents of both planes.
        unsafe { stencil.run(simd, input.as_ptr(), output.as_mut_ptr(), 0..size[0], 0..size[1]) }
    }
}
