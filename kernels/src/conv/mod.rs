//! Convolution, 1-D and 2-D, by five algorithms behind one planner; and its two gradients.
//!
//! ```text
//! output[n][o][y][x] = bias[o] + sum over i, r, c of
//!     weights[o][i][r][c] * input[n][i][y * stride + r * dilation - padding][x likewise]
//! ```
//!
//! ```
//! use convlane_kernels::conv::{Conv, Options};
//! use convlane_kernels::geometry::{Axis, ConvShape};
//! use convlane_kernels::{Backend, Serial};
//!
//! let (rows, cols) = (Axis::UNIT, Axis::new(5, 3));
//! let shape = ConvShape { batch: 1, in_channels: 1, out_channels: 1, groups: 1, rows, cols };
//! let conv = Conv::new(Backend::detect(), shape, Options::default())?;
//! let (mut packed, mut scratch) = (vec![0.0; conv.packed_len()], vec![0.0; conv.scratch_len(1)]);
//! conv.pack(&[1.0, 0.0, -1.0], &mut packed)?;
//! let mut output = [0.0; 3];
//! conv.run(&[1.0, 3.0, 2.0, 4.0, 6.0], &packed, None, &mut output, &mut scratch, &Serial)?;
//! assert_eq!(output, [-1.0, -1.0, -4.0]);
//! # Ok::<(), convlane_kernels::Error>(())
//! ```

// Plans.
mod forward;
mod input_gradient;
mod method;
mod options;
mod weight_gradient;

// Algorithms.
mod direct;
mod fft;
mod im2col;
mod toeplitz;
mod winograd;

// What the algorithms share.
mod blocks;
mod job;
mod panel;
mod runs;
mod shard;
pub(crate) mod stencil;
mod view;
mod weights;
mod window;

pub use forward::Conv;
pub use input_gradient::InputGradient;
pub use options::{Algorithm, Layout, Options};
pub use weight_gradient::{WeightGradient, bias_gradient};
