//! The quantised kernels.

use crate::{backend, values};
use convlane::kernels::Serial;
use convlane::kernels::geometry::{Axis, ConvShape};
use convlane::kernels::int8::*;
use convlane::kernels::layers::PoolKind;
use criterion::{Criterion, Throughput};

const RANGE: [i8; 2] = [i8::MIN, i8::MAX];

fn bytes(len: usize) -> Vec<i8> {
    values(len).iter().map(|value| (127.0 * value) as i8).collect()
}

pub fn benches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("int8");
    for (name, [side, kernel, channels, groups]) in [
        ("conv", [16, 3, 32, 1]),
        ("pointwise", [16, 1, 64, 1]),
        ("depthwise", [16, 3, 64, 64]),
        ("dense", [1, 1, 512, 1]),
    ] {
        let [rows, cols] = [Axis { padding: [kernel / 2; 2], ..Axis::new(side, kernel) }; 2];
        let shape = ConvShape {
            batch: 1,
            in_channels: channels,
            out_channels: channels,
            groups,
            rows,
            cols,
        };
        let plan =
            Conv::new(backend(), shape, Rounding::Twice, Output { zero_point: 0, range: RANGE })
                .unwrap();
        let [input, weights, mut output] =
            [shape.input_len(), shape.weights_len(), shape.output_len()].map(bytes);
        let (mut packed, mut scratch) = (vec![0; plan.packed_len()], values(plan.scratch_len(1)));
        let multipliers = &vec![Multiplier::of(0.001).unwrap(); channels];
        plan.pack(
            Weights { values: &weights, bias: None, multipliers, input_zero_point: 3 },
            &mut packed,
        )
        .unwrap();
        group.throughput(Throughput::Elements(2 * shape.multiply_adds()));
        group.bench_function(name, |b| {
            b.iter(|| plan.run(&input, &packed, &mut output, &mut scratch, &Serial))
        });
    }

    let (backend, [x, mut y]) = (backend(), [1 << 14; 2].map(bytes));
    let [fine, coarse] = [0.03, 0.1].map(|scale| Quantization { scale, zero_point: 3 });
    let add = Add::new([fine, coarse], coarse, RANGE).unwrap();
    let mul = Mul::new([fine, coarse], coarse, RANGE).unwrap();
    let pool =
        Pool::new(PoolKind::Max, [1, 64], [Axis { stride: 2, ..Axis::new(16, 2) }; 2], RANGE)
            .unwrap();
    let mean = Mean::new([1, 256, 64], coarse, fine).unwrap();
    let (softmax, table) = (Softmax::new(0.1, 1.0).unwrap(), Table::new(i8::saturating_abs));
    group.throughput(Throughput::Elements(x.len() as u64));
    group.bench_function("add", |b| b.iter(|| add.run(backend, &x, &x, &mut y)));
    group.bench_function("mul", |b| b.iter(|| mul.run(backend, &x, &x, &mut y)));
    group.bench_function("max pool", |b| b.iter(|| pool.run(backend, &x, &mut y)));
    group.bench_function("mean", |b| b.iter(|| mean.run(backend, &x, &mut y)));
    group.bench_function("softmax", |b| b.iter(|| softmax.run(16, &x, &mut y)));
    group.bench_function("table", |b| b.iter(|| table.run(&x, &mut y)));
}
