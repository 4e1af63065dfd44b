//! Sign perceptrons with their weights set by hand, and a picture of their decision regions.
//!
//! One layer draws lines, a second intersects half-planes, and a third unites the regions.
//! The picture is printed; give a file name such as `regions.png` to save it as well.

use convlane::formats::image::{self, Image};
use convlane::ndarray::{Array2, Array3, Axis, array, concatenate};
use convlane::nn::Network;
use convlane::train::Predictor;
use convlane::{Activation, Engine, Error, Result};

fn main() -> Result<()> {
    // z = sign(2 y1 + 2 y2 - 3), where y1 = sign(x1 - 0.5) and y2 = sign(x2 - 0.5).
    let two_layers = perceptron(&[
        (array![[1.0, 0.0], [0.0, 1.0]], &[-0.5, -0.5]),
        (array![[2.0, 2.0]], &[-3.0]),
    ])?;
    // That corner, or the wedge where x1 + x2 < 0.8 and x1 > x2: sign(z1 + z2 + 1).
    let three_layers = perceptron(&[
        (array![[1.0, 0.0], [0.0, 1.0], [-1.0, -1.0], [1.0, -1.0]], &[-0.5, -0.5, 0.8, 0.0]),
        (array![[2.0, 2.0, 0.0, 0.0], [0.0, 0.0, 2.0, 2.0]], &[-3.0, -3.0]),
        (array![[1.0, 1.0]], &[1.0]),
    ])?;

    let [left, right] = [regions(&two_layers, 16, 32)?, regions(&three_layers, 16, 32)?];
    println!("{:36}three layers", "two layers");
    for (left, right) in left.rows().into_iter().zip(right.rows()) {
        let [left, right] = [left, right]
            .map(|row| row.iter().map(|&z| if z > 0.0 { '#' } else { '.' }).collect::<String>());
        println!("{left}    {right}");
    }

    let Some(path) = std::env::args().nth(1) else { return Ok(()) };
    let [left, right] = [regions(&two_layers, 256, 256)?, regions(&three_layers, 256, 256)?];
    let gap = Array2::zeros((256, 8));
    let both = concatenate![Axis(1), left, gap, right];
    let planes = both.mapv(|z| 0.5 + 0.4 * z).insert_axis(Axis(0));
    image::write(path, &Image::new(planes))
}

/// A dense layer and a sign for each pair of weights and biases.
fn perceptron(layers: &[(Array2<f32>, &[f32])]) -> Result<Network> {
    let mut builder = Network::builder(&[2]);
    for (at, (weights, _)) in layers.iter().enumerate() {
        builder = builder.dense(weights.nrows()).named(&format!("sum{at}"));
        builder = builder.activation(Activation::Sign);
    }
    let mut network = Network::zeros(builder.architecture()?)?;
    for (at, (weights, biases)) in layers.iter().enumerate() {
        network.weights_mut(&format!("sum{at}.weight"))?.assign(weights);
        network.weights_mut(&format!("sum{at}.bias"))?.assign(&convlane::ndarray::aview1(biases));
    }
    Ok(network)
}

/// The output over the unit square, with x1 to the right and x2 upwards.
fn regions(network: &Network, rows: usize, columns: usize) -> Result<Array2<f32>> {
    let points = Array3::from_shape_fn((rows, columns, 2), |(row, column, axis)| match axis {
        0 => (column as f32 + 0.5) / columns as f32,
        _ => 1.0 - (row as f32 + 0.5) / rows as f32,
    });
    let points = points.into_shape_with_order((rows * columns, 2)).map_err(Error::invalid)?;
    let outputs = Predictor::new(&Engine::default(), network)?.predict(&points)?;
    outputs.into_shape_with_order((rows, columns)).map_err(Error::invalid)
}
