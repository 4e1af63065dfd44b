//! Why a kernel refused its arguments.

use crate::Backend;
use core::fmt;

/// The `?` operator, for a `const fn`.
macro_rules! tri {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

/// The result of a call into the core.
pub type Result<T> = core::result::Result<T, Error>;

/// Why a kernel refused its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// This CPU cannot run the backend.
    Unavailable(Backend),
    /// A name matches none of the choices.
    UnknownName {
        /// What was being named.
        what: &'static str,
        /// The names that exist.
        choices: &'static str,
    },
    /// A slice holds fewer elements than its shape needs.
    TooShort {
        /// Which slice.
        buffer: &'static str,
        /// Elements that the shape needs.
        needed: usize,
        /// Elements in the slice.
        found: usize,
    },
    /// Two sizes that must agree differ.
    Mismatch {
        /// Which size.
        what: &'static str,
        /// What the other arguments imply.
        expected: usize,
        /// What was given.
        found: usize,
    },
    /// The named size must be at least 1.
    Zero(&'static str),
    /// A value is above its limit.
    TooLarge {
        /// Which value.
        what: &'static str,
        /// What was given.
        value: usize,
        /// The largest value allowed.
        limit: usize,
    },
    /// A dilated kernel does not fit in the padded input.
    KernelTooLarge {
        /// The extent of the kernel, dilation included.
        kernel: usize,
        /// The extent of the input, padding included.
        input: usize,
    },
    /// A channel count is not a multiple of the number of groups.
    UnevenGroups {
        /// The channel count.
        channels: usize,
        /// The number of groups.
        groups: usize,
    },
    /// A size does not fit in the address space.
    Overflow,
    /// Strides make two elements of an output share an address.
    OverlappingOutput,
    /// An algorithm or operation does not apply to these arguments.
    NotApplicable {
        /// The algorithm or operation.
        what: &'static str,
        /// Why not.
        reason: &'static str,
    },
    /// A matrix is singular to working precision.
    Singular,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unavailable(backend) => write!(f, "this CPU cannot run the {backend} backend"),
            Self::UnknownName { what, choices } => {
                write!(f, "unknown {what}; choose from {choices}")
            }
            Self::TooShort { buffer, needed, found } => {
                write!(f, "{buffer} holds {found} elements but needs {needed}")
            }
            Self::Mismatch { what, expected, found } => {
                write!(f, "{what} is {found} but must be {expected}")
            }
            Self::Zero(what) => write!(f, "{what} must be at least 1"),
            Self::TooLarge { what, value, limit } => {
                write!(f, "{what} is {value} but must be at most {limit}")
            }
            Self::KernelTooLarge { kernel, input } => {
                write!(f, "the kernel spans {kernel} elements but the padded input only {input}")
            }
            Self::UnevenGroups { channels, groups } => {
                write!(f, "{channels} channels do not divide into {groups} groups")
            }
            Self::Overflow => f.write_str("a size does not fit in the address space"),
            Self::OverlappingOutput => f.write_str("the output's strides make elements overlap"),
            Self::NotApplicable { what, reason } => write!(f, "{what} does not apply: {reason}"),
            Self::Singular => f.write_str("the matrix is singular"),
        }
    }
}

impl core::error::Error for Error {}
