//! The list of families, with their types erased, for `convlane check` and the fuzz targets.

use crate::{Case, Failure, Family, Search};
use convlane_kernels::Backend;
use std::boxed::Box;
use std::string::{String, ToString};

/// One family of cases.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Its name.
    pub name: &'static str,
    /// Runs a search on some backends. It gives the number of cases, or the shrunk failure.
    pub search: fn(&Search, &[Backend]) -> Result<usize, String>,
    /// Checks the case that a fuzzer's bytes describe, and panics if it fails.
    pub fuzz: fn(&[u8]),
}

impl Entry {
    /// The entry of the family `F`.
    pub const fn of<F: Family>(name: &'static str) -> Self {
        Self {
            name,
            search: |search, backends| {
                let found = search.run("case.check()", |case| case.check_on(backends));
                found.map_err(|failure: Box<Failure<F>>| failure.to_string())
            },
            fuzz: |bytes| {
                let case = arbitrary::Unstructured::new(bytes).arbitrary::<Case<F>>();
                case.expect("any bytes make a case").assert();
            },
        }
    }
}
