//! Post-training quantisation: each result's range is measured on sample inputs, and each output
//! channel's weights get a symmetric scale.

use super::{Draft, Graph, Kind, Node, Op, Program, Value};
use crate::{Activation, Engine, Error, Result};
use convlane_kernels::int8::{Quantization, Softmax};

/// Keeps the products of scales within `f32`.
const LEAST_SCALE: f32 = 1e-12;
/// Leaves half of an `i32` for the products.
const LARGEST_BIAS: f32 = (1 << 30) as f32;

/// The least and the greatest number seen, and 0.
#[derive(Clone, Copy, Default)]
struct Extent([f32; 2]);

impl Extent {
    fn include(&mut self, numbers: &[f32]) {
        for &x in numbers {
            // Unlike `max`, these keep a NaN.
            self.0[0] = if x < self.0[0] || x.is_nan() { x } else { self.0[0] };
            self.0[1] = if x > self.0[1] { x } else { self.0[1] };
        }
    }

    fn quantization(self) -> Result<Quantization> {
        let [low, high] = self.0;
        if !(high - low).is_finite() {
            return Err(Error::invalid("the model overflows on the calibration data"));
        }
        let scale = if high > low { ((high - low) / 255.0).max(LEAST_SCALE) } else { 1.0 / 256.0 };
        Ok(Quantization { scale, zero_point: (-128.0 - low / scale).round() as i8 })
    }
}

fn quantized(shape: &[usize], Quantization { scale, zero_point }: Quantization) -> Value {
    Value {
        kind: Kind::I8,
        scales: vec![scale],
        zero_point: zero_point.into(),
        ..Value::float(shape)
    }
}

/// The weights and the bias of a product whose input has this scale.
fn quantize_product(weights: &Value, bias: Option<&Value>, input_scale: f32) -> Result<[Value; 2]> {
    let (numbers, outputs): (Vec<f32>, _) = (weights.constant(Kind::F32)?, weights.shape[0]);
    let biases: Vec<f32> = bias.map_or(Ok(vec![0.0; outputs]), |bias| bias.constant(Kind::F32))?;
    let (mut bytes, mut sums, mut scales) = (Vec::<i8>::new(), Vec::<i32>::new(), Vec::new());
    for (channel, bias) in numbers.chunks(numbers.len() / outputs).zip(biases) {
        let largest = channel.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
        let scale = (largest / 127.0).max(bias.abs() / input_scale / LARGEST_BIAS).max(LEAST_SCALE);
        bytes.extend(channel.iter().map(|weight| (weight / scale).round() as i8));
        sums.push((f64::from(bias) / (f64::from(scale) * f64::from(input_scale))).round() as i32);
        scales.push(scale);
    }
    Ok([
        Value { kind: Kind::I8, scales, ..Value::float(&weights.shape) }.with_data(&bytes),
        Value { kind: Kind::I32, ..Value::float(&[outputs]) }.with_data(&sums),
    ])
}

impl Draft {
    fn convert(&mut self, input: usize, value: Value) -> usize {
        if self.values[input] == value {
            return input;
        }
        let (output, activation) = (self.value(value), Activation::Identity);
        self.nodes.push(Node { op: Op::Convert, activation, inputs: vec![input], output });
        output
    }
}

impl Graph {
    /// The same `f32` model in int8, with ranges from `samples`: inputs, one after another. Its
    /// input and output stay `f32`.
    pub fn quantize(&self, engine: &Engine, samples: &[f32]) -> Result<Self> {
        let extents = self.calibrate(engine, samples)?;
        let (mut graph, mut new) = (Draft::default(), vec![None; self.values.len()]);
        let input = graph.value(self.input().clone());
        let first = quantized(&self.input().shape, extents[self.ends[0]].quantization()?);
        new[self.ends[0]] = Some(graph.convert(input, first));
        for node in &self.nodes {
            let is_product = matches!(node.op, Op::Conv(_) | Op::Dense);
            let mut inputs = Vec::new();
            for &old in if is_product { &node.inputs[..1] } else { &node.inputs } {
                inputs.push(match new[old] {
                    Some(result) => result,
                    None => graph.value(quantize_constant(&self.values[old])?),
                });
            }
            let source = graph.values[inputs[0]].quantization()?;
            let scale = match (&node.op, node.activation) {
                (
                    Op::MaxPool(_) | Op::AvgPool(_) | Op::Reshape | Op::Transpose(_) | Op::Pad(_),
                    _,
                ) => source,
                (Op::Softmax(_), _) | (_, Activation::Sigmoid) => Softmax::OUTPUT,
                (_, Activation::Tanh) => Quantization { scale: 1.0 / 128.0, zero_point: 0 },
                (_, Activation::Sign) => Quantization { scale: 1.0 / 64.0, zero_point: 0 },
                _ => extents[node.output].quantization()?,
            };
            if is_product {
                let bias = node.inputs.get(2).map(|&bias| &self.values[bias]);
                let constants = quantize_product(&self.values[node.inputs[1]], bias, source.scale)?;
                inputs.extend(constants.map(|constant| graph.value(constant)));
            } else if let Op::Concat(_) = node.op {
                for input in &mut inputs {
                    *input = graph.convert(*input, quantized(&graph.values[*input].shape, scale));
                }
            }
            let output = graph.value(quantized(&self.values[node.output].shape, scale));
            graph.nodes.push(Node { inputs, output, ..node.clone() });
            new[node.output] = Some(output);
        }
        let output = graph.convert(new[self.ends[1]].unwrap_or(input), self.output().clone());
        Self::new(graph.values, graph.nodes, [input, output])
    }

    fn calibrate(&self, engine: &Engine, samples: &[f32]) -> Result<Vec<Extent>> {
        if self.values.iter().any(|value| value.kind != Kind::F32) {
            return Err(Error::invalid("the model is quantised already"));
        }
        let len = self.input().elements();
        if samples.is_empty() || !samples.len().is_multiple_of(len) {
            return Err(Error::Shape(format!("calibration needs whole samples of {len} values")));
        }
        let (program, mut extents) =
            (Program::new(engine, self)?, vec![Extent::default(); self.values.len()]);
        extents[self.ends[0]].include(samples);
        for sample in samples.chunks(len) {
            program.observe(bytemuck::cast_slice(sample), &mut |node, result| {
                extents[self.nodes[node].output].include(bytemuck::cast_slice(result));
            })?;
        }
        Ok(extents)
    }
}

fn quantize_constant(constant: &Value) -> Result<Value> {
    let (numbers, mut extent): (Vec<f32>, _) = (constant.constant(Kind::F32)?, Extent::default());
    extent.include(&numbers);
    let scale = extent.quantization()?;
    let bytes: Vec<i8> = numbers.iter().map(|&number| scale.quantize(number)).collect();
    Ok(quantized(&constant.shape, scale).with_data(&bytes))
}
