//! Quantised kernels, to the TFLite int8 specification. Every backend gives the same bytes.
//!
//! A byte `q` stands for `scale * (q - zero_point)`. Weights have a scale for each output channel
//! and no zero point. Sums are taken in `i32`, wrapping and never saturating, and a fixed-point
//! [`Multiplier`] brings each to the output's scale. Tensors are NHWC.

mod conv;
mod elementwise;
mod multiplier;
mod pool;
mod softmax;

pub use conv::{Conv, Weights};
pub use elementwise::{Add, Mul, Table};
pub use multiplier::{Multiplier, Output, Quantization, Rounding};
pub use pool::{Mean, Pool};
pub use softmax::Softmax;
