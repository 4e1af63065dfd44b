//! The results of one case, as text, as JSON and as cells for the report.

use super::Machine;
use super::timing::{Case, Timing};
use crate::cli::Options;
use convlane::{Backend, Result};
use serde_json::{Value, json};
use std::fmt;

pub(super) const HEADINGS: [&str; 8] =
    ["backend", "algorithm", "time", "GFLOP/s", "speed-up", "of peak", "spread", "error"];

pub(super) struct Table {
    pub case: Case,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    pub timing: Timing,
    pub gflops: f64,
    /// Over the plain loops, if they ran.
    speedup: Option<f64>,
    peak_share: f64,
}

impl Table {
    pub fn new(case: Case, timings: Vec<Timing>, machine: &Machine) -> Self {
        let loops = timings.iter().find(|timing| timing.backend == Backend::Loops.name());
        let loops = loops.map(|timing| timing.seconds);
        let rows = timings.into_iter().map(|timing| {
            let gflops = case.flops / timing.seconds / 1e9;
            let peak_share = gflops / machine.peak_gflops / machine.threads as f64;
            Row { speedup: loops.map(|loops| loops / timing.seconds), timing, gflops, peak_share }
        });
        Self { rows: rows.collect(), case }
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.case.operation, self.case.shape)
    }

    pub fn print(&self, options: &Options, machine: &Machine, first: bool) -> Result<()> {
        let width = self.rows.iter().map(|row| row.timing.algorithm.len()).fold(15, usize::max);
        let line = |[backend, algorithm, figures @ ..]: [String; 8]| {
            let figures: String = figures.iter().map(|figure| format!("{figure:>10}")).collect();
            format!("  {backend:<9} {algorithm:<width$}{figures}")
        };
        if !options.json {
            let opening = if first { format!("{machine}\n") } else { String::new() };
            let headings = line(HEADINGS.map(String::from));
            options.print(Value::Null, format!("{opening}\n{}\n{headings}", self.title()))?;
        }
        self.rows
            .iter()
            .try_for_each(|row| options.print(self.json(row, machine), line(row.cells())))
    }

    fn json(&self, row: &Row, machine: &Machine) -> Value {
        let Timing { backend, algorithm, seconds, spread, error } = &row.timing;
        json!({
            "operation": self.case.operation, "shape": self.case.shape, "backend": backend,
            "algorithm": algorithm, "seconds": seconds, "gflops": row.gflops,
            "speedup": row.speedup, "peak_share": row.peak_share, "spread": spread, "error": error,
            "threads": machine.threads, "peak_gflops": machine.peak_gflops, "cpu": machine.cpu,
        })
    }
}

impl Row {
    /// One cell for each of [`HEADINGS`].
    pub fn cells(&self) -> [String; 8] {
        let Timing { backend, algorithm, seconds, spread, error } = &self.timing;
        let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
        let (scale, unit) =
            units.into_iter().find(|unit| *seconds >= unit.0).unwrap_or((1e-9, "ns"));
        [
            backend.to_string(),
            algorithm.clone(),
            format!("{} {unit}", three_digits(seconds / scale)),
            three_digits(self.gflops),
            self.speedup.map_or("-".into(), |speedup| three_digits(speedup) + "x"),
            format!("{:.1}%", 100.0 * self.peak_share),
            format!("{:.1}%", 100.0 * spread),
            error.map_or("-".into(), |error| format!("{error:.1e}")),
        ]
    }
}

fn three_digits(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cpu, threads, peak_gflops } = self;
        let plural = if *threads == 1 { "" } else { "s" };
        write!(f, "{cpu}, {threads} thread{plural}; one core peaks at {peak_gflops:.0} GFLOP/s")
    }
}
