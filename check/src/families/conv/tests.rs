//! Shapes at the edges of tiles and blocks, which random cases would seldom draw.

use super::*;
use crate::assert_shape;
use convlane_kernels::Backend;

fn padded(input: usize, kernel: usize) -> Axis {
    Axis { padding: [kernel / 2; 2], ..Axis::new(input, kernel) }
}

fn check(
    algorithm: Algorithm,
    pass: Pass,
    [batch, in_channels, out_channels, groups]: [usize; 4],
    [rows, cols]: [Axis; 2],
) {
    let shape = ConvShape { batch, in_channels, out_channels, groups, rows, cols };
    for layout in [Nchw, Nhwc] {
        let activation = Activation::Relu;
        assert_shape(Convolve {
            shape,
            pass,
            algorithm,
            layout,
            flip: false,
            bias: true,
            activation,
            single_use: false,
        });
    }
}

#[test]
fn every_width_of_a_plane() {
    for (width, pass) in (1..=70).flat_map(|width| [(width, Forward), (width, Weights)]) {
        check(Direct, pass, [1, 2, 2, 2], [padded(1 + width % 9, 1 + width % 5), padded(width, 3)]);
    }
}

#[test]
fn every_count_of_channels_and_of_pixels_in_a_strip() {
    for count in 1..=70 {
        for algorithm in [Direct, Winograd2, Winograd4] {
            check(
                algorithm,
                Forward,
                [1, 1 + count % 18, count, 1],
                [padded(1 + count % 3, 3), padded(1 + count % 13, 3)],
            );
        }
    }
}

#[test]
fn several_blocks_and_threads() {
    for (algorithm, pass) in
        [(Auto, Forward), (Direct, Forward), (Auto, Backward), (Direct, Weights), (Im2col, Weights)]
    {
        check(algorithm, pass, [2, 17, 20, 1], [padded(33, 3), padded(35, 3)]);
    }
    check(Auto, Forward, [1, 1, 1, 1], [Axis::UNIT, Axis::new(9000, 300)]);
    check(Direct, Forward, [1, 1, 1, 1], [padded(9, 3), padded(8300, 3)]);
    check(Auto, Forward, [1, 70, 130, 1], [padded(7, 3), padded(7, 3)]);
}

#[test]
fn auto_repairs_what_each_transform_spoils() {
    for (transform, [batch, channels], [rows, cols]) in [
        (Winograd4, [1, 32], [padded(12, 3); 2]),
        (Winograd5, [16, 8], [padded(8, 5); 2]),
        (Fft, [1, 2], [Axis::UNIT, padded(2000, 401)]),
    ] {
        let (in_channels, out_channels) = (channels, channels);
        let shape = ConvShape { batch, in_channels, out_channels, groups: 1, rows, cols };
        let plan = Conv::new(Backend::Portable, shape, Options::default()).unwrap();
        assert_eq!(plan.algorithm(), transform);
        check(Auto, Forward, [batch, channels, channels, 1], [rows, cols]);
    }
}

#[test]
fn pointwise_layers_at_every_edge_of_a_tile() {
    for count in 1..=70 {
        let axes = [Axis::UNIT, Axis::new(if count == 70 { 4000 } else { 15 + count }, 1)];
        check(Direct, Forward, [2, 2 * (20 + count % 7), 2 * (2 + count % 29), 2], axes);
    }
}

#[test]
fn batches_of_small_images() {
    for (batch, algorithm) in
        [3, 16, 35].into_iter().flat_map(|n| [(n, Direct), (n, Auto), (n, Winograd5)])
    {
        check(algorithm, Forward, [batch, 6, 10, 2], [padded(5, 5), Axis::new(9, 4)]);
    }
}

#[test]
fn deep_layers_on_few_tiles() {
    for (side, channels) in [(4, 160), (7, 135), (9, 150), (15, 130)] {
        check(
            Winograd4,
            Forward,
            [1, channels, 300 - channels, 1],
            [padded(side, 3), padded(8, 3)],
        );
    }
}

#[test]
fn every_width_of_a_three_by_three_plane() {
    for (width, padding) in (3..=70).flat_map(|width| [0, 1, 3].map(|zeros| (width, [zeros; 2]))) {
        let axes = [3 + width % 11, width].map(|side| Axis { padding, ..Axis::new(side, 3) });
        check(Direct, Forward, [1, 2, 2, 2], axes);
    }
}

#[test]
fn a_sum_that_drops_one_term_is_outside_every_bound() {
    let uniform = |len: usize, seed: f32| -> Vec<f32> {
        (0..len).map(|at| (libm::sinf(at as f32 + seed) * 1e4) % 1.0).collect()
    };
    for (channels, algorithm) in [1, 16, 256]
        .into_iter()
        .flat_map(|channels| Algorithm::CONCRETE.map(|algorithm| (channels, algorithm)))
    {
        let [rows, cols] = [padded(6, 3); 2];
        let shape =
            ConvShape { batch: 1, in_channels: channels, out_channels: 1, groups: 1, rows, cols };
        let (layout, activation) = (Nchw, Activation::Identity);
        let case = Convolve {
            shape,
            pass: Forward,
            algorithm,
            layout,
            flip: false,
            bias: false,
            activation,
            single_use: false,
        };
        let (input, mut weights) = (uniform(shape.input_len(), 0.5), uniform(9 * channels, 0.25));
        // A weight of the mean size, whose products are one term of each sum.
        weights[4] = 0.5;
        let sums = oracle::sums(weights.len() + 2, [&input, &weights, &[]], |all| case.loops(all));
        let error = case.transform_errors(algorithm, &input, &weights, 1)[0];
        let passes = |term: f32| {
            let outputs =
                sums.iter().zip(&input).map(|(sum, x)| (sum, sum.value as f32 - term * x));
            outputs.filter(|(sum, found)| sum.loosen(error).accepts(*found)).count()
        };
        assert_eq!(passes(0.0), sums.len());
        assert!(passes(0.5) < sums.len() / 2, "{algorithm} on {channels} channels");
    }
}
