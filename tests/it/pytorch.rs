//! Every layer, loss and optimiser against values that PyTorch produced.

use convlane::nn::{Builder, Conv, Layer, Network, Window};
use convlane::train::{Batch, Loss, Optimizer, Predictor, Settings, Trainer};
use convlane::{Activation, Backend, Engine, Padding};
use ndarray::ArrayD;
use safetensors::SafeTensors;

struct Fixture(Vec<u8>);

impl Fixture {
    fn get(&self, name: &str) -> ArrayD<f32> {
        let tensor = SafeTensors::deserialize(&self.0).unwrap().tensor(name).unwrap();
        let values = tensor.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
        ArrayD::from_shape_vec(tensor.shape(), values.collect()).unwrap()
    }

    /// Within a share of the largest expected value.
    fn compare<'a>(
        &self,
        name: &str,
        found: impl IntoIterator<Item = &'a f32>,
        tolerance: f32,
        backend: Backend,
    ) {
        let (expected, found): (_, Vec<_>) = (self.get(name), found.into_iter().collect());
        assert_eq!(found.len(), expected.len(), "{name}");
        let bound = tolerance * expected.fold(0.0, |max, value| value.abs().max(max));
        for (found, expected) in found.into_iter().zip(expected) {
            assert!(
                (found - expected).abs() <= bound,
                "{backend}: {name} has {found}, not {expected}"
            );
        }
    }
}

fn agrees(name: &str, builder: Builder, loss: Loss, optimizer: Optimizer) {
    let path = format!("{}/tests/fixtures/networks/{name}.safetensors", env!("CARGO_MANIFEST_DIR"));
    let fixture = Fixture(std::fs::read(path).unwrap());
    let mut network = builder.build(0).unwrap();
    let tensors = network.architecture().tensors().to_vec();
    for tensor in &tensors {
        let weights = fixture.get(&format!("start.{}", tensor.name));
        assert_eq!(weights.shape(), tensor.shape, "{}", tensor.name);
        network.weights_mut(&tensor.name).unwrap().assign(&weights);
    }
    let (inputs, targets) = (fixture.get("inputs"), fixture.get("targets"));
    let batch = Batch::new(inputs.as_slice().unwrap(), &inputs.shape()[1..])
        .with_values(targets.as_slice().unwrap());
    let settings = Settings { loss, optimizer, ..Settings::default() };

    for backend in Backend::available() {
        let engine = Engine::default().with_backend(backend).unwrap();
        let mut trainer = Trainer::new(&engine, network.clone(), settings).unwrap();
        fixture.compare("training_outputs", trainer.forward(&batch).unwrap(), 1e-5, backend);

        let mut trainer = Trainer::new(&engine, network.clone(), settings).unwrap();
        let mut losses = vec![trainer.train(&batch).unwrap() as f32];
        for tensor in tensors.iter().filter(|tensor| tensor.is_parameter()) {
            let gradient = trainer.gradient(&tensor.name).unwrap();
            fixture.compare(&format!("gradient.{}", tensor.name), &gradient, 5e-5, backend);
        }
        losses.extend((1..5).map(|_| trainer.train(&batch).unwrap() as f32));
        fixture.compare("losses", &losses, 1e-5, backend);
        for (tensor, values) in trainer.network().tensors() {
            fixture.compare(&format!("end.{}", tensor.name), values, 2e-4, backend);
        }
        let outputs = Predictor::new(&engine, trainer.network()).unwrap().predict(&inputs).unwrap();
        fixture.compare("outputs", &outputs, 5e-5, backend);
    }
}

fn unbiased(channels: usize, window: Window) -> Layer {
    Layer::Conv(Conv { bias: false, ..Conv::new(channels, window) })
}

#[test]
fn lenet_with_momentum_and_weight_decay() {
    let features =
        Network::builder(&[1, 12, 12]).conv(3, Window::new(5).padding(2)).relu().max_pool(2);
    let network =
        features.conv(4, Window::new(3)).relu().max_pool(2).flatten().dense(8).relu().dense(5);
    agrees("lenet", network, Loss::CrossEntropy, Optimizer::sgd(0.2, 0.9).with_weight_decay(0.01));
}

#[test]
fn residual_network_with_adamw() {
    let window = Window::new(3).padding(1);
    let stem = Network::builder(&[2, 8, 8]).layer(unbiased(16, window)).named("stem");
    let stem = stem.batch_norm().named("stem_norm").relu().named("skip");
    let body = stem.layer(unbiased(16, window)).named("body");
    let body = body.layer(Layer::BatchNorm { epsilon: 1e-3, momentum: 0.3 }).named("body_norm");
    let body = body.add("skip").activation(Activation::Relu6);
    let left = body.layer(Layer::Conv(Conv { groups: 16, ..Conv::new(16, window.stride(2)) }));
    let left = left.named("depthwise").activation(Activation::LeakyRelu(0.1)).named("left");
    let joined = left.from("skip").layer(Layer::AvgPool(window.stride(2))).concat(&["left"]);
    let mixed = joined.layer(Layer::Conv(Conv { groups: 2, ..Conv::new(6, Window::new(1)) }));
    let pooled = mixed.named("grouped").activation(Activation::Tanh).layer(Layer::GlobalAvgPool);
    let network = pooled.dense(3).named("head").layer(Layer::Softmax);
    agrees("residual", network, Loss::CrossEntropy, Optimizer::adamw(0.01, 0.1));
}

#[test]
fn one_dimensional_network_with_adam() {
    let same = Window { padding: Padding::Same, ..Window::new(4).dilation(3) };
    let first = Network::builder(&[2, 20]).conv(4, same).activation(Activation::Sigmoid);
    let pooled = first.layer(Layer::MaxPool(Window::new(3).stride(2).padding(1)));
    let flat =
        pooled.layer(unbiased(5, Window::new(2).stride(3))).layer(Layer::GlobalMaxPool).flatten();
    let network = flat.batch_norm().dense(2).activation(Activation::Sigmoid);
    agrees(
        "signal",
        network,
        Loss::BinaryCrossEntropy,
        Optimizer::adam(0.01).with_weight_decay(0.01),
    );
}

#[test]
fn regression_through_a_softmax() {
    let hidden = Network::builder(&[6]).dense(5).layer(Layer::Softmax);
    let network = hidden.layer(Layer::Dense { outputs: 2, bias: false });
    agrees("regression", network, Loss::SquaredError, Optimizer::sgd(0.5, 0.0));
}

#[test]
fn batch_norm_that_shares_its_pass_with_pooling() {
    let block = Network::builder(&[1, 9, 8]).layer(unbiased(3, Window::new(3))).batch_norm().relu();
    agrees(
        "vgg",
        block.max_pool(2).flatten().dense(4),
        Loss::CrossEntropy,
        Optimizer::sgd(0.1, 0.9),
    );
}
