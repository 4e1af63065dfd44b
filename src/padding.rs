//! The padding of a sliding window, by name or by size.

use crate::{Error, Result};
use convlane_kernels::geometry::Axis;
use std::str::FromStr;

/// The zeros around the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Padding {
    /// None: only outputs whose window lies wholly in the input.
    #[default]
    Valid,
    /// The output is as long as the input, divided by the stride and rounded up. An odd zero goes
    /// before a plain signal or image, as in SciPy, and after a batch, as in PyTorch.
    Same,
    /// Every output whose window touches the input.
    Full,
    /// All of it before the input, so that no output depends on a later input.
    Causal,
    /// `[[top, bottom], [left, right]]`. A 1-D convolution uses the second pair.
    Explicit([[usize; 2]; 2]),
}

impl Padding {
    /// `zeros` on every side.
    pub const fn uniform(zeros: usize) -> Self {
        Self::Explicit([[zeros; 2]; 2])
    }

    /// The zeros before and after the rows (`index` 0) or the columns (1).
    pub(crate) fn along(self, index: usize, axis: &Axis, is_plain: bool) -> [usize; 2] {
        // Absurd sizes saturate here, and are refused when the axis is checked.
        let reach = axis.kernel.saturating_sub(1).saturating_mul(axis.dilation);
        match self {
            Self::Valid => [0, 0],
            Self::Same if is_plain => [reach.div_ceil(2), reach / 2],
            Self::Same => {
                let unused = axis.input.saturating_sub(1).checked_rem(axis.stride).unwrap_or(0);
                let total = reach.saturating_sub(unused);
                [total / 2, total.div_ceil(2)]
            }
            Self::Full => [reach, reach],
            Self::Causal => [reach, 0],
            Self::Explicit(sides) => sides[index],
        }
    }
}

impl FromStr for Padding {
    type Err = Error;

    /// Reads `valid`, `same`, `full`, `causal`, `N`, `H,W` or `TOP,BOTTOM,LEFT,RIGHT`.
    fn from_str(text: &str) -> Result<Self> {
        let numbers: Option<Vec<usize>> =
            text.split(',').map(|part| part.trim().parse().ok()).collect();
        Ok(match (text.to_ascii_lowercase().as_str(), numbers.as_deref()) {
            ("valid", _) => Self::Valid,
            ("same", _) => Self::Same,
            ("full", _) => Self::Full,
            ("causal", _) => Self::Causal,
            (_, Some(&[zeros])) => Self::uniform(zeros),
            (_, Some(&[rows, cols])) => Self::Explicit([[rows; 2], [cols; 2]]),
            (_, Some(&[top, bottom, left, right])) => {
                Self::Explicit([[top, bottom], [left, right]])
            }
            _ => {
                let choices = "valid, same, full, causal, N, H,W or TOP,BOTTOM,LEFT,RIGHT";
                return Err(Error::Invalid(format!("padding must be {choices}, not {text:?}")));
            }
        })
    }
}
