//! TFLite models, in int8 or `f32`, with one input and one output.
//!
//! Every tensor has the shape that the file states. So the arithmetic on shapes that a converter
//! leaves for a variable batch is already folded, and its operators are dropped.

mod flat;
mod names;
mod operators;
mod tensors;

use super::parse_file;
use crate::graph::{Draft, Graph};
use crate::{Error, Result};
use flat::{Table, Tables};
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// Reads a model. An operator or a type that is not supported is refused by name.
pub fn read(path: impl AsRef<Path>) -> Result<Graph> {
    parse_file(path.as_ref(), parse)
}

/// Whether the extension is that of a TFLite model.
pub fn is_tflite(path: impl AsRef<Path>) -> bool {
    super::extension(path.as_ref()) == "tflite"
}

struct Reader<'a> {
    file: &'a [u8],
    tensors: Tables<'a>,
    buffers: Tables<'a>,
    /// Tensors may share their data, so what is copied has a limit of its own.
    bytes_left: usize,
    graph: Draft,
    /// The value of each tensor that has been read, and the tensors that only describe shapes.
    positions: HashMap<i32, usize>,
    shapes: HashSet<i32>,
}

/// Parses the bytes of a model.
pub fn parse(file: &[u8]) -> Result<Graph> {
    if file.get(4..8) != Some(b"TFL3") {
        return Err(Error::invalid("this is not a TFLite model"));
    }
    let [codes, subgraphs, buffers] = [1, 2, 4].map(|field| Table::at(file, 0)?.tables(field));
    let (codes, main) = (codes?, subgraphs?.get(0)?);
    let (tensors, operators) = (main.tables(0)?, main.tables(3)?);
    let [inputs, outputs] = [1, 2].map(|field| main.numbers::<i32>(field).map(Vec::from_iter));
    let (inputs, outputs) = (inputs?, outputs?);
    let (&[input], &[output]) = (&inputs[..], &outputs[..]) else {
        return Err(Error::Invalid(format!(
            "the model has {} inputs and {} outputs; only one of each is supported",
            inputs.len(),
            outputs.len()
        )));
    };
    if operators.len > Graph::MAX_NODES {
        return Err(Error::Limit(format!("a model has at most {} operators", Graph::MAX_NODES)));
    }
    let mut reader = Reader {
        file,
        tensors,
        buffers: buffers?,
        bytes_left: file.len().saturating_mul(8).max(1 << 20),
        graph: Draft::default(),
        positions: HashMap::new(),
        shapes: HashSet::new(),
    };
    for index in 0..operators.len {
        let operator = operators.get(index)?;
        let name = names::of_operator(codes.get(operator.scalar(0, 0u32)? as usize)?)?;
        let blame = |cause| Error::Invalid(format!("operator {index} ({name}): {cause}"));
        reader.operator(&name, operator).map_err(blame)?;
    }
    let ends = [reader.position(input)?, reader.position(output)?];
    Graph::new(reader.graph.values, reader.graph.nodes, ends)
}
