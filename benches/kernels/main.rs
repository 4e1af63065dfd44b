//! Criterion benches of each kernel, on one thread and the backend in `CONVLANE_BACKEND`.

mod conv;
mod int8;
mod layers;
mod linalg;
mod signal;

use convlane::Backend;
use criterion::{Criterion, criterion_group, criterion_main};
use std::time::Duration;

/// The backend to time.
fn backend() -> Backend {
    let name = std::env::var("CONVLANE_BACKEND").unwrap_or_else(|_| "auto".into());
    name.parse().and_then(Backend::require).expect("CONVLANE_BACKEND")
}

/// Values spread over -1..1.
fn values(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index % 4099) as f32 * 1.236_068 % 2.0 - 1.0).collect()
}

criterion_group! {
    name = kernels;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20);
    targets =
        linalg::benches,
        layers::benches,
        conv::benches,
        signal::benches,
        int8::benches,
}
criterion_main!(kernels);
