//! The results as one self-contained web page: a chart for each operation that was timed at
//! several sizes, and every table with a bar for each row.

use super::Machine;
use super::table::{HEADINGS, Table};
use convlane::{Error, Result, formats};
use maud::{DOCTYPE, Html, html};
use plotters::prelude::*;
use std::io::Write;
use std::path::Path;

const STYLE: &str = "body{font:15px system-ui,sans-serif;max-width:62em;margin:2em auto;padding:0 1em}\
    td,th{padding:.2em .7em;text-align:right;font-variant-numeric:tabular-nums}\
    :is(td,th):nth-child(-n+2){text-align:left}th{border-bottom:1px solid #bbb}\
    progress{width:12em}svg{max-width:100%;height:auto}";

pub(super) fn write(path: &Path, machine: &Machine, tables: &[Table]) -> Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head { meta charset="utf-8"; title { "convlane bench" } style { (Html::from_already_escaped_const(STYLE)) } }
            body {
                h1 { "convlane bench" }
                p { (machine) "." }
                @for group in tables.chunk_by(|a, b| a.case.operation == b.case.operation) {
                    h2 { (group[0].case.operation) }
                    @if group.len() > 1 { (Html::from_already_escaped(chart(group).map_err(Error::invalid)?)) }
                    @for table in group { (section(table)) }
                }
            }
        }
    };
    formats::replace(path, |out| Ok(out.write_all(page.into_string().as_bytes())?))
}

fn section(table: &Table) -> Html {
    let fastest = table.rows.iter().map(|row| row.gflops).fold(0.0, f64::max);
    html! {
        h3 { (table.title()) }
        table {
            tr { @for heading in HEADINGS { th { (heading) } } th {} }
            @for row in &table.rows {
                tr {
                    @for cell in row.cells() { td { (cell) } }
                    td { progress value=(row.gflops) max=(fastest) {} }
                }
            }
        }
    }
}

/// GFLOP/s against size as SVG, with a line for each backend's fastest algorithm.
fn chart(tables: &[Table]) -> Result<String, Box<dyn std::error::Error>> {
    let rows = || tables.iter().flat_map(|table| &table.rows);
    let top = rows().map(|row| row.gflops).fold(0.0, f64::max) * 1.1;
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (900, 420)).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin(10)
        .margin_right(60)
        .x_label_area_size(30)
        .y_label_area_size(55)
        .build_cartesian_2d(0..tables.len() - 1, 0.0..top)?;
    let shape =
        |&at: &usize| tables.get(at).map_or(String::new(), |table| table.case.shape.clone());
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .x_label_formatter(&shape)
        .y_desc("GFLOP/s")
        .draw()?;

    let mut backends: Vec<_> = rows().map(|row| row.timing.backend).collect();
    backends.sort_unstable();
    backends.dedup();
    for (index, backend) in backends.into_iter().enumerate() {
        let points = tables.iter().enumerate().filter_map(|(at, table)| {
            let rows = table.rows.iter().filter(|row| row.timing.backend == backend);
            Some((at, rows.map(|row| row.gflops).reduce(f64::max)?))
        });
        let style = Palette99::pick(index).stroke_width(2);
        let line = chart.draw_series(LineSeries::new(points, style))?;
        line.label(backend).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).background_style(WHITE).draw()?;
    area.present()?;
    drop((chart, area));
    Ok(svg)
}
