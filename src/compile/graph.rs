//! The layers that a result needs, simplified: reshapes vanish, and steps that can share a pass
//! over memory become one.

use crate::Activation;
use crate::nn::{Architecture, Operation};
use convlane_kernels::geometry::Axis;
use convlane_kernels::layers::PoolKind;

/// Batch norm and pooling share a pass one plane at a time, which small planes do not repay.
const FUSED_PLANE: usize = 36;

/// An operation on values, which are numbered as in the architecture.
pub(super) struct Step {
    pub layer: usize,
    pub operation: Operation,
    /// Applied to a convolution's or batch norm's result.
    pub activation: Activation,
    /// Applied to a batch norm's result, after the activation.
    pub pool: Option<(PoolKind, [Axis; 2])>,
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
                    pool: None,
                    inputs,
                    output: layer + 1,
                });
            }
        }
        let mut graph = Self { steps, readers: vec![0; result + 1], result: original[result] };
        graph.drop_unread();
        graph.fuse(Step::absorb_into_norm);
        if training {
            graph.pool_before_clamping(architecture);
        }
        graph.fuse(Step::absorb_into_conv);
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
            if commute && shrinks && clamp.feeds_only(pool, &self.readers) {
                let (input, between, output) = (clamp.inputs[0], clamp.output, pool.output);
                self.steps.swap(index - 1, index);
                (self.steps[index - 1].inputs[0], self.steps[index - 1].output) = (input, between);
                (self.steps[index].inputs[0], self.steps[index].output) = (between, output);
            }
        }
    }

    /// Drops each step that the one before it absorbs.
    fn fuse(&mut self, absorb: fn(&mut Step, Operation) -> bool) {
        let readers = &self.readers;
        self.steps.dedup_by(|step, host| {
            let fused = host.feeds_only(step, readers) && absorb(host, step.operation);
            if fused {
                host.output = step.output;
            }
            fused
        });
    }
}

impl Step {
    fn feeds_only(&self, next: &Step, readers: &[usize]) -> bool {
        next.inputs == [self.output] && readers[self.output] == 1
    }

    fn absorb_into_norm(&mut self, next: Operation) -> bool {
        if !matches!(self.operation, Operation::Norm { .. }) || self.pool.is_some() {
            return false;
        }
        match (self.activation, next) {
            (
                Activation::Identity,
                Operation::Activation(clamp @ (Activation::Relu | Activation::Relu6)),
            ) => self.activation = clamp,
            (_, Operation::Pool { kind, axes, .. })
                if axes[0].input * axes[1].input >= FUSED_PLANE =>
            {
                self.pool = Some((kind, axes))
            }
            _ => return false,
        }
        true
    }

    fn absorb_into_conv(&mut self, next: Operation) -> bool {
        match (self.operation, self.activation, next) {
            (Operation::Conv(_), Activation::Identity, Operation::Activation(activation)) => {
                self.activation = activation
            }
            _ => return false,
        }
        true
    }
}
