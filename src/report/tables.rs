//! The page's tables.

use super::{digits, percent};
use crate::model::{Classification, Model};
use maud::{Html, html};

/// The most classes that get a confusion matrix, and the most rows of any other table.
const MATRIX_CLASSES: usize = 50;
const MOST_ROWS: usize = 1000;

/// A table whose first `words` columns hold text, and the others numbers.
pub(super) fn table<const N: usize>(
    headings: [&str; N],
    words: usize,
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> Html {
    let left_out = rows.len().saturating_sub(MOST_ROWS);
    html! {
        table {
            thead { tr { @for (at, heading) in headings.iter().enumerate() { th .text[at < words] { (heading) } } } }
            @for row in rows.take(MOST_ROWS) {
                tr { @for (at, cell) in row.iter().enumerate() { td .text[at < words] { (cell) } } }
            }
        }
        @if left_out > 0 { p { (left_out) " more rows are not shown." } }
    }
}

pub(super) fn classes(model: &Model, metrics: &Classification) -> Html {
    let names = model.schema().classes().unwrap_or_default();
    let rows = names.iter().zip(&metrics.classes).map(|(name, class)| {
        [
            name.clone(),
            percent(class.precision()),
            percent(class.recall()),
            class.samples.to_string(),
        ]
    });
    html! {
        @if names.len() <= MATRIX_CLASSES { h2 { "Confusion matrix" } (confusion(names, metrics)) }
        h2 { "Classes" }
        (table(["class", "precision", "recall", "samples"], 1, rows))
    }
}

fn confusion(names: &[String], metrics: &Classification) -> Html {
    let shade = |actual: usize, predicted| {
        let share = metrics.confusion(actual, predicted) as f64
            / metrics.classes[actual].samples.max(1) as f64;
        let colour = if actual == predicted { "5,150,105" } else { "220,38,38" };
        format!("background:rgba({colour},{:.2})", 0.6 * share.sqrt())
    };
    html! {
        div .wide { table {
            thead { tr { th .text { "true \\ predicted" } @for name in names { th { span .turned { (name) } } } } }
            @for (actual, name) in names.iter().enumerate() {
                tr {
                    th .text { (name) }
                    @for predicted in 0..names.len() {
                        td style=(shade(actual, predicted)) { (metrics.confusion(actual, predicted)) }
                    }
                }
            }
        } }
    }
}

pub(super) fn coefficients(model: &Model) -> Html {
    let formulas = model.coefficients().unwrap_or_default();
    let [formula] = &formulas[..] else { return html! {} };
    let rows = model
        .schema()
        .feature_names()
        .into_iter()
        .zip(&formula.slopes)
        .map(|(name, &slope)| [name, digits(slope)]);
    html! {
        h2 { "Coefficients" }
        p { "In the data's own units. The intercept is " (digits(formula.intercept)) "." }
        (table(["input", "coefficient"], 1, rows))
    }
}

pub(super) fn layers(model: &Model) -> Html {
    let architecture = model.network().architecture();
    let parameters: Vec<_> = architecture.parameters().collect();
    let rows = architecture.nodes().iter().zip(architecture.shapes()).zip(parameters).map(
        |((node, shape), count)| {
            [node.name.clone(), node.layer.kind().into(), format!("{shape:?}"), count.to_string()]
        },
    );
    html! { h2 { "Layers" } (table(["layer", "type", "output", "parameters"], 3, rows)) }
}
