//! One product, or a block of one, as the kernels see it: sizes and raw addresses.

use super::matrix::Grid;
use crate::Activation;
use core::ops::Range;

/// An operand as panels that run along the sum. Line `first + i` of the panel that begins at line
/// `first` (a row of A or a column of B) has its value for a step at
/// `start + first * panel_stride + i * line_stride + step * step_stride`.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    /// Lines by steps, within the first panel.
    pub grid: Grid,
    /// Equal to the line stride unless the operand is packed.
    pub panel_stride: isize,
    pub packed: bool,
}

impl Panels {
    /// A matrix of lines by steps, where it lies.
    #[inline(always)]
    pub fn plain(grid: Grid) -> Self {
        Self { grid, panel_stride: grid.row_stride, packed: false }
    }

    /// What [`pack`](super::pack::pack) wrote.
    #[inline(always)]
    pub fn packed(start: *const f32, width: usize, depth: usize) -> Self {
        Self {
            grid: Grid::new(start, 1, width as isize),
            panel_stride: depth as isize,
            packed: true,
        }
    }

    /// The panel that begins at line `first`.
    #[inline(always)]
    pub fn panel(self, first: usize) -> Grid {
        let offset = self.panel_stride.wrapping_mul(first as isize);
        Grid { start: self.grid.start.wrapping_offset(offset), ..self.grid }
    }

    #[inline(always)]
    fn from(self, first: usize, step: usize) -> Self {
        Self { grid: self.panel(first).from(0, step), ..self }
    }

    /// Whether neighbouring lines are neighbours in memory, so that a vector can hold them.
    #[inline(always)]
    pub fn lines_adjoin(self) -> bool {
        self.grid.row_stride == 1
    }

    /// Whether each line is contiguous.
    #[inline(always)]
    pub fn steps_adjoin(self) -> bool {
        self.grid.col_stride == 1
    }
}

/// `c = activation(alpha * a * b + beta * c + bias)`.
///
/// The unsafe functions that take one require that every element it names may be read, and that
/// those of `c` may be written, are distinct, and are used by nothing else.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    pub a: Panels,
    pub b: Panels,
    pub c: Grid,
    pub alpha: f32,
    pub beta: f32,
    /// One stride is 1 and the other 0.
    pub bias: Option<Grid>,
    pub activation: Activation,
}

impl Product {
    /// The product that gives the transpose of `c`. Neither operand may be packed.
    #[inline(always)]
    pub fn transposed(&self) -> Self {
        let (c, bias) = (self.c.transposed(), self.bias.map(Grid::transposed));
        Self { rows: self.cols, cols: self.rows, a: self.b, b: self.a, c, bias, ..*self }
    }

    /// The product that gives a block of `c`. In a packed operand it must begin with a panel.
    #[inline(always)]
    pub fn block(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self {
            rows: rows.len(),
            cols: cols.len(),
            a: self.a.from(rows.start, 0),
            b: self.b.from(cols.start, 0),
            c: self.c.from(rows.start, cols.start),
            bias: self.bias.map(|bias| bias.from(rows.start, cols.start)),
            ..*self
        }
    }

    /// Some steps of the sum: the first slice scales `c`, and the last one finishes it.
    #[inline(always)]
    pub fn slice(&self, steps: Range<usize>) -> Self {
        let last = steps.end == self.depth;
        Self {
            depth: steps.len(),
            a: self.a.from(0, steps.start),
            b: self.b.from(0, steps.start),
            beta: if steps.start == 0 { self.beta } else { 1.0 },
            bias: self.bias.filter(|_| last),
            activation: if last { self.activation } else { Activation::Identity },
            ..*self
        }
    }
}

/// `0..len` in pieces of `piece`, the last one shorter.
#[inline(always)]
pub(super) fn pieces(len: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    core::iter::from_fn(move || {
        let start = end;
        end = len.min(start + piece);
        (start < end).then_some(start..end)
    })
}

/// The multiple of `unit` that cuts `len` into the fewest, most even pieces of about `most`.
pub(super) fn even_piece(len: usize, most: usize, unit: usize) -> usize {
    let share = if len <= most { len } else { len.div_ceil(len.div_ceil(most)) };
    share.max(1).next_multiple_of(unit)
}
