//! Places buffers so that those that are never needed at once share memory.

use super::program::{Barrier, OPERANDS, Stage};
use crate::Result;
use crate::buffer::FirstFit;
use std::ops::Range;

/// Where a buffer lies: in the shard's kept arena or the thread's local one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub kept: bool,
    pub range: Range<usize>,
}

/// The lengths of the two arenas.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sizes {
    pub local: usize,
    pub kept: usize,
}

/// The first and the last use of a buffer, as stages and calls.
type Life = [(usize, usize); 2];

fn lives(stages: &[Stage<usize>], count: usize) -> Vec<Option<Life>> {
    let mut lives: Vec<Option<Life>> = vec![None; count];
    let mut touch = |buffer: usize, when| lives[buffer].get_or_insert([when; 2])[1] = when;
    for (index, stage) in stages.iter().enumerate() {
        for (call, (_, buffers)) in stage.calls.iter().enumerate() {
            buffers.iter().for_each(|&buffer| touch(buffer, (index, call)));
        }
        if let Barrier::Statistics(_, buffer) | Barrier::NormGradients(_, buffer) = stage.barrier {
            touch(buffer, (index + 1, 0));
        }
    }
    lives
}

pub(super) fn place(stages: Vec<Stage<usize>>, lens: &[usize]) -> Result<(Vec<Stage>, Sizes)> {
    let lives = lives(&stages, lens.len()).into_iter().enumerate();
    let mut lives: Vec<_> = lives.filter_map(|(buffer, life)| Some((life?, buffer))).collect();
    lives.sort_unstable();
    let mut places = vec![Place::default(); lens.len()];
    let mut arenas: [FirstFit<_>; 2] = Default::default();
    for ([first, last], buffer) in lives.into_iter().filter(|&(_, buffer)| lens[buffer] > 0) {
        let kept = first.0 != last.0;
        let start = arenas[usize::from(kept)].take(lens[buffer], first, last)?;
        places[buffer] = Place { kept, range: start..start + lens[buffer] };
    }
    let place = |buffer: usize| places[buffer].clone();
    let stages = stages.into_iter().map(|Stage { calls, barrier }| Stage {
        calls: calls.into_iter().map(|(kernel, buffers)| (kernel, buffers.map(place))).collect(),
        barrier: match barrier {
            Barrier::Statistics(norm, buffer) => Barrier::Statistics(norm, place(buffer)),
            Barrier::NormGradients(norm, buffer) => Barrier::NormGradients(norm, place(buffer)),
            Barrier::Return => Barrier::Return,
        },
    });
    Ok((stages.collect(), Sizes { local: arenas[0].end(), kept: arenas[1].end() }))
}

/// The buffers of one call, which the placement keeps apart.
pub(super) fn borrow<'a>(
    places: &[Place; OPERANDS],
    local: &'a mut [f32],
    kept: &'a mut [f32],
) -> [&'a mut [f32]; OPERANDS] {
    let carve = |arena: &'a mut [f32], is_kept| {
        let ranges = places
            .each_ref()
            .map(|place| if place.kept == is_kept { place.range.clone() } else { 0..0 });
        arena.get_disjoint_mut(ranges).expect("the buffers of a call are live together")
    };
    let mut buffers = carve(local, false);
    for (index, buffer) in carve(kept, true).into_iter().enumerate() {
        if places[index].kept {
            buffers[index] = buffer;
        }
    }
    buffers
}
