//! Reads data sets from files. Each reader either infers a [`Schema`] or follows a model's.

mod arrays;
mod columns;
mod images;
mod labels;
mod layout;
mod locate;
mod names;
mod roles;
mod survey;
mod table;

use super::{Dataset, Samples, Schema, Source, Target, Targets};
use crate::formats::npy::Archive;
use crate::{Engine, Error, Result};
use std::io::Cursor;
use std::path::Path;

/// What the labels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Classes.
    Classification,
    /// Quantities.
    Regression,
    /// Quantities if they are numbers, and classes if they are words.
    RegressionOfNumbers,
}

/// Choices that override what a reader would infer.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The labels: a table's column, by name or by number from 1; an array's name in an `.npz`
    /// file; or the file of labels for an `.npy` or IDX file.
    pub label: Option<String>,
    /// Whether numeric labels are classes or quantities.
    pub task: Option<Task>,
    /// One sample's shape. Image files are resized to it, `[1 or 3, height, width]`, and other
    /// samples reshaped.
    pub shape: Option<Vec<usize>>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns that hold categories, whatever they look like.
    pub categorical: Vec<String>,
    /// Whether `1,234` is a fraction, for a table in which no cell settles that.
    pub decimal_comma: Option<bool>,
    /// The threads that decode images.
    pub engine: Engine,
}

/// Reads a CSV table, an `.npz` file, `.npy` or IDX files, or a folder with a folder of images for
/// each class. Files or folders named for training and testing give a test set.
pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Source> {
    locate::read(path.as_ref(), Request::new(options))
}

/// As [`load`], for the bytes of a CSV file.
pub fn parse_csv(bytes: &[u8], options: &Options) -> Result<Dataset> {
    table::read(bytes, Request::new(options))
}

/// As [`load`], for the bytes of an `.npz` file.
pub fn parse_npz(bytes: &[u8], options: &Options) -> Result<Source> {
    arrays::read_archive(Archive::new(Cursor::new(bytes))?, Request::new(options))
}

#[cfg(feature = "cli")]
pub(super) fn from_arrays(
    samples: crate::formats::tensor::Tensor,
    labels: crate::formats::tensor::Tensor,
) -> Result<Dataset> {
    arrays::dataset(samples, Some(labels), Request::new(&Options::default()))
}

impl Schema {
    /// As [`load`], but with this schema's columns, classes and image size: to train a model on.
    pub fn load(&self, path: impl AsRef<Path>, options: &Options) -> Result<Source> {
        self.check()?;
        locate::read(path.as_ref(), Request { schema: Some(self), ..Request::new(options) })
    }

    /// The test set at `path` if it has one, and otherwise all its samples: to evaluate a model.
    pub fn load_test(&self, path: impl AsRef<Path>, options: &Options) -> Result<Dataset> {
        self.load_one(path.as_ref(), options, Want::Test)
    }

    /// Samples without labels, from a table, an array, an image or a folder of images: to predict.
    pub fn load_inputs(&self, path: impl AsRef<Path>, options: &Options) -> Result<Dataset> {
        self.load_one(path.as_ref(), options, Want::Inputs)
    }

    fn load_one(&self, path: &Path, options: &Options, want: Want) -> Result<Dataset> {
        self.check()?;
        Ok(locate::read(path, Request { options, schema: Some(self), want })?.train)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Want {
    Both,
    Test,
    Inputs,
}

#[derive(Clone, Copy)]
struct Request<'a> {
    options: &'a Options,
    schema: Option<&'a Schema>,
    want: Want,
}

impl<'a> Request<'a> {
    fn new(options: &'a Options) -> Self {
        Self { options, schema: None, want: Want::Both }
    }

    /// Reads the parts that are wanted; the test part as the training part was read.
    fn parts<P>(
        self,
        train: Option<P>,
        test: Option<P>,
        mut read: impl FnMut(P, Request) -> Result<Dataset>,
    ) -> Result<Source> {
        match (train, test) {
            (Some(train), Some(test)) if self.want == Want::Both => {
                let train = read(train, self)?;
                let test = read(test, Request { schema: Some(train.schema()), ..self })?;
                Ok(Source { train, test: Some(test) })
            }
            (_, Some(only)) | (Some(only), None) => read(only, self).map(whole),
            (None, None) => Err(Error::invalid("there are no samples")),
        }
    }

    /// The data set under the schema that was asked for, or else the one that was `found`.
    fn finish(
        self,
        found: Schema,
        samples: Samples,
        targets: Targets,
        notes: Vec<String>,
    ) -> Result<Dataset> {
        let mut data = match (self.schema, &self.options.shape) {
            (Some(schema), _) => Dataset::new(schema.clone(), samples, targets)?,
            (None, Some(shape)) => Dataset::new(found, samples, targets)?.reshape(shape)?,
            (None, None) => Dataset::new(found, samples, targets)?,
        };
        data.notes = notes;
        Ok(data)
    }

    /// What the labels must be read as, if that is settled.
    fn target(self) -> Option<&'a Target> {
        self.schema.map(|schema| &schema.target)
    }
}

fn whole(train: Dataset) -> Source {
    Source { train, test: None }
}
