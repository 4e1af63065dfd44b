//! `convlane predict`: a saved model's answers for new samples.

use super::{Options, arrays, datasets, models};
use convlane::formats::array;
use convlane::formats::model::Saved;
use convlane::graph::{Graph, Kind, Program};
use convlane::model::{Guess, Inference, Model};
use convlane::ndarray::{self, Array2, ArrayD, ArrayView1, Axis};
use convlane::report::percent;
use convlane::{Engine, Error, Result, data, formats};
use serde_json::{Value, json};
use std::fs::File;
use std::path::{Path, PathBuf};

/// Predict classes or values for images, CSV rows or arrays
///
/// Inputs are raw, and are prepared as in training. The exception is an .npy array of floats: it is
/// the network's own input tensor, already scaled, unless --raw says otherwise. A TFLite model takes
/// only arrays of its input tensor, and gives its output tensor, each in the file's layout and type.
#[derive(clap::Args)]
pub struct Args {
    /// A model that `train` or `quantize` saved, or a TFLite one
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
        let engine = options.engine()?;
        if formats::tflite::is_tflite(&self.model) {
            return self.run_tensors(options, &engine, &formats::tflite::read(&self.model)?);
        }
        match formats::model::read_any(&self.model)? {
            Saved::Float(model) => self.run_model(options, &engine, &model),
            Saved::Quantized(model) => self.run_model(options, &engine, &model),
        }
    }

    fn run_model(
        &self,
        options: &Options,
        engine: &Engine,
        model: &Model<impl Inference>,
    ) -> Result<()> {
        self.emit(
            options,
            (model.network().output_shape(), Kind::F32),
            |path| self.answer(engine, model, path),
            |json, outputs| match model.schema().classes() {
                Some(names) => Ok(label(json, names, model.guess(&outputs.to_vec())?)),
                None => Ok(values(json, outputs)),
            },
        )
    }

    fn run_tensors(&self, options: &Options, engine: &Engine, graph: &Graph) -> Result<()> {
        let program = Program::new(engine, graph)?;
        let answer = |path: &Path| {
            if !path.extension().is_some_and(|end| {
                end.eq_ignore_ascii_case("npy") || end.eq_ignore_ascii_case("csv")
            }) {
                return Err(Error::invalid(
                    "a TFLite file does not say how to prepare data, so give its input tensor as .npy",
                ));
            }
            Answers::new(program.predict(&read_batch(path, graph.input_shape())?)?, Vec::new())
        };
        let output = (graph.output_shape(), graph.output().kind);
        self.emit(options, output, answer, |json, outputs| Ok(values(json, outputs)))
    }

    /// Prints or writes each input's answers, which have this shape and type.
    fn emit(
        &self,
        options: &Options,
        (shape, kind): (&[usize], Kind),
        answer: impl Fn(&Path) -> Result<Answers>,
        describe: impl Fn(&mut Value, ArrayView1<f32>) -> Result<String>,
    ) -> Result<()> {
        let mut all = Vec::new();
        for path in &self.inputs {
            let answers = answer(path).map_err(|cause| cause.in_file(path))?;
            match self.output {
                Some(_) => all.push(answers.outputs),
                None => print(options, path, &answers, &describe)?,
            }
        }
        let Some(path) = &self.output else { return Ok(()) };
        let views: Vec<_> = all.iter().map(|outputs| outputs.view()).collect();
        let joined = ndarray::concatenate(Axis(0), &views).map_err(Error::invalid)?;
        let shape = [&[joined.nrows()], shape].concat();
        array::write_as(path, joined.to_shape(shape).map_err(Error::invalid)?.view(), kind)
    }

    fn answer(
        &self,
        engine: &Engine,
        model: &Model<impl Inference>,
        path: &Path,
    ) -> Result<Answers> {
        let (outputs, files) = if !self.raw && holds_floats(path) {
            eprintln!(
                "note: {} is taken as the network's input, already scaled; if it holds raw samples, pass --raw",
                path.display()
            );
            (
                model.outputs_of_tensor(engine, &read_batch(path, &model.schema().shape)?)?,
                Vec::new(),
            )
        } else {
            let (decimal_comma, engine) = (self.decimal_comma, engine.clone());
            let options = data::Options { decimal_comma, engine, ..data::Options::default() };
            let data = model.schema().load_inputs(path, &options).inspect(datasets::show_notes)?;
            (model.outputs(&options.engine, &data)?, data.files().to_vec())
        };
        Answers::new(outputs, files)
    }
}

impl Answers {
    fn new(outputs: ArrayD<f32>, files: Vec<PathBuf>) -> Result<Self> {
        let shape = (outputs.len_of(Axis(0)), outputs.shape()[1..].iter().product::<usize>());
        Ok(Self { outputs: outputs.into_shape_with_order(shape).map_err(Error::invalid)?, files })
    }
}

/// An array of samples, or of just one.
fn read_batch(path: &Path, sample: &[usize]) -> Result<ArrayD<f32>> {
    let inputs = array::read(path)?;
    Ok(if inputs.shape() == sample { inputs.insert_axis(Axis(0)) } else { inputs })
}

fn holds_floats(path: &Path) -> bool {
    let header = File::open(path).and_then(npyz::NpyHeader::from_reader);
    matches!(header.map(|header| header.dtype()), Ok(npyz::DType::Plain(kind)) if kind.type_char() == npyz::TypeChar::Float)
}

fn print(
    options: &Options,
    input: &Path,
    answers: &Answers,
    describe: impl Fn(&mut Value, ArrayView1<f32>) -> Result<String>,
) -> Result<()> {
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
        let answer = describe(&mut json, outputs).map_err(|cause| cause.in_file(&place))?;
        options.print(json, format_args!("{place}\t{answer}"))?;
    }
    Ok(())
}

fn label(json: &mut Value, names: &[String], guess: Guess) -> String {
    (json["label"], json["class"]) = (json!(names[guess.class]), json!(guess.class));
    json["probability"] =
        guess.probability.map(|share| arrays::json(ndarray::aview0(&share))).into();
    let sureness = guess.probability.map(|share| format!("\t{}", percent(Some(share.into()))));
    format!("{}{}", names[guess.class], sureness.unwrap_or_default())
}

fn values(json: &mut Value, outputs: ArrayView1<f32>) -> String {
    match outputs.len() {
        1 => json["value"] = arrays::json(outputs.index_axis(Axis(0), 0)),
        _ => json["values"] = arrays::json(outputs),
    }
    arrays::text(outputs)
}
