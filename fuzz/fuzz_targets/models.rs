//! Model files, checkpoints and TOML architectures. What parses, and is small, must also run.
#![no_main]

use convlane::Engine;
use convlane::formats::{architecture, model};
use convlane::model::Model;
use convlane::ndarray::ArrayD;
use convlane::nn::{Architecture, Network};
use convlane::train::{Batch, Loss, Predictor, Settings, Trainer};
use serde_json::Value;
use std::collections::BTreeMap;

const CHECKSUM_KEY: &str = "convlane.checksum";

/// The file with the header's length and the checksum put right, so that changes get past them.
fn resealed(file: &[u8]) -> Option<Vec<u8>> {
    let mut header: Value =
        serde_json::Deserializer::from_slice(file.get(8..)?).into_iter().next()?.ok()?;
    let offset = |tensor: &Value, end: usize| Some(tensor["data_offsets"][end].as_u64()? as usize);
    let mut tensors = BTreeMap::from_iter(header.as_object()?);
    let metadata = BTreeMap::from_iter(tensors.remove(&"__metadata__".to_owned())?.as_object()?);
    let data_len = tensors.values().filter_map(|tensor| offset(tensor, 1)).max().unwrap_or(0);
    let data = &file[file.len().checked_sub(data_len)?..];

    let mut covered = Vec::new();
    for (key, value) in metadata {
        if key.starts_with("convlane.") && key != CHECKSUM_KEY {
            covered.extend([key.as_bytes(), value.as_str()?.as_bytes()]);
        }
    }
    for (name, tensor) in tensors {
        covered.extend([name.as_bytes(), data.get(offset(tensor, 0)?..offset(tensor, 1)?)?]);
    }
    let checksum = crc32fast::hash(&covered.concat());
    header["__metadata__"][CHECKSUM_KEY] = format!("{checksum:08x}").into();
    let header = header.to_string();
    Some([&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat())
}

fn len(shape: &[usize]) -> usize {
    shape.iter().product()
}

fn is_small(architecture: &Architecture) -> bool {
    len(architecture.input_shape()) <= 2000
        && architecture.shapes().iter().all(|shape| len(shape) <= 2000)
        && architecture.parameters().sum::<usize>() <= 10_000
        && architecture.multiply_adds().all(|count| count <= 100_000)
}

fn engine() -> Engine {
    Engine::default().with_threads(1).unwrap()
}

fn one_sample(architecture: &Architecture) -> ArrayD<f32> {
    ArrayD::ones([&[1], architecture.input_shape()].concat())
}

fn use_model(model: &Model) {
    let architecture = model.network().architecture();
    if is_small(architecture) {
        let _ = (model.coefficients(), model.schema().feature_names());
        if let Ok(outputs) = model.outputs_of_tensor(&engine(), &one_sample(architecture)) {
            assert_eq!(outputs.shape()[1..], *architecture.output_shape());
            let _ = model.guess(outputs.as_slice().unwrap());
        }
    }
}

fn predict_and_train(architecture: &Architecture) -> convlane::Result<f64> {
    let network = Network::new(architecture.clone(), 0)?;
    Predictor::new(&engine(), &network)?.predict(&one_sample(architecture))?;
    let (input, output) = (architecture.input_shape(), architecture.output_shape());
    let [inputs, targets] = [input, output].map(|shape| vec![0.5; 2 * len(shape)]);
    let settings = Settings { loss: Loss::SquaredError, ..Settings::default() };
    Trainer::new(&engine(), network, settings)?
        .train(&Batch::new(&inputs, input).with_values(&targets))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(blueprint) = architecture::parse(bytes) {
        let fitted = blueprint.architecture(blueprint.input().unwrap_or(&[2, 8, 8]), 3);
        let _ = fitted.ok().filter(is_small).as_ref().map(predict_and_train);
    }

    let _ = model::parse(bytes);
    let Some(file) = resealed(bytes) else { return };
    match model::parse_any(&file) {
        Ok(model::Saved::Quantized(model)) => convlane_fuzz::run_graph(model.network()),
        Ok(model::Saved::Float(model)) => {
            if let Ok(Some(checkpoint)) = model::parse_checkpoint(&file) {
                assert_eq!(*checkpoint.model(), model);
            }
            use_model(&model);
        }
        Err(error) => {
            let refusal = error.to_string();
            assert!(!refusal.starts_with("the file is damaged: its checksum"), "{refusal}");
        }
    }
});
