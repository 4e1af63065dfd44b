//! Prints a network's training step, and its inference, for one sample at a time.

use super::calls::{block, borrow};
use crate::compile::{Barrier, ConvLayer, Kernel, Place, Program};
use crate::model::Model;
use crate::nn::Tensor;
use convlane_kernels::layers::{BatchNorm, Pooling};
use std::collections::HashMap;
use std::ops::Range;

const FIELDS: &str = "let Self { weights, gradients, local, kept, channels, steps, .. } = self;\n";

/// The weights in the device's order: those that train, those that only change, the frozen.
pub(super) struct Weights {
    /// For the start of each tensor in the network, its place.
    places: HashMap<usize, Range<usize>>,
    pub values: Vec<f32>,
    pub trained_len: usize,
    pub changing_len: usize,
}

impl Weights {
    pub fn new(model: &Model) -> Self {
        let nodes = model.network().architecture().nodes();
        let rank = |tensor: &Tensor| {
            if nodes[tensor.layer].frozen { 2 } else { usize::from(!tensor.is_parameter()) }
        };
        let (mut places, mut values) = (HashMap::new(), Vec::new());
        let [trained_len, changing_len, _] = [0, 1, 2].map(|wanted| {
            for (tensor, own) in
                model.network().tensors().filter(|(tensor, _)| rank(tensor) == wanted)
            {
                places.insert(tensor.range.start, values.len()..values.len() + own.len());
                values.extend(own);
            }
            values.len()
        });
        Self { places, values, trained_len, changing_len }
    }

    /// The array that holds the tensor which starts here in the network.
    fn array(&self, start: usize) -> &'static str {
        if self.places[&start].start < self.changing_len { "weights" } else { "exported()" }
    }

    fn slice(&self, range: &Range<usize>) -> String {
        format!("&{}[{:?}]", self.array(range.start), self.places[&range.start])
    }

    pub fn tensors(&self, tensors: &[Tensor]) -> String {
        let mut tensors = Vec::from_iter(tensors);
        tensors.sort_by_key(|tensor| &tensor.name);
        let rows = tensors
            .iter()
            .map(|tensor| format!("({:?}, {}),\n", tensor.name, self.slice(&tensor.range)));
        let first =
            format!("fn tensors(weights: &[f32]) -> [(&'static str, &[f32]); {}]", tensors.len());
        block(&first, &format!("[\n{}]", String::from_iter(rows)))
    }

    pub fn differentiate(&self, program: &Program) -> String {
        let mut body =
            format!("{FIELDS}let (len, mut loss) = (samples.len(), 0.0);\n{}", self.norms(program));
        for stage in &program.stages {
            let calls = stage.calls.iter().map(|(kernel, places)| self.call(kernel, places));
            let each = "let store = if at == 0 { Store::Overwrite } else { Store::Accumulate };\n"
                .to_owned();
            body += &block(
                "for (at, (sample, kept)) in samples.iter().zip(&mut *kept).enumerate()",
                &(each + &String::from_iter(calls)),
            );
            let shards = |place: &Place| {
                format!("kept[..len].iter().map(|kept| (1, &kept[{:?}]))", place.range)
            };
            body += &match &stage.barrier {
                Barrier::Statistics(norm, at) => format!(
                    "norm_{norm}.use_batch_statistics({}, weights, channels);\n",
                    shards(at)
                ),
                Barrier::NormGradients(norm, at) => {
                    format!("norm_{norm}.add_gradient_sums({}, channels, gradients);\n", shards(at))
                }
                Barrier::Return => String::new(),
            };
        }
        body += "let loss = (loss / len as f64) as f32;\n";
        for (at, _) in program.norms.iter().enumerate().filter(|(_, norm)| norm.uses_batch) {
            body += &block(
                "if loss.is_finite()",
                &format!("norm_{at}.update_running_statistics(len, channels, weights);"),
            );
        }
        let first = "fn differentiate<T: Copy + Into<f32>>(&mut self, samples: &[[T; INPUT_LEN]], targets: &[Target]) -> Result<f32>";
        block(first, &(body + "Ok(loss)"))
    }

    pub fn infer(&self, program: &Program) -> String {
        let calls =
            program.stages[0].calls.iter().map(|(kernel, places)| self.call(kernel, places));
        let first =
            "fn infer(&mut self, sample: &[impl Copy + Into<f32>]) -> Result<&[f32; OUTPUT_LEN]>";
        block(first, &format!("{FIELDS}{}{}", self.norms(program), String::from_iter(calls)))
    }

    fn norms(&self, program: &Program) -> String {
        let norm = |(at, norm): (usize, &BatchNorm)| {
            let tensors = norm.tensors.map(|start| self.places[&start].start);
            let plain = format!("{:?}", BatchNorm { tensors, pool: None, ..norm.clone() });
            let mut text = match &norm.pool {
                Some(pool) => format!(
                    "let norm_{at} = BatchNorm {{ pool: Some({}), ..{plain} }};\n",
                    pooling(pool)
                ),
                None => format!("let norm_{at} = {plain};\n"),
            };
            if !norm.uses_batch {
                text += &format!(
                    "norm_{at}.use_running_statistics({}, channels);\n",
                    self.array(norm.tensors[0])
                );
            }
            text
        };
        program.norms.iter().enumerate().map(norm).collect()
    }

    fn call(&self, kernel: &Kernel, places: &[Place; 5]) -> String {
        let names = ["a", "b", "c", "d", "e"];
        let [a, b, c, d, e] =
            std::array::from_fn(
                |at| if places[at].range.is_empty() { "&mut []" } else { names[at] },
            );
        let plan =
            |layer: &ConvLayer| format!("Convolution::direct(Scalar, {:?})?", layer.plan.shape());
        let gradient =
            |range: &Range<usize>| format!("&mut gradients[{:?}]", self.places[&range.start]);
        let norm = |index| format!("norm_{index}.on_shard(Scalar, channels, 1)");
        let call = match kernel {
            Kernel::Output => return format!("Ok(array(local, {}))\n", places[0].range.start),
            Kernel::Upstream => unreachable!("an exported step has a loss"),
            Kernel::Input => format!("write_sample(sample, {a})"),
            Kernel::Loss(loss) => format!(
                "write_target(&targets[at], {b})?;\nloss += Loss::{loss:?}.evaluate(Scalar, {a}, {b}, 1, 1.0 / len as f32, {c})?"
            ),
            Kernel::Copy { from, to, len } => {
                format!("{b}[{to}..][..{len}].copy_from_slice(&{a}[{from}..][..{len}])")
            }
            Kernel::Add => format!("kernels::vector::axpy(Scalar, 1.0, {a}, {b})?"),
            Kernel::Activate(activation) => format!("{activation:?}.apply(Scalar, {a})?"),
            Kernel::ActivateBackward(activation) => {
                format!("{activation:?}.backward(Scalar, {a}, {b})?")
            }
            Kernel::Dropout { rate, layer } => {
                format!(
                    "dropout(Scalar, {rate:?}, &[sample_key(SEED, (*steps).into(), at, {})], {a})?",
                    layer + 1
                )
            }
            Kernel::Softmax => format!("softmax(Scalar, {a}, {b})?"),
            Kernel::SoftmaxBackward => format!("softmax_backward(Scalar, {a}, {b})?"),
            Kernel::Conv(layer, activation) => {
                let bias = layer
                    .bias
                    .as_ref()
                    .map_or("None".into(), |bias| format!("Some({})", self.slice(bias)));
                format!(
                    "{}.forward({a}, {}, {bias}, {activation:?}, {b}, {c})?",
                    plan(layer),
                    self.slice(&layer.weights)
                )
            }
            Kernel::ConvInputGradient(layer) => {
                format!(
                    "{}.input_gradient({a}, {}, {b}, {c})?",
                    plan(layer),
                    self.slice(&layer.weights)
                )
            }
            Kernel::ConvWeightGradient(layer) => {
                let bias = layer
                    .bias
                    .as_ref()
                    .map(|bias| format!("plan.bias_gradient({b}, {}, store)?;\n", gradient(bias)));
                let (bias, weights) = (bias.unwrap_or_default(), gradient(&layer.weights));
                format!(
                    "let plan = {};\n{bias}plan.weight_gradient({a}, {b}, {weights}, store, {c})?",
                    plan(layer)
                )
            }
            Kernel::Pool(pool) => format!("{}.forward({a}, {b}, {c})?", pooling(pool)),
            Kernel::PoolBackward(pool) => format!("{}.backward({a}, {b}, {c})?", pooling(pool)),
            Kernel::Moments => format!("norm::moments(Scalar, {a}, 1, {b}.as_chunks_mut().0)?"),
            Kernel::Normalise(index) => format!("{}.forward({a}, {b}, {c}, {d})?", norm(index)),
            Kernel::NormSums(index) => {
                format!("{}.sums({a}, {b}, {c}, {d}, {e}.as_chunks_mut().0)?", norm(index))
            }
            Kernel::NormBackward(index) => format!("{}.backward({a}, {b}, {c}, {d})?", norm(index)),
        };
        let parts = |is_kept| {
            let own = names.into_iter().zip(places).filter(move |(_, place)| place.kept == is_kept);
            own.map(|(name, place)| (name, place.range.clone()))
        };
        format!("{}{}{call};\n", borrow("local", parts(false)), borrow("kept", parts(true)))
    }
}

fn pooling(plan: &Pooling) -> String {
    let (kind, channels, rows, cols) = plan.arguments();
    format!("Pooling::new(Scalar, {kind:?}, {channels}, {rows:?}, {cols:?})?")
}
