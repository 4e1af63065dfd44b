//! What a filter sees outside an image.

use crate::{Error, Result};
use core::{fmt, str::FromStr};

/// How a row `a b c d` continues past its ends. The names in brackets are `scipy.ndimage`'s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Border {
    /// `0 0 | a b c d | 0 0` (`constant`).
    Zero,
    /// `b a | a b c d | d c` (`reflect`).
    #[default]
    Reflect,
    /// `c b | a b c d | c b` (`mirror`): OpenCV's default, and what PyTorch calls `reflect`.
    Mirror,
    /// `a a | a b c d | d d` (`nearest`).
    Replicate,
}

impl Border {
    /// Every border.
    pub const ALL: [Self; 4] = [Self::Zero, Self::Reflect, Self::Mirror, Self::Replicate];

    /// The name that [`FromStr`] reads.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Zero => "zero",
            Self::Reflect => "reflect",
            Self::Mirror => "mirror",
            Self::Replicate => "replicate",
        }
    }

    /// The element of a row of `len >= 1` that shows at `position`, unless a zero does.
    #[inline(always)]
    pub(crate) fn source(self, position: isize, len: usize) -> Option<usize> {
        let last = len as isize - 1;
        if (0..=last).contains(&position) {
            return Some(position as usize);
        }
        let repeated = match self {
            Self::Zero => return None,
            Self::Reflect => 1,
            Self::Mirror if last > 0 => 0,
            Self::Mirror | Self::Replicate => return Some(position.clamp(0, last) as usize),
        };
        let period = 2 * (last + repeated);
        let ahead = if position < 0 { -position - repeated } else { position };
        // Only a kernel wider than the image needs the division.
        let phase = if ahead < period { ahead } else { ahead % period };
        Some(phase.min(period - repeated - phase) as usize)
    }
}

impl fmt::Display for Border {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Border {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|known| name.eq_ignore_ascii_case(known.name()));
        known.ok_or(Error::UnknownName {
            what: "border",
            choices: "zero, reflect, mirror, replicate",
        })
    }
}
