//! The chip that a crate is for, and the backend that suits it.

use crate::{Backend, Error, Result};
use std::fmt;
use std::str::FromStr;
use target_lexicon::{Architecture, Endianness, HOST, OperatingSystem, PointerWidth, Triple};

/// One of Rust's targets, such as `thumbv7em-none-eabihf`.
#[derive(Clone, Debug)]
pub struct Target {
    name: String,
    triple: Triple,
    backend: Backend,
}

impl Target {
    /// The backend that plans are made for: `scalar` on a microcontroller, and otherwise
    /// `portable`, which every CPU of the target's kind can run.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Plans for another backend. The crate then gives an error on a CPU that lacks it.
    pub fn with_backend(self, backend: Backend) -> Result<Self> {
        let fits = match (backend, self.triple.architecture) {
            (Backend::Scalar, _) => true,
            (Backend::Avx512 | Backend::Avx2, Architecture::X86_64) => !self.is_bare(),
            (Backend::Neon, Architecture::Aarch64(_)) => true,
            _ => backend == self.backend,
        };
        let refusal =
            || Error::Invalid(format!("a crate for {self} cannot use the {backend} backend"));
        fits.then(|| Self { backend, ..self.clone() }).ok_or_else(refusal)
    }

    fn is_bare(&self) -> bool {
        self.triple.operating_system == OperatingSystem::None_
    }

    pub(super) fn is_wasm(&self) -> bool {
        self.triple.architecture == Architecture::Wasm32
    }

    pub(super) fn is_msvc(&self) -> bool {
        self.triple.environment == target_lexicon::Environment::Msvc
    }

    /// The largest array that the target can hold.
    pub(super) fn most_bytes(&self) -> usize {
        if self.triple.pointer_width() == Ok(PointerWidth::U64) {
            usize::MAX
        } else {
            i32::MAX as usize
        }
    }
}

impl Default for Target {
    fn default() -> Self {
        Self { name: HOST.to_string(), triple: HOST, backend: Backend::Portable }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let refusal = |why: &dyn fmt::Display| Error::Invalid(format!("the target {name:?} {why}"));
        let triple: Triple = name.parse().map_err(|cause| {
            refusal(&format_args!("is not one like thumbv7em-none-eabihf: {cause}"))
        })?;
        if triple.endianness() != Ok(Endianness::Little)
            || triple.pointer_width() == Ok(PointerWidth::U16)
        {
            return Err(refusal(&"must be little-endian, with pointers of at least 32 bits"));
        }
        let mut target = Self { name: name.into(), triple, backend: Backend::Portable };
        let is_microcontroller =
            target.is_bare() || target.triple.operating_system == OperatingSystem::Espidf;
        if is_microcontroller && !matches!(target.triple.architecture, Architecture::Aarch64(_)) {
            target.backend = Backend::Scalar;
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
