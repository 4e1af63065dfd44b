//! Plans the `Trainer` of a crate: its memory, and the weights that it starts from.

use super::Settings;
use super::calls::block;
use super::interface::{private, public};
use super::memory::within_budget;
use super::steps::Weights;
use crate::compile::{Mode, Program};
use crate::model::Model;
use crate::{Backend, Error, Result, formats};
use convlane_kernels::layers::norm::Channel;

/// How a device trains. Frozen layers stay in flash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Training {
    /// The most samples in a step. It costs memory only if a batch norm layer trains.
    pub batch_size: usize,
    /// With the step and the position in the batch, it decides dropout.
    pub seed: u64,
}

/// The planned training step.
pub(super) struct Trainer {
    /// The size of the crate's `Trainer`.
    pub bytes: usize,
    /// The weights, and then the header of their file.
    pub flash: Vec<u8>,
    pub source: String,
    pub batch_size: usize,
}

impl Trainer {
    pub fn plan(
        model: &Model,
        training: Training,
        settings: &Settings,
        other_flash: usize,
    ) -> Result<Self> {
        let (architecture, weights) = (model.network().architecture(), Weights::new(model));
        let loss = model.loss().unwrap_or_else(|| model.usual_loss());
        let model = &model.clone().with_loss(Some(loss));
        model.check_loss()?;
        let step = Program::new(architecture, Backend::Scalar, Mode::Training(loss))?;
        let inference = Program::new(architecture, Backend::Scalar, Mode::Inference)?;
        // Batch norm needs two values in each channel.
        let least =
            1 + usize::from(step.norms.iter().any(|norm| norm.uses_batch && norm.plane == 1));
        let (batch_size, most) = (training.batch_size, crate::train::Trainer::MAX_BATCH_SIZE);
        if !(least..=most).contains(&batch_size) {
            return Err(Error::Invalid(format!(
                "the batch size must be {least} to {most}, not {batch_size}"
            )));
        }
        if weights.trained_len == 0 {
            return Err(Error::invalid("the network has no weights that are not frozen"));
        }
        let (local, kept, channels) =
            (step.sizes.local.max(inference.sizes.local), step.sizes.kept, step.channel_count());
        let floats = (weights.changing_len + 2 * weights.trained_len + local)
            .saturating_add(kept.saturating_mul(batch_size));
        let bytes = floats
            .saturating_mul(size_of::<f32>())
            .saturating_add(channels * size_of::<Channel>() + 2 * size_of::<u32>());
        let header = formats::model::header(model)?;
        let flash = [bytemuck::cast_slice(&weights.values), &header.bytes[..]].concat();

        let [max_ram, max_flash] = settings.budgets();
        let layers = || {
            architecture.nodes().iter().zip(architecture.parameters()).zip(architecture.shapes())
        };
        let in_ram = layers().map(|((node, parameters), shape)| {
            let results = shape.iter().product::<usize>().saturating_mul(if kept > 0 {
                batch_size
            } else {
                1
            });
            (
                node.to_string(),
                results
                    .saturating_add(if node.frozen { 0 } else { 3 * parameters })
                    .saturating_mul(4),
            )
        });
        within_budget("the trainer", bytes, max_ram, in_ram)?;
        let in_flash =
            layers().map(|((node, parameters), _)| (node.to_string(), 2 * 4 * parameters));
        within_budget("flash", other_flash + flash.len(), max_flash, in_flash)?;

        let mut source = public("The size of a [`Trainer`].", "TRAINER_BYTES", "usize", bytes)
            + &public("The fewest samples in a step.", "MIN_BATCH", "usize", least)
            + &public("The most.", "MAX_BATCH", "usize", batch_size)
            + &public(
                "The numbers that training changes.",
                "CHANGING_LEN",
                "usize",
                weights.changing_len,
            )
            + &private("SEED", "u64", training.seed)
            + &private(
                "HEADER",
                "core::ops::Range<usize>",
                flash.len() - header.bytes.len()..flash.len(),
            )
            + &private("CHECKSUM", "(usize, u32)", (header.checksum_at, header.metadata_crc));
        let lens = [
            ("TRAINED_LEN", weights.trained_len),
            ("LOCAL_LEN", local),
            ("KEPT_LEN", kept),
            ("CHANNELS", channels),
        ];
        source.extend(lens.map(|(name, len)| private(name, "usize", len)));
        source += include_str!("templates/train.rs.txt");
        source += match model.schema().classes() {
            Some(_) => include_str!("templates/class_target.rs.txt"),
            None => include_str!("templates/value_target.rs.txt"),
        };
        source += &weights.tensors(architecture.tensors());
        source += &block(
            "\nimpl Trainer",
            &(weights.differentiate(&step) + "\n" + &weights.infer(&inference)),
        );
        Ok(Self { bytes, flash, source, batch_size })
    }
}
