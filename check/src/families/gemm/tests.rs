use super::*;
use crate::assert_shape;

fn plain(sides: [usize; 3], storage: [Storage; 3]) -> Product {
    let activation = Activation::Identity;
    Product { sides, storage, alpha: 1.0, beta: 0.0, bias: NoBias, activation }
}

fn fused(sides: [usize; 3], storage: [Storage; 3]) -> Product {
    let bias = if sides[0].is_multiple_of(2) { PerRow } else { PerColumn };
    Product { sides, storage, alpha: -0.5, beta: 2.0, bias, activation: Activation::Relu }
}

#[test]
fn every_edge_of_every_tile() {
    for m in 1..=17 {
        for n in 1..=66 {
            assert_shape(plain([m, n, 3], [Rows; 3]));
            assert_shape(fused([m, n, 1 + (m + n) % 7], [Rows; 3]));
        }
    }
}

#[test]
fn every_edge_of_a_transposed_or_packed_factor() {
    for side in 1..=35 {
        for storage in [[Rows, Columns, Rows], [Columns, Rows, Columns], [Packed, Packed, Rows]] {
            assert_shape(fused([5, side, 36 - side], storage));
            assert_shape(fused([side, 1 + side % 7, 64 + side], storage));
        }
    }
}

#[test]
fn every_route_across_its_blocks() {
    let shapes = [[1, 1100, 260], [70, 1, 2100], [19, 7, 515], [14, 530, 513], [1040, 9, 40]];
    // The last two are large enough to prefetch A, and to pack B along its rows.
    for sides in shapes.into_iter().chain([[140, 70, 500], [26, 1100, 480]]) {
        for storage in [[Rows; 3], [Columns, Columns, Rows], [Rows, Packed, Columns]] {
            assert_shape(fused(sides, storage));
        }
    }
}

#[test]
fn one_row_reads_nothing_past_its_buffers() {
    assert_shape(plain([1, 3, 5], [Rows; 3]));
}
