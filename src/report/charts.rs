//! Charts as inline SVG. Their text is all our own.

use crate::data::{Dataset, Targets};
use crate::model::Model;
use crate::{Engine, Error, Result};
use maud::{Html, html};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use std::ops::Range;

const PARTS: [(&str, RGBColor); 3] = [
    ("training", RGBColor(37, 99, 235)),
    ("validation", RGBColor(217, 119, 6)),
    ("test", RGBColor(5, 150, 105)),
];
/// A shorter axis would have ticks between epochs.
const FEWEST_EPOCHS: usize = 4;
const MOST_POINTS: usize = 1000;

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), Box<dyn std::error::Error>>;

/// A range with a margin around the values, which is never empty.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let margin = ((high - low) * 0.05).max(high.abs() * 1e-3).max(1e-30);
    low - margin..high + margin
}

fn svg(
    names: [&str; 2],
    ranges: [Range<f64>; 2],
    draw: impl for<'a, 'b> FnOnce(&mut Chart<'a, 'b>) -> Drawn,
) -> Result<Html> {
    let mut text = String::new();
    let drawn = || -> Drawn {
        let area = SVGBackend::with_string(&mut text, (490, 320)).into_drawing_area();
        let [x, y] = ranges;
        let mut builder = ChartBuilder::on(&area);
        let mut chart = builder
            .margin(8)
            .margin_right(24)
            .x_label_area_size(42)
            .y_label_area_size(70)
            .build_cartesian_2d(x, y)?;
        let label = |&value: &f64| {
            crate::formats::array::Shortest(super::digits(value).parse().unwrap_or(0.0)).to_string()
        };
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(("sans-serif", 15));
        mesh.x_labels(7)
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .x_desc(names[0])
            .y_desc(names[1])
            .draw()?;
        draw(&mut chart)?;
        Ok(area.present()?)
    };
    drawn().map_err(Error::invalid)?;
    Ok(Html::from_already_escaped(text))
}

/// A value against the epoch, for the training, validation and test data.
pub(super) fn curves(name: &str, parts: [Vec<(usize, f64)>; 3]) -> Result<Html> {
    let all = || parts.iter().flatten();
    let Some(last) = all().map(|&(epoch, _)| epoch).max() else { return Ok(html! {}) };
    let chart = svg(
        ["epoch", name],
        [0.0..last.max(FEWEST_EPOCHS) as f64, span(all().map(|&(_, value)| value))],
        |chart| {
            for (points, (_, colour)) in parts.iter().zip(PARTS) {
                let step = points.len().div_ceil(MOST_POINTS).max(1);
                let points =
                    points.iter().step_by(step).map(|&(epoch, value)| (epoch as f64, value));
                let dots = if last <= 50 { 2 } else { 0 };
                chart.draw_series(
                    LineSeries::new(points, colour.filled().stroke_width(2)).point_size(dots),
                )?;
            }
            Ok(())
        },
    )?;
    Ok(html! {
        div {
            (chart)
            div style="text-align:center" {
                @for (points, (part, RGBColor(red, green, blue))) in parts.iter().zip(PARTS) {
                    @if !points.is_empty() { span style={ "color:rgb(" (red) "," (green) "," (blue) ")" } { " ● " (part) } }
                }
            }
        }
    })
}

/// Predicted against true values, for an even sample of the data.
pub(super) fn predictions(engine: &Engine, model: &Model, data: &Dataset) -> Result<Html> {
    let Targets::Values(values) = data.targets() else { return Ok(html! {}) };
    let sample = data.select((0..data.len()).step_by(data.len().div_ceil(MOST_POINTS)))?;
    let mut points = Vec::new();
    model.for_each_output(engine, &sample, |row, outputs| {
        points.push((f64::from(values[row * outputs.len()]), f64::from(outputs[0])));
        Ok(())
    })?;
    let range = span(points.iter().flat_map(|&(actual, predicted)| [actual, predicted]));
    let diagonal = [(range.start, range.start), (range.end, range.end)];
    let chart = svg(["true", "predicted"], [range.clone(), range], |chart| {
        chart.draw_series(LineSeries::new(diagonal, BLACK.mix(0.4)))?;
        chart.draw_series(
            points.iter().map(|&point| Circle::new(point, 2, PARTS[0].1.mix(0.6).filled())),
        )?;
        Ok(())
    })?;
    Ok(html! { h2 { "Predictions" @if data.outputs() > 1 { " of the first value" } } (chart) })
}
