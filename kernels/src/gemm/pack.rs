//! Copies an operand into panels that the micro-kernel reads from start to end:
//!
//! ```text
//! | step 0: width lines | step 1: width lines | ... |    then the next `width` lines
//! ```
//!
//! What stands in the lines that the last panel lacks is never used.

use super::kernel::load_some;
use super::matrix::Grid;
use super::product::{Panels, pieces};
use crate::simd::{MAX_LANES, Simd, Vector};

/// Steps copied from every panel before the next ones, when the source is read across its rows.
const BAND: usize = 8;

/// Packs `lines` by `depth` values of `source`. `target` must hold `depth` times `lines` rounded
/// up to `width`, and may be uninitialised.
#[inline(always)]
pub(super) unsafe fn pack<S: Simd>(
    simd: S,
    source: Grid,
    [lines, depth]: [usize; 2],
    width: usize,
    target: *mut f32,
) -> Panels {
    let packed = Panels::packed(target, width, depth);
    simd.enter(
        #[inline(always)]
        move || {
            let band = if source.col_stride == 1 { depth } else { BAND };
            for steps in pieces(depth, band) {
                for panel in pieces(lines, width) {
                    for group in pieces(panel.len(), S::LANES) {
                        let from = source.from(panel.start + group.start, steps.start);
                        let to = packed.panel(panel.start).from(group.start, steps.start);
                        let room = S::LANES.min(width - group.start);
                        // SAFETY: the group lies in the source, and has `room` lines in its panel.
                        unsafe { copy_group(simd, from, to, [group.len(), steps.len()], room) };
                    }
                }
            }
        },
    );
    packed
}

/// Copies at most a vector's worth of lines to `target`, which has `room >= lines` for each step.
#[inline(always)]
unsafe fn copy_group<S: Simd>(
    simd: S,
    source: Grid,
    target: Grid,
    [lines, depth]: [usize; 2],
    room: usize,
) {
    // SAFETY: loads name only the group's lines and steps, and stores at most `room` lanes.
    unsafe {
        if source.row_stride == 1 && lines == S::LANES {
            for step in 0..depth {
                simd.load(source.at(0, step)).store(target.at(0, step));
            }
        } else if source.row_stride == 1 {
            for step in 0..depth {
                simd.load_first(source.at(0, step), lines).store_first(target.at(0, step), room);
            }
        } else if source.col_stride == 1 {
            for steps in pieces(depth, S::LANES) {
                let mut square = [simd.zero(); MAX_LANES];
                for line in 0..S::LANES {
                    let from = source.at(line.min(lines - 1), 0).add(steps.start);
                    square[line] = load_some(simd, from, steps.len());
                }
                simd.transpose(&mut square);
                for step in 0..S::LANES {
                    if step < steps.len() {
                        square[step].store_first(target.at(0, steps.start + step), room);
                    }
                }
            }
        } else {
            for step in 0..depth {
                for line in 0..lines {
                    *target.at(0, step).add(line) = *source.at(line, step);
                }
            }
        }
    }
}
