//! Operations on vectors.

use crate::{Draw, Expected, Family, Lab, Outcome, ensure, oracle, refused};
use alloc::{vec, vec::Vec};
use convlane_kernels::reference::linalg as loops;
use convlane_kernels::vector;

/// The dot product, the norms and the argmax of `len` values.
#[derive(Clone, Debug)]
pub struct Reduce {
    /// The number of values.
    pub len: usize,
}

impl Family for Reduce {
    fn draw(draw: &mut Draw<'_>) -> Self {
        Self { len: draw.size(0..=13_000) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let (x, y) = (lab.input(self.len), lab.input(self.len));
        // Longer sums continue in `f64`.
        let (wide, roundings) = (oracle::widen(&x), self.len.min(4096) + 2);
        let expected = [
            oracle::sums(roundings, [&x, &y], |[x, y]| vec![loops::dot(x, y)])[0],
            Expected::rounded(loops::norm_l1(&wide), roundings),
            Expected::rounded(loops::norm_l2(&wide), roundings),
            Expected::exactly(loops::norm_max(&wide)),
        ];
        lab.on_each_backend(|run| {
            let backend = run.backend;
            let found = [
                vector::dot(backend, &x, &y)?,
                vector::norm_l1(backend, &x)?,
                vector::norm_l2(backend, &x)?,
                vector::norm_max(backend, &x)?,
            ];
            run.compare("[dot, l1, l2, max]", &found, &expected)?;
            refused("unequal lengths", vector::dot(backend, &x, &lab.dirty(self.len + 1)))?;
            let (found, index) = (vector::argmax(backend, &x)?, loops::argmax(&wide));
            ensure(found == index, format_args!("argmax is {found:?}, not {index:?}"))
        })
    }
}

/// `y += alpha * x` and the two broadcasts, on a matrix `y`.
#[derive(Clone, Debug)]
pub struct Update {
    /// The rows of the matrix.
    pub rows: usize,
    /// Its columns.
    pub cols: usize,
    /// The factor of `x`.
    pub alpha: f32,
}

impl Family for Update {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let (rows, cols) = (draw.size(0..=20), draw.size(0..=200));
        Self { rows, cols, alpha: draw.pick(&[1.0, -0.3, 0.0]) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { rows, cols, alpha } = *self;
        let [x, y, row, column] = [rows * cols, rows * cols, cols, rows].map(|len| lab.input(len));
        let scaled = oracle::sums(2, [&x, &y, &[alpha]], |[x, y, factor]| {
            let mut y = y.to_vec();
            loops::axpy(factor[0], if alpha == 0.0 { &[] } else { x }, &mut y);
            y
        });
        let plus = |addend: &dyn Fn(usize) -> f32| -> Vec<_> {
            (0..y.len()).map(|at| Expected::exactly(y[at] + addend(at))).collect()
        };
        let (by_rows, by_columns) = (plus(&|at| row[at % cols]), plus(&|at| column[at / cols]));
        lab.on_each_backend(|run| {
            let [mut first, mut second, mut third] = [(); 3].map(|()| lab.copy(&y));
            vector::axpy(run.backend, alpha, &x, &mut first)?;
            run.compare("axpy", &first, &scaled)?;
            vector::add_to_rows(run.backend, &row, &mut second, rows)?;
            run.compare("add_to_rows", &second, &by_rows)?;
            vector::add_to_columns(run.backend, &column, &mut third, cols)?;
            run.compare("add_to_columns", &third, &by_columns)?;
            refused("a short matrix", vector::add_to_rows(run.backend, &[1.0], &mut [], 1))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assert_shape;

    #[test]
    fn every_tail_and_block_edge() {
        for len in (0..=130).chain([1023, 1024, 1025, 4095, 4096, 4097, 8200]) {
            assert_shape(Reduce { len });
            assert_shape(Update { rows: 2, cols: len, alpha: 2.0 });
        }
    }
}
