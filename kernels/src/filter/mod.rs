//! Image filters: each plane correlated with one kernel, keeping its size.
//!
//! ```text
//! output[y][x] = sum_ij kernel[i][j] * input[y + i - height / 2][x + j - width / 2]
//! ```
//!
//! A plane goes by bands of rows. A separable kernel takes each band down its columns into
//! scratch and then along its rows, so the image still crosses memory once.

mod border;
mod pass;

pub use border::Border;

use crate::workers::{Disjoint, LINE, Scratch};
use crate::{Backend, Result, Workers, reference, size};
use pass::{BAND, Pass};

/// Pixels times taps that make it worth waking another thread. Moving a pixel counts as 16 taps.
const THREAD_WORK: u64 = 4 << 20;

/// The images and the kernel that a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Planes, such as colours, one after another.
    pub planes: usize,
    /// The height and width of a plane.
    pub image: [usize; 2],
    /// The height and width of the kernel, which may exceed the image's.
    pub kernel: [usize; 2],
    /// Whether the kernel is given as a column followed by a row, and is their outer product.
    /// Otherwise it is given row by row.
    pub separable: bool,
    /// What lies outside the image.
    pub border: Border,
}

/// A plan to filter images of one shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    backend: Backend,
    shape: Shape,
    taps: usize,
    /// Floats of a worker's scratch for the band between two passes.
    band_len: usize,
    scratch: Scratch,
}

impl Plan {
    /// Checks the shape.
    pub fn new(backend: Backend, shape: Shape) -> Result<Self> {
        let Shape { planes, image: [height, width], kernel, separable, .. } = shape;
        size::positive("the kernel's height", kernel[0])?;
        size::positive("the kernel's width", kernel[1])?;
        let pixels = size::product(&[planes, height, width])?;
        size::sum(&[height, width, kernel[0], kernel[1]])?;
        let (band_len, patch_len) = if separable {
            let patches =
                [pass::patch_len([kernel[0], 1], width)?, pass::patch_len([1, kernel[1]], width)?];
            (size::product(&[BAND, width.next_multiple_of(LINE)])?, patches[0].max(patches[1]))
        } else {
            (0, pass::patch_len(kernel, width)?)
        };
        let taps = if separable { size::sum(&kernel) } else { size::product(&kernel) }?;
        let work = (pixels as u64).saturating_mul(taps as u64 + 16);
        let threads = usize::try_from(work / THREAD_WORK).unwrap_or(usize::MAX);
        let per_worker = if pixels > 0 { size::sum(&[band_len, patch_len])? } else { 0 };
        Ok(Self { backend, shape, taps, band_len, scratch: Scratch::new(0, per_worker, threads)? })
    }

    /// Floats in the kernel.
    pub fn kernel_len(&self) -> usize {
        self.taps
    }

    /// Floats of scratch that [`run`](Self::run) needs on `workers` threads.
    pub fn scratch_len(&self, workers: usize) -> usize {
        self.scratch.len(workers)
    }

    /// Filters `input` into `output`, both `[planes][height][width]`.
    pub fn run(
        &self,
        kernel: &[f32],
        input: &[f32],
        output: &mut [f32],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let Shape { planes, image: [height, width], .. } = self.shape;
        let kernel = size::take("the kernel", kernel, self.kernel_len())?;
        let input = size::take("the image", input, planes * height * width)?;
        let output = size::take_mut("the output", output, input.len())?;
        let (_, mut team) = self.scratch.split(scratch, workers)?;
        if self.backend.require()? == Backend::Loops || input.is_empty() {
            reference::signal::filter(self.shape, kernel, input, output);
            return Ok(());
        }
        let per_plane = height.div_ceil(BAND);
        let (bands, output) = (planes * per_plane, Disjoint::new(output.as_mut_ptr()));
        let group = bands.div_ceil(team.count().saturating_mul(8));
        team.run(bands.div_ceil(group), &|part, scratch| {
            for band in part * group..bands.min((part + 1) * group) {
                let (start, top) = (band / per_plane * height * width, band % per_plane * BAND);
                // SAFETY: each band is run once, and they divide the output among them.
                let output = unsafe {
                    let len = BAND.min(height - top) * width;
                    core::slice::from_raw_parts_mut(output.ptr().add(start + top * width), len)
                };
                self.band(kernel, &input[start..][..height * width], top, output, scratch);
            }
        });
        Ok(())
    }

    fn band(
        &self,
        taps: &[f32],
        input: &[f32],
        top: usize,
        output: &mut [f32],
        scratch: &mut [f32],
    ) {
        let Shape { image, kernel, separable, border, .. } = self.shape;
        let [_, width] = image;
        let rows = output.len() / width;
        let pass = Pass { backend: self.backend, taps, kernel, border, input, image, pitch: width };
        if !separable {
            return pass.run(top..top + rows, output, width, scratch);
        }
        let (band, patch) = scratch.split_at_mut(self.band_len);
        let ((column, row), pitch) = (taps.split_at(kernel[0]), self.band_len / BAND);
        Pass { taps: column, kernel: [kernel[0], 1], ..pass }.run(
            top..top + rows,
            band,
            pitch,
            patch,
        );
        let (kernel, image) = ([1, kernel[1]], [rows, width]);
        Pass { taps: row, kernel, input: band, image, pitch, ..pass }.run(
            0..rows,
            output,
            width,
            patch,
        );
    }
}
