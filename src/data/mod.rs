//! Data sets, and the preprocessing that turns raw values into a network's inputs.
//!
//! ```text
//! files --load--> Dataset --split--> training part --Preprocessing::fit--> Schema + Scaling
//!                 raw values, bytes staying bytes                          saved with the model
//! ```
//!
//! ```
//! use convlane::data::{Dataset, Preprocessing};
//! use convlane::ndarray::array;
//!
//! let samples = array![[1.0, 10.0], [2.0, 30.0], [3.0, 20.0], [4.0, 40.0]];
//! let (train, test) = Dataset::classification(samples, [0, 0, 1, 1])?.split(0.5, 7)?;
//! let inputs = Preprocessing::fit(&train)?.apply(&test)?;
//! assert_eq!(inputs.shape(), [2, 2]);
//! # Ok::<(), convlane::Error>(())
//! ```

mod dataset;
#[cfg(feature = "cli")]
mod fashion;
#[cfg(feature = "files")]
mod load;
mod preprocessing;
mod samples;
mod schema;
mod split;

pub use dataset::{Dataset, Targets};
#[cfg(feature = "cli")]
pub use fashion::fashion_sample;
#[cfg(feature = "files")]
pub use load::{Options, Task, load, parse_csv, parse_npz};
pub use preprocessing::{Preprocessing, Scaling};
pub use samples::{Element, Samples};
pub use schema::{Feature, Schema, Target};
pub use split::Source;

use crate::{Error, Result};

/// `collect`, with an error in place of an abort when memory runs out.
fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let (mut all, bytes) = (Vec::new(), items.len().saturating_mul(size_of::<T>()));
    all.try_reserve_exact(items.len()).map_err(|_| Error::OutOfMemory { bytes })?;
    items.for_each(|item| all.push(item));
    Ok(all)
}
