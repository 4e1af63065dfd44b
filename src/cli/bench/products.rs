//! `bench gemm`: row-major `C = A * B`, planning and packing included.

use super::inputs::{self, flat};
use super::{Bench, Case, Contender};
use convlane::kernels::geometry::{Axis, ConvShape};
use convlane::kernels::int8::Rounding;
use convlane::linalg::{self, Epilogue};
use convlane::ndarray::ArrayViewMut2;
use convlane::{Backend, Error, Result};
use std::hint::black_box;

/// The product of an M by K matrix and a K by N one
#[derive(clap::Args)]
pub(super) struct Args {
    /// The three sides, such as 256x256x256
    #[arg(value_name = "MxNxK", value_parser = inputs::sides::<3>)]
    shape: Option<[usize; 3]>,
    /// Multiply bytes, as a quantised dense layer does
    #[arg(long)]
    int8: bool,
}

impl Args {
    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        let cubes = (2..11).map(|power| [1 << power; 3]);
        let shapes = bench.sizes(self.shape, cubes, |cube, given| flops(*cube) < flops(*given))?;
        shapes.into_iter().try_for_each(|shape| {
            if self.int8 { compare_int8(bench, shape) } else { compare(bench, shape) }
        })
    }
}

fn flops(shape: [usize; 3]) -> f64 {
    2.0 * shape.iter().map(|&side| side as f64).product::<f64>()
}

fn compare_int8(
    bench: &mut Bench<'_>,
    sides @ [batch, out_channels, in_channels]: [usize; 3],
) -> Result<()> {
    let shape = ConvShape {
        batch,
        in_channels,
        out_channels,
        groups: 1,
        rows: Axis::UNIT,
        cols: Axis::UNIT,
    };
    shape.check()?;
    super::int8::product(
        bench,
        Case::new("int8 gemm", inputs::joined(&sides), flops(sides)),
        shape,
        Rounding::Once,
    )
}

fn compare(bench: &mut Bench<'_>, shape @ [m, n, k]: [usize; 3]) -> Result<()> {
    let outputs = inputs::elements(&[m, n])?;
    let (a, b) = (&inputs::random((m, k), 1)?, &inputs::random((k, n), 2)?);
    let case = Case::new("gemm", inputs::joined(&shape), flops(shape)).expecting(outputs, |at| {
        (0..k).map(|step| f64::from(a[[at / n, step]]) * f64::from(b[[step, at % n]])).sum()
    });
    let engines = bench.engines()?;
    let mut contenders = vec![Contender::autovec(
        #[inline(always)]
        |c| rows_of_b_in_turn(flat(a), flat(b), c, black_box([n, k])),
    )];
    for engine in &engines {
        let algorithm = if engine.backend() == Backend::Loops { "naive" } else { "tiled" };
        contenders.push(Contender::batched(engine, algorithm, move |calls, c| {
            let mut c = ArrayViewMut2::from_shape((m, n), c).map_err(Error::invalid)?;
            for _ in 0..calls {
                let (a, b, c) = (black_box(a), black_box(b), black_box(&mut c));
                linalg::gemm(engine, a.view(), b.view(), c.view_mut(), Epilogue::default())?;
            }
            Ok(())
        }));
    }
    bench.compare(case, contenders)
}

/// The order in which the innermost loop runs along rows of B and C.
#[inline(always)]
fn rows_of_b_in_turn(a: &[f32], b: &[f32], c: &mut [f32], [n, k]: [usize; 2]) {
    for (a, c) in a.chunks_exact(k).zip(c.chunks_exact_mut(n)) {
        c.fill(0.0);
        for (&a, b) in a.iter().zip(b.chunks_exact(n)) {
            for (c, &b) in c.iter_mut().zip(b) {
                *c += a * b;
            }
        }
    }
}
