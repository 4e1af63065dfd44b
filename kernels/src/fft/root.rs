//! The outermost pass, which reads the caller's input or writes the caller's output, so that
//! padding, folding into complex numbers and cropping cost no pass of their own.

use super::butterfly::{merge, split};
use super::twiddles::broadcast;
use super::{Complex, Padded};
use crate::simd::{MAX_LANES, Simd, Vector};
use core::ops::Range;

/// Some columns of the root's butterflies.
pub(super) struct Root {
    pub(super) radix: usize,
    /// Complex vectors in each of the `radix` residues.
    pub(super) stride: usize,
    pub(super) columns: Range<usize>,
    pub(super) twiddles: *const f32,
    pub(super) data: *mut f32,
}

/// Where the coefficients `skip..skip + len` go. `skip` is a whole number of vectors.
#[derive(Clone, Copy)]
pub(super) struct Crop {
    pub(super) skip: usize,
    pub(super) target: *mut f32,
    pub(super) len: usize,
}

macro_rules! with_radix {
    ($root:ident.$method:ident($($argument:expr),+)) => {
        match $root.radix {
            3 => $root.$method::<S, 3>($($argument),+),
            4 => $root.$method::<S, 4>($($argument),+),
            5 => $root.$method::<S, 5>($($argument),+),
            _ => $root.$method::<S, 8>($($argument),+),
        }
    };
}

impl Root {
    /// # Safety
    /// The fields must describe a transform for `S`, whose columns nothing else uses.
    #[inline(always)]
    pub(super) unsafe fn split<S: Simd>(self, simd: S, input: Padded<'_>) {
        // SAFETY: passed on from the caller.
        unsafe { with_radix!(self.split_by(simd, input)) }
    }

    /// Returns whether all that it wrote is finite.
    ///
    /// # Safety
    /// As for [`split`](Self::split), and these columns of the crop must be writable.
    #[inline(always)]
    pub(super) unsafe fn merge<S: Simd>(self, simd: S, crop: Crop) -> bool {
        // SAFETY: passed on from the caller.
        unsafe { with_radix!(self.merge_by(simd, crop)) }
    }

    #[inline(always)]
    unsafe fn split_by<S: Simd, const RADIX: usize>(self, simd: S, input: Padded<'_>) {
        let Self { stride, columns, twiddles, data, .. } = self;
        let Padded { zeros, values: source } = input;
        // The vectors that hold the ends of the values are padded here, out of the loop.
        let end = zeros + source.len();
        let (head_at, tail_at) = (zeros - zeros % S::LANES, end - end % S::LANES);
        let [mut head, mut tail, zero] = [[0.0; MAX_LANES]; 3];
        for (edge, at) in [(&mut head, head_at), (&mut tail, tail_at)] {
            let lanes = zeros.saturating_sub(at)..(end - at).min(S::LANES);
            let start = source.as_ptr().wrapping_add(at).wrapping_sub(zeros);
            // SAFETY: the lanes are those within `zeros..end`.
            *edge = unsafe { simd.load_lanes(start, lanes) }.to_array();
        }
        let whole = (source.len() + 1).saturating_sub(S::LANES);
        let load = {
            #[inline(always)]
            |at: usize| {
                let address = match at.wrapping_sub(zeros) {
                    index if index < whole => source.as_ptr().wrapping_add(index),
                    _ if at > tail_at || at < head_at => zero.as_ptr(),
                    _ if at == head_at => head.as_ptr(),
                    _ => tail.as_ptr(),
                };
                // SAFETY: each choice holds a whole vector.
                unsafe { simd.load(address) }
            }
        };
        let mut values = [Complex::splat(simd, [0.0; 2]); RADIX];
        // SAFETY: the caller vouches for the node and the columns.
        unsafe {
            let twiddles = broadcast(simd, twiddles);
            for column in columns {
                for chunk in 0..RADIX {
                    let at = (chunk * stride + column) * S::LANES;
                    let im = load(at + RADIX * stride * S::LANES);
                    values[chunk] = Complex { re: load(at), im };
                }
                split(simd, &mut values, &twiddles);
                for chunk in 0..RADIX {
                    values[chunk].store(data, chunk * stride + column);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn merge_by<S: Simd, const RADIX: usize>(self, simd: S, crop: Crop) -> bool {
        let Self { stride, columns, twiddles, data, .. } = self;
        let whole = crop.len - crop.len % S::LANES;
        let mut tail = [0.0; MAX_LANES];
        // Zero times a value is NaN exactly when the value is not finite.
        let mut probes = [simd.zero(); 2];
        let mut values = [Complex::splat(simd, [0.0; 2]); RADIX];
        // SAFETY: the caller vouches for the node, the columns and the crop.
        unsafe {
            let twiddles = broadcast(simd, twiddles);
            let mut store = {
                #[inline(always)]
                |value: S::Vector, at: usize, probe: &mut S::Vector| {
                    let index = at.wrapping_sub(crop.skip);
                    if index < crop.len {
                        *probe = value.mul_add(simd.zero(), *probe);
                        let inside = crop.target.add(index);
                        value.store(if index < whole { inside } else { tail.as_mut_ptr() });
                    }
                }
            };
            for column in columns.clone() {
                for chunk in 0..RADIX {
                    values[chunk] = Complex::load(simd, data, chunk * stride + column);
                }
                merge(simd, &mut values, &twiddles);
                for chunk in 0..RADIX {
                    let at = (chunk * stride + column) * S::LANES;
                    store(values[chunk].re, at, &mut probes[0]);
                    store(values[chunk].im, at + RADIX * stride * S::LANES, &mut probes[1]);
                }
            }
            if whole < crop.len && columns.contains(&((crop.skip + whole) / S::LANES % stride)) {
                simd.read(&tail).store_first(crop.target.add(whole), crop.len - whole);
            }
        }
        !S::Vector::any((probes[0] + probes[1]).is_nan())
    }
}
