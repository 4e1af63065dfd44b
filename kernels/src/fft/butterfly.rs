//! Butterflies in registers.
//!
//! A polynomial `a + b z^n` modulo `z^2n - w^2` *splits* into `a + wb` modulo `z^n - w` and
//! `a - wb` modulo `z^n + w`. *Merging* undoes that, but for a factor of 2. At each level the
//! twiddle `w` of an odd group is `i` times its even neighbour's, so only even groups have one:
//!
//! ```text
//! level     0   1     2         3
//! twiddle   0   1 1   2 2 3 3   4 4 5 5 6 6 7 7
//! ```

use super::Complex;
use crate::simd::Simd;
use core::ops::Range;

pub(super) type Lanes<S> = Complex<<S as Simd>::Vector>;

#[inline(always)]
pub(super) const fn twiddle_index(level: u32, group: usize) -> usize {
    ((1 << level) + group) / 2
}

/// Splits `groups` of the `2^level` groups that `values` holds.
#[inline(always)]
pub(super) fn split_level<S: Simd>(
    simd: S,
    values: &mut [Lanes<S>],
    level: u32,
    groups: Range<usize>,
    twiddle: &impl Fn(u32, usize) -> Lanes<S>,
) {
    let half = values.len() >> (level + 1);
    for pair in groups.start * half..groups.end * half {
        let group = pair / half;
        let (low, high) = (pair + group * half, pair + group * half + half);
        let b = if group % 2 == 1 { values[high].times_i() } else { values[high] };
        let sum = b.mul_add(twiddle(level, twiddle_index(level, group)), values[low]);
        // a - wb = 2a - (a + wb) takes two operations in place of four.
        values[high] = values[low].scale_add(simd.splat(2.0), Complex { re: -sum.re, im: -sum.im });
        values[low] = sum;
    }
}

/// The inverse of [`split_level`], times 2.
#[inline(always)]
pub(super) fn merge_level<S: Simd>(
    values: &mut [Lanes<S>],
    level: u32,
    groups: Range<usize>,
    twiddle: &impl Fn(u32, usize) -> Lanes<S>,
) {
    let half = values.len() >> (level + 1);
    for pair in groups.start * half..groups.end * half {
        let group = pair / half;
        let (low, high) = (pair + group * half, pair + group * half + half);
        let (a, b) = (values[low], values[high]);
        let difference =
            if group % 2 == 1 { Complex { re: a.im - b.im, im: b.re - a.re } } else { a - b };
        values[low] = a + b;
        values[high] = difference.times_conj(twiddle(level, twiddle_index(level, group)));
    }
}

/// Splits a polynomial of `RADIX` chunks (3, 4, 5 or 8) into `RADIX` residues.
#[inline(always)]
pub(super) fn split<S: Simd, const RADIX: usize>(
    simd: S,
    values: &mut [Lanes<S>; RADIX],
    twiddles: &[Lanes<S>; 4],
) {
    if const { RADIX % 2 == 1 } {
        for chunk in 1..RADIX {
            values[chunk] = values[chunk].times(twiddles[chunk - 1]);
        }
        odd_dft(simd, values, 1.0);
    } else {
        let twiddle = |_, index: usize| twiddles[index];
        split_level(simd, values, 0, 0..1, &twiddle);
        split_level(simd, values, 1, 0..2, &twiddle);
        if const { RADIX == 8 } {
            split_level(simd, values, 2, 0..4, &twiddle);
        }
    }
}

/// The inverse of [`split`], times `RADIX`.
#[inline(always)]
pub(super) fn merge<S: Simd, const RADIX: usize>(
    simd: S,
    values: &mut [Lanes<S>; RADIX],
    twiddles: &[Lanes<S>; 4],
) {
    if const { RADIX % 2 == 1 } {
        odd_dft(simd, values, -1.0);
        for chunk in 1..RADIX {
            values[chunk] = values[chunk].times_conj(twiddles[chunk - 1]);
        }
    } else {
        let twiddle = |_, index: usize| twiddles[index];
        if const { RADIX == 8 } {
            merge_level::<S>(values, 2, 0..4, &twiddle);
        }
        merge_level::<S>(values, 1, 0..2, &twiddle);
        merge_level::<S>(values, 0, 0..1, &twiddle);
    }
}

/// The 3- or 5-point DFT with the exponent's `sign`. Outputs `k` and `-k` share their products.
#[inline(always)]
fn odd_dft<S: Simd, const RADIX: usize>(simd: S, values: &mut [Lanes<S>; RADIX], sign: f32) {
    // The cosine and sine of each multiple of a third, and of a fifth, of a turn.
    const THIRDS: [[f32; 2]; 3] = [[1.0, 0.0], [-0.5, 0.866_025_4], [-0.5, -0.866_025_4]];
    const FIFTHS: [[f32; 2]; 5] = [
        [1.0, 0.0],
        [0.309_017, 0.951_056_54],
        [-0.809_017, 0.587_785_24],
        [-0.809_017, -0.587_785_24],
        [0.309_017, -0.951_056_54],
    ];
    let roots: &[[f32; 2]] = if RADIX == 3 { &THIRDS } else { &FIFTHS };
    let input = *values;
    for k in 1..RADIX.div_ceil(2) {
        values[0] = values[0] + (input[k] + input[RADIX - k]);
        let (mut even, mut odd) = (input[0], input[0]);
        for j in 1..RADIX.div_ceil(2) {
            let [cos, sin] = roots[j * k % RADIX];
            let (difference, sin) = (input[j] - input[RADIX - j], simd.splat(sign * sin));
            even = (input[j] + input[RADIX - j]).scale_add(simd.splat(cos), even);
            odd = if j == 1 { difference.scaled(sin) } else { difference.scale_add(sin, odd) };
        }
        (values[k], values[RADIX - k]) = (even + odd.times_i(), even - odd.times_i());
    }
}
