//! `convlane::linalg`. Small whole numbers keep the sums exact, so `ndarray` in `f64` must agree.

use convlane::linalg::{self, Bias, Epilogue, Norm, Weights};
use convlane::ndarray::{Array, Array1, Array2, ArrayRef, Axis, Dimension, ShapeBuilder};
use convlane::ndarray::{array, s};
use convlane::{Activation, Backend, Engine, Error};

/// Long enough to be shared between threads.
const LONG: usize = 600_001;

fn engines() -> impl Iterator<Item = Engine> {
    let three = Engine::default().with_threads(3).unwrap();
    Backend::available().map(move |backend| three.clone().with_backend(backend).unwrap())
}

fn numbers<Shape: ShapeBuilder>(shape: Shape) -> Array<f32, Shape::Dim> {
    let mut state = 1u32;
    Array::from_shape_simple_fn(shape, || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        ((state >> 16) % 7) as f32 - 3.0
    })
}

fn wide<D: Dimension>(array: &ArrayRef<f32, D>) -> Array<f64, D> {
    array.mapv(f64::from)
}

#[test]
fn products_take_views_of_any_strides() {
    let (source, row) = (numbers((100, 120)), numbers(40));
    let lefts = [
        source.slice(s![..50, ..40]),
        source.slice(s![..;-2, ..;3]),
        row.broadcast((50, 40)).unwrap(),
    ];
    let rights = [source.slice(s![..40, 3..]), source.slice(s![..9, ..40]).reversed_axes()];
    for engine in engines() {
        for (a, b) in lefts.into_iter().flat_map(|a| rights.map(|b| (a, b))) {
            let expected = wide(&a).dot(&wide(&b));
            assert_eq!(wide(&linalg::matmul(&engine, a, b).unwrap()), expected);
            let weights = Weights::new(&engine, b).unwrap();
            assert_eq!(wide(&weights.matmul(&Engine::default(), a).unwrap()), expected);
            assert_eq!(wide(&linalg::matvec(&engine, a, b.column(1)).unwrap()), expected.column(1));
        }
    }
}

#[test]
fn a_product_may_fill_the_gaps_of_its_own_factor() {
    for engine in engines() {
        let mut both = array![[1.0, 9.0, 2.0, 9.0], [3.0, 9.0, -4.0, 9.0]];
        let (a, c) = both.multi_slice_mut((s![.., ..;2], s![.., 1..;2]));
        let (bias, activation) = (Bias::PerColumn(&[0.0, 1.0]), Activation::Relu);
        let epilogue = Epilogue { alpha: 2.0, beta: 1.0, bias, activation };
        linalg::gemm(&engine, a.view(), a.view(), c, epilogue).unwrap();
        assert_eq!(both, array![[1.0, 23.0, 2.0, 0.0], [3.0, 0.0, -4.0, 54.0]]);

        let (a, x, mut y) = (array![[1.0, 2.0], [3.0, 4.0]], array![1.0, -1.0], array![4.0, 6.0]);
        let epilogue = Epilogue { beta: 0.5, ..Epilogue::default() };
        linalg::gemv(&engine, a.view(), x.view(), y.view_mut(), epilogue).unwrap();
        assert_eq!(y, array![1.0, 2.0]);
    }
}

#[test]
fn a_digit_classifier_is_two_products_and_an_argmax() {
    let (pixels, first, second) = (numbers((1000, 785)), numbers((25, 785)), numbers((10, 25)));
    let scores = wide(&pixels).dot(&wide(&first).t()).dot(&wide(&second).t());
    let digits = scores
        .map_axis(Axis(1), |row| (0..10).find(|&i| row.iter().all(|&x| x <= row[i])).unwrap());
    for engine in engines() {
        let hidden = linalg::matmul(&engine, pixels.view(), first.t()).unwrap();
        let outputs = linalg::matmul(&engine, hidden.view(), second.t()).unwrap();
        assert_eq!((hidden.dim(), wide(&outputs)), ((1000, 25), scores.clone()));
        assert_eq!(linalg::argmax_rows(&engine, outputs.view()).unwrap(), digits);
    }
}

#[test]
fn the_thread_count_changes_no_bit() {
    let (a, x) = (numbers((300, 600)).mapv(f32::sin), numbers(LONG).mapv(f32::sin));
    let results = [1, 2, 3].map(|threads| {
        let engine = &Engine::default().with_threads(threads).unwrap();
        let product = linalg::matmul(engine, a.view(), a.t()).unwrap();
        let dot = linalg::dot(engine, x.view(), x.slice(s![..;-1])).unwrap();
        (product, dot, linalg::norm(engine, x.view(), Norm::L2).unwrap())
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn vectors_may_be_short_long_or_strided() {
    let mut source = numbers(2 * LONG);
    source[LONG - 2] = 4.0;
    source[LONG - 1] = 4.0;
    for engine in &engines().collect::<Vec<_>>() {
        for x in [source.slice(s![..37]), source.slice(s![..LONG]), source.slice(s![..;-2])] {
            let (exact, norm) =
                (wide(&x), |kind| f64::from(linalg::norm(engine, x, kind).unwrap()));
            assert_eq!(f64::from(linalg::dot(engine, x, x).unwrap()), exact.dot(&exact));
            assert_eq!(norm(Norm::L1), exact.abs().sum());
            assert!((norm(Norm::L2) / exact.dot(&exact).sqrt() - 1.0).abs() < 1e-6);
            assert_eq!(norm(Norm::Max), exact.fold(0.0, |most, x| x.abs().max(most)));
            let most = x.fold(f32::MIN, |most, &x| x.max(most));
            assert_eq!(linalg::argmax(engine, x).ok(), x.iter().position(|&x| x == most));

            let mut y = Array2::ones((x.len(), 2));
            linalg::axpy(engine, -2.0, x, y.column_mut(1)).unwrap();
            assert!(y.column(1) == 1.0 - 2.0 * &x && y.column(0).iter().all(|&y| y == 1.0));
        }
    }
}

#[test]
fn norms_survive_huge_and_tiny_values_and_report_nan() {
    for engine in &engines().collect::<Vec<_>>() {
        for scale in [2f32.powi(125), 2f32.powi(-100), f32::from_bits(1)] {
            let x = array![3.0, 0.0, -4.0] * scale;
            assert_eq!(linalg::norm(engine, x.view(), Norm::L2).unwrap(), 5.0 * scale);
        }
        let mut x = Array1::from_elem(LONG, -1.0);
        (x[5], x[70_000], x[LONG - 1]) = (f32::INFINITY, f32::NAN, f32::NAN);
        for kind in [Norm::L1, Norm::L2, Norm::Max] {
            assert!(linalg::norm(engine, x.view(), kind).unwrap().is_nan());
            assert_eq!(linalg::norm(engine, x.slice(s![..9]), kind).unwrap(), f32::INFINITY);
            assert_eq!(linalg::norm(engine, x.slice(s![..0]), kind).unwrap(), 0.0);
        }
        assert_eq!(linalg::argmax(engine, x.view()).unwrap(), 70_000);
    }
}

#[test]
fn add_broadcasts_as_numpy_does() {
    let engine = Engine::default();
    for (rows, cols) in [(0, 3), (1, 1), (5, 1), (7, 19), (900, 700)] {
        for addend in [[1, cols], [rows, 1], [1, 1], [rows, cols]].map(numbers) {
            for mut matrix in [numbers((rows, cols)), numbers((rows, cols).f())] {
                let expected = &matrix + &addend + &addend;
                linalg::add(&engine, matrix.view_mut(), addend.view()).unwrap();
                let (flipped, addend) =
                    (matrix.slice_mut(s![.., ..;-1]), addend.slice(s![.., ..;-1]));
                linalg::add(&engine, flipped, addend).unwrap();
                assert_eq!(matrix, expected);
            }
        }
    }
}

#[test]
fn empty_sides_work() {
    for [m, n, k] in [[0, 3, 2], [3, 0, 2], [3, 2, 0], [0, 50, 50], [50, 50, 0]] {
        let product =
            linalg::matmul(&Engine::default(), numbers((m, k)).view(), numbers((k, n)).view());
        assert_eq!(product.unwrap(), Array2::<f32>::zeros((m, n)));
    }
}

#[test]
fn misfits_give_the_shapes() {
    let (engine, a, mut c) = (&Engine::default(), numbers((2, 3)), numbers((2, 2)));
    let biased = Epilogue { bias: Bias::PerRow(&[0.0; 3]), ..Epilogue::default() };
    let (one, plain) = (array![1.0], Epilogue::default());
    let tall = one.broadcast((1 << (usize::BITS / 2), 1)).unwrap();
    let cases: [(Result<(), Error>, &str); 7] = [
        (linalg::matmul(engine, a.view(), a.view()).map(drop), "cannot multiply 2x3 by 2x3"),
        (
            linalg::gemm(engine, a.t(), a.view(), c.view_mut(), plain),
            "is 3x3 but its output is 2x2",
        ),
        (linalg::gemm(engine, a.view(), a.t(), c.view_mut(), biased), "3 values for 2 rows"),
        (linalg::matmul(engine, tall, tall.t()).map(drop), "address space"),
        (linalg::dot(engine, a.row(0), a.column(0)).map(drop), "3 and 2 elements"),
        (linalg::add(engine, c.view_mut(), a.row(0)), "shape [3] to [2, 2]"),
        (linalg::argmax_rows(engine, a.slice(s![.., ..0])).map(drop), "empty"),
    ];
    for (outcome, cause) in cases {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
