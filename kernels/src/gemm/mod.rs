//! Matrix products: `C = activation(alpha * A * B + beta * C + bias)`.
//!
//! A is `m` by `k`, B is `k` by `n`, and each matrix may have any strides. A product with a
//! vector is the case `n = 1` or `m = 1`, and gets kernels of its own.
//!
//! ```
//! use convlane_kernels::gemm::{Epilogue, Gemm, Matrix, MatrixMut};
//! use convlane_kernels::{Backend, Serial};
//!
//! let (a, b, mut c) = ([1.0, 2.0, 3.0, 4.0], [5.0, 6.0], [0.0; 2]);
//! let gemm = Gemm::new(Backend::detect(), 2, 1, 2)?;
//! let mut scratch = vec![0.0; gemm.scratch_len(1)];
//! let (a, b) = (Matrix::new(&a, 2, 2)?, Matrix::new(&b, 2, 1)?);
//! let output = MatrixMut::new(&mut c, 2, 1)?;
//! gemm.run(a.into(), b.into(), output, Epilogue::default(), &mut scratch, &Serial)?;
//! assert_eq!(c, [17.0, 39.0]);
//! # Ok::<(), convlane_kernels::Error>(())
//! ```

mod blocked;
mod dots;
mod kernel;
mod matrix;
pub(crate) mod micro;
mod pack;
mod product;
mod route;
mod small;
#[cfg(test)]
mod tests;
mod tile;

pub use matrix::{Matrix, MatrixMut};

use crate::workers::Scratch;
use crate::{Activation, Backend, Result, Workers, reference, size};
use matrix::Grid;
use product::{Panels, Product};
use small::Small;

const A_SIDES: [&str; 2] = ["the number of rows of A", "the number of columns of A"];
const B_SIDES: [&str; 2] = ["the number of rows of B", "the number of columns of B"];
const C_SIDES: [&str; 2] = ["the number of rows of C", "the number of columns of C"];

/// A factor of a product.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// A matrix where it lies.
    Plain(Matrix<'a>),
    /// What [`Gemm::pack_a`] or [`Gemm::pack_b`] wrote. It is fastest on a 64-byte boundary, and
    /// when the rows of C are contiguous.
    Packed(&'a [f32]),
}

impl<'a> From<Matrix<'a>> for Operand<'a> {
    #[inline]
    fn from(matrix: Matrix<'a>) -> Self {
        Self::Plain(matrix)
    }
}

/// What is added to a product.
#[derive(Clone, Copy, Debug, Default)]
pub enum Bias<'a> {
    /// Nothing.
    #[default]
    None,
    /// One value for each of the `m` rows.
    PerRow(&'a [f32]),
    /// One value for each of the `n` columns.
    PerColumn(&'a [f32]),
}

/// What happens to the product on its way into C. The default stores it as it is.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue<'a> {
    /// The factor of the product. With 0, A and B are not read.
    pub alpha: f32,
    /// The factor of the old C. With 0, C is not read, so it may hold NaN.
    pub beta: f32,
    /// Added after both factors.
    pub bias: Bias<'a>,
    /// Applied last.
    pub activation: Activation,
}

impl Default for Epilogue<'_> {
    #[inline]
    fn default() -> Self {
        Self { alpha: 1.0, beta: 0.0, bias: Bias::None, activation: Activation::Identity }
    }
}

/// A plan for products of one shape. Making one takes nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    backend: Backend,
    m: usize,
    n: usize,
    k: usize,
    /// `None` when the product is small enough for the stack.
    scratch: Option<Scratch>,
}

impl Gemm {
    /// Plans the product of an `m` by `k` matrix and a `k` by `n` one.
    #[inline]
    pub fn new(backend: Backend, m: usize, n: usize, k: usize) -> Result<Self> {
        let small = m.max(n).max(k) <= route::SMALL_SIDE;
        let scratch = if small { None } else { Some(Self::large_scratch(backend, [m, n, k])?) };
        Ok(Self { backend, m, n, k, scratch })
    }

    fn large_scratch(backend: Backend, [m, n, k]: [usize; 3]) -> Result<Scratch> {
        let target = backend.target();
        size::product(&[m, n])?;
        size::product(&[size::sum(&[m, tile::ROWS])?, k])?;
        size::product(&[size::sum(&[n, tile::width(target)])?, k])?;
        if backend == Backend::Loops || [m, n, k].contains(&0) {
            return Scratch::new(0, 0, 1);
        }
        route::scratch(target, [m, n, k])
    }

    /// The length of the scratch that [`run`](Self::run) needs with that many workers. It is 0
    /// when no side is longer than 32.
    #[inline]
    pub fn scratch_len(&self, workers: usize) -> usize {
        self.scratch.map_or(0, |scratch| scratch.len(workers))
    }

    /// The length of a packed A.
    #[inline]
    pub fn packed_a_len(&self) -> usize {
        self.m.next_multiple_of(self.a_width()) * self.k
    }

    /// The length of a packed B.
    #[inline]
    pub fn packed_b_len(&self) -> usize {
        self.n.next_multiple_of(self.b_width()) * self.k
    }

    /// Packs A for any plan with the same backend, `m` and `k`.
    pub fn pack_a(&self, a: Matrix<'_>, packed: &mut [f32]) -> Result<()> {
        let a = a.expect(A_SIDES, [self.m, self.k])?;
        let packed = size::take_mut("packed A", packed, self.packed_a_len())?;
        self.pack(a, self.m, self.a_width(), packed)
    }

    /// Packs B for any plan with the same backend, `n` and `k`.
    pub fn pack_b(&self, b: Matrix<'_>, packed: &mut [f32]) -> Result<()> {
        let b = b.expect(B_SIDES, [self.k, self.n])?;
        let packed = size::take_mut("packed B", packed, self.packed_b_len())?;
        self.pack(b.transposed(), self.n, self.b_width(), packed)
    }

    /// Packing only moves values, so any host can do it for any backend.
    fn pack(&self, source: Grid, lines: usize, width: usize, packed: &mut [f32]) -> Result<()> {
        if packed.is_empty() {
            return Ok(());
        }
        let (shape, target) = ([lines, self.k], packed.as_mut_ptr());
        // SAFETY: the source is a checked view of that shape, and the slice has the packed length.
        dispatch!(Backend::detect(), simd => unsafe {
            pack::pack(simd, source, shape, width, target);
        })?;
        // The same bytes on every host.
        let last_panel = packed.len() - width * self.k;
        for step in packed[last_panel..].chunks_mut(width) {
            step[(lines - 1) % width + 1..].fill(0.0);
        }
        Ok(())
    }

    #[inline]
    fn a_width(&self) -> usize {
        if self.backend == Backend::Loops { self.m.max(1) } else { tile::ROWS }
    }

    #[inline]
    fn b_width(&self) -> usize {
        match self.backend {
            Backend::Loops => self.n.max(1),
            backend => tile::panel_width(backend.target(), self.n),
        }
    }

    /// Computes `c = activation(alpha * a * b + beta * c + bias)`.
    #[inline(always)]
    pub fn run(
        &self,
        a: Operand<'_>,
        b: Operand<'_>,
        c: MatrixMut<'_>,
        epilogue: Epilogue<'_>,
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let Self { backend, m, n, k, .. } = *self;
        let a = match a {
            Operand::Plain(a) => Panels::plain(a.expect(A_SIDES, [m, k])?),
            Operand::Packed(a) => {
                let a = size::take("packed A", a, self.packed_a_len())?;
                Panels::packed(a.as_ptr(), self.a_width(), k)
            }
        };
        let b = match b {
            Operand::Plain(b) => Panels::plain(b.expect(B_SIDES, [k, n])?.transposed()),
            Operand::Packed(b) => {
                let b = size::take("packed B", b, self.packed_b_len())?;
                Panels::packed(b.as_ptr(), self.b_width(), k)
            }
        };
        let c = c.view.expect(C_SIDES, [m, n])?;
        let Epilogue { alpha, beta, bias, activation } = epilogue;
        let bias = match bias {
            Bias::None => None,
            Bias::PerRow(bias) => Some(Grid::new(size::take("bias", bias, m)?.as_ptr(), 1, 0)),
            Bias::PerColumn(bias) => Some(Grid::new(size::take("bias", bias, n)?.as_ptr(), 0, 1)),
        };
        let (depth, alpha) = if alpha == 0.0 || k == 0 { (0, 1.0) } else { (k, alpha) };
        let product = Product { rows: m, cols: n, depth, a, b, c, alpha, beta, bias, activation };
        // SAFETY: every part of the product was checked against the plan's shape, and C is an
        // exclusive view.
        unsafe {
            match self.scratch {
                None if Small::of(&product).is_some_and(|small| small.run(backend)) => Ok(()),
                // Each gets a copy, so that the product is written to memory only on their paths.
                None => run_small(backend, &{ product }),
                Some(sizes) => run_large(backend, &{ product }, sizes, scratch, workers),
            }
        }
    }
}

unsafe fn run_small(backend: Backend, product: &Product) -> Result<()> {
    // SAFETY: the caller vouches for the product.
    unsafe { dispatch!(backend, simd => route::run_small(simd, product), loops => loops(product)) }
}

unsafe fn run_large(
    backend: Backend,
    product: &Product,
    sizes: Scratch,
    scratch: &mut [f32],
    workers: &dyn Workers,
) -> Result<()> {
    let (_, mut team) = sizes.split(scratch, workers)?;
    // SAFETY: the caller vouches for the product and the sizes.
    unsafe {
        match product {
            Product { rows: 0, .. } | Product { cols: 0, .. } => backend.require().map(drop),
            Product { depth: 0, .. } => run_small(backend, product),
            _ => {
                dispatch!(backend, simd => route::run(simd, product, &mut team), loops => loops(product))
            }
        }
    }
}

#[inline(never)]
unsafe fn loops(product: &Product) {
    let Product { a, b, c, alpha, beta, bias, activation, .. } = *product;
    // SAFETY: the loops visit the product's elements, which the caller vouches for. A packed
    // operand is a single panel.
    unsafe {
        reference::linalg::gemm(
            [product.rows, product.cols, product.depth],
            |row, step| *a.grid.at(row, step),
            |step, col| *b.grid.at(col, step),
            |row, col, sum| {
                let old = if beta == 0.0 { 0.0 } else { beta * *c.at(row, col) };
                let bias = bias.map_or(0.0, |bias| *bias.at(row, col));
                *c.at(row, col) = reference::activate(activation, alpha * sum + old + bias);
            },
        );
    }
}
