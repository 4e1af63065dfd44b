//! Toeplitz products and solves, FIR filters, the DFT and image filters.

use crate::{backend, values};
use convlane::kernels::fft::RootsOfUnity;
use convlane::kernels::fir::{self, Algorithm, Mode};
use convlane::kernels::{Serial, filter, toeplitz};
use criterion::Criterion;
use std::hint::black_box;

pub fn benches(criterion: &mut Criterion) {
    matrices(criterion);
    signals(criterion);
    images(criterion);
}

fn matrices(criterion: &mut Criterion) {
    for n in [64, 1024, 5000, 65536] {
        let plan =
            toeplitz::Plan::new(backend(), toeplitz::Structure::Toeplitz, [n, n], Algorithm::Auto)
                .unwrap();
        let [x, mut y, mut packed, mut scratch] =
            [n, n, plan.packed_len(), plan.scratch_len(1)].map(values);
        plan.pack(&x, &x, &mut packed).unwrap();
        criterion.bench_function(&format!("toeplitz/product/{n}"), |bencher| {
            bencher
                .iter(|| plan.run(&packed, black_box(&x), &mut y, &mut scratch, &Serial).unwrap());
        });
    }
    let [b, mut x] = [512; 2].map(values);
    let mut scratch = vec![0.0; toeplitz::solve_scratch_len(b.len(), 1).unwrap()];
    for (method, diagonal) in [("levinson", 3.0), ("pivoted", 0.0)] {
        let mut column = vec![0.0; b.len()];
        (column[0], column[1]) = (diagonal, 1.0);
        criterion.bench_function(&format!("toeplitz/{method}/{}", b.len()), |bencher| {
            bencher.iter(|| {
                toeplitz::solve(backend(), [&column; 2], 1, &b, &mut x, &mut scratch).unwrap()
            });
        });
    }
}

fn signals(criterion: &mut Criterion) {
    const SAMPLES: usize = 1 << 16;
    let [x, mut y] = [SAMPLES; 2].map(values);
    for taps in [7, 63, 511, 4095] {
        let shape = fir::Shape::new(taps, SAMPLES, Mode::Causal).unwrap();
        let plan = fir::Plan::new(backend(), shape, Algorithm::Auto).unwrap();
        let [mut packed, mut scratch] = [plan.packed_len(), plan.scratch_len(1)].map(values);
        plan.pack(&x, &mut packed).unwrap();
        criterion.bench_function(&format!("fir/whole/{taps}"), |bencher| {
            bencher
                .iter(|| plan.run(&packed, black_box(&x), &mut y, &mut scratch, &Serial).unwrap());
        });

        let stream = fir::Stream::new(backend(), taps, 256, Algorithm::Auto).unwrap();
        let lengths = [stream.block_plan().packed_len(), stream.state_len(), stream.scratch_len()];
        let [mut packed, mut state, mut scratch] = lengths.map(values);
        stream.block_plan().pack(&x, &mut packed).unwrap();
        criterion.bench_function(&format!("fir/block of 256/{taps}"), |bencher| {
            bencher.iter(|| {
                stream.process(&packed, &mut state, &x[..256], &mut y, &mut scratch).unwrap()
            });
        });
    }
    let plan = RootsOfUnity::new(backend(), 1000).unwrap();
    let [mut packed, mut scratch] = [plan.packed_len(), plan.scratch_len()].map(values);
    plan.pack(&mut packed, &mut scratch).unwrap();
    criterion.bench_function("fft/evaluate and interpolate/1000", |bencher| {
        bencher.iter(|| {
            y[..2000].copy_from_slice(&x[..2000]);
            plan.evaluate(&packed, y.as_chunks_mut().0, &mut scratch).unwrap();
            plan.interpolate(&packed, y.as_chunks_mut().0, &mut scratch).unwrap();
        });
    });
}

fn images(criterion: &mut Criterion) {
    let [input, mut output] = [256 * 256; 2].map(values);
    for (name, side, separable) in
        [("whole", 3, false), ("whole", 9, false), ("separable", 9, true)]
    {
        let (image, kernel, border) = ([256; 2], [side; 2], filter::Border::Reflect);
        let plan = filter::Plan::new(
            backend(),
            filter::Shape { planes: 1, image, kernel, separable, border },
        )
        .unwrap();
        let [weights, mut scratch] = [plan.kernel_len(), plan.scratch_len(1)].map(values);
        criterion.bench_function(&format!("filter/{name}/{side}x{side}"), |bencher| {
            bencher.iter(|| {
                plan.run(&weights, black_box(&input), &mut output, &mut scratch, &Serial).unwrap()
            });
        });
    }
}
