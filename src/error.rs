//! The library's one error type.

use std::path::{Path, PathBuf};

/// The result of a call into the library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names its cause in full.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A kernel refused its arguments.
    #[error(transparent)]
    Kernel(#[from] convlane_kernels::Error),
    /// Shapes do not fit together.
    #[error("{0}")]
    Shape(String),
    /// A setting or a value is not usable.
    #[error("{0}")]
    Invalid(String),
    /// The input is past one of the documented limits.
    #[error("{0}")]
    Limit(String),
    /// Memory for a buffer could not be had.
    #[error("cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The size of the buffer.
        bytes: usize,
    },
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Something went wrong with a file.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: Box<Error>,
    },
}

impl Error {
    /// An [`Error::Invalid`] with another library's message.
    pub fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    /// Names the file that the error is about, unless it names one already.
    pub fn in_file(self, path: impl AsRef<Path>) -> Self {
        match self {
            Self::File { .. } => self,
            cause => Self::File { path: path.as_ref().into(), cause: Box::new(cause) },
        }
    }
}
