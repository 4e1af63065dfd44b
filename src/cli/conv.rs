//! `convlane conv`: the correlation or convolution of two arrays in files.

use super::{Options, arrays};
use convlane::conv::matrices::{self, SparseMatrix};
use convlane::conv::{self, Algorithm, Layout, Padding, Settings};
use convlane::formats::array;
use convlane::formats::image::{self, Image};
use convlane::ndarray::{Array2, Array3, ArrayD, ArrayView2};
use convlane::{Activation, Error, Result};
use serde_json::json;
use std::path::{Path, PathBuf};

/// The most entries of a matrix that is printed or saved.
const MOST_ENTRIES: usize = 1 << 22;

/// Correlate or convolve two arrays
///
/// Arrays with 1 or 2 axes are a plain signal or image and its kernel. With 3 or 4 they are a batch
/// (NCL or NCHW) and weights in PyTorch's layout.
#[derive(clap::Args)]
pub struct Args {
    /// The input, a .npy or .csv file
    input: PathBuf,
    /// The kernel, with as many axes as the input
    kernel: PathBuf,
    #[command(flatten)]
    flags: Flags,
    /// auto, direct, im2col, winograd (or winograd2, winograd4, winograd5), fft or toeplitz
    #[arg(long, default_value = "auto")]
    algorithm: Algorithm,
    /// An array with one value to add to each output channel
    #[arg(long, value_name = "FILE")]
    bias: Option<PathBuf>,
    /// Compute the transposed convolution, as PyTorch's conv_transpose2d
    #[arg(long)]
    transpose: bool,
    /// Extra positions at the end of a transposed convolution
    #[arg(long, value_name = "N|H,W", value_parser = pair, requires = "transpose")]
    output_padding: Option<[usize; 2]>,
    /// Print the matrix of the convolution, and then the product; under im2col, that of the patches
    #[arg(long)]
    show_matrix: bool,
    /// Write that matrix to a .npy or .csv file, or draw it in a .png file
    #[arg(long, value_name = "FILE")]
    save_matrix: Option<PathBuf>,
    #[command(flatten)]
    output: arrays::Output,
}

/// The flags that `bench conv` takes too.
#[derive(clap::Args)]
pub(super) struct Flags {
    /// Reverse the kernel: true convolution in place of correlation
    #[arg(long)]
    flip: bool,
    /// The distance between neighbouring windows
    #[arg(long, value_name = "N|H,W", value_parser = pair, default_value = "1")]
    stride: [usize; 2],
    /// The distance between neighbouring taps
    #[arg(long, value_name = "N|H,W", value_parser = pair, default_value = "1")]
    dilation: [usize; 2],
    /// Independent groups of channels
    #[arg(long, value_name = "N", default_value = "1")]
    groups: usize,
    /// valid, same, full, causal, N, H,W or TOP,BOTTOM,LEFT,RIGHT
    #[arg(long, default_value = "valid")]
    padding: Padding,
    /// Batches are NHWC or NLC; weights stay in PyTorch's layout
    #[arg(long)]
    channels_last: bool,
    /// Applied to the result
    #[arg(long, value_enum)]
    activation: Option<Function>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Function {
    Relu,
    Relu6,
    Sigmoid,
    Tanh,
}

fn pair(text: &str) -> Result<[usize; 2]> {
    let (rows, cols) = text.split_once(',').unwrap_or((text, text));
    match (rows.trim().parse(), cols.trim().parse()) {
        (Ok(rows), Ok(cols)) => Ok([rows, cols]),
        _ => Err(Error::invalid("expected a whole number, or two joined by a comma")),
    }
}

impl Flags {
    pub(super) fn settings(&self) -> Settings {
        let Self { flip, stride, dilation, groups, padding, .. } = *self;
        let layout = if self.channels_last { Layout::Nhwc } else { Layout::Nchw };
        let activation = self.activation.map_or(Activation::Identity, |function| match function {
            Function::Relu => Activation::Relu,
            Function::Relu6 => Activation::Relu6,
            Function::Sigmoid => Activation::Sigmoid,
            Function::Tanh => Activation::Tanh,
        });
        Settings {
            flip,
            stride,
            dilation,
            groups,
            padding,
            layout,
            activation,
            ..Settings::default()
        }
    }
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        let (input, kernel) = self.read_arrays()?;
        let bias = self.bias.as_ref().map(array::read).transpose()?;
        let bias: Option<Vec<f32>> = bias.map(|bias| bias.into_iter().collect());
        let output_padding = self.output_padding.unwrap_or_default();
        let settings =
            Settings { algorithm: self.algorithm, output_padding, ..self.flags.settings() };
        let in_both = |cause| {
            Error::Invalid(format!(
                "{} and {}: {cause}",
                self.input.display(),
                self.kernel.display()
            ))
        };

        check_one_axis(input.ndim(), &settings).map_err(in_both)?;
        let wants_matrix = self.show_matrix || self.save_matrix.is_some();
        let matrix = wants_matrix
            .then(|| self.matrix(&input, &kernel, &settings))
            .transpose()
            .map_err(in_both)?;
        let compute = if self.transpose { conv::conv_transpose } else { conv::conv };
        let result =
            compute(&options.engine()?, input.view(), kernel.view(), bias.as_deref(), &settings);
        let result = result.map_err(in_both)?;

        if let Some((matrix, meaning)) = matrix {
            self.save_matrix.as_deref().map(|path| save(path, matrix.view())).transpose()?;
            if self.show_matrix {
                let (rows, cols) = matrix.dim();
                let object = json!({"matrix": arrays::json(matrix.view()), "shape": [rows, cols], "meaning": meaning});
                let is_plain = bias.is_none() && settings.activation == Activation::Identity;
                let more = if is_plain { "" } else { ", with the bias and activation" };
                let text = format!(
                    "{meaning} ({rows}x{cols}):\n{}\n\nresult{more}:",
                    arrays::text(matrix.view())
                );
                options.print(object, text)?;
            }
        }
        self.output.emit(options, result.view())
    }

    /// A CSV file of one row or column is a signal, unless the other array is an image.
    fn read_arrays(&self) -> Result<(ArrayD<f32>, ArrayD<f32>)> {
        let (input, kernel) = (array::read(&self.input)?, array::read(&self.kernel)?);
        let as_matrix = |path| Ok::<_, Error>(array::read_matrix(path)?.into_dyn());
        Ok(match (input.ndim(), kernel.ndim()) {
            (1, 2) if has_extension(&self.input, "csv") => (as_matrix(&self.input)?, kernel),
            (2, 1) if has_extension(&self.kernel, "csv") => (input, as_matrix(&self.kernel)?),
            _ => (input, kernel),
        })
    }

    /// The matrix to show, and what it is.
    fn matrix(
        &self,
        input: &ArrayD<f32>,
        kernel: &ArrayD<f32>,
        settings: &Settings,
    ) -> Result<(Array2<f32>, &'static str)> {
        let plan = if self.transpose { Settings::transposed_geometry } else { Settings::geometry };
        let geometry = plan(settings, input.shape(), kernel.shape())?;
        let (shape, of_patches) =
            (geometry.shape, self.algorithm == Algorithm::Im2col && !self.transpose);
        let (rows, cols) = match of_patches {
            true => (
                shape.patch_len() * shape.groups,
                shape.batch * shape.rows.output() * shape.cols.output(),
            ),
            false => (shape.output_len(), shape.input_len()),
        };
        if rows.max(1).saturating_mul(cols.max(1)) > MOST_ENTRIES {
            return Err(Error::Limit(format!(
                "the matrix is {rows}x{cols}, above the limit of 2^22 entries"
            )));
        }
        if of_patches {
            let taps = &kernel.shape()[if kernel.ndim() > 2 { 2 } else { 0 }..];
            let meaning = match shape.groups {
                1 => "the flattened kernel times this matrix of patches is the convolution",
                _ => "a flattened kernel times its group's rows of this matrix is its convolution",
            };
            return Ok((matrices::im2col(input.view(), taps, settings)?, meaning));
        }
        let padding = Padding::Explicit([shape.rows.padding, shape.cols.padding]);
        let matrix =
            SparseMatrix::new(&geometry.input, kernel.view(), &Settings { padding, ..*settings })?;
        let matrix = if self.transpose { matrix.transposed()? } else { matrix };
        Ok((matrix.to_dense()?, "this matrix times the flattened input is the convolution"))
    }
}

/// `H,W` for a signal would silently lose its first number.
fn check_one_axis(rank: usize, settings: &Settings) -> Result<()> {
    let uneven_padding = matches!(settings.padding, Padding::Explicit([rows, cols]) if rows != cols && (rows != [0, 0] || cols[0] == cols[1]));
    let uneven = [settings.stride, settings.dilation, settings.output_padding]
        .iter()
        .any(|[rows, cols]| rows != cols);
    if rank % 2 == 1 && (uneven || uneven_padding) {
        return Err(Error::invalid(
            "a 1-D convolution takes N, not H,W; for uneven padding give 0,0,LEFT,RIGHT",
        ));
    }
    Ok(())
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn save(path: &Path, matrix: ArrayView2<'_, f32>) -> Result<()> {
    match has_extension(path, "png") {
        true => image::write(path, &picture(matrix)),
        false => array::write(path, matrix.into_dyn()),
    }
}

/// A square for each entry: white for 0, and ever deeper blue or red for positive or negative.
fn picture(matrix: ArrayView2<'_, f32>) -> Image {
    const BLUE: [f32; 3] = [0.03, 0.25, 0.6];
    const RED: [f32; 3] = [0.7, 0.1, 0.1];
    const GRID: f32 = 0.87;
    let (rows, cols) = matrix.dim();
    let cell = (720 / rows.max(cols).max(1)).clamp(1, 24);
    let line = usize::from(cell >= 6);
    let largest = matrix.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    let planes =
        Array3::from_shape_fn((3, rows * cell + line, cols * cell + line), |(channel, y, x)| {
            if y % cell < line || x % cell < line {
                return GRID;
            }
            let value = matrix[[y / cell, x / cell]] / largest;
            let (ink, amount) = (if value < 0.0 { RED } else { BLUE }, value.abs());
            1.0 - (1.0 - ink[channel]) * if amount > 0.0 { 0.15 + 0.85 * amount } else { 0.0 }
        });
    Image::new(planes)
}
