//! Network layers on one shard, and the optimisers.

use crate::{backend, values};
use convlane::Activation;
use convlane::kernels::geometry::{Axis, ConvShape};
use convlane::kernels::layers::{self, Convolution, Loss, PoolKind, Pooling, Samples, Store, norm};
use convlane::kernels::optim::{Adam, Sgd};
use criterion::{Criterion, Throughput};

fn convolution(c: &mut Criterion) {
    let sizes = [
        ("lenet_first", 1, 6, 32, 5),
        ("lenet_second", 6, 16, 14, 5),
        ("winograd", 32, 32, 30, 3),
        ("dense", 400, 120, 1, 1),
    ];
    for (name, in_channels, out_channels, side, kernel) in sizes {
        let rows = Axis::new(side, kernel);
        let shape = ConvShape { batch: 1, in_channels, out_channels, groups: 1, rows, cols: rows };
        let plan = Convolution::new(backend(), shape).unwrap();
        let shape = plan.shape();
        let [x, w, dy] = [shape.input_len(), shape.weights_len(), shape.output_len()].map(values);
        let [mut dx, mut dw, mut y, mut scratch] =
            [x.len(), w.len(), dy.len(), plan.scratch_len()].map(values);
        let mut group = c.benchmark_group(format!("layer/{name}"));
        group.throughput(Throughput::Elements(2 * shape.multiply_adds()));
        group.bench_function("forward", |b| {
            b.iter(|| plan.forward(&x, &w, None, Activation::Relu, &mut y, &mut scratch))
        });
        group.bench_function("input_gradient", |b| {
            b.iter(|| plan.input_gradient(&dy, &w, &mut dx, &mut scratch))
        });
        group.bench_function("weight_gradient", |b| {
            b.iter(|| plan.weight_gradient(&x, &dy, &mut dw, Store::Overwrite, &mut scratch))
        });
    }
}

/// The kernels that make one or two passes over six planes of 28 by 28.
fn passes(c: &mut Criterion) {
    let (backend, sample) = (backend(), values(6 * 28 * 28));
    let lanes = backend.target().lanes;
    let (x, mut y) = (values(sample.len() * lanes), values(sample.len() * lanes));
    let mut group = c.benchmark_group("layer");
    group.throughput(Throughput::Elements(x.len() as u64));
    let mut bench =
        |name: &str, kernel: &mut dyn FnMut(&mut [f32]) -> convlane::kernels::Result<()>| {
            group.bench_function(name, |b| b.iter(|| kernel(&mut y).unwrap()));
        };

    let samples = vec![&sample[..]; lanes];
    bench("gather", &mut |y| layers::gather(backend, Samples::Floats(&samples), sample.len(), y));
    bench("scatter", &mut |y| layers::scatter(backend, &x, sample.len(), lanes, y, sample.len()));
    for activation in [Activation::Relu, Activation::Sigmoid, Activation::Tanh] {
        bench(activation.name(), &mut |y| activation.apply(backend, y));
    }
    bench("relu_gradient", &mut |y| Activation::Relu.backward(backend, &x, y));
    bench("dropout", &mut |y| layers::dropout(backend, 0.5, &[1; 16], y));
    for (name, kind) in [("max_pool", PoolKind::Max), ("avg_pool", PoolKind::Average)] {
        let axis = Axis { stride: 2, ..Axis::new(28, 2) };
        let (plan, mut choices) = (Pooling::new(backend, kind, 6, axis, axis).unwrap(), x.clone());
        bench(name, &mut |y| plan.forward(&x, y, &mut choices));
        bench(&format!("{name}_gradient"), &mut |y| plan.backward(&x, &choices, y));
    }
    let (channels, mut pairs) = ([norm::Channel::new(0.0, 1.0, 1e-5, 1.0, 0.0); 6], [[0.0; 2]; 6]);
    bench("norm_moments", &mut |_| norm::moments(backend, &x, lanes, &mut pairs));
    bench("normalise", &mut |y| norm::normalise(backend, &channels, Activation::Relu, &x, y));
    bench("norm_sums", &mut |y| {
        norm::gradient_sums(backend, &channels, Activation::Relu, &x, y, lanes, &mut pairs)
    });
    bench("norm_gradient", &mut |y| {
        norm::input_gradient(backend, &channels, Activation::Relu, &x, lanes, y)
    });
    bench("softmax", &mut |y| layers::softmax(backend, &x, y));
    for loss in [Loss::SquaredError, Loss::CrossEntropy, Loss::BinaryCrossEntropy] {
        bench(&format!("{loss:?}"), &mut |y| {
            loss.evaluate(backend, &x, &x, lanes, 1.0, y).map(drop)
        });
    }

    let [mut first, mut second] = [(); 2].map(|()| vec![0.0; x.len()]);
    let sgd = Sgd { rate: 0.01, momentum: 0.9, weight_decay: 0.01 };
    bench("sgd", &mut |y| sgd.step(backend, &x, &mut first, y));
    let adam = Adam {
        rate: 0.01,
        betas: [0.9, 0.999],
        epsilon: 1e-8,
        weight_decay: 0.01,
        decoupled: true,
    };
    bench("adam", &mut |y| adam.step(backend, 10, &x, [&mut first, &mut second], y));
}

pub fn benches(c: &mut Criterion) {
    convolution(c);
    passes(c);
}
