//! The shortest way from a call to a tile, for products whose time would go on overhead: a single
//! column of tiles, contiguous rows, a short sum, and no epilogue but `alpha` and `beta`.

use super::kernel::{self, Mode};
use super::matrix::Grid;
use super::product::{Panels, Product};
use super::tile::{MAX_ROWS, ROWS};
use crate::simd::{MAX_LANES, Simd};
use crate::{Activation, Backend};

/// The part of a [`Product`] that can vary here.
pub(super) struct Small {
    sides: [usize; 3],
    /// The start and the row stride of A, B and C.
    matrices: [(*mut f32, isize); 3],
    factors: [f32; 2],
}

impl Small {
    /// The product, if it or its transpose is of this kind.
    #[inline(always)]
    pub fn of(product: &Product) -> Option<Self> {
        let plain = !product.a.packed && !product.b.packed && product.bias.is_none();
        if !plain || !matches!(product.activation, Activation::Identity) {
            return None;
        }
        match Self::upright(product) {
            None => Self::upright(&product.transposed()),
            upright => upright,
        }
    }

    #[inline(always)]
    fn upright(product: &Product) -> Option<Self> {
        let Product { rows, cols, depth, a, b, c, alpha, beta, .. } = *product;
        let contiguous = a.steps_adjoin() && b.lines_adjoin() && c.col_stride == 1;
        let fits = (1..=MAX_LANES).contains(&cols) && (1..=kernel::UNROLLED).contains(&depth);
        let matrices = [
            (a.grid.start, a.grid.row_stride),
            (b.grid.start, b.grid.col_stride),
            (c.start, c.row_stride),
        ];
        (contiguous && fits).then_some(Self {
            sides: [rows, cols, depth],
            matrices,
            factors: [alpha, beta],
        })
    }

    /// The whole description again. Inlined into a tile, its constants delete the unused code.
    #[inline(always)]
    fn product(&self) -> Product {
        let Self { sides: [rows, cols, depth], matrices: [a, b, c], factors: [alpha, beta] } =
            *self;
        let (a, b) = (Panels::plain(Grid::new(a.0, a.1, 1)), Panels::plain(Grid::new(b.0, 1, b.1)));
        let (c, activation) = (Grid::new(c.0, c.1, 1), Activation::Identity);
        Product { rows, cols, depth, a, b, c, alpha, beta, bias: None, activation }
    }

    /// Computes the product, unless the backend is missing or has fewer than 8 lanes.
    #[inline(always)]
    pub unsafe fn run(&self, backend: Backend) -> bool {
        let mut first = 0;
        loop {
            // SAFETY: the caller vouches for the product.
            let rows = unsafe { self.run_tile(backend, first) };
            first += rows;
            if rows == 0 || first == self.sides[0] {
                return rows != 0;
            }
        }
    }

    /// Computes some rows from `first` on, and returns how many.
    #[inline(never)]
    unsafe fn run_tile(&self, backend: Backend, first: usize) -> usize {
        // SAFETY: the caller vouches for the product.
        dispatch!(@outside backend, simd => unsafe { self.tile(simd, first) }, loops => 0)
            .unwrap_or(0)
    }

    #[inline(always)]
    unsafe fn tile<S: Simd>(&self, simd: S, first: usize) -> usize {
        let [rows, cols, _] = self.sides;
        macro_rules! by_rows {
            ($vectors:expr, $count:literal, $most:ident: $($rows:literal)+) => {
                match rows - first {
                    0 => 0,
                    $($rows => by_rows!($vectors, $count, $rows),)+
                    _ => by_rows!($vectors, $count, $most),
                }
            };
            ($vectors:expr, $count:literal, $rows:expr) => {
                simd.enter(#[inline(always)] move || {
                    let (product, origin, mode) = (&self.product(), [first, 0], Mode::Unrolled);
                    // SAFETY: the tile lies in the product, which the caller vouches for.
                    unsafe { kernel::run::<_, $rows, $count, true>($vectors, product, origin, product.cols, mode) };
                    $rows
                })
            };
        }
        if const { S::LANES < 8 } {
            // Without masked loads, an unrolled tile would be large and no faster.
            0
        } else if cols <= S::Narrow::LANES {
            // Whole vectors around short rows would straddle cache lines and overlap each other.
            by_rows!(simd.narrow(), 1, MAX_ROWS: 1 2 3 4 5 6 7)
        } else if const { S::LANES > S::Narrow::LANES } {
            by_rows!(simd, 1, MAX_ROWS: 1 2 3 4 5 6 7)
        } else {
            by_rows!(simd, 2, ROWS: 1 2 3 4 5)
        }
    }
}
