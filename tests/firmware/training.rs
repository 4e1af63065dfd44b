//! Training on an emulated Cortex-M4 against training on the host.

use crate::bench::{Bench, DATA, M4};
use crate::models::assert_close;
use bytemuck::{cast_slice, pod_collect_to_vec};
use convlane::data::{Dataset, Samples, Targets};
use convlane::model::Model;
use convlane::ndarray::{Array, Array2};
use convlane::nn::{Network, Window};
use convlane::train::{Batch, Loss, Optimizer, Settings, Trainer};
use convlane::{Activation, Engine, formats};

const BATCH: usize = 4;

/// Gives the bytes of RAM that the device used.
fn follows_the_host(network: Network, data: &Dataset, loss: Loss, steps: usize) -> usize {
    let (bench, engine) = (Bench::new(), Engine::default());
    let model = Model::for_data(network.clone(), data).unwrap();
    formats::model::write(bench.path("start.safetensors"), &model).unwrap();
    let options = format!("--target {M4} --train --batch-size {BATCH} --seed 7");
    bench.convlane(&format!("export start.safetensors --to rust {options} -o runner/model"));

    let optimizer = Optimizer::sgd(0.005, 0.9).with_weight_decay(1e-4);
    let settings = Settings { batch_size: BATCH, loss, optimizer, seed: 7, ..Settings::default() };
    let mut trainer = Trainer::new(&engine, network, settings).unwrap();
    let (Samples::Bytes(pixels), len) = (data.samples(), data.sample_len()) else { unreachable!() };
    let (mut inputs, mut losses) = (Vec::<u8>::new(), Vec::new());
    for rows in data.indices().chunks(BATCH).take(steps) {
        losses.push(trainer.train(&Batch::of(data, model.preprocessing()).rows(rows)).unwrap() as f32);
        inputs.extend(rows.iter().flat_map(|row| &pixels[row * len..][..len]));
        inputs.extend(rows.iter().flat_map(|&row| match data.targets() {
            Targets::Classes(classes) => cast_slice::<_, u8>(&classes[row..=row]),
            Targets::Values(values) => {
                cast_slice(&values[row * data.outputs()..][..data.outputs()])
            }
            Targets::None => unreachable!(),
        }));
    }
    let (mut outputs, ram_bytes) = bench.runner("train", M4, &inputs);
    bench.lint("runner", &format!("--target {M4} --bin train"));
    let saved = formats::model::parse(&outputs.split_off(4 * (steps + data.outputs()))).unwrap();
    let found: Vec<f32> = pod_collect_to_vec(&outputs);
    let worst = found.iter().zip(&losses).fold(0.0, |worst, (a, b)| (a - b).abs().max(worst));
    println!(
        "{steps} steps in {ram_bytes} bytes of RAM, with losses within {worst:.1e} of the host's"
    );
    assert!(worst <= 1e-3 && found.iter().all(|value| value.is_finite()));

    assert_eq!(saved.preprocessing(), model.preprocessing());
    for ((_, found), (_, expected)) in saved.network().tensors().zip(trainer.network().tensors()) {
        assert_close(found, expected, 1e-3);
    }
    let mut last = found[steps..].to_vec();
    model.preprocessing().restore(&mut last);
    let expected = saved.outputs(&engine, &data.select([(steps - 1) * BATCH]).unwrap()).unwrap();
    assert_close(&last, expected.as_slice().unwrap(), 1e-4);
    ram_bytes
}

#[test]
fn a_small_network_trains_in_64_kb() {
    let features = Network::builder(DATA.shape()).conv(4, Window::new(5)).relu().max_pool(2);
    let network =
        features.conv(8, Window::new(3)).relu().max_pool(2).flatten().dense(10).build(0).unwrap();
    assert!(follows_the_host(network, &DATA, Loss::CrossEntropy, 100) < 64_000);
}

#[test]
fn every_kind_of_layer_trains_and_frozen_ones_stay() {
    let same = Window::new(3).padding(1);
    #[rustfmt::skip]
    let mut network = Network::builder(&[2, 8, 8])
        .conv(3, same).named("frozen \"conv\"\n").batch_norm().named("frozen norm").relu().named("stem")
        .conv(3, same).activation(Activation::Tanh).add("stem").concat(&["stem"])
        .batch_norm().relu().max_pool(2).avg_pool(2).flatten().dropout(0.25)
        .dense(6).layer(convlane::nn::Layer::Softmax).dense(2)
        .build(1).unwrap();
    ["frozen \"conv\"\n", "frozen norm"]
        .iter()
        .for_each(|layer| network.set_frozen(layer, true).unwrap());
    let pixels = Array::from_shape_fn((80, 2, 8, 8), |(n, c, y, x)| {
        (n * 31 + c * 77 + y * x * (n % 7)) as u8
    });
    let targets = Array2::from_shape_fn((80, 2), |(n, at)| (n % 7 * (at + 1)) as f32 * 10.0);
    follows_the_host(
        network,
        &Dataset::regression(pixels, targets).unwrap(),
        Loss::SquaredError,
        20,
    );
}
