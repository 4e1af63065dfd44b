//! Models and checkpoints, each one safetensors file with PyTorch's names and layouts.
//!
//! A checkpoint is a model file with more in it, so whatever reads a model reads a checkpoint too.

mod container;
mod graph;
mod training;

use super::architecture::Blueprint;
use super::{parse_file, replace};
use crate::data::Preprocessing;
use crate::graph::Graph;
use crate::model::{Inference, Model};
use crate::train::{Checkpoint, Loss};
use crate::{Error, Result};
use container::Container;
use std::path::Path;

const ARCHITECTURE_KEY: &str = "convlane.architecture";
const PREPROCESSING_KEY: &str = "convlane.preprocessing";
const LOSS_KEY: &str = "convlane.loss";
const LOSSES: [(Loss, &str); 3] = [
    (Loss::SquaredError, "squared_error"),
    (Loss::CrossEntropy, "cross_entropy"),
    (Loss::BinaryCrossEntropy, "binary_cross_entropy"),
];

/// Reads a model, or the model of a checkpoint.
pub fn read(path: impl AsRef<Path>) -> Result<Model> {
    parse_file(path.as_ref(), parse)
}

/// Parses the bytes of a model or a checkpoint.
pub fn parse(bytes: &[u8]) -> Result<Model> {
    unpack(&Container::parse(bytes)?)
}

/// A model file's contents.
#[derive(Clone, Debug, PartialEq)]
pub enum Saved {
    /// A model in `f32`, which can be trained further.
    Float(Model),
    /// A quantised one.
    Quantized(Model<Graph>),
}

/// As [`read`], for a file that may hold a quantised model.
pub fn read_any(path: impl AsRef<Path>) -> Result<Saved> {
    parse_file(path.as_ref(), parse_any)
}

/// As [`read_any`], for a file's bytes.
pub fn parse_any(bytes: &[u8]) -> Result<Saved> {
    let file = Container::parse(bytes)?;
    if !file.metadata.contains_key(graph::KEY) {
        return unpack(&file).map(Saved::Float);
    }
    with_settings(&file, graph::unpack(&file)?, from_json(&file, PREPROCESSING_KEY)?)
        .map(Saved::Quantized)
}

/// Saves a quantised model.
pub fn write_quantized(path: impl AsRef<Path>, model: &Model<Graph>) -> Result<()> {
    replace(path, |out| {
        let mut file = settings(model)?;
        graph::pack(&mut file, model.network())?;
        file.write(out)
    })
}

/// Saves a model. The same model always gives the same bytes.
pub fn write(path: impl AsRef<Path>, model: &Model) -> Result<()> {
    replace(path, |out| pack(model)?.write(out))
}

/// The start of the model's file, for firmware that saves it with other weights.
pub(crate) fn header(model: &Model) -> Result<container::Header> {
    pack(model)?.header()
}

/// Reads a checkpoint, or nothing from a sound file that holds only a model.
pub fn read_checkpoint(path: impl AsRef<Path>) -> Result<Option<Checkpoint>> {
    parse_file(path.as_ref(), parse_checkpoint)
}

/// As [`read_checkpoint`], for a file's bytes.
pub fn parse_checkpoint(bytes: &[u8]) -> Result<Option<Checkpoint>> {
    let file = Container::parse(bytes)?;
    training::unpack(&file, unpack(&file)?)
}

/// Saves a model with all that its run needs to go on.
pub fn write_checkpoint(path: impl AsRef<Path>, checkpoint: &Checkpoint) -> Result<()> {
    replace(path, |out| {
        let mut file = pack(checkpoint.model())?;
        training::pack(&mut file, checkpoint)?;
        file.write(out)
    })
}

/// What every kind of model stores beside its network.
fn settings(model: &Model<impl Inference>) -> Result<Container<'_>> {
    let mut file = Container::default();
    file.metadata.insert(PREPROCESSING_KEY.into(), json(model.preprocessing())?);
    file.metadata
        .extend(model.loss().and_then(loss_name).map(|name| (LOSS_KEY.into(), name.into())));
    Ok(file)
}

fn with_settings<N: Inference>(
    file: &Container<'_>,
    network: N,
    preprocessing: Preprocessing,
) -> Result<Model<N>> {
    let loss = file.metadata.get(LOSS_KEY).map(|name| loss_named(name)).transpose()?;
    Ok(Model::new(network, preprocessing)?.with_loss(loss))
}

fn pack(model: &Model) -> Result<Container<'_>> {
    let mut file = settings(model)?;
    let blueprint = Blueprint::of(model.network().architecture())?;
    file.metadata.insert(ARCHITECTURE_KEY.into(), json(&blueprint)?);
    file.put("", model.network())?;
    Ok(file)
}

fn unpack(file: &Container<'_>) -> Result<Model> {
    if file.metadata.contains_key(graph::KEY) {
        return Err(Error::invalid(
            "the model is quantised, and this needs the f32 one that it came from",
        ));
    }
    let preprocessing: Preprocessing = from_json(file, PREPROCESSING_KEY)?;
    let schema = &preprocessing.schema;
    let blueprint = Blueprint::from_json(file.entry(ARCHITECTURE_KEY)?)?;
    let network = file.network("", &blueprint.architecture(&schema.shape, schema.outputs())?)?;
    with_settings(file, network, preprocessing)
}

fn json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::invalid)
}

fn from_json<T: serde::de::DeserializeOwned>(file: &Container<'_>, key: &str) -> Result<T> {
    serde_json::from_str(file.entry(key)?)
        .map_err(|cause| Error::Invalid(format!("{key}: {cause}")))
}

fn loss_name(loss: Loss) -> Option<&'static str> {
    LOSSES.iter().find(|(known, _)| *known == loss).map(|&(_, name)| name)
}

fn loss_named(name: &str) -> Result<Loss> {
    let found = LOSSES.iter().find(|(_, known)| *known == name);
    found.map(|&(loss, _)| loss).ok_or_else(|| Error::Invalid(format!("no loss is named {name:?}")))
}
