//! Packs the weights for Winograd's algorithms, on the baseline's vectors so that any host can.

use super::Winograd;
use crate::conv::job::Problem;
use crate::conv::weights::Weights;
use crate::simd::{Baseline, Simd};
use crate::winograd::scaled::TAP_SCALES;
use crate::winograd::{self, MAX_SIDE};

type Lanes = <Baseline as Simd>::Vector;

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
                    for first in (0..width).step_by(Baseline::LANES) {
                        let outputs = channels.start + first..channels.end;
                        let mut taps = [[Baseline.zero(); 3]; 3];
                        for (taps, col) in taps.iter_mut().zip(cols.clone()) {
                            for (tap, row) in taps.iter_mut().zip(rows.clone()) {
                                let mut lanes = [0.0; Baseline::LANES];
                                for (lane, output) in lanes.iter_mut().zip(outputs.clone()) {
                                    *lane = weights.get([group, output, input, row, col]);
                                }
                                *tap = Baseline.read(&lanes);
                            }
                        }
                        if self.is_lazy {
                            for (row, col) in (0..9).map(|tap| (tap / 3, tap % 3)) {
                                let scaled = taps[col][row]
                                    * Baseline.splat(TAP_SCALES[row] * TAP_SCALES[col]);
                                Baseline.write(
                                    &mut packed[((line * 3 + row) * 3 + col) * width + first..]
                                        [..width - first],
                                    scaled,
                                );
                            }
                            continue;
                        }
                        let at = line * width + first;
                        let mut put = |point: usize, value: Lanes| {
                            Baseline.write(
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
fn transform<const M: usize>(columns: [[Lanes; 3]; 3], put: &mut impl FnMut(usize, Lanes)) {
    let transform = winograd::Winograd::<_, M>(Baseline);
    let columns: [[Lanes; MAX_SIDE]; 3] = columns.map(|column| transform.filter(column));
    for row in 0..M + 2 {
        let values = transform.filter(columns.map(|column| column[row]));
        (0..M + 2).for_each(|col| put(row * (M + 2) + col, values[col]));
    }
}
