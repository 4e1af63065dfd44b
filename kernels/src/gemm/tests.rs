//! Small whole numbers make every sum exact, so these tests compare with `==`.

use super::*;
use crate::{Error, Serial};
use std::{vec, vec::Vec};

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

/// Checks one shape. The bits of `variant` choose transposes, packing and the epilogue.
fn assert_exact(backend: Backend, [m, n, k]: [usize; 3], variant: usize) {
    let bit = |index: usize| variant >> index & 1 == 1;
    let numbers = |len: usize, seed: usize| -> Vec<f32> {
        (0..len).map(|i| ((i % 1009 + seed) * (i % 997 + 3) % 11) as f32 - 5.0).collect()
    };
    let strides =
        |turned: bool, [rows, cols]: [usize; 2]| if turned { [1, rows] } else { [cols, 1] };
    let [sa, sb, sc] = [strides(bit(0), [m, k]), strides(bit(1), [k, n]), strides(bit(2), [m, n])];
    let (a, b, mut c) = (numbers(m * k, 1), numbers(k * n, 2), numbers(m * n, 3));
    let offsets = numbers(m.max(n), 4);
    let bias = if bit(5) { Bias::PerRow(&offsets) } else { Bias::PerColumn(&offsets) };
    let activation = if bit(6) { Activation::Relu } else { Activation::LeakyRelu(0.5) };

    let mut expected = c.clone();
    reference::linalg::gemm(
        [m, n, k],
        |row, step| a[row * sa[0] + step * sa[1]],
        |step, col| b[step * sb[0] + col * sb[1]],
        |row, col, sum| {
            let value = &mut expected[row * sc[0] + col * sc[1]];
            let offset = offsets[if bit(5) { row } else { col }];
            *value = reference::activate(activation, 2.0 * sum - *value + offset);
        },
    );

    let gemm = Gemm::new(backend, m, n, k).unwrap();
    let signed = |strides: [usize; 2]| strides.map(|stride| stride as isize);
    let a = Matrix::strided(&a, 0, [m, k], signed(sa)).unwrap();
    let b = Matrix::strided(&b, 0, [k, n], signed(sb)).unwrap();
    let [mut packed_a, mut packed_b, mut scratch] =
        [gemm.packed_a_len(), gemm.packed_b_len(), gemm.scratch_len(1)]
            .map(|len| vec![f32::NAN; len]);
    gemm.pack_a(a, &mut packed_a).unwrap();
    gemm.pack_b(b, &mut packed_b).unwrap();
    let a = if bit(3) { Operand::Packed(&packed_a) } else { a.into() };
    let b = if bit(4) { Operand::Packed(&packed_b) } else { b.into() };
    let output = MatrixMut::strided(&mut c, 0, [m, n], signed(sc)).unwrap();
    let epilogue = Epilogue { alpha: 2.0, beta: -1.0, bias, activation };
    gemm.run(a, b, output, epilogue, &mut scratch, &Serial).unwrap();
    assert!(c == expected, "{backend}, {m}x{n}x{k}, variant {variant:#b}");
}

#[test]
fn every_edge_of_every_tile_is_exact() {
    for backend in Backend::available() {
        for m in 0..=17 {
            for n in 0..=66 {
                assert_exact(backend, [m, n, 3], 0);
                assert_exact(backend, [m, n, 1 + (m + n) % 37], m * 67 + n);
            }
        }
    }
}

#[test]
fn every_route_and_block_edge_is_exact() {
    let shapes =
        [[1, 300, 520], [3, 1100, 130], [70, 1, 2100], [19, 7, 515], [14, 530, 513], [1040, 9, 40]];
    for backend in Backend::available() {
        for (index, shape) in shapes.into_iter().enumerate() {
            for variant in [0, 1, 2, 3, 4, 5, 6, 7, 8, 16, 28] {
                assert_exact(backend, shape, variant | index << 5);
            }
        }
    }
}
