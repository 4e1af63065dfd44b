//! What a check reports when a kernel is wrong.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

/// The result of checking one case.
pub type Outcome = Result<(), Fault>;

/// How a kernel went wrong. Any error converts into one, so `?` fails a check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(pub String);

impl<E: core::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self(format!("a valid call was refused: {error}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Fails with `complaint` unless `holds`.
pub fn ensure(holds: bool, complaint: impl fmt::Display) -> Outcome {
    if holds { Ok(()) } else { Err(Fault(complaint.to_string())) }
}

/// Fails unless the call with the named invalid argument gave an error.
pub fn refused<T, E>(argument: &str, result: Result<T, E>) -> Outcome {
    ensure(result.is_err(), format_args!("{argument} was accepted"))
}
