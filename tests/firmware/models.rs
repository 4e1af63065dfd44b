//! Exported models against the host.

use crate::bench::{Bench, DATA, LENET, M4, RISCV, WASM, built, source};
use bytemuck::{cast_slice, pod_collect_to_vec};
use convlane::data::Samples;
use convlane::export::{Firmware, Settings, Source};
use convlane::graph::{Graph, Program};
use convlane::kernels::int8::Quantization;
use convlane::{Engine, formats};
use safetensors::SafeTensors;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const SAMPLES: usize = 50;

struct Run {
    outputs: Vec<u8>,
    instructions: u32,
    ram_bytes: usize,
    weight_bytes: usize,
}

fn predict(bench: &Bench, model: &str, target: &str, inputs: &[u8]) -> Run {
    let sizes = bench.convlane(&format!("inspect {model} --target {target}"));
    bench.convlane(&format!("export {model} --to rust --target {target} -o runner/model"));
    let (mut report, ram_bytes) = bench.runner("predict", target, inputs);
    let outputs = report.split_off(8);
    let [arena_bytes, instructions] = pod_collect_to_vec::<_, u32>(&report)[..] else {
        unreachable!()
    };
    assert_eq!(sizes["arena_bytes"], arena_bytes);
    let symbols = bench.run(
        ".",
        Command::new("readelf").arg("-Ws").arg(built(&format!("{target}/release/predict"))),
    );
    assert!(symbols.contains("WEIGHTS") && !symbols.contains("alloc"), "{symbols}");
    Run {
        outputs,
        instructions,
        ram_bytes,
        weight_bytes: sizes["weight_bytes"].as_u64().unwrap() as usize,
    }
}

fn on_host(graph: &Graph, inputs: &[u8]) -> Vec<u8> {
    let mut outputs = vec![0; inputs.len() / graph.input().bytes() * graph.output().bytes()];
    Program::new(&Engine::default(), graph).unwrap().run_into(inputs, &mut outputs).unwrap();
    outputs
}

fn tflite_files(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files = Vec::from_iter(files.filter(|file| formats::tflite::is_tflite(file)));
    files.sort();
    assert!(!files.is_empty(), "{folder:?} has no models");
    files
}

#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f32], error: f32) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= error * b.abs().max(1.0));
    assert!(close && found.len() == expected.len(), "{found:?}\nis not\n{expected:?}");
}

#[test]
fn int8_lenet_gives_the_bytes_of_the_host_within_its_budgets() {
    let (bench, data) = (Bench::new(), DATA.select(0..SAMPLES).unwrap());
    let firmware = Firmware::new(Source::Quantized(&LENET.1), &Settings::default()).unwrap();
    let (input, output) = (firmware.graph().input(), firmware.graph().output());
    let scale = Quantization { scale: input.scales[0], zero_point: input.zero_point as i8 };
    let inputs =
        LENET.1.preprocessing().apply(&data).unwrap().mapv(|value| scale.quantize(value) as u8);
    let expected = Vec::from_iter(LENET.1.outputs(&Engine::default(), &data).unwrap());
    let [_, m4] = [RISCV, M4].map(|target| {
        let run = predict(&bench, "int8.safetensors", target, inputs.as_slice().unwrap());
        assert_eq!(
            Vec::from_iter(run.outputs.iter().map(|&byte| output.real((byte as i8).into()))),
            expected
        );
        bench.lint("runner", &format!("--target {target} --bin predict"));
        run
    });
    let sizes = bench
        .run(".", Command::new("arm-none-eabi-size").arg(built(&format!("{M4}/release/predict"))));
    let code_bytes = sizes.split_whitespace().find_map(|word| word.parse::<usize>().ok()).unwrap()
        - m4.weight_bytes;
    let Run { instructions, ram_bytes, weight_bytes, .. } = m4;
    println!(
        "int8 lenet5: {instructions} instructions, {ram_bytes} bytes of RAM, {code_bytes} of code, {weight_bytes} of weights"
    );
    assert!(instructions <= 2_114_600 / 2 && ram_bytes <= 4 << 10 && code_bytes <= 12 << 10);
    assert!(weight_bytes * 100 <= LENET.1.network().weight_bytes() * 115);

    let Samples::Bytes(pixels) = DATA.samples() else { unreachable!() };
    let pixels = data.indices().iter().flat_map(|&row| &pixels[row * 784..][..784]);
    fs::write(bench.path("inputs"), Vec::from_iter(pixels.copied())).unwrap();
    bench.convlane(&format!("export int8.safetensors --to c --target {WASM} -o model"));
    bench.line("model", "cargo build -q --release");
    let module = built(&format!("{WASM}/release/model.wasm"));
    bench.run(".", Command::new("node").arg(source("tests/firmware/predict.mjs")).arg(module));
    assert_eq!(pod_collect_to_vec::<_, f32>(&fs::read(bench.path("outputs")).unwrap()), expected);
}

#[test]
fn f32_lenet_follows_the_host() {
    let (bench, data) = (Bench::new(), DATA.select(0..SAMPLES).unwrap());
    let inputs = LENET.0.preprocessing().apply(&data).unwrap();
    let run = predict(&bench, "f32.safetensors", M4, cast_slice(inputs.as_slice().unwrap()));
    println!("f32 lenet5: {} instructions, {} bytes of RAM", run.instructions, run.ram_bytes);
    let expected = LENET.0.outputs(&Engine::default(), &data).unwrap();
    assert_close(&pod_collect_to_vec(&run.outputs), expected.as_slice().unwrap(), 1e-4);
}

/// MLPerf Tiny's models are not ours to ship.
#[test]
#[ignore = "needs CONVLANE_MODELS, a folder of int8 models"]
fn outside_models_give_the_bytes_of_the_host() {
    let bench = Bench::new();
    for file in tflite_files(std::env::var_os("CONVLANE_MODELS").unwrap().as_ref()) {
        fs::copy(&file, bench.path("model.tflite")).unwrap();
        let graph = formats::tflite::read(&file).unwrap();
        let wave = |at: usize| {
            let (sample, at) =
                ((at / graph.input().bytes()) as f32, (at % graph.input().bytes()) as f32);
            (6.0 * sample - 30.0
                + 60.0 * (at * 0.013 * (sample + 1.0)).sin()
                + 9.0 * (at * at).sin()) as i8 as u8
        };
        let inputs = Vec::from_iter((0..20 * graph.input().bytes()).map(wave));
        let Run { outputs, instructions, ram_bytes, weight_bytes } =
            predict(&bench, "model.tflite", M4, &inputs);
        let name = file.file_name().unwrap().display();
        println!(
            "{name}: {instructions} instructions, {ram_bytes} bytes of RAM, {weight_bytes} of weights"
        );
        assert!(outputs == on_host(&graph, &inputs), "{name} differs");
        assert!(weight_bytes * 100 <= graph.weight_bytes() * 115);
    }
}

/// One program on this machine holds every small model twice: with vectors, and without.
#[test]
fn every_operator_is_exported_with_the_output_of_litert() {
    let (bench, folder) = (Bench::new(), source("tests/fixtures/tflite"));
    let file = fs::read(folder.join("expected.safetensors")).unwrap();
    let tensors = SafeTensors::deserialize(&file).unwrap();
    let (mut modules, mut calls, mut expected) = (String::new(), String::new(), Vec::new());
    for model in tensors.names().into_iter().filter_map(|name| name.strip_suffix(".input")) {
        let [input, output] =
            ["input", "output"].map(|end| tensors.tensor(&format!("{model}.{end}")).unwrap());
        fs::copy(folder.join(format!("{model}.tflite")), bench.path("model.tflite")).unwrap();
        let floats = |tensor: &safetensors::tensor::TensorView<'_>| match tensor.dtype() {
            safetensors::Dtype::F32 => pod_collect_to_vec(tensor.data()),
            safetensors::Dtype::U8 => {
                Vec::from_iter(tensor.data().iter().map(|&byte| f32::from(byte)))
            }
            _ => tensor.data().iter().map(|&byte| f32::from(byte as i8)).collect(),
        };
        // The crate leaves out this one's conversions from and to floats.
        let (set, get) = match model {
            "float_ends" => ("arena.set_input(sample)", "value(output, at)"),
            _ => ("*arena.input() = sample.map(|x| x as _)", "f32::from(output[at])"),
        };
        for backend in ["portable", "scalar"] {
            let name = format!("{model}_{backend}");
            bench.convlane(&format!("export model.tflite --to rust --backend {backend} -o {name}"));
            fs::write(bench.path(&format!("{name}/inputs")), cast_slice(&floats(&input))).unwrap();
            modules += &format!("{name} = {{ path = \"../{name}\" }}\n");
            calls += &format!(
                "{{ use {name}::*; let arena = &mut Arena::new(); self_test(arena).unwrap();
                   for sample in read(\"{name}\").as_chunks::<INPUT_LEN>().0 {{
                       {set}; let output = predict(arena).unwrap();
                       (0..OUTPUT_LEN).for_each(|at| println!(\"{{}}\", {get}));
                   }} }}\n"
            );
            expected.extend(floats(&output));
        }
    }
    let read = "fn read(name: &str) -> Vec<f32> {
        let bytes = std::fs::read(format!(\"../{name}/inputs\")).unwrap();
        bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect() }";
    fs::create_dir_all(bench.path("all/src")).unwrap();
    fs::write(bench.path("all/src/main.rs"), format!("{read}\nfn main() {{ {calls} }}")).unwrap();
    fs::write(
        bench.path("all/Cargo.toml"),
        format!("[package]\nname = \"all\"\nedition = \"2024\"\n[dependencies]\n{modules}"),
    )
    .unwrap();
    let printed = bench.line("all", "cargo run -q --config profile.dev.debug=false");
    assert_close(
        &Vec::from_iter(printed.lines().map(|line| line.parse().expect(line))),
        &expected,
        1e-5,
    );
}
