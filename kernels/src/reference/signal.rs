//! Signals, structured matrices and image filters by their definitions.

use super::Real;
use crate::filter::Shape;

/// Outputs `first..first + output.len()` of the full convolution `y[i] = sum_k taps[k] x[i - k]`.
pub fn convolve<T: Real>(taps: &[T], signal: &[T], first: usize, output: &mut [T]) {
    for (i, y) in (first..).zip(output) {
        let mut sum = T::zero();
        for k in (i + 1).saturating_sub(signal.len())..taps.len().min(i + 1) {
            sum += taps[k] * signal[i - k];
        }
        *y = sum;
    }
}

/// `y = T x` for the Toeplitz matrix with this first column and row. `row[0]` is not read.
pub fn toeplitz<T: Real>(column: &[T], row: &[T], x: &[T], y: &mut [T]) {
    for i in 0..column.len() {
        y[i] = T::zero();
        for j in 0..row.len() {
            y[i] += if i >= j { column[i - j] } else { row[j - i] } * x[j];
        }
    }
}

/// `y = H x` for the Hankel matrix with this first column and last row. `row[0]` is not read.
pub fn hankel<T: Real>(column: &[T], row: &[T], x: &[T], y: &mut [T]) {
    let rows = column.len();
    for i in 0..rows {
        y[i] = T::zero();
        for j in 0..row.len() {
            y[i] += if i + j < rows { column[i + j] } else { row[i + j + 1 - rows] } * x[j];
        }
    }
}

/// Value `k` of the DFT of complex numbers, each `[re, im]`.
pub fn dft(input: &[[f64; 2]], k: usize) -> [f64; 2] {
    let len = input.len() as u64;
    (0..len).zip(input).fold([0.0; 2], |sum, (j, [re, im])| {
        let turns = (j * k as u64 % len) as f64 / len as f64;
        let (sin, cos) = libm::sincos(-core::f64::consts::TAU * turns);
        [sum[0] + re * cos - im * sin, sum[1] + re * sin + im * cos]
    })
}

/// Each plane correlated with the kernel, which is laid out as the shape says.
pub fn filter<T: Real>(shape: Shape, kernel: &[T], input: &[T], output: &mut [T]) {
    let Shape { planes, image: [height, width], kernel: [rows, cols], separable, border } = shape;
    let source =
        |at: usize, taps: usize, len| border.source(at as isize - (taps / 2) as isize, len);
    for (index, result) in output[..planes * height * width].iter_mut().enumerate() {
        let (plane, y, x) = (index / (height * width), index / width % height, index % width);
        *result = T::zero();
        for i in 0..rows {
            let mut sum = T::zero();
            for j in 0..cols {
                let pixel = match (source(y + i, rows, height), source(x + j, cols, width)) {
                    (Some(y), Some(x)) => input[(plane * height + y) * width + x],
                    _ => T::zero(),
                };
                sum += pixel * kernel[if separable { rows + j } else { i * cols + j }];
            }
            *result += if separable { kernel[i] * sum } else { sum };
        }
    }
}
