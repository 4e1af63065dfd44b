//! Matrix products, one for each route through them, and the operations on vectors.

use crate::{backend, values};
use convlane::Activation;
use convlane::kernels::gemm::{Bias, Epilogue, Gemm, Matrix, MatrixMut, Operand};
use convlane::kernels::{Serial, vector};
use criterion::{Criterion, Throughput};
use std::hint::black_box;

pub fn benches(criterion: &mut Criterion) {
    products(criterion);
    vectors(criterion);
}

fn products(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("gemm");
    for [m, n, k] in [[8; 3], [64; 3], [512; 3], [64, 120, 400], [1, 1000, 512], [1000, 1, 512]] {
        let plan = Gemm::new(backend(), m, n, k).unwrap();
        let [a, b, mut c, bias, mut packed, mut scratch] =
            [m * k, k * n, m * n, n, plan.packed_b_len(), plan.scratch_len(1)].map(values);
        let a = Matrix::new(&a, m, k).unwrap().into();
        let (plain, turned) = (Matrix::new(&b, k, n).unwrap(), Matrix::new(&b, n, k).unwrap());
        group.throughput(Throughput::Elements((2 * m * n * k) as u64));
        plan.pack_b(plain, &mut packed).unwrap();
        let bare = Epilogue::default();
        let layer = Epilogue { bias: Bias::PerColumn(&bias), activation: Activation::Relu, ..bare };
        for (name, b, epilogue) in [
            ("plain", plain.into(), bare),
            ("transposed", turned.transposed().into(), bare),
            ("packed layer", Operand::Packed(&packed), layer),
        ] {
            group.bench_function(format!("{name}/{m}x{n}x{k}"), |bencher| {
                bencher.iter(|| {
                    let c = MatrixMut::new(black_box(&mut c), m, n)?;
                    plan.run(a, b, c, epilogue, &mut scratch, &Serial)
                });
            });
        }
    }
}

fn vectors(criterion: &mut Criterion) {
    const SIDE: usize = 64;
    let (backend, x, mut y) = (backend(), &values(SIDE * SIDE), values(SIDE * SIDE));
    let mut group = criterion.benchmark_group("vector");
    group.throughput(Throughput::Elements(x.len() as u64));
    group.bench_function("dot", |b| b.iter(|| vector::dot(backend, black_box(x), &y)));
    group.bench_function("norm_l1", |b| b.iter(|| vector::norm_l1(backend, black_box(x))));
    group.bench_function("norm_l2", |b| b.iter(|| vector::norm_l2(backend, black_box(x))));
    group.bench_function("norm_max", |b| b.iter(|| vector::norm_max(backend, black_box(x))));
    group.bench_function("argmax", |b| b.iter(|| vector::argmax(backend, black_box(x))));
    group.bench_function("axpy", |b| b.iter(|| vector::axpy(backend, 0.5, x, black_box(&mut y))));
    group.bench_function("add_to_rows", |b| {
        b.iter(|| vector::add_to_rows(backend, &x[..SIDE], black_box(&mut y), SIDE));
    });
    group.bench_function("add_to_columns", |b| {
        b.iter(|| vector::add_to_columns(backend, &x[..SIDE], black_box(&mut y), SIDE));
    });
}
