//! A graph planned for one backend, and how it runs.

use super::lower::{self, Step};
use super::{Graph, Kind, Value};
use crate::buffer::{FirstFit, with_scratch, zeros};
use crate::{Engine, Error, Result};
use bytemuck::{cast_slice, cast_slice_mut};
use convlane_kernels::{Serial, Workers};
use ndarray::{ArrayD, ArrayRef, Dimension};
use std::ops::Range;

/// Multiply-adds in a batch that make it worth waking another thread.
const THREAD_WORK: u64 = 8 << 20;

/// Some bytes of the arena, or of the constants.
#[derive(Clone, Debug, Default)]
struct Place {
    is_constant: bool,
    bytes: Range<usize>,
}

/// A graph with its weights packed and its buffers placed. Threads may share one.
#[derive(Debug)]
pub struct Program {
    engine: Engine,
    steps: Vec<Step<Place>>,
    constants: Vec<f32>,
    /// The input and the output.
    ends: [(Value, Place); 2],
    /// In `f32` values, like the kernels' scratch that follows it.
    arena_len: usize,
    multiply_adds: u64,
}

impl Program {
    /// Plans a graph for the engine's backend.
    pub fn new(engine: &Engine, graph: &Graph) -> Result<Self> {
        let lowered = lower::steps(graph, engine.backend().into())?;
        let (lives, lower::Lowered { steps, bytes, ends: [input, output], .. }) =
            (lowered.lives(), lowered);

        let (mut places, mut arena) = (vec![None; bytes.len()], FirstFit::default());
        let mut constants = Vec::new();
        let mut place = |buffer: usize, now: usize| -> Result<Place> {
            if places[buffer].is_none() {
                let data = graph.values().get(buffer).and_then(|value| value.data.as_ref());
                let (len, mut start) = (bytes[buffer].div_ceil(size_of::<f32>()), constants.len());
                match data {
                    Some(data) => constants.extend(bytemuck::pod_collect_to_vec::<_, f32>(data)),
                    None => {
                        start = arena.take(len, now, lives[buffer].map_or(now, |[_, last]| last))?
                    }
                }
                let start = start * size_of::<f32>();
                places[buffer] = Some(Place {
                    is_constant: data.is_some(),
                    bytes: start..start + bytes[buffer],
                });
            }
            Ok(places[buffer].clone().unwrap_or_default())
        };
        let input = (graph.input().clone(), place(input, 0)?);
        let mut placed = Vec::new();
        for (now, Step { node, kernel, arguments, inputs: [a, b], output }) in
            steps.into_iter().enumerate()
        {
            let inputs = [place(a, now)?, place(b, now)?];
            placed.push(Step { node, kernel, arguments, inputs, output: place(output, now)? });
        }
        let ends = [input, (graph.output().clone(), place(output, placed.len())?)];
        let multiply_adds = graph.nodes().iter().map(|node| graph.multiply_adds(node));
        let multiply_adds = multiply_adds.fold(0, u64::saturating_add);
        Ok(Self {
            engine: engine.clone(),
            steps: placed,
            constants,
            ends,
            arena_len: arena.end(),
            multiply_adds,
        })
    }

    /// The memory that one thread works in: the results of the operators, and the kernels' scratch.
    pub fn arena_bytes(&self) -> usize {
        self.memory_len(1).saturating_mul(size_of::<f32>())
    }

    /// How the node at this position sums its products, if it has any.
    pub fn algorithm(&self, node: usize) -> Option<&'static str> {
        let step = self.steps.get(self.steps.partition_point(|step| step.node < node))?;
        step.kernel.algorithm().filter(|_| step.node == node)
    }

    fn memory_len(&self, workers: usize) -> usize {
        let scratch = self.steps.iter().map(|step| step.kernel.scratch_len(workers));
        self.arena_len.saturating_add(scratch.max().unwrap_or(0))
    }

    /// Runs whole input tensors, one after another, as the little-endian bytes of their type. Only
    /// a thread's first call allocates.
    pub fn run_into(&self, inputs: &[u8], outputs: &mut [u8]) -> Result<()> {
        let [input_len, output_len] = self.ends.each_ref().map(|(_, place)| place.bytes.len());
        let count = inputs.len() / input_len;
        if inputs.len() != count * input_len || Some(outputs.len()) != count.checked_mul(output_len)
        {
            return Err(Error::Shape(format!(
                "each sample has {input_len} bytes of input and {output_len} of output, which does not give {} and {}",
                inputs.len(),
                outputs.len()
            )));
        }
        let worth = self.multiply_adds.saturating_mul(count as u64) / THREAD_WORK;
        let threads =
            if worth < 2 { 1 } else { self.engine.threads().min(worth as usize).min(count) };
        // Threads share out the samples, or else the work of a single one.
        let workers: &dyn Workers = if count == 1 && worth >= 2 { &self.engine } else { &Serial };
        let len = self.memory_len(workers.count()).next_multiple_of(crate::buffer::LINE);
        let samples = inputs.chunks(input_len).zip(outputs.chunks_mut(output_len));
        with_scratch(len.saturating_mul(threads), |memory| {
            self.engine.for_each(samples, threads, memory, |(input, output), memory| {
                self.run_one(input, output, memory, workers, &mut |_, _| ())
            })
        })
    }

    /// Runs one sample, and shows `observe` each node's position and result.
    pub(super) fn observe(
        &self,
        input: &[u8],
        observe: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<()> {
        let output = &mut zeros(self.ends[1].1.bytes.len())?;
        with_scratch(self.memory_len(1), |memory| {
            self.run_one(input, output, memory, &Serial, observe)
        })
    }

    fn run_one(
        &self,
        input: &[u8],
        output: &mut [u8],
        memory: &mut [f32],
        workers: &dyn Workers,
        observe: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<()> {
        let (arena, scratch) = memory.split_at_mut(self.arena_len);
        let arena: &mut [u8] = cast_slice_mut(arena);
        arena[self.ends[0].1.bytes.clone()].copy_from_slice(input);
        for (at, step) in self.steps.iter().enumerate() {
            let Range { start, end } = step.output.bytes;
            let (before, rest) = arena.split_at_mut(start);
            let (result, after) = rest.split_at_mut(end - start);
            let inputs =
                step.inputs.each_ref().map(|Place { is_constant, bytes }| match is_constant {
                    true => &cast_slice(&self.constants)[bytes.clone()],
                    false if bytes.start < start => &before[bytes.clone()],
                    false => &after[bytes.start - end..bytes.end - end],
                });
            step.kernel.run(self.engine.backend(), inputs, result, scratch, workers)?;
            // Until a node's last call, some of its result is whatever was in the arena.
            if self.steps.get(at + 1).is_none_or(|next| next.node != step.node) {
                observe(step.node, result);
            }
        }
        let Place { is_constant, bytes } = self.ends[1].1.clone();
        output.copy_from_slice(
            &if is_constant { cast_slice(&self.constants) } else { &*arena }[bytes],
        );
        Ok(())
    }

    /// The outputs for an array of inputs, whose first axis counts the samples. Both hold the
    /// tensors' own elements, so those of a quantised input must be whole numbers in its range.
    pub fn predict(&self, inputs: &ArrayRef<f32, impl Dimension>) -> Result<ArrayD<f32>> {
        let [(input, _), (output, _)] = &self.ends;
        let Some((&count, _)) =
            inputs.shape().split_first().filter(|(_, rest)| *rest == input.sample_shape())
        else {
            return Err(Error::Shape(format!(
                "the model takes samples {:?}, and the array is {:?}",
                input.sample_shape(),
                inputs.shape()
            )));
        };
        let mut outputs = zeros(count.saturating_mul(output.elements()))?;
        self.run_elements(
            inputs.as_standard_layout().as_slice().unwrap_or_default(),
            &mut outputs,
        )?;
        ArrayD::from_shape_vec([&[count], output.sample_shape()].concat(), outputs)
            .map_err(Error::invalid)
    }

    /// As [`run_into`](Self::run_into), for elements that are held as `f32`.
    pub(crate) fn run_elements(&self, inputs: &[f32], outputs: &mut [f32]) -> Result<()> {
        let [(input, _), (output, _)] = &self.ends;
        let narrowed = (input.kind != Kind::F32).then(|| narrow(inputs, input)).transpose()?;
        let inputs = narrowed.as_deref().unwrap_or(cast_slice(inputs));
        if output.kind == Kind::F32 {
            return self.run_into(inputs, cast_slice_mut(outputs));
        }
        let mut bytes = zeros(outputs.len())?;
        self.run_into(inputs, &mut bytes)?;
        for (element, byte) in outputs.iter_mut().zip(bytes) {
            *element = if output.kind == Kind::U8 { byte.into() } else { (byte as i8).into() };
        }
        Ok(())
    }
}

fn narrow(elements: &[f32], input: &Value) -> Result<Vec<u8>> {
    let range = if input.kind == Kind::U8 { 0.0..=255.0 } else { -128.0..=127.0 };
    match elements.iter().find(|element| !range.contains(*element) || element.fract() != 0.0) {
        None => Ok(elements.iter().map(|&element| element as i16 as u8).collect()),
        Some(element) => Err(Error::Invalid(format!(
            "the model's input is {}, which cannot hold {element}; give round(x / {}) + {}",
            input.kind.name(),
            input.scales.first().unwrap_or(&1.0),
            input.zero_point
        ))),
    }
}
