//! The layers that a result needs, simplified: reshapes vanish and activations join their layers.

use crate::Activation;
use crate::nn::{Architecture, Operation};
use convlane_kernels::layers::PoolKind;

/// An operation on values, which are numbered as in the architecture.
pub(super) struct Step {
    pub layer: usize,
    pub operation: Operation,
    /// Applied to a convolution's or batch norm's result.
    pub activation: Activation,
    pub inputs: Vec<usize>,
    pub output: usize,
}

pub(super) struct Graph {
    pub steps: Vec<Step>,
    /// How many steps read each value. The result counts as read.
    pub readers: Vec<usize>,
    pub result: usize,
}

impl Graph {
    pub fn new(architecture: &Architecture, result: usize, training: bool) -> Self {
        let mut original: Vec<usize> = (0..=result).collect();
        let mut steps = Vec::new();
        for (layer, &(operation, ref inputs)) in
            architecture.operations()[..result].iter().enumerate()
        {
            let inputs: Vec<usize> = inputs.iter().map(|&value| original[value]).collect();
            let changes_nothing = match operation {
                Operation::Dropout(rate) => !training || rate == 0.0,
                _ => operation == Operation::Reshape,
            };
            if changes_nothing {
                original[layer + 1] = inputs[0];
            } else {
                steps.push(Step {
                    layer,
                    operation,
                    activation: Activation::Identity,
                    inputs,
                    output: layer + 1,
                });
            }
        }
        let mut graph = Self { steps, readers: vec![0; result + 1], result: original[result] };
        graph.drop_unread();
        if training {
            graph.pool_before_clamping(architecture);
        }
        graph.fuse_activations();
        graph
    }

    fn drop_unread(&mut self) {
        self.readers[self.result] = 1;
        for step in self.steps.iter().rev() {
            if self.readers[step.output] > 0 {
                step.inputs.iter().for_each(|&value| self.readers[value] += 1);
            }
        }
        self.steps.retain(|step| self.readers[step.output] > 0);
    }

    fn feeds_only(&self, first: &Step, second: &Step) -> bool {
        second.inputs == [first.output] && self.readers[first.output] == 1
    }

    /// A ReLU commutes with a maximum. After it, the backward pass needs only the pooled values.
    fn pool_before_clamping(&mut self, architecture: &Architecture) {
        for index in 1..self.steps.len() {
            let [clamp, pool] = [&self.steps[index - 1], &self.steps[index]];
            let commute =
                matches!(
                    clamp.operation,
                    Operation::Activation(Activation::Relu | Activation::Relu6)
                ) && matches!(pool.operation, Operation::Pool { kind: PoolKind::Max, .. });
            let shrinks =
                architecture.value_len(pool.output) < architecture.value_len(clamp.output);
            if commute && shrinks && self.feeds_only(clamp, pool) {
                let (input, between, output) = (clamp.inputs[0], clamp.output, pool.output);
                self.steps.swap(index - 1, index);
                (self.steps[index - 1].inputs[0], self.steps[index - 1].output) = (input, between);
                (self.steps[index].inputs[0], self.steps[index].output) = (between, output);
            }
        }
    }

    fn fuse_activations(&mut self) {
        for step in std::mem::take(&mut self.steps) {
            let host = self.steps.last().filter(|host| {
                matches!(host.operation, Operation::Conv(_) | Operation::Norm { .. })
                    && host.activation == Activation::Identity
                    && self.feeds_only(host, &step)
            });
            match (host.is_some(), step.operation, self.steps.last_mut()) {
                (true, Operation::Activation(activation), Some(host)) => {
                    (host.activation, host.output) = (activation, step.output);
                }
                _ => self.steps.push(step),
            }
        }
    }
}
