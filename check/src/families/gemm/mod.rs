//! Matrix products, with every kind of stride, packing and epilogue.

use crate::{Buffer, Draw, Expected, Family, Lab, Outcome, ensure, oracle, refused};
use alloc::vec::Vec;
use convlane_kernels::gemm::{Bias, Epilogue, Gemm, Matrix, MatrixMut, Operand};
use convlane_kernels::{Activation, Serial, reference};

pub use {Offsets::*, Storage::*};

/// How a matrix lies in its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Row after row.
    Rows,
    /// Column after column.
    Columns,
    /// Rows with gaps between them.
    PaddedRows,
    /// Columns with gaps between them.
    PaddedColumns,
    /// Rows from the last to the first.
    UpsideDown,
    /// Every other element, from the last to the first.
    Scattered,
    /// One row that stands for all.
    Repeated,
    /// Packed beforehand.
    Packed,
}

const OUTPUTS: [Storage; 7] =
    [Rows, Rows, Columns, PaddedRows, PaddedColumns, UpsideDown, Scattered];

/// Which bias a product has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offsets {
    /// None.
    NoBias,
    /// One value for each row.
    PerRow,
    /// One value for each column.
    PerColumn,
}

/// Where the elements of a matrix are.
#[derive(Clone, Copy)]
struct Place {
    shape: [usize; 2],
    strides: [isize; 2],
    start: usize,
    len: usize,
}

impl Place {
    fn new(storage: Storage, shape: [usize; 2]) -> Self {
        let [rows, cols] = shape.map(|side| side as isize);
        let strides = match storage {
            Rows | Packed => [cols, 1],
            Columns => [1, rows],
            PaddedRows => [cols + 3, 1],
            PaddedColumns => [1, rows + 3],
            UpsideDown => [-cols, 1],
            Scattered => [-2 * cols, -2],
            Repeated => [0, 1],
        };
        let reach = [(rows - 1).max(0) * strides[0], (cols - 1).max(0) * strides[1]];
        let start = reach.iter().map(|&reach| reach.min(0).unsigned_abs()).sum();
        let span = reach[0].unsigned_abs() + reach[1].unsigned_abs() + 1;
        Self { shape, strides, start, len: if shape.contains(&0) { 0 } else { span } }
    }

    fn at(self, row: usize, col: usize) -> usize {
        let offset = row as isize * self.strides[0] + col as isize * self.strides[1];
        self.start.wrapping_add_signed(offset)
    }

    fn view(self, data: &[f32]) -> convlane_kernels::Result<Matrix<'_>> {
        Matrix::strided(data, self.start, self.shape, self.strides)
    }

    fn view_mut(self, data: &mut [f32]) -> convlane_kernels::Result<MatrixMut<'_>> {
        MatrixMut::strided(data, self.start, self.shape, self.strides)
    }
}

/// `C = activation(alpha * A * B + beta * C + bias)`.
#[derive(Clone, Debug)]
pub struct Product {
    /// `m`, `n` and `k`.
    pub sides: [usize; 3],
    /// How A, B and C lie.
    pub storage: [Storage; 3],
    /// The factor of the product.
    pub alpha: f32,
    /// The factor of the old C.
    pub beta: f32,
    /// What is added.
    pub bias: Offsets,
    /// What is applied last.
    pub activation: Activation,
}

impl Product {
    fn with_sides(sides: [usize; 3], draw: &mut Draw<'_>) -> Self {
        let factors = [&OUTPUTS[..], &[Rows, Columns, Repeated, Packed, Packed]].concat();
        Self {
            sides,
            storage: [draw.pick(&factors), draw.pick(&factors), draw.pick(&OUTPUTS)],
            alpha: draw.pick(&[1.0, 1.0, 1.0, 1.0, -0.5, 3.0, 0.0]),
            beta: draw.pick(&[0.0, 0.0, 1.0, -2.5]),
            bias: draw.pick(&[NoBias, NoBias, PerRow, PerColumn]),
            activation: draw.activation(),
        }
    }

    /// What each element of C's buffer must become. Those in its gaps stay as they are.
    fn expected(
        &self,
        [in_a, in_b, in_c]: [Place; 3],
        [a, b, c, bias]: [&[f32]; 4],
    ) -> Vec<Expected> {
        let [m, n, k] = self.sides;
        let inputs = [a, b, c, bias, &[self.alpha, self.beta]];
        let sums = oracle::sums(k + 3, inputs, |[a, b, c, bias, factors]| {
            let mut sums = Vec::new();
            reference::linalg::gemm(
                [m, n, if self.alpha == 0.0 { 0 } else { k }],
                |row, step| a[in_a.at(row, step)],
                |step, col| b[in_b.at(step, col)],
                |row, col, sum| {
                    let old =
                        if self.beta == 0.0 { 0.0 } else { factors[1] * c[in_c.at(row, col)] };
                    let bias = bias.get(if self.bias == PerRow { row } else { col });
                    sums.push(factors[0] * sum + old + bias.unwrap_or(&0.0));
                },
            );
            sums
        });
        let mut expected: Vec<_> = c.iter().map(|&old| Expected::exactly(old)).collect();
        for (index, sum) in sums.into_iter().enumerate() {
            expected[in_c.at(index / n, index % n)] = sum.activate(self.activation);
        }
        expected
    }
}

impl Family for Product {
    const CASES: usize = 1000;

    fn draw(draw: &mut Draw<'_>) -> Self {
        let most = draw.pick(&[16, 32, 140, 140]);
        Self::with_sides([0; 3].map(|_| draw.size(0..=most)), draw)
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { sides: [m, n, k], storage, alpha, beta, activation, .. } = *self;
        let places @ [in_a, in_b, in_c] =
            [(0, [m, k]), (1, [k, n]), (2, [m, n])].map(|(i, shape)| Place::new(storage[i], shape));
        let (a, b) = (lab.input(in_a.len), lab.input(in_b.len));
        let old = if beta == 0.0 { lab.dirty(in_c.len) } else { lab.input(in_c.len) };
        let offsets = lab.input([0, m, n][self.bias as usize]);
        let bias =
            [Bias::None, Bias::PerRow(&offsets), Bias::PerColumn(&offsets)][self.bias as usize];
        let epilogue = Epilogue { alpha, beta, bias, activation };
        let expected = self.expected(places, [&a, &b, &old, &offsets]);

        lab.on_each_backend(|run| {
            let plan = Gemm::new(run.backend, m, n, k)?;
            let (mut a, mut b) = (in_a.view(&a)?.into(), in_b.view(&b)?.into());
            let (mut packed_a, mut packed_b): (Buffer<'_>, Buffer<'_>);
            if let (Packed, Operand::Plain(plain)) = (storage[0], a) {
                packed_a = lab.dirty(plan.packed_a_len());
                plan.pack_a(plain, &mut packed_a)?;
                a = Operand::Packed(&packed_a);
            }
            if let (Packed, Operand::Plain(plain)) = (storage[1], b) {
                packed_b = lab.dirty(plan.packed_b_len());
                plan.pack_b(plain, &mut packed_b)?;
                b = Operand::Packed(&packed_b);
            }
            let (mut c, workers) = (lab.copy(&old), run.workers());
            let mut scratch = lab.dirty(plan.scratch_len(workers.count()));
            if let Some(short) = scratch.get_mut(1..) {
                let outcome = plan.run(a, b, in_c.view_mut(&mut c)?, epilogue, short, workers);
                refused("short scratch", outcome)?;
            }
            plan.run(a, b, in_c.view_mut(&mut c)?, epilogue, &mut scratch, workers)?;
            run.compare("c", &c, &expected)
        })
    }
}

/// A product that crosses cache blocks, or is worth several threads.
#[derive(Clone, Debug)]
pub struct LargeProduct(pub Product);

impl Family for LargeProduct {
    const CASES: usize = 40;

    fn draw(draw: &mut Draw<'_>) -> Self {
        let (work, long) = (draw.pick(&[1 << 20, 1 << 20, 1 << 21, 10 << 20]), draw.int(1..=2200));
        let short = draw.size(1..=200);
        let mut sides = [long, short, (work / long / short.max(4)).clamp(1, 2200)];
        sides.rotate_left(draw.int(0..=2));
        sides.swap(0, draw.int(0..=1));
        Self(Product::with_sides(sides, draw))
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        self.0.check(lab)
    }
}

/// Sizes and strides that may fit no buffer: each is refused, or else stays inside its buffer.
#[derive(Clone, Debug)]
pub struct InvalidProduct {
    /// `m`, `n` and `k`.
    pub sides: [usize; 3],
    /// The strides of every matrix.
    pub strides: [isize; 2],
    /// The index of every matrix's first element.
    pub start: usize,
}

impl Family for InvalidProduct {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let mut stride = |_| (draw.extreme() as isize).wrapping_mul(draw.pick(&[1, -1]));
        let strides = [0; 2].map(&mut stride);
        Self { sides: [0; 3].map(|_| draw.extreme()), strides, start: draw.extreme() }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        const LEN: usize = 24;
        let Self { sides: [m, n, k], strides, start } = *self;
        let data = lab.input(LEN);
        let [a, b] = [[m, k], [k, n]].map(|shape| Matrix::strided(&data, start, shape, strides));
        lab.on_each_backend(|run| {
            let mut c = lab.dirty(LEN);
            let Ok(plan) = Gemm::new(run.backend, m, n, k) else {
                return ensure(m.max(n).max(k) > LEN, "a small product was refused");
            };
            let lens = [plan.packed_a_len(), plan.packed_b_len()];
            ensure(lens[0] / k.max(1) >= m * k.min(1), "packed A is too short")?;
            ensure(lens[1] / k.max(1) >= n * k.min(1), "packed B is too short")?;
            // With a stride of 0 a huge product is valid, and only too slow to run.
            match (a, b, MatrixMut::strided(&mut c, start, [m, n], strides)) {
                (Ok(a), Ok(b), Ok(c)) if k <= LEN || m * n == 0 => {
                    let scratch = &mut lab.dirty(plan.scratch_len(1));
                    Ok(plan.run(a.into(), b.into(), c, Epilogue::default(), scratch, &Serial)?)
                }
                _ => Ok(()),
            }
        })
    }
}

#[cfg(test)]
mod tests;
