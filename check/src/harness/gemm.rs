//! `C = alpha * A * B + beta * C`, where A is `m x k`, B is `k x n` and C is `m x n`.

use super::{Accuracy, Operation, Sizes, check_convlane, stale};
use crate::{Buffer, Draw, Expected, Family, Lab, Outcome, oracle};
use convlane_kernels::gemm::{self, Epilogue, Matrix, MatrixMut};
use convlane_kernels::{Backend, Result, Serial, reference};
use std::{vec, vec::Vec};

/// How a matrix lies in its slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Row after row.
    RowMajor,
    /// Column after column.
    ColumnMajor,
    /// Row after row, with a gap after each but the last.
    PaddedRows,
    /// Column after column, with a gap after each but the last.
    PaddedColumns,
    /// Neither stride is 1.
    Strided,
}

impl Layout {
    /// Every layout.
    pub const ALL: &[Self] =
        &[Self::RowMajor, Self::ColumnMajor, Self::PaddedRows, Self::PaddedColumns, Self::Strided];

    fn strides(self, [rows, cols]: [usize; 2]) -> [usize; 2] {
        match self {
            Self::RowMajor => [cols.max(1), 1],
            Self::ColumnMajor => [1, rows.max(1)],
            Self::PaddedRows => [cols + 3, 1],
            Self::PaddedColumns => [1, rows + 3],
            Self::Strided => [2 * cols + 1, 2],
        }
    }

    /// The index of each element, row by row. The last is the largest.
    fn places(self, [rows, cols]: [usize; 2]) -> impl DoubleEndedIterator<Item = usize> {
        let [down, across] = self.strides([rows, cols]);
        (0..rows).flat_map(move |row| (0..cols).map(move |col| row * down + col * across))
    }
}

/// The shape of a matrix product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gemm {
    /// Rows of A and C.
    pub m: usize,
    /// Columns of B and C.
    pub n: usize,
    /// Columns of A and rows of B.
    pub k: usize,
    /// The factor of the product. It is never 0.
    pub alpha: f32,
    /// The factor of the old C. When it is 0, the old C must not matter.
    pub beta: f32,
    /// The layouts of A, B and C.
    pub layouts: [Layout; 3],
}

/// The matrix products that a kernel can do.
#[derive(Clone, Copy, Debug)]
pub struct GemmSupport {
    /// Rows of A and C.
    pub m: Sizes,
    /// Columns of B and C.
    pub n: Sizes,
    /// Columns of A and rows of B.
    pub k: Sizes,
    /// The layouts that it takes for A, for B and for C.
    pub layouts: [&'static [Layout]; 3],
    /// Whether it takes an alpha other than 1 and a beta other than 0.
    pub scaling: bool,
}

impl GemmSupport {
    /// Everything, empty matrices too.
    pub const ALL: Self = Self {
        m: Sizes::ANY,
        n: Sizes::ANY,
        k: Sizes::ANY,
        layouts: [Layout::ALL; 3],
        scaling: true,
    };
}

/// `C = A * B` for row-major matrices that are not empty.
impl Default for GemmSupport {
    fn default() -> Self {
        let [m, n, k] = [Sizes::POSITIVE; 3];
        Self { m, n, k, layouts: [&[Layout::RowMajor]; 3], scaling: false }
    }
}

/// The arguments of a matrix product. The gaps in C must keep their values.
#[derive(Debug)]
pub struct GemmCall<'a> {
    /// The sizes and factors.
    pub shape: Gemm,
    /// The left factor.
    pub a: &'a [f32],
    /// The right factor.
    pub b: &'a [f32],
    /// The result.
    pub c: &'a mut [f32],
    /// For A, B and C: the distance to the next row, and to the next column.
    pub strides: [[usize; 2]; 3],
}

impl Gemm {
    /// `C = A * B` for row-major matrices.
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self { m, n, k, alpha: 1.0, beta: 0.0, layouts: [Layout::RowMajor; 3] }
    }

    fn sides(&self) -> [[usize; 2]; 3] {
        [[self.m, self.k], [self.k, self.n], [self.m, self.n]]
    }

    fn places(&self, matrix: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.layouts[matrix].places(self.sides()[matrix])
    }
}

impl Family for Gemm {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let [m, n] = [(); 2].map(|()| draw.size(0..=300));
        let k = draw.size(0..=600.min((1 << 19) / (m * n).max(1)));
        let (alpha, beta) = (draw.pick(&[1.0, -1.0, 0.7]), draw.pick(&[0.0, 0.0, 1.0, -1.3]));
        Self { m, n, k, alpha, beta, layouts: [(); 3].map(|()| draw.pick(Layout::ALL)) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        check_convlane(self, lab, Accuracy::EachSum)
    }
}

impl Operation for Gemm {
    type Support = GemmSupport;
    type Call<'a> = GemmCall<'a>;

    fn fit(mut self, support: &GemmSupport) -> Self {
        for (layout, allowed) in self.layouts.iter_mut().zip(support.layouts) {
            assert!(!allowed.is_empty(), "each matrix needs at least one layout");
            if !allowed.contains(layout) {
                *layout = allowed[*layout as usize % allowed.len()];
            }
        }
        if !support.scaling {
            (self.alpha, self.beta) = (1.0, 0.0);
        }
        Self {
            m: support.m.fit(self.m),
            n: support.n.fit(self.n),
            k: support.k.fit(self.k),
            ..self
        }
    }

    fn work(&self) -> [usize; 2] {
        [self.k, self.m * self.n]
    }

    fn operands<'a>(&self, lab: &'a Lab<'_>) -> ([Buffer<'a>; 3], Buffer<'a>) {
        let len = |matrix| self.places(matrix).next_back().map_or(0, |last| last + 1);
        let c = if self.beta == 0.0 { stale(lab, len(2)) } else { lab.input(len(2)) };
        ([lab.input(len(0)), lab.input(len(1)), lab.dirty(0)], c)
    }

    fn expected(&self, [a, b, _]: [&[f32]; 3], c: &[f32], accuracy: Accuracy) -> Vec<Expected> {
        let Self { m, n, k, alpha, beta, .. } = *self;
        let dense = |matrix, data: &[f32]| self.places(matrix).map(|at| data[at]).collect();
        let [a, b]: [Vec<f32>; 2] = [dense(0, a), dense(1, b)];
        let old = if beta == 0.0 { vec![0.0; m * n] } else { dense(2, c) };
        let sums = oracle::sums(k + 3, [&a, &b, &old, &[alpha, beta]], |[a, b, old, factors]| {
            let mut c = old.to_vec();
            reference::linalg::gemm(
                [m, n, k],
                |row, step| a[row * k + step],
                |step, col| b[step * n + col],
                |row, col, sum| {
                    c[row * n + col] = factors[0] * sum + factors[1] * old[row * n + col]
                },
            );
            c
        });
        let extra = accuracy.extra(k, [&a, &b]);
        let mut expected: Vec<_> = c.iter().map(|&gap| Expected::exactly(gap)).collect();
        self.places(2).zip(sums).for_each(|(at, sum)| expected[at] = sum.loosen(extra));
        expected
    }

    fn call<'a>(&self, [a, b, _]: [&'a [f32]; 3], c: &'a mut [f32]) -> GemmCall<'a> {
        let strides = [0, 1, 2].map(|matrix| self.layouts[matrix].strides(self.sides()[matrix]));
        GemmCall { shape: *self, a, b, c, strides }
    }

    fn convlane(&self, backend: Backend) -> Result<impl FnMut(GemmCall<'_>)> {
        let plan = gemm::Gemm::new(backend, self.m, self.n, self.k)?;
        let mut scratch = vec![0.0; plan.scratch_len(1)];
        let mut run = move |GemmCall { shape, a, b, c, strides }: GemmCall<'_>| {
            let (sides, strides) =
                (shape.sides(), strides.map(|pair| pair.map(usize::cast_signed)));
            let a = Matrix::strided(a, 0, sides[0], strides[0])?;
            let b = Matrix::strided(b, 0, sides[1], strides[1])?;
            let c = MatrixMut::strided(c, 0, sides[2], strides[2])?;
            let epilogue = Epilogue { alpha: shape.alpha, beta: shape.beta, ..Epilogue::default() };
            plan.run(a.into(), b.into(), c, epilogue, &mut scratch, &Serial)
        };
        Ok(move |call: GemmCall<'_>| run(call).expect("the call has the planned shape"))
    }
}
