//! Times one call of another Rust library, and prints its seconds.

mod products;
mod toeplitz;

use aligned_vec::AVec;
use clap::Parser;
use std::time::{Duration, Instant};

#[derive(Parser)]
enum Workload {
    Gemm(products::Args),
    Toeplitz(toeplitz::Args),
}

fn main() {
    let seconds = match Workload::parse() {
        Workload::Gemm(args) => args.time(),
        Workload::Toeplitz(args) => args.time(),
    };
    println!("{seconds:e}");
}

/// Values in -1..1 that start on a cache line, as those of `convlane bench` do.
fn values(len: usize) -> AVec<f32> {
    AVec::from_iter(64, (0..len).map(|index| (index as f32 * 0.618_034).fract() * 2.0 - 1.0))
}

/// The seconds of one call in the fastest batch, by the method of `convlane bench`.
fn best_seconds(mut call: impl FnMut()) -> f64 {
    const BATCH: Duration = Duration::from_micros(200);
    const BUDGET: Duration = Duration::from_millis(50);
    let mut time = |calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        start.elapsed()
    };
    time(1);
    let mut calls = 1;
    while time(calls) < BATCH {
        calls *= 2;
    }
    let (start, mut best) = (Instant::now(), time(calls));
    while start.elapsed() < BUDGET {
        best = best.min(time(calls));
    }
    best.as_secs_f64() / f64::from(calls)
}
