//! Convolutional networks as linear algebra, on SIMD kernels that are chosen at run time.
//!
//! An [`Engine`] is a backend and its threads. [`linalg`], [`conv`], [`signal`] and [`filter`] work
//! on ndarray views. [`nn`] builds networks, [`train`] fits them to [`data`], and a [`model`] takes
//! raw inputs. [`kernels`] is the `no_std` core under all of them.
#![deny(unsafe_code)]

mod buffer;
pub mod compile;
mod contiguous;
pub mod conv;
pub mod data;
mod engine;
mod error;
#[cfg(feature = "files")]
pub mod export;
pub mod filter;
#[cfg(feature = "files")]
pub mod formats;
pub mod graph;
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

/// Runs the examples in the manual as tests.
#[cfg(all(doctest, feature = "cli"))]
mod manual {
    macro_rules! pages {
        ($($name:ident $path:literal)+) => {$(
            #[doc = include_str!(concat!("../", $path, ".md"))]
            struct $name;
        )+};
    }
    pages! {
        Readme "README"
        Kernels "docs/kernels"
        Convolution "docs/convolution"
        ConvolutionAsAMatrix "docs/convolution-as-a-matrix"
        Signals "docs/signals"
        Data "docs/data"
        Int8 "docs/int8"
        Firmware "docs/firmware"
        Training "docs/training"
        ModelFiles "docs/model-files"
    }
}
