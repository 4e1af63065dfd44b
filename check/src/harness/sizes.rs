//! The values that one size of a shape may take.

use core::ops::{RangeFrom, RangeInclusive};

/// The multiples of `multiple` from `min` to `max`. Make one from `3`, `1..=8` or `1..`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// The least.
    pub min: usize,
    /// The greatest.
    pub max: usize,
    /// What each is a multiple of.
    pub multiple: usize,
}

impl Sizes {
    /// Every size but 0.
    pub const POSITIVE: Self = Self { min: 1, max: usize::MAX, multiple: 1 };
    /// Every size.
    pub const ANY: Self = Self { min: 0, ..Self::POSITIVE };

    /// `multiple`, twice that, and so on.
    pub const fn multiples_of(multiple: usize) -> Self {
        Self { multiple, ..Self::POSITIVE }
    }

    /// The nearest allowed size, rounding up where there is room.
    pub(super) fn fit(self, size: usize) -> usize {
        let last = self.max.checked_div(self.multiple).map(|count| count * self.multiple);
        let last = last.filter(|&last| last >= self.min);
        let last = last.unwrap_or_else(|| panic!("{self:?} allows no size"));
        size.clamp(self.min, last).next_multiple_of(self.multiple)
    }
}

impl From<usize> for Sizes {
    fn from(size: usize) -> Self {
        (size..=size).into()
    }
}

impl From<RangeInclusive<usize>> for Sizes {
    fn from(range: RangeInclusive<usize>) -> Self {
        Self { min: *range.start(), max: *range.end(), multiple: 1 }
    }
}

impl From<RangeFrom<usize>> for Sizes {
    fn from(range: RangeFrom<usize>) -> Self {
        Self { min: range.start, ..Self::POSITIVE }
    }
}
