//! Differential testing of kernels against `f64` loops.
//!
//! To check a kernel of your own, start at [`harness`].
//!
//! A [`Case`] is a small shape, of some [`Family`], and a [`Setup`]: the seed and kind of its
//! values, and where its buffers lie. The same cases serve quickcheck, `convlane check` and the
//! fuzzer. Without the `std` feature they still run, given an allocator: see [`families::Entry`].
#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[cfg(feature = "std")]
mod allocations;
mod case;
mod draw;
pub mod families;
mod fault;
#[cfg(feature = "std")]
pub mod harness;
#[cfg(feature = "std")]
mod isolate;
mod lab;
mod memory;
pub mod oracle;
mod sample;
#[cfg(feature = "std")]
mod search;
mod values;
mod workers;

#[cfg(feature = "std")]
pub use allocations::CountingAllocator;
pub use case::{Case, Family, Setup, assert_shape};
pub use convlane_kernels as kernels;
pub use draw::Draw;
pub use fault::{Fault, Outcome, ensure, refused};
pub use lab::{Lab, Run};
pub use memory::{Buffer, Placement};
pub use oracle::Expected;
pub use sample::Sample;
#[cfg(feature = "std")]
pub use search::{Failure, Search, assert_family};
pub use values::Values;

/// The names that a printed case uses.
pub mod literal {
    #[cfg(feature = "std")]
    pub use crate::harness::{Accuracy::*, Conv, Gemm, Layout::*, Toeplitz};
    pub use crate::{Case, Placement::*, Setup, Values::*};
    pub use convlane_kernels::Activation::*;
    pub use convlane_kernels::geometry::{Axis, ConvShape};
}
