//! Checked size arithmetic, done once in a plan so that its kernels can use pointers.

use crate::{Error, Result};

/// The most `f32` values that one slice can hold.
pub(crate) const MAX_LEN: usize = isize::MAX as usize / size_of::<f32>();

/// The product of `factors`. Its non-zero factors must multiply to at most [`MAX_LEN`], so that
/// every partial product fits too, even in an empty tensor.
pub(crate) fn product(factors: &[usize]) -> Result<usize> {
    let bound =
        factors.iter().try_fold(1, |total: usize, &factor| total.checked_mul(factor.max(1)));
    within_limit(bound).map(|total| if factors.contains(&0) { 0 } else { total })
}

/// The sum of `terms`, which must be at most [`MAX_LEN`].
pub(crate) fn sum(terms: &[usize]) -> Result<usize> {
    within_limit(terms.iter().try_fold(0, |total: usize, &term| total.checked_add(term)))
}

fn within_limit(total: Option<usize>) -> Result<usize> {
    total.filter(|&total| total <= MAX_LEN).ok_or(Error::Overflow)
}

/// The first `needed` elements of `slice`.
#[inline]
pub(crate) fn take<'a, T>(buffer: &'static str, slice: &'a [T], needed: usize) -> Result<&'a [T]> {
    slice.get(..needed).ok_or(Error::TooShort { buffer, needed, found: slice.len() })
}

/// The first `needed` elements of `slice`, to write to.
#[inline]
pub(crate) fn take_mut<'a, T>(
    buffer: &'static str,
    slice: &'a mut [T],
    needed: usize,
) -> Result<&'a mut [T]> {
    let found = slice.len();
    slice.get_mut(..needed).ok_or(Error::TooShort { buffer, needed, found })
}

/// Checks that two sizes agree.
#[inline]
pub(crate) fn same(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Mismatch { what, expected, found }) }
}

/// Checks that a size is at least 1.
#[inline]
pub(crate) fn positive(what: &'static str, value: usize) -> Result<()> {
    if value > 0 { Ok(()) } else { Err(Error::Zero(what)) }
}
