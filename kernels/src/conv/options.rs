//! What a caller chooses about a convolution, besides its shape.

use crate::geometry::{Axis, ConvShape};
use crate::{Activation, Error, Result};
use core::{fmt, str::FromStr};

/// The order of the axes of inputs and outputs. Weights have PyTorch's order in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Image, channel, row, column.
    #[default]
    Nchw,
    /// Image, row, column, channel.
    Nhwc,
}

/// A way to compute a convolution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// The cheapest one by a cost model. A NaN or an overflow stays where the definition puts it.
    #[default]
    Auto,
    /// The sum in the definition.
    Direct,
    /// A matrix of weights times a matrix of patches, which is built a block at a time.
    Im2col,
    /// The cheapest of the Winograd algorithms.
    Winograd,
    /// Winograd's F(2x2, 3x3): 16 multiplications in place of 36.
    Winograd2,
    /// Winograd's F(4x4, 3x3): 36 multiplications in place of 144.
    Winograd4,
    /// Winograd's F(2x2, 5x5), for batches of small images: 36 multiplications in place of 100.
    Winograd5,
    /// A product of spectra, tile by tile.
    Fft,
    /// The banded Toeplitz matrices of the kernel's rows times the rows of the input.
    Toeplitz,
}

impl Algorithm {
    /// The algorithms that a plan can end up with.
    pub const CONCRETE: [Self; 7] = [
        Self::Direct,
        Self::Im2col,
        Self::Winograd2,
        Self::Winograd4,
        Self::Winograd5,
        Self::Fft,
        Self::Toeplitz,
    ];

    /// The name that [`FromStr`] reads.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Direct => "direct",
            Self::Im2col => "im2col",
            Self::Winograd => "winograd",
            Self::Winograd2 => "winograd2",
            Self::Winograd4 => "winograd4",
            Self::Winograd5 => "winograd5",
            Self::Fft => "fft",
            Self::Toeplitz => "toeplitz",
        }
    }

    /// Says why the algorithm makes no sense for a shape, if it does not.
    pub(super) fn check(self, shape: &ConvShape) -> Result<()> {
        let axes = [shape.rows, shape.cols];
        match self {
            Self::Winograd | Self::Winograd2 | Self::Winograd4 => {
                if axes.iter().any(|axis| axis.kernel < 2) {
                    Err(self.refuse("it needs a 2-D kernel of at least 2x2"))
                } else if axes.iter().any(|axis| axis.dilation > 1) {
                    Err(self.refuse("it needs a kernel without dilation"))
                } else {
                    Ok(())
                }
            }
            Self::Winograd5 => {
                let suits = |axis: &Axis| {
                    matches!((axis.kernel, axis.stride, axis.dilation), (4 | 5, 1, 1))
                };
                let reason = "it needs 4 or 5 taps along both axes, without stride or dilation";
                if axes.iter().all(suits) { Ok(()) } else { Err(self.refuse(reason)) }
            }
            _ => Ok(()),
        }
    }

    pub(super) fn refuse(self, reason: &'static str) -> Error {
        Error::NotApplicable { what: self.name(), reason }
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
        let choices =
            "auto, direct, im2col, winograd, winograd2, winograd4, winograd5, fft, toeplitz";
        let mut all = [Self::Auto, Self::Winograd].into_iter().chain(Self::CONCRETE);
        let known = all.find(|algorithm| name.eq_ignore_ascii_case(algorithm.name()));
        known.ok_or(Error::UnknownName { what: "algorithm", choices })
    }
}

/// The choices that go into a plan. The default is a plain correlation of NCHW tensors.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    /// The layout of the input and of the output.
    pub layout: Layout,
    /// How to compute it.
    pub algorithm: Algorithm,
    /// Reverses the kernel along both axes, which turns correlation into true convolution.
    pub flip: bool,
    /// Applied after the bias.
    pub activation: Activation,
    /// The packed weights will serve one run only, so the planner counts the cost of packing.
    pub single_use: bool,
}
