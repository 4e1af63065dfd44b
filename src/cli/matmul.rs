//! `convlane matmul`: the product of two arrays in files.

use super::{Options, arrays};
use convlane::formats::array;
use convlane::ndarray::{ArrayD, ArrayView2, Axis};
use convlane::{Error, Result, linalg};
use std::path::{Path, PathBuf};

/// Multiply two matrices
///
/// As in NumPy, a vector is a row on the left and a column on the right, and the result lacks
/// that axis. A CSV file is a matrix as it is written; if that does not fit, a single row on the
/// right is a vector.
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
        let (a, mut b) = (read(&self.a)?, read(&self.b)?);
        let steps = a.shape().last().copied().unwrap_or(1);
        if !is_npy(&self.b) && steps != 1 && b.shape() == [1, steps] {
            b = b.remove_axis(Axis(0));
        }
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

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// A column times a row is not a row times a column, so a CSV file keeps both its axes.
fn read(path: &Path) -> Result<ArrayD<f32>> {
    if is_npy(path) { array::read(path) } else { Ok(array::read_matrix(path)?.into_dyn()) }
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
