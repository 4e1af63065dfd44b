//! Textbook examples and edge cases of signals and Toeplitz matrices.

use convlane::ndarray::{Array1, Array2, ArrayView, Dimension, array, aview1, s};
use convlane::signal::{
    Algorithm, Fir, FirStream, Mode, Structure, Toeplitz, convolve, correlate, polynomial,
    solve_toeplitz, weighted_average,
};
use convlane::{Backend, Engine, Error, kernels};

const NAN: f32 = f32::NAN;

pub fn engines() -> impl Iterator<Item = Engine> + Clone {
    Backend::available().map(|backend| Engine::default().with_backend(backend).unwrap())
}

fn methods() -> impl Iterator<Item = (Engine, Algorithm)> {
    engines().flat_map(|engine| Algorithm::ALL.map(|algorithm| (engine.clone(), algorithm)))
}

#[track_caller]
pub fn assert_close<D: Dimension>(found: ArrayView<f32, D>, expected: &[f32], error: f32) {
    assert_eq!(found.len(), expected.len());
    for (at, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let alike = found == expected || (found.is_nan() && expected.is_nan());
        assert!(alike || (found - expected).abs() <= error, "[{at}] is {found}, not {expected}");
    }
}

fn wave(len: usize, frequency: f64) -> Array1<f32> {
    Array1::from_shape_fn(len, |index| (index as f64 * frequency).cos() as f32)
}

#[test]
fn textbook_convolutions_by_every_method() {
    type Values = &'static [f32];
    let examples: [(Values, Values, Mode, Values); 4] = [
        (&[1., 2., 3.], &[4., 5., 6.], Mode::Full, &[4., 13., 28., 27., 18.]),
        (
            &[1., 3., 2., 4., 6., 5., 7., 9.],
            &[-1., 0., 1.],
            Mode::Valid,
            &[-1., -1., -4., -1., -1., -4.],
        ),
        (&[2., -1.], &[1., 3., 5., 7., 9.], Mode::Same, &[7., 9.]),
        (&[1., 0., 0., 0., 0.], &[0.5, -3., 2., 7.], Mode::Causal, &[0.5, -3., 2., 7., 0.]),
    ];
    for (engine, algorithm) in methods() {
        for (signal, taps, mode, expected) in examples {
            let fir =
                Fir::with_algorithm(&engine, aview1(taps), signal.len(), mode, algorithm).unwrap();
            assert_close(fir.apply(aview1(signal)).unwrap().view(), expected, 2e-5);
            assert_eq!(
                convolve(&engine, aview1(signal), aview1(taps), mode).unwrap(),
                aview1(expected)
            );
        }
    }
}

#[test]
fn correlation_does_not_flip_and_empty_operands_work() {
    for engine in engines() {
        let (signal, empty) = (array![1., 3., 2., 4.], aview1(&[]));
        let found = correlate(&engine, signal.view(), aview1(&[1., 0., -1.]), Mode::Valid);
        assert_eq!(found.unwrap(), array![-1., -1.]);
        assert_eq!(convolve(&engine, empty, signal.view(), Mode::Full).unwrap(), empty);
        assert_eq!(convolve(&engine, signal.view(), empty, Mode::Same).unwrap(), aview1(&[0.; 4]));
    }
}

#[test]
fn polynomials_multiply_by_coefficients_and_by_values() {
    for engine in engines() {
        let (a, b, expected) =
            (array![1f32, 2., 3.], array![4f32, 5., 6.], [4., 13., 28., 27., 18.]);
        assert_eq!(polynomial::product(&engine, a.view(), b.view()).unwrap(), aview1(&expected));
        let [at_a, at_b] = [&a, &b].map(|p| polynomial::evaluate(&engine, p.view(), 5).unwrap());
        let product = polynomial::interpolate(&engine, (at_a * at_b).view()).unwrap();
        assert_close(product.mapv(|z| z.re).view(), &expected, 1e-4);
        assert_close(product.mapv(|z| z.im).view(), &[0.; 5], 1e-4);
        assert!(matches!(polynomial::evaluate(&engine, a.view(), 2), Err(Error::Shape(_))));
    }
}

#[test]
fn a_weighted_average_looks_only_back() {
    for engine in engines() {
        let average = |signal: &[f32], weights: &[f32]| {
            weighted_average(&engine, aview1(signal), aview1(weights))
        };
        let positions = [1., 1.1, 1.2, 1.4, 1.7, 1.8, 1.9, 2.1];
        let found = average(&positions, &[0.5, 0.4, 0.04, 0.02, 0.02, 0.01, 0.01]).unwrap();
        assert_close(found.slice(s![6..]), &[1.811, 1.967], 1e-6);
        assert_close(average(&[4., 8., 0.], &[3., 1.]).unwrap().view(), &[4., 7., 2.], 1e-6);
        // Weights that start tiny, and are many enough for the FFT.
        let rising: Vec<f32> = (1..=900).map(|k| (k as f32).powi(4)).collect();
        assert_close(average(&[5.; 4000], &rising).unwrap().view(), &[5.; 4000], 1e-4);
        for weights in [&[][..], &[0.], &[2., -1.], &[NAN]] {
            assert!(matches!(average(&positions, weights), Err(Error::Invalid(_))));
        }
    }
}

#[test]
fn an_empty_block_leaves_a_stream_as_it_was() {
    for (engine, algorithm) in methods() {
        let mut stream =
            FirStream::with_algorithm(&engine, aview1(&[2., -1., 3.]), 3, algorithm).unwrap();
        for (block, expected) in
            [(&[1., 4.][..], &[2., 7.][..]), (&[], &[]), (&[-2., 5.], &[-5., 24.])]
        {
            assert_close(stream.process(aview1(block)).unwrap().view(), expected, 2e-5);
        }
        stream.reset();
        assert_close(
            stream.process(aview1(&[1., 4., -2., 5.])).unwrap().view(),
            &[2., 7., -5., 24.],
            2e-5,
        );
    }
}

#[test]
fn a_nan_or_an_overflow_reaches_only_its_own_outputs() {
    for engine in engines() {
        let short = convolve(
            &engine,
            aview1(&[1., 2., NAN, 4., 5., 6., 7.]),
            aview1(&[2., 1.]),
            Mode::Full,
        );
        assert_close(short.unwrap().view(), &[2., 5., NAN, NAN, 14., 17., 20., 7.], 0.0);

        let (taps, mut signal) = (wave(600, 0.7) / 64.0, wave(20_000, 0.1));
        let fir = Fir::new(&engine, taps.view(), signal.len(), Mode::Full).unwrap();
        assert_eq!(fir.algorithm() == Algorithm::Fft, engine.backend() != Backend::Loops);
        (signal[3000], signal[9000]) = (NAN, f32::INFINITY);
        signal.slice_mut(s![18_000..18_100]).fill(1e37);
        let mut expected = vec![0.0; fir.output_len()];
        kernels::reference::signal::convolve(&taps.to_vec(), &signal.to_vec(), 0, &mut expected);
        let found = fir.apply(signal.view()).unwrap();
        assert_close(found.slice(s![..12_000]), &expected[..12_000], 1e-4);
        assert_close(found.slice(s![12_000..]), &expected[12_000..], 1e32);
    }
}

#[test]
fn huge_products_are_right_and_the_same_on_any_threads() {
    for engine in engines().filter(|engine| engine.backend() != Backend::Loops) {
        for n in [100_001, 150_000, 262_144] {
            let (column, row, mut x) = (wave(n, 0.37), wave(n, 1.9), Array1::zeros(n));
            (x[0], x[n - 1]) = (1.0, 2.0);
            let [one, three] = [1, 3].map(|threads| {
                let engine = engine.clone().with_threads(threads).unwrap();
                Toeplitz::new(&engine, column.view(), row.view()).unwrap().apply(x.view()).unwrap()
            });
            assert_close(one.view(), &(&column + &row.slice(s![..;-1]) * 2.0).to_vec(), 2e-5);
            assert!(one == three);
        }
    }
}

/// With all their energy at one frequency, rounding errors have the least chance to cancel.
#[test]
fn pure_tones_keep_to_the_documented_fft_error() {
    for engine in engines() {
        for (n, frequency) in [(256, 0.0), (700, 0.0), (1280, 1.0), (2048, std::f64::consts::PI)] {
            let (tone, fft) = (wave(n, frequency), Algorithm::Fft);
            let matrix = Toeplitz::with_algorithm(
                &engine,
                Structure::Toeplitz,
                tone.view(),
                tone.view(),
                fft,
            );
            let (wide, mut exact) = (tone.mapv(f64::from).to_vec(), vec![0.0; n]);
            kernels::reference::signal::toeplitz(&wide, &wide, &wide, &mut exact);
            let bound = (2 * n).ilog2() as f32 * f32::EPSILON * tone.dot(&tone) * 2f32.sqrt();
            let exact: Vec<f32> = exact.iter().map(|&value| value as f32).collect();
            assert_close(matrix.unwrap().apply(tone.view()).unwrap().view(), &exact, bound / 2.0);
        }
    }
}

#[test]
fn views_of_any_strides_work_and_wrong_shapes_are_named() {
    let (engine, data) = (Engine::default(), array![4., 0., 3., 0., 1., 0., 2.]);
    let matrix = Toeplitz::new(&engine, data.slice(s![4..;2]), data.slice(s![..5;-2])).unwrap();
    let (one, mut y) = (array![1.], Array1::zeros(4));
    matrix.apply_into(one.broadcast(3).unwrap(), y.slice_mut(s![..;-2])).unwrap();
    assert_eq!(y, array![0., 6., 0., 8.]);
    let message = matrix.apply(data.view()).unwrap_err().to_string();
    assert!(message.contains("2x3") && message.contains("[7]"), "{message}");
    assert_eq!(matrix.apply_to_columns(Array2::zeros((3, 0)).view()).unwrap().dim(), (2, 0));
}

#[test]
fn a_solve_needs_only_an_invertible_matrix() {
    for engine in engines() {
        let solve = |column: &[f32], b: &[f32]| {
            solve_toeplitz(&engine, aview1(column), aview1(column), aview1(b))
        };
        assert_eq!(solve(&[0., 1.], &[2., 3.]).unwrap(), array![3., 2.]);
        assert_close(solve(&[1., 1., 0.], &[3., 6., 5.]).unwrap().view(), &[1., 2., 3.], 1e-6);
        assert_eq!(solve(&[1e-30, 0.], &[1., 2.]).unwrap(), array![1. / 1e-30, 2. / 1e-30]);

        // Zeros on the diagonal and ones beside it: invertible at even sizes only.
        let (mut path, mut b) = (vec![0.; 401], vec![2.; 401]);
        (path[1], b[0], b[399]) = (1., 1., 1.);
        assert_close(solve(&path[..400], &b[..400]).unwrap().view(), &[1.; 400], 1e-6);
        for (column, b) in [(&path[..], &b[..]), (&[1., 1.], &[2., 2.]), (&[0.], &[0.])] {
            assert!(matches!(solve(column, b), Err(Error::Kernel(kernels::Error::Singular))));
        }
        assert!(solve(&[1., NAN], &[1., 1.]).unwrap_err().to_string().contains("NaN"));
        assert!(solve(&[1e-30], &[1e30]).unwrap_err().to_string().contains("too large"));
    }
}
