//! Known traps and refusals. The sweeps over shapes and strides are in `convlane-check`.

use super::*;
use crate::{Error, Serial};
use std::vec;

const PLAIN: Epilogue<'_> =
    Epilogue { alpha: 1.0, beta: 0.0, bias: Bias::None, activation: Activation::Identity };

fn multiply(backend: Backend, a: Matrix<'_>, b: Matrix<'_>, c: &mut [f32], epilogue: Epilogue<'_>) {
    let ([m, k], [_, n]) = (a.shape(), b.shape());
    let gemm = Gemm::new(backend, m, n, k).unwrap();
    let (c, scratch) = (MatrixMut::new(c, m, n).unwrap(), &mut vec![0.0; gemm.scratch_len(1)]);
    gemm.run(a.into(), b.into(), c, epilogue, scratch, &Serial).unwrap();
}

fn matrix(data: &[f32], rows: usize, cols: usize) -> Matrix<'_> {
    Matrix::new(data, rows, cols).unwrap()
}

#[test]
fn beta_zero_never_reads_c() {
    for backend in Backend::available() {
        let mut c = [f32::NAN; 17 * 19];
        multiply(backend, matrix(&[2.0; 51], 17, 3), matrix(&[1.5; 57], 3, 19), &mut c, PLAIN);
        assert_eq!(c, [9.0; 17 * 19], "{backend}");
    }
}

#[test]
fn an_empty_sum_or_alpha_zero_still_scales_c() {
    let nan = matrix(&[f32::NAN; 4], 2, 2);
    for backend in Backend::available() {
        for (a, alpha) in [(matrix(&[], 2, 0), 1.0), (nan, 0.0)] {
            let mut c = [2.0, -4.0, 6.0, 10.0];
            multiply(backend, a, a.transposed(), &mut c, Epilogue { alpha, beta: 0.5, ..PLAIN });
            assert_eq!(c, [1.0, -2.0, 3.0, 5.0], "{backend}");
            c.fill(f32::NAN);
            multiply(backend, a, a.transposed(), &mut c, Epilogue { alpha, ..PLAIN });
            assert_eq!(c, [0.0; 4], "{backend}");
        }
    }
}

#[test]
fn strides_may_be_negative_or_zero() {
    let data = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let b = matrix(&[1.0, 0.0, 2.0, 1.0, -1.0, 4.0], 3, 2);
    let cases = [(5, [-3, -1], [12.0, 21.0, 6.0, 6.0]), (0, [0, 1], [2.0, 14.0, 2.0, 14.0])];
    for backend in Backend::available() {
        for (start, strides, expected) in cases {
            let (a, mut c) = (Matrix::strided(&data, start, [2, 3], strides).unwrap(), [0.0; 4]);
            multiply(backend, a, b, &mut c, PLAIN);
            assert_eq!(c, expected, "{backend}");
        }
    }
}

#[test]
fn bad_views_are_refused() {
    let data = &mut [0.0; 6];
    assert!(matches!(Matrix::new(data, 2, 4), Err(Error::TooShort { needed: 8, found: 6, .. })));
    assert!(matches!(Matrix::strided(data, 4, [2, 3], [-3, -1]), Err(Error::TooShort { .. })));
    assert!(matches!(Matrix::strided(data, 1, [2, 3], [3, 1]), Err(Error::TooShort { .. })));
    assert_eq!(Matrix::new(data, usize::MAX, 2).err(), Some(Error::Overflow));
    assert_eq!(Matrix::strided(data, 0, [3, 1], [isize::MIN, 1]).err(), Some(Error::Overflow));
    for strides in [[0, 1], [2, 1], [1, 1]] {
        assert_eq!(
            MatrixMut::strided(data, 0, [2, 3], strides).err(),
            Some(Error::OverlappingOutput)
        );
    }
    assert_eq!(Gemm::new(Backend::Portable, usize::MAX, 2, 2).err(), Some(Error::Overflow));
}

#[test]
fn a_refused_product_writes_nothing() {
    let (ones, mut c) = (vec![1.0; 40 * 40], vec![7.0; 40 * 40]);
    let gemm = Gemm::new(Backend::detect(), 40, 40, 40).unwrap();
    let (square, enough) = (Operand::Plain(matrix(&ones, 40, 40)), gemm.scratch_len(1));
    for (b, bias, scratch) in [
        (matrix(&ones, 39, 40).into(), Bias::None, enough),
        (Operand::Packed(&ones[1..]), Bias::None, enough),
        (square, Bias::PerRow(&ones[..39]), enough),
        (square, Bias::None, enough - 1),
    ] {
        let (output, scratch) = (MatrixMut::new(&mut c, 40, 40).unwrap(), &mut vec![0.0; scratch]);
        let outcome = gemm.run(square, b, output, Epilogue { bias, ..PLAIN }, scratch, &Serial);
        assert!(matches!(outcome, Err(Error::Mismatch { .. } | Error::TooShort { .. })));
        assert!(c.iter().all(|&value| value == 7.0));
    }
}
