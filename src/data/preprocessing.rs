//! Standardisation, fitted on the training part and saved with the model.
//!
//! ```text
//! network value = raw * scale[c] + offset[c]        scale = 1 / deviation, offset = -mean * scale
//! ```
//!
//! `c` is the first axis of a sample: the channel of an image, or the feature of a flat sample.

use super::{Dataset, Samples, Schema, Target, Targets};
use crate::buffer::zeros;
use crate::{Error, Result};
use ndarray::ArrayD;
use serde::{Deserialize, Serialize};

/// An affine map for each channel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// What a raw value is multiplied by.
    pub scale: Vec<f32>,
    /// What is added after that.
    pub offset: Vec<f32>,
}

impl Scaling {
    fn identity(channels: usize) -> Self {
        Self { scale: vec![1.0; channels], offset: vec![0.0; channels] }
    }

    /// Gives each channel mean 0 and deviation 1. One that never varies gets the scale `constant`.
    fn standard(moments: &[Moments], constant: f32) -> Self {
        let map = |moments: &Moments| {
            let scale = moments.variance.sqrt().recip() as f32;
            let scale = if scale.is_finite() { scale } else { constant };
            (scale, (-moments.mean * f64::from(scale)) as f32)
        };
        let (scale, offset) = moments.iter().map(map).unzip();
        Self { scale, offset }
    }

    fn fits(&self, channels: usize) -> bool {
        let sound = |values: &[f32]| values.iter().all(|value| value.is_finite());
        [&self.scale, &self.offset].iter().all(|values| values.len() == channels && sound(values))
    }

    fn channels(&self) -> impl Iterator<Item = (&f32, &f32)> + Clone {
        self.scale.iter().zip(&self.offset)
    }
}

/// All that stands between raw data and a network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preprocessing {
    /// How files become raw values, and outputs become labels.
    pub schema: Schema,
    /// One entry for each index of a sample's first axis.
    pub inputs: Scaling,
    /// One entry for each target value; none for classes.
    pub targets: Scaling,
}

impl Preprocessing {
    /// Standardises the inputs, and targets that are values, by the samples of `train` alone.
    ///
    /// An input that never varies is scaled to 0, since nothing can be learnt about it. Categories
    /// are only centred, so that rare ones do not become huge, and flat bytes share one scale for the
    /// same reason.
    pub fn fit(train: &Dataset) -> Result<Self> {
        let (schema, rows, len) = (train.schema().clone(), train.indices(), train.sample_len());
        let channels = schema.shape[0];
        let mut moments = match train.samples() {
            Samples::Bytes(bytes) if channels == len => {
                byte_moments(bytes, rows, len, 1).repeat(len)
            }
            Samples::Bytes(bytes) => byte_moments(bytes, rows, len, channels),
            Samples::Floats(floats) => float_moments(floats, rows, len, channels)?,
        };
        if channels == len {
            let is_category = schema.features.iter().flat_map(|feature| {
                std::iter::repeat_n(!feature.categories.is_empty(), feature.width())
            });
            for (moments, is_category) in moments.iter_mut().zip(is_category) {
                if is_category && moments.variance > 0.0 {
                    moments.variance = 1.0;
                }
            }
        }
        let targets = match (train.targets(), &schema.target) {
            (Targets::Values(values), &Target::Values { count, .. }) => {
                Scaling::standard(&float_moments(values, rows, count, count)?, 1.0)
            }
            _ => Scaling::identity(value_count(&schema)),
        };
        Ok(Self { schema, inputs: Scaling::standard(&moments, 0.0), targets })
    }

    /// Leaves inputs and targets as they are.
    pub fn identity(schema: &Schema) -> Self {
        let inputs = Scaling::identity(schema.shape.first().copied().unwrap_or(0));
        Self { schema: schema.clone(), inputs, targets: Scaling::identity(value_count(schema)) }
    }

    /// Fails unless the fields agree with each other, as those read from a file may not.
    pub fn check(&self) -> Result<()> {
        self.schema.check()?;
        let sound = self.inputs.fits(self.schema.shape[0])
            && self.targets.fits(value_count(&self.schema))
            && !self.targets.scale.contains(&0.0);
        if sound {
            Ok(())
        } else {
            Err(Error::invalid("the scaling does not fit the data's shape"))
        }
    }

    /// The network's inputs for all of `data`, as `[N, ...]`.
    pub fn apply(&self, data: &Dataset) -> Result<ArrayD<f32>> {
        self.check()?;
        let (shape, found) = (&self.schema.shape[..], data.shape());
        if found != shape {
            return Err(Error::Shape(format!("the model takes samples {shape:?}, not {found:?}")));
        }
        let mut inputs = zeros(data.len().saturating_mul(data.sample_len()))?;
        match data.samples() {
            Samples::Bytes(bytes) => self.scale_rows(bytes, data.indices(), &mut inputs),
            Samples::Floats(floats) => self.scale_rows(floats, data.indices(), &mut inputs),
        }
        ArrayD::from_shape_vec([&[data.len()], shape].concat(), inputs).map_err(Error::invalid)
    }

    pub(crate) fn scale_rows<T: Copy + Into<f32>>(
        &self,
        store: &[T],
        rows: &[usize],
        inputs: &mut [f32],
    ) {
        let len = self.schema.sample_len();
        let plane = len / self.schema.shape[0];
        for (input, &row) in inputs.chunks_exact_mut(len).zip(rows) {
            let planes = input.chunks_exact_mut(plane).zip(store[row * len..].chunks_exact(plane));
            for ((to, from), (scale, offset)) in planes.zip(self.inputs.channels()) {
                to.iter_mut().zip(from).for_each(|(to, &raw)| *to = raw.into() * scale + offset);
            }
        }
    }

    /// Takes a network's outputs, row after row, back to the targets' units. Scores of classes stay.
    pub fn restore(&self, outputs: &mut [f32]) {
        for (output, (scale, offset)) in outputs.iter_mut().zip(self.targets.channels().cycle()) {
            *output = (*output - offset) / scale;
        }
    }
}

fn value_count(schema: &Schema) -> usize {
    if schema.classes().is_some() { 0 } else { schema.outputs() }
}

#[derive(Clone, Copy)]
struct Moments {
    mean: f64,
    variance: f64,
}

/// Calls `add(channel, values)` for each channel of each of `rows`.
fn for_each_plane<T>(
    store: &[T],
    rows: &[usize],
    len: usize,
    channels: usize,
    mut add: impl FnMut(usize, &[T]),
) {
    for &row in rows {
        let planes = store[row * len..][..len].chunks_exact(len / channels);
        planes.enumerate().for_each(|(channel, plane)| add(channel, plane));
    }
}

/// Exact, in integers.
fn byte_moments(store: &[u8], rows: &[usize], len: usize, channels: usize) -> Vec<Moments> {
    /// The squares of this many bytes fit a `u32`, which vectorises.
    const BLOCK: usize = 1 << 16;
    let mut sums = vec![(0u128, 0u128); channels];
    for_each_plane(store, rows, len, channels, |channel, plane| {
        for block in plane.chunks(BLOCK) {
            let values = block.iter().map(|&byte| u32::from(byte));
            sums[channel].0 += u128::from(values.clone().sum::<u32>());
            sums[channel].1 += u128::from(values.map(|value| value * value).sum::<u32>());
        }
    });
    let count = rows.len() as u128 * (len / channels) as u128;
    let moments = |(sum, squares): (u128, u128)| Moments {
        mean: sum as f64 / count as f64,
        variance: (squares * count - sum * sum) as f64 / (count * count) as f64,
    };
    sums.into_iter().map(moments).collect()
}

/// Sums distances from the first sample, so that a large mean does not cancel a small variance and
/// a constant has exactly none.
fn float_moments(
    store: &[f32],
    rows: &[usize],
    len: usize,
    channels: usize,
) -> Result<Vec<Moments>> {
    let first = store[rows[0] * len..][..len].iter().step_by(len / channels);
    let mut sums = super::collect(first.map(|&origin| (f64::from(origin), 0.0, 0.0)))?;
    for_each_plane(store, rows, len, channels, |channel, plane| {
        let (origin, sum, squares) = &mut sums[channel];
        for distance in plane.iter().map(|&value| f64::from(value) - *origin) {
            *sum += distance;
            *squares += distance * distance;
        }
    });
    let count = rows.len() as f64 * (len / channels) as f64;
    let moments = |(origin, sum, squares): (f64, f64, f64)| Moments {
        mean: origin + sum / count,
        variance: (squares - sum * sum / count).max(0.0) / count,
    };
    Ok(sums.into_iter().map(moments).collect())
}
