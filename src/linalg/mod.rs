//! Matrix and vector operations on `ndarray` views of any strides.
//!
//! ```
//! use convlane::ndarray::array;
//! use convlane::{Engine, linalg};
//!
//! let engine = Engine::default();
//! let a = array![[1.0, 2.0], [3.0, 4.0]];
//! assert_eq!(linalg::matmul(&engine, a.view(), a.t())?, array![[5.0, 11.0], [11.0, 25.0]]);
//! assert_eq!(linalg::dot(&engine, a.row(0), a.column(1))?, 10.0);
//! # Ok::<(), convlane::Error>(())
//! ```

#[allow(unsafe_code)]
pub(crate) mod bridge;
mod products;
mod vectors;

pub use convlane_kernels::gemm::{Bias, Epilogue};
pub use products::{Weights, gemm, gemv, matmul, matvec};
pub use vectors::{Norm, add, argmax, argmax_rows, axpy, dot, norm};
