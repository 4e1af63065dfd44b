//! `inspect` for another chip: what `export` would write.

use crate::cli::columns::{aligned, row};
use crate::cli::models::sides;
use convlane::export::Firmware;
use serde_json::{Value, json};

/// Each operator's figures, as JSON and as a table.
pub(super) fn describe(firmware: &Firmware) -> (Value, String) {
    let graph = firmware.graph();
    let mut table = vec![row([
        "operator",
        "type",
        "algorithm",
        "output",
        "multiply-adds",
        "weight bytes",
        "arena bytes",
    ])];
    let mut layers = Vec::new();
    for (at, (node, layer)) in graph.nodes().iter().zip(firmware.layers()).enumerate() {
        let (shape, products) = (&graph.values()[node.output].shape, graph.multiply_adds(node));
        layers.push(json!({
            "name": at.to_string(), "type": node.op.name(), "algorithm": layer.algorithm, "output": shape,
            "multiply_adds": products, "weight_bytes": layer.weight_bytes, "arena_bytes": layer.live_bytes,
        }));
        let [products, weights, live] =
            [products, layer.weight_bytes as u64, layer.live_bytes as u64]
                .map(super::count_or_blank);
        let algorithm = layer.algorithm.unwrap_or("");
        table.push(row([
            &at.to_string(),
            node.op.name(),
            algorithm,
            &sides(shape),
            &products,
            &weights,
            &live,
        ]));
    }
    (layers.into(), aligned(&table, 3))
}
