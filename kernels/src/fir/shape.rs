//! Which outputs of a convolution are wanted, and by which method.

use crate::{Error, Result, size};
use core::{fmt, str::FromStr};

/// A window of the full convolution `y[i] = sum_k taps[k] * signal[i - k]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The length of the filter.
    pub taps: usize,
    /// The length of the signal.
    pub signal: usize,
    /// The `i` of the first output.
    pub first: usize,
    /// How many outputs there are. Those past the end of the full convolution are 0.
    pub outputs: usize,
}

/// The usual windows of a convolution. The first three are SciPy's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Wherever the operands overlap at all: `signal + taps - 1` outputs.
    #[default]
    Full,
    /// The centre of the full output, as long as the signal even if the filter is longer.
    Same,
    /// Wherever one operand covers the other: `|signal - taps| + 1` outputs.
    Valid,
    /// The start of the full output, as long as the signal: a filter that starts at rest.
    Causal,
}

impl Shape {
    /// The window of a mode. If either operand is empty, only the modes that keep the signal's
    /// length have outputs.
    pub fn new(taps: usize, signal: usize, mode: Mode) -> Result<Self> {
        let both = size::sum(&[taps, signal])?;
        let (first, outputs) = match mode {
            Mode::Same => (taps.saturating_sub(1) / 2, signal),
            Mode::Causal => (0, signal),
            _ if taps == 0 || signal == 0 => (0, 0),
            Mode::Full => (0, both - 1),
            Mode::Valid => (taps.min(signal) - 1, taps.abs_diff(signal) + 1),
        };
        Ok(Self { taps, signal, first, outputs })
    }
}

/// How a convolution or a Toeplitz product is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// The cheaper of the others. A block that the FFT leaves non-finite is computed again
    /// directly, so a NaN or an overflow reaches only the outputs that it does by definition.
    #[default]
    Auto,
    /// Every product of the definition.
    Direct,
    /// By FFT. A NaN or an overflow may fill its whole block.
    Fft,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: [Self; 3] = [Self::Auto, Self::Direct, Self::Fft];

    /// The name that [`FromStr`] reads.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Direct => "direct",
            Self::Fft => "fft",
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|known| name.eq_ignore_ascii_case(known.name()));
        known.ok_or(Error::UnknownName { what: "algorithm", choices: "auto, direct, fft" })
    }
}
