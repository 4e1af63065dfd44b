//! `convlane eval`: a saved model's metrics on labelled data.

use super::columns::{aligned, row};
use super::datasets::DataArgs;
use super::{Options, models};
use convlane::data::{Dataset, Preprocessing, Schema, Target};
use convlane::formats::model::Saved;
use convlane::graph::Graph;
use convlane::model::{ClassMetrics, Classification, Inference, Metrics, Model, Regression};
use convlane::report::{Report, digits, percent};
use convlane::{Engine, Error, Result, formats};
use serde_json::{Value, json};
use std::path::PathBuf;

/// The most classes whose confusion matrix fits a terminal, and a line of JSON.
const MATRIX_IN_TEXT: usize = 30;
const MATRIX_IN_JSON: usize = 1000;

/// Measure a saved model on labelled data: its test set if it has one, or else all of it
#[derive(clap::Args)]
pub struct Args {
    /// A model that `train` or `quantize` saved, or a TFLite classifier
    model: PathBuf,
    /// Also write a web page with the results, filters and worst mistakes
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        models::check_output(
            self.report.as_deref(),
            &[Some(&self.model), self.data.data.as_deref()],
        )?;
        let engine = options.engine()?;
        let saved = match formats::tflite::is_tflite(&self.model) {
            true => Saved::Quantized(self.classifier()?),
            false => formats::model::read_any(&self.model)?,
        };
        match (saved, &self.report) {
            (Saved::Quantized(model), None) => self.measure(options, &engine, &model).map(drop),
            (Saved::Quantized(_), Some(_)) => {
                Err(Error::invalid("--report needs an f32 model that `train` saved")
                    .in_file(&self.model))
            }
            (Saved::Float(model), path) => {
                let (model, data) = (&model, &self.measure(options, &engine, &model)?);
                let title = &self.model.file_name().unwrap_or_default().to_string_lossy();
                let report = Report { title, model, data, history: &[], test_scores: &[] };
                path.as_ref().map_or(Ok(()), |path| report.write(&engine, path))
            }
        }
    }

    /// A TFLite model, whose samples are its input tensors and whose classes are numbers.
    fn classifier(&self) -> Result<Model<Graph>> {
        let graph = formats::tflite::read(&self.model)?;
        let is_array =
            |path: &PathBuf| path.extension().is_some_and(|end| end == "npz" || end == "npy");
        if !self.data.data.as_ref().is_some_and(is_array) {
            let complaint = "the file does not say how to prepare data, so give --data an .npz or .npy file of input tensors";
            return Err(Error::invalid(complaint).in_file(&self.model));
        }
        let names = (0..graph.output().elements().max(2)).map(|class| class.to_string()).collect();
        let (shape, target) = (graph.input_shape().into(), Target::Classes { column: None, names });
        let schema = Schema { shape, features: Vec::new(), white: None, target };
        Model::new(graph, Preprocessing::identity(&schema))
            .map_err(|cause| cause.in_file(&self.model))
    }

    /// Prints the metrics, and gives the data that they are of.
    fn measure(
        &self,
        options: &Options,
        engine: &Engine,
        model: &Model<impl Inference>,
    ) -> Result<Dataset> {
        let data = self.data.test_set(model.schema(), engine)?;
        let (json, text) =
            match model.evaluate(engine, &data).map_err(|cause| self.data.blame(cause))? {
                Metrics::Classification(metrics) => {
                    let names = model.schema().classes().unwrap_or_default();
                    (
                        classes_json(&metrics, names, data.len()),
                        classes_text(&metrics, names, data.len()),
                    )
                }
                Metrics::Regression(metrics) => values(metrics, data.len()),
            };
        options.print(json, text).map(|()| data)
    }
}

fn values(Regression { rmse, mae, r2 }: Regression, samples: usize) -> (Value, String) {
    let text = format!(
        "RMSE {}, MAE {}, R^2 {} on {samples} samples",
        digits(rmse),
        digits(mae),
        r2.map_or("undefined".into(), digits)
    );
    (json!({"rmse": rmse, "mae": mae, "r2": r2, "samples": samples}), text)
}

fn matrix_row(metrics: &Classification, actual: usize) -> Vec<usize> {
    (0..metrics.classes.len()).map(|predicted| metrics.confusion(actual, predicted)).collect()
}

fn classes_json(metrics: &Classification, names: &[String], samples: usize) -> Value {
    let class = |(name, class): (&String, &ClassMetrics)| json!({"name": name, "precision": class.precision(), "recall": class.recall(), "samples": class.samples});
    let matrix = || (0..names.len()).map(|actual| matrix_row(metrics, actual)).collect::<Vec<_>>();
    json!({
        "accuracy": metrics.accuracy,
        "log_loss": metrics.log_loss,
        "samples": samples,
        "classes": names.iter().zip(&metrics.classes).map(class).collect::<Vec<_>>(),
        "confusion": (names.len() <= MATRIX_IN_JSON).then(matrix),
    })
}

fn classes_text(metrics: &Classification, names: &[String], samples: usize) -> String {
    let mut table = vec![row(["class", "precision", "recall", "samples"])];
    for (name, class) in names.iter().zip(&metrics.classes) {
        table.push(row([
            name,
            &percent(class.precision()),
            &percent(class.recall()),
            &class.samples.to_string(),
        ]));
    }
    let mut text = format!(
        "accuracy {} on {samples} samples\n\n{}",
        percent(Some(metrics.accuracy)),
        aligned(&table, 1)
    );
    if names.len() <= MATRIX_IN_TEXT {
        let mut matrix = vec![[row(["", "true \\ predicted"]), row(0..names.len())].concat()];
        for (actual, name) in names.iter().enumerate() {
            matrix.push(
                [row([&actual.to_string(), name]), row(matrix_row(metrics, actual))].concat(),
            );
        }
        text += &format!("\n\n{}", aligned(&matrix, 2));
    }
    text
}
