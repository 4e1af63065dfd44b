//! The flags that say where labelled data is and how to read it.

use convlane::data::{self, Dataset, Schema, Source};
use convlane::{Engine, Error, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Data")]
pub(super) struct DataArgs {
    /// A CSV file, .npz, .npy or IDX files, or a folder with a folder of images for each class
    /// [default: the built-in sample of Fashion-MNIST]
    #[arg(long, value_name = "PATH")]
    pub data: Option<PathBuf>,
    /// The labels: a column's name or number, an array in an .npz file, or a file
    #[arg(long, value_name = "COLUMN", requires = "data")]
    label: Option<String>,
    /// Whether 1,234 is a fraction, if the table itself does not settle that
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    decimal_comma: Option<bool>,
}

impl DataArgs {
    pub fn options(&self, engine: &Engine) -> data::Options {
        let (label, decimal_comma) = (self.label.clone(), self.decimal_comma);
        data::Options { label, decimal_comma, engine: engine.clone(), ..data::Options::default() }
    }

    /// The data to train on: as a model's `schema` has it, if there is one.
    pub fn source(&self, schema: Option<&Schema>, options: &data::Options) -> Result<Source> {
        match (&self.data, schema) {
            (Some(path), Some(schema)) => schema.load(path, options),
            (Some(path), None) => data::load(path, options),
            (None, _) => {
                eprintln!("No --data was given, so this uses a built-in sample of Fashion-MNIST.");
                data::fashion_sample()
            }
        }
    }

    /// The data to evaluate on: its test set if it has one.
    pub fn test_set(&self, schema: &Schema, engine: &Engine) -> Result<Dataset> {
        let options = self.options(engine);
        match &self.data {
            Some(path) => schema.load_test(path, &options).inspect(show_notes),
            None => self.source(None, &options).map(|source| source.test.unwrap_or(source.train)),
        }
    }

    /// Names the data in an error about it.
    pub fn blame(&self, cause: Error) -> Error {
        match &self.data {
            Some(path) => cause.in_file(path),
            None => cause,
        }
    }
}

pub(super) fn show_notes(data: &Dataset) {
    data.notes().iter().for_each(show_note);
}

/// The notes of both parts, which share them after a split.
pub(super) fn show_notes_once(train: &Dataset, test: Option<&Dataset>) {
    show_notes(train);
    let more = test.into_iter().flat_map(Dataset::notes);
    more.filter(|note| !train.notes().contains(note)).for_each(show_note);
}

fn show_note(note: impl std::fmt::Display) {
    eprintln!("note: {note}");
}
