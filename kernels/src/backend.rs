//! Backends as plain data: any of them can be planned for on any host, and run where available.

use crate::{Error, Result, simd};
use core::{fmt, str::FromStr};

/// An instruction set that the kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// x86-64 with AVX-512 F, DQ, BW and VL: 16 lanes.
    Avx512,
    /// x86-64 with AVX2 and FMA: 8 lanes.
    Avx2,
    /// AArch64 NEON: 4 lanes.
    Neon,
    /// Whatever the build's baseline offers (SSE2, NEON, simd128 or scalar): 4 lanes. Builds for
    /// microcontrollers leave it out.
    Portable,
    /// The portable vectors with the tile shapes of AVX-512, for tests on CPUs without it.
    #[cfg(feature = "portable16")]
    Portable16,
    /// Register tiles without vectors, for microcontrollers: 1 lane. On Cortex-M4, M7 and M33 its
    /// int8 kernels use the DSP instructions.
    Scalar,
    /// Plain loops without vectors: the baseline.
    Loops,
}

/// What planners know about the hardware behind a [`Backend`].
///
/// The cache sizes are those of the smaller chips of each kind, and are never measured, so a plan
/// and its results do not depend on the machine that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// `f32` values in a vector.
    pub lanes: usize,
    /// Vector registers.
    pub registers: usize,
    /// Bytes of level 1 data cache.
    pub l1_bytes: usize,
    /// Bytes of level 2 cache for one core.
    pub l2_bytes: usize,
}

impl Backend {
    /// Every backend, fastest first.
    pub const ALL: &'static [Self] = &[
        Self::Avx512,
        Self::Avx2,
        Self::Neon,
        Self::Portable,
        #[cfg(feature = "portable16")]
        Self::Portable16,
        Self::Scalar,
        Self::Loops,
    ];

    /// The fastest backend that this CPU can run.
    #[inline]
    pub fn detect() -> Self {
        Self::available().next().unwrap_or(Self::Scalar)
    }

    /// The backends that this CPU can run, fastest first.
    #[inline]
    pub fn available() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.iter().copied().filter(|backend| backend.is_available())
    }

    /// Whether this CPU, and its operating system, can run the backend.
    #[inline]
    pub fn is_available(self) -> bool {
        match self {
            Self::Avx512 => simd::detect::features().has_avx512_backend(),
            Self::Avx2 => simd::detect::features().has_avx2_backend(),
            Self::Neon => simd::detect::features().has_neon_backend(),
            Self::Portable => cfg!(portable_vectors),
            _ => true,
        }
    }

    /// The backend itself if this CPU can run it, or else [`Error::Unavailable`].
    #[inline]
    pub fn require(self) -> Result<Self> {
        if self.is_available() { Ok(self) } else { Err(Error::Unavailable(self)) }
    }

    /// The names of the usable CPU features that the choice of backend depends on.
    pub fn cpu_features() -> impl Iterator<Item = &'static str> {
        simd::detect::features().names()
    }

    /// The name that [`FromStr`] reads.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::Portable => "portable",
            #[cfg(feature = "portable16")]
            Self::Portable16 => "portable16",
            Self::Scalar => "scalar",
            Self::Loops => "loops",
        }
    }

    /// The hardware that plans for this backend assume.
    pub const fn target(self) -> Target {
        let (lanes, registers, l2_kib) = match self {
            Self::Avx512 => (16, 32, 1024),
            Self::Avx2 => (8, 16, 512),
            Self::Neon => (4, 32, 512),
            Self::Portable => (4, 16, 256),
            #[cfg(feature = "portable16")]
            Self::Portable16 => return Self::Avx512.target(),
            Self::Scalar | Self::Loops => (1, 16, 256),
        };
        Target { lanes, registers, l1_bytes: 32 << 10, l2_bytes: l2_kib << 10 }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    /// Reads a backend's name, or `auto` for [`Backend::detect`].
    fn from_str(name: &str) -> Result<Self> {
        if name.eq_ignore_ascii_case("auto") {
            return Ok(Self::detect());
        }
        let choices = "auto, avx512, avx2, neon, portable, scalar, loops";
        let known = Self::ALL.iter().find(|backend| name.eq_ignore_ascii_case(backend.name()));
        known.copied().ok_or(Error::UnknownName { what: "backend", choices })
    }
}
