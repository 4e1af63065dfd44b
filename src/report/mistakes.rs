//! The samples that a model gets most wrong.

use super::{digits, percent, pictures, tables};
use crate::data::{Dataset, Targets};
use crate::model::Model;
use crate::{Engine, Result};
use maud::{Html, html};

const SHOWN: usize = 14;

struct Mistake {
    /// How far the true class's score fell short, or the largest error of a value.
    size: f32,
    row: usize,
    actual: String,
    predicted: String,
}

pub(super) fn section(engine: &Engine, model: &Model, data: &Dataset) -> Result<Html> {
    let worst = find(engine, model, data)?;
    let place = |row: usize| match data.files().get(row).and_then(|file| file.file_name()) {
        Some(name) => name.to_string_lossy().into(),
        None => format!("sample {}", row + 1),
    };
    Ok(html! {
        h2 { "Worst mistakes" }
        @if worst.is_empty() {
            p { "There are none." }
        } @else if data.shape().len() == 3 {
            div .row { @for mistake in &worst {
                figure {
                    (pictures::sample(data, mistake.row)?)
                    figcaption { b { (mistake.actual) } br; "taken for " (mistake.predicted) br; (place(mistake.row)) }
                }
            } }
        } @else {
            @let rows = worst.into_iter().map(|mistake| [place(mistake.row), mistake.actual, mistake.predicted]);
            (tables::table(["where", "true", "predicted"], 3, rows))
        }
    })
}

fn find(engine: &Engine, model: &Model, data: &Dataset) -> Result<Vec<Mistake>> {
    let names = model.schema().classes().unwrap_or_default();
    let mut worst: Vec<Mistake> = Vec::new();
    model.for_each_output(engine, data, |row, outputs| {
        let (size, actual, predicted) = match data.targets() {
            Targets::Classes(classes) => {
                let (actual, guess) = (classes[row] as usize, model.guess(outputs)?);
                if guess.class == actual {
                    return Ok(());
                }
                let size = match outputs {
                    [_] => guess.probability.unwrap_or(0.0),
                    _ => outputs[guess.class] - outputs[actual],
                };
                let sureness =
                    guess.probability.map(|share| format!(" ({})", percent(Some(share.into()))));
                (
                    size,
                    names[actual].clone(),
                    names[guess.class].clone() + &sureness.unwrap_or_default(),
                )
            }
            Targets::Values(values) => {
                let pairs = values[row * outputs.len()..].iter().zip(outputs);
                let errors = pairs
                    .map(|(&actual, &predicted)| ((actual - predicted).abs(), actual, predicted));
                let (size, actual, predicted) =
                    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
                (size, digits(actual.into()), digits(predicted.into()))
            }
            Targets::None => return Ok(()),
        };
        worst.insert(
            worst.partition_point(|other| other.size >= size),
            Mistake { size, row, actual, predicted },
        );
        worst.truncate(SHOWN);
        Ok(())
    })?;
    Ok(worst)
}
