//! Convolution and dense layers for microcontrollers, on NHWC tensors.
//!
//! Plans are made in `const fn`, so firmware checks them while it compiles and links only the tiles
//! that they choose. Packed weights are the same on every little-endian machine.
//!
//! There is no cache to block for and little memory, so a run takes a few pixels at a time:
//!
//! ```text
//! gather each pixel's patch -> a tile of sums in registers -> max-pool the sums -> finish them
//! ```
//!
//! Pooling comes first because requantising and ReLU keep the order of values. The unpooled
//! output then never exists.

mod driver;
mod float;
mod gather;
mod int8;
mod layout;
mod words;

pub use float::FloatConv;
pub use int8::Conv;

/// The choices that go into a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The rows and columns of a max-pool that follows, whose windows lie side by side. Outputs
    /// that fill no window are dropped.
    pub pool: [usize; 2],
    /// Takes one pixel at a time, which is slower and needs a fifth of the scratch.
    pub lean: bool,
}

impl Options {
    /// No pooling, and the tile that takes the fewest instructions.
    pub const FASTEST: Self = Self { pool: [1, 1], lean: false };
}
