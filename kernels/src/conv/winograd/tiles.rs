//! The 2-D transforms of a rectangle of tiles, with a channel in each lane.

use crate::Activation;
use crate::conv::view::{Dims, View};
use crate::simd::{Simd, Vector};
use crate::winograd::{MAX_SIDE, MAX_TILE, Winograd};

/// Turns a patch, `[row][column][lane]` with a margin of 2, into `[tile][point][lane]`.
#[inline(never)]
pub(super) fn transform_inputs<S: Simd>(
    simd: S,
    tile: usize,
    tiles: [usize; 2],
    patch: &[f32],
    factors: &mut [f32],
) {
    simd.enter(
        #[inline(always)]
        move || match tile {
            2 => inputs::<S, 2>(simd, tiles, patch, factors),
            _ => inputs::<S, 4>(simd, tiles, patch, factors),
        },
    );
}

#[inline(always)]
fn inputs<S: Simd, const M: usize>(
    simd: S,
    [down, across]: [usize; 2],
    patch: &[f32],
    factors: &mut [f32],
) {
    let (transform, side, pitch) = (Winograd::<S, M>(simd), M + 2, (across * M + 2) * S::LANES);
    let patch = patch[..(down * M + 2) * pitch].as_ptr();
    let mut target = factors[..down * across * side * side * S::LANES].as_mut_ptr();
    // SAFETY: both slices were just cut to the tiles.
    unsafe {
        for band in 0..down {
            let mut source = patch.add(band * M * pitch);
            // Neighbouring tiles share two columns, which are transformed once.
            let mut columns = [[simd.zero(); MAX_SIDE]; MAX_SIDE];
            macro_rules! next_column {
                () => {{
                    let mut values = [simd.zero(); MAX_SIDE];
                    for row in 0..M + 2 {
                        values[row] = simd.load(source.add(row * pitch));
                    }
                    source = source.add(S::LANES);
                    transform.input(values)
                }};
            }
            columns[M] = next_column!();
            columns[M + 1] = next_column!();
            for _ in 0..across {
                (columns[0], columns[1]) = (columns[M], columns[M + 1]);
                for col in 2..M + 2 {
                    columns[col] = next_column!();
                }
                for row in 0..M + 2 {
                    let mut values = [simd.zero(); MAX_SIDE];
                    for col in 0..M + 2 {
                        values[col] = columns[col][row];
                    }
                    let values = transform.input(values);
                    for col in 0..M + 2 {
                        values[col].store(target.add((row * side + col) * S::LANES));
                    }
                }
                target = target.add(side * side * S::LANES);
            }
        }
    }
}

/// Turns `[tile][point][lane]` into a box of at most a vector of channels, adds the bias if there
/// is one and applies the activation's clamp. Returns whether every sum was finite; one that was
/// not becomes NaN, which no activation hides.
///
/// # Safety
/// The box, whose channels adjoin, must be writable and used by nothing else.
#[inline(never)]
pub(super) unsafe fn transform_outputs<S: Simd>(
    simd: S,
    tile: usize,
    products: &[f32],
    ending: (&[f32], Activation),
    target: View,
    dims: Dims,
) -> bool {
    simd.enter(
        #[inline(always)]
        // SAFETY: the caller vouches for the box.
        move || unsafe {
            match tile {
                2 => outputs::<S, 2>(simd, products, ending, target, dims),
                _ => outputs::<S, 4>(simd, products, ending, target, dims),
            }
        },
    )
}

#[inline(always)]
unsafe fn outputs<S: Simd, const M: usize>(
    simd: S,
    products: &[f32],
    (bias, activation): (&[f32], Activation),
    target: View,
    [channels, rows, cols]: Dims,
) -> bool {
    let (transform, side) = (Winograd::<S, M>(simd), M + 2);
    let mut source =
        products[..rows.div_ceil(M) * cols.div_ceil(M) * side * side * S::LANES].as_ptr();
    let (bias, clamp, zero) = (simd.read(bias), activation.clamp(simd), simd.zero());
    let clamps = activation != activation.after_clamp();
    let mut any_nan = zero.is_nan();
    // SAFETY: the products were just cut to the tiles, and stores stay in the caller's box.
    unsafe {
        for top in (0..rows).step_by(M) {
            for left in (0..cols).step_by(M) {
                let mut columns = [[zero; MAX_TILE]; MAX_SIDE];
                for col in 0..M + 2 {
                    let mut values = [zero; MAX_SIDE];
                    for row in 0..M + 2 {
                        values[row] = simd.load(source.add((row * side + col) * S::LANES));
                    }
                    columns[col] = transform.output(values);
                }
                source = source.add(side * side * S::LANES);
                for row in 0..M {
                    if top + row >= rows {
                        break;
                    }
                    let mut values = [zero; MAX_SIDE];
                    for col in 0..M + 2 {
                        values[col] = columns[col][row];
                    }
                    let mut values = transform.output(values);
                    for col in 0..M {
                        // Zero times a finite sum leaves the bias as it is.
                        values[col] = values[col] + values[col].mul_add(zero, bias);
                    }
                    let total = (1..M).fold(
                        values[0],
                        #[inline(always)]
                        |total, col| total + values[col],
                    );
                    any_nan = S::Vector::either(any_nan, total.is_nan());
                    for col in 0..M {
                        let value = if clamps { clamp.apply(values[col]) } else { values[col] };
                        match target.at([0, top + row, left + col]) {
                            _ if left + col >= cols => {}
                            target if channels == S::LANES => value.store(target),
                            target => value.store_first(target, channels),
                        }
                    }
                }
            }
        }
    }
    !S::Vector::any(any_nan)
}
