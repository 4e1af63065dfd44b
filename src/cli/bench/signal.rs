//! `bench toeplitz`, `bench fir` and `bench filter`. Matrices and taps are prepared beforehand.

use super::inputs::{self, flat};
use super::{Bench, Case, Contender};
use convlane::filter::{Border, Effect, Kernel, filter_into};
use convlane::ndarray::{Array2, ArrayViewMut2, Axis, aview_mut1, aview1};
use convlane::signal::{Algorithm, Fir, Mode, Structure, Toeplitz};
use convlane::{Error, Result};
use std::hint::black_box;

/// Above this many operations, the direct method takes too long to be worth a row.
const MOST_AUTOVEC_FLOPS: f64 = 2e10;

/// An N by N Toeplitz matrix times a vector; GFLOP/s counts the dense product's operations
#[derive(clap::Args)]
pub(super) struct ToeplitzArgs {
    /// The side of the matrix
    #[arg(value_name = "N", value_parser = inputs::size)]
    size: Option<usize>,
    /// auto, direct or fft
    #[arg(long, default_value_t)]
    algorithm: Algorithm,
}

impl ToeplitzArgs {
    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        let sizes = bench.sizes(self.size, (2..=10).map(|power| 1 << (2 * power)), usize::lt)?;
        sizes.into_iter().try_for_each(|size| self.compare(bench, size))
    }

    fn compare(&self, bench: &mut Bench<'_>, n: usize) -> Result<()> {
        let (x, diagonals) = (&inputs::random(n, 1)?, &inputs::random(2 * n - 1, 2)?);
        let (column, mut row) = (aview1(&flat(diagonals)[n - 1..]), aview1(&flat(diagonals)[..n]));
        row.invert_axis(Axis(0));
        let flops = 2.0 * n as f64 * n as f64;
        let case = Case::new("toeplitz", n.to_string(), flops)
            .expecting(n, |i| exact(flat(x), flat(diagonals), n - 1 + i));
        let (engines, mut contenders) =
            (bench.engines()?, autovec(flops, flat(x), flat(diagonals), n - 1));
        for engine in &engines {
            let matrix =
                Toeplitz::with_algorithm(engine, Structure::Toeplitz, column, row, self.algorithm)?;
            contenders.push(Contender::new(engine, matrix.algorithm().name(), move |y| {
                matrix.apply_into(black_box(x).view(), aview_mut1(y))
            }));
        }
        bench.compare(case, contenders)
    }
}

/// The full convolution of a signal with a filter; GFLOP/s counts the direct method's operations
#[derive(clap::Args)]
pub(super) struct FirArgs {
    /// The length of the signal
    #[arg(value_parser = inputs::size, default_value = "1048576")]
    samples: usize,
    /// The length of the filter
    #[arg(value_parser = inputs::size)]
    taps: Option<usize>,
    /// auto, direct or fft
    #[arg(long, default_value_t)]
    algorithm: Algorithm,
}

impl FirArgs {
    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        let lengths = bench.sizes(self.taps, (2..=12).map(|power| (1 << power) - 1), usize::lt)?;
        lengths.into_iter().try_for_each(|taps| self.compare(bench, taps))
    }

    fn compare(&self, bench: &mut Bench<'_>, len: usize) -> Result<()> {
        let (signal, taps) = (&inputs::random(self.samples, 1)?, &inputs::random(len, 2)?);
        let flops = 2.0 * self.samples as f64 * len as f64;
        let case = Case::new("fir", inputs::joined(&[self.samples, len]), flops)
            .expecting(self.samples + len - 1, |i| exact(flat(taps), flat(signal), i));
        let (engines, mut contenders) =
            (bench.engines()?, autovec(flops, flat(taps), flat(signal), 0));
        for engine in &engines {
            let fir =
                Fir::with_algorithm(engine, taps.view(), self.samples, Mode::Full, self.algorithm)?;
            contenders.push(Contender::new(engine, fir.algorithm().name(), move |y| {
                fir.apply_into(black_box(signal).view(), aview_mut1(y))
            }));
        }
        bench.compare(case, contenders)
    }
}

/// Output `i` of the full convolution.
fn exact(taps: &[f32], signal: &[f32], i: usize) -> f64 {
    let overlap = (i + 1).saturating_sub(signal.len())..taps.len().min(i + 1);
    overlap.map(|k| f64::from(taps[k]) * f64::from(signal[i - k])).sum()
}

/// The convolution from output `first` on, a tap at a time over blocks that stay in the cache.
fn autovec<'a>(flops: f64, taps: &'a [f32], signal: &'a [f32], first: usize) -> Vec<Contender<'a>> {
    const BLOCK: usize = 2048;
    let contender = Contender::autovec(
        #[inline(always)]
        move |output| {
            for (start, block) in (first..).step_by(BLOCK).zip(output.chunks_mut(BLOCK)) {
                block.fill(0.0);
                for (k, &tap) in black_box(taps).iter().enumerate() {
                    add_scaled(block, tap, signal, start as isize - k as isize);
                }
            }
        },
    );
    (flops <= MOST_AUTOVEC_FLOPS).then_some(contender).into_iter().collect()
}

/// `target[i] += weight * source[i + shift]`, wherever that exists.
#[inline(always)]
fn add_scaled(target: &mut [f32], weight: f32, source: &[f32], shift: isize) {
    let target = target.get_mut((-shift).max(0) as usize..).unwrap_or_default();
    for (y, x) in target.iter_mut().zip(source.get(shift.max(0) as usize..).unwrap_or_default()) {
        *y += weight * x;
    }
}

/// An image filter with a border of zeros; GFLOP/s counts the whole kernel's operations
#[derive(clap::Args)]
pub(super) struct FilterArgs {
    /// The size of the image, such as 1024x1024
    #[arg(value_name = "HxW", value_parser = inputs::sides::<2>)]
    image: Option<[usize; 2]>,
    /// A name as for `filter`, or the size of a random kernel
    #[arg(long, value_name = "NAME|HxW", default_value = "3x3", value_parser = kernel)]
    kernel: Kernel,
}

fn kernel(text: &str) -> Result<Kernel> {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return Kernel::new(inputs::random(inputs::sides::<2>(text)?, 2)?.view());
    }
    match text.parse()? {
        Effect::Kernel(kernel) => Ok(kernel),
        _ => Err(Error::Invalid(format!("{text} is not one kernel; try sobel-x or gaussian"))),
    }
}

impl FilterArgs {
    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        let squares = (5..=11).map(|power| [1 << power; 2]);
        let sizes = bench.sizes(self.image, squares, |square, given| square < given)?;
        sizes.into_iter().try_for_each(|size| self.compare(bench, size))
    }

    fn compare(&self, bench: &mut Bench<'_>, size @ [_, width]: [usize; 2]) -> Result<()> {
        let (image, weights) = (&inputs::random(size, 1)?, &self.kernel.weights());
        let [above, left] = self.kernel.shape().map(|side| side / 2);
        let name = format!("{} {}", inputs::joined(&size), inputs::joined(weights.shape()));
        let flops = 2.0 * image.len() as f64 * weights.len() as f64;
        let case = Case::new("filter", name, flops).expecting(image.len(), |at| {
            let term = |((i, j), &weight): ((usize, usize), &f32)| {
                let pixel =
                    [(at / width + i).checked_sub(above)?, (at % width + j).checked_sub(left)?];
                Some(f64::from(weight) * f64::from(*image.get(pixel)?))
            };
            weights.indexed_iter().filter_map(term).sum()
        });
        let engines = bench.engines()?;
        let mut contenders = vec![Contender::autovec(
            #[inline(always)]
            |output| weight_by_weight(black_box(weights), flat(image), width, output),
        )];
        for engine in &engines {
            let algorithm = if self.kernel.is_two_pass() { "separable" } else { "direct" };
            contenders.push(Contender::new(engine, algorithm, move |output| {
                let output = ArrayViewMut2::from_shape(size, output).map_err(Error::invalid)?;
                filter_into(engine, black_box(image).view(), &self.kernel, Border::Zero, output)
            }));
        }
        bench.compare(case, contenders)
    }
}

/// The order in which the innermost loop runs along a row of the image.
#[inline(always)]
fn weight_by_weight(weights: &Array2<f32>, image: &[f32], width: usize, output: &mut [f32]) {
    let (above, left) = (weights.nrows() / 2, weights.ncols() / 2);
    for (y, target) in output.chunks_exact_mut(width).enumerate() {
        target.fill(0.0);
        for ((i, j), &weight) in weights.indexed_iter() {
            if let Some(row) = (y + i).checked_sub(above).and_then(|y| image.chunks(width).nth(y)) {
                add_scaled(target, weight, row, j as isize - left as isize);
            }
        }
    }
}
