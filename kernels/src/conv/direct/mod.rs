//! The direct algorithm. Its kernels differ in what they put in the vector lanes, and the planner
//! takes the one that fills them best.

mod channels;
mod depthwise;
mod planes;
mod pointwise;
mod rows;
mod shards;
mod strips;

pub(super) use channels::Channels;
pub(super) use depthwise::Depthwise;
pub(super) use planes::Planes;
pub(super) use pointwise::Pointwise;
pub(super) use rows::Rows;
pub(super) use shards::Shards;
