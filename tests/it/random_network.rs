//! Whole random networks: the compiled program against `f64` loops, layer by layer, and its
//! gradients against differences of those loops.

pub use convlane::Padding::*;
pub use convlane::nn::Layer::*;
pub use convlane::nn::{Conv, Window};

use convlane::kernels::geometry::{Axis, ConvShape};
use convlane::kernels::layers::PoolKind;
use convlane::kernels::reference::{self, layers as loops};
use convlane::nn::{Architecture, Layer, Network, Node};
use convlane::train::{Batch, Loss, Predictor, Settings, Trainer, loss_and_gradient};
use convlane::{Activation, Engine};
use convlane_check::oracle::widen;
use convlane_check::{Draw, Expected, Family, Lab, Outcome, Values};

/// Layers with the values that they read (0 is the input) and whether they are frozen.
#[derive(Clone, Debug)]
pub struct RandomNetwork {
    pub input: Vec<usize>,
    pub layers: Vec<(Layer, Vec<usize>, bool)>,
    pub samples: usize,
}

fn draw_layer(draw: &mut Draw<'_>, channels: usize) -> Layer {
    let mut pair = |most| [draw.rarely(1..=most), draw.rarely(1..=most)];
    let (stride, dilation, kernel) = (pair(3), pair(2), [draw.int(1..=3); 2]);
    let window = Window {
        kernel,
        stride,
        dilation,
        padding: Explicit([[draw.int(0..=1), draw.int(0..=1)]; 2]),
    };
    match draw.int(0..=14) {
        0 | 1 => Dense { outputs: draw.int(1..=12), bias: draw.flag() },
        2..=4 => {
            let groups = draw.pick(&[1, 1, 2, channels.min(8)]);
            Layer::Conv(Conv {
                channels: groups * draw.int(1..=3),
                window,
                groups,
                bias: draw.flag(),
            })
        }
        5 | 6 => Layer::Activation(draw.activation()),
        7 => MaxPool(window),
        8 => AvgPool(window),
        9 => BatchNorm { epsilon: 0.1, momentum: 0.1 },
        10 | 11 => Add,
        12 => Concat,
        _ => draw.pick(&[
            Flatten,
            GlobalMaxPool,
            GlobalAvgPool,
            Softmax,
            Dropout(0.0),
            Layer::Activation(Activation::Relu),
        ]),
    }
}

fn axes(window: Window, shape: &[usize]) -> [Axis; 2] {
    let Explicit(padding) = window.padding else { unreachable!("cases have explicit padding") };
    let Window { kernel, stride, dilation, .. } = window;
    let axis = |at: usize, input| Axis {
        input,
        kernel: kernel[at],
        stride: stride[at],
        dilation: dilation[at],
        padding: padding[at],
    };
    [if shape.len() == 3 { axis(0, shape[1]) } else { Axis::UNIT }, axis(1, shape[shape.len() - 1])]
}

/// The network in `f64`, on plain tensors.
struct Loops<'a> {
    case: &'a RandomNetwork,
    architecture: &'a Architecture,
    weights: Vec<Vec<f64>>,
    training: bool,
}

impl Loops<'_> {
    fn layer(&self, index: usize, values: &[Vec<f64>]) -> Vec<f64> {
        let (&(layer, ref inputs, frozen), batch) = (&self.case.layers[index], self.case.samples);
        let shape = inputs[0]
            .checked_sub(1)
            .map_or(&self.case.input, |layer| &self.architecture.shapes()[layer]);
        let (x, plane) = (&values[inputs[0]], shape[1..].iter().product());
        let tensors = self.architecture.tensors().iter().zip(&self.weights);
        let w: Vec<&[f64]> =
            tensors.filter(|(tensor, _)| tensor.layer == index).map(|(_, w)| &w[..]).collect();
        let mut y = vec![0.0; batch * self.architecture.shapes()[index].iter().product::<usize>()];
        let mut conv = |out_channels, groups, [rows, cols]: [Axis; 2]| {
            let shape =
                ConvShape { batch, in_channels: shape[0], out_channels, groups, rows, cols };
            reference::conv::forward(&shape, x, w[0], w.get(1).copied(), &mut y);
        };
        match layer {
            Dense { outputs, .. } => conv(outputs, 1, [Axis::UNIT; 2]),
            Layer::Conv(Conv { channels, window, groups, .. }) => {
                conv(channels, groups, axes(window, shape))
            }
            MaxPool(window) => loops::pool(PoolKind::Max, axes(window, shape), x, &mut y),
            AvgPool(window) => loops::pool(PoolKind::Average, axes(window, shape), x, &mut y),
            GlobalMaxPool => {
                y = x.chunks(plane).map(|x| x.iter().copied().fold(f64::MIN, f64::max)).collect()
            }
            GlobalAvgPool => {
                y = x.chunks(plane).map(|x| x.iter().sum::<f64>() / plane as f64).collect()
            }
            BatchNorm { epsilon, .. } => {
                for (c, (gain, bias)) in w[0].iter().zip(w[1].iter()).enumerate() {
                    let places = (0..x.len()).filter(|at| at / plane % shape[0] == c);
                    let [mean, variance] = match self.training && !frozen {
                        true => loops::moments(places.clone().map(|at| x[at])),
                        false => [w[2][c], w[3][c]],
                    };
                    places.for_each(|at| {
                        y[at] =
                            (x[at] - mean) / (variance + f64::from(epsilon)).sqrt() * gain + bias
                    });
                }
            }
            Add => {
                y = (0..x.len())
                    .map(|at| inputs.iter().map(|&value| values[value][at]).sum())
                    .collect()
            }
            Concat => {
                let part = |sample, value: usize| {
                    values[value].chunks(values[value].len() / batch).nth(sample).unwrap()
                };
                y = (0..batch)
                    .flat_map(|sample| inputs.iter().flat_map(move |&value| part(sample, value)))
                    .copied()
                    .collect();
            }
            Layer::Activation(activation) => {
                y = x.iter().map(|&x| reference::activate(activation, x)).collect()
            }
            Softmax => y = x.chunks(shape[0]).flat_map(loops::log_softmax).map(f64::exp).collect(),
            _ => y.clone_from(x),
        }
        y
    }

    fn outputs(&self, input: &[f32]) -> Vec<f64> {
        let mut values = vec![widen(input)];
        (0..self.case.layers.len()).for_each(|index| values.push(self.layer(index, &values)));
        values.pop().unwrap()
    }

    fn loss(&self, input: &[f32], targets: &[f32]) -> f64 {
        let errors =
            self.outputs(input).into_iter().zip(targets).map(|(y, &t)| (y - f64::from(t)).powi(2));
        errors.sum::<f64>() / (2 * targets.len()) as f64
    }

    /// The loss's slope along a direction of one tensor. A kink within reach of `f32`'s errors
    /// shows as a difference between the slopes on either side, and widens the bound by as much.
    fn slope(
        &mut self,
        tensor: usize,
        direction: &[f32],
        input: &[f32],
        targets: &[f32],
    ) -> Expected {
        let start = self.weights[tensor].clone();
        let mut slope_at = |centre: f64| {
            let [low, high] = [centre - 1e-8, centre + 1e-8].map(|step| {
                self.weights[tensor] =
                    start.iter().zip(direction).map(|(w, &d)| w + step * f64::from(d)).collect();
                self.loss(input, targets)
            });
            (high - low) / 2e-8
        };
        let [before, slope, after] = [-1e-4, 0.0, 1e-4].map(&mut slope_at);
        self.weights[tensor] = start;
        Expected::within(slope, 2.0 * ((before - slope).abs() + (after - slope).abs()))
    }
}

fn near(expected: &[f64], share: f64) -> Vec<Expected> {
    let bound = share * expected.iter().fold(1.0, |max, value| value.abs().max(max));
    expected.iter().map(|&value| Expected::within(value, bound)).collect()
}

impl RandomNetwork {
    fn architecture(&self) -> convlane::Result<Architecture> {
        let name = |&value: &usize| {
            value.checked_sub(1).map_or(Architecture::INPUT.into(), |layer| layer.to_string())
        };
        let node = |(layer, inputs, frozen): &(Layer, Vec<usize>, bool)| Node {
            inputs: inputs.iter().map(name).collect(),
            frozen: *frozen,
            ..(*layer).into()
        };
        Architecture::new(&self.input, self.layers.iter().map(node))
    }

    /// The network, with noise on its first weights and statistics.
    pub fn network(&self, lab: &Lab<'_>) -> convlane::Result<Network> {
        let architecture = self.architecture()?;
        let mut network = Network::new(architecture.clone(), 0)?;
        for tensor in architecture.tensors() {
            let mut weights = network.weights_mut(&tensor.name)?;
            let noise = lab.input_of(Values::Uniform, weights.len());
            weights.iter_mut().zip(&*noise).for_each(|(weight, noise)| *weight += 0.3 * noise);
        }
        Ok(network)
    }
}

impl Family for RandomNetwork {
    const CASES: usize = 150;

    fn draw(draw: &mut Draw<'_>) -> Self {
        let input = (0..draw.pick(&[3, 2, 1, 3]))
            .map(|axis| draw.int(1..=if axis == 0 { 3 } else { 9 }))
            .collect();
        let mut case =
            Self { input, layers: vec![(Dropout(0.0), vec![0], false)], samples: draw.int(2..=20) };
        // These share one pass where the planes are large.
        let pool = Window { padding: Explicit([[0, 1]; 2]), ..Window::new(2).stride(2) };
        let fused = [
            BatchNorm { epsilon: 0.1, momentum: 0.1 },
            Layer::Activation(Activation::Relu),
            draw.pick(&[MaxPool(pool), AvgPool(pool)]),
        ];
        let fused_at = draw.pick(&[14, 0, 1, 2]);
        for index in 0..draw.int(1..=14) {
            let (last, channels) =
                (case.layers.len(), case.architecture().unwrap().output_shape()[0]);
            let layer = fused.get(index.wrapping_sub(fused_at)).copied();
            let (layer, mut inputs) =
                (layer.unwrap_or_else(|| draw_layer(draw, channels)), vec![last]);
            if matches!(layer, Add | Concat) {
                inputs.extend((0..draw.rarely(1..=2)).map(|_| last - draw.int(0..=last.min(3))));
                inputs.rotate_left(draw.int(0..=1));
            }
            case.layers.push((layer, inputs, draw.int(0..=4) == 4));
            if !case
                .architecture()
                .is_ok_and(|fitted| fitted.output_shape().iter().product::<usize>() <= 400)
            {
                case.layers.pop();
            }
        }
        case
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let architecture = self.architecture()?;
        let random = |len: usize| lab.input_of(Values::Uniform, len).to_vec();
        let network = self.network(lab)?;
        let [input, targets] = [&self.input[..], architecture.output_shape()]
            .map(|shape| random(self.samples * shape.iter().product::<usize>()));
        let batch = Batch::new(&input, &self.input).with_values(&targets);
        let weights = network.tensors().map(|(_, values)| widen(values)).collect();
        let mut loops = Loops { case: self, architecture: &architecture, weights, training: false };
        lab.on_each_backend(|run| {
            let (engine, mut values) = (
                Engine::default().with_threads(1)?.with_backend(run.backend)?,
                vec![widen(&input)],
            );
            for (index, node) in architecture.nodes().iter().enumerate() {
                let found = Predictor::up_to(&engine, &network, &node.name)?
                    .run(&batch)?
                    .into_raw_vec_and_offset()
                    .0;
                run.compare(&node.to_string(), &found, &near(&loops.layer(index, &values), 1e-4))?;
                values.push(widen(&found));
            }
            Ok(())
        })?;

        let tensors = architecture.tensors().iter().enumerate();
        let trained: Vec<_> = tensors
            .filter(|(_, tensor)| tensor.is_parameter() && !self.layers[tensor.layer].2)
            .collect();
        // A sign has no slope to compare, and turns any rounding near 0 into a jump.
        if trained.is_empty()
            || self.layers.iter().any(|layer| layer.0 == Layer::Activation(Activation::Sign))
        {
            return Ok(());
        }
        loops.training = true;
        let (outputs, loss) = (loops.outputs(&input), loops.loss(&input, &targets));
        let directions: Vec<_> =
            trained.iter().map(|(_, tensor)| random(tensor.shape.iter().product())).collect();
        let slope = |(&(index, _), direction): (&(usize, _), &Vec<f32>)| {
            loops.slope(index, direction, &input, &targets)
        };
        let slopes: Vec<_> = trained.iter().zip(&directions).map(slope).collect();
        let scale = slopes.iter().fold(1.0 + loss, |max, slope| slope.value.abs().max(max));
        let slopes: Vec<_> = slopes.iter().map(|slope| slope.loosen(1e-4 * scale)).collect();
        lab.on_each_backend(|run| {
            let engine = Engine::default().with_threads(1)?.with_backend(run.backend)?;
            let mut trainer = Trainer::new(
                &engine,
                network.clone(),
                Settings { loss: Loss::SquaredError, ..Settings::default() },
            )?;
            let compare_slopes = |name, trainer: &Trainer| {
                let slope =
                    |((_, tensor), direction): (&(usize, &convlane::nn::Tensor), &Vec<f32>)| {
                        trainer
                            .gradient(&tensor.name)
                            .unwrap()
                            .iter()
                            .zip(direction)
                            .map(|(g, d)| g * d)
                            .sum()
                    };
                run.compare(
                    name,
                    &trained.iter().zip(&directions).map(slope).collect::<Vec<f32>>(),
                    &slopes,
                )
            };
            let (found, mut upstream) = (trainer.forward(&batch)?, vec![0.0; targets.len()]);
            run.compare("the outputs in training", found, &near(&outputs, 1e-3))?;
            loss_and_gradient(Loss::SquaredError, self.samples, found, &targets, &mut upstream)?;
            trainer.backward(&upstream)?;
            compare_slopes("the slopes of a step in pieces", &trainer)?;
            run.compare("the loss", &[trainer.train(&batch)? as f32], &near(&[loss], 1e-3))?;
            compare_slopes("the slopes of a whole step", &trainer)
        })
    }
}

#[test]
fn random_networks_agree_with_the_loops() {
    convlane_check::assert_family::<RandomNetwork>();
}
