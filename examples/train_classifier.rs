//! From labelled images to an evaluated, saved model.
//!
//! `cargo run --release --example train_classifier -- assets/fashion-mnist model.safetensors`

use convlane::nn::{Network, Window};
use convlane::train::{Optimizer, Recipe, Run, Schedule};
use convlane::{Engine, Error, Result, data, formats};

fn main() -> Result<()> {
    let [_, data_path, model_path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err(Error::invalid("give the path of the data, and one for the model"));
    };
    let (train, test) = data::load(data_path, &data::Options::default())?.split(0.2, 0)?;

    #[rustfmt::skip]
    let network = Network::builder(train.shape())
        .conv(8, Window::new(3).padding(1)).batch_norm().relu().max_pool(2)
        .conv(16, Window::new(3).padding(1)).batch_norm().relu().max_pool(2)
        .flatten().dropout(0.2).dense(train.outputs())
        .build(0)?;
    let rule = Optimizer::adamw(0.003, 0.01).into();
    let recipe = Recipe { epochs: 8, rule, schedule: Schedule::Cosine, ..Recipe::default() };

    let engine = Engine::default();
    let mut run = Run::new(&engine, network, &train, recipe)?;
    while let Some(epoch) = run.next_epoch(|| ())? {
        println!("epoch {}: loss {:.4}", epoch.number, epoch.loss);
    }
    let model = run.finish()?;
    println!("test accuracy {:.4}", model.evaluate(&engine, &test)?.score());
    formats::model::write(model_path, &model)
}
