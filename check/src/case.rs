//! A case: a shape from some family, and the setup that its buffers are made from.

use crate::{Draw, Lab, Outcome, Placement, Values};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use convlane_kernels::Backend;
use core::fmt::Debug;

/// The shapes of one operation, and how to check the operation on one of them.
///
/// A failing shape is printed with `Debug` as part of a test, so keep its fields public and
/// re-export the variants of its enums from its module.
pub trait Family: Clone + Debug + 'static {
    /// How many cases a property test runs.
    const CASES: usize = 300;

    /// Makes a shape. The simplest choices should give the simplest shape.
    fn draw(draw: &mut Draw<'_>) -> Self;

    /// Runs the operation and compares it with the oracle.
    fn check(&self, lab: &Lab<'_>) -> Outcome;
}

/// All of a case but its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setup {
    /// The seed of the inputs' values.
    pub seed: u64,
    /// Their kind.
    pub values: Values,
    /// Where buffers lie.
    pub placement: Placement,
    /// How many workers must give the same bits as one.
    pub workers: usize,
}

impl Setup {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let offset = Placement::Offset(draw.int(0..=15));
        let placement = [Placement::PageEnd, Placement::PageEnd, Placement::PageStart, offset];
        Self {
            placement: draw.pick(&placement),
            values: draw.pick(&Values::ALL),
            workers: draw.int(1..=5),
            seed: draw.int(0..=0xffff) as u64,
        }
    }
}

/// Everything needed to repeat one check.
#[derive(Clone, Debug, PartialEq)]
pub struct Case<F> {
    /// The sizes and options of the operation.
    pub shape: F,
    /// Its values and memory.
    pub setup: Setup,
}

impl<F: Family> Case<F> {
    pub(crate) fn draw(draw: &mut Draw<'_>) -> Self {
        // First, so that its choices keep their places when a shape makes fewer.
        let setup = Setup::draw(draw);
        Self { shape: F::draw(draw), setup }
    }

    /// Checks convlane's kernels on the given backends.
    pub fn check_on(&self, backends: &[Backend]) -> Outcome {
        Lab::with(self.setup, backends, |lab| self.shape.check(lab))
    }

    /// Checks convlane's kernels on every backend of this CPU.
    pub fn check(&self) -> Outcome {
        self.check_on(&Backend::available().collect::<Vec<_>>())
    }

    /// The source of a test that makes this case, as `case`, and unwraps `call`.
    pub fn as_test(&self, call: &str) -> String {
        let path = core::any::type_name::<F>();
        let module = path.rsplit_once("::").map_or(path, |(module, _)| module);
        let mut imports = String::from("use convlane_check::literal::*;");
        if !module.starts_with("convlane_check::harness") {
            // By name too, since `literal` has shapes of its own.
            imports += &format!("\n    use {{{module}::*, {path}}};");
        }
        let Self { shape, setup } = self;
        format!(
            "#[test]\nfn shrunk_case() {{\n    {imports}\n    let shape = {shape:?};\n    \
             let setup = {setup:?};\n    let case = Case {{ shape, setup }};\n    \
             {call}.unwrap();\n}}"
        )
    }

    /// Checks convlane's kernels on every backend of this CPU.
    ///
    /// # Panics
    /// If one is wrong, with a test to paste.
    #[track_caller]
    pub fn assert(&self) {
        if let Err(fault) = self.check() {
            panic!("{fault}\n\n{}\n", self.as_test("case.check()"));
        }
    }
}

/// Checks one shape on every backend, against a guard page at each end: for sweeps over tile edges.
///
/// # Panics
/// If a kernel is wrong, with a test to paste.
#[track_caller]
pub fn assert_shape<F: Family>(shape: F) {
    for (values, placement, workers) in
        [(Values::Uniform, Placement::PageEnd, 1), (Values::NonFinite, Placement::PageStart, 3)]
    {
        Case { shape: shape.clone(), setup: Setup { seed: 1, values, placement, workers } }
            .assert();
    }
}
