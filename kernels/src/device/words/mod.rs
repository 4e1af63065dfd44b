//! The inner loops of the int8 tiles, on words of four bytes. Sums wrap.
//!
//! `sxtb16` widens bytes 0 and 2 of a word, or bytes 1 and 3, to the halves that `smlad` multiplies.
//! So a step of two staged patches, `a` and `b`, is these four words:
//!
//! ```text
//! | a0 a2 | b0 b2 | a1 a3 | b1 b3 |
//! ```
//!
//! Each function needs at least one step, and pointers to all of its steps. Those to bytes need no
//! alignment.

#[cfg_attr(arm_dsp, path = "dsp.rs")]
#[cfg_attr(not(arm_dsp), path = "plain.rs")]
mod loops;

pub(super) use loops::{copy, depthwise, one_by_four, requantize, two_by_two, widen};
