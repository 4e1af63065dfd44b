//! What a crate needs to be a library for C. In the templates, `model_` stands for its name.

use super::calls::block;
use super::interface::private;
use super::{Firmware, Target};
use crate::graph::Kind;

pub(super) fn manifest(target: &Target) -> String {
    let kind = if target.is_wasm() { "cdylib" } else { "staticlib" };
    format!(
        "\n[lib]\ncrate-type = [\"{kind}\"]\n\n[profile.dev]\npanic = \"abort\"\n\n\
         [profile.release]\npanic = \"abort\"\nlto = true\ncodegen-units = 1\n\n[workspace]\n"
    )
}

pub(super) fn config(target: &Target) -> String {
    let flags = if target.is_wasm() { "rustflags = [\"-Ctarget-feature=+simd128\"]\n" } else { "" };
    format!("[build]\ntarget = {}\n{flags}", toml::Value::from(target.to_string()))
}

pub(super) fn library(target: &Target, name: &str) -> String {
    let file = match target {
        _ if target.is_wasm() => format!("{name}.wasm"),
        _ if target.is_msvc() => format!("{name}.lib"),
        _ => format!("lib{name}.a"),
    };
    format!("target/{target}/release/{file}")
}

pub(super) fn source(firmware: &Firmware, name: &str) -> String {
    let mut functions = include_str!("templates/c.rs.txt").to_owned();
    if firmware.trainer.is_some() {
        functions += include_str!("templates/c_train.rs.txt");
    }
    let labels = Vec::from_iter(firmware.labels().iter().map(|label| format!("{label}\0")));
    let labels = private("TERMINATED_LABELS", &format!("[&str; {}]", labels.len()), labels);
    block("\nmod c", &format!("{}\n{labels}", functions.replace("model_", &format!("{name}_"))))
}

pub(super) fn header(firmware: &Firmware, name: &str) -> String {
    let mut text = String::new();
    let mut define = |name: &str, value: String| text += &format!("#define MODEL_{name} {value}\n");
    let ends = [("INPUT", firmware.graph.input()), ("OUTPUT", firmware.graph.output())];
    for (end, value) in ends {
        define(&format!("{end}_LEN"), value.elements().to_string());
        if let Some(scale) = value.scales.first().filter(|_| value.kind != Kind::F32) {
            define(&format!("{end}_SCALE"), format!("{scale:e}f"));
            define(&format!("{end}_ZERO_POINT"), format!("({})", value.zero_point));
        }
    }
    define("LABELS", firmware.labels().len().to_string());
    define("ARENA_BYTES", firmware.arena_bytes().to_string());
    define("WEIGHT_BYTES", firmware.weight_bytes().to_string());
    if let Some(trainer) = &firmware.trainer {
        define("TRAINER_BYTES", trainer.bytes.to_string());
        define("MAX_BATCH", trainer.batch_size.to_string());
    }
    let [input, output] = ends.map(|(_, value)| match value.kind {
        Kind::F32 => "float",
        Kind::U8 => "uint8_t",
        _ => "int8_t",
    });
    text += &format!("\ntypedef {input} model_input_t;\ntypedef {output} model_output_t;\n");
    let mut training = String::new();
    if firmware.trainer.is_some() {
        let target = if firmware.labels().is_empty() { "float" } else { "uint32_t" };
        training = format!(
            "typedef {target} model_target_t;\n{}\n",
            include_str!("templates/c_train.h.txt")
        );
    }
    let header = include_str!("templates/c.h.txt")
        .replace("@CONSTANTS@\n", &text)
        .replace("@TRAINING@\n", &training);
    header
        .replace("model_", &format!("{name}_"))
        .replace("MODEL_", &format!("{}_", name.to_uppercase()))
}
