//! Matrix views, checked once so that the kernels can use pointers.
//!
//! Element `(row, col)` is `data[start + row * strides[0] + col * strides[1]]`.

use crate::{Error, Result, size};
use core::marker::PhantomData;

/// An address and two strides: a view without its shape or lifetime.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub start: *mut f32,
    pub row_stride: isize,
    pub col_stride: isize,
}

// SAFETY: a grid only carries an address; whoever reads or writes through it upholds the borrow.
unsafe impl Send for Grid {}
// SAFETY: as above.
unsafe impl Sync for Grid {}

impl Grid {
    #[inline(always)]
    pub fn new(start: *const f32, row_stride: isize, col_stride: isize) -> Self {
        Self { start: start.cast_mut(), row_stride, col_stride }
    }

    #[inline(always)]
    pub fn at(self, row: usize, col: usize) -> *mut f32 {
        self.start
            .wrapping_offset(self.row_stride.wrapping_mul(row as isize))
            .wrapping_offset(self.col_stride.wrapping_mul(col as isize))
    }

    /// The grid whose first element is `(row, col)`.
    #[inline(always)]
    pub fn from(self, row: usize, col: usize) -> Self {
        Self { start: self.at(row, col), ..self }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }
}

/// A matrix to read, with any strides: negative and zero ones too.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(super) grid: Grid,
    shape: [usize; 2],
    data: PhantomData<&'a [f32]>,
}

/// A matrix to write, with any strides that give each element an address of its own.
#[derive(Debug)]
pub struct MatrixMut<'a> {
    pub(super) view: Matrix<'a>,
    data: PhantomData<&'a mut [f32]>,
}

impl<'a> Matrix<'a> {
    /// The row-major matrix at the start of `data`.
    #[inline]
    pub fn new(data: &'a [f32], rows: usize, cols: usize) -> Result<Self> {
        check_dense(data.len(), rows, cols)?;
        // SAFETY: the slice holds every element.
        Ok(unsafe { Self::from_raw_parts(data.as_ptr(), [rows, cols], [cols as isize, 1]) })
    }

    /// The matrix whose element `(row, col)` is `data[start + row * strides[0] + col * strides[1]]`.
    pub fn strided(
        data: &'a [f32],
        start: usize,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Result<Self> {
        check_bounds(data.len(), start, shape, strides)?;
        // SAFETY: the slice holds every element.
        Ok(unsafe { Self::from_raw_parts(data.as_ptr().wrapping_add(start), shape, strides) })
    }

    /// A view of memory that no slice covers, such as every other column of an array whose
    /// remaining columns are borrowed elsewhere.
    ///
    /// # Safety
    /// For `'a`, each element must be aligned, initialised, readable through `first` and unchanged.
    #[inline]
    pub unsafe fn from_raw_parts(
        first: *const f32,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        // A single row or column is contiguous across its short side, whatever its stride says.
        let stride = |axis: usize| if shape[axis] > 1 { strides[axis] } else { 1 };
        Self { grid: Grid::new(first, stride(0), stride(1)), shape, data: PhantomData }
    }

    /// The number of rows and of columns.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The same elements with rows and columns exchanged.
    #[inline]
    pub fn transposed(self) -> Self {
        Self { grid: self.grid.transposed(), shape: [self.shape[1], self.shape[0]], ..self }
    }

    #[inline]
    pub(super) fn expect(&self, names: [&'static str; 2], shape: [usize; 2]) -> Result<Grid> {
        size::same(names[0], shape[0], self.shape[0])?;
        size::same(names[1], shape[1], self.shape[1])?;
        Ok(self.grid)
    }
}

impl<'a> MatrixMut<'a> {
    /// The row-major matrix at the start of `data`.
    #[inline]
    pub fn new(data: &'a mut [f32], rows: usize, cols: usize) -> Result<Self> {
        check_dense(data.len(), rows, cols)?;
        // SAFETY: the slice holds every element, each once.
        Ok(unsafe { Self::from_raw_parts(data.as_mut_ptr(), [rows, cols], [cols as isize, 1]) })
    }

    /// As [`Matrix::strided`], but strides that make two elements share an address are refused.
    pub fn strided(
        data: &'a mut [f32],
        start: usize,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Result<Self> {
        check_bounds(data.len(), start, shape, strides)?;
        if overlaps(shape, strides) {
            return Err(Error::OverlappingOutput);
        }
        // SAFETY: the slice holds every element, each once.
        Ok(unsafe { Self::from_raw_parts(data.as_mut_ptr().wrapping_add(start), shape, strides) })
    }

    /// A view of memory that no slice covers.
    ///
    /// # Safety
    /// For `'a`, each element must be aligned, initialised, writable through `first`, distinct
    /// from the others and accessed in no other way.
    #[inline]
    pub unsafe fn from_raw_parts(first: *mut f32, shape: [usize; 2], strides: [isize; 2]) -> Self {
        // SAFETY: the caller promises more than a shared view needs.
        Self { view: unsafe { Matrix::from_raw_parts(first, shape, strides) }, data: PhantomData }
    }

    /// The number of rows and of columns.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        self.view.shape
    }

    /// The same elements with rows and columns exchanged.
    #[inline]
    pub fn transposed(self) -> Self {
        Self { view: self.view.transposed(), ..self }
    }
}

#[inline]
fn check_dense(found: usize, rows: usize, cols: usize) -> Result<()> {
    check_len(found, rows.checked_mul(cols).ok_or(Error::Overflow)?)
}

#[inline]
fn check_len(found: usize, needed: usize) -> Result<()> {
    if needed <= found {
        Ok(())
    } else {
        Err(Error::TooShort { buffer: "a matrix", needed, found })
    }
}

fn check_bounds(len: usize, start: usize, shape: [usize; 2], strides: [isize; 2]) -> Result<()> {
    if shape.contains(&0) {
        return Ok(());
    }
    let (mut before, mut after) = (0, 0);
    for (count, stride) in shape.into_iter().zip(strides) {
        let reach = size::product(&[count - 1, if count > 1 { stride.unsigned_abs() } else { 0 }])?;
        *(if stride < 0 { &mut before } else { &mut after }) += reach;
    }
    if before > start {
        let buffer = "the slice before a matrix's first element";
        return Err(Error::TooShort { buffer, needed: before, found: start });
    }
    check_len(len, size::sum(&[start, after, 1])?)
}

/// Whether some number of steps down equals some number of steps across.
fn overlaps([rows, cols]: [usize; 2], strides: [isize; 2]) -> bool {
    let [down, across] = strides.map(isize::unsigned_abs);
    if rows == 0 || cols == 0 {
        return false;
    }
    if down == 0 || across == 0 {
        return (down == 0 && rows > 1) || (across == 0 && cols > 1);
    }
    let (mut divisor, mut rest) = (down, across);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    across / divisor < rows && down / divisor < cols
}
