//! Times a user's kernel beside convlane's backends.

use super::{Harness, Operation};
use crate::{Case, Fault, Lab, Placement, Setup, Values, ensure};
use convlane_kernels::Backend;
use core::{fmt, hint::black_box, time::Duration};
use std::{boxed::Box, time::Instant, vec, vec::Vec};

const ROUNDS: usize = 7;
const TURN: Duration = Duration::from_millis(10);

/// The speed of one contender.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// A backend of convlane, or `None` for the kernel under test.
    pub backend: Option<Backend>,
    /// The time of one call.
    pub seconds: f64,
    /// Twice the multiply-adds of the direct method, in billions a second.
    pub gflops: f64,
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.backend.map_or("yours", Backend::name);
        write!(f, "{name:<10} {:>12.3} µs {:>9.2} GFLOP/s", self.seconds * 1e6, self.gflops)
    }
}

/// The mean time of a call over one turn. Calls go in doubling runs, to hide the clock's cost.
fn turn(mut call: impl FnMut()) -> f64 {
    let (start, mut calls) = (Instant::now(), 0_u32);
    while calls == 0 || start.elapsed() < TURN {
        (0..=calls).for_each(|_| call());
        calls = 2 * calls + 1;
    }
    start.elapsed().as_secs_f64() / f64::from(calls)
}

impl<O: Operation> Harness<O> {
    /// Times `kernel`, then each backend on one thread: the best of several alternating turns. All
    /// get the same plain buffers, so convlane's times include packing the weights.
    ///
    /// It fails if the kernel does not support `shape`, or is wrong on it.
    pub fn time(&self, shape: O, mut kernel: impl FnMut(O::Call<'_>)) -> Result<Vec<Timing>, Fault>
    where
        O: PartialEq,
    {
        let placement = Placement::Offset(0);
        let setup =
            Setup { seed: self.search.seed, values: Values::Uniform, placement, workers: 1 };
        let case = Case { shape, setup };
        let nearest = self.fit(&case).shape;
        ensure(nearest == shape, format_args!("unsupported shape; the nearest is {nearest:?}"))?;
        case.check_kernel(&mut kernel, self.accuracy)?;

        type Kernel<'k, O> = Box<dyn FnMut(<O as Operation>::Call<'_>) + 'k>;
        let mut contenders: Vec<(_, Kernel<'_, O>, _)> = vec![(None, Box::new(kernel), f64::MAX)];
        for backend in Backend::available() {
            contenders.push((Some(backend), Box::new(shape.convlane(backend)?), f64::MAX));
        }
        Lab::with(setup, &[], |lab| {
            let (inputs, before) = shape.operands(lab);
            let inputs = inputs.each_ref().map(|input| &**input);
            for _ in 0..ROUNDS {
                for (_, kernel, best) in &mut contenders {
                    let output = &mut *lab.copy(&before);
                    *best = turn(|| kernel(black_box(shape.call(inputs, output)))).min(*best);
                }
            }
            Ok(())
        })?;
        let gflop = 2e-9 * shape.work().iter().product::<usize>() as f64;
        let timing = |(backend, _, seconds)| Timing { backend, seconds, gflops: gflop / seconds };
        Ok(contenders.into_iter().map(timing).collect())
    }
}
