//! Image filters: each plane correlated with one kernel, keeping its size.
//!
//! ```text
//! output[y][x] = sum_ij kernel[i][j] * input[y + i - height / 2][x + j - width / 2]
//! ```
//!
//! A plane goes by bands of rows, each swept from left to right. A separable kernel's two passes
//! are both done in the registers, so the image crosses memory once either way.

mod band;
mod border;
mod tile;

pub use border::Border;

use crate::workers::{Disjoint, Scratch};
use crate::{Backend, Result, Workers, reference, size};
use band::Band;
use tile::ROWS;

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
        let taps = if separable { size::sum(&kernel) } else { size::product(&kernel) }?;
        let work = (pixels as u64).saturating_mul(taps as u64 + 16);
        let threads = usize::try_from(work / THREAD_WORK).unwrap_or(usize::MAX);
        let per_worker = if pixels > 0 { band::scratch_len(kernel)? } else { 0 };
        Ok(Self { backend, shape, taps, scratch: Scratch::new(0, per_worker, threads)? })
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
        if self.backend.require()?.target().lanes == 1 || input.is_empty() {
            reference::signal::filter(self.shape, kernel, input, output);
            return Ok(());
        }
        let per_plane = height.div_ceil(ROWS);
        let (bands, output) = (planes * per_plane, Disjoint::new(output.as_mut_ptr()));
        let group = bands.div_ceil(team.count().saturating_mul(8));
        team.run(bands.div_ceil(group), &|part, scratch| {
            for band in part * group..bands.min((part + 1) * group) {
                let (start, top) = (band / per_plane * height * width, band % per_plane * ROWS);
                // SAFETY: each band is run once, and they divide the output among them.
                let output = unsafe {
                    let len = ROWS.min(height - top) * width;
                    core::slice::from_raw_parts_mut(output.ptr().add(start + top * width), len)
                };
                let plane = &input[start..][..height * width];
                let done = Band { shape: &self.shape, kernel, plane, top }.run(
                    self.backend,
                    output,
                    scratch,
                );
                debug_assert!(done.is_ok(), "the backend was checked");
            }
        });
        Ok(())
    }
}
