//! What a checkpoint adds to a model file: one metadata entry, and tensors under `training/`.
//!
//! The types here are the file format, and so do not follow changes to those of [`crate::train`].

use super::container::Container;
use super::{from_json, json, loss_name, loss_named};
use crate::model::Model;
use crate::train::{Adam, Augmentation, Checkpoint, Epoch, Optimizer, Recipe, Rule};
use crate::train::{Schedule, Sgd, Validation};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

const KEY: &str = "convlane.training";
const LATEST: &str = "latest";

#[derive(Serialize, Deserialize)]
struct Record {
    epochs: usize,
    batch_size: usize,
    rule: RuleRecord,
    #[serde(with = "ScheduleRecord")]
    schedule: Schedule,
    loss: Option<String>,
    shift: usize,
    flip: bool,
    validation: Option<f64>,
    patience: Option<usize>,
    seed: u64,
    data_checksum: u32,
    kept_epoch: usize,
    /// Each epoch's loss, with the validation split's score and loss.
    history: Vec<(f64, Option<[f64; 2]>)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RuleRecord {
    Sgd { rate: f32, momentum: f32, weight_decay: f32 },
    Adam { rate: f32, betas: [f64; 2], epsilon: f32, weight_decay: f32, decoupled: bool },
    Perceptron { rate: f32 },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Schedule", rename_all = "snake_case")]
enum ScheduleRecord {
    Constant,
    Step { every: usize, factor: f64 },
    Cosine,
}

fn prefix(name: &str) -> String {
    format!("training/{name}/")
}

pub(super) fn pack<'a>(file: &mut Container<'a>, checkpoint: &'a Checkpoint) -> Result<()> {
    let Checkpoint { recipe, history, kept, latest, state, fingerprint, .. } = checkpoint;
    let rule = match recipe.rule {
        Rule::Gradient(Optimizer::Sgd(Sgd { rate, momentum, weight_decay })) => {
            RuleRecord::Sgd { rate, momentum, weight_decay }
        }
        Rule::Gradient(Optimizer::Adam(Adam { rate, betas, epsilon, weight_decay, decoupled })) => {
            RuleRecord::Adam { rate, betas, epsilon, weight_decay, decoupled }
        }
        Rule::Perceptron { rate } => RuleRecord::Perceptron { rate },
    };
    let summary =
        |epoch: &Epoch| (epoch.loss, epoch.validation.map(|found| [found.score, found.loss]));
    let record = Record {
        epochs: recipe.epochs,
        batch_size: recipe.batch_size,
        rule,
        schedule: recipe.schedule,
        loss: recipe.loss.and_then(loss_name).map(String::from),
        shift: recipe.augmentation.shift,
        flip: recipe.augmentation.flip,
        validation: recipe.validation,
        patience: recipe.patience,
        seed: recipe.seed,
        data_checksum: *fingerprint,
        kept_epoch: *kept,
        history: history.iter().map(summary).collect(),
    };
    file.metadata.insert(KEY.into(), json(&record)?);
    let state = recipe.rule.state_names().iter().copied().zip(state);
    let mut extras = state.chain(latest.iter().map(|network| (LATEST, network)));
    extras.try_for_each(|(name, network)| file.put(&prefix(name), network))
}

pub(super) fn unpack(file: &Container<'_>, model: Model) -> Result<Option<Checkpoint>> {
    if !file.metadata.contains_key(KEY) {
        return Ok(None);
    }
    let record: Record = from_json(file, KEY)?;
    let rule = match record.rule {
        RuleRecord::Sgd { rate, momentum, weight_decay } => {
            Optimizer::Sgd(Sgd { rate, momentum, weight_decay }).into()
        }
        RuleRecord::Adam { rate, betas, epsilon, weight_decay, decoupled } => {
            Optimizer::Adam(Adam { rate, betas, epsilon, weight_decay, decoupled }).into()
        }
        RuleRecord::Perceptron { rate } => Rule::Perceptron { rate },
    };
    let recipe = Recipe {
        epochs: record.epochs,
        batch_size: record.batch_size,
        rule,
        schedule: record.schedule,
        loss: record.loss.as_deref().map(loss_named).transpose()?,
        augmentation: Augmentation { shift: record.shift, flip: record.flip },
        validation: record.validation,
        patience: record.patience,
        seed: record.seed,
    };
    recipe.check()?;
    let epoch = |((loss, validation), number): ((f64, Option<[f64; 2]>), usize)| {
        let validation = validation.map(|[score, loss]| Validation { score, loss });
        Epoch { number, loss, validation, seconds: 0.0 }
    };
    let history: Vec<_> = record.history.into_iter().zip(1..).map(epoch).collect();
    let (kept, fingerprint) = (record.kept_epoch, record.data_checksum);
    if kept > history.len() {
        return Err(Error::Invalid(format!("{KEY}: the kept epoch is past the last one")));
    }
    let extra = |name: &str| file.network(&prefix(name), model.network().architecture());
    let latest = (kept < history.len()).then(|| extra(LATEST)).transpose()?;
    let state = rule.state_names().iter().map(|name| extra(name)).collect::<Result<_>>()?;
    Ok(Some(Checkpoint { model, recipe, history, kept, latest, state, fingerprint }))
}
