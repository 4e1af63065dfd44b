//! The calls that compute each step's value.

use super::{Emitter, Record};
use crate::compile::graph::Step;
use crate::compile::program::{Barrier, ConvLayer, Kernel};
use crate::nn::Operation;
use crate::{Activation, Result};
use convlane_kernels::geometry::ConvShape;
use convlane_kernels::layers::{BatchNorm, Convolution, Pooling};

impl Emitter<'_> {
    pub(super) fn input(&mut self) {
        let len = self.architecture.value_len(0) * self.backend.target().lanes;
        let (input, scratch) = (self.buffer(len), self.buffer(if self.training { len } else { 0 }));
        self.values[0] = input;
        self.call(Kernel::Input, [input, scratch]);
    }

    pub(super) fn forward(&mut self, step: &Step) -> Result<Record> {
        let input = self.values[step.inputs[0]];
        let (output, record) = match step.operation {
            Operation::Conv(shape) => self.conv(step, shape, input)?,
            Operation::Norm { channels, epsilon, momentum } => {
                self.norm(step, channels, [epsilon, momentum], input)?
            }
            Operation::Pool { kind, channels, axes: [rows, cols] } => {
                let plan = Pooling::new(self.backend, kind, channels, rows, cols)?;
                let output = self.buffer(plan.output_len());
                let choices = self.buffer(plan.choices_len());
                self.call(Kernel::Pool(plan), [input, output, choices]);
                (output, Record::Pool { plan, choices })
            }
            _ => (self.forward_without_record(step), Record::Nothing),
        };
        let needs_gradient =
            self.trains(step) || step.inputs.iter().any(|&value| self.needs_gradient[value]);
        let derivative_reads_output = match step.operation {
            Operation::Conv(_) => step.activation != Activation::Identity,
            operation => matches!(operation, Operation::Activation(_) | Operation::Softmax),
        };
        self.values[step.output] = output;
        self.needs_gradient[step.output] = needs_gradient;
        self.pinned[step.output] = needs_gradient && derivative_reads_output;
        Ok(record)
    }

    fn conv(&mut self, step: &Step, shape: ConvShape, input: usize) -> Result<(usize, Record)> {
        let plan = Convolution::new(self.backend, shape)?;
        let tensors = self.architecture.tensors_of(step.layer);
        let bias = tensors.get(1).map(|bias| bias.range.clone());
        let layer = ConvLayer { plan, weights: tensors[0].range.clone(), bias };
        let output = self.buffer(plan.shape().output_len());
        let scratch = self.buffer(plan.forward_scratch_len());
        self.call(Kernel::Conv(layer.clone(), step.activation), [input, output, scratch]);
        Ok((output, Record::Conv(layer)))
    }

    fn norm(
        &mut self,
        step: &Step,
        channels: usize,
        [epsilon, momentum]: [f32; 2],
        input: usize,
    ) -> Result<(usize, Record)> {
        let (index, lanes) = (self.norms.len(), self.backend.target().lanes);
        let start = self.norms.last().map_or(0, |norm| norm.channels.end);
        let tensors = self.architecture.tensors_of(step.layer);
        let pool =
            step.pool.map(|(kind, [rows, cols])| Pooling::new(self.backend, kind, 1, rows, cols));
        let (pool, uses_batch) = (pool.transpose()?, self.trains(step));
        self.norms.push(BatchNorm {
            channels: start..start + channels,
            plane: self.lens[input] / lanes / channels,
            epsilon,
            momentum,
            tensors: std::array::from_fn(|index| tensors[index].range.start),
            uses_batch,
            activation: step.activation,
            pool,
        });
        if uses_batch {
            let moments = self.buffer(2 * channels);
            self.call(Kernel::Moments, [input, moments]);
            self.end_stage(Barrier::Statistics(index, moments));
        }
        let choices = self.buffer(pool.map_or(0, |pool| channels * pool.choices_len()));
        let plane = self.buffer(pool.map_or(0, |pool| pool.input_len()));
        let output = self.buffer(self.architecture.value_len(step.output) * lanes);
        self.call(Kernel::Normalise(index), [input, choices, plane, output]);
        Ok((output, Record::Norm { index, choices }))
    }

    /// A buffer that holds a value and may be overwritten: its own, if nothing else needs that.
    fn writable(&mut self, value: usize) -> usize {
        let buffer = self.values[value];
        if self.graph.readers[value] == 1 && !self.pinned[value] {
            buffer
        } else {
            self.copy(buffer, 0, buffer)
        }
    }

    fn forward_without_record(&mut self, step: &Step) -> usize {
        let first = step.inputs[0];
        let inputs: Vec<usize> = step.inputs.iter().map(|&value| self.values[value]).collect();
        let output = match step.operation {
            Operation::Softmax => self.buffer_like(inputs[0]),
            Operation::Concat => self.buffer(inputs.iter().map(|&input| self.lens[input]).sum()),
            _ => self.writable(first),
        };
        match step.operation {
            Operation::Activation(activation) => self.call(Kernel::Activate(activation), [output]),
            Operation::Dropout(rate) => {
                self.call(Kernel::Dropout { rate, layer: step.layer }, [output])
            }
            Operation::Softmax => self.call(Kernel::Softmax, [inputs[0], output]),
            Operation::Add => {
                inputs[1..].iter().for_each(|&input| self.call(Kernel::Add, [input, output]))
            }
            Operation::Concat => {
                let mut to = 0;
                for input in inputs {
                    self.call(Kernel::Copy { from: 0, to, len: self.lens[input] }, [input, output]);
                    to += self.lens[input];
                }
            }
            _ => {}
        }
        output
    }
}
