//! Model files, checkpoints and TOML architectures.

use crate::files::{Folder, assert_refused};
use crate::fit::{bands, nonsense};
use convlane::Engine;
use convlane::data::Dataset;
use convlane::formats::{architecture, model};
use convlane::model::Builtin;
use convlane::ndarray::Array4;
use convlane::nn::{Network, Window};
use convlane::train::{Augmentation, Optimizer, Recipe, Run, Schedule};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/models").join(name)
}

fn bytes_of(name: &str) -> Vec<u8> {
    std::fs::read(fixture(name)).unwrap()
}

#[test]
fn files_of_version_1_open_and_give_what_pytorch_gave() {
    let expected: Value = serde_json::from_slice(&bytes_of("v1_expected.json")).unwrap();
    let (engine, folder) = (Engine::default(), Folder::new());
    let pixels = Array4::from_shape_vec(
        (30, 2, 8, 8),
        (0..30 * 128u32).map(|at| (at * at % 251) as u8).collect(),
    );
    let images = Dataset::classification(pixels.unwrap(), (0..30).map(|at| at % 3)).unwrap();
    for name in ["v1_images.safetensors", "v1_images.safetensors.checkpoint"] {
        let outputs = model::read(fixture(name)).unwrap().outputs(&engine, &images).unwrap();
        for (&found, expected) in outputs.iter().zip(expected["images"].as_array().unwrap()) {
            assert!((f64::from(found) - expected.as_f64().unwrap()).abs() < 1e-5);
        }
    }
    let mut checkpoint =
        model::read_checkpoint(fixture("v1_images.safetensors.checkpoint")).unwrap().unwrap();
    checkpoint.set_epochs(4);
    let epoch = Run::resume(&engine, checkpoint, &images).unwrap().next_epoch(|| ()).unwrap();
    assert_eq!(epoch.unwrap().number, 4);

    let table = model::read(fixture("v1_table.safetensors")).unwrap();
    let row = table
        .schema()
        .load_inputs(folder.write("new.csv", "city,size\nRome,7\n"), &Default::default());
    let price = table.outputs(&engine, &row.unwrap()).unwrap()[[0, 0]];
    assert!((f64::from(price) - expected["table"].as_f64().unwrap()).abs() < 1e-4);
}

#[test]
fn a_model_survives_saving_and_always_gives_the_same_bytes() {
    let (folder, first) = (Folder::new(), model::read(fixture("v1_images.safetensors")).unwrap());
    model::write(folder.path("a"), &first).unwrap();
    let second = model::read(folder.path("a")).unwrap();
    model::write(folder.path("b"), &second).unwrap();
    assert_eq!(first, second);
    assert_eq!(std::fs::read(folder.path("a")).unwrap(), std::fs::read(folder.path("b")).unwrap());
    assert_eq!(model::read_checkpoint(folder.path("a")).unwrap(), None);
}

#[test]
fn no_cut_or_flipped_bit_gives_another_model() {
    let whole = bytes_of("v1_table.safetensors");
    let sound = model::parse(&whole).unwrap();
    for at in 0..whole.len() {
        assert_refused(model::parse(&whole[..at]), &["cut short"]);
        let mut damaged = whole.clone();
        damaged[at] ^= 1 << (at % 8);
        assert!(model::parse(&damaged).ok().is_none_or(|model| model == sound), "byte {at}");
    }
    let (folder, mut damaged) = (Folder::new(), whole);
    *damaged.last_mut().unwrap() ^= 1;
    assert_refused(
        model::read(folder.write("bad.safetensors", damaged)),
        &["bad.safetensors", "checksum"],
    );
}

/// The table's model with one entry of its metadata replaced, and the checksum as documented.
fn with_entry(key: &str, value: impl ToString) -> Vec<u8> {
    let whole = bytes_of("v1_table.safetensors");
    let len = u64::from_le_bytes(whole[..8].try_into().unwrap()) as usize;
    let (mut header, data): (Value, _) =
        (serde_json::from_slice(&whole[8..][..len]).unwrap(), &whole[8 + len..]);
    header["__metadata__"][key] = value.to_string().into();
    let mut covered = Vec::new();
    for key in
        ["architecture", "loss", "preprocessing", "version"].map(|key| format!("convlane.{key}"))
    {
        covered.extend(key.bytes().chain(header["__metadata__"][&key].as_str().unwrap().bytes()));
    }
    covered.extend([b"0.bias", &data[..4], b"0.weight", &data[4..]].concat());
    header["__metadata__"]["convlane.checksum"] =
        format!("{:08x}", crc32fast::hash(&covered)).into();
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

#[test]
fn metadata_is_not_taken_on_trust() {
    model::parse(&with_entry("convlane.version", 1)).unwrap();
    assert_refused(model::parse(&with_entry("convlane.version", 2)), &["later release"]);
    assert_refused(model::parse(&with_entry("convlane.loss", "hinge")), &["hinge"]);
    assert_refused(model::parse(&with_entry("convlane.preprocessing", "{}")), &["schema"]);
    let huge = json!({"layers": [{"type": "dense", "outputs": 60_000_000}, {"type": "dense"}]});
    assert_refused(
        model::parse(&with_entry("convlane.architecture", huge)),
        &["0.weight", "needs"],
    );
    let foreign = fixture("../networks/lenet.safetensors");
    assert_refused(model::read(foreign), &["lenet.safetensors", "did not save"]);
}

#[test]
fn resuming_after_every_epoch_gives_the_same_bytes_on_any_threads() {
    let (folder, images, points) = (Folder::new(), bands(100, 4), nonsense());
    let convolutional =
        Network::builder(images.shape()).conv(16, Window::new(3)).batch_norm().relu();
    let convolutional =
        convolutional.conv(32, Window::new(3)).flatten().dropout(0.3).dense(4).build(0).unwrap();
    let usual = Recipe { epochs: 4, seed: 5, ..Recipe::default() };
    let (augmentation, rule) =
        (Augmentation { shift: 1, flip: true }, Optimizer::adamw(0.03, 0.1).into());
    let stopping = Recipe { epochs: 30, rule, validation: Some(0.25), patience: Some(3), ..usual };
    let [mlp, perceptron] =
        [Builtin::Mlp, Builtin::Perceptron].map(|kind| kind.network(&points, 0).unwrap());
    for (network, data, recipe) in [
        (convolutional, &images, Recipe { augmentation, schedule: Schedule::Cosine, ..usual }),
        (mlp, &points, stopping),
        (perceptron, &points, Recipe { epochs: 4, ..Builtin::Perceptron.recipe(&points) }),
    ] {
        let engine = |threads| Engine::default().with_threads(threads).unwrap();
        let (whole, pieces) = (folder.path("whole"), folder.path("pieces"));
        let mut run = Run::new(&engine(1), network, data, recipe).unwrap();
        model::write_checkpoint(&pieces, run.checkpoint()).unwrap();
        for threads in (1..=3).cycle() {
            if run.next_epoch(|| ()).unwrap().is_none() {
                break;
            }
            let checkpoint = model::read_checkpoint(&pieces).unwrap().unwrap();
            let mut resumed = Run::resume(&engine(threads), checkpoint, data).unwrap();
            resumed.next_epoch(|| ()).unwrap();
            model::write_checkpoint(&pieces, resumed.checkpoint()).unwrap();
        }
        model::write_checkpoint(&whole, run.checkpoint()).unwrap();
        assert!(std::fs::read(whole).unwrap() == std::fs::read(pieces).unwrap(), "{recipe:?}");
        let others = data.select(1..data.len()).unwrap();
        assert_refused(
            Run::resume(&engine(1), run.checkpoint().clone(), &others).map(drop),
            &["same data"],
        );
    }
}

#[test]
fn toml_gives_what_the_builder_gives() {
    let text = "\u{feff}[[layer]]\r\ntype = 'conv'\r\nchannels = 6\r\nkernel = 5\r\npadding = 2\r\n\
                [[layer]]\ntype = 'max_pool'\nkernel = 2\n[[layer]]\ntype = 'flatten'\n[[layer]]\ntype = 'dense'";
    let found = architecture::parse(text.as_bytes()).unwrap().architecture(&[1, 8, 8], 7).unwrap();
    let built = Network::builder(&[1, 8, 8])
        .conv(6, Window::new(5).padding(2))
        .max_pool(2)
        .flatten()
        .dense(7);
    assert_eq!(found, built.architecture().unwrap());
    let example = architecture::read(fixture("../../../examples/fashion.toml")).unwrap();
    assert_eq!(example.architecture(&[1, 28, 28], 10).unwrap().output_shape(), [10]);
}

#[test]
fn a_fault_in_toml_names_its_layer() {
    for (layer, words) in [
        ("type = 'convv'", ["\"1\"", "convv"]),
        ("type = 'relu', name = 'act', slope = 0.1", ["\"act\"", "slope"]),
        ("type = 'max_pool', kernel = 2, strid = 1", ["\"1\"", "strid"]),
        ("type = 'max_pool', kernel = -2", ["\"1\"", "kernel"]),
        ("type = 'conv', channels = 2", ["\"1\"", "kernel"]),
        ("type = 'conv', kernel = 1", ["\"1\"", "channels"]),
        ("type = 'conv', channels = 2, kernel = 1, padding = 'some'", ["\"1\"", "some"]),
        ("type = 'conv', channels = 2, kernel = 9", ["\"1\"", "[1, 8, 8]"]),
        ("type = 'dense', outputs = 3", ["\"1\"", "flatten"]),
        ("type = 'add', inputs = ['0', 'nope']", ["\"1\"", "nope"]),
    ] {
        let text = format!("layers = [{{type = 'relu'}}, {{{layer}}}, {{type = 'dense'}}]");
        let parsed = architecture::parse(text.as_bytes());
        assert_refused(parsed.and_then(|blueprint| blueprint.architecture(&[1, 8, 8], 2)), &words);
    }
}
