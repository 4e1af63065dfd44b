//! The files of a run.
//!
//! While it lasts, MODEL is a checkpoint: a model with the optimiser's state. At its end MODEL
//! becomes a plain model, which PyTorch loads as it is, and the checkpoint moves to
//! MODEL.checkpoint, from which the run can be given more epochs.

use convlane::formats::model;
use convlane::train::Checkpoint;
use convlane::{Error, Result};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// After a checkpoint, this many times its cost passes before the next, so short epochs stay quick.
const PAUSE: u32 = 10;

pub(super) struct Saver<'a> {
    path: &'a Path,
    /// A pipe or a device gets only the finished model.
    is_file: bool,
    due: Instant,
}

impl<'a> Saver<'a> {
    /// From here on `path` always holds a model, but an earlier one is not given up for an
    /// untrained one.
    pub fn start(path: &'a Path, checkpoint: &Checkpoint) -> Result<Self> {
        if !path.exists() {
            model::write_checkpoint(path, checkpoint)?;
        }
        Ok(Self { path, is_file: path.is_file(), due: Instant::now() })
    }

    pub fn after_epoch(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let began = Instant::now();
        if self.is_file && began >= self.due {
            model::write_checkpoint(self.path, checkpoint)?;
            self.due = Instant::now() + began.elapsed() * PAUSE;
        }
        Ok(())
    }

    /// Saves what a failed run had reached, and says so in its error.
    pub fn after_failure(&self, checkpoint: &Checkpoint, cause: Error) -> Error {
        if !self.is_file || checkpoint.history().is_empty() {
            return cause;
        }
        Error::Invalid(match model::write_checkpoint(self.path, checkpoint) {
            Ok(()) => format!(
                "{cause}. {} holds the model of epoch {}",
                self.path.display(),
                checkpoint.kept_epoch()
            ),
            Err(failure) => format!("{cause}. Saving failed too: {failure}"),
        })
    }

    pub fn finish(&self, checkpoint: &Checkpoint) -> Result<()> {
        if self.is_file {
            model::write_checkpoint(beside(self.path), checkpoint)?;
        }
        model::write(self.path, checkpoint.model())
    }
}

fn beside(path: &Path) -> PathBuf {
    path.with_added_extension("checkpoint")
}

/// The checkpoint of the run that wrote `path`.
pub(super) fn find_checkpoint(path: &Path) -> Result<Checkpoint> {
    if let Some(checkpoint) = model::read_checkpoint(path)? {
        return Ok(checkpoint);
    }
    let (finished, other) = (model::read(path)?, beside(path));
    let found = if other.exists() { model::read_checkpoint(&other)? } else { None };
    found.filter(|checkpoint| *checkpoint.model() == finished).ok_or_else(|| {
        Error::Invalid(format!(
            "this model is finished, and its optimiser's state is not in {}; to train it further \
             with a fresh optimiser, give it to --model",
            other.display()
        ))
        .in_file(path)
    })
}
