//! `convlane quantize`: a trained model in int8.

use super::datasets::{self, DataArgs};
use super::{Options, models};
use convlane::model::Metrics;
use convlane::report::{digits, percent};
use convlane::{Error, Result, formats};
use serde_json::json;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Quantise a trained model to int8, and compare its score and size before and after
///
/// Ranges are measured on the data's training part. The score is on its test set if it has one, or
/// else on all of it.
#[derive(clap::Args)]
pub struct Args {
    /// A model that `train` saved
    model: PathBuf,
    /// Where to save the quantised model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The most samples to measure ranges on, spread evenly over the data
    #[arg(long, value_name = "N", default_value = "1024")]
    samples: NonZeroUsize,
    #[command(flatten)]
    data: DataArgs,
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        models::check_output(Some(&self.output), &[Some(&self.model), self.data.data.as_deref()])?;
        if formats::tflite::is_tflite(&self.output) {
            return Err(Error::invalid("the result is a .safetensors file, not TFLite")
                .in_file(&self.output));
        }
        let (engine, model) = (options.engine()?, formats::model::read(&self.model)?);
        let source = self.data.source(Some(model.schema()), &self.data.options(&engine))?;
        datasets::show_notes_once(&source.train, source.test.as_ref());
        let (len, test) = (source.train.len(), source.test.as_ref().unwrap_or(&source.train));
        let count = self.samples.get().min(len);
        let spread = (0..count).map(|at| (at as u64 * len as u64 / count as u64) as usize);
        let blame = |cause| self.data.blame(cause);
        let quantized = model.quantize(&engine, &source.train.select(spread)?).map_err(blame)?;
        let metrics = [model.evaluate(&engine, test), quantized.evaluate(&engine, test)];
        let [before, after] = metrics.map(|metrics| metrics.map_err(blame));
        let (before, after) = (before?, after?);
        formats::model::write_quantized(&self.output, &quantized)?;

        let scores = [before.score(), after.score()];
        let (name, shown) = match before {
            Metrics::Classification(_) => ("accuracy", scores.map(|score| percent(Some(score)))),
            Metrics::Regression(_) => ("rmse", scores.map(digits)),
        };
        let float_bytes: usize =
            model.network().tensors().map(|(_, values)| size_of_val(values)).sum();
        let bytes = quantized.network().weight_bytes();
        let text = format!(
            "f32:  {name} {}, weights {float_bytes} bytes\nint8: {name} {}, weights {bytes} bytes\nscored on {} samples, calibrated on {count}",
            shown[0],
            shown[1],
            test.len()
        );
        let json = json!({
            name: scores[1], format!("{name}_before"): scores[0], "weight_bytes": bytes,
            "weight_bytes_before": float_bytes, "samples": test.len(), "calibration_samples": count,
        });
        options.print(json, text)
    }
}
