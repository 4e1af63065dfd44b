//! The `no_std`, heap-free core of convlane: SIMD kernels chosen at run time.
//!
//! Larger operations follow one pattern, *plan, then run*. A plan checks the shapes once, picks
//! the algorithm for a [`Backend`] and states the exact memory that it needs. The caller brings
//! that memory, with any alignment. Running a plan allocates nothing, touches no byte outside its
//! slices, and offers its work in disjoint parts to the caller's [`Workers`].
//!
//! A call that returns an [`Error`] about shapes or sizes has written nothing.
#![no_std]
// Register tiles are indexed by const-bounded loops, which the compiler unrolls completely.
#![allow(clippy::needless_range_loop)]
// A microcontroller has no token for the int8 vector kernels, which are then never called.
#![cfg_attr(not(portable_vectors), allow(unused))]

#[cfg(test)]
extern crate std;

#[macro_use]
mod error;
#[macro_use]
mod simd;

pub mod activation;
mod backend;
pub mod conv;
pub mod device;
pub mod fft;
pub mod filter;
pub mod fir;
pub mod firmware;
pub mod gemm;
pub mod geometry;
pub mod int8;
pub mod layers;
pub mod optim;
pub mod reference;
mod size;
pub mod tensor;
mod threes;
pub mod toeplitz;
pub mod vector;
mod winograd;
mod workers;
pub mod yardstick;

pub use activation::Activation;
pub use backend::{Backend, Target};
pub use error::{Error, Result};
pub use workers::{Part, Parts, Serial, Workers};
