//! The vector trait that every kernel is written against, and the dispatch to its backends.
//!
//! A backend is a zero-sized token ([`Simd`]) and its [`Vector`]. Only detection makes a token
//! and only a token makes a vector, so holding either proves that the instructions exist.
//!
//! Everything generic over a token must be `#[inline(always)]`, closures included, up to the
//! nearest [`Simd::enter`]: that is the function compiled with the backend's CPU features.

use core::ops::{Add, Div, Mul, Neg, Range, Sub};

/// Implements a binary operator of a vector newtype by an intrinsic.
#[cfg(any(all(target_arch = "x86_64", target_feature = "sse2"), target_feature = "neon"))]
macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),+) => {$(
        impl core::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the vector exists, so its instructions do.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )+};
}

/// Defines methods that are one expression each.
macro_rules! inline_methods {
    ($(fn $name:ident($($parameters:tt)*) -> $output:ty = $body:expr;)+) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $output {
            $body
        }
    )+};
}

/// Defines methods that are one expression of intrinsics without memory access.
#[cfg(any(all(target_arch = "x86_64", target_feature = "sse2"), target_feature = "neon"))]
macro_rules! register_methods {
    ($(fn $name:ident($($parameters:tt)*) -> $output:ty = $body:expr;)+) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $output {
            // SAFETY: the token or vector exists, so its instructions do.
            unsafe { $body }
        }
    )+};
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) mod avx2;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) mod avx512;
pub(crate) mod detect;
pub(crate) mod math;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub(crate) mod neon;
#[cfg(portable_vectors)]
pub(crate) mod portable;
pub(crate) mod scalar;

/// The widest token that needs no detection.
#[cfg(portable_vectors)]
pub(crate) use portable::Portable as Baseline;
#[cfg(not(portable_vectors))]
pub(crate) use scalar::Scalar as Baseline;

/// Evaluates `$body` with `$simd` bound to the token of `$backend`, and wraps the result in `Ok`;
/// gives `Err(Unavailable)` if this CPU lacks the backend. `Backend::Loops` runs the `loops`
/// expression if there is one, and otherwise the body on one lane.
///
/// `@outside` binds the token without entering it, for a body that only picks a kernel to enter.
macro_rules! dispatch {
    ($backend:expr, $simd:ident => $body:expr $(, loops => $loops:expr)? $(,)?) => {
        dispatch!(
            @outside $backend,
            $simd => $crate::simd::Simd::enter($simd, #[inline(always)] || $body)
            $(, loops => $loops)?
        )
    };
    (@outside $backend:expr, $simd:ident => $body:expr $(, loops => $loops:expr)?) => {{
        use $crate::{Backend, simd};
        #[allow(unreachable_patterns, reason = "the loops may have an arm of their own")]
        match $backend {
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Backend::Avx512 => dispatch!(@with simd::avx512::Avx512::detect(), $simd, $body),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Backend::Avx2 => dispatch!(@with simd::avx2::Avx2::detect(), $simd, $body),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Backend::Neon => dispatch!(@with Ok(simd::neon::Neon), $simd, $body),
            #[cfg(portable_vectors)]
            Backend::Portable => dispatch!(@with Ok(simd::portable::Portable), $simd, $body),
            #[cfg(feature = "portable16")]
            Backend::Portable16 => dispatch!(@with Ok(simd::portable::Portable16), $simd, $body),
            $(Backend::Loops => Ok($loops),)?
            Backend::Scalar | Backend::Loops => {
                dispatch!(@with Ok(simd::scalar::Scalar), $simd, $body)
            }
            foreign => Err($crate::Error::Unavailable(foreign)),
        }
    }};
    (@with $token:expr, $simd:ident, $body:expr) => {
        match $token {
            Ok($simd) => Ok($body),
            Err(error) => $crate::Result::Err(error),
        }
    };
}

#[macro_use]
pub(crate) mod integer;
#[cfg(test)]
mod tests;

/// The most lanes that any backend has.
pub(crate) const MAX_LANES: usize = 16;

/// A token for one instruction set: the source of its vectors.
///
/// Pointers need only the alignment of their element. A load or store is safe when the lanes
/// that it names are in bounds; the other lanes' addresses are never touched.
pub(crate) trait Simd: Copy + Send + Sync + 'static {
    type Vector: Vector;
    /// The token for short rows: one with half the lanes if this one implies it, or else itself.
    type Narrow: Simd;

    /// The backend whose [`Target`](crate::Target) describes this token.
    const BACKEND: crate::Backend;
    const LANES: usize = Self::BACKEND.target().lanes;
    const REGISTERS: usize = Self::BACKEND.target().registers;

    /// Calls `kernel` in a function of its own that is compiled with this backend's features.
    /// Nesting it keeps a micro-kernel's register allocation apart from its driver's.
    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel.with_baseline()
    }

    fn narrow(self) -> Self::Narrow;

    fn splat(self, value: f32) -> Self::Vector;

    #[inline(always)]
    fn zero(self) -> Self::Vector {
        self.splat(0.0)
    }

    unsafe fn load(self, source: *const f32) -> Self::Vector;

    /// Loads `source[lane]` into each of `lanes`, which must lie within `0..LANES`, and 0 into
    /// the rest. `source` itself may be out of bounds.
    #[inline(always)]
    unsafe fn load_lanes(self, source: *const f32, lanes: Range<usize>) -> Self::Vector {
        let mut values = [0.0; MAX_LANES];
        for lane in 0..Self::LANES {
            if lanes.contains(&lane) {
                // SAFETY: the caller vouches for the named lanes.
                values[lane] = unsafe { *source.wrapping_add(lane) };
            }
        }
        // SAFETY: no vector is longer than the array.
        unsafe { self.load(values.as_ptr()) }
    }

    /// Loads the first `count <= LANES` lanes; the rest are 0.
    #[inline(always)]
    unsafe fn load_first(self, source: *const f32, count: usize) -> Self::Vector {
        // SAFETY: the caller vouches for the named lanes.
        unsafe { self.load_lanes(source, 0..count) }
    }

    /// Loads `LANES` bytes as the numbers 0 to 255.
    #[inline(always)]
    unsafe fn load_bytes(self, source: *const u8) -> Self::Vector {
        let mut values = [0.0; MAX_LANES];
        for lane in 0..Self::LANES {
            // SAFETY: the caller vouches for `LANES` bytes.
            values[lane] = f32::from(unsafe { *source.add(lane) });
        }
        self.read(&values)
    }

    /// Loads the start of a slice: a whole vector, or all of a shorter slice followed by zeros.
    #[inline(always)]
    fn read(self, source: &[f32]) -> Self::Vector {
        // SAFETY: each branch reads no more than the slice holds.
        unsafe {
            if source.len() >= Self::LANES {
                self.load(source.as_ptr())
            } else {
                self.load_first(source.as_ptr(), source.len())
            }
        }
    }

    /// Stores as many lanes as fit at the start of a slice.
    #[inline(always)]
    fn write(self, target: &mut [f32], vector: Self::Vector) {
        // SAFETY: each branch writes no more than the slice holds.
        unsafe {
            if target.len() >= Self::LANES {
                vector.store(target.as_mut_ptr());
            } else {
                vector.store_first(target.as_mut_ptr(), target.len());
            }
        }
    }

    /// Replaces each vector of `target` by `f` of it and of the same vector of each source.
    /// The lanes past the end of the last vector are 0.
    ///
    /// # Panics
    /// If a source is shorter than `target`.
    #[inline(always)]
    fn update<const N: usize>(
        self,
        target: &mut [f32],
        sources: [&[f32]; N],
        mut f: impl FnMut(Self::Vector, [Self::Vector; N]) -> Self::Vector,
    ) {
        let (len, target) = (target.len(), target.as_mut_ptr());
        assert!(sources.iter().all(|source| source.len() >= len));
        let whole = len - len % Self::LANES;
        let mut operands = [self.zero(); N];
        // SAFETY: every slice holds `len` values, and the tail names only the lanes below that.
        unsafe {
            for at in (0..whole).step_by(Self::LANES) {
                for i in 0..N {
                    operands[i] = self.load(sources[i].as_ptr().add(at));
                }
                f(self.load(target.add(at)), operands).store(target.add(at));
            }
            if whole < len {
                let (target, rest) = (target.add(whole), len - whole);
                for i in 0..N {
                    operands[i] = self.load_first(sources[i].as_ptr().add(whole), rest);
                }
                f(self.load_first(target, rest), operands).store_first(target, rest);
            }
        }
    }

    /// The lanes' own numbers: 0, 1, 2 and so on.
    #[inline(always)]
    fn lane_numbers(self) -> Self::Vector {
        self.read(&[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.])
    }

    /// Transposes the square held in the first `LANES` vectors.
    #[inline(always)]
    fn transpose(self, rows: &mut [Self::Vector; MAX_LANES]) {
        let half = Self::LANES / 2;
        for _ in 0..Self::LANES.ilog2() {
            let before = *rows;
            for i in 0..half {
                (rows[2 * i], rows[2 * i + 1]) = before[i].zip(before[i + half]);
            }
        }
    }

    /// Hints that the cache line at `address`, which need not be valid, will be read soon.
    #[inline(always)]
    fn prefetch<T>(self, _address: *const T) {}

    /// The same hint for a line that is needed later, and so belongs in the level 2 cache.
    #[inline(always)]
    fn prefetch_far<T>(self, _address: *const T) {}

    /// The same pointer, in a register of its own. On x86 a loop that steps one this way is not
    /// rewritten to a base plus an index, which costs an extra micro-operation in each operand.
    #[inline(always)]
    fn opaque(self, pointer: *const f32) -> *const f32 {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        let pointer = {
            let mut pointer = pointer;
            // SAFETY: there is no instruction.
            unsafe {
                core::arch::asm!("/* {} */", inout(reg) pointer, options(pure, readonly, nostack, preserves_flags));
            }
            pointer
        };
        pointer
    }
}

/// `LANES` values of `f32` in a register.
pub(crate) trait Vector:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// One truth value for each lane.
    type Mask: Copy;

    unsafe fn store(self, target: *mut f32);

    /// Stores the first `count <= LANES` lanes.
    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        let values = self.to_array();
        for lane in 0..size_of::<Self>() / size_of::<f32>() {
            if lane < count {
                // SAFETY: the caller vouches for the named lanes.
                unsafe { *target.add(lane) = values[lane] };
            }
        }
    }

    /// The lanes, followed by zeros.
    #[inline(always)]
    fn to_array(self) -> [f32; MAX_LANES] {
        let mut values = [0.0; MAX_LANES];
        // SAFETY: no vector is longer than the array.
        unsafe { self.store(values.as_mut_ptr()) };
        values
    }

    /// `self * factor + addend`, rounded once where the backend has the instruction.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// `addend - self * factor`, rounded likewise.
    fn neg_mul_add(self, factor: Self, addend: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;

    /// `if self > other { self } else { other }`, so a NaN on either side gives `other`.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(other.lt(self), self, other)
    }

    /// `if self < other { self } else { other }`, so a NaN on either side gives `other`.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(self.lt(other), self, other)
    }

    fn lt(self, other: Self) -> Self::Mask;
    fn le(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    fn is_nan(self) -> Self::Mask;
    fn either(a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn any(mask: Self::Mask) -> bool;
    fn select(mask: Self::Mask, if_set: Self, if_clear: Self) -> Self;

    /// The sum of the lanes, added pairwise.
    fn sum(self) -> f32;

    /// Moves each lane's low 9 bits into its sign and exponent, and clears its mantissa.
    fn low_bits_to_exponent(self) -> Self;

    /// Interleaves two vectors: `(a0 b0 a1 b1 ..)`, continued in the second result.
    fn zip(self, other: Self) -> (Self, Self);
    /// The inverse of [`zip`](Self::zip): the even, then the odd, lanes of `self` then `other`.
    fn unzip(self, other: Self) -> (Self, Self);
    fn reverse(self) -> Self;
    /// Moves the lanes up by `count`, which is 1 or 2 and at most `LANES`, and fills the first
    /// from the last of `previous`.
    fn shift_in(self, previous: Self, count: usize) -> Self;
}

/// The functions behind [`Simd::enter`]. As methods of the closure they are compiled with the
/// kernel's module and not all with this one, which keeps builds parallel and incremental.
trait Entry<R>: FnOnce() -> R + Sized {
    fn with_baseline(self) -> R;
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    unsafe fn with_avx2(self) -> R;
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    unsafe fn with_avx512(self) -> R;
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    unsafe fn with_vnni(self) -> R;
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    unsafe fn with_sdot(self) -> R;
}

impl<R, Kernel: FnOnce() -> R> Entry<R> for Kernel {
    #[inline(never)]
    fn with_baseline(self) -> R {
        self()
    }

    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    #[inline(never)]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn with_avx2(self) -> R {
        self()
    }

    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    #[inline(never)]
    #[target_feature(enable = "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl")]
    unsafe fn with_avx512(self) -> R {
        self()
    }

    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    #[inline(never)]
    #[target_feature(enable = "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl,avx512vnni")]
    unsafe fn with_vnni(self) -> R {
        self()
    }

    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    #[inline(never)]
    #[target_feature(enable = "dotprod")]
    unsafe fn with_sdot(self) -> R {
        self()
    }
}
