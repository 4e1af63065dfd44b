//! Convolutional networks as linear algebra.
#![deny(unsafe_code)]

mod buffer;
pub mod compile;
mod contiguous;
pub mod conv;
pub mod data;
mod engine;
mod error;
pub mod filter;
#[cfg(feature = "files")]
pub mod formats;
pub mod linalg;
pub mod model;
pub mod nn;
mod padding;
#[cfg(feature = "report")]
pub mod report;
pub mod signal;
pub mod train;

pub use convlane_kernels as kernels;
pub use convlane_kernels::{Activation, Backend};
pub use engine::Engine;
pub use error::{Error, Result};
pub use ndarray;
pub use padding::Padding;
