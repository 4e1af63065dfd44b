//! The vector trait of the int8 kernels: lanes of `i32`, which sum products of small integers.
//!
//! A *word* is the 32 bits of one lane, holding four bytes or two halves, whichever the
//! instruction set can multiply and add without saturating:
//!
//! | set | inputs | weights | instruction |
//! |---|---|---|---|
//! | `Vnni` | 4 x `u8`, offset by 128 | 4 x `i8` | `vpdpbusd` |
//! | `Avx2` | 2 x `i16` | 2 x `i16` | `vpmaddwd` |
//! | `Sdot` | 4 x `i8` | 4 x `i8` | `sdot` |
//! | `Portable` | 2 x `i16` | 2 x `i16` | `wide`'s `dot` |

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod avx2;
#[cfg(portable_vectors)]
mod portable;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub(crate) mod sdot;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) mod vnni;

use super::detect::features;
use crate::Backend;

/// An instruction set for int8, as plain data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Set {
    Vnni,
    Avx2,
    Sdot,
    Portable,
}

impl Set {
    /// The best that a backend has on this CPU, or `None` without vectors.
    pub(crate) fn of(backend: Backend) -> Option<Self> {
        match backend {
            Backend::Avx512 if features().has_vnni() => Some(Self::Vnni),
            Backend::Avx512 | Backend::Avx2 => Some(Self::Avx2),
            Backend::Neon if features().has_sdot() => Some(Self::Sdot),
            Backend::Scalar | Backend::Loops => None,
            _ => Some(Self::Portable),
        }
    }

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Vnni => "vnni",
            Self::Avx2 | Self::Portable => "pairs",
            Self::Sdot => "sdot",
        }
    }

    pub(crate) const fn lanes(self) -> usize {
        match self {
            Self::Vnni => 16,
            Self::Avx2 => 8,
            Self::Sdot | Self::Portable => 4,
        }
    }

    /// The elements in a word.
    pub(crate) const fn depth(self) -> usize {
        match self {
            Self::Vnni | Self::Sdot => 4,
            Self::Avx2 | Self::Portable => 2,
        }
    }

    /// What is added to an input to make it an element.
    pub(crate) const fn offset(self) -> i32 {
        if matches!(self, Self::Vnni) { 128 } else { 0 }
    }

    /// The most vectors across a tile, by the number of registers.
    pub(crate) const fn widest(self) -> usize {
        if self.depth() == 4 { 4 } else { 2 }
    }
}

/// As `dispatch!`, for a [`Set`] that `$backend` chose. The body runs outside [`Integers::enter`].
macro_rules! dispatch_integers {
    ($backend:expr, $set:expr, $simd:ident => $body:expr) => {{
        use $crate::simd::{self, integer::Set};
        match $set {
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Set::Vnni => dispatch!(@with simd::integer::vnni::Vnni::detect(), $simd, $body),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Set::Avx2 => dispatch!(@with simd::avx2::Avx2::detect(), $simd, $body),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Set::Sdot => dispatch!(@with simd::integer::sdot::Sdot::detect(), $simd, $body),
            #[cfg(portable_vectors)]
            Set::Portable => dispatch!(@with Ok(simd::portable::Portable), $simd, $body),
            _ => Err($crate::Error::Unavailable($backend)),
        }
    }};
}

/// A token for one [`Set`]. Pointers need no alignment, and all sums wrap.
pub(crate) trait Integers: Copy + Send + Sync + 'static {
    type Words: Copy;
    /// An input, as [`dot`](Self::dot) takes it.
    type Element: bytemuck::Pod;

    const SET: Set;
    const LANES: usize = Self::SET.lanes();

    /// As [`Simd::enter`](super::Simd::enter).
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn element(input: i8) -> Self::Element;

    /// Converts inputs to as many elements.
    #[inline(always)]
    fn convert(self, inputs: &[i8], elements: &mut [Self::Element]) {
        for (element, &input) in elements.iter_mut().zip(inputs) {
            *element = Self::element(input);
        }
    }

    fn splat(self, word: i32) -> Self::Words;
    unsafe fn load(self, source: *const i32) -> Self::Words;
    /// Loads `LANES` elements, each as the first of a word.
    unsafe fn load_elements(self, source: *const Self::Element) -> Self::Words;
    /// Loads `LANES` bytes as numbers.
    unsafe fn load_bytes(self, source: *const i8) -> Self::Words;
    unsafe fn store(self, words: Self::Words, target: *mut i32);
    /// Stores the first `count <= LANES` lanes as bytes, clamped to `range`.
    unsafe fn store_bytes(self, words: Self::Words, range: [i8; 2], target: *mut i8, count: usize);

    /// Stores four whole vectors as [`store_bytes`](Self::store_bytes) does, after adding `offset`
    /// to them. No lane may be above 2^30 in size.
    #[inline(always)]
    unsafe fn store_four(
        self,
        four: [Self::Words; 4],
        offset: i8,
        range: [i8; 2],
        target: *mut i8,
    ) {
        for v in 0..4 {
            let words = self.add(four[v], self.splat(offset.into()));
            // SAFETY: the caller vouches for four vectors of bytes.
            unsafe { self.store_bytes(words, range, target.add(v * Self::LANES), Self::LANES) };
        }
    }

    /// Adds to each lane of `sums` the products of its word of inputs and its word of weights.
    fn dot(self, sums: Self::Words, inputs: Self::Words, weights: Self::Words) -> Self::Words;
    fn add(self, a: Self::Words, b: Self::Words) -> Self::Words;
    fn shift_left<const BITS: u32>(self, words: Self::Words) -> Self::Words;
    /// Shifts each lane by its own count, from 0 to 31, keeping the sign.
    fn shift_right(self, words: Self::Words, counts: Self::Words) -> Self::Words;

    /// The upper half of `a * b + nudge`, where the nudge is `nudges[1]` for a negative product if
    /// `SIGNED`, and otherwise `nudges[0]`.
    fn high_product<const SIGNED: bool>(
        self,
        a: Self::Words,
        b: Self::Words,
        nudges: [i64; 2],
    ) -> Self::Words;
}

/// Stores the first `count` of some bytes, where no masked store can.
#[inline(always)]
unsafe fn store_first<const N: usize>(bytes: [i8; N], target: *mut i8, count: usize) {
    // SAFETY: the caller vouches for `count` bytes.
    unsafe {
        if count == N {
            target.cast::<[i8; N]>().write(bytes);
        } else {
            target.copy_from_nonoverlapping(bytes.as_ptr(), count.min(N));
        }
    }
}
