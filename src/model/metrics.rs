//! How well a model does on labelled data. The definitions are scikit-learn's.

use super::Model;
use crate::data::{Dataset, Targets};
use crate::{Engine, Result};
use std::collections::BTreeMap;

/// The result of [`Model::evaluate`].
#[derive(Clone, Debug, PartialEq)]
pub enum Metrics {
    /// For classes.
    Classification(Classification),
    /// For values.
    Regression(Regression),
}

impl Metrics {
    /// The accuracy or the RMSE.
    pub fn score(&self) -> f64 {
        match self {
            Self::Classification(metrics) => metrics.accuracy,
            Self::Regression(metrics) => metrics.rmse,
        }
    }

    /// What early stopping minimises: the log loss, or failing that the share of mistakes; or the
    /// RMSE.
    pub fn loss(&self) -> f64 {
        match self {
            Self::Classification(metrics) => metrics.log_loss.unwrap_or(1.0 - metrics.accuracy),
            Self::Regression(metrics) => metrics.rmse,
        }
    }
}

/// How a classifier did.
#[derive(Clone, Debug, PartialEq)]
pub struct Classification {
    /// The share of right answers, from 0 to 1.
    pub accuracy: f64,
    /// The mean of `-ln p(true class)`, if the model gives probabilities.
    pub log_loss: Option<f64>,
    /// One entry for each of the model's classes.
    pub classes: Vec<ClassMetrics>,
    /// Sparse, since the classes may be many.
    confusion: BTreeMap<[usize; 2], usize>,
}

impl Classification {
    /// How many samples of class `actual` were taken for `predicted`.
    pub fn confusion(&self, actual: usize, predicted: usize) -> usize {
        self.confusion.get(&[actual, predicted]).copied().unwrap_or(0)
    }
}

/// How a classifier did on one class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassMetrics {
    /// Samples of this class.
    pub samples: usize,
    /// Samples that were taken for it.
    pub predicted: usize,
    /// Samples of which both are true.
    pub correct: usize,
}

impl ClassMetrics {
    /// The share of its predictions that were right, if there were any.
    pub fn precision(&self) -> Option<f64> {
        (self.predicted > 0).then(|| self.correct as f64 / self.predicted as f64)
    }

    /// The share of its samples that were found, if there were any.
    pub fn recall(&self) -> Option<f64> {
        (self.samples > 0).then(|| self.correct as f64 / self.samples as f64)
    }
}

/// How a regression did, in the targets' units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Regression {
    /// The root of the mean squared error.
    pub rmse: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// The share of the targets' variance that is explained, unless they are constant. Several
    /// targets count by their variance.
    pub r2: Option<f64>,
}

impl<N: super::Inference> Model<N> {
    /// Compares the model's answers with the data's labels.
    pub fn evaluate(&self, engine: &Engine, data: &Dataset) -> Result<Metrics> {
        self.check_labelled(data)?;
        match data.targets() {
            Targets::Classes(labels) => {
                self.tally(engine, data, labels).map(Metrics::Classification)
            }
            Targets::Values(values) => self.errors(engine, data, values).map(Metrics::Regression),
            Targets::None => Err(crate::Error::invalid("the data has no labels")),
        }
    }

    fn tally(&self, engine: &Engine, data: &Dataset, labels: &[u32]) -> Result<Classification> {
        let mut classes = vec![ClassMetrics::default(); self.schema().outputs()];
        let (mut confusion, mut surprise) = (BTreeMap::new(), Some(0.0));
        self.for_each_output(engine, data, |row, scores| {
            let (actual, predicted) = (labels[row] as usize, self.guess(scores)?.class);
            classes[actual].samples += 1;
            classes[predicted].predicted += 1;
            classes[actual].correct += usize::from(actual == predicted);
            *confusion.entry([actual, predicted]).or_insert(0) += 1;
            surprise = surprise.and_then(|sum| Some(sum + self.surprise(scores, actual)?));
            Ok(())
        })?;
        let (correct, count) =
            (classes.iter().map(|class| class.correct).sum::<usize>(), data.len() as f64);
        let log_loss = surprise.map(|sum| sum / count);
        Ok(Classification { accuracy: correct as f64 / count, log_loss, classes, confusion })
    }

    fn errors(&self, engine: &Engine, data: &Dataset, values: &[f32]) -> Result<Regression> {
        let width = data.outputs();
        let targets =
            |row: usize| values[row * width..][..width].iter().map(|&value| f64::from(value));
        let mut means = vec![0.0; width];
        for &row in data.indices() {
            means.iter_mut().zip(targets(row)).for_each(|(sum, target)| *sum += target);
        }
        means.iter_mut().for_each(|sum| *sum /= data.len() as f64);
        let (mut squared, mut absolute, mut variation) = (0.0, 0.0, 0.0);
        self.for_each_output(engine, data, |row, outputs| {
            for ((&output, target), mean) in outputs.iter().zip(targets(row)).zip(&means) {
                let error = f64::from(output) - target;
                squared += error * error;
                absolute += error.abs();
                variation += (target - mean) * (target - mean);
            }
            Ok(())
        })?;
        let count = data.len() as f64 * width as f64;
        let r2 = (variation > 0.0).then(|| 1.0 - squared / variation);
        Ok(Regression { rmse: (squared / count).sqrt(), mae: absolute / count, r2 })
    }
}
