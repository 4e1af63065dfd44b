//! Sweeps a tile along a band of rows. A tile that lies inside the image reads it in place; any
//! other reads a patch that is copied out with its border.
//!
//! ```text
//! scratch: | carries | patch |
//! ```

use super::Shape;
use super::tile::{self, Carries, Column, MOST_KERNEL_ROWS, ROWS, Sums};
use crate::simd::{MAX_LANES, Simd, Vector};
use crate::threes::Threes;
use crate::workers::LINE;
use crate::{Activation, Backend, Result, size};

/// Rows this far apart share a set of the L1 cache, where a prefetch would evict what is in use.
const ALIASING_WIDTH: usize = 1024;

/// Floats of scratch for a kernel of this height and width.
pub(super) fn scratch_len([height, width]: [usize; 2]) -> Result<usize> {
    size::product(&[size::sum(&[size::product(&[ROWS, width])?, height, ROWS])?, MAX_LANES])
}

/// Up to [`ROWS`] rows of one plane's output, from `top` down.
#[derive(Clone, Copy)]
pub(super) struct Band<'a> {
    pub(super) shape: &'a Shape,
    pub(super) kernel: &'a [f32],
    pub(super) plane: &'a [f32],
    pub(super) top: usize,
}

/// The rows of the kernel that one sweep applies. All but the first sweep add to the output.
#[derive(Clone, Copy)]
struct Rows {
    first: usize,
    count: usize,
}

impl Band<'_> {
    pub(super) fn run(
        self,
        backend: Backend,
        output: &mut [f32],
        scratch: &mut [f32],
    ) -> Result<()> {
        dispatch!(backend, simd => self.run_with(simd, output, scratch), loops => ())
    }

    #[inline(always)]
    fn run_with<S: Simd>(self, simd: S, output: &mut [f32], scratch: &mut [f32]) {
        let [height, width] = self.shape.kernel;
        if self.shape.kernel == [3, 3] {
            return self.run_threes(simd, output);
        }
        if self.shape.separable {
            let factors = [&self.kernel[..height], &self.kernel[height..][..width]];
            return self.sweep(
                simd,
                Rows { first: 0, count: height },
                (output, scratch),
                // SAFETY: the sweep provides the column and the carries for these rows.
                #[inline(always)]
                move |column, carries| unsafe { tile::separable(simd, column, factors, carries) },
            );
        }
        let most = height.div_ceil(height.div_ceil(MOST_KERNEL_ROWS));
        for first in (0..height).step_by(most) {
            let rows = Rows { first, count: most.min(height - first) };
            let weights = self.kernel[first * width..][..rows.count * width].as_ptr();
            macro_rules! sweep {
                ($($count:literal)+) => {
                    match rows.count {
                        $($count => self.sweep(
                            simd,
                            rows,
                            (output, scratch),
                            // SAFETY: as above, and the weights are these rows'.
                            #[inline(always)]
                            move |column, carries| unsafe {
                                tile::whole::<S, $count>(simd, column, weights, width, carries)
                            },
                        ),)+
                        _ => unreachable!("a sweep takes 1 to MOST_KERNEL_ROWS rows"),
                    }
                };
            }
            sweep!(1 2 3 4 5 6 7 8 9);
        }
    }

    #[inline(always)]
    fn run_threes<S: Simd>(self, simd: S, output: &mut [f32]) {
        let Shape { image: [height, width], border, .. } = *self.shape;
        let threes = Threes {
            taps: self.kernel,
            bias: 0.0,
            activation: Activation::Identity,
            input: [height, width],
            reach: [1, 1],
            border,
            output_width: width,
        };
        let input = self.plane[..height * width].as_ptr();
        let rows = self.top..self.top + output.len() / width;
        let first_row = output.as_mut_ptr().wrapping_sub(self.top * width);
        // SAFETY: the input is a whole plane, and the rectangle is `output`.
        unsafe { threes.run(simd, (input, first_row), [rows, 0..width]) }
    }

    #[inline(always)]
    fn sweep<S: Simd>(
        self,
        simd: S,
        rows: Rows,
        (output, scratch): (&mut [f32], &mut [f32]),
        tile: impl Fn(Column, Carries) -> Sums<S>,
    ) {
        let Shape { image: [height, width], kernel, .. } = *self.shape;
        let (carries, patch) = scratch.split_at_mut(ROWS * kernel[1] * S::LANES);
        let patch = &mut patch[..(ROWS + rows.count - 1) * S::LANES];
        let top = (self.top + rows.first) as isize - (kernel[0] / 2) as isize;
        let rows_inside = top >= 0 && top as usize + ROWS + rows.count - 1 <= height;
        let first_row =
            self.plane[..height * width].as_ptr().wrapping_offset(top.wrapping_mul(width as isize));
        // Tiles that start at a column below these are read, and are written, where they lie.
        let whole = (width + 1).saturating_sub(S::LANES);
        let read_in_place = if rows_inside { whole } else { 0 };
        let written_whole = if output.len() == ROWS * width && rows.first == 0 { whole } else { 0 };
        // The first tiles only fill the carries. Where it pays, the tiles are aligned to the output.
        let aligns = width.is_multiple_of(S::LANES) && width >= 8 * S::LANES;
        let skew = if aligns { output.as_ptr().addr() / size_of::<f32>() % S::LANES } else { 0 };
        let start =
            -(((kernel[1] - 1).saturating_sub(skew).next_multiple_of(S::LANES) + skew) as isize);
        let lead = ((kernel[1] - 1) / 2) as isize;
        simd.enter(
            #[inline(always)]
            move || {
                let mut next_input =
                    first_row.wrapping_add((ROWS + rows.count - 1).wrapping_mul(width));
                let mut x = start;
                while x < width as isize {
                    let column = if ((x + lead) as usize) < read_in_place {
                        Column { top: first_row.wrapping_offset(x + lead), pitch: width }
                    } else {
                        self.gather(simd, [top, x + lead], patch);
                        Column { top: patch.as_ptr(), pitch: S::LANES }
                    };
                    // The hardware's prefetchers lose track of this many rows at once.
                    for line in (0..ROWS * S::LANES).step_by(LINE) {
                        simd.prefetch(next_input.wrapping_add(line));
                    }
                    next_input = next_input.wrapping_add(ROWS * S::LANES);
                    if !width.is_multiple_of(ALIASING_WIDTH) {
                        let ahead = output.as_ptr().wrapping_offset(x).wrapping_add(LINE);
                        for row in 0..ROWS {
                            simd.prefetch(ahead.wrapping_add(row.wrapping_mul(width)));
                        }
                    }
                    let sums = tile(column, Carries(carries.as_mut_ptr()));
                    if (x as usize) < written_whole {
                        for row in 0..ROWS {
                            // SAFETY: the band has all its rows, and this vector is within them.
                            unsafe {
                                sums[row].store(output.as_mut_ptr().add(row * width + x as usize))
                            };
                        }
                    } else if x > -(S::LANES as isize) {
                        write_edge(simd, sums, output, (x, width), rows.first > 0);
                    }
                    x += S::LANES as isize;
                }
            },
        );
    }

    /// Fills the patch with the column of vectors whose first element is at `[top, left]`.
    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, [top, left]: [isize; 2], patch: &mut [f32]) {
        let Shape { image: [height, width], kernel: [_, taps], border, .. } = *self.shape;
        let lane = move |x: isize| (x - left).clamp(0, S::LANES as isize) as usize;
        let plane = self.plane;
        simd.enter(
            #[inline(always)]
            move || {
                let inside = lane(0)..lane(width as isize);
                // The lanes beside the image that some output reads, and what they show.
                let before = lane(-((taps / 2) as isize))..inside.start;
                let (mut shown, mut count) = ([(0, 0); MAX_LANES], 0);
                for lane in before.chain(inside.end..lane((width + (taps - 1) / 2) as isize)) {
                    if let Some(x) = border.source(left + lane as isize, width) {
                        shown[count] = (lane, x);
                        count += 1;
                    }
                }
                for (y, line) in (top..).zip(patch.chunks_exact_mut(S::LANES)) {
                    let Some(y) = border.source(y, height) else {
                        simd.write(line, simd.zero());
                        continue;
                    };
                    let row = &plane[y * width..][..width];
                    // SAFETY: the named lanes are those within the row.
                    simd.write(line, unsafe {
                        simd.load_lanes(row.as_ptr().wrapping_offset(left), inside.clone())
                    });
                    for &(lane, x) in &shown[..count] {
                        line[lane] = row[x];
                    }
                }
            },
        );
    }
}

/// Writes, or adds, as much of a tile at column `x` as the band holds.
#[inline(always)]
fn write_edge<S: Simd>(
    simd: S,
    sums: Sums<S>,
    band: &mut [f32],
    (x, width): (isize, usize),
    add: bool,
) {
    simd.enter(
        #[inline(always)]
        move || {
            let mut rest = band;
            for sum in sums {
                let Some((row, below)) = rest.split_at_mut_checked(width) else { return };
                let target = &mut row[x.max(0) as usize..];
                let (target, sum) = match (-x).max(0) as usize {
                    0 => (target, sum),
                    hidden => {
                        (&mut target[..S::LANES - hidden], simd.read(&sum.to_array()[hidden..]))
                    }
                };
                simd.write(target, if add { sum + simd.read(target) } else { sum });
                rest = below;
            }
        },
    );
}
