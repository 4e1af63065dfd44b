//! A quantised model's graph: its structure in the metadata, and its constants as tensors.

use super::container::Container;
use super::{from_json, json};
use crate::graph::{Graph, Kind, Node, Value};
use crate::{Error, Result};
use safetensors::Dtype;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

pub(super) const KEY: &str = "convlane.graph";

#[derive(Serialize, Deserialize)]
struct Structure<'a> {
    values: Cow<'a, [Value]>,
    nodes: Cow<'a, [Node]>,
    input: usize,
    output: usize,
}

fn dtype(kind: Kind) -> Dtype {
    match kind {
        Kind::F32 => Dtype::F32,
        Kind::I8 => Dtype::I8,
        Kind::U8 => Dtype::U8,
        Kind::I32 => Dtype::I32,
    }
}

fn name(position: usize) -> String {
    format!("values.{position}")
}

pub(super) fn pack<'a>(file: &mut Container<'a>, graph: &'a Graph) -> Result<()> {
    let ([input, output], values) = (graph.ends(), graph.values());
    let structure = Structure { values: values.into(), nodes: graph.nodes().into(), input, output };
    file.metadata.insert(KEY.into(), json(&structure)?);
    for (position, value) in values.iter().enumerate() {
        if let Some(data) = &value.data {
            file.put_tensor(name(position), (dtype(value.kind), value.shape.clone(), data))?;
        }
    }
    Ok(())
}

pub(super) fn unpack(file: &Container<'_>) -> Result<Graph> {
    let Structure { values, nodes, input, output } = from_json(file, KEY)?;
    let mut values = values.into_owned();
    for (position, value) in values.iter_mut().enumerate() {
        let Some((kind, shape, data)) = file.tensor(&name(position)) else { continue };
        if (*kind, shape) != (dtype(value.kind), &value.shape) {
            let name = name(position);
            return Err(Error::Invalid(format!(
                "the file is damaged: tensor {name:?} does not fit the graph"
            )));
        }
        value.data = Some(data.to_vec());
    }
    Graph::new(values, nodes.into_owned(), [input, output])
}
