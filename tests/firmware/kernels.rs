//! The core by itself on each chip.

use crate::bench::{Bench, M0, M4, RISCV, WASM, built, source};
use std::process::Command;

fn cases(bench: &Bench, action: &str, target: &str, program: &str) -> String {
    let mut cargo = Command::new("cargo");
    cargo.args([action, "-q", "--release", "--locked", "--target", target, "--bin", program]);
    cargo.arg("--manifest-path").arg(source("tests/firmware/cases/Cargo.toml"));
    cargo.arg("--config").arg(source("tests/firmware/config.toml"));
    if action == "clippy" {
        cargo.args(["--", "-D", "warnings"]);
    }
    bench.run(".", &mut cargo)
}

#[test]
fn the_random_cases_pass_on_every_chip() {
    let bench = Bench::new();
    for (target, backend) in
        [(M4, "scalar+dsp"), (M0, "scalar"), (RISCV, "scalar"), (WASM, "portable+simd128")]
    {
        let mut report =
            cases(&bench, if target == WASM { "build" } else { "run" }, target, "families");
        if target == WASM {
            let module = built(&format!("{WASM}/release/families.wasm"));
            report = bench
                .run(".", Command::new("node").arg(source("tests/firmware/cases.mjs")).arg(module));
        }
        print!("{target}: {report}");
        assert!(report.contains(&format!("cases passed on {backend} ")));
    }
    cases(&bench, "clippy", M4, "families");
    cases(&bench, "clippy", WASM, "families");
}

#[test]
fn every_layer_takes_fewer_instructions_than_in_cmsis_nn() {
    /// CMSIS-NN 7.0, for the layers of `cases/src/bin/layers.rs` on the same emulated chip.
    const PEER: [u32; 6] = [1_277_560, 627_200, 4_487_800, 1_039_240, 535_640, 96_200];
    let bench = Bench::new();
    let report = cases(&bench, "run", M4, "layers");
    let counts =
        Vec::from_iter(report.split_whitespace().map(|count| count.parse::<u32>().expect(&report)));
    let ratios = counts.chunks(2).zip(PEER).map(|(counts, peer)| {
        let ratio = f64::from(peer) / f64::from(counts[0]);
        println!("int8 {} instructions, {ratio:.2}x CMSIS-NN; f32 {}", counts[0], counts[1]);
        ratio
    });
    assert_eq!(ratios.filter(|&ratio| ratio >= 1.15).count(), PEER.len());
    cases(&bench, "clippy", M4, "layers");
}
