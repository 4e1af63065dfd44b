//! Direct convolution with the batch in the lanes, by the kernel that trains networks.

use crate::conv::job::{Job, Needs, Problem, count};
use crate::conv::shard;
use crate::layers::Convolution;
use crate::simd::Simd;
use crate::workers::Team;

#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct Shards(Convolution);

impl Shards {
    pub fn plan(problem: &Problem) -> Option<(Self, Needs)> {
        let shape = Some(problem.shape).filter(|shape| shape.batch > 1)?;
        let per_product =
            0.6 + 0.6 / shape.group_outputs().min(16) as f32 + 2.0 / shape.patch_len() as f32;
        let products = count([shape.output_len() / shape.batch, shape.patch_len()]) * per_product;
        let needs = shard::needs(problem, problem.target().l2_bytes / size_of::<f32>(), products)?;
        let layer = Convolution::direct(problem.backend, shape).ok()?;
        Some((Self(layer), Needs { packed: shape.weights_len(), ..needs }))
    }

    pub unsafe fn run<S: Simd>(&self, simd: S, job: &Job<'_>, team: &mut Team<'_>) {
        let compute = |input: &[f32], output: &mut [f32], _: &mut [f32]| {
            let done = self.0.forward(input, job.packed, job.bias, job.activation, output, &mut []);
            done.expect("the plan sized it");
        };
        // SAFETY: the caller vouches for the job.
        unsafe { shard::for_each(simd, job, team, compute) }
    }
}
