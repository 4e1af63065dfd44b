//! The list of families, with their types erased, for `convlane check`, fuzz targets and firmware.

use crate::{Family, Sample};
use alloc::{format, string::String};
#[cfg(feature = "std")]
use {
    crate::{Case, Failure, Search},
    convlane_kernels::Backend,
    std::{boxed::Box, string::ToString},
};

/// One family of cases.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Its name.
    pub name: &'static str,
    /// Checks [`Sample::small_from_seed`] on every backend, and gives a failure as a test to paste.
    pub small: fn(u64) -> Result<(), String>,
    /// Runs a search on some backends. It gives the number of cases, or the shrunk failure.
    #[cfg(feature = "std")]
    pub search: fn(&Search, &[Backend]) -> Result<usize, String>,
    /// Checks the case that a fuzzer's bytes describe, and panics if it fails.
    #[cfg(feature = "std")]
    pub fuzz: fn(&[u8]),
}

impl Entry {
    /// The entry of the family `F`.
    pub const fn of<F: Family>(name: &'static str) -> Self {
        Self {
            name,
            small: |seed| {
                let case = Sample::<F>::small_from_seed(seed);
                case.check().map_err(|fault| format!("{fault}\n\n{}", case.as_test("case.check()")))
            },
            #[cfg(feature = "std")]
            search: |search, backends| {
                let found = search.run("case.check()", |case| case.check_on(backends));
                found.map_err(|failure: Box<Failure<F>>| failure.to_string())
            },
            #[cfg(feature = "std")]
            fuzz: |bytes| {
                let case = arbitrary::Unstructured::new(bytes).arbitrary::<Case<F>>();
                case.expect("any bytes make a case").assert();
            },
        }
    }
}
