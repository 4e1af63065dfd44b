//! What a MODEL argument names: a built-in model, an architecture or a saved model.

use convlane::formats::architecture::{self, Blueprint};
use convlane::formats::model::Saved;
use convlane::graph::Graph;
use convlane::model::{Builtin, Model};
use convlane::nn::Network;
use convlane::{Error, Result, formats};
use std::path::Path;

/// Fashion-MNIST's, for an untrained model that has no data to take them from.
const USUAL_INPUT: [usize; 3] = [1, 28, 28];
const USUAL_OUTPUTS: usize = 10;

pub(super) enum Choice {
    Builtin(Builtin),
    Blueprint(Blueprint),
    Saved(Box<Model>),
}

impl Choice {
    pub fn open(name: &Path) -> Result<Self> {
        if let Some(&builtin) = Builtin::ALL.iter().find(|builtin| name == builtin.name()) {
            return Ok(Self::Builtin(builtin));
        }
        if is_toml(name) {
            return architecture::read(name).map(Self::Blueprint);
        }
        if name.extension().is_none() && !name.exists() {
            let names = Builtin::ALL.map(Builtin::name).join(", ");
            return Err(
                Error::Invalid(format!("this is neither a file nor one of {names}")).in_file(name)
            );
        }
        if formats::tflite::is_tflite(name) {
            return Err(Error::invalid("a TFLite model cannot be trained").in_file(name));
        }
        Ok(Self::Saved(formats::model::read(name)?.into()))
    }

    /// The network that `name` stands for when there is no data, with its model if it has one.
    pub fn network(name: &Path) -> Result<(Network, Option<Box<Model>>)> {
        let architecture = match Self::open(name)? {
            Self::Saved(model) => return Ok((model.network().clone(), Some(model))),
            Self::Builtin(builtin) => builtin.architecture(&USUAL_INPUT, USUAL_OUTPUTS),
            Self::Blueprint(blueprint) => {
                blueprint.architecture(blueprint.input().unwrap_or(&USUAL_INPUT), USUAL_OUTPUTS)
            }
        };
        Ok((Network::new(architecture.map_err(|cause| cause.in_file(name))?, 0)?, None))
    }
}

/// A model that is a graph.
pub(super) enum Quantized {
    Tflite(Graph),
    Saved(Box<Model<Graph>>),
}

impl Quantized {
    pub fn graph(&self) -> &Graph {
        match self {
            Self::Tflite(graph) => graph,
            Self::Saved(model) => model.network(),
        }
    }
}

/// A TFLite or quantised model, or nothing for any other.
pub(super) fn quantized(name: &Path) -> Result<Option<Quantized>> {
    if formats::tflite::is_tflite(name) {
        return Ok(Some(Quantized::Tflite(formats::tflite::read(name)?)));
    }
    if is_toml(name) || !name.is_file() || Builtin::ALL.iter().any(|builtin| name == builtin.name())
    {
        return Ok(None);
    }
    Ok(match formats::model::read_any(name)? {
        Saved::Quantized(model) => Some(Quantized::Saved(model.into())),
        Saved::Float(_) => None,
    })
}

pub(super) fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// A shape as the command line spells it, such as 1x28x28.
pub(super) fn sides(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// Fails now if `output` cannot be written, or would replace one of the command's `inputs`.
pub(super) fn check_output(output: Option<&Path>, inputs: &[Option<&Path>]) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    if inputs.iter().flatten().any(|input| real(input) == real(output)) {
        return Err(Error::invalid("the command needs this file, so it will not replace it")
            .in_file(output));
    }
    formats::check_writable(output)
}
