//! The samples and targets of one step, borrowed from wherever they lie.

use crate::data::{self, Dataset, Preprocessing};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(super) enum Store<'a> {
    Bytes(&'a [u8]),
    Floats(&'a [f32]),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Targets<'a> {
    None,
    Classes(&'a [u32]),
    Values(&'a [f32]),
}

/// Samples, with or without targets. It copies nothing.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    shape: &'a [usize],
    pub(super) store: Store<'a>,
    pub(super) targets: Targets<'a>,
    /// The rows of the store that make up the batch, if not all.
    rows: Option<&'a [usize]>,
    pub(super) preprocessing: Option<&'a Preprocessing>,
}

impl<'a> Batch<'a> {
    /// A network's inputs: samples of the given shape, one after another.
    pub fn new(inputs: &'a [f32], shape: &'a [usize]) -> Self {
        Self {
            shape,
            store: Store::Floats(inputs),
            targets: Targets::None,
            rows: None,
            preprocessing: None,
        }
    }

    /// All of a data set, with its targets, scaled on its way into the network.
    pub fn of(data: &'a Dataset, preprocessing: &'a Preprocessing) -> Self {
        let store = match data.samples() {
            data::Samples::Bytes(bytes) => Store::Bytes(bytes),
            data::Samples::Floats(floats) => Store::Floats(floats),
        };
        let targets = match data.targets() {
            data::Targets::Classes(classes) => Targets::Classes(classes),
            data::Targets::Values(values) => Targets::Values(values),
            data::Targets::None => Targets::None,
        };
        Self {
            shape: data.shape(),
            store,
            targets,
            rows: Some(data.indices()),
            preprocessing: Some(preprocessing),
        }
    }

    /// Gives each sample a class. With a single output, class 1 means 1 and class 0 means 0.
    pub fn with_classes(self, classes: &'a [u32]) -> Self {
        Self { targets: Targets::Classes(classes), ..self }
    }

    /// Gives each sample a target for each of the network's outputs.
    pub fn with_values(self, values: &'a [f32]) -> Self {
        Self { targets: Targets::Values(values), ..self }
    }

    /// Keeps only these rows of the inputs. For a data set they are some of [`Dataset::indices`].
    pub fn rows(self, rows: &'a [usize]) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.rows.map_or_else(|| self.stored(), <[usize]>::len)
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn store_len(&self) -> usize {
        match self.store {
            Store::Bytes(bytes) => bytes.len(),
            Store::Floats(floats) => floats.len(),
        }
    }

    fn stored(&self) -> usize {
        let sample_len = self.shape.iter().fold(1, |len: usize, &side| len.saturating_mul(side));
        self.store_len().checked_div(sample_len).unwrap_or(0)
    }

    pub(super) fn row(&self, position: usize) -> usize {
        self.rows.map_or(position, |rows| rows[position])
    }

    /// Fills `inputs` with the scaled samples from position `first` on.
    pub(crate) fn write_inputs(&self, first: usize, inputs: &mut [f32]) {
        let len = self.shape.iter().product();
        for (position, input) in (first..).zip(inputs.chunks_exact_mut(len)) {
            let row = self.row(position);
            match (self.store, self.preprocessing) {
                (Store::Bytes(bytes), Some(scaling)) => scaling.scale_rows(bytes, &[row], input),
                (Store::Floats(floats), Some(scaling)) => scaling.scale_rows(floats, &[row], input),
                (Store::Floats(floats), None) => input.copy_from_slice(&floats[row * len..][..len]),
                (Store::Bytes(_), None) => unreachable!("bytes come only from a data set"),
            }
        }
    }

    /// Checks that `found` values are the results of all the samples.
    pub(crate) fn check_outputs(&self, found: usize, each: usize) -> Result<()> {
        match self.len().saturating_mul(each) {
            needed if needed == found => Ok(()),
            needed => Err(Error::Shape(format!("the results have {needed} values, not {found}"))),
        }
    }

    /// Checks that every sample exists and suits a network's input.
    pub(crate) fn check_inputs(&self, shape: &[usize]) -> Result<()> {
        if self.shape != shape {
            return Err(Error::Shape(format!(
                "the network takes samples {shape:?}, not {:?}",
                self.shape
            )));
        }
        let (stored, len) = (self.stored(), self.store_len());
        if stored * shape.iter().product::<usize>() != len {
            return Err(Error::Shape(format!("{len} values are not whole samples {shape:?}")));
        }
        match self.rows.and_then(|rows| rows.iter().find(|&&row| row >= stored)) {
            Some(row) => Err(Error::Invalid(format!("row {row} is past the {stored} samples"))),
            None => Ok(()),
        }
    }

    /// Checks that every sample has targets for a network with this many outputs.
    pub(crate) fn check_targets(&self, outputs: usize) -> Result<()> {
        let (found, each) = match self.targets {
            Targets::None => return Err(Error::invalid("the batch has no targets")),
            Targets::Classes(classes) => (classes.len(), 1),
            Targets::Values(values) => (values.len(), outputs),
        };
        let stored = self.stored();
        if stored.checked_mul(each) != Some(found) {
            return Err(Error::Shape(format!(
                "{stored} samples need {each} targets each, but there are {found} in all"
            )));
        }
        if let Targets::Classes(classes) = self.targets {
            let mut classes = (0..self.len()).map(|position| classes[self.row(position)]);
            if let Some(class) = classes.find(|&class| class as usize >= outputs.max(2)) {
                return Err(Error::Shape(format!(
                    "class {class} is past the network's {outputs} outputs"
                )));
            }
        }
        Ok(())
    }
}
