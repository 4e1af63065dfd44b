//! Row-major `C = A * B` in each library.

use crate::{best_seconds, values};
use faer::{Accum, MatMut, MatRef, Par};
use std::hint::black_box;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Library {
    Faer,
    Gemm,
    Matrixmultiply,
}

#[derive(clap::Args)]
pub struct Args {
    library: Library,
    m: usize,
    n: usize,
    k: usize,
}

impl Args {
    pub fn time(self) -> f64 {
        let Self { library, m, n, k } = self;
        let (a, b, mut c) = (values(m * k), values(k * n), values(m * n));
        let (a, b, c) = (&a[..], &b[..], &mut c[..]);
        let seconds = match library {
            Library::Faer => best_seconds(|| faer(black_box([m, n, k]), a, b, black_box(c))),
            Library::Gemm => best_seconds(|| gemm(black_box([m, n, k]), a, b, black_box(c))),
            Library::Matrixmultiply => {
                best_seconds(|| matrixmultiply(black_box([m, n, k]), a, b, black_box(c)))
            }
        };
        let last: f32 = (0..k).map(|step| a[(m - 1) * k + step] * b[step * n + n - 1]).sum();
        assert!((c[m * n - 1] - last).abs() <= 1e-5 * k as f32, "the product is wrong");
        seconds
    }
}

/// faer is column-major, so it gets the transposed product of the same memory.
fn faer([m, n, k]: [usize; 3], a: &[f32], b: &[f32], c: &mut [f32]) {
    let a = MatRef::from_column_major_slice(a, k, m);
    let b = MatRef::from_column_major_slice(b, n, k);
    let c = MatMut::from_column_major_slice_mut(c, n, m);
    faer::linalg::matmul::matmul(c, Accum::Replace, b, a, 1.0, Par::Seq);
}

fn gemm([m, n, k]: [usize; 3], a: &[f32], b: &[f32], c: &mut [f32]) {
    let (a, b, c, serial) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), gemm::Parallelism::None);
    let (wide, deep) = (n as isize, k as isize);
    // SAFETY: the slices hold the three row-major matrices.
    unsafe {
        gemm::gemm(
            m, n, k, c, 1, wide, false, a, 1, deep, b, 1, wide, 0.0, 1.0, false, false, false,
            serial,
        );
    }
}

fn matrixmultiply([m, n, k]: [usize; 3], a: &[f32], b: &[f32], c: &mut [f32]) {
    let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
    let (wide, deep) = (n as isize, k as isize);
    // SAFETY: the slices hold the three row-major matrices.
    unsafe { matrixmultiply::sgemm(m, k, n, 1.0, a, deep, 1, b, wide, 1, 0.0, c, wide, 1) }
}
