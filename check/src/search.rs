//! Runs many random cases, and shrinks the first that fails.

use crate::isolate::{catching, isolated};
use crate::{Case, Family, Fault, Outcome, Sample};
use core::{fmt, time::Duration};
use quickcheck::{Arbitrary, Gen, QuickCheck};
use std::{boxed::Box, string::String, time::Instant, vec::Vec};

/// Cases that share one child process.
const BATCH: usize = 64;
/// A batch that takes longer counts as hung.
const PATIENCE_SECONDS: u32 = 300;

/// How long to look for a failing case.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// The same seed gives the same cases, in the same order.
    pub seed: u64,
    /// The most cases to run.
    pub cases: usize,
    /// No further batch of cases starts after this long.
    pub time: Duration,
    /// Whether cases run in child processes (on Unix), so that a crash can shrink too. Turn it off
    /// for a kernel that uses threads which were started before the search.
    pub isolate: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self { seed: 0, cases: 2000, time: Duration::MAX, isolate: true }
    }
}

/// The smallest failing case that was found. It prints as the fault and a test to paste.
#[derive(Clone)]
pub struct Failure<F> {
    /// The case.
    pub case: Case<F>,
    /// What went wrong in it.
    pub fault: Fault,
    /// The source of a test that repeats it.
    pub test: String,
}

impl<F> fmt::Display for Failure<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n\n{}", self.fault, self.test)
    }
}

/// As `Display`, so that `unwrap` shows the test.
impl<F> fmt::Debug for Failure<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<F> core::error::Error for Failure<F> {}

impl Search {
    fn generator(&self) -> Gen {
        Gen::from_size_and_seed(1, self.seed)
    }

    fn guard(&self, check: impl FnOnce() -> Outcome) -> Outcome {
        if self.isolate { isolated(PATIENCE_SECONDS, check) } else { catching(check) }
    }

    /// Gives the number of cases that passed `check`, or the first failure, shrunk. `call` is the
    /// source text that checks `case` in the printed test.
    pub fn run<F: Family>(
        &self,
        call: &str,
        check: impl Fn(&Case<F>) -> Outcome,
    ) -> Result<usize, Box<Failure<F>>> {
        let (start, mut generator, mut passed) = (Instant::now(), self.generator(), 0);
        let alone = |case: &Case<F>| self.guard(|| check(case));
        while passed < self.cases && (passed == 0 || start.elapsed() < self.time) {
            let count = BATCH.min(self.cases - passed);
            let batch: Vec<Sample<F>> =
                (0..count).map(|_| Sample::arbitrary(&mut generator)).collect();
            if let Err(fault) = self.guard(|| batch.iter().try_for_each(|sample| check(sample))) {
                let culprit = batch.iter().find_map(|sample| Some((sample, alone(sample).err()?)));
                let (case, fault) = match culprit {
                    Some((sample, fault)) => sample.clone().minimize(fault, alone),
                    None => {
                        let note = "no case fails alone, so the kernel keeps state or races";
                        ((*batch[0]).clone(), Fault(std::format!("{fault}; {note}")))
                    }
                };
                return Err(Box::new(Failure { test: case.as_test(call), case, fault }));
            }
            passed += count;
        }
        Ok(passed)
    }
}

/// Runs [`Family::CASES`] seeded cases on every backend, under quickcheck.
///
/// # Panics
/// If one fails or crashes, with the shrunk case as a test to paste.
pub fn assert_family<F: Family>() {
    // A child process leaves no coverage counts.
    let isolate = std::env::var_os("LLVM_PROFILE_FILE").is_none();
    let search = Search { cases: F::CASES, isolate, ..Search::default() };
    let property: fn(Sample<F>) -> bool = |sample| sample.check().is_ok();
    let outcome = search.guard(|| {
        let cases = F::CASES as u64;
        let mut runner = QuickCheck::new().rng(search.generator()).tests(cases).max_tests(cases);
        runner.quicktest(property).map(drop).map_err(|result| Fault(std::format!("{result:?}")))
    });
    if let Err(fault) = outcome {
        // quickcheck cannot outlive a crash, so the same cases run again to find the smallest.
        match search.run("case.check()", Case::<F>::check) {
            Err(failure) => panic!("{failure}\n"),
            Ok(_) => panic!("a failure did not repeat: {fault}"),
        }
    }
}
