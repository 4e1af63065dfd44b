//! `--int8`: quantised products and models, with their weights packed beforehand.

use super::{Bench, Case, Contender, inputs};
use convlane::Result;
use convlane::graph::{Graph, Kind, Program};
use convlane::kernels::geometry::ConvShape;
use convlane::kernels::int8::{Conv, Multiplier, Output, Rounding, Weights};
use convlane::kernels::reference;
use std::hint::black_box;

const ZERO_POINT: i8 = -3;
const OUTPUT: Output = Output { zero_point: 5, range: [i8::MIN, i8::MAX] };

fn random_bytes(len: usize, seed: u64) -> Result<Vec<i8>> {
    Ok(inputs::random(len, seed)?.iter().map(|value| (128.0 * value) as i8).collect())
}

/// From NHWC bytes to NHWC bytes. The error is in levels, relative to the largest.
pub(super) fn product(
    bench: &mut Bench<'_>,
    case: Case,
    shape: ConvShape,
    rounding: Rounding,
) -> Result<()> {
    let outputs = inputs::elements(&[shape.output_len()])?;
    let (input, values) =
        (&random_bytes(shape.input_len(), 1)?, &random_bytes(shape.weights_len(), 2)?);
    // It spreads the sums over most of the output's range.
    let multiplier = Multiplier::of(0.01 / (shape.patch_len() as f64).sqrt())?;
    let multipliers = &vec![multiplier; shape.out_channels];
    let case = case.expecting(outputs, |at| {
        let sum = reference::int8::conv_sum(&shape, input, ZERO_POINT, values, at);
        OUTPUT.byte(multiplier.apply(sum, rounding)).into()
    });
    let (engines, mut contenders) = (bench.engines()?, Vec::new());
    for engine in &engines {
        let plan = Conv::new(engine.backend(), shape, rounding, OUTPUT)?;
        let lens = [plan.packed_len(), plan.scratch_len(engine.threads()), outputs.div_ceil(4)];
        let [packed, scratch, output] = lens.map(inputs::zeros);
        let (mut packed, mut scratch, mut output, mut is_first) =
            (packed?, scratch?, output?, true);
        let weights = Weights { values, bias: None, multipliers, input_zero_point: ZERO_POINT };
        plan.pack(weights, inputs::cast(&mut packed))?;
        contenders.push(Contender::new(engine, plan.method(), move |shown| {
            let (packed, output) = (inputs::cast(&mut packed), inputs::cast(&mut output));
            plan.run(black_box(input), packed, output, inputs::cast(&mut scratch), engine)?;
            // Only the first call is compared, and it is not timed.
            if std::mem::take(&mut is_first) {
                shown.iter_mut().zip(output).for_each(|(shown, byte)| *shown = (*byte).into());
            }
            Ok(())
        }));
    }
    bench.compare(case, contenders)
}

/// A graph on `count` random inputs.
pub(super) fn graph(bench: &mut Bench<'_>, name: &str, graph: &Graph, count: usize) -> Result<()> {
    let len = inputs::elements(&[count, graph.input().elements()])?;
    let input: &Vec<u8> = &match graph.input().kind {
        Kind::F32 => bytemuck::cast_slice(inputs::flat(&inputs::random(len, 1)?)).into(),
        _ => bytemuck::cast_vec(random_bytes(len, 1)?),
    };
    let mut contenders = Vec::new();
    for engine in bench.engines()? {
        let program = Program::new(&engine, graph)?;
        let algorithms = super::network::distinct(
            (0..graph.nodes().len()).filter_map(|at| program.algorithm(at)),
        );
        let mut output = vec![0; inputs::elements(&[count, graph.output().bytes()])?];
        contenders.push(Contender::new(&engine, algorithms, move |_| {
            program.run_into(black_box(input), &mut output)
        }));
    }
    let products: f64 = graph.nodes().iter().map(|node| graph.multiply_adds(node) as f64).sum();
    bench.compare(
        Case::new("model", format!("{name}, batch {count}"), 2.0 * products * count as f64),
        contenders,
    )
}
