//! Shapes at the edges of tiles and blocks, which random cases would seldom draw.

use super::*;
use crate::assert_shape;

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
