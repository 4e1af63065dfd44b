//! The calls that take the gradient back through each step.
//!
//! A step owns the buffer of the gradient at its output, so it may rewrite it or hand it on.

use super::{Emitter, NONE, Record};
use crate::Activation;
use crate::compile::graph::Step;
use crate::compile::program::{Barrier, ConvLayer, Kernel, Mode};
use crate::nn::Operation;

impl Emitter<'_> {
    /// What lies between the forward pass and the backward pass.
    pub(super) fn turn(&mut self, mode: Mode) {
        let (result, output) = (self.graph.result, self.values[self.graph.result]);
        if !matches!(mode, Mode::Training(_)) {
            self.call(Kernel::Output, [output]);
        }
        if !self.training {
            return;
        }
        let gradient = self.buffer_like(output);
        if let Mode::Training(loss) = mode {
            let targets = self.buffer_like(output);
            self.call(Kernel::Loss(loss), [output, targets, gradient]);
        } else {
            self.end_stage(Barrier::Return);
            self.call(Kernel::Upstream, [gradient]);
        }
        self.contribute(result, |_| gradient);
    }

    /// Adds the buffer that `share` fills to a value's gradient, if anything needs that.
    fn contribute(&mut self, value: usize, share: impl FnOnce(&mut Self) -> usize) {
        if self.needs_gradient[value] {
            let share = share(self);
            match self.gradients[value] {
                Some(sum) => self.call(Kernel::Add, [share, sum]),
                None => self.gradients[value] = Some(share),
            }
        }
    }

    /// Contributes the last of `buffers`, after `kernel` has written it.
    fn pass_on<const N: usize>(&mut self, value: usize, kernel: Kernel, buffers: [usize; N]) {
        self.contribute(value, |emitter| {
            emitter.call(kernel, buffers);
            buffers[N - 1]
        });
    }

    pub(super) fn backward(&mut self, step: &Step, record: Record) {
        let Some(gradient) = self.gradients[step.output] else { return };
        let first = step.inputs[0];
        let (input, output) = (self.values[first], self.values[step.output]);
        match (record, step.operation) {
            (Record::Conv(layer), _) => self.conv_backward(step, layer, [input, output, gradient]),
            (Record::Pool { plan, choices }, _) => {
                let share = self.buffer_like(input);
                self.pass_on(first, Kernel::PoolBackward(plan), [gradient, choices, share]);
            }
            (Record::Norm { index, choices }, _) => {
                self.norm_backward(step, index, [input, choices, gradient])
            }
            (_, Operation::Activation(activation)) => {
                self.pass_on(first, Kernel::ActivateBackward(activation), [output, gradient])
            }
            (_, Operation::Dropout(rate)) => {
                self.pass_on(first, Kernel::Dropout { rate, layer: step.layer }, [gradient])
            }
            (_, Operation::Softmax) => {
                self.pass_on(first, Kernel::SoftmaxBackward, [output, gradient])
            }
            (_, Operation::Add) => {
                for &value in &step.inputs[1..] {
                    self.contribute(value, |emitter| emitter.copy(gradient, 0, gradient));
                }
                self.contribute(first, |_| gradient);
            }
            (_, Operation::Concat) => {
                let mut from = 0;
                for &value in &step.inputs {
                    self.contribute(value, |emitter| {
                        emitter.copy(gradient, from, emitter.values[value])
                    });
                    from += self.lens[self.values[value]];
                }
            }
            _ => {}
        }
    }

    fn conv_backward(
        &mut self,
        step: &Step,
        layer: ConvLayer,
        [input, output, gradient]: [usize; 3],
    ) {
        if step.activation != Activation::Identity {
            self.call(Kernel::ActivateBackward(step.activation), [output, gradient]);
        }
        if self.trains(step) {
            let scratch = self.buffer(layer.plan.scratch_len());
            self.call(Kernel::ConvWeightGradient(layer.clone()), [input, gradient, scratch]);
        }
        self.contribute(step.inputs[0], |emitter| {
            let share = emitter.buffer_like(input);
            let scratch = emitter.buffer(layer.plan.forward_scratch_len());
            emitter.call(Kernel::ConvInputGradient(layer), [gradient, share, scratch]);
            share
        });
    }

    fn norm_backward(&mut self, step: &Step, index: usize, [input, choices, gradient]: [usize; 3]) {
        let (channels, pool) = (self.norms[index].channels.len(), self.norms[index].pool);
        if self.trains(step) {
            let plane = self.buffer(pool.map_or(0, |pool| pool.input_len()));
            let sums = self.buffer(2 * channels);
            self.call(Kernel::NormSums(index), [input, choices, plane, gradient, sums]);
            self.end_stage(Barrier::NormGradients(index, sums));
        }
        let (pooled, share) =
            if pool.is_some() { (gradient, self.buffer_like(input)) } else { (NONE, gradient) };
        self.pass_on(step.inputs[0], Kernel::NormBackward(index), [input, choices, pooled, share]);
    }
}
