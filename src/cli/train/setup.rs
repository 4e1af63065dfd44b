//! From the flags to a run that is ready to go: a new one, one from a saved model, or a resumed one.

use super::{Args, saving};
use crate::cli::datasets::show_notes_once;
use crate::cli::models::Choice;
use convlane::data::{self, Dataset, Schema, Task};
use convlane::model::{Builtin, Model};
use convlane::nn::{Architecture, Network};
use convlane::train::{Recipe, Run};
use convlane::{Engine, Error, Result};
use std::path::Path;

pub(super) struct Setup {
    pub name: String,
    pub run: Run,
    pub test: Option<Dataset>,
}

impl Args {
    pub(super) fn set_up(&self, engine: &Engine) -> Result<Setup> {
        if let Some(path) = &self.resume {
            return self.resumed(engine, path);
        }
        let choice = self.model.as_deref().map(Choice::open).transpose()?;
        let mut options = self.data_options(engine);
        let mut schema = None;
        match &choice {
            Some(Choice::Saved(model)) if self.new_head => {
                options.shape = Some(model.schema().shape.clone())
            }
            Some(Choice::Saved(model)) => schema = Some(model.schema()),
            _ if self.new_head => {
                return Err(Error::invalid("--new-head needs a saved model as --model"));
            }
            Some(Choice::Blueprint(blueprint)) => {
                options.shape = options.shape.or(blueprint.input().map(Vec::from))
            }
            Some(Choice::Builtin(Builtin::Linear)) => {
                options.task = options.task.or(Some(Task::RegressionOfNumbers))
            }
            Some(Choice::Builtin(Builtin::Perceptron)) => {
                options.task = options.task.or(Some(Task::Classification))
            }
            _ => {}
        }
        let (train, test) = self.load(schema, &options)?;
        let usual = if train.shape().len() > 1 { Builtin::Lenet5 } else { Builtin::Mlp };
        let path = self.model.as_deref().unwrap_or(Path::new(usual.name()));
        let run = self.begin(engine, choice.unwrap_or(Choice::Builtin(usual)), path, &train)?;
        Ok(Setup { name: file_name(path), run, test })
    }

    fn begin(&self, engine: &Engine, choice: Choice, path: &Path, train: &Dataset) -> Result<Run> {
        let builtin = match &choice {
            Choice::Builtin(builtin) => Some(*builtin),
            Choice::Blueprint(_) => None,
            Choice::Saved(model) => builtin_of(model),
        };
        let recipe = self.recipe.apply(match (builtin, self.recipe.batch_size) {
            (Some(builtin), Some(batch_size)) => builtin.recipe_in_batches(train, batch_size),
            (Some(builtin), None) => builtin.recipe(train),
            (None, _) => Recipe::for_data(train),
        })?;
        let mut network = match choice {
            Choice::Builtin(builtin) => builtin.network(train, recipe.seed)?,
            Choice::Blueprint(blueprint) => {
                let architecture = blueprint.architecture(train.shape(), train.outputs());
                Network::new(architecture.map_err(|cause| cause.in_file(path))?, recipe.seed)?
            }
            Choice::Saved(model) => {
                let mut model =
                    if self.new_head { model.with_new_head(train, recipe.seed)? } else { *model };
                let architecture = model.network().architecture().clone();
                architecture
                    .nodes()
                    .iter()
                    .try_for_each(|node| model.set_frozen(&node.name, false))?;
                self.frozen(&architecture)
                    .iter()
                    .try_for_each(|layer| model.set_frozen(layer, true))?;
                return Run::from_model(engine, model, train, recipe);
            }
        };
        self.frozen(network.architecture())
            .iter()
            .try_for_each(|layer| network.set_frozen(layer, true))?;
        Run::new(engine, network, train, recipe)
    }

    /// The layers that the flags freeze.
    fn frozen(&self, architecture: &Architecture) -> Vec<String> {
        let products: Vec<_> = architecture.multiply_adds().collect();
        let head = products.iter().rposition(|&count| count > 0).filter(|_| self.head_only);
        let body = architecture.nodes()[..head.unwrap_or(0)].iter().map(|node| &node.name);
        body.chain(&self.freeze).cloned().collect()
    }

    fn resumed(&self, engine: &Engine, path: &Path) -> Result<Setup> {
        let mut checkpoint = saving::find_checkpoint(path)?;
        if let Some(epochs) = self.recipe.epochs {
            checkpoint.set_epochs(epochs as usize);
        }
        let architecture = checkpoint.model().network().architecture();
        let is_frozen = |name: &String| {
            architecture.position(name).is_ok_and(|at| architecture.nodes()[at].frozen)
        };
        if self.recipe.apply(*checkpoint.recipe())? != *checkpoint.recipe()
            || !self.frozen(architecture).iter().all(is_frozen)
        {
            let advice = "a resumed run keeps its settings, apart from --epochs; to train on with \
                          others, give the file to --model";
            return Err(Error::invalid(advice).in_file(path));
        }
        if let Some(name) = &self.model {
            check_same_layers(name, checkpoint.model())?;
        }
        let (train, test) =
            self.load(Some(checkpoint.model().schema()), &self.data_options(engine))?;
        let run = Run::resume(engine, checkpoint, &train).map_err(|cause| cause.in_file(path))?;
        Ok(Setup { name: file_name(path), run, test })
    }

    fn data_options(&self, engine: &Engine) -> data::Options {
        data::Options {
            task: self.task,
            shape: self.shape.clone(),
            ignore: self.ignore.clone(),
            categorical: self.categorical.clone(),
            ..self.data.options(engine)
        }
    }

    fn load(
        &self,
        schema: Option<&Schema>,
        options: &data::Options,
    ) -> Result<(Dataset, Option<Dataset>)> {
        let source = self.data.source(schema, options)?;
        let (train, test) = if self.test_share == 0.0 {
            (source.train, source.test)
        } else {
            let parts = source.split(self.test_share, self.split_seed);
            let (train, test) = parts.map_err(|cause| self.data.blame(cause))?;
            (train, Some(test))
        };
        show_notes_once(&train, test.as_ref());
        Ok((train, test))
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn has_layers(model: &Model, architecture: Result<Architecture>) -> bool {
    let layers = |architecture: &Architecture| -> Vec<_> {
        architecture.nodes().iter().map(|node| node.layer).collect()
    };
    architecture.is_ok_and(|other| layers(&other) == layers(model.network().architecture()))
}

fn is_builtin(model: &Model, builtin: Builtin) -> bool {
    has_layers(model, builtin.architecture(&model.schema().shape, model.schema().outputs()))
}

/// The built-in model that a saved one is, so that it trains on as that does.
fn builtin_of(model: &Model) -> Option<Builtin> {
    // Only the perceptron has no loss, which tells it from a linear model of the same layers.
    let mut candidates = Builtin::ALL
        .into_iter()
        .filter(|&builtin| (builtin == Builtin::Perceptron) == model.loss().is_none());
    candidates.find(|&builtin| is_builtin(model, builtin))
}

/// The first command may be repeated with `--resume`, but not with another model.
fn check_same_layers(name: &Path, model: &Model) -> Result<()> {
    let agree = match Choice::open(name)? {
        Choice::Builtin(builtin) => is_builtin(model, builtin),
        Choice::Blueprint(blueprint) => has_layers(
            model,
            blueprint.architecture(&model.schema().shape, model.schema().outputs()),
        ),
        // Its head may have been replaced.
        Choice::Saved(first) => {
            first.network().architecture().nodes().len()
                == model.network().architecture().nodes().len()
        }
    };
    agree
        .then_some(())
        .ok_or_else(|| Error::invalid("this is not the model of the run to resume").in_file(name))
}
