//! How calls are timed: after a warm-up, in batches long enough for the clock, with the
//! contenders taking turns so that a busy spell hits them alike. The fastest batch counts.

use super::inputs;
use convlane::kernels::yardstick;
use convlane::{Backend, Engine, Error, Result};
use std::hint::black_box;
use std::time::{Duration, Instant};

/// The name of the row of plain loops that the compiler vectorised.
pub(super) const AUTOVEC: &str = "autovec";
const BATCH: Duration = Duration::from_micros(200);
const TURNS: u32 = 4;
/// A call this slow is timed once, without a warm-up.
const SLOW: Duration = Duration::from_secs(1);
/// The most outputs that are compared with `f64`.
const SAMPLES: usize = 256;

/// One operation at one size.
pub(super) struct Case {
    pub operation: &'static str,
    pub shape: String,
    /// The floating-point operations of the textbook method, whichever one runs.
    pub flops: f64,
    outputs: usize,
    expected: Vec<(usize, f64)>,
}

impl Case {
    pub fn new(operation: &'static str, shape: impl ToString, flops: f64) -> Self {
        Self { operation, shape: shape.to_string(), flops, outputs: 0, expected: Vec::new() }
    }

    /// Each call writes `outputs` values, of which `exact(index)` gives one in `f64`. Only a
    /// sample is asked for, from the first to the last.
    pub fn expecting(self, outputs: usize, exact: impl Fn(usize) -> f64) -> Self {
        let count = outputs.min(SAMPLES);
        let index =
            |sample: usize| sample as u64 * (outputs as u64 - 1) / (count as u64 - 1).max(1);
        let indices = (0..count).map(|sample| index(sample) as usize);
        Self { outputs, expected: indices.map(|index| (index, exact(index))).collect(), ..self }
    }

    /// The largest difference from `f64`, relative to the largest value. NaN outranks all.
    fn error(&self, output: &[f32]) -> Option<f64> {
        let differences = self.expected.iter().map(|&(at, exact)| f64::from(output[at]) - exact);
        let scale = self.expected.iter().map(|(_, exact)| exact.abs()).max_by(f64::total_cmp)?;
        Some(differences.map(f64::abs).max_by(f64::total_cmp)? / scale.max(f64::MIN_POSITIVE))
    }
}

type Batch<'a> = Box<dyn FnMut(u32, &mut [f32]) -> Result<()> + 'a>;

/// One way to compute a [`Case`].
pub(super) struct Contender<'a> {
    pub backend: &'static str,
    algorithm: String,
    batch: Batch<'a>,
}

impl<'a> Contender<'a> {
    /// `call` does the work once, and writes the case's outputs to the slice that it is given.
    pub fn new(
        engine: &Engine,
        algorithm: impl ToString,
        mut call: impl FnMut(&mut [f32]) -> Result<()> + 'a,
    ) -> Self {
        Self::batched(engine, algorithm, move |calls, output| {
            (0..calls).try_for_each(|_| call(black_box(output)))
        })
    }

    /// As [`new`](Self::new), for work so short that wrapping the slice would show: `batch` wraps
    /// it once, and does the work as many times as it is told.
    pub fn batched(
        engine: &Engine,
        algorithm: impl ToString,
        batch: impl FnMut(u32, &mut [f32]) -> Result<()> + 'a,
    ) -> Self {
        let batch = Box::new(batch);
        Self { backend: engine.backend().name(), algorithm: algorithm.to_string(), batch }
    }

    /// Plain loops in an order that the compiler can vectorise, built with the fastest backend's
    /// CPU features. `call` and all that it calls must be `#[inline(always)]`.
    pub fn autovec(mut call: impl FnMut(&mut [f32]) + 'a) -> Self {
        let backend = Backend::detect();
        let batch = Box::new(move |calls, output: &mut [f32]| {
            Ok(yardstick::with_features(
                backend,
                #[inline(always)]
                || {
                    for _ in 0..calls {
                        call(black_box(output));
                    }
                },
            )?)
        });
        Self { backend: AUTOVEC, algorithm: "reordered loops".into(), batch }
    }

    fn time(&mut self, calls: u32, output: &mut [f32]) -> Result<Duration> {
        let start = Instant::now();
        (self.batch)(calls, output)?;
        Ok(start.elapsed())
    }
}

/// How one contender did.
pub(super) struct Timing {
    pub backend: &'static str,
    pub algorithm: String,
    /// One call of the fastest batch.
    pub seconds: f64,
    /// How much slower the median batch was, as a fraction.
    pub spread: f64,
    pub error: Option<f64>,
}

/// A contender during a race.
struct Runner<'a> {
    contender: Contender<'a>,
    error: Option<f64>,
    calls: u32,
    batches: Vec<Duration>,
}

impl<'a> Runner<'a> {
    fn warm_up(mut contender: Contender<'a>, case: &Case, output: &mut [f32]) -> Result<Self> {
        output.fill(f32::NAN);
        let first = contender.time(1, output)?;
        let (error, mut calls, mut batches) = (case.error(output), 1, vec![first]);
        if first < SLOW {
            // The faster of two, or one interruption would leave the batches too short.
            let mut time = |calls| {
                Ok::<_, Error>(contender.time(calls, output)?.min(contender.time(calls, output)?))
            };
            batches[0] = time(calls)?;
            while batches[0] < BATCH {
                calls *= 2;
                batches[0] = time(calls)?;
            }
        }
        Ok(Self { contender, error, calls, batches })
    }

    fn finish(mut self) -> Timing {
        self.batches.sort();
        let (best, median) = (self.batches[0], self.batches[self.batches.len() / 2]);
        let Contender { backend, algorithm, .. } = self.contender;
        let seconds = best.as_secs_f64() / f64::from(self.calls);
        Timing {
            backend,
            algorithm,
            seconds,
            spread: median.div_duration_f64(best) - 1.0,
            error: self.error,
        }
    }
}

/// Times each contender for about `budget`. The clock speed drifts, so the machine's peak takes
/// its turns too.
pub(super) fn race(
    case: &Case,
    contenders: Vec<Contender<'_>>,
    budget: Duration,
    peak_gflops: &mut f64,
) -> Result<Vec<Timing>> {
    let mut output = inputs::zeros(case.outputs)?;
    let output = output.as_slice_mut().unwrap_or_default();
    let runners = contenders.into_iter().map(|contender| Runner::warm_up(contender, case, output));
    let mut runners = runners.collect::<Result<Vec<_>>>()?;
    for turn in 1..=TURNS {
        *peak_gflops = peak_gflops.max(measure_peak()?);
        for Runner { contender, calls, batches, .. } in &mut runners {
            let mut spent: Duration = batches.iter().sum();
            while spent < budget / TURNS * turn {
                let took = contender.time(*calls, output)?;
                batches.push(took);
                spent += took;
            }
        }
    }
    Ok(runners.into_iter().map(Runner::finish).collect())
}

/// One core's rate of multiply-adds in registers, with the fastest backend.
fn measure_peak() -> Result<f64> {
    let (began, mut peak) = (Instant::now(), 0.0f64);
    while began.elapsed() < Duration::from_millis(5) {
        let start = Instant::now();
        let flops = yardstick::saturate(Backend::detect(), 20_000)?;
        peak = peak.max(flops as f64 / start.elapsed().as_secs_f64() / 1e9);
    }
    Ok(peak)
}
