//! Strided boxes of channels by rows by columns, and the copy that changes their layout.

use super::Layout;
use crate::simd::{MAX_LANES, Simd, Vector};

/// Channels, rows and columns.
pub(super) type Dims = [usize; 3];

/// The address of each element of a box whose size is kept elsewhere.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub start: *mut f32,
    pub strides: Dims,
}

// SAFETY: a view only carries addresses; whoever writes through it keeps the parts disjoint.
unsafe impl Sync for View {}

impl View {
    #[inline(always)]
    pub fn new(start: *const f32, strides: Dims) -> Self {
        Self { start: start.cast_mut(), strides }
    }

    /// The arithmetic wraps, since a stride is arbitrary along an axis of one element.
    #[inline(always)]
    pub fn at(self, index: Dims) -> *mut f32 {
        let mut start = self.start;
        for axis in 0..3 {
            start = start.wrapping_add(index[axis].wrapping_mul(self.strides[axis]));
        }
        start
    }

    /// The box whose first element is at `index`.
    #[inline(always)]
    pub fn from(self, index: Dims) -> Self {
        Self { start: self.at(index), ..self }
    }

    /// The box of every `steps`-th element.
    #[inline(always)]
    pub fn every(self, steps: Dims) -> Self {
        Self { strides: [0, 1, 2].map(|axis| self.strides[axis].wrapping_mul(steps[axis])), ..self }
    }

    /// Exchanges channels and columns.
    #[inline(always)]
    fn turned(self) -> Self {
        Self { strides: [self.strides[2], self.strides[1], self.strides[0]], ..self }
    }
}

/// A dense batch of images.
#[derive(Clone, Copy)]
pub(super) struct Images {
    first: View,
    pub image_len: usize,
}

impl Images {
    pub fn new(start: *const f32, layout: Layout, [channels, rows, cols]: Dims) -> Self {
        let strides = match layout {
            Layout::Nchw => [rows * cols, cols, 1],
            Layout::Nhwc => [1, cols * channels, channels],
        };
        Self { first: View::new(start, strides), image_len: channels * rows * cols }
    }

    /// One image, from the element at `index` on.
    #[inline(always)]
    pub fn view(self, image: usize, index: Dims) -> View {
        View { start: self.first.at(index).wrapping_add(image * self.image_len), ..self.first }
    }
}

/// Copies a box, by vectors if either its channels or its columns adjoin on each side.
///
/// # Safety
/// The box must be readable at `from`, and writable and used by nothing else at `to`.
#[inline(never)]
pub(super) unsafe fn copy<S: Simd>(simd: S, mut from: View, mut to: View, mut dims: Dims) {
    let joins = |view: View, outer: usize, inner: usize, dims: Dims| {
        view.strides[outer] == view.strides[inner].wrapping_mul(dims[inner])
    };
    if joins(from, 1, 2, dims) && joins(to, 1, 2, dims) {
        dims = [dims[0], 1, dims[1] * dims[2]];
    }
    let adjoin = |axis: usize| from.strides[axis] == 1 && to.strides[axis] == 1 && dims[axis] > 1;
    if adjoin(0) && !adjoin(2) {
        (from, to, dims) = (from.turned(), to.turned(), [dims[2], dims[1], dims[0]]);
        if joins(from, 0, 2, dims) && joins(to, 0, 2, dims) {
            dims = [1, dims[1], dims[0] * dims[2]];
        }
    }
    let worth_transposing = dims[0].min(S::LANES) * dims[2].min(S::LANES) > 2 * S::LANES;
    // SAFETY: each way visits the box that the caller vouches for.
    unsafe {
        match (from.strides, to.strides) {
            ([_, _, 1], [_, _, 1]) => copy_lines(simd, from, to, dims),
            ([_, _, 1], [1, _, _]) if worth_transposing => transpose(simd, from, to, dims),
            ([1, _, _], [_, _, 1]) if worth_transposing => {
                transpose(simd, from.turned(), to.turned(), [dims[2], dims[1], dims[0]]);
            }
            _ => for_each_line(from, to, dims, |source, target| {
                for col in 0..dims[2] {
                    *target.add(col * to.strides[2]) = *source.add(col * from.strides[2]);
                }
            }),
        }
    }
}

/// Calls `visit` with the start of each line of columns in both boxes, in the order of `to`.
#[inline(always)]
fn for_each_line(from: View, to: View, dims: Dims, visit: impl Fn(*mut f32, *mut f32)) {
    let (outer, inner) = if to.strides[0] > to.strides[1] { (0, 1) } else { (1, 0) };
    for i in 0..dims[outer] {
        for j in 0..dims[inner] {
            let line = |view: View| {
                View::new(view.start, [view.strides[outer], view.strides[inner], 0]).at([i, j, 0])
            };
            visit(line(from), line(to));
        }
    }
}

/// Copies a box whose columns adjoin on both sides.
#[inline(always)]
unsafe fn copy_lines<S: Simd>(simd: S, from: View, to: View, dims: Dims) {
    let (whole, rest) = (dims[2] - dims[2] % S::LANES, dims[2] % S::LANES);
    simd.enter(
        #[inline(always)]
        move || {
            for_each_line(
                from,
                to,
                dims,
                #[inline(always)]
                // SAFETY: the caller vouches for the columns of each line.
                |from, to| unsafe {
                    for col in (0..whole).step_by(S::LANES) {
                        simd.load(from.add(col)).store(to.add(col));
                    }
                    if rest > 0 {
                        simd.load_first(from.add(whole), rest).store_first(to.add(whole), rest);
                    }
                },
            );
        },
    );
}

/// Copies a box whose columns adjoin in `from` and whose channels adjoin in `to`.
#[inline(never)]
unsafe fn transpose<S: Simd>(simd: S, from: View, to: View, [channels, rows, cols]: Dims) {
    simd.enter(
        #[inline(always)]
        move || {
            for row in 0..rows {
                for channel in (0..channels).step_by(S::LANES) {
                    for col in (0..cols).step_by(S::LANES) {
                        let (from, to) =
                            (from.from([channel, row, col]), to.from([channel, row, col]));
                        let sides = [channels - channel, cols - col].map(|left| left.min(S::LANES));
                        // SAFETY: the square is cut to the box, which the caller vouches for.
                        unsafe {
                            if sides == [S::LANES; 2] {
                                transpose_square::<S, true>(simd, from, to, sides);
                            } else {
                                transpose_square::<S, false>(simd, from, to, sides);
                            }
                        }
                    }
                }
            }
        },
    );
}

#[inline(always)]
unsafe fn transpose_square<S: Simd, const WHOLE: bool>(
    simd: S,
    from: View,
    to: View,
    [channels, cols]: [usize; 2],
) {
    let mut square = [simd.zero(); MAX_LANES];
    // SAFETY: loads and stores name only the `channels` by `cols` that the caller vouches for.
    unsafe {
        for i in 0..S::LANES {
            if WHOLE {
                square[i] = simd.load(from.at([i, 0, 0]));
            } else if i < channels {
                square[i] = simd.load_first(from.at([i, 0, 0]), cols);
            }
        }
        simd.transpose(&mut square);
        for i in 0..S::LANES {
            if WHOLE {
                square[i].store(to.at([0, 0, i]));
            } else if i < cols {
                square[i].store_first(to.at([0, 0, i]), channels);
            }
        }
    }
}

/// Calls `visit` with each run of adjoining elements of a box, whose columns or channels adjoin.
///
/// # Safety
/// The box must be initialised, writable and used by nothing else.
#[inline(always)]
pub(super) unsafe fn for_each_run(
    mut view: View,
    mut dims: Dims,
    mut visit: impl FnMut(&mut [f32]),
) {
    if view.strides[2] != 1 {
        (view, dims) = (view.turned(), [dims[2], dims[1], dims[0]]);
    }
    for outer in if view.strides[0] < view.strides[1] { [0, 1] } else { [1, 0] } {
        if view.strides[outer] == dims[2] {
            (dims[2], dims[outer]) = (dims[2] * dims[outer], 1);
        }
    }
    for line in 0..dims[0] {
        for row in 0..dims[1] {
            // SAFETY: the run lies in the box, which the caller vouches for.
            visit(unsafe { core::slice::from_raw_parts_mut(view.at([line, row, 0]), dims[2]) });
        }
    }
}
