//! Checked size arithmetic, done once in a plan so that its kernels can use pointers.

use crate::{Error, Result};

/// The most `f32` values that one slice can hold.
pub(crate) const MAX_LEN: usize = isize::MAX as usize / size_of::<f32>();

/// The product of `factors`. Its non-zero factors must multiply to at most [`MAX_LEN`], so that
/// every partial product fits too, even in an empty tensor.
pub(crate) const fn product(mut factors: &[usize]) -> Result<usize> {
    let (mut bound, mut is_empty) = (1usize, false);
    while let [factor, rest @ ..] = factors {
        match *factor {
            0 => is_empty = true,
            factor => bound = bound.saturating_mul(factor),
        }
        factors = rest;
    }
    tri!(within_limit(bound));
    Ok(if is_empty { 0 } else { bound })
}

/// The sum of `terms`, which must be at most [`MAX_LEN`].
pub(crate) const fn sum(mut terms: &[usize]) -> Result<usize> {
    let mut total = 0usize;
    while let [term, rest @ ..] = terms {
        (total, terms) = (total.saturating_add(*term), rest);
    }
    within_limit(total)
}

const fn within_limit(total: usize) -> Result<usize> {
    if total <= MAX_LEN { Ok(total) } else { Err(Error::Overflow) }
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
pub(crate) const fn same(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Mismatch { what, expected, found }) }
}

/// Checks that an input is whole rows of `width` elements, and an output as long.
pub(crate) fn whole_rows(width: usize, input: usize, output: usize) -> Result<()> {
    positive("the width", width)?;
    same("the input's length", input / width * width, input)?;
    same("the output's length", input, output)
}

/// Checks that a size is at least 1.
#[inline]
pub(crate) const fn positive(what: &'static str, value: usize) -> Result<()> {
    if value > 0 { Ok(()) } else { Err(Error::Zero(what)) }
}
