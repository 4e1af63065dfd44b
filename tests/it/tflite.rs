//! TFLite models against what LiteRT's reference kernels gave.

use crate::command::{json, text};
use crate::files::{Folder, assert_refused};
use crate::signals::engines;
use bytemuck::pod_collect_to_vec;
use convlane::formats::{array, tflite};
use convlane::graph::{Kind, Program};
use convlane::ndarray::ArrayD;
use safetensors::SafeTensors;
use std::fs;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/fixtures/tflite/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn every_operator_gives_the_reference_output() {
    let file = fixture("expected.safetensors");
    let tensors = SafeTensors::deserialize(&file).unwrap();
    let names =
        Vec::from_iter(tensors.names().into_iter().filter_map(|name| name.strip_suffix(".input")));
    assert_eq!(names.len(), 33);
    for (name, engine) in names.iter().flat_map(|name| engines().map(move |engine| (name, engine)))
    {
        let graph = tflite::parse(&fixture(&format!("{name}.tflite"))).expect(name);
        let [input, expected] =
            ["input", "output"].map(|end| tensors.tensor(&format!("{name}.{end}")).unwrap().data());
        let mut found = vec![0; expected.len()];
        Program::new(&engine, &graph).unwrap().run_into(input, &mut found).unwrap();
        if graph.values().iter().any(|value| value.kind != Kind::F32) {
            assert_eq!(found, expected, "{name} on {engine:?}");
            continue;
        }
        for (found, expected) in pod_collect_to_vec::<_, f32>(&found)
            .into_iter()
            .zip(pod_collect_to_vec::<_, f32>(expected))
        {
            assert!(
                (found - expected).abs() <= 1e-5 * expected.abs().max(1.0),
                "{name}: {found} for {expected}"
            );
        }
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    assert_refused(
        tflite::parse(&fixture("refused_abs.tflite")),
        &["operator 0", "ABS", "not supported"],
    );
    assert_refused(tflite::parse(&fixture("refused_int16.tflite")), &["RELU", "int16"]);
    assert_refused(tflite::parse(b"<html>404</html>"), &["not a TFLite model"]);
}

#[test]
fn a_damaged_file_gives_an_error_or_a_model_that_runs() {
    let (file, engine) = (fixture("conv_int8.tflite"), convlane::Engine::default());
    assert_refused(tflite::parse(&file[..file.len() / 2]), &["cut short"]);
    for (at, change) in (0..file.len()).flat_map(|at| [(at, 1), (at, 0x80)]) {
        let mut damaged = file.clone();
        damaged[at] ^= change;
        if let Ok(graph) = tflite::parse(&damaged) {
            let [input, mut output] =
                [graph.input(), graph.output()].map(|end| vec![0; end.bytes()]);
            Program::new(&engine, &graph).unwrap().run_into(&input, &mut output).unwrap();
        }
    }
}

#[test]
fn commands_take_the_tensors_in_the_files_own_type() {
    let (folder, file) = (Folder::new(), fixture("expected.safetensors"));
    let tensors = SafeTensors::deserialize(&file).unwrap();
    let [input, output] =
        [("input", &[4, 10, 10, 3][..]), ("output", &[4, 5])].map(|(end, shape)| {
            let bytes = tensors.tensor(&format!("keras_images_int8.{end}")).unwrap().data();
            ArrayD::from_shape_vec(shape, bytes.iter().map(|&byte| f32::from(byte as i8)).collect())
                .unwrap()
        });
    folder.write("m.tflite", fixture("keras_images_int8.tflite"));
    array::write_as(folder.path("x.npy"), input.view(), Kind::I8).unwrap();
    array::write(folder.path("real.npy"), (&input / 256.0).view()).unwrap();
    text(&folder, "predict m.tflite x.npy -o y.npy").unwrap();
    assert_eq!(array::read(folder.path("y.npy")).unwrap(), output);
    assert!(fs::read(folder.path("y.npy")).unwrap().windows(3).any(|word| word == b"|i1"));

    let best = |scores: &[f32]| {
        (0..5).rfold(4, |best, at| if scores[at] >= scores[best] { at } else { best })
    };
    let labels =
        Vec::from_iter(output.as_slice().unwrap().chunks(5).map(|scores| best(scores) as f32));
    array::write(folder.path("labels.npy"), convlane::ndarray::aview1(&labels).into_dyn()).unwrap();
    assert_eq!(
        json(&folder, "eval m.tflite --data x.npy --label labels.npy").unwrap()[0]["accuracy"],
        1.0
    );
    assert_eq!(json(&folder, "inspect m.tflite").unwrap()[0]["input_elements"], "int8");
    assert!(json(&folder, "bench model m.tflite --seconds 0").unwrap().len() >= 2);
    for (arguments, cause) in [
        ("predict m.tflite real.npy", "int8, which cannot hold"),
        ("predict m.tflite y.npy", "[10, 10, 3]"),
        ("predict m.tflite photo.png", "input tensor"),
        ("train --model m.tflite", "cannot be trained"),
    ] {
        let message = text(&folder, arguments).unwrap_err();
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}
