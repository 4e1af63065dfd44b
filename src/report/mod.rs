//! One self-contained web page about a model: its curves, results, filters and worst mistakes.
//!
//! Names from the data only ever pass through `maud`, which escapes them. The page has no scripts,
//! and its policy forbids them.

mod charts;
mod mistakes;
mod pictures;
mod tables;

use crate::data::Dataset;
use crate::model::{Metrics, Model};
use crate::train::Epoch;
use crate::{Engine, Result, formats};
use maud::{DOCTYPE, Html, html};
use std::io::Write;
use std::path::Path;

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// What a page is made from.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The heading.
    pub title: &'a str,
    /// The model.
    pub model: &'a Model,
    /// The labelled samples that it is judged on.
    pub data: &'a Dataset,
    /// The run that trained it. Without one there are no curves.
    pub history: &'a [Epoch],
    /// Epochs' numbers, each with the accuracy or RMSE on test data.
    pub test_scores: &'a [(usize, f64)],
}

impl Report<'_> {
    /// Saves the page.
    pub fn write(&self, engine: &Engine, path: impl AsRef<Path>) -> Result<()> {
        formats::replace(path, |out| Ok(out.write_all(self.html(engine)?.as_bytes())?))
    }

    /// The page.
    pub fn html(&self, engine: &Engine) -> Result<String> {
        let Self { title, model, data, .. } = *self;
        let metrics = model.evaluate(engine, data)?;
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width";
                    title { (title) }
                    style { (Html::from_already_escaped_const(include_str!("style.css"))) }
                }
                body {
                    h1 { (title) }
                    (summary(&metrics, data.len()))
                    @if !self.history.is_empty() { h2 { "Training" } (self.curves()?) }
                    @match &metrics {
                        Metrics::Classification(found) => (tables::classes(model, found)),
                        Metrics::Regression(_) => (charts::predictions(engine, model, data)?),
                    }
                    (tables::coefficients(model))
                    (mistakes::section(engine, model, data)?)
                    (pictures::filters(model)?)
                    (pictures::feature_maps(engine, model, data)?)
                    (tables::layers(model))
                }
            }
        };
        Ok(page.into_string())
    }

    fn curves(&self) -> Result<Html> {
        let has_classes = self.model.schema().classes().is_some();
        let (name, unit) = if has_classes { ("accuracy, %", 100.0) } else { ("RMSE", 1.0) };
        let series = |value: &dyn Fn(&Epoch) -> Option<f64>| -> Vec<_> {
            self.history.iter().filter_map(|epoch| Some((epoch.number, value(epoch)?))).collect()
        };
        let training = series(&|epoch| Some(epoch.loss));
        // For values, the validation loss is the RMSE of the other chart.
        let held_out =
            series(&|epoch| epoch.validation.filter(|_| has_classes).map(|found| found.loss));
        let validation = series(&|epoch| epoch.validation.map(|found| found.score * unit));
        let test = self.test_scores.iter().map(|&(epoch, score)| (epoch, score * unit)).collect();
        Ok(html! {
            div .row {
                (charts::curves("loss", [training, held_out, Vec::new()])?)
                (charts::curves(name, [Vec::new(), validation, test])?)
            }
        })
    }
}

fn summary(metrics: &Metrics, samples: usize) -> Html {
    let figures = match metrics {
        Metrics::Classification(found) => {
            vec![
                ("accuracy", Some(percent(Some(found.accuracy)))),
                ("log loss", found.log_loss.map(digits)),
            ]
        }
        Metrics::Regression(found) => {
            vec![
                ("RMSE", Some(digits(found.rmse))),
                ("MAE", Some(digits(found.mae))),
                ("R²", found.r2.map(digits)),
            ]
        }
    };
    html! {
        div .row .figures {
            @for (name, value) in figures { @if let Some(value) = value { p { b { (value) } (name) } } }
            p { b { (samples) } "samples" }
        }
    }
}

/// A share from 0 to 1 as a percentage, or a dash for none.
pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.2}%", 100.0 * share))
}

/// A number of any size to about five significant digits.
pub fn digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e9 => format!("{value:.*}", (4.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.4e}"),
    }
}
