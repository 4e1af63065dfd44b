//! Convolution: a layer for each kernel, by each algorithm that suits it, and the gradients.

use crate::{backend, values};
use convlane::kernels::Serial;
use convlane::kernels::conv::Algorithm::{self, *};
use convlane::kernels::conv::Layout::{self, *};
use convlane::kernels::conv::{Conv, InputGradient, Options, WeightGradient};
use convlane::kernels::geometry::{Axis, ConvShape};
use criterion::{Criterion, Throughput};
use std::hint::black_box;

/// Input channels, output channels, groups, side, kernel and stride.
type Layer = [usize; 6];

const LAYERS: [(&str, Layer, Layout, &[Algorithm]); 8] = [
    ("pointwise", [128, 64, 1, 28, 1, 1], Nchw, &[Direct, Im2col]),
    ("few channels", [1, 6, 1, 112, 5, 1], Nchw, &[Direct, Im2col, Toeplitz]),
    ("wide", [64, 64, 1, 28, 3, 1], Nchw, &[Direct, Im2col, Winograd2, Winograd4]),
    ("wide nhwc", [64, 64, 1, 28, 3, 1], Nhwc, &[Direct, Winograd4]),
    ("strided", [32, 64, 1, 56, 3, 2], Nchw, &[Direct, Im2col]),
    ("depthwise", [48, 48, 48, 56, 3, 1], Nchw, &[Direct]),
    ("depthwise nhwc", [48, 48, 48, 56, 3, 1], Nhwc, &[Direct]),
    ("large kernel", [1, 1, 1, 256, 21, 1], Nchw, &[Direct, Fft]),
];

pub fn benches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("conv");
    for (name, [in_channels, out_channels, groups, side, kernel, stride], layout, algorithms) in
        LAYERS
    {
        let axis = Axis { stride, padding: [kernel / 2; 2], ..Axis::new(side, kernel) };
        let shape =
            ConvShape { batch: 1, in_channels, out_channels, groups, rows: axis, cols: axis };
        let [input, weights, upstream] =
            [shape.input_len(), shape.weights_len(), shape.output_len()].map(values);
        group.throughput(Throughput::Elements(2 * shape.multiply_adds()));
        macro_rules! time {
            ($pass:expr, $plan:expr, $source:expr, $len:expr) => {
                let plan = $plan.unwrap();
                let [mut packed, mut result, mut scratch] =
                    [plan.packed_len(), $len, plan.scratch_len(1)].map(values);
                plan.pack(&weights, &mut packed).unwrap();
                group.bench_function(format!("{name}/{}", $pass), |bencher| {
                    bencher.iter(|| {
                        plan.run(
                            $source,
                            &packed,
                            None,
                            black_box(&mut result),
                            &mut scratch,
                            &Serial,
                        )
                    });
                });
            };
        }
        let options = Options { layout, ..Options::default() };
        for &algorithm in algorithms {
            time!(
                algorithm,
                Conv::new(backend(), shape, Options { algorithm, ..options }),
                &input,
                upstream.len()
            );
        }
        time!(
            "input gradient",
            InputGradient::new(backend(), shape, options),
            &upstream,
            input.len()
        );
        let plan = WeightGradient::new(backend(), shape, options).unwrap();
        let [mut gradient, mut scratch] = [weights.len(), plan.scratch_len(1)].map(values);
        group.bench_function(format!("{name}/weight gradient"), |bencher| {
            bencher.iter(|| {
                plan.run(&input, &upstream, black_box(&mut gradient), &mut scratch, &Serial)
            });
        });
    }
}
