//! The correlation of a plane with a 3x3 kernel, for image filters and depthwise layers.
//!
//! A few rows are swept from left to right. Each input vector is loaded once, and the *sums* move
//! a lane to the right between one column of the kernel and the next:
//!
//! ```text
//! sum_j[x] = sum_(j-1)[x - 1] + sum_i kernel[i][j] * input[y + i][x]
//! ```
//!
//! The lane that comes in on the left is from the step before. A kernel this small leaves room to
//! keep those sums and its weights in registers, so the only stores are the outputs.

use crate::activation::Clamp;
use crate::filter::Border;
use crate::simd::{MAX_LANES, Simd, Vector};
use crate::{Activation, Target};
use core::ops::Range;

const MOST_ROWS: usize = 4;

/// A kernel and the planes that it maps between.
#[derive(Clone, Copy)]
pub(crate) struct Threes<'a> {
    /// Nine weights row by row, or six: a column and a row, whose outer product is the kernel.
    pub taps: &'a [f32],
    pub bias: f32,
    /// Only its clamp is applied.
    pub activation: Activation,
    /// The input's height and width, neither of them 0.
    pub input: [usize; 2],
    /// How far above and to the left of an output its first tap lies: 1, unless the border is of
    /// zeros.
    pub reach: [usize; 2],
    pub border: Border,
    pub output_width: usize,
}

/// The start of an input row, and a mask for offsets into it.
#[derive(Clone, Copy)]
struct Row(*const f32, isize);

impl Row {
    /// A row beyond a border of zeros, which reads the same vector at any column.
    const ZEROS: Self = Self([0.0; MAX_LANES].as_ptr(), 0);

    #[inline(always)]
    fn at(self, x: isize) -> *const f32 {
        self.0.wrapping_offset(x & self.1)
    }
}

impl Threes<'_> {
    /// The output rows in one sweep.
    pub(crate) const fn rows(target: Target) -> usize {
        if target.registers >= 32 { MOST_ROWS } else { 2 }
    }

    /// Computes a rectangle of the output. Both pointers are to row 0, column 0 of their plane.
    ///
    /// # Safety
    /// The whole input must be readable, and the rectangle must be writable and be used by nothing
    /// else.
    #[inline(always)]
    pub(crate) unsafe fn run<S: Simd>(
        self,
        simd: S,
        planes: (*const f32, *mut f32),
        rectangle: [Range<usize>; 2],
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            match (self.taps.len(), self.activation.after_clamp() == self.activation) {
                (6, true) => self.sweep::<S, 6, false>(simd, planes, rectangle),
                (9, true) => self.sweep::<S, 9, false>(simd, planes, rectangle),
                (9, false) => self.sweep::<S, 9, true>(simd, planes, rectangle),
                _ => unreachable!("only a whole kernel has an activation"),
            }
        }
    }

    #[inline(always)]
    unsafe fn sweep<S: Simd, const TAPS: usize, const CLAMPS: bool>(
        self,
        simd: S,
        (input, output): (*const f32, *mut f32),
        [rows, cols]: [Range<usize>; 2],
    ) {
        simd.enter(
            #[inline(always)]
            move || {
                let Self { input: [height, width], reach, output_width, .. } = self;
                let (tall, lanes) =
                    (const { Threes::rows(S::BACKEND.target()) }, S::LANES as isize);
                let mut sums = Sums::<S, TAPS, CLAMPS>::new(simd, &self);
                let (first, end) = (cols.start as isize, cols.end as isize);
                // From an output to the column of its last tap.
                let lead = 2 - reach[1] as isize;
                for top in rows.clone().step_by(tall) {
                    let (mut lines, count) =
                        ([Row::ZEROS; MOST_ROWS + 2], tall.min(rows.end - top));
                    let mut plain = count == tall;
                    for i in 0..tall + 2 {
                        match self.border.source((top + i) as isize - reach[0] as isize, height) {
                            Some(y) => lines[i] = Row(input.wrapping_add(y * width), -1),
                            None => plain = false,
                        }
                    }
                    let last_plain =
                        if plain { end.min(width as isize - lead) - lanes } else { -1 };
                    let mut inputs = [simd.zero(); MOST_ROWS + 2];
                    let target = output.wrapping_add(top * output_width);
                    // SAFETY: whole vectors are loaded only from within the rows, and only the
                    // rectangle's rows and columns are stored.
                    unsafe {
                        // The steps before the first output only fill the carries.
                        for back in (1..=2usize.div_ceil(S::LANES) as isize).rev() {
                            let left = first - back * lanes + lead;
                            self.load_edge(simd, &lines, left, &mut inputs[..tall + 2]);
                            sums.step(simd, &inputs);
                        }
                        let mut x = first;
                        while x < end {
                            let last_plain = if x + lead >= 0 { last_plain } else { -1 };
                            while x <= last_plain {
                                for i in 0..tall + 2 {
                                    inputs[i] = simd.load(lines[i].0.offset(x + lead));
                                }
                                let outputs = sums.step(simd, &inputs);
                                for row in 0..tall {
                                    outputs[row].store(target.add(row * output_width + x as usize));
                                }
                                x += lanes;
                            }
                            if x >= end {
                                break;
                            }
                            self.load_edge(simd, &lines, x + lead, &mut inputs[..tall + 2]);
                            let outputs = sums.step(simd, &inputs);
                            for row in 0..tall {
                                if row < count {
                                    let target = target.add(row * output_width + x as usize);
                                    outputs[row].store_first(target, lanes.min(end - x) as usize);
                                }
                            }
                            x += lanes;
                        }
                    }
                }
            },
        );
    }

    /// Loads vectors that start at column `left` and may cross a side of the plane.
    ///
    /// # Safety
    /// The lines must be rows of the input, or of zeros.
    #[inline(always)]
    unsafe fn load_edge<S: Simd>(
        &self,
        simd: S,
        lines: &[Row],
        left: isize,
        vectors: &mut [S::Vector],
    ) {
        let width = self.input[1];
        let lane = |x: isize| (x - left).clamp(0, S::LANES as isize) as usize;
        let inside = lane(0)..lane(width as isize);
        for i in 0..vectors.len() {
            // SAFETY: the named lanes are those within the row.
            vectors[i] = unsafe { simd.load_lanes(lines[i].at(left), inside.clone()) };
        }
        if self.border == Border::Zero {
            return;
        }
        for beside in [-1, width as isize] {
            let Some(x) = self.border.source(beside, width) else { continue };
            let here = simd.lane_numbers().eq(simd.splat((beside - left) as f32));
            for i in 0..vectors.len() {
                // SAFETY: a border shows columns of the row.
                let shown = simd.splat(unsafe { *lines[i].at(x as isize) });
                vectors[i] = Vector::select(here, shown, vectors[i]);
            }
        }
    }
}

/// The weights, and the sums that one step leaves for the next. Rows that a target has no room
/// for are dead code.
struct Sums<S: Simd, const TAPS: usize, const CLAMPS: bool> {
    weights: [S::Vector; 9],
    bias: S::Vector,
    clamp: Clamp<S::Vector>,
    carries: [[S::Vector; MOST_ROWS]; 2],
}

impl<S: Simd, const TAPS: usize, const CLAMPS: bool> Sums<S, TAPS, CLAMPS> {
    const SEPARABLE: bool = TAPS == 6;

    #[inline(always)]
    fn new(simd: S, kernel: &Threes<'_>) -> Self {
        let mut weights = [simd.zero(); 9];
        for tap in 0..TAPS {
            weights[tap] = simd.splat(kernel.taps[tap]);
        }
        let (bias, clamp) = (simd.splat(kernel.bias), kernel.activation.clamp(simd));
        Self { weights, bias, clamp, carries: [[simd.zero(); MOST_ROWS]; 2] }
    }

    /// The outputs whose last taps are `inputs`.
    #[inline(always)]
    fn step(&mut self, simd: S, inputs: &[S::Vector]) -> [S::Vector; MOST_ROWS] {
        let (mut sums, mut columns) = ([self.bias; MOST_ROWS], [simd.zero(); MOST_ROWS]);
        if Self::SEPARABLE {
            for row in 0..MOST_ROWS {
                columns[row] = inputs[row] * self.weights[0];
                for i in 1..3 {
                    columns[row] = inputs[row + i].mul_add(self.weights[i], columns[row]);
                }
            }
        }
        for j in 0..3 {
            if j > 0 {
                for row in 0..MOST_ROWS {
                    let previous = core::mem::replace(&mut self.carries[j - 1][row], sums[row]);
                    sums[row] = sums[row].shift_in(previous, 1);
                }
            }
            for i in 0..if Self::SEPARABLE { 1 } else { 3 } {
                for row in 0..MOST_ROWS {
                    sums[row] = if Self::SEPARABLE {
                        columns[row].mul_add(self.weights[3 + j], sums[row])
                    } else {
                        inputs[row + i].mul_add(self.weights[3 * i + j], sums[row])
                    };
                }
            }
        }
        if CLAMPS {
            for row in 0..MOST_ROWS {
                sums[row] = self.clamp.apply(sums[row]);
            }
        }
        sums
    }
}
