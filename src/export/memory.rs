//! Chooses each call's tile by the memory that it leaves, and places buffers and weights.

use super::{Firmware, Settings};
use crate::graph::lower::{self, Lowered, Step};
use crate::graph::{Graph, Kernel};
use crate::{Error, Result};
use bytemuck::cast_slice;
use std::cmp::Reverse;
use std::ops::Range;

const WORD: usize = size_of::<f32>();

/// What one operator takes on the target. One that needs no call takes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layer {
    /// How it sums its products, if it has any.
    pub algorithm: Option<&'static str>,
    /// The bytes of the arena that are in use while it runs.
    pub live_bytes: usize,
    /// The bytes of its packed weights and constants.
    pub weight_bytes: usize,
}

/// Where a buffer lies.
#[derive(Clone, Debug)]
pub(super) enum Place {
    /// Words of the arena.
    Arena(Range<usize>),
    /// Bytes of the weights.
    Flash(Range<usize>),
}

/// A call's memory, beside its buffers.
pub(super) struct Extras {
    pub scratch: Range<usize>,
    /// The bytes of its packed weights and of its bias.
    pub weights: [Range<usize>; 2],
    live_len: usize,
    flash_bytes: usize,
}

pub(super) struct Memory {
    pub calls: Lowered,
    pub extras: Vec<Extras>,
    pub places: Vec<Place>,
    pub flash: Vec<u8>,
    pub arena_len: usize,
}

/// Some words, and the first and the last step that needs them.
type Need = (usize, [usize; 2]);

impl Memory {
    pub fn plan(graph: &Graph, settings: &Settings) -> Result<Self> {
        let lower = |lean| {
            lower::steps(
                graph,
                lower::Settings { backend: settings.target.backend(), fuse_pools: true, lean },
            )
        };
        let calls = lower(true)?;
        if calls.steps.len() > Firmware::MAX_CALLS {
            return Err(Error::Limit(format!("a crate has at most {} calls", Firmware::MAX_CALLS)));
        }
        if graph.values()[calls.ends[1]].data.is_some() {
            return Err(Error::invalid("the model's output is a constant"));
        }
        let [max_ram, max_flash] = settings.budgets();
        let lean = Self::place(graph, calls);
        // A faster tile is worth a quarter more memory, and in a small model a kibibyte.
        let room = (lean.arena_len + lean.arena_len / 4 + 1024 / WORD).min(max_ram / WORD);
        let mut calls = lower(false)?;
        for ((step, leaner), extras) in
            calls.steps.iter_mut().zip(lean.calls.steps).zip(&lean.extras)
        {
            if extras.live_len - extras.scratch.len() + step.kernel.scratch_len(1) > room {
                *step = leaner;
            }
        }
        let fast = Self::place(graph, calls);
        let fits = fast.arena_len <= max_ram / WORD && fast.flash.len() <= max_flash;
        let memory = if fits { fast } else { Self::place(graph, lower(true)?) };
        let layers = memory.layers(graph);
        let named = |size: fn(&Layer) -> usize| {
            let layers = layers.iter().zip(graph.nodes()).enumerate();
            layers.map(move |(at, (layer, node))| {
                (format!("operator {at} ({})", node.op.name()), size(layer))
            })
        };
        within_budget(
            "the arena",
            memory.arena_len * WORD,
            max_ram,
            named(|layer| layer.live_bytes),
        )?;
        within_budget("flash", memory.flash.len(), max_flash, named(|layer| layer.weight_bytes))?;
        Ok(memory)
    }

    fn place(graph: &Graph, calls: Lowered) -> Self {
        let constant =
            |buffer: usize| graph.values().get(buffer).and_then(|value| value.data.as_deref());
        let buffers = calls.lives().into_iter().enumerate().map(|(buffer, life)| {
            let life = life.filter(|_| constant(buffer).is_none());
            life.map_or((0, [0; 2]), |life| (calls.bytes[buffer].div_ceil(WORD), life))
        });
        let scratch =
            calls.steps.iter().enumerate().map(|(at, step)| (step.kernel.scratch_len(1), [at; 2]));
        let needs: Vec<Need> = buffers.chain(scratch).collect();
        let mut ranges = largest_first(&needs);
        let arena_len = ranges.iter().map(|range| range.end).max().unwrap_or(0);
        let scratch = ranges.split_off(calls.bytes.len());
        let (mut places, mut flash) =
            (Vec::from_iter(ranges.into_iter().map(Place::Arena)), Vec::new());
        let extras = calls.steps.iter().zip(scratch).enumerate().map(|(at, (step, scratch))| {
            let before = flash.len();
            for buffer in step.inputs {
                if let (Some(data), Place::Arena(_)) = (constant(buffer), &places[buffer]) {
                    places[buffer] = Place::Flash(store(&mut flash, data));
                }
            }
            let weights = weights_of(step).map(|values| store(&mut flash, cast_slice(values)));
            let live = needs.iter().filter(|(_, [first, last])| (*first..=*last).contains(&at));
            Extras {
                scratch,
                weights,
                live_len: live.map(|need| need.0).sum(),
                flash_bytes: flash.len() - before,
            }
        });
        let extras = extras.collect();
        Self { calls, extras, places, flash, arena_len }
    }

    pub fn weight_bytes(&self) -> usize {
        self.flash.len()
    }

    pub fn layers(&self, graph: &Graph) -> Vec<Layer> {
        let mut layers = vec![Layer::default(); graph.nodes().len()];
        for (step, extras) in self.calls.steps.iter().zip(&self.extras) {
            let layer = &mut layers[step.node];
            layer.algorithm = step.kernel.algorithm();
            layer.live_bytes = layer.live_bytes.max(extras.live_len * WORD);
            layer.weight_bytes += extras.flash_bytes;
        }
        layers
    }
}

impl Settings {
    /// The most bytes of RAM and of flash.
    pub(super) fn budgets(&self) -> [usize; 2] {
        [self.max_ram, self.max_flash]
            .map(|budget| budget.unwrap_or(usize::MAX).min(self.target.most_bytes()))
    }
}

/// Fails if `bytes` are over the budget, and names the layer with the largest share of them.
pub(super) fn within_budget(
    what: &str,
    bytes: usize,
    budget: usize,
    shares: impl Iterator<Item = (String, usize)>,
) -> Result<()> {
    if bytes <= budget {
        return Ok(());
    }
    let largest = shares.min_by_key(|(_, share)| Reverse(*share));
    let blame = largest.map_or(String::new(), |(layer, share)| format!("; {layer} takes {share}"));
    Err(Error::Limit(format!("{what} needs {bytes} bytes, and the budget is {budget}{blame}")))
}

fn weights_of(step: &Step) -> [&[f32]; 2] {
    match &step.kernel {
        Kernel::Conv { packed, .. }
        | Kernel::DeviceConv { packed, .. }
        | Kernel::DeviceFloatConv { packed, .. } => [packed, &[]],
        Kernel::FloatConv { packed, bias, .. } => [packed, bias.as_deref().unwrap_or_default()],
        _ => [&[]; 2],
    }
}

/// Appends whole words, and gives the place of the bytes.
fn store(flash: &mut Vec<u8>, bytes: &[u8]) -> Range<usize> {
    let start = flash.len();
    flash.extend(bytes);
    flash.resize(flash.len().next_multiple_of(WORD), 0);
    start..start + bytes.len()
}

/// Puts each need, from the largest down, in the lowest gap that is free for all of its life. That
/// takes quadratic time, and leaves fewer holes than placing them in order of use.
fn largest_first(needs: &[Need]) -> Vec<Range<usize>> {
    let mut order = Vec::from_iter((0..needs.len()).filter(|&at| needs[at].0 > 0));
    order.sort_by_key(|&at| Reverse(needs[at].0));
    let (mut ranges, mut by_start) = (vec![0..0; needs.len()], Vec::<usize>::new());
    for at in order {
        let ((len, [first, last]), mut start) = (needs[at], 0);
        for &other in &by_start {
            let [from, to] = needs[other].1;
            if from <= last && first <= to && ranges[other].start < start + len {
                start = start.max(ranges[other].end);
            }
        }
        ranges[at] = start..start + len;
        by_start.insert(by_start.partition_point(|&other| ranges[other].start < start), at);
    }
    ranges
}
