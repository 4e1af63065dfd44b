//! `bench dot` and `bench norm`.

use super::inputs::{self, flat};
use super::{Bench, Case, Contender};
use convlane::linalg::{self, Norm};
use convlane::ndarray::ArrayView1;
use convlane::{Backend, Engine, Result};
use std::hint::black_box;

/// The dot product of two vectors
#[derive(clap::Args)]
pub(super) struct DotArgs {
    /// The length of each vector
    #[arg(value_name = "N", value_parser = inputs::size)]
    len: Option<usize>,
}

/// The Euclidean norm of a vector
#[derive(clap::Args)]
pub(super) struct NormArgs {
    /// The length of the vector
    #[arg(value_name = "N", value_parser = inputs::size)]
    len: Option<usize>,
}

impl DotArgs {
    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        for len in lengths(bench, self.len)? {
            let (x, y) = (&inputs::random(len, 1)?, &inputs::random(len, 2)?);
            let case = case("dot", len, exact_dot(x.view(), y.view()));
            let autovec = Contender::autovec(
                #[inline(always)]
                |out| out[0] = dot_in_lanes(flat(black_box(x)), flat(y)),
            );
            compare(bench, case, autovec, |engine| linalg::dot(engine, x.view(), y.view()))?;
        }
        Ok(())
    }
}

impl NormArgs {
    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        for len in lengths(bench, self.len)? {
            let x = &inputs::random(len, 1)?;
            let case = case("norm", len, exact_dot(x.view(), x.view()).sqrt());
            let autovec = Contender::autovec(
                #[inline(always)]
                |out| out[0] = dot_in_lanes(flat(black_box(x)), flat(x)).sqrt(),
            );
            compare(bench, case, autovec, |engine| linalg::norm(engine, x.view(), Norm::L2))?;
        }
        Ok(())
    }
}

fn lengths(bench: &Bench<'_>, given: Option<usize>) -> Result<Vec<usize>> {
    bench.sizes(given, (2..12).map(|power| 1 << (2 * power)), usize::lt)
}

fn case(operation: &'static str, len: usize, exact: f64) -> Case {
    Case::new(operation, len, 2.0 * len as f64).expecting(1, |_| exact)
}

fn compare(
    bench: &mut Bench<'_>,
    case: Case,
    autovec: Contender<'_>,
    call: impl Fn(&Engine) -> Result<f32>,
) -> Result<()> {
    let (engines, call) = (bench.engines()?, &call);
    let contenders = engines.iter().map(|engine| {
        let algorithm = if engine.backend() == Backend::Loops { "naive" } else { "blocked" };
        Contender::new(engine, algorithm, move |out| call(engine).map(|value| out[0] = value))
    });
    let mut contenders: Vec<_> = contenders.collect();
    contenders.push(autovec);
    bench.compare(case, contenders)
}

fn exact_dot(x: ArrayView1<f32>, y: ArrayView1<f32>) -> f64 {
    x.iter().zip(y).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum()
}

/// The compiler may not reorder a sum, so it gets independent ones to put in its lanes.
#[inline(always)]
fn dot_in_lanes(x: &[f32], y: &[f32]) -> f32 {
    const SUMS: usize = 32;
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<SUMS>(), y.as_chunks::<SUMS>());
    let mut sums = [0.0; SUMS];
    for (x, y) in x.iter().zip(y) {
        for (sum, (x, y)) in sums.iter_mut().zip(x.iter().zip(y)) {
            *sum += x * y;
        }
    }
    sums.into_iter().chain(x_rest.iter().zip(y_rest).map(|(x, y)| x * y)).sum()
}
