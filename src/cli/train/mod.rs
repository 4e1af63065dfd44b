//! `convlane train`: from data to an evaluated, saved model.

mod recipe;
mod saving;
mod setup;

use super::datasets::DataArgs;
use super::{Options, inspect, models};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use convlane::data::Task;
use convlane::report::{Report, digits, percent};
use convlane::train::{Checkpoint, Epoch, Run};
use convlane::{Error, Result};
use indicatif::{ProgressBar, ProgressStyle};
use recipe::RecipeArgs;
use saving::Saver;
use serde_json::json;
use setup::Setup;
use std::path::PathBuf;

/// In text, a longer run prints only some of its epochs.
const MOST_LINES: usize = 50;

/// Train a network; with no arguments, LeNet-5 on a built-in sample of Fashion-MNIST
#[derive(clap::Args)]
pub struct Args {
    /// lenet5, lenet5-classic, mlp, vgg-small, linear, perceptron, a TOML architecture, or a saved
    /// model to go on from [default: lenet5; for a table, mlp]
    #[arg(long, value_name = "NAME|FILE")]
    model: Option<PathBuf>,
    /// Save the model here as it trains, with MODEL.checkpoint beside it at the end
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Go on with the run that saved this file, with its settings; saves there unless -o is given
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Write a web page with curves, results, filters and the worst mistakes
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    #[command(flatten)]
    data: DataArgs,
    /// Whether numeric labels are classes or quantities [default: a guess, which is printed]
    #[arg(long, requires = "data", value_parser = PossibleValuesParser::new(["classification", "regression"]).map(task))]
    task: Option<Task>,
    /// One sample's shape, such as 1x28x28: images are resized, and other samples reshaped
    #[arg(long, value_name = "CxHxW", requires = "data", value_parser = shape)]
    shape: Option<std::vec::Vec<usize>>, // The full path keeps clap from taking it for many values.
    /// Columns to leave out
    #[arg(long, value_name = "COLUMNS", requires = "data", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Columns that hold categories, although they look like numbers
    #[arg(long, value_name = "COLUMNS", requires = "data", value_delimiter = ',')]
    categorical: Vec<String>,
    /// The share that is held out for testing, if the data has no test set; 0 for none
    #[arg(long, value_name = "SHARE", default_value_t = 0.2)]
    test_share: f64,
    /// Decides that split. It is apart from --seed, so that runs are tested on the same samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    split_seed: u64,

    #[command(flatten)]
    recipe: RecipeArgs,

    /// Give a saved model a fresh last layer, for this data's classes or values
    #[arg(long, help_heading = "Fine-tuning")]
    new_head: bool,
    /// Freeze all layers before the last dense or convolution layer
    #[arg(long, help_heading = "Fine-tuning")]
    head_only: bool,
    /// Freeze these layers, named as `inspect` shows them
    #[arg(long, help_heading = "Fine-tuning", value_name = "LAYERS", value_delimiter = ',')]
    freeze: Vec<String>,
}

fn task(name: String) -> Task {
    if name == "regression" { Task::Regression } else { Task::Classification }
}

fn shape(text: &str) -> Result<Vec<usize>, std::num::ParseIntError> {
    text.split(['x', 'X', ',']).map(str::parse).collect()
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        let (data, output) =
            (self.data.data.as_deref(), self.output.as_deref().or(self.resume.as_deref()));
        let blueprint = self.model.as_deref().filter(|path| models::is_toml(path));
        models::check_output(output, &[data, blueprint])?;
        models::check_output(
            self.report.as_deref(),
            &[data, self.model.as_deref(), self.resume.as_deref(), output],
        )?;
        let engine = options.engine()?;
        let Setup { name, mut run, test } = self.set_up(&engine)?;
        let parameters: usize =
            run.checkpoint().model().network().architecture().parameters().sum();
        let classes = run.checkpoint().model().schema().classes();
        let goal = classes.map_or("regression".into(), |names| format!("{} classes", names.len()));
        eprintln!(
            "Training {name} ({parameters} parameters) for {goal} on {} samples and testing on {}; backend {}, threads {}.{}",
            run.training_data().len(),
            test.as_ref().map_or(0, |test| test.len()),
            engine.backend(),
            engine.threads(),
            if output.is_none() { " Without -o, the model is not saved." } else { "" }
        );
        if run.checkpoint().is_finished() {
            eprintln!(
                "This run has already ended, after {} epochs.",
                run.checkpoint().history().len()
            );
        }

        let mut saver = output.map(|path| Saver::start(path, run.checkpoint())).transpose()?;
        let mut test_scores = Vec::new();
        let mut train = || -> Result<()> {
            while let Some(epoch) = next_epoch(&mut run)? {
                let checkpoint = run.checkpoint();
                saver.as_mut().map(|saver| saver.after_epoch(checkpoint)).transpose()?;
                let metrics = test.as_ref().map(|test| checkpoint.model().evaluate(&engine, test));
                let score = metrics.transpose()?.map(|metrics| metrics.score());
                test_scores.extend(score.map(|score| (epoch.number, score)));
                print(options, checkpoint, &epoch, score)?;
            }
            Ok(())
        };
        match (train(), saver) {
            (Err(cause @ Error::File { .. }), _) | (Err(cause), None) => return Err(cause),
            (Err(cause), Some(saver)) => return Err(saver.after_failure(run.checkpoint(), cause)),
            (Ok(()), saver) => saver.map_or(Ok(()), |saver| saver.finish(run.checkpoint()))?,
        }
        let (model, history) = (run.checkpoint().model(), run.checkpoint().history());
        let data = test.as_ref().unwrap_or(run.training_data());
        let title =
            format!("{name}, on the {} data", if test.is_some() { "test" } else { "training" });
        let report = Report { title: &title, model, data, history, test_scores: &test_scores };
        self.report.map_or(Ok(()), |path| report.write(&engine, path))
    }
}

fn next_epoch(run: &mut Run) -> Result<Option<Epoch>> {
    let style = ProgressStyle::with_template("epoch {prefix} {wide_bar} {percent}%, {eta} left");
    let bar = ProgressBar::new(run.steps_in_epoch() as u64)
        .with_style(style.map_err(Error::invalid)?)
        .with_prefix((run.checkpoint().history().len() + 1).to_string());
    let epoch = run.next_epoch(|| bar.inc(1));
    bar.finish_and_clear();
    epoch
}

/// `test_score` is that of the model that is kept, so the last line always describes the result.
fn print(
    options: &Options,
    checkpoint: &Checkpoint,
    epoch: &Epoch,
    test_score: Option<f64>,
) -> Result<()> {
    let Epoch { number, loss, validation, seconds } = *epoch;
    let (epochs, kept, is_last) =
        (checkpoint.recipe().epochs, checkpoint.kept_epoch(), checkpoint.is_finished());
    if !(options.json
        || is_last
        || epochs <= MOST_LINES
        || number == 1
        || number % (epochs / 20) == 0)
    {
        return Ok(());
    }
    let mut json = json!({"epoch": number, "seconds": seconds, "loss": loss});
    let width = epochs.to_string().len();
    let mut text =
        format!("epoch {number:width$}/{epochs}  {seconds:6.2} s  loss {:<9}", digits(loss));
    let has_classes = checkpoint.model().schema().classes().is_some();
    for (part, score) in [("validation", validation.map(|found| found.score)), ("test", test_score)]
    {
        let Some(score) = score else { continue };
        let (key, shown) = match has_classes {
            true => ("accuracy", format!("accuracy {}", percent(Some(score)))),
            false => ("rmse", format!("RMSE {}", digits(score))),
        };
        json[format!("{part}_{key}")] = score.into();
        text += &format!("  {part} {shown}");
    }
    if let Some(found) = validation {
        (json["validation_loss"], json["kept_epoch"]) = (found.loss.into(), kept.into());
    }
    if kept != number {
        text += &format!("  (keeping epoch {kept})");
    }
    text.truncate(text.trim_end().len());
    if is_last {
        inspect::add_coefficients(checkpoint.model(), &mut json, &mut text);
    }
    options.print(json, text)
}
