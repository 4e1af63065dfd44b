//! Stages a band of the input, and covers its outputs with tiles of `P` pixels by `V` vectors.

use super::layout::{CONSTANTS, Layout, Panel};
use super::pack::{IN_LANES, ZERO_POINT};
use crate::int8::multiplier::Rescale;
use crate::int8::{Multiplier, Output, Rounding};
use crate::simd::MAX_LANES;
use crate::simd::integer::Integers;
use crate::workers::Disjoint;

/// The start of the output.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Bytes(Disjoint<i8>),
    Sums(Disjoint<i32>),
}

impl Target {
    /// Writes one output, which must be the caller's.
    #[inline(always)]
    pub unsafe fn put(
        self,
        at: usize,
        sum: i32,
        factor: Multiplier,
        rounding: Rounding,
        output: Output,
    ) {
        // SAFETY: the caller vouches for this element.
        unsafe {
            match self {
                Self::Bytes(bytes) => {
                    *bytes.ptr().add(at) = output.byte(factor.apply(sum, rounding))
                }
                Self::Sums(sums) => *sums.ptr().add(at) = sum,
            }
        }
    }
}

/// The buffers of one run, which have the lengths that the layout's plan states.
pub(super) struct Job<'a> {
    pub layout: &'a Layout,
    pub input: &'a [i8],
    pub packed: &'a [i32],
    pub target: Target,
    pub rounding: Rounding,
    pub output: Output,
}

/// The pixels of a band that one panel has yet to compute. Distances are in elements.
#[derive(Clone, Copy)]
struct Sweep<E> {
    window: *const E,
    /// The output of that window's first channel in the panel.
    at: usize,
    pixels: usize,
    /// Pixels to the end of this row, and in a whole one.
    to_row_end: usize,
    row_len: usize,
    /// To the next window in a row, and from a row's last to the next row's first.
    steps: [usize; 2],
    /// Between the runs of a window, down and across.
    run_steps: [usize; 2],
}

impl<E> Sweep<E> {
    #[inline(always)]
    fn next_windows<const P: usize>(&mut self) -> [*const E; P] {
        let mut windows = [self.window; P];
        if self.to_row_end >= P {
            for p in 1..P {
                windows[p] = windows[p - 1].wrapping_add(self.steps[0]);
            }
            (self.window, self.to_row_end) = (windows[P - 1], self.to_row_end - (P - 1));
            self.advance();
        } else {
            for p in 0..P {
                windows[p] = self.window;
                self.advance();
            }
        }
        windows
    }

    #[inline(always)]
    fn advance(&mut self) {
        let ends_row = self.to_row_end == 1;
        self.window =
            self.window.wrapping_add(if ends_row { self.steps[1] } else { self.steps[0] });
        self.to_row_end = if ends_row { self.row_len } else { self.to_row_end - 1 };
    }
}

impl Job<'_> {
    /// # Safety
    /// `I` must be the layout's set, and nothing else may use this band's outputs.
    pub unsafe fn run_band<I: Integers>(&self, simd: I, band: usize, scratch: &mut [f32]) {
        let layout @ Layout { shape, fold, .. } = self.layout;
        let (rows, cols, bands) = (shape.rows, shape.cols, layout.bands_in_image);
        let (image, top) = if band < bands { (0, band) } else { (band / bands, band % bands) };
        let ([out_rows, row_len], top) = (layout.outputs, top * layout.band_rows);
        let (height, out_cols) = (layout.band_rows.min(out_rows - top), row_len * fold);
        let staged = bytemuck::cast_slice_mut(scratch);
        self.stage(simd, image, top * rows.stride, layout.staged_rows(height), staged);

        let step = (fold * cols.stride).wrapping_mul(shape.in_channels);
        let down = rows.stride.wrapping_mul(layout.pitch());
        // Rows of windows that follow each other evenly are one long row.
        let pixels = height * row_len;
        let row_len = if step.wrapping_mul(row_len) == down { pixels } else { row_len };
        let run_steps = [
            rows.dilation.wrapping_mul(layout.pitch()),
            cols.dilation.wrapping_mul(shape.in_channels),
        ];
        for panel in layout.panels_of(I::SET) {
            let channel =
                if layout.depthwise { panel.first } else { panel.group * shape.group_inputs() };
            let sweep = Sweep {
                window: staged[channel..].as_ptr(),
                at: (image * out_rows + top) * out_cols * shape.out_channels
                    + panel.group * layout.channels
                    + panel.first,
                pixels,
                to_row_end: row_len,
                row_len,
                steps: [step, down.wrapping_sub(step.wrapping_mul(row_len - 1))],
                run_steps,
            };
            macro_rules! tiles {
                ($vectors:literal, $depthwise:literal: $($pixels:literal)+) => {{
                    let mut sweep = sweep;
                    // SAFETY: the sweep lies in the staged band and in its outputs.
                    $(unsafe { self.tiles::<I, $pixels, $vectors, $depthwise>(simd, panel, &mut sweep) };)+
                }};
            }
            match (panel.vectors, layout.depthwise) {
                (4, false) if const { I::SET.widest() == 4 } => tiles!(4, false: 6 3 1),
                (4, true) if const { I::SET.widest() == 4 } => tiles!(4, true: 3 1),
                (2, false) if const { I::SET.widest() == 4 } => tiles!(2, false: 8 4 1),
                (2, false) => tiles!(2, false: 5 1),
                (2, true) => tiles!(2, true: 4 1),
                (_, false) => tiles!(1, false: 8 4 1),
                (_, true) => tiles!(1, true: 8 1),
            }
        }
    }

    /// Fills `staged` with `count` rows of a padded image, from row `top` on.
    fn stage<I: Integers>(
        &self,
        simd: I,
        image: usize,
        top: usize,
        count: usize,
        staged: &mut [I::Element],
    ) {
        let (shape, pitch) = (&self.layout.shape, self.layout.pitch());
        let (rows, width) = (shape.rows, shape.cols.input * shape.in_channels);
        let inside = |row: usize| row.clamp(rows.padding[0], rows.padding[0] + rows.input);
        let (first, end) = (inside(top), inside(top + count));
        let source = &self.input[(image * rows.input + first - rows.padding[0]) * width..];
        let (source, staged) = (&source[..(end - first) * width], &mut staged[..count * pitch]);
        let zero = I::element(self.packed[ZERO_POINT] as i8);
        simd.enter(
            #[inline(always)]
            move || {
                if source.len() == staged.len() {
                    return simd.convert(source, staged);
                }
                staged.fill(zero);
                let left = shape.cols.padding[0] * shape.in_channels;
                for row in 0..end - first {
                    let start = (first + row - top) * pitch + left;
                    simd.convert(&source[row * width..][..width], &mut staged[start..]);
                }
            },
        );
    }

    /// Computes tiles of `P` pixels while that many are left.
    #[inline(always)]
    unsafe fn tiles<I: Integers, const P: usize, const V: usize, const DEPTHWISE: bool>(
        &self,
        simd: I,
        panel: Panel,
        rest: &mut Sweep<I::Element>,
    ) {
        if rest.pixels < P {
            return;
        }
        simd.enter(
            #[inline(always)]
            move || {
                let (mut sweep, Layout { runs, words, channels, groups, .. }) =
                    (*rest, *self.layout);
                let (constants, pitch) = (self.packed[panel.start..].as_ptr(), groups * channels);
                let count = (channels - panel.first).min(V * I::LANES);
                let in_lanes = match self.target {
                    Target::Bytes(bytes) if self.packed[IN_LANES] != 0 => Some(bytes.ptr()),
                    _ => None,
                };
                let (output, nudges) = (self.output, self.rounding.nudges());
                let slides = const { V == 1 && P == 8 && !DEPTHWISE }
                    && self.layout.slides
                    && sweep.row_len.is_multiple_of(P);
                while sweep.pixels >= P {
                    let windows = sweep.next_windows::<P>();
                    // SAFETY: the windows lie in the staged band, the panel in the packed weights,
                    // and `count` channels of `P` pixels in the output.
                    unsafe {
                        let shape = ([runs[0], runs[1], words], sweep.run_steps);
                        let sums = match slides {
                            true => slide::<I, P, V>(simd, windows[0], shape, constants),
                            false => sum::<I, P, V, DEPTHWISE>(simd, windows, shape, constants),
                        };
                        match in_lanes {
                            Some(bytes) => {
                                let place = (bytes.add(sweep.at), pitch, count);
                                let levels = match output.is_signed() {
                                    true => rescale::<I, P, V, true>(simd, sums, constants, nudges),
                                    false => {
                                        rescale::<I, P, V, false>(simd, sums, constants, nudges)
                                    }
                                };
                                store(simd, levels, output, place);
                            }
                            None => {
                                let mut spilled = [[0; 4 * MAX_LANES]; P];
                                for p in 0..P {
                                    for v in 0..V {
                                        simd.store(
                                            sums[p][v],
                                            spilled[p].as_mut_ptr().add(v * I::LANES),
                                        );
                                    }
                                }
                                self.store_singly(&spilled, panel, sweep.at, count);
                            }
                        }
                    }
                    (sweep.at, sweep.pixels) = (sweep.at + P * pitch, sweep.pixels - P);
                }
                *rest = sweep;
            },
        );
    }

    /// For plain sums, and for multipliers of 1/4 or more.
    #[inline(never)]
    unsafe fn store_singly(
        &self,
        sums: &[[i32; 4 * MAX_LANES]],
        panel: Panel,
        at: usize,
        count: usize,
    ) {
        let Layout { set, groups, channels, .. } = *self.layout;
        let (constants, width) = (&self.packed[panel.start..], panel.vectors * set.lanes());
        for (pixel, sums) in sums.iter().enumerate() {
            for lane in 0..count {
                let factor =
                    Multiplier::unpacked(constants[width + lane], constants[3 * width + lane]);
                let at = at + pixel * groups * channels + lane;
                // SAFETY: the caller vouches for these outputs.
                unsafe { self.target.put(at, sums[lane], factor, self.rounding, self.output) };
            }
        }
    }
}

/// The bias plus the products of each window, which is runs down, runs across and words long.
#[inline(always)]
unsafe fn sum<I: Integers, const P: usize, const V: usize, const DEPTHWISE: bool>(
    simd: I,
    windows: [*const I::Element; P],
    ([down, across, words], run_steps): ([usize; 3], [usize; 2]),
    panel: *const i32,
) -> [[I::Words; V]; P] {
    // SAFETY: the caller vouches for the windows and the panel.
    unsafe {
        let mut sums = [load::<I, V>(simd, panel); P];
        let mut line = panel.add(CONSTANTS * V * I::LANES);
        for i in 0..down {
            for j in 0..across {
                let run = i * run_steps[0] + j * run_steps[1];
                let mut first = 0;
                if const { P == 1 && !DEPTHWISE } {
                    // A lone pixel has too few sums to hide their latency, so odd words get their own.
                    let (mut odd, source) = ([simd.splat(0); V], windows[0].add(run).cast::<i32>());
                    while first + 2 <= words {
                        for (half, sums) in [&mut sums[0], &mut odd].into_iter().enumerate() {
                            let inputs = simd.splat(source.add(first + half).read_unaligned());
                            let weights = load::<I, V>(simd, line.add(half * V * I::LANES));
                            for v in 0..V {
                                sums[v] = simd.dot(sums[v], inputs, weights[v]);
                            }
                        }
                        (first, line) = (first + 2, line.add(2 * V * I::LANES));
                    }
                    for v in 0..V {
                        sums[0][v] = simd.add(sums[0][v], odd[v]);
                    }
                }
                for word in first..if DEPTHWISE { 1 } else { words } {
                    let weights = load::<I, V>(simd, line);
                    line = line.add(V * I::LANES);
                    for p in 0..P {
                        let source = windows[p].add(run + word * I::SET.depth());
                        for v in 0..V {
                            let inputs = match DEPTHWISE {
                                true => simd.load_elements(source.add(v * I::LANES)),
                                false => simd.splat(source.cast::<i32>().read_unaligned()),
                            };
                            sums[p][v] = simd.dot(sums[p][v], inputs, weights[v]);
                        }
                    }
                }
            }
        }
        sums
    }
}

/// As [`sum`], for neighbouring windows of three columns. With one vector of channels the loads
/// would be the limit, so each input is loaded once for all three taps.
#[inline(always)]
unsafe fn slide<I: Integers, const P: usize, const V: usize>(
    simd: I,
    first: *const I::Element,
    ([down, _, words], run_steps): ([usize; 3], [usize; 2]),
    panel: *const i32,
) -> [[I::Words; V]; P] {
    let (pixel_words, line_len) = (words / 3, V * I::LANES);
    // SAFETY: the caller vouches for the windows and the panel.
    unsafe {
        let mut sums = [load::<I, V>(simd, panel); P];
        for i in 0..down {
            for word in 0..pixel_words {
                let line = panel.add((CONSTANTS + i * words + word) * line_len);
                let mut weights = [[simd.splat(0); V]; 3];
                for tap in 0..3 {
                    weights[tap] = load::<I, V>(simd, line.add(tap * pixel_words * line_len));
                }
                let source = first.add(i * run_steps[0]).cast::<i32>().add(word);
                for column in 0..P + 2 {
                    let inputs = simd.splat(source.add(column * pixel_words).read_unaligned());
                    for tap in 0..3 {
                        if (tap..tap + P).contains(&column) {
                            for v in 0..V {
                                sums[column - tap][v] =
                                    simd.dot(sums[column - tap][v], inputs, weights[tap][v]);
                            }
                        }
                    }
                }
            }
        }
        sums
    }
}

#[inline(always)]
unsafe fn load<I: Integers, const V: usize>(simd: I, line: *const i32) -> [I::Words; V] {
    let mut vectors = [simd.splat(0); V];
    for v in 0..V {
        // SAFETY: the caller vouches for the line.
        vectors[v] = unsafe { simd.load(line.add(v * I::LANES)) };
    }
    vectors
}

#[inline(always)]
unsafe fn rescale<I: Integers, const P: usize, const V: usize, const SIGNED: bool>(
    simd: I,
    mut sums: [[I::Words; V]; P],
    panel: *const i32,
    nudges: [i64; 2],
) -> [[I::Words; V]; P] {
    for v in 0..V {
        // SAFETY: the caller vouches for the panel's constants.
        let rescale = unsafe {
            let first = panel.add(v * I::LANES);
            let mantissa = simd.load(first.add(V * I::LANES));
            let half = simd.load(first.add(2 * V * I::LANES));
            Rescale { mantissa, half, shift: simd.load(first.add(3 * V * I::LANES)), nudges }
        };
        for p in 0..P {
            sums[p][v] = rescale.apply::<I, SIGNED>(simd, sums[p][v]);
        }
    }
    sums
}

/// Stores `count` channels of each pixel, `pitch` apart.
#[inline(always)]
unsafe fn store<I: Integers, const P: usize, const V: usize>(
    simd: I,
    levels: [[I::Words; V]; P],
    Output { zero_point, range }: Output,
    (target, pitch, count): (*mut i8, usize, usize),
) {
    // SAFETY: the caller vouches for the outputs, and only those are named.
    unsafe {
        if const { (P * V).is_multiple_of(4) }
            && count == V * I::LANES
            && (V == 4 || pitch == count)
        {
            let fours = levels.as_flattened().as_chunks().0;
            for index in 0..P * V / 4 {
                simd.store_four(fours[index], zero_point, range, target.add(index * 4 / V * pitch));
            }
            return;
        }
        for p in 0..P {
            for v in 0..V {
                let lanes = if v + 1 < V { I::LANES } else { count - v * I::LANES };
                let words = simd.add(levels[p][v], simd.splat(zero_point.into()));
                simd.store_bytes(words, range, target.add(p * pitch + v * I::LANES), lanes);
            }
        }
    }
}
