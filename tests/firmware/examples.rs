//! The examples, with the commands of the manual.

use crate::bench::{Bench, LENET, M4, RISCV, WASM, built, source};
use convlane::data::Dataset;
use convlane::export::{Firmware, Settings, Source};
use convlane::{Engine, ndarray::Array};
use std::fs;
use std::process::Command;

/// The host's scores for the picture, its class, and that class's name.
fn on_host() -> (Vec<f32>, usize, &'static str) {
    let file = fs::read(source("firmware/boot.pgm")).unwrap();
    let pixels = Array::from_shape_vec((1, 1, 28, 28), file[file.len() - 784..].to_vec()).unwrap();
    let scores = Vec::from_iter(
        LENET.1.outputs(&Engine::default(), &Dataset::unlabelled(pixels).unwrap()).unwrap(),
    );
    let class = LENET.1.guess(&scores).unwrap().class;
    (scores, class, &LENET.1.schema().classes().unwrap()[class])
}

fn rust_example(bench: &Bench, folder: &str, target: &str, model: &str) -> String {
    bench.convlane(&format!("export {model} --to rust --target {target} -o {folder}/model"));
    bench.lint(folder, &format!("--target {target}"));
    bench.line(folder, &format!("cargo run -q --release --target {target}"))
}

#[test]
fn cortex_m4_classifies_and_filters() {
    let (_, class, label) = on_host();
    let smoothed = "smoothed [0.0, 0.0, 2.0, 6.0]\nsmoothed [8.0, 8.0, 6.0, 2.0]";
    let expected = format!("self-test passed on scalar+dsp\nclass {class}: {label}\n{smoothed}\n");
    assert_eq!(rust_example(&Bench::new(), "cortex-m4", M4, "int8.safetensors"), expected);
}

#[test]
fn riscv_classifies() {
    let (_, class, label) = on_host();
    let expected = format!("self-test passed on scalar\nclass {class}: {label}\n");
    assert_eq!(rust_example(&Bench::new(), "riscv", RISCV, "int8.safetensors"), expected);
}

#[test]
fn the_learner_learns_and_saves() {
    let bench = Bench::new();
    let printed = rust_example(&bench, "learning", M4, "learning/lines.toml --train");
    let right: u32 =
        printed.lines().last().and_then(|line| line.split(' ').next()?.parse().ok()).unwrap();
    assert!(right >= 95, "{printed}");
    assert_eq!(bench.convlane("inspect learning/learnt.safetensors")["parameters"], 884);
}

#[test]
fn c_firmware_gives_the_bytes_of_the_host() {
    let (bench, (scores, _, label)) = (Bench::new(), on_host());
    bench.convlane(&format!("export int8.safetensors --to c --target {M4} -o c/model"));
    bench.lint("c/model", "--lib");
    let printed = bench.run(
        "c",
        Command::new("make").arg("-s").env("CONVLANE", source("")).env("CARGO_TERM_QUIET", "true"),
    );
    let firmware = Firmware::new(Source::Quantized(&LENET.1), &Settings::default()).unwrap();
    let output = firmware.graph().output();
    let byte =
        |score: &f32| format!(" {}", (score / output.scales[0]).round() as i32 + output.zero_point);
    let (bytes, others) = (
        String::from_iter(scores.iter().map(byte)),
        "product 58 64 139 154\nsmoothed 0 0 2 6 8 8 6 2",
    );
    assert_eq!(
        printed,
        format!("self-test passed on scalar+dsp\nscores{bytes}\nclass: {label}\n{others}\n")
    );
    assert!(!bench.line("c", "readelf -Ws firmware.elf").contains("alloc"));
}

#[test]
fn c_trains_on_this_machine() {
    let bench = Bench::new();
    let exported =
        bench.convlane("export learning/lines.toml --to c --train --backend scalar -o lines");
    bench.line("lines", "cargo build -q --release");
    bench.lint("lines", "--lib");
    let library =
        built(exported["library"].as_str().unwrap().strip_prefix("lines/target/").unwrap());
    let mut compiler = Command::new("cc");
    compiler
        .args(["-Wall", "-Wextra", "-Werror", "-Ilines"])
        .arg(source("tests/firmware/train.c"))
        .arg(library);
    bench.run(".", compiler.args(["-lm", "-o", "train"]));
    bench.run(".", &mut Command::new(bench.path("train")));
    assert_eq!(bench.convlane("inspect lines.safetensors")["parameters"], 884);
}

#[test]
fn javascript_classifies() {
    let (bench, (_, class, label)) = (Bench::new(), on_host());
    bench.convlane(&format!("export int8.safetensors --to c --target {WASM} -o wasm/model"));
    bench.line("wasm/model", "cargo build -q --release");
    let module = built(&format!("{WASM}/release/model.wasm"));
    let printed =
        bench.run("wasm", Command::new("node").arg("classify.mjs").arg(module).arg("../boot.pgm"));
    assert_eq!(printed, format!("self-test passed on portable+simd128\nclass {class}: {label}\n"));
}
