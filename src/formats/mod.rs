//! Readers and writers for arrays, images, sound, architectures and models.
//!
//! Each format has a `read` that takes a path and names it in every error, and a `parse` that takes
//! bytes. No reader allocates on a header's word alone, and every writer goes through [`replace`].

pub mod architecture;
pub mod array;
mod atomic;
pub(crate) mod idx;
pub mod image;
pub mod model;
pub(crate) mod npy;
pub(crate) mod number;
pub(crate) mod table;
pub(crate) mod tensor;
pub mod tflite;
pub mod wav;

pub use atomic::{check_writable, replace};

use crate::{Error, Result};
use std::path::Path;

/// Runs `work`, and names `path` in its error.
pub(crate) fn in_file<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| error.in_file(path))
}

/// Reads a whole file and parses it.
pub(crate) fn parse_file<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    in_file(path, || parse(&std::fs::read(path)?))
}

/// The extension in lower case, or nothing.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn cut_short(claimed: u64, held: u64) -> Error {
    Error::Invalid(format!(
        "the file is cut short: its header claims {claimed} bytes of data, but it holds {held}"
    ))
}
