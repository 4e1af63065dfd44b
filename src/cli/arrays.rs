//! Where a command's array goes: to the file that `-o` names, or to standard output.

use super::Options;
use convlane::Result;
use convlane::formats::array::{self, Shortest};
use convlane::ndarray::{ArrayView, ArrayViewD, Axis, Dimension};
use serde_json::{Value, json};
use std::fmt::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Output {
    /// Write the result to a .npy or .csv file instead of printing it
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    pub(super) fn emit<D: Dimension>(
        &self,
        options: &Options,
        result: ArrayView<f32, D>,
    ) -> Result<()> {
        let result = result.into_dyn();
        let shape = result.shape().to_vec();
        match &self.output {
            Some(path) => {
                array::write(path, result)?;
                match options.json {
                    true => {
                        options.print(json!({"shape": shape, "file": path.to_string_lossy()}), "")
                    }
                    false => Ok(()),
                }
            }
            None if options.json => {
                options.print(json!({"shape": shape, "values": json(result)}), "")
            }
            None => options.print(Value::Null, text(result)),
        }
    }
}

/// Nested lists. JSON has no NaN or infinity, so those are strings.
pub(super) fn json<D: Dimension>(array: ArrayView<f32, D>) -> Value {
    let array = array.into_dyn();
    match array.first() {
        Some(&value) if array.ndim() == 0 => {
            // Through its digits, or 0.1 would print as the f64 that it widens to.
            let digits = Shortest(value).to_string();
            match digits.parse::<f64>() {
                Ok(number) if number.is_finite() => number.into(),
                _ => digits.into(),
            }
        }
        _ => array.outer_iter().map(json).collect(),
    }
}

/// Rows of aligned numbers. With more than two axes, each matrix stands under its index.
pub(super) fn text<D: Dimension>(array: ArrayView<f32, D>) -> String {
    let array = array.into_dyn();
    if array.is_empty() {
        return format!("(empty, of shape {:?})", array.shape());
    }
    let widest = || array.iter().map(|&value| Shortest(value).to_string().len()).max();
    let width = if array.ndim() > 1 { widest().unwrap_or(0) } else { 0 };
    let mut text = String::new();
    append(&mut text, array, &[], width);
    text.truncate(text.trim_end().len());
    text
}

fn append(text: &mut String, array: ArrayViewD<f32>, index: &[usize], width: usize) {
    if array.ndim() > 2 {
        for (at, part) in array.axis_iter(Axis(0)).enumerate() {
            append(text, part, &[index, &[at]].concat(), width);
        }
        return;
    }
    // Writing to a string cannot fail.
    if !index.is_empty() {
        let _ = writeln!(text, "{index:?}");
    }
    let columns = array.shape().last().copied().unwrap_or(1);
    for (at, &value) in array.iter().enumerate() {
        let end = if (at + 1) % columns == 0 { '\n' } else { ' ' };
        let _ = write!(text, "{:>width$}{end}", Shortest(value));
    }
    text.push('\n');
}
