//! Packs the weights for Winograd's algorithms, on portable vectors so that any host can.

use super::Winograd;
use crate::conv::job::Problem;
use crate::conv::weights::Weights;
use crate::simd::Simd;
use crate::simd::portable::Portable;
use crate::winograd::scaled::TAP_SCALES;
use crate::winograd::{self, MAX_SIDE};

type Quad = <Portable as Simd>::Vector;

impl Winograd {
    pub fn pack(&self, problem: &Problem, weights: Weights<'_>, packed: &mut [f32]) {
        let (inputs, across) = (problem.shape.group_inputs(), self.runs[1].count());
        for group in 0..problem.shape.groups {
            for panel in 0..self.panels.count() {
                let ((channels, width), packed) =
                    (self.panels.get(panel), &mut packed[self.place(group, panel)]);
                for line in 0..self.lines {
                    let (run, input) = (line / inputs, line % inputs);
                    let (rows, cols) =
                        (self.runs[0].taps(run / across), self.runs[1].taps(run % across));
                    for first in (0..width).step_by(Portable::LANES) {
                        let outputs = channels.start + first..channels.end;
                        let mut taps = [[Portable.zero(); 3]; 3];
                        for (taps, col) in taps.iter_mut().zip(cols.clone()) {
                            for (tap, row) in taps.iter_mut().zip(rows.clone()) {
                                let mut lanes = [0.0; Portable::LANES];
                                for (lane, output) in lanes.iter_mut().zip(outputs.clone()) {
                                    *lane = weights.get([group, output, input, row, col]);
                                }
                                *tap = Portable.read(&lanes);
                            }
                        }
                        if self.is_lazy {
                            for (row, col) in (0..9).map(|tap| (tap / 3, tap % 3)) {
                                let scaled = taps[col][row]
                                    * Portable.splat(TAP_SCALES[row] * TAP_SCALES[col]);
                                Portable.write(
                                    &mut packed[((line * 3 + row) * 3 + col) * width + first..],
                                    scaled,
                                );
                            }
                            continue;
                        }
                        let at = line * width + first;
                        let mut put = |point: usize, value: Quad| {
                            Portable.write(
                                &mut packed[point * self.lines * width + at..][..width - first],
                                value,
                            );
                        };
                        match self.tile {
                            2 => transform::<2>(taps, &mut put),
                            _ => transform::<4>(taps, &mut put),
                        }
                    }
                }
            }
        }
    }
}

/// Calls `put` with each point of the transform of a kernel, which is given column by column.
#[inline(always)]
fn transform<const M: usize>(columns: [[Quad; 3]; 3], put: &mut impl FnMut(usize, Quad)) {
    let transform = winograd::Winograd::<_, M>(Portable);
    let columns: [[Quad; MAX_SIDE]; 3] = columns.map(|column| transform.filter(column));
    for row in 0..M + 2 {
        let values = transform.filter(columns.map(|column| column[row]));
        (0..M + 2).for_each(|col| put(row * (M + 2) + col, values[col]));
    }
}
