//! `y = T x`, where `T[i][j]` is `column[i - j]` on and below the diagonal and `row[j - i]` above.

use super::{Accuracy, Operation, Sizes, check_convlane, stale};
use crate::{Buffer, Draw, Expected, Family, Lab, Outcome, oracle};
use convlane_kernels::toeplitz::{Algorithm, Plan, Structure};
use convlane_kernels::{Backend, Result, Serial, reference};
use std::{vec, vec::Vec};

/// The shape of a Toeplitz matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Toeplitz {
    /// Its height: the length of `column` and `y`.
    pub rows: usize,
    /// Its width: the length of `row` and `x`.
    pub columns: usize,
}

/// The Toeplitz matrices that a kernel can multiply by.
#[derive(Clone, Copy, Debug)]
pub struct ToeplitzSupport {
    /// Their heights.
    pub rows: Sizes,
    /// Their widths, or `None` if they must be square.
    pub columns: Option<Sizes>,
}

/// Any matrix that is not empty.
impl Default for ToeplitzSupport {
    fn default() -> Self {
        Self { rows: Sizes::POSITIVE, columns: Some(Sizes::POSITIVE) }
    }
}

/// The arguments of a Toeplitz product.
#[derive(Debug)]
pub struct ToeplitzCall<'a> {
    /// The first column.
    pub column: &'a [f32],
    /// The first row. It starts with the same value as the column.
    pub row: &'a [f32],
    /// The vector.
    pub x: &'a [f32],
    /// The result.
    pub y: &'a mut [f32],
}

impl Family for Toeplitz {
    fn draw(draw: &mut Draw<'_>) -> Self {
        Self { rows: draw.size(0..=600), columns: draw.size(0..=600) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        check_convlane(self, lab, Accuracy::Transform)
    }
}

impl Operation for Toeplitz {
    type Support = ToeplitzSupport;
    type Call<'a> = ToeplitzCall<'a>;

    fn fit(self, support: &ToeplitzSupport) -> Self {
        let rows = support.rows.fit(self.rows);
        Self { rows, columns: support.columns.map_or(rows, |sizes| sizes.fit(self.columns)) }
    }

    fn work(&self) -> [usize; 2] {
        [self.columns, self.rows]
    }

    fn operands<'a>(&self, lab: &'a Lab<'_>) -> ([Buffer<'a>; 3], Buffer<'a>) {
        let [column, x, mut row] = [self.rows, self.columns, self.columns].map(|n| lab.input(n));
        if let (Some(corner), Some(&value)) = (row.first_mut(), column.first()) {
            *corner = value;
        }
        ([column, x, row], stale(lab, self.rows))
    }

    fn expected(&self, inputs: [&[f32]; 3], _: &[f32], accuracy: Accuracy) -> Vec<Expected> {
        let [column, x, row] = inputs;
        let extra = accuracy.extra(self.columns, [&[column, row].concat(), x]);
        let sums = oracle::sums(self.columns + 3, inputs, |[column, x, row]| {
            let mut y = vec![0.0; self.rows];
            reference::signal::toeplitz(column, row, x, &mut y);
            y
        });
        sums.into_iter().map(|sum| sum.loosen(extra)).collect()
    }

    fn call<'a>(&self, [column, x, row]: [&'a [f32]; 3], y: &'a mut [f32]) -> ToeplitzCall<'a> {
        ToeplitzCall { column, row, x, y }
    }

    fn convlane(&self, backend: Backend) -> Result<impl FnMut(ToeplitzCall<'_>)> {
        let sides = [self.rows, self.columns];
        let plan = Plan::new(backend, Structure::Toeplitz, sides, Algorithm::Auto)?;
        let [mut packed, mut scratch] =
            [plan.packed_len(), plan.scratch_len(1)].map(|len| vec![0.0; len]);
        Ok(move |ToeplitzCall { column, row, x, y }: ToeplitzCall<'_>| {
            plan.pack(column, row, &mut packed)
                .and_then(|()| plan.run(&packed, x, y, &mut scratch, &Serial))
                .expect("the call has the planned shape");
        })
    }
}
