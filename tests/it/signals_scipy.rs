//! Signals, Toeplitz matrices and image filters against values from SciPy, on every backend.

use crate::signals::engines;
use convlane::filter::{Border, Effect, Kernel, filter};
use convlane::ndarray::{Array1, Array2, Axis};
use convlane::signal::{Mode, Toeplitz, convolve, correlate, polynomial, solve_toeplitz};
use convlane::{Engine, Result};

#[derive(Debug, serde::Deserialize)]
struct Case {
    operation: String,
    option: String,
    sizes: Vec<usize>,
    len: usize,
    samples: Vec<f32>,
}

/// The inputs that the fixture's script uses.
fn values(count: usize, seed: u32) -> Array1<f32> {
    Array1::from_shape_fn(count, |index| {
        let mixed = (index as u32 + seed * 7919).wrapping_mul(2_654_435_761);
        ((mixed ^ (mixed >> 15)).wrapping_mul(2_246_822_519) >> 28) as f32 - 8.0
    })
}

fn matrix(rows: usize, columns: usize, seed: u32) -> Array2<f32> {
    values(rows * columns, seed).into_shape_with_order((rows, columns)).unwrap()
}

fn compute(engine: &Engine, case: &Case) -> Result<Array1<f32>> {
    let (m, n) = (case.sizes[0], case.sizes[1]);
    let (mut first, second, x) = (values(m, 1), values(n, 2), matrix(n, 2, 3));
    if case.operation == "solve" {
        first[0] = case.option.parse().unwrap();
    }
    let (first, second, x) = (first.view(), second.view(), x.view());
    let mode = match case.option.as_str() {
        "same" => Mode::Same,
        "valid" => Mode::Valid,
        "causal" => Mode::Causal,
        _ => Mode::Full,
    };
    Ok(match case.operation.as_str() {
        "convolve" => convolve(engine, first, second, mode)?,
        "correlate" => correlate(engine, first, second, mode)?,
        "evaluate" => {
            polynomial::evaluate(engine, first, n)?.iter().flat_map(|z| [z.re, z.im]).collect()
        }
        "toeplitz" => Toeplitz::new(engine, first, second)?.apply_to_columns(x)?.into_flat(),
        "hankel" => Toeplitz::hankel(engine, first, second)?.apply_to_columns(x)?.into_flat(),
        "circulant" => Toeplitz::circulant(engine, first)?.apply_to_columns(x)?.into_flat(),
        "solve" => solve_toeplitz(engine, first, second, x)?.into_flat(),
        "filter" => {
            let kernel = Kernel::new(matrix(case.sizes[2], case.sizes[3], 2).view())?;
            filter(engine, matrix(m, n, 1).view(), &kernel, case.option.parse()?)?.into_flat()
        }
        "named" => {
            let planes = matrix(m, n, 1).insert_axis(Axis(0));
            case.option
                .parse::<Effect>()?
                .response(engine, planes.view(), Border::Reflect)?
                .into_flat()
        }
        other => panic!("the fixture has an unknown operation {other}"),
    })
}

#[test]
fn every_case_agrees_with_scipy() {
    let lines = include_str!("../fixtures/signals/scipy.jsonl").lines();
    let cases: Vec<Case> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(cases.len() > 100);
    for engine in engines() {
        for case in &cases {
            let found = compute(&engine, case).unwrap_or_else(|error| panic!("{case:?}: {error}"));
            assert_eq!(found.len(), case.len, "{case:?}");
            let scale = found.fold(0.0, |peak, value| value.abs().max(peak));
            for (index, expected) in case.samples.iter().enumerate() {
                let found = found[index * (case.len - 1) / (case.samples.len() - 1).max(1)];
                let backend = engine.backend();
                assert!(
                    (found - expected).abs() <= 2e-6 * scale,
                    "{backend}: {found} at {index} of {case:?}"
                );
            }
        }
    }
}
