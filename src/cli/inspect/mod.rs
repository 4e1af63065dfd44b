//! `convlane inspect`: what a model is made of, and what running it takes.

mod firmware;
mod graph;

use super::Options;
use super::columns::{aligned, row};
use super::models::{self, Choice, sides};
use convlane::Result;
use convlane::compile::{Mode, Program};
use convlane::data::Preprocessing;
use convlane::model::Model;
use convlane::report::digits;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

/// The most coefficients, and the most classes, that are listed in text.
const MOST_LISTED: usize = 100;

/// Show a model's layers, shapes, parameters, multiply-adds, algorithms and memory
#[derive(clap::Args)]
pub struct Args {
    /// A saved or TFLite model, a TOML architecture, or a built-in model's name
    model: PathBuf,
    #[command(flatten)]
    chip: super::export::ChipArgs,
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        if self.chip.is_given() {
            let (firmware, mut json, sizes) = self.chip.plan(&self.model, options)?;
            let (layers, table) = firmware::describe(&firmware);
            json["layers"] = layers;
            return options.print(json, format!("{table}\n\n{sizes}"));
        }
        if let Some(model) = models::quantized(&self.model)? {
            let (mut json, mut text) = graph::describe(&options.engine()?, model.graph())?;
            if let models::Quantized::Saved(model) = &model {
                add_preprocessing(model.preprocessing(), &mut json, &mut text);
            }
            return options.print(json, text);
        }
        let (network, model) = Choice::network(&self.model)?;
        let (architecture, backend) = (network.architecture(), options.engine()?.backend());
        let program = Program::new(architecture, backend, Mode::Inference)
            .map_err(|cause| cause.in_file(&self.model))?;
        let parameters: Vec<_> = architecture.parameters().collect();
        let products: Vec<_> = architecture.multiply_adds().collect();

        let input = architecture.input_shape();
        let mut table = vec![
            row(["layer", "type", "algorithm", "output", "parameters", "multiply-adds"]),
            row(["input", "", "", &sides(input)]),
        ];
        let mut layers = Vec::new();
        for (at, node) in architecture.nodes().iter().enumerate() {
            let (kind, output, algorithm) =
                (node.layer.kind(), &architecture.shapes()[at], program.algorithms()[at]);
            layers.push(json!({
                "name": node.name, "type": kind, "inputs": node.inputs, "output": output, "frozen": node.frozen,
                "parameters": parameters[at], "multiply_adds": products[at], "algorithm": algorithm,
            }));
            let reads = if node.inputs.is_empty() {
                String::new()
            } else {
                format!(" of {}", node.inputs.join(", "))
            };
            let kind = format!("{kind}{reads}{}", if node.frozen { ", frozen" } else { "" });
            let counts = [parameters[at] as u64, products[at]].map(count_or_blank);
            table.push(row([
                &node.name,
                &kind,
                algorithm.unwrap_or(""),
                &sides(output),
                &counts[0],
                &counts[1],
            ]));
        }
        let (parameters, products) =
            (parameters.iter().sum::<usize>(), products.iter().sum::<u64>());
        table.push(row(["total", "", "", "", &parameters.to_string(), &products.to_string()]));

        let weight_bytes: usize = network.tensors().map(|(_, values)| size_of_val(values)).sum();
        let (arena_bytes, lanes) = (program.arena_bytes(), program.shard_size());
        let mut json = json!({
            "input": input, "layers": layers, "parameters": parameters, "multiply_adds": products,
            "weight_bytes": weight_bytes, "arena_bytes": arena_bytes, "backend": backend.name(),
        });
        let mut text = format!(
            "{}\n\nweights: {weight_bytes} bytes\narena: {arena_bytes} bytes for each thread, with {lanes} samples at once on {backend}",
            aligned(&table, 3)
        );
        if let Some(model) = &model {
            add_preprocessing(model.preprocessing(), &mut json, &mut text);
            add_coefficients(model, &mut json, &mut text);
        }
        options.print(json, text)
    }
}

fn count_or_blank(count: u64) -> String {
    if count == 0 { String::new() } else { count.to_string() }
}

fn add_preprocessing(preprocessing: &Preprocessing, json: &mut Value, text: &mut String) {
    json["preprocessing"] = json!(preprocessing);
    if let Some(names) = preprocessing.schema.classes().filter(|names| names.len() <= MOST_LISTED) {
        *text += &format!("\nclasses: {}", names.join(", "));
    }
}

/// Appends the formula of a linear model with one output, in the data's own units.
pub(super) fn add_coefficients(model: &Model, json: &mut Value, text: &mut String) {
    let Some([formula]) = model.coefficients().and_then(|all| <[_; 1]>::try_from(all).ok()) else {
        return;
    };
    let terms = || model.schema().feature_names().into_iter().zip(formula.slopes.iter().copied());
    json["intercept"] = formula.intercept.into();
    json["coefficients"] =
        terms().map(|(name, slope)| (name, slope.into())).collect::<Map<_, _>>().into();
    if formula.slopes.len() <= MOST_LISTED {
        let mut table = vec![row(["input", "coefficient"])];
        let terms = terms().chain([("(intercept)".into(), formula.intercept)]);
        table.extend(terms.map(|(name, value)| vec![name, digits(value)]));
        *text += &format!("\n\n{}", aligned(&table, 1));
    }
}
