//! `inspect` of a quantised or TFLite model.

use crate::cli::columns::{aligned, row};
use crate::cli::models::sides;
use convlane::graph::{self, Graph, Program};
use convlane::{Activation, Engine, Result};
use serde_json::{Value, json};

fn levels(value: &graph::Value) -> String {
    value.scales.first().map_or(String::new(), |scale| {
        format!("{scale:.3e} * (q {:+})", -i64::from(value.zero_point))
    })
}

pub(super) fn describe(engine: &Engine, graph: &Graph) -> Result<(Value, String)> {
    let (program, input) = (Program::new(engine, graph)?, graph.input());
    let mut table = vec![
        row([
            "layer",
            "type",
            "algorithm",
            "elements",
            "levels",
            "output",
            "parameters",
            "multiply-adds",
        ]),
        row(["input", "", "", input.kind.name(), &levels(input), &sides(&input.shape)]),
    ];
    let (mut layers, mut totals) = (Vec::new(), [0u64; 2]);
    for (at, node) in graph.nodes().iter().enumerate() {
        let (output, algorithm) = (&graph.values()[node.output], program.algorithm(at));
        let parameters: usize = graph.constants_of(node).map(graph::Value::elements).sum();
        let counts = [parameters as u64, graph.multiply_adds(node)];
        totals = [0, 1].map(|side| totals[side].saturating_add(counts[side]));
        let activation = (node.activation != Activation::Identity).then(|| node.activation.name());
        layers.push(json!({
            "name": at.to_string(), "type": node.op.name(), "activation": activation, "output": output.shape,
            "elements": output.kind.name(), "scale": output.scales.first(), "zero_point": output.zero_point,
            "parameters": counts[0], "multiply_adds": counts[1], "algorithm": algorithm,
        }));
        let kind =
            activation.map_or(node.op.name().into(), |name| format!("{}, {name}", node.op.name()));
        let [parameters, products] = counts.map(super::count_or_blank);
        let (algorithm, elements) = (algorithm.unwrap_or(""), output.kind.name());
        table.push(row([
            &at.to_string(),
            &kind,
            algorithm,
            elements,
            &levels(output),
            &sides(&output.shape),
            &parameters,
            &products,
        ]));
    }
    table.push(row(["total", "", "", "", "", "", &totals[0].to_string(), &totals[1].to_string()]));
    let (weight_bytes, arena_bytes, backend) =
        (graph.weight_bytes(), program.arena_bytes(), engine.backend());
    let json = json!({
        "input": input.sample_shape(), "input_elements": input.kind.name(), "input_scale": input.scales.first(),
        "input_zero_point": input.zero_point, "layers": layers, "parameters": totals[0], "multiply_adds": totals[1],
        "weight_bytes": weight_bytes, "arena_bytes": arena_bytes, "backend": backend.name(),
    });
    let text = format!(
        "{}\n\nweights: {weight_bytes} bytes\narena: {arena_bytes} bytes for each thread on {backend}",
        aligned(&table, 5)
    );
    Ok((json, text))
}
