//! Textbook convolutions, known pitfalls and refusals, by every algorithm on every backend.

use convlane::conv::matrices::{self, SparseMatrix};
use convlane::conv::{self, Algorithm, Convolution, Layout, Padding, Settings};
use convlane::ndarray::{Array, Array1, Array2, Array4, ArrayView, Axis, Dimension, array, s};
use convlane::{Activation, Backend, Engine, Result};

pub fn engines() -> impl Iterator<Item = Engine> {
    Backend::available().map(|backend| Engine::default().with_backend(backend).unwrap())
}

/// Checks that `compute` gives `expected`. An algorithm may refuse only if it is Winograd's.
#[track_caller]
pub fn assert_everywhere<D: Dimension>(
    settings: Settings,
    expected: &Array<f32, D>,
    compute: impl Fn(&Engine, &Settings) -> Result<Array<f32, D>>,
) {
    let scale = expected.fold(1.0_f32, |largest, value| largest.max(value.abs()));
    for engine in engines() {
        for algorithm in Algorithm::CONCRETE.into_iter().chain([Algorithm::Auto]) {
            let context = format!("{algorithm} on {} with {settings:?}", engine.backend());
            match compute(&engine, &Settings { algorithm, ..settings }) {
                Ok(found) => {
                    assert_eq!(found.shape(), expected.shape(), "{context}");
                    let close =
                        found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 2e-5 * scale);
                    assert!(close, "{context}: {found} is not {expected}");
                }
                Err(error) => {
                    let message = error.to_string();
                    let is_winograd = algorithm.name().starts_with("winograd");
                    assert!(
                        is_winograd && message.contains("does not apply: it needs"),
                        "{context}: {message}"
                    );
                }
            }
        }
    }
}

#[track_caller]
fn assert_conv<D: Dimension>(
    input: &Array<f32, D>,
    kernel: &Array<f32, D>,
    settings: Settings,
    expected: Array<f32, D>,
) {
    assert_everywhere(settings, &expected, |engine, settings| {
        conv::conv(engine, input.view(), kernel.view(), None, settings)
    });
}

fn padded(padding: Padding) -> Settings {
    Settings { padding, ..Settings::default() }
}

fn flipped(padding: Padding) -> Settings {
    Settings { flip: true, ..padded(padding) }
}

fn counting<D: Dimension>(shape: impl convlane::ndarray::IntoDimension<Dim = D>) -> Array<f32, D> {
    let shape = shape.into_dimension();
    Array::from_shape_vec(shape.clone(), (1..=shape.size()).map(|value| value as f32).collect())
        .unwrap()
}

fn noise(shape: [usize; 4]) -> Array4<f32> {
    counting(shape).mapv(|index| index % 4099.0 * 1.236_068 % 2.0 - 1.0)
}

#[test]
fn textbook_correlations() {
    let (plain, image) = (
        Settings::default(),
        array![[1., 2., 3., 0.], [4., 5., 6., 1.], [7., 8., 9., 0.], [1., 2., 3., 4.]],
    );
    assert_conv(
        &image,
        &array![[1., 0.], [0., -1.]],
        plain,
        array![[-4., -4., 2.], [-4., -4., 6.], [5., 5., 5.]],
    );
    let signal = array![1., 3., 2., 4., 6., 5., 7., 9.];
    assert_conv(&signal, &array![1., 0., -1.], plain, array![-1., -1., -4., -1., -1., -4.]);
    let patch = array![[21., 19., 17.], [71., 76., 73.], [153., 164., 164.]];
    assert_conv(
        &patch,
        &array![[-1., -1., -1.], [-1., 8., -1.], [-1., -1., -1.]],
        plain,
        array![[-74.]],
    );
}

#[test]
fn three_channels_are_summed() {
    let input = array![[
        [[1., 0., 2.], [2., 1., 0.], [1., 0., 1.]],
        [[0., 1., 0.], [1., 0., 2.], [2., 1., 0.]],
        [[1., 2., 1.], [0., 1., 0.], [1., 0., 2.]]
    ]];
    let kernel = Array4::from_shape_fn([1, 3, 3, 3], |(_, c, y, x)| ((c + y + x + 1) % 2) as f32);
    assert_conv(&input, &kernel, Settings::default(), array![[[[17.]]]]);
}

#[test]
fn true_convolution_reverses_the_kernel() {
    let input = array![[[[16., 24., 32.], [47., 18., 26.], [68., 12., 9.]]]];
    let kernels = array![[[[0., 1.], [-1., 0.]]], [[[2., 3.], [4., 5.]]]];
    let convolved = array![[[[23., -14.], [50., -14.]], [[353., 354.], [535., 248.]]]];
    let correlated = array![[[[-23., 14.], [-50., 14.]], [[382., 346.], [480., 207.]]]];
    for (settings, expected) in
        [(flipped(Padding::Valid), convolved), (Settings::default(), correlated)]
    {
        let patches = matrices::im2col(input.view(), &[2, 2], &settings).unwrap();
        assert_eq!(
            kernels.to_shape((2, 4)).unwrap().dot(&patches),
            expected.to_shape((2, 4)).unwrap()
        );
        assert_conv(&input, &kernels, settings, expected);
    }
    assert_conv(
        &array![1., 2., 3.],
        &array![4., 5., 6.],
        flipped(Padding::Full),
        array![4., 13., 28., 27., 18.],
    );
}

#[test]
fn causal_padding_looks_only_back() {
    let (positions, weights) = (
        array![1., 1.1, 1.2, 1.4, 1.7, 1.8, 1.9, 2.1],
        array![0.5, 0.4, 0.04, 0.02, 0.02, 0.01, 0.01],
    );
    assert_everywhere(flipped(Padding::Causal), &array![1.811, 1.967], |engine, settings| {
        Ok(conv::conv(engine, positions.view(), weights.view(), None, settings)?
            .slice_move(s![6..]))
    });
    assert_conv(
        &array![1., 0., 0., 0.],
        &array![2., -1., 3.],
        flipped(Padding::Causal),
        array![2., -1., 3., 0.],
    );
}

#[test]
fn same_padding_keeps_the_size() {
    let same = padded(Padding::Same);
    assert_conv(
        &array![[[3., 1., 4., 2., 6.]]],
        &counting([1, 1, 4]),
        same,
        array![[[25., 25., 39., 26., 14.]]],
    );
    assert_conv(
        &array![2., -1.],
        &array![1., 3., 5., 7., 9.],
        flipped(Padding::Same),
        array![7., 9.],
    );
    let strided = Settings { stride: [2, 2], ..same };
    assert_conv(
        &counting([1, 1, 6]),
        &array![[[1., 10., 100.]]],
        strided,
        array![[[321., 543., 65.]]],
    );
}

#[test]
fn inputs_that_the_stride_leaves_unused_get_a_zero_gradient() {
    let expected = array![1., 2., 3., 4., 5., -2., -4., -6., -8., -10., 0., 0., 0.];
    assert_everywhere(
        Settings { stride: [5, 5], ..Settings::default() },
        &expected,
        |engine, settings| {
            conv::input_gradient(
                engine,
                &[13],
                counting(5).view(),
                array![1., -2.].view(),
                settings,
            )
        },
    );
}

#[test]
fn depthwise_weight_gradient_at_every_channel_count() {
    let first = array![[6., 12., 14.], [12., 24., 28.], [20., 40., 44.]];
    for (engine, channels) in
        engines().flat_map(|engine| (1..=40).map(move |channels| (engine.clone(), channels)))
    {
        let input = counting([1, 1, 4, 4]) * counting([1, channels, 1, 1]);
        let upstream = Array4::ones([1, channels, 2, 2]);
        for (algorithm, layout) in [Algorithm::Direct, Algorithm::Im2col]
            .into_iter()
            .flat_map(|a| [(a, Layout::Nchw), (a, Layout::Nhwc)])
        {
            let settings = Settings {
                stride: [2, 2],
                groups: channels,
                algorithm,
                layout,
                ..padded(Padding::uniform(1))
            };
            let axes = if layout == Layout::Nhwc { [0, 2, 3, 1] } else { [0, 1, 2, 3] };
            let (input, upstream) =
                (input.view().permuted_axes(axes), upstream.view().permuted_axes(axes));
            let found =
                conv::weight_gradient(&engine, input, &[channels, 1, 3, 3], upstream, &settings);
            assert_eq!(found.unwrap(), &first * &counting([channels, 1, 1, 1]));
        }
    }
}

#[test]
fn auto_keeps_a_nan_or_an_overflow_where_it_belongs() {
    let spoiled = [
        ([1, 1, 1, 7], [1, 1, 1, 2], f32::NAN, "direct"),
        ([1, 1, 1, 20_000], [1, 1, 1, 900], f32::NAN, "fft"),
        ([1, 32, 24, 24], [32, 32, 3, 3], f32::NEG_INFINITY, "winograd"),
        ([1, 32, 24, 24], [32, 32, 3, 3], 3e38, "winograd"),
    ];
    for engine in engines().filter(|engine| engine.backend() != Backend::Loops) {
        for (shape, kernel, value, picked) in spoiled {
            let (mut input, weights) = (noise(shape), noise(kernel));
            input[[0, 0, shape[2] / 2, shape[3] / 2 - 1]] = value;
            let auto = Settings { activation: Activation::Relu, ..Settings::default() };
            let plan = Convolution::new(&engine, &shape, weights.view(), None, &auto).unwrap();
            assert!(
                plan.algorithm().name().starts_with(picked),
                "{shape:?} takes {}",
                plan.algorithm()
            );
            let direct = Settings { algorithm: Algorithm::Direct, ..auto };
            let expected =
                conv::conv(&engine, input.view(), weights.view(), None, &direct).unwrap();
            for (&found, &expected) in plan.run(input.view()).unwrap().iter().zip(&expected) {
                let close = (found - expected).abs() <= 1e-3 * expected.abs().max(1.0);
                assert!(
                    close || found == expected || (found.is_nan() && expected.is_nan()),
                    "{found} is not {expected}"
                );
            }
        }
    }
}

#[test]
fn a_large_first_layer_has_the_same_bits_on_any_number_of_threads() {
    let (input, weights) = (noise([1, 3, 227, 227]), noise([96, 3, 11, 11]));
    let settings = Settings { stride: [4, 4], ..Settings::default() };
    let on = |threads| {
        let engine = Engine::default().with_threads(threads).unwrap();
        conv::conv(&engine, input.view(), weights.view(), None, &settings).unwrap()
    };
    let (output, patches) = (on(1), matrices::im2col(input.view(), &[11, 11], &settings).unwrap());
    assert_eq!((output.shape(), patches.shape()), (&[1, 96, 55, 55][..], &[363, 3025][..]));
    assert!(output == on(2) && output == on(3));
    let last = weights.index_axis(Axis(0), 95).flatten().dot(&patches)
        - output.slice(s![0, 95, .., ..]).flatten();
    assert!(last.iter().all(|difference| difference.abs() < 1e-3));
}

#[test]
fn views_may_have_any_strides() {
    let (engine, settings) = (Engine::default(), padded(Padding::Same));
    let (input, weights) = (noise([2, 3, 9, 12]), noise([3, 4, 2, 3]));
    let (input, weights) =
        (input.slice(s![.., ..;-1, .., ..;2]), weights.view().permuted_axes([1, 0, 3, 2]));
    let (dense_input, dense_weights) = (input.as_standard_layout(), weights.as_standard_layout());
    let plan = Convolution::new(&engine, input.shape(), weights, None, &settings).unwrap();
    let mut turned = Array4::zeros([6, 9, 4, 2]);
    plan.run_into(input, turned.view_mut().reversed_axes()).unwrap();
    let dense =
        Convolution::new(&engine, input.shape(), dense_weights.view(), None, &settings).unwrap();
    assert_eq!(turned.reversed_axes(), dense.run(dense_input.view()).unwrap());
}

#[test]
fn the_sparse_matrix_is_the_convolution_and_its_transpose_the_gradient() {
    let engine = Engine::default();
    assert_eq!(
        SparseMatrix::new(&[4, 4], counting([3, 3]).view(), &Settings::default()).unwrap().shape(),
        [4, 16]
    );
    let busy = Settings {
        stride: [2, 1],
        dilation: [1, 2],
        groups: 2,
        ..flipped(Padding::Explicit([[1, 0], [2, 3]]))
    };
    for (input, weights, settings) in
        [([1, 1, 4, 4], [1, 1, 3, 3], Settings::default()), ([2, 4, 5, 6], [6, 2, 2, 3], busy)]
    {
        let (input, weights) = (counting(input), counting(weights));
        let matrix = SparseMatrix::new(input.shape(), weights.view(), &settings).unwrap();
        let output = conv::conv(&engine, input.view(), weights.view(), None, &settings).unwrap();
        assert_eq!(matrix.multiply(input.view()).unwrap(), output.flatten());
        let (transpose, upstream) = (matrix.transposed().unwrap(), counting(output.raw_dim()));
        let gradient = conv::input_gradient(
            &engine,
            input.shape(),
            weights.view(),
            upstream.view(),
            &settings,
        );
        assert_eq!(transpose.multiply(upstream.view()).unwrap(), gradient.unwrap().flatten());
        assert_eq!(transpose.to_dense().unwrap(), matrix.to_dense().unwrap().t());
    }
}

#[test]
fn toeplitz_and_circulant_matrices() {
    let kernel = array![1., 2., 3.];
    let full = matrices::toeplitz(kernel.view(), 2, &flipped(Padding::Full)).unwrap();
    assert_eq!(full, array![[1., 0.], [2., 1.], [3., 2.], [0., 3.]]);
    let circular = array![[1., 0., 3., 2.], [2., 1., 0., 3.], [3., 2., 1., 0.], [0., 3., 2., 1.]];
    assert_eq!(matrices::circulant(kernel.view(), 4).unwrap(), circular);
    assert_eq!(matrices::circulant(kernel.view(), 2).unwrap(), array![[4., 2.], [2., 4.]]);

    let (kernel, [m, n], [p, q]) = (counting([2, 3]), [3, 4], [2, 3]);
    let entry = |(row, col): (usize, usize)| {
        let tap =
            (row / (n + q - 1)).checked_sub(col / n).zip((row % (n + q - 1)).checked_sub(col % n));
        tap.and_then(|tap| kernel.get(tap).copied()).unwrap_or(0.0)
    };
    let expected = Array2::from_shape_fn([(m + p - 1) * (n + q - 1), m * n], entry);
    assert_eq!(matrices::doubly_blocked_toeplitz(kernel.view(), [m, n]).unwrap(), expected);
}

#[test]
fn col2im_counts_each_element_once_for_each_window() {
    let settings = Settings::default();
    let patches = matrices::im2col(counting([3, 3]).view(), &[2, 2], &settings).unwrap();
    let expected = counting([3, 3]) * array![[1., 2., 1.], [2., 4., 2.], [1., 2., 1.]];
    assert_eq!(
        matrices::col2im(patches.view(), &[3, 3], &[2, 2], &settings).unwrap(),
        expected.into_dyn()
    );
}

#[test]
fn refusals_give_the_shapes_and_the_cause() {
    let plain = Settings::default();
    let cases: [(&[usize], &[usize], Settings, &str); 9] = [
        (&[3, 3], &[5, 2], plain, "the kernel spans 5 elements but the padded input only 3"),
        (&[1, 3, 8, 8], &[4, 2, 3, 3], plain, "has 3 channels but the kernel takes 2"),
        (
            &[1, 4, 8],
            &[3, 2, 3],
            Settings { groups: 2, ..plain },
            "3 channels do not divide into 2 groups",
        ),
        (
            &[8],
            &[3],
            Settings { stride: [0, 0], ..padded(Padding::Same) },
            "the stride must be at least 1",
        ),
        (&[8], &[0], plain, "the kernel size must be at least 1"),
        (&[8, 8], &[3], plain, "the same number of axes"),
        (&[1; 5], &[1; 5], plain, "1 to 4 axes"),
        (
            &[8],
            &[3],
            Settings { dilation: [usize::MAX; 2], ..padded(Padding::Full) },
            "address space",
        ),
        (
            &[8],
            &[3],
            Settings { algorithm: Algorithm::Winograd, ..plain },
            "winograd does not apply",
        ),
    ];
    let zeros = [0.0; 256];
    for (input, kernel, settings, cause) in cases {
        let view = |shape| ArrayView::from_shape(shape, &zeros).unwrap();
        let message = conv::conv(&Engine::default(), view(input), view(kernel), None, &settings)
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(&format!("input {input:?} and kernel {kernel:?}"))
                && message.contains(cause),
            "{message}"
        );
    }
    let one = Array1::ones(1);
    let message = conv::conv(&Engine::default(), one.view(), one.view(), Some(&[1., 2.]), &plain)
        .unwrap_err();
    assert_eq!(message.to_string(), "the bias has 2 values but the output has 1 channels");
}
