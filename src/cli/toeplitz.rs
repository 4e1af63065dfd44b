use super::{Options, arrays};
use convlane::formats::array;
use convlane::ndarray::{Array1, ArrayD, Ix1, Ix2};
use convlane::signal::{Algorithm, Structure, Toeplitz, solve_toeplitz};
use convlane::{Error, Result};
use std::path::{Path, PathBuf};

/// Multiply by a Toeplitz matrix, or solve with one, without forming it
#[derive(clap::Args)]
pub struct Args {
    /// The matrix's first column (.npy or .csv)
    column: PathBuf,
    /// A vector, or a matrix whose columns are the vectors
    x: PathBuf,
    /// The first row, whose first element is ignored [default: the column]
    #[arg(long)]
    row: Option<PathBuf>,
    /// Use the circulant matrix with this first column
    #[arg(long, conflicts_with_all = ["row", "hankel", "solve"])]
    circulant: bool,
    /// Use the Hankel matrix with this first column, and --row as its last row [default: zeros]
    #[arg(long, conflicts_with = "solve")]
    hankel: bool,
    /// Find the vectors whose product with the matrix is X
    #[arg(long)]
    solve: bool,
    /// auto, direct or fft
    #[arg(long, default_value_t, conflicts_with = "solve")]
    algorithm: Algorithm,
    #[command(flatten)]
    output: arrays::Output,
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        let (engine, column) = (options.engine()?, read_vector(&self.column)?);
        let row = match &self.row {
            Some(path) => read_vector(path)?,
            None if self.hankel => Array1::zeros(column.len()),
            None => column.clone(),
        };
        let x = array::read(&self.x)?;
        let blame = |error: Error| match error {
            Error::Shape(_) if !self.solve || row.len() == column.len() => error.in_file(&self.x),
            _ => error.in_file(&self.column),
        };
        let result = match self.solve {
            true => solve_toeplitz(&engine, column.view(), row.view(), x.view()),
            false => {
                let structure = match (self.circulant, self.hankel) {
                    (true, _) => Structure::Circulant,
                    (_, true) => Structure::Hankel,
                    _ => Structure::Toeplitz,
                };
                Toeplitz::with_algorithm(
                    &engine,
                    structure,
                    column.view(),
                    row.view(),
                    self.algorithm,
                )
                .and_then(|matrix| multiply(&matrix, &x))
            }
        };
        self.output.emit(options, result.map_err(blame)?.view())
    }
}

fn multiply(matrix: &Toeplitz, x: &ArrayD<f32>) -> Result<ArrayD<f32>> {
    match (x.view().into_dimensionality::<Ix1>(), x.view().into_dimensionality::<Ix2>()) {
        (Ok(vector), _) => Ok(matrix.apply(vector)?.into_dyn()),
        (_, Ok(columns)) => Ok(matrix.apply_to_columns(columns)?.into_dyn()),
        _ => Err(Error::Shape(format!(
            "X must be a vector or a matrix, not of shape {:?}",
            x.shape()
        ))),
    }
}

/// Reads an array with at most one axis longer than 1.
pub(super) fn read_vector(path: &Path) -> Result<Array1<f32>> {
    let values = array::read(path)?;
    if values.shape().iter().filter(|&&len| len != 1).count() > 1 {
        let shape = values.shape();
        return Err(Error::Shape(format!("expected a vector, not shape {shape:?}")).in_file(path));
    }
    Ok(values.into_flat())
}
