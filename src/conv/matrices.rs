//! Convolution as a matrix, for people who want to see or use one.
//!
//! Either the input becomes a matrix ([`im2col`]) and the weights stay as they are, or the weights
//! become a matrix ([`SparseMatrix`], [`toeplitz`], [`circulant`], [`doubly_blocked_toeplitz`])
//! and the input is a vector. Arrays are flattened in row-major order, and batches are NCHW.
//!
//! ```
//! use convlane::conv::{Settings, matrices};
//! use convlane::ndarray::array;
//!
//! let matrix = matrices::toeplitz(array![1.0, 2.0].view(), 3, &Settings::default())?;
//! assert_eq!(matrix, array![[1.0, 2.0, 0.0], [0.0, 1.0, 2.0]]);
//! # Ok::<(), convlane::Error>(())
//! ```

use super::settings::{Geometry, dims_of};
use super::{Layout, Padding, Settings, new_array};
use crate::buffer::zeros;
use crate::contiguous::{elements, expect_shape};
use crate::{Error, Result};
use convlane_kernels::geometry::ConvShape;
use ndarray::{Array1, Array2, ArrayD, ArrayView, ArrayView1, ArrayView2, Dimension};

fn channels_first(input: &[usize], weights: &[usize], settings: &Settings) -> Result<Geometry> {
    if settings.layout == Layout::Nhwc && input.len() > 2 {
        return Err(Error::invalid("the matrices of a batch are made for NCHW only"));
    }
    settings.geometry(input, weights)
}

/// Calls `visit(tap, index)` for each tap of an output pixel that reads the input and not its
/// padding, with that input's index in its plane. The indices rise.
fn for_each_tap(shape: &ConvShape, flip: bool, pixel: usize, mut visit: impl FnMut(usize, usize)) {
    let ConvShape { rows, cols, .. } = shape;
    let (y, x) = (pixel / cols.output(), pixel % cols.output());
    for (row, top) in rows.taps_inside(y).filter_map(|row| Some((row, rows.source(y, row)?))) {
        for (col, left) in cols.taps_inside(x).filter_map(|col| Some((col, cols.source(x, col)?))) {
            let tap = row * cols.kernel + col;
            visit(
                if flip { rows.kernel * cols.kernel - 1 - tap } else { tap },
                top * cols.input + left,
            );
        }
    }
}

/// The matrix of patches of an input, without its values.
struct Patches {
    shape: ConvShape,
    flip: bool,
    sides: [usize; 2],
}

impl Patches {
    fn new(input: &[usize], kernel: &[usize], settings: &Settings) -> Result<Self> {
        let [_, channels, ..] = dims_of(input, Layout::Nchw)?;
        let weights =
            if input.len() > 2 { [&[1, channels], kernel].concat() } else { kernel.to_vec() };
        let shape = channels_first(input, &weights, &Settings { groups: 1, ..*settings })?.shape;
        Ok(Self { shape, flip: settings.flip, sides: [shape.patch_len(), shape.output_len()] })
    }

    /// Calls `visit([row, column], index)` for each entry that is an element of the input.
    fn for_each(&self, mut visit: impl FnMut([usize; 2], usize)) {
        let ConvShape { rows, cols, in_channels, .. } = self.shape;
        let (pixels, taps) = (rows.output() * cols.output(), rows.kernel * cols.kernel);
        for channel in 0..in_channels {
            for column in 0..self.sides[1] {
                let plane = (column / pixels * in_channels + channel) * rows.input * cols.input;
                for_each_tap(&self.shape, self.flip, column % pixels, |tap, index| {
                    visit([channel * taps + tap, column], plane + index);
                });
            }
        }
    }
}

/// The matrix with a column for each output pixel of each image, and a row for each channel and
/// tap. The weights, one output channel a row, times this matrix are the convolution.
///
/// `kernel` is the number of taps along each axis: one number or two.
pub fn im2col<D: Dimension>(
    input: ArrayView<'_, f32, D>,
    kernel: &[usize],
    settings: &Settings,
) -> Result<Array2<f32>> {
    let (patches, input) = (Patches::new(input.shape(), kernel, settings)?, elements(&input)?);
    let mut matrix: Array2<f32> = new_array(&patches.sides, |_| Ok(()))?;
    patches.for_each(|entry, index| matrix[entry] = input[index]);
    Ok(matrix)
}

/// The transpose of [`im2col`]: adds each entry to the element of an `input`-shaped array that it
/// would have come from.
pub fn col2im(
    matrix: ArrayView2<'_, f32>,
    input: &[usize],
    kernel: &[usize],
    settings: &Settings,
) -> Result<ArrayD<f32>> {
    let patches = Patches::new(input, kernel, settings)?;
    expect_shape("the matrix", matrix.shape(), &patches.sides)?;
    new_array(input, |sums| {
        patches.for_each(|entry, index| sums[index] += matrix[entry]);
        Ok(())
    })
}

/// The matrix that convolves a signal of `len` values. With stride 1 it is Toeplitz.
pub fn toeplitz(
    kernel: ArrayView1<'_, f32>,
    len: usize,
    settings: &Settings,
) -> Result<Array2<f32>> {
    SparseMatrix::new(&[len], kernel, settings)?.to_dense()
}

/// The `len` by `len` matrix of circular convolution: entry `(i, j)` is the sum of the taps whose
/// index is `i - j` modulo `len`.
pub fn circulant(kernel: ArrayView1<'_, f32>, len: usize) -> Result<Array2<f32>> {
    new_array(&[len, len], |matrix| {
        for col in 0..len {
            kernel.iter().zip(col..).for_each(|(tap, row)| matrix[row % len * len + col] += tap);
        }
        Ok(())
    })
}

/// The matrix of the full, true convolution of an image with a 2-D kernel. It is a Toeplitz
/// arrangement of blocks, one kind for each row of the kernel, and each block is Toeplitz.
pub fn doubly_blocked_toeplitz(
    kernel: ArrayView2<'_, f32>,
    image: [usize; 2],
) -> Result<Array2<f32>> {
    let settings = Settings { padding: Padding::Full, flip: true, ..Settings::default() };
    SparseMatrix::new(&image, kernel, &settings)?.to_dense()
}

/// A convolution as a matrix in compressed sparse rows. It takes the flattened input to the
/// flattened output, and its transpose takes the output's gradient to the input's.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseMatrix {
    cols: usize,
    starts: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<f32>,
}

impl SparseMatrix {
    /// The matrix for inputs of the shape `input`. Weights that are 0 are stored like the others.
    pub fn new<D: Dimension>(
        input: &[usize],
        weights: ArrayView<'_, f32, D>,
        settings: &Settings,
    ) -> Result<Self> {
        let (shape, weights) =
            (channels_first(input, weights.shape(), settings)?.shape, elements(&weights)?);
        let ConvShape { rows, cols, .. } = shape;
        let (pixels, taps, inputs) =
            (rows.output() * cols.output(), rows.kernel * cols.kernel, shape.group_inputs());
        let most = inputs * rows.kernel.min(rows.input) * cols.kernel.min(cols.input);
        let mut matrix = Self::with_room(
            [shape.output_len(), shape.input_len()],
            most.saturating_mul(shape.output_len()),
        )?;
        let mut stored = 0;
        for row in 0..shape.output_len() {
            let (image, output) =
                (row / pixels / shape.out_channels, row / pixels % shape.out_channels);
            for input in 0..inputs {
                let channel =
                    image * shape.in_channels + output / shape.group_outputs() * inputs + input;
                for_each_tap(&shape, settings.flip, row % pixels, |tap, index| {
                    matrix.columns[stored] = channel * rows.input * cols.input + index;
                    matrix.values[stored] = weights[(output * inputs + input) * taps + tap];
                    stored += 1;
                });
            }
            matrix.starts[row + 1] = stored;
        }
        matrix.columns.truncate(stored);
        matrix.values.truncate(stored);
        Ok(matrix)
    }

    fn with_room([rows, cols]: [usize; 2], entries: usize) -> Result<Self> {
        Ok(Self {
            cols,
            starts: zeros(rows + 1)?,
            columns: zeros(entries)?,
            values: zeros(entries)?,
        })
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.starts.len() - 1, self.cols]
    }

    /// The three arrays of the CSR format: where each row starts, and each entry's column and value.
    pub fn csr(&self) -> (&[usize], &[usize], &[f32]) {
        (&self.starts, &self.columns, &self.values)
    }

    /// The row, column and value of each stored entry, row by row.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, f32)> {
        self.starts.windows(2).enumerate().flat_map(move |(row, range)| {
            (range[0]..range[1]).map(move |at| (row, self.columns[at], self.values[at]))
        })
    }

    /// The transpose.
    pub fn transposed(&self) -> Result<Self> {
        let [rows, cols] = self.shape();
        let mut result = Self::with_room([cols, rows], self.values.len())?;
        // Each row's start is kept one place on, where filling the row turns it into its end.
        for &col in self.columns.iter().filter(|&&col| col + 1 < cols) {
            result.starts[col + 2] += 1;
        }
        for col in 1..cols {
            result.starts[col + 1] += result.starts[col];
        }
        for (row, col, value) in self.entries() {
            let at = result.starts[col + 1];
            (result.columns[at], result.values[at], result.starts[col + 1]) = (row, value, at + 1);
        }
        Ok(result)
    }

    /// The product with an array of as many elements as there are columns, flattened.
    pub fn multiply<D: Dimension>(&self, vector: ArrayView<'_, f32, D>) -> Result<Array1<f32>> {
        expect_shape("the flattened vector", &[vector.len()], &[self.cols])?;
        let vector = elements(&vector)?;
        new_array(&self.shape()[..1], |product| {
            self.entries().for_each(|(row, col, value)| product[row] += value * vector[col]);
            Ok(())
        })
    }

    /// The same matrix with its zeros.
    pub fn to_dense(&self) -> Result<Array2<f32>> {
        new_array(&self.shape(), |matrix| {
            self.entries().for_each(|(row, col, value)| matrix[row * self.cols + col] = value);
            Ok(())
        })
    }
}
