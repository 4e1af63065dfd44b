//! Signals, polynomials and Toeplitz matrices, with SciPy's conventions.
//!
//! ```
//! use convlane::ndarray::{array, aview1};
//! use convlane::signal::{Mode, Toeplitz, convolve};
//!
//! let engine = convlane::Engine::default();
//! let smooth = convolve(&engine, aview1(&[0., 4., 8.]), aview1(&[0.25, 0.5, 0.25]), Mode::Same)?;
//! assert_eq!(smooth, array![1., 4., 5.]);
//!
//! let matrix = Toeplitz::new(&engine, aview1(&[1., 2.]), aview1(&[1., 3., 4.]))?;
//! assert_eq!(matrix.apply(aview1(&[1., 1., 1.]))?, array![8., 6.]);
//! # Ok::<(), convlane::Error>(())
//! ```

mod fir;
pub mod polynomial;
mod stream;
mod toeplitz;

pub use convlane_kernels::fir::{Algorithm, Mode};
pub use convlane_kernels::toeplitz::Structure;
pub use fir::{Fir, convolve, correlate, weighted_average};
pub use stream::FirStream;
pub use toeplitz::{Toeplitz, solve_toeplitz};
