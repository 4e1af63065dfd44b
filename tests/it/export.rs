//! What `export` writes and refuses. `tests/firmware` builds and runs it.

use crate::command::{json, text};
use crate::files::{Folder, assert_refused};
use convlane::data::Dataset;
use convlane::export::{Core, Firmware, Language, Settings, Source, Target};
use convlane::model::Model;
use convlane::ndarray::Array2;
use convlane::nn::Network;
use std::fs;

const M4: &str = "--target thumbv7em-none-eabihf";

#[test]
fn a_budget_picks_leaner_kernels_and_then_names_the_layer() {
    let folder = Folder::new();
    let arena = |options: &str| {
        let sizes = json(&folder, &format!("inspect lenet5 {M4}{options}"))?;
        Ok::<_, String>(sizes[0]["arena_bytes"].as_u64().unwrap())
    };
    // The first layer's input and pooled output, as floats.
    let (fast, least) = (arena("").unwrap(), 4 * (28 * 28 + 14 * 14 * 6));
    let lean = arena(&format!(" --max-ram {}", fast - 1)).unwrap();
    assert!(least < lean && lean < fast && lean < least + 1024, "{least} {lean} {fast}");
    assert_eq!(arena(&format!(" --max-ram {lean}")), Ok(lean));

    for (budget, words) in [
        (format!("--max-ram {least}"), ["the arena needs", "operator 1 (conv)"]),
        ("--max-flash 100K".into(), ["the budget is 102400", "(dense) takes 192480"]),
        ("--train --max-ram 64K".into(), ["the trainer needs", "dense"]),
    ] {
        let refusal =
            text(&folder, &format!("export lenet5 --to rust {M4} {budget} -o model")).unwrap_err();
        assert!(words.iter().all(|word| refusal.contains(word)), "{refusal}");
    }
    assert!(!folder.path("model").exists());
}

#[test]
fn only_an_earlier_export_is_replaced() {
    let folder = Folder::new();
    let mine = folder.write("mine/src/lib.rs", "mine");
    assert!(
        text(&folder, "export mlp --to rust -o mine").unwrap_err().contains("neither empty nor")
    );
    assert_eq!(fs::read_to_string(mine).unwrap(), "mine");

    text(&folder, "export mlp --to rust -o model").unwrap();
    folder.write("model/src/notes.txt", "kept");
    text(&folder, "export lenet5 --to rust -o model").unwrap();
    let files =
        fs::read_dir(folder.path("model/src")).unwrap().map(|file| file.unwrap().file_name());
    let mut files = Vec::from_iter(files.map(|name| name.to_str().unwrap()[..5].to_owned()));
    files.sort();
    assert_eq!(files, ["lib.r", "notes", "weigh"]);
}

#[test]
fn labels_stay_text_and_the_core_is_pinned() {
    let (folder, label) = (Folder::new(), "\"]; fn evil() {} /* model_\n\\");
    let data = Dataset::classification(Array2::<f32>::eye(2), vec![0, 1]).unwrap();
    let network = Network::builder(&[2]).dense(2).build(0).unwrap();
    let model = Model::for_data(network, &data.with_class_names([label, "b"]).unwrap()).unwrap();
    let firmware = Firmware::new(Source::Float(&model), &Settings::default()).unwrap();
    firmware
        .write(folder.path("My-net"), Language::C, &Core::Git("file:///a \"b\"".into()))
        .unwrap();
    let read = |name| fs::read_to_string(folder.path("My-net").join(name)).unwrap();
    assert!(read("src/lib.rs").contains(r#"["\"]; fn evil() {} /* model_\n\\", "b"]"#));
    assert!(read("my_net.h").contains("int my_net_predict(") && !read("my_net.h").contains("evil"));
    let core =
        &read("Cargo.toml").parse::<toml::Table>().unwrap()["dependencies"]["convlane-kernels"];
    assert_eq!(core["git"].as_str(), Some("file:///a \"b\""));
    assert_eq!(core["version"].as_str(), Some(concat!("=", env!("CARGO_PKG_VERSION"))));

    assert_refused(
        firmware.write(folder.path("1st"), Language::Rust, &Core::default()),
        &["start with a letter"],
    );
    assert_refused(
        firmware.write(folder.path("a"), Language::Rust, &Core::Path("none".into())),
        &["none", "not here"],
    );
}

#[test]
fn targets_that_cannot_work_are_refused() {
    assert_refused("cortex-m4".parse::<Target>(), &["cortex-m4", "thumbv7em-none-eabihf"]);
    assert_refused("powerpc-unknown-linux-gnu".parse::<Target>(), &["little-endian"]);
    let chip: Target = "thumbv8m.main-none-eabi".parse().unwrap();
    assert_eq!(chip.backend(), convlane::Backend::Scalar);
    assert_refused(
        chip.with_backend(convlane::Backend::Portable),
        &["cannot use the portable backend"],
    );
}

#[test]
fn an_output_that_is_a_constant_is_refused() {
    use convlane::graph::{Graph, Node, Op, Value};
    let constant = Value { data: Some(vec![0; 4]), ..Value::float(&[1]) };
    let values = vec![Value::float(&[1]), constant, Value::float(&[1, 1])];
    let node = Node { op: Op::Reshape, activation: Default::default(), inputs: vec![1], output: 2 };
    let graph = Graph::new(values, vec![node], [0, 2]).unwrap();
    let refusal = Firmware::new(Source::Graph(&graph), &Settings::default()).map(drop);
    assert_refused(refusal, &["output is a constant"]);
}
