//! Workers that stand in for threads, repeatably and without `std`.

use crate::memory::dirty;
use convlane_kernels::{Parts, Workers};

/// Runs parts from both ends inwards, last first, each on the next worker's scratch.
pub(crate) struct Shuffled(pub(crate) usize);

impl Workers for Shuffled {
    fn count(&self) -> usize {
        self.0
    }

    fn run(&self, mut parts: Parts<'_>, threads: usize, scratch: &mut [f32]) {
        // A part may not rely on what an earlier step left in a worker's scratch.
        dirty(scratch);
        let share = scratch.len() / threads;
        for turn in 0.. {
            let next = if turn % 2 == 0 { parts.next_back() } else { parts.next() };
            let Some(part) = next else { break };
            part.run(&mut scratch[turn % threads * share..][..share]);
        }
    }
}
