//! Networks as graphs, their quantisation, and the `quantize` command.

use crate::command::{json, text};
use crate::files::{Folder, assert_refused};
use crate::random_network::RandomNetwork;
use crate::signals::engines;
use convlane::Engine;
use convlane::formats::model::{self, Saved};
use convlane::graph::{Graph, Program};
use convlane::ndarray::ArrayD;
use convlane::nn::{Network, Window};
use convlane::train::Predictor;
use convlane_check::{Draw, Family, Lab, Outcome, Values, assert_family, ensure};

fn run(engine: &Engine, graph: &Graph, inputs: &ArrayD<f32>) -> ArrayD<f32> {
    Program::new(engine, graph).unwrap().predict(inputs).unwrap()
}

fn largest(values: &ArrayD<f32>) -> f32 {
    values.fold(0.0, |largest, value| value.abs().max(largest))
}

/// A random network as a graph, in `f32` and in int8.
#[derive(Clone, Debug)]
struct AsGraph(RandomNetwork);

impl Family for AsGraph {
    const CASES: usize = 150;

    fn draw(draw: &mut Draw<'_>) -> Self {
        Self(RandomNetwork::draw(draw))
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let network = self.0.network(lab)?;
        let shape = [&[3], network.architecture().input_shape()].concat();
        let inputs = lab.input_of(Values::Uniform, shape.iter().product()).to_vec();
        let (engine, graph) = (Engine::default(), Graph::from_network(&network).unwrap());
        let quantized = graph.quantize(&engine, &inputs).unwrap();
        let inputs = ArrayD::from_shape_vec(shape, inputs).unwrap();
        let expected = Predictor::new(&engine, &network).unwrap().predict(&inputs).unwrap();
        let error = largest(&(run(&engine, &graph, &inputs) - &expected));
        ensure(
            error <= 1e-4 * largest(&expected).max(1.0),
            format_args!("the graph is off by {error}"),
        )?;
        let first = run(&engine, &quantized, &inputs);
        ensure(
            engines().all(|engine| run(&engine, &quantized, &inputs) == first),
            "backends differ",
        )
    }
}

#[test]
fn a_graph_computes_what_its_network_does() {
    assert_family::<AsGraph>();
}

#[test]
fn a_quantised_network_stays_within_a_few_levels() {
    #[rustfmt::skip]
    let network = Network::builder(&[2, 8, 8])
        .conv(6, Window::new(3).padding(1)).batch_norm().relu().named("stem")
        .conv(6, Window::new(3).padding(1)).add("stem").relu().concat(&["stem"])
        .max_pool(2).flatten().dense(7)
        .build(1).unwrap();
    let inputs = ArrayD::from_shape_fn(&[50, 2, 8, 8][..], |at| {
        ((at[0] * 31 + at[1] * 17 + at[2] * at[3]) as f32).sin()
    });
    let engine = Engine::default();
    let quantized = Graph::from_network(&network)
        .unwrap()
        .quantize(&engine, inputs.as_slice().unwrap())
        .unwrap();
    let expected = Predictor::new(&engine, &network).unwrap().predict(&inputs).unwrap();
    assert!(largest(&(run(&engine, &quantized, &inputs) - &expected)) < 0.03 * largest(&expected));
    assert_refused(quantized.quantize(&engine, &[0.0; 128]), &["quantised already"]);
}

#[test]
fn a_quantised_file_of_version_1_opens_and_stays_near_what_pytorch_gave() {
    let path = |name| format!("{}/tests/fixtures/models/{name}", env!("CARGO_MANIFEST_DIR"));
    let Saved::Quantized(saved) = model::read_any(path("v1_images_int8.safetensors")).unwrap()
    else {
        panic!("the model is not quantised")
    };
    let expected: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path("v1_expected.json")).unwrap()).unwrap();
    let pixels =
        convlane::ndarray::Array::from_iter((0..4 * 128u32).map(|at| (at * at % 251) as u8));
    let data =
        convlane::data::Dataset::unlabelled(pixels.into_shape_with_order((4, 2, 8, 8)).unwrap())
            .unwrap();
    let found = saved.outputs(&Engine::default(), &data).unwrap();
    assert_eq!(found.len(), 12);
    for (found, expected) in found.iter().zip(expected["images"].as_array().unwrap()) {
        assert!(
            (f64::from(*found) - expected.as_f64().unwrap()).abs() < 0.03,
            "{found} for {expected}"
        );
    }
    let folder = Folder::new();
    model::write_quantized(folder.path("copy"), &saved).unwrap();
    assert_eq!(model::read_any(folder.path("copy")).unwrap(), Saved::Quantized(saved));
}

#[test]
fn the_command_gives_a_model_that_the_others_take() {
    let folder = Folder::new();
    text(&folder, "train --epochs 2 -o f32.safetensors").unwrap();
    let report =
        &json(&folder, "quantize f32.safetensors --samples 200 -o int8.safetensors").unwrap()[0];
    let number = |key: &str| report[key].as_f64().unwrap();
    assert!((number("accuracy") - number("accuracy_before")).abs() < 0.02, "{report}");
    assert!(number("weight_bytes") < 0.27 * number("weight_bytes_before"), "{report}");
    assert_eq!(json(&folder, "eval int8.safetensors").unwrap()[0]["accuracy"], report["accuracy"]);
    assert_eq!(json(&folder, "inspect int8.safetensors").unwrap()[0]["multiply_adds"], 416_520);

    let grey = convlane::ndarray::Array3::from_elem((1, 28, 28), 0.5);
    convlane::formats::image::write(
        folder.path("grey.png"),
        &convlane::formats::image::Image::new(grey),
    )
    .unwrap();
    assert!(
        json(&folder, "predict int8.safetensors grey.png").unwrap()[0]["probability"].is_number()
    );
    for form in ["model int8.safetensors", "model mlp --int8"] {
        assert!(json(&folder, &format!("bench {form} --seconds 0")).unwrap().len() >= 2);
    }
    for form in ["gemm 9x20x33", "conv --input 1x3x9x9 --kernel 5x3x3x3"] {
        let rows = json(&folder, &format!("bench {form} --int8 --seconds 0")).unwrap();
        assert!(rows.len() >= 2 && rows.iter().all(|row| row["error"] == 0.0), "{rows:?}");
    }
    for (arguments, cause) in [
        ("quantize int8.safetensors -o again.safetensors", "is quantised"),
        ("quantize f32.safetensors -o f32.safetensors", "will not replace"),
        ("train --model int8.safetensors", "is quantised"),
    ] {
        let message = text(&folder, arguments).unwrap_err();
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}
