//! Sums that other libraries have got wrong, and shapes at the edges of tiles and bands.

use super::*;
use crate::assert_shape;
use alloc::vec;
use alloc::vec::Vec;
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::int8::{Conv, Weights};
use convlane_kernels::{Backend, Serial};

const PLAIN: Output = Output { zero_point: 0, range: [i8::MIN, i8::MAX] };

/// On each backend, the sums and bytes of one channel of unsigned inputs.
fn each_result(
    (input, zero_point): (&[u8], u8),
    (values, bias): (&[i8], i32),
    padding: usize,
    multiplier: Multiplier,
) -> impl Iterator<Item = (Vec<i32>, Vec<i8>)> {
    let cols = Axis { padding: [padding; 2], ..Axis::new(input.len(), values.len()) };
    let shape =
        ConvShape { batch: 1, in_channels: 1, out_channels: 1, groups: 1, rows: Axis::UNIT, cols };
    let signed = |byte: u8| (byte ^ 0x80) as i8;
    let input: Vec<i8> = input.iter().copied().map(signed).collect();
    Backend::available().map(move |backend| {
        let plan = Conv::new(backend, shape, Once, PLAIN).unwrap();
        let (mut packed, mut scratch) =
            (vec![0; plan.packed_len()], vec![0.0; plan.scratch_len(1)]);
        let (bias, multipliers) = (Some(&[bias][..]), &[multiplier]);
        plan.pack(
            Weights { values, bias, multipliers, input_zero_point: signed(zero_point) },
            &mut packed,
        )
        .unwrap();
        let (mut sums, mut bytes) = (vec![0; cols.output()], vec![0; cols.output()]);
        plan.sums(&input, &packed, &mut sums, &mut scratch, &Serial).unwrap();
        plan.run(&input, &packed, &mut bytes, &mut scratch, &Serial).unwrap();
        (sums, bytes)
    })
}

#[test]
fn products_do_not_saturate_at_sixteen_bits() {
    for (weights, sum) in [([120, 110], 56400), ([-128, -128], -62720)] {
        let results =
            each_result((&[250, 240], 0), (&weights, 0), 0, Multiplier::of(0.001).unwrap());
        results.for_each(|(sums, _)| assert_eq!(sums, [sum]));
    }
}

#[test]
fn a_large_sum_keeps_its_sign() {
    let multiplier = Multiplier::new(1_717_986_918, 0).unwrap();
    assert_eq!(multiplier.apply(1_500_000_000, Once), 1_200_000_000);
    each_result((&[0], 0), (&[1], 1_500_000_000), 0, multiplier)
        .for_each(|(_, bytes)| assert_eq!(bytes, [127]));
}

#[test]
fn padding_is_the_zero_point() {
    let results =
        each_result((&[103, 98, 110], 100), (&[1, 2, 3], 0), 1, Multiplier::of(0.1).unwrap());
    results.for_each(|(sums, _)| assert_eq!(sums, [0, 29, 18]));
}

#[test]
fn a_dense_layer_rounds_ties_away_from_zero() {
    for (sum, factor) in [(-6, 0.25), (-12, 0.125)] {
        let results = each_result((&[0], 0), (&[1], sum), 0, Multiplier::of(factor).unwrap());
        results.for_each(|(_, bytes)| assert_eq!(bytes, [-2]));
    }
}

fn check([batch, in_channels, out_channels, groups]: [usize; 4], sides: [usize; 2], kernel: usize) {
    let [rows, cols] =
        sides.map(|side| Axis { padding: [kernel / 2; 2], ..Axis::new(side, kernel) });
    let shape = ConvShape { batch, in_channels, out_channels, groups, rows, cols };
    let output =
        Output { zero_point: -5, range: [if out_channels % 3 == 0 { -5 } else { -128 }, 120] };
    assert_shape(Convolve {
        shape,
        zero_point: 7,
        output,
        rounding: Twice,
        gain: 0,
        bias_bits: 12,
    });
}

#[test]
fn every_count_of_channels_and_of_pixels() {
    for count in (1..=70).chain([112, 128]) {
        for pixels in [1 + count % 19, 16] {
            check([1, 1 + count % 9, count, 1], [1, pixels], 1 + count % 2 * 2);
            check([1, count, count, count], [2, pixels], 3);
        }
    }
}

#[test]
fn several_bands_and_threads() {
    check([2, 40, 2, 1], [45, 60], 3);
    check([400, 256, 250, 1], [1, 1], 1);
}
