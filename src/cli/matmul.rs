//! `convlane matmul`: the product of two arrays in files.

use super::{Options, arrays};
use convlane::formats::array;
use convlane::ndarray::{ArrayD, ArrayView2, Axis};
use convlane::{Error, Result, linalg};
use std::path::{Path, PathBuf};

/// Multiply two matrices
///
/// As in NumPy, a vector is a row on the left and a column on the right, and the result lacks
/// that axis.
#[derive(clap::Args)]
pub struct Args {
    /// The left factor, a .npy or .csv file
    a: PathBuf,
    /// The right factor
    b: PathBuf,
    #[command(flatten)]
    output: arrays::Output,
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        let (a, b) = (array::read(&self.a)?, array::read(&self.b)?);
        let (left, right) = (matrix(&a, Axis(0), &self.a)?, matrix(&b, Axis(1), &self.b)?);
        let product = linalg::matmul(&options.engine()?, left, right).map_err(|cause| {
            Error::Invalid(format!("{} and {}: {cause}", self.a.display(), self.b.display()))
        });
        let mut product = product?.into_dyn();
        for (factor, axis) in [(&b, Axis(1)), (&a, Axis(0))] {
            if factor.ndim() == 1 {
                product = product.remove_axis(axis);
            }
        }
        self.output.emit(options, product.view())
    }
}

/// The array as a matrix; a vector gains `axis`.
fn matrix<'a>(array: &'a ArrayD<f32>, axis: Axis, path: &Path) -> Result<ArrayView2<'a, f32>> {
    let view = if array.ndim() == 1 { array.view().insert_axis(axis) } else { array.view() };
    view.into_dimensionality().map_err(|_| {
        let shape = array.shape();
        Error::Shape(format!("a factor must be a matrix or a vector, not of shape {shape:?}"))
            .in_file(path)
    })
}
