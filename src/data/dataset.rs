//! Samples and their targets in memory. A data set is a list of rows of a shared store, so cloning
//! and splitting copy no sample.

use super::samples::{check_finite, row_major};
use super::schema::MAX_CLASSES;
use super::{Element, Samples, Schema, Target, collect};
use crate::{Error, Result};
use ndarray::{ArrayBase, Data, Dimension};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// The right answers, for each row of the store.
#[derive(Clone, Debug, PartialEq)]
pub enum Targets {
    /// An index into [`Schema::classes`].
    Classes(Vec<u32>),
    /// [`Dataset::outputs`] finite numbers a row, in their original units.
    Values(Vec<f32>),
    /// The samples are only inputs.
    None,
}

/// At least one sample, all of one shape.
#[derive(Clone)]
pub struct Dataset {
    samples: Arc<Samples>,
    targets: Arc<Targets>,
    schema: Arc<Schema>,
    indices: Arc<Vec<usize>>,
    pub(super) files: Arc<[PathBuf]>,
    pub(super) notes: Vec<String>,
    /// The threads that read `files` again, if their shape was chosen from them.
    #[cfg(feature = "files")]
    pub(super) resizer: Option<crate::Engine>,
}

impl Dataset {
    /// Samples `[N, ...]`, images as `[N, C, H, W]`, each with a class that counts from 0.
    pub fn classification<T: Element>(
        samples: ArrayBase<impl Data<Elem = T>, impl Dimension>,
        labels: impl IntoIterator<Item = impl TryInto<u32> + fmt::Display + Copy>,
    ) -> Result<Self> {
        let refusal = |label| format!("a class must be 0 to {}, not {label}", MAX_CLASSES - 1);
        let classes = labels.into_iter().map(|label| match label.try_into() {
            Ok(class) if (class as usize) < MAX_CLASSES => Ok(class),
            _ => Err(Error::Invalid(refusal(label))),
        });
        let classes: Vec<u32> = classes.collect::<Result<_>>()?;
        let last = classes.iter().copied().max().unwrap_or(0);
        let names = (0..=last).map(|class| class.to_string()).collect();
        let target = Target::Classes { column: None, names };
        Self::from_array(samples, target, Targets::Classes(classes))
    }

    /// Samples `[N, ...]` with targets `[N]` or `[N, outputs]`.
    pub fn regression<T: Element>(
        samples: ArrayBase<impl Data<Elem = T>, impl Dimension>,
        values: ArrayBase<impl Data<Elem = impl Copy + Into<f64>>, impl Dimension>,
    ) -> Result<Self> {
        let target =
            Target::Values { column: None, count: values.shape().iter().skip(1).product() };
        let values = collect(values.iter().map(|&value| value.into() as f32))?;
        Self::from_array(samples, target, Targets::Values(values))
    }

    /// Samples `[N, ...]` to predict from.
    pub fn unlabelled<T: Element>(
        samples: ArrayBase<impl Data<Elem = T>, impl Dimension>,
    ) -> Result<Self> {
        Self::from_array(samples, Target::None, Targets::None)
    }

    fn from_array<T: Element>(
        array: ArrayBase<impl Data<Elem = T>, impl Dimension>,
        target: Target,
        targets: Targets,
    ) -> Result<Self> {
        let shape = if array.ndim() > 1 { array.shape()[1..].to_vec() } else { vec![1] };
        let samples = T::store(row_major(array)?)?;
        let schema = Schema { shape, features: Vec::new(), white: samples.white(), target };
        Self::new(schema, samples, targets)
    }

    pub(super) fn new(schema: Schema, samples: Samples, targets: Targets) -> Result<Self> {
        schema.check()?;
        let (sample_len, outputs) = (schema.sample_len(), schema.outputs());
        let len = match &samples {
            Samples::Bytes(bytes) => bytes.len(),
            Samples::Floats(floats) => {
                check_finite(floats, sample_len, "samples")?;
                floats.len()
            }
        } / sample_len;
        let labelled = match &targets {
            Targets::Classes(classes) => classes.len(),
            Targets::Values(values) => {
                check_finite(values, outputs, "targets")?;
                values.len() / outputs
            }
            Targets::None => len,
        };
        if labelled != len {
            return Err(Error::Shape(format!("there are {len} samples but {labelled} labels")));
        }
        Ok(Self {
            samples: samples.into(),
            targets: targets.into(),
            schema: schema.into(),
            indices: some_rows(collect(0..len)?)?,
            files: Arc::default(),
            notes: Vec::new(),
            #[cfg(feature = "files")]
            resizer: None,
        })
    }

    /// Names the classes. There may be more names than the labels use.
    pub fn with_class_names(mut self, names: impl IntoIterator<Item: ToString>) -> Result<Self> {
        let given: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
        let (count, classes) = (given.len(), self.schema.classes().map_or(0, <[_]>::len));
        match &mut Arc::make_mut(&mut self.schema).target {
            Target::Classes { names, .. } if count >= classes => *names = given,
            _ => return Err(Error::Shape(format!("{count} names do not fit {classes} classes"))),
        }
        self.schema.check().map(|()| self)
    }

    /// Gives each sample another shape of the same size, such as `[1, 28, 28]` for 784 columns.
    pub fn reshape(mut self, shape: &[usize]) -> Result<Self> {
        #[cfg(feature = "files")]
        self.resizer.take();
        let len = self.sample_len();
        let old = std::mem::replace(&mut Arc::make_mut(&mut self.schema).shape, shape.to_vec());
        if self.sample_len() != len {
            return Err(Error::Shape(format!("samples of shape {old:?} cannot become {shape:?}")));
        }
        self.schema.check().map(|()| self)
    }

    /// The samples at these positions, each from 0 to [`len`](Self::len).
    pub fn select(&self, positions: impl IntoIterator<Item = usize>) -> Result<Self> {
        let beyond = |at| Error::Shape(format!("there is no sample {at} among {}", self.len()));
        let row = |at: usize| self.indices.get(at).copied().ok_or_else(|| beyond(at));
        let rows = positions.into_iter().map(row).collect::<Result<_>>()?;
        Ok(Self { indices: some_rows(rows)?, ..self.clone() })
    }

    /// The number of samples.
    #[expect(clippy::len_without_is_empty, reason = "a data set is never empty")]
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// The rows of the store that belong to this data set.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }

    /// The whole store. Row `i` starts at `i * sample_len()`.
    pub fn samples(&self) -> &Samples {
        &self.samples
    }

    /// The targets of the whole store.
    pub fn targets(&self) -> &Targets {
        &self.targets
    }

    /// What the values mean.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// One sample's shape.
    pub fn shape(&self) -> &[usize] {
        &self.schema.shape
    }

    /// The number of values in a sample.
    pub fn sample_len(&self) -> usize {
        self.schema.sample_len()
    }

    /// The number of classes, or of target values in a sample.
    pub fn outputs(&self) -> usize {
        self.schema.outputs()
    }

    /// The file of each row of the store, if the samples came from image files.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What the reader chose or left out, for the user to see.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

fn some_rows(rows: Vec<usize>) -> Result<Arc<Vec<usize>>> {
    if rows.is_empty() { Err(Error::invalid("there are no samples")) } else { Ok(rows.into()) }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct("Dataset");
        fields.field("len", &self.len()).field("schema", &self.schema).finish_non_exhaustive()
    }
}
