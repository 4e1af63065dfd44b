//! The perceptron's own learning rule, which changes weights only after a mistake.
//!
//! ```text
//! one output, t = -1 or 1:   if t * (w.x + b) <= 0,  w += rate * t * x,  b += rate * t
//! one output a class:        if a rival scores as high as the true class, add rate * x to the
//!                            true class's weights and take it from the strongest rival's
//! ```

use crate::data::{Dataset, Preprocessing, Targets};
use crate::model::Model;
use crate::nn::Network;
use crate::{Backend, Error, Result};
use convlane_kernels::vector;

pub(super) fn check(model: &Model) -> Result<()> {
    let architecture = model.network().architecture();
    let trains = architecture.sole_dense().is_some_and(|dense| !architecture.nodes()[dense].frozen);
    if trains && model.schema().classes().is_some() {
        Ok(())
    } else {
        Err(Error::invalid("the perceptron rule needs classes and one unfrozen dense layer"))
    }
}

/// Presents the samples in order, and returns the share that it got wrong.
pub(super) fn present(
    backend: Backend,
    network: &mut Network,
    samples: &Dataset,
    preprocessing: &Preprocessing,
    rate: f32,
) -> Result<f64> {
    let Targets::Classes(classes) = samples.targets() else {
        return Err(Error::invalid("the perceptron rule needs classes"));
    };
    let tensors = network.architecture().tensors();
    let (units, len) = (tensors[0].shape[0], tensors[0].shape[1]);
    let first_bias = tensors.get(1).map(|bias| bias.range.start);
    let (weights, inputs) = (network.values_mut(), preprocessing.apply(samples)?);
    let (mut scores, mut mistakes) = (vec![0.0; units], 0);
    for (x, &row) in inputs.as_slice().unwrap_or_default().chunks(len).zip(samples.indices()) {
        for (unit, score) in scores.iter_mut().enumerate() {
            let bias = first_bias.map_or(0.0, |first| weights[first + unit]);
            *score = vector::dot(backend, &weights[unit * len..][..len], x)? + bias;
        }
        let corrections = corrections(&scores, classes[row] as usize);
        mistakes += usize::from(corrections[0].is_some());
        for (unit, sign) in corrections.into_iter().flatten() {
            vector::axpy(backend, sign * rate, x, &mut weights[unit * len..][..len])?;
            if let Some(first) = first_bias {
                weights[first + unit] += sign * rate;
            }
        }
    }
    Ok(mistakes as f64 / samples.len() as f64)
}

/// The units to move, each with its direction.
fn corrections(scores: &[f32], class: usize) -> [Option<(usize, f32)>; 2] {
    if let [score] = scores {
        let target = if class == 1 { 1.0 } else { -1.0 };
        return [(target * score <= 0.0).then_some((0, target)), None];
    }
    let rivals = (0..scores.len()).filter(|&unit| unit != class && scores[unit] >= scores[class]);
    let strongest = rivals.max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    [strongest.map(|_| (class, 1.0)), strongest.map(|rival| (rival, -1.0))]
}
