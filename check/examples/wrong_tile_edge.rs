//! Finds a fault at the edge of a tile, and prints the smallest case as a test.

use convlane_check::harness::{Gemm, GemmCall, Harness};
use std::process::ExitCode;

const TILE: usize = 8;

/// Works along each row of C in tiles of eight columns.
fn tiled(GemmCall { shape: Gemm { m, n, k, .. }, a, b, c, .. }: GemmCall) {
    for row in 0..m {
        for first in (0..n).step_by(TILE) {
            // The fault: after a whole tile, a last tile of one column is dropped.
            let width = if first > 0 && n - first == 1 { 0 } else { TILE.min(n - first) };
            let mut sums = [0.0; TILE];
            for step in 0..k {
                for col in 0..width {
                    sums[col] += a[row * k + step] * b[step * n + first + col];
                }
            }
            c[row * n + first..][..width].copy_from_slice(&sums[..width]);
        }
    }
}

fn main() -> ExitCode {
    match Harness::<Gemm>::default().run(tiled) {
        Err(failure) => {
            println!("{failure}");
            ExitCode::SUCCESS
        }
        Ok(cases) => {
            eprintln!("{cases} cases missed the fault");
            ExitCode::FAILURE
        }
    }
}
