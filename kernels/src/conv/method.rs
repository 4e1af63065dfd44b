//! The planner: prices every way of computing a problem, and runs the cheapest.

use super::direct::{Channels, Depthwise, Planes, Pointwise, Rows, Shards};
use super::fft::Fft;
use super::im2col::{Im2col, Outputs};
use super::job::{Job, Needs, Problem};
use super::toeplitz::Toeplitz;
use super::weights::Weights;
use super::winograd::{Fives, Winograd};
use super::{Algorithm, Layout, Options};
use crate::simd::Simd;
use crate::workers::{LINE, Team};
use crate::{Backend, Error, Result, reference, size};
use core::slice;

/// Below this many taps, or cycles, a transform has no chance, and is not worth pricing.
const FEWEST_FFT_TAPS: usize = 24;
const FEWEST_TRANSFORM_CYCLES: f32 = 5e3;

#[derive(Clone, Copy, Debug)]
enum Method {
    Loops,
    Planes(Planes),
    Depthwise(Depthwise),
    Pointwise(Pointwise),
    Rows(Rows),
    Shards(Shards),
    Channels(Channels),
    Im2col(Im2col),
    Toeplitz(Toeplitz),
    Winograd(Winograd),
    Fives(Fives),
    Fft(Fft),
}

/// A problem and the way to compute it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Planned {
    pub problem: Problem,
    pub needs: Needs,
    method: Method,
    /// What recomputes the blocks that a transform spoiled, and where its weights begin.
    repair: Option<(Im2col, usize)>,
}

/// The cheapest method offered so far, or else the last refusal.
struct Auction {
    best: Result<(Method, Needs, f32)>,
    single_use: bool,
}

impl Auction {
    fn offer<T>(&mut self, method: fn(T) -> Method, plan: Result<(T, Needs)>) {
        match plan {
            Ok((plan, needs)) => {
                let method = method(plan);
                let per_packed = match method {
                    _ if !self.single_use => 0.0,
                    Method::Im2col(_) | Method::Planes(_) | Method::Shards(_) => 0.7,
                    _ => 3.0,
                };
                let price = needs.cycles + per_packed * needs.packed as f32;
                if self.best.is_err() || price < self.price() {
                    self.best = Ok((method, needs, price));
                }
            }
            Err(error) => self.best = self.best.or(Err(error)),
        }
    }

    fn offer_if<T>(&mut self, method: fn(T) -> Method, plan: Option<(T, Needs)>) {
        if let Some(plan) = plan {
            self.offer(method, Ok(plan));
        }
    }

    fn price(&self) -> f32 {
        self.best.map_or(f32::INFINITY, |(_, _, price)| price)
    }
}

impl Planned {
    pub fn new(problem: Problem, options: &Options) -> Result<Self> {
        let (shape, auto) = (&problem.shape, options.algorithm == Algorithm::Auto);
        let asks = |algorithm| auto || options.algorithm == algorithm;
        if problem.backend == Backend::Loops
            && problem.layout == Layout::Nchw
            && asks(Algorithm::Direct)
        {
            let needs = Needs { packed: shape.weights_len(), ..Needs::default() };
            return Ok(Self { problem, needs, method: Method::Loops, repair: None });
        }
        let mut auction = Auction { best: Err(Error::Overflow), single_use: options.single_use };
        if asks(Algorithm::Direct) {
            auction.offer(Method::Rows, Rows::plan(&problem));
            auction.offer(Method::Channels, Channels::plan(&problem));
            auction.offer_if(Method::Planes, Planes::plan(&problem));
            auction.offer_if(Method::Depthwise, Depthwise::plan(&problem));
            auction.offer_if(Method::Pointwise, Pointwise::plan(&problem));
            auction.offer_if(Method::Shards, Shards::plan(&problem));
        }
        if asks(Algorithm::Im2col) {
            auction.offer(Method::Im2col, Im2col::plan(&problem));
        }
        let transforms = auto && auction.price() > FEWEST_TRANSFORM_CYCLES;
        let winograd = options.algorithm == Algorithm::Winograd
            || (transforms && Algorithm::Winograd.check(shape).is_ok());
        for (algorithm, tile) in [(Algorithm::Winograd2, 2), (Algorithm::Winograd4, 4)] {
            if winograd || options.algorithm == algorithm {
                auction.offer(Method::Winograd, Winograd::plan(&problem, tile));
            }
        }
        if winograd || options.algorithm == Algorithm::Winograd4 {
            auction.offer_if(Method::Winograd, Winograd::plan_lazy(&problem));
        }
        if options.algorithm == Algorithm::Winograd5
            || (winograd && Algorithm::Winograd5.check(shape).is_ok())
        {
            auction.offer(Method::Fives, Fives::plan(&problem));
        }
        let long = shape.rows.kernel * shape.cols.kernel >= FEWEST_FFT_TAPS;
        if options.algorithm == Algorithm::Fft || (transforms && long) {
            auction.offer(Method::Fft, Fft::plan(&problem));
        }
        // The band's zeros would spread a NaN, so `auto` never takes it.
        if options.algorithm == Algorithm::Toeplitz {
            auction.offer(Method::Toeplitz, Toeplitz::plan(&problem));
        }

        let (method, mut needs, _) = auction.best?;
        let mut repair = None;
        if auto && matches!(method, Method::Winograd(_) | Method::Fives(_) | Method::Fft(_)) {
            let ((im2col, more), start) =
                (Im2col::plan(&problem)?, needs.packed.next_multiple_of(LINE));
            needs.packed = size::sum(&[start, more.packed])?;
            needs.per_worker = needs.per_worker.max(more.per_worker);
            repair = Some((im2col, start));
        }
        Ok(Self { problem, needs, method, repair })
    }

    pub fn algorithm(&self) -> Algorithm {
        match self.method {
            Method::Im2col(_) => Algorithm::Im2col,
            Method::Toeplitz(_) => Algorithm::Toeplitz,
            Method::Winograd(plan) => plan.algorithm(),
            Method::Fives(_) => Algorithm::Winograd5,
            Method::Fft(_) => Algorithm::Fft,
            _ => Algorithm::Direct,
        }
    }

    /// `packed` has the planned length.
    pub fn pack(&self, weights: Weights<'_>, packed: &mut [f32]) -> Result<()> {
        let problem = &self.problem;
        if let Some((_, start)) = self.repair {
            weights.copy_to(&problem.shape, &mut packed[start..]);
        }
        match &self.method {
            Method::Loops | Method::Planes(_) | Method::Shards(_) | Method::Im2col(_) => {
                weights.copy_to(&problem.shape, packed)
            }
            Method::Depthwise(_) => Depthwise::pack(problem, weights, packed),
            Method::Pointwise(plan) => plan.strips.pack(problem, weights, packed),
            Method::Rows(plan) => plan.strips.pack(problem, weights, packed),
            Method::Channels(plan) => plan.pack(problem, weights, packed),
            Method::Toeplitz(plan) => plan.pack(problem, weights, packed),
            Method::Winograd(plan) => plan.pack(problem, weights, packed),
            Method::Fives(plan) => plan.pack(problem, weights, packed),
            Method::Fft(plan) => plan.pack(problem, weights, packed)?,
        }
        Ok(())
    }

    /// # Safety
    /// The job must be for this plan's problem, and the scratch at least what it needs.
    pub unsafe fn run(&self, job: &Job<'_>, shared: &mut [f32], team: &mut Team<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the job.
        dispatch!(self.problem.backend, simd => unsafe { self.run_with(simd, job, shared, team) })
    }

    /// Only kernels use vectors, and each enters the backend itself.
    #[inline(never)]
    unsafe fn run_with<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        shared: &mut [f32],
        team: &mut Team<'_>,
    ) {
        let mut finite = true;
        // SAFETY: the caller vouches for the job.
        unsafe {
            match &self.method {
                Method::Loops => run_loops(job),
                Method::Planes(plan) => plan.run(simd, job, team),
                Method::Depthwise(plan) => plan.run(simd, job, team),
                Method::Pointwise(plan) => plan.run(simd, job, team),
                Method::Shards(plan) => plan.run(simd, job, team),
                Method::Rows(plan) => plan.run(simd, job, shared, team),
                Method::Channels(plan) => plan.run(simd, job, shared, team),
                Method::Im2col(plan) => plan.run(simd, job, Outputs::All, team),
                Method::Toeplitz(plan) => plan.run(simd, job, shared, team),
                Method::Winograd(plan) => finite = plan.run(simd, job, shared, team),
                Method::Fives(plan) => finite = plan.run(simd, job, team),
                Method::Fft(plan) => finite = plan.run(simd, job, team),
            }
            if let (false, Some((im2col, start))) = (finite, self.repair) {
                im2col.run(
                    simd,
                    &Job { packed: &job.packed[start..], ..*job },
                    Outputs::Spoiled,
                    team,
                );
            }
        }
    }
}

unsafe fn run_loops(job: &Job<'_>) {
    let shape = &job.problem.shape;
    // SAFETY: a job's tensors are dense, and the caller vouches for them.
    let (input, output) = unsafe {
        (
            slice::from_raw_parts(job.input.view(0, [0; 3]).start, shape.input_len()),
            slice::from_raw_parts_mut(job.output.view(0, [0; 3]).start, shape.output_len()),
        )
    };
    reference::conv::forward(shape, input, job.packed, job.bias, output);
    output.iter_mut().for_each(|value| *value = reference::activate(job.activation, *value));
}
