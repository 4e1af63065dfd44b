//! `convlane predict`: a saved model's answers for new samples.

use super::{Options, arrays, datasets, models};
use convlane::formats::array;
use convlane::model::Model;
use convlane::ndarray::{self, Array2, ArrayView1, Axis};
use convlane::report::percent;
use convlane::{Engine, Error, Result, data, formats};
use serde_json::json;
use std::fs::File;
use std::path::{Path, PathBuf};

/// Predict classes or values for images, CSV rows or arrays
///
/// Inputs are raw, and are prepared as in training. The exception is an .npy array of floats: it is
/// the network's own input tensor, already scaled, unless --raw says otherwise.
#[derive(clap::Args)]
pub struct Args {
    /// A model that `train` saved
    model: PathBuf,
    /// Images, folders of images, CSV files or arrays
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Write each sample's class scores or values to a .npy or .csv file instead
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Take .npy arrays of floats as raw samples, like those that the model was trained on
    #[arg(long)]
    raw: bool,
    /// Whether 1,234 is a fraction, if the table itself does not settle that
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    decimal_comma: Option<bool>,
}

/// A row of outputs for each sample of one input, and the samples' files if they are images.
struct Answers {
    outputs: Array2<f32>,
    files: Vec<PathBuf>,
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        let needed: Vec<_> =
            self.inputs.iter().chain([&self.model]).map(|path| Some(&**path)).collect();
        models::check_output(self.output.as_deref(), &needed)?;
        let (engine, model) = (options.engine()?, formats::model::read(&self.model)?);
        let mut all = Vec::new();
        for path in &self.inputs {
            let answers =
                self.answer(&engine, &model, path).map_err(|cause| cause.in_file(path))?;
            match self.output {
                Some(_) => all.push(answers.outputs),
                None => print(options, &model, path, &answers)?,
            }
        }
        let Some(path) = &self.output else { return Ok(()) };
        let views: Vec<_> = all.iter().map(|outputs| outputs.view()).collect();
        let joined = ndarray::concatenate(Axis(0), &views).map_err(Error::invalid)?;
        let shape = [&[joined.nrows()], model.network().architecture().output_shape()].concat();
        array::write(path, joined.to_shape(shape).map_err(Error::invalid)?.view())
    }

    fn answer(&self, engine: &Engine, model: &Model, path: &Path) -> Result<Answers> {
        let (outputs, files) = if !self.raw && holds_floats(path) {
            eprintln!(
                "note: {} is taken as the network's input, already scaled; if it holds raw samples, pass --raw",
                path.display()
            );
            let mut inputs = array::read(path)?;
            if inputs.shape() == model.schema().shape {
                inputs.insert_axis_inplace(Axis(0));
            }
            (model.outputs_of_tensor(engine, &inputs)?, Vec::new())
        } else {
            let (decimal_comma, engine) = (self.decimal_comma, engine.clone());
            let options = data::Options { decimal_comma, engine, ..data::Options::default() };
            let data = model.schema().load_inputs(path, &options).inspect(datasets::show_notes)?;
            (model.outputs(&options.engine, &data)?, data.files().to_vec())
        };
        let shape = (outputs.len_of(Axis(0)), outputs.shape()[1..].iter().product::<usize>());
        Ok(Answers {
            outputs: outputs.into_shape_with_order(shape).map_err(Error::invalid)?,
            files,
        })
    }
}

fn holds_floats(path: &Path) -> bool {
    let header = File::open(path).and_then(npyz::NpyHeader::from_reader);
    matches!(header.map(|header| header.dtype()), Ok(npyz::DType::Plain(kind)) if kind.type_char() == npyz::TypeChar::Float)
}

fn print(options: &Options, model: &Model, input: &Path, answers: &Answers) -> Result<()> {
    for (at, outputs) in answers.outputs.rows().into_iter().enumerate() {
        let (mut json, place) = match answers.files.get(at) {
            Some(file) => (json!({"input": file.to_string_lossy()}), file.display().to_string()),
            None => {
                let row = at + 1;
                (
                    json!({"input": input.to_string_lossy(), "row": row}),
                    format!("{}:{row}", input.display()),
                )
            }
        };
        let answer = match model.schema().classes() {
            Some(names) => {
                let guess =
                    model.guess(&outputs.to_vec()).map_err(|cause| cause.in_file(&place))?;
                (json["label"], json["class"]) = (json!(names[guess.class]), json!(guess.class));
                json["probability"] =
                    guess.probability.map(|share| arrays::json(ndarray::aview0(&share))).into();
                let sureness =
                    guess.probability.map(|share| format!("\t{}", percent(Some(share.into()))));
                format!("{}{}", names[guess.class], sureness.unwrap_or_default())
            }
            None => values(&mut json, outputs),
        };
        options.print(json, format_args!("{place}\t{answer}"))?;
    }
    Ok(())
}

fn values(json: &mut serde_json::Value, outputs: ArrayView1<f32>) -> String {
    match outputs.len() {
        1 => json["value"] = arrays::json(outputs.index_axis(Axis(0), 0)),
        _ => json["values"] = arrays::json(outputs),
    }
    arrays::text(outputs)
}
