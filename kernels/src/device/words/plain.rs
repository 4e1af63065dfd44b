//! One multiplication at a time, for any processor.

#[inline(always)]
fn add_product(sum: &mut i32, input: impl Into<i32>, weight: i8) {
    *sum = sum.wrapping_add(input.into().wrapping_mul(weight.into()));
}

#[inline(always)]
pub unsafe fn copy(source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller vouches for both.
    unsafe { target.copy_from_nonoverlapping(source, len) }
}

#[inline(always)]
pub unsafe fn widen(bytes: *const i8, staged: *mut i32, steps: usize) {
    for step in 0..steps {
        // SAFETY: the caller vouches for the steps.
        unsafe {
            let [a, b, c, d] = bytes.cast::<[i8; 4]>().add(step).read().map(i16::from);
            *staged.add(4 * step).cast() = [a, c];
            *staged.add(4 * step + 2).cast() = [b, d];
        }
    }
}

#[inline(always)]
pub unsafe fn two_by_two(
    mut sums: [i32; 4],
    staged: *const i32,
    weights: *const i32,
    steps: usize,
) -> [i32; 4] {
    for step in 0..steps {
        // SAFETY: the caller vouches for the steps.
        let (inputs, weights) = unsafe {
            (&*staged.cast::<[[i16; 2]; 4]>().add(step), &*weights.cast::<[[i8; 4]; 2]>().add(step))
        };
        for term in 0..4 {
            for at in 0..4 {
                add_product(
                    &mut sums[at],
                    inputs[term % 2 * 2 + at / 2][term / 2],
                    weights[at % 2][term],
                );
            }
        }
    }
    sums
}

#[inline(always)]
pub unsafe fn one_by_four(
    mut sums: [i32; 4],
    bytes: *const i8,
    weights: *const i32,
    steps: usize,
) -> [i32; 4] {
    for step in 0..steps {
        // SAFETY: the caller vouches for the steps.
        let (inputs, weights) = unsafe {
            (&*bytes.cast::<[i8; 4]>().add(step), &*weights.cast::<[[i8; 4]; 4]>().add(step))
        };
        for term in 0..4 {
            for channel in 0..4 {
                add_product(&mut sums[channel], inputs[term], weights[channel][term]);
            }
        }
    }
    sums
}

#[inline(always)]
pub unsafe fn depthwise(
    bytes: *const i8,
    panels: *const i32,
    [count, taps, stride]: [usize; 3],
    sums: *mut i32,
) {
    for at in 0..count {
        // SAFETY: the caller vouches for the panels, their taps and their sums.
        unsafe {
            let panel = panels.add(at * (4 + taps));
            let mut totals: [i32; 4] = *panel.cast();
            for tap in 0..taps {
                let inputs = &*bytes.add(tap * stride + 4 * at).cast::<[i8; 4]>();
                let weights = &*panel.add(3 + taps - tap).cast::<[i8; 4]>();
                for channel in 0..4 {
                    add_product(&mut totals[channel], inputs[channel], weights[channel]);
                }
            }
            *sums.add(4 * at).cast() = totals;
        }
    }
}

/// Rounds the upper half of each product, which is nudged by its sign, and saturates it.
#[inline(always)]
pub unsafe fn requantize(
    sums: &[i32],
    (mantissas, shifts): (&[i32], &[i8]),
    nudges: [i32; 2],
    zero_point: i8,
    bytes: &mut [i8],
) {
    for ((byte, &sum), (&mantissa, &shift)) in
        bytes.iter_mut().zip(sums).zip(mantissas.iter().zip(shifts))
    {
        let nudge = if sum < 0 { nudges[1] } else { nudges[0] };
        let upper = ((i64::from(sum) * i64::from(mantissa) + i64::from(nudge)) >> 32) as i32;
        let halves = upper.wrapping_shr(shift as u32) + 1 + 2 * i32::from(zero_point);
        *byte = (halves >> 1).clamp(-128, 127) as i8;
    }
}
