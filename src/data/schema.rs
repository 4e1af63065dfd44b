//! What a data set's values mean, so that later files can be read the same way.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};

pub(super) const MAX_CLASSES: usize = 1 << 16;
const MAX_SAMPLE_LEN: usize = 1 << 28;

/// The shape and meaning of samples and their targets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// One sample's shape: `[features]`, `[channels, length]` or `[channels, height, width]`.
    pub shape: Vec<usize>,
    /// The columns that the values came from, in order. Empty unless the data was a table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<Feature>,
    /// The raw value of white, 1 or 255, if the samples could be images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub white: Option<f32>,
    /// What is predicted.
    pub target: Target,
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feature {
    /// Its name, or in a table without names its number from 1.
    pub name: String,
    /// Empty for a number. Otherwise the column becomes a 0 or a 1 for each of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
}

impl Feature {
    /// How many of a sample's values it fills.
    pub fn width(&self) -> usize {
        self.categories.len().max(1)
    }
}

/// What is predicted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Target {
    /// One class for each sample.
    Classes {
        /// The column of labels, if the data was a table.
        column: Option<String>,
        /// The classes, in the order of the network's outputs.
        names: Vec<String>,
    },
    /// Numbers.
    Values {
        /// The column of targets, if the data was a table.
        column: Option<String>,
        /// How many each sample has.
        count: usize,
    },
    /// Nothing is known.
    None,
}

impl Target {
    /// The table's column that holds it.
    pub fn column(&self) -> Option<&str> {
        match self {
            Self::Classes { column, .. } | Self::Values { column, .. } => column.as_deref(),
            Self::None => None,
        }
    }
}

impl Schema {
    /// The number of values in a sample.
    pub fn sample_len(&self) -> usize {
        self.shape.iter().fold(1, |len, &side| len.saturating_mul(side))
    }

    /// The number of classes, or of target values in a sample.
    pub fn outputs(&self) -> usize {
        match &self.target {
            Target::Classes { names, .. } => names.len(),
            Target::Values { count, .. } => *count,
            Target::None => 0,
        }
    }

    /// The names of the classes, if the targets are classes.
    pub fn classes(&self) -> Option<&[String]> {
        match &self.target {
            Target::Classes { names, .. } => Some(names),
            _ => None,
        }
    }

    /// A name for each of a sample's values: `size`, `city=Rome`, or without a table `x1`, `x2`...
    pub fn feature_names(&self) -> Vec<String> {
        if self.features.is_empty() {
            return (1..=self.sample_len()).map(|at| format!("x{at}")).collect();
        }
        let names = |Feature { name, categories }: &Feature| match categories.is_empty() {
            true => vec![name.clone()],
            false => categories.iter().map(|category| format!("{name}={category}")).collect(),
        };
        self.features.iter().flat_map(names).collect()
    }

    /// Fails unless the fields agree with each other and keep to the limits.
    pub fn check(&self) -> Result<()> {
        let (shape, len) = (&self.shape, self.sample_len());
        if shape.is_empty() || !(1..=MAX_SAMPLE_LEN).contains(&len) {
            return Err(Error::Shape(format!(
                "a sample must have 1 to {MAX_SAMPLE_LEN} values, but its shape is {shape:?}"
            )));
        }
        let filled: usize = self.features.iter().map(Feature::width).sum();
        if filled != 0 && filled != len {
            return Err(Error::Shape(format!(
                "the columns give {filled} values, which do not fill the shape {shape:?}"
            )));
        }
        let most = if self.classes().is_some() { MAX_CLASSES } else { MAX_SAMPLE_LEN };
        if self.target != Target::None && !(1..=most).contains(&self.outputs()) {
            let outputs = self.outputs();
            return Err(Error::Limit(format!("targets need 1 to {most} outputs, not {outputs}")));
        }
        match self.white {
            None | Some(1.0 | 255.0) => Ok(()),
            Some(white) => Err(Error::Invalid(format!("white must be 1 or 255, not {white}"))),
        }
    }
}
