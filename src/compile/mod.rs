//! Turns a network into a program, and runs it.
//!
//! A program is a flat list of planned kernel calls on one shard: as many samples as the backend
//! has lanes. Inference is such a list, and so is a training step. All its memory is placed in
//! advance, so running it allocates nothing.
//!
//! ```text
//! architecture -> graph -> calls on numbered buffers -> offsets in two arenas -> threads
//!           graph.rs    emit/                    arena.rs                  runner.rs
//! ```
//!
//! The list is divided into stages. Batch norm ends one, since it needs the whole batch; without
//! it a shard goes from pixels to gradients while it is in the cache. A buffer used within one
//! stage lives in the thread's *local* arena, and any other in the shard's *kept* arena.

mod arena;
mod augment;
mod batch;
mod emit;
mod graph;
mod program;
mod runner;
mod shard;

pub use augment::Augmentation;
pub use batch::Batch;
pub use program::{Mode, Program};

#[cfg(feature = "files")]
pub(crate) use arena::Place;
#[cfg(feature = "files")]
pub(crate) use program::{Barrier, ConvLayer, Kernel};
pub(crate) use runner::{Gradients, Runner};
pub(crate) use shard::Feed;
