//! The `f32` operators that have no weights, on NHWC tensors.

use convlane_kernels::geometry::Axis;
use convlane_kernels::layers::PoolKind;

#[derive(Debug)]
pub(super) enum Kernel {
    Pool {
        kind: PoolKind,
        channels: usize,
        axes: [Axis; 2],
    },
    Add,
    Mul,
    /// Along the middle of `[outer, count, inner]`.
    Mean {
        count: usize,
        inner: usize,
    },
    Softmax {
        width: usize,
        beta: f32,
    },
    Identity,
}

impl Kernel {
    pub fn run(&self, [a, b]: [&[f32]; 2], output: &mut [f32]) {
        let pairs = a.iter().zip(b);
        match *self {
            Self::Pool { kind, channels, axes } => pool(kind, channels, axes, a, output),
            Self::Add => output.iter_mut().zip(pairs).for_each(|(sum, (a, b))| *sum = a + b),
            Self::Mul => output.iter_mut().zip(pairs).for_each(|(sum, (a, b))| *sum = a * b),
            Self::Mean { count, inner } => {
                for (means, terms) in output.chunks_mut(inner).zip(a.chunks(count * inner)) {
                    reduce(PoolKind::Average, terms.chunks(inner), means);
                }
            }
            Self::Softmax { width, beta } => {
                for (shares, row) in output.chunks_mut(width).zip(a.chunks(width)) {
                    let top = row.iter().fold(f32::NEG_INFINITY, |top, &x| top.max(beta * x));
                    shares
                        .iter_mut()
                        .zip(row)
                        .for_each(|(share, x)| *share = (beta * x - top).exp());
                    let sum: f32 = shares.iter().sum();
                    shares.iter_mut().for_each(|share| *share /= sum);
                }
            }
            Self::Identity => output.copy_from_slice(a),
        }
    }
}

/// The largest or the mean of some rows. A NaN wins.
fn reduce<'a>(kind: PoolKind, rows: impl Iterator<Item = &'a [f32]>, output: &mut [f32]) {
    output.fill(if kind == PoolKind::Max { f32::NEG_INFINITY } else { 0.0 });
    let mut count = 0;
    for row in rows {
        let pairs = output.iter_mut().zip(row);
        match kind {
            PoolKind::Max => {
                pairs.for_each(|(top, &x)| *top = if x > *top || x.is_nan() { x } else { *top })
            }
            PoolKind::Average => pairs.for_each(|(sum, x)| *sum += x),
        }
        count += 1;
    }
    if kind == PoolKind::Average {
        output.iter_mut().for_each(|sum| *sum /= count.max(1) as f32);
    }
}

fn pool(
    kind: PoolKind,
    channels: usize,
    [rows, cols]: [Axis; 2],
    input: &[f32],
    output: &mut [f32],
) {
    let (height, width) = (rows.output(), cols.output());
    for (at, pixel) in output.chunks_mut(channels).enumerate() {
        let (image, row, col) = (at / width / height, at / width % height, at % width);
        let taps = rows.taps_inside(row).filter_map(|tap| rows.source(row, tap)).flat_map(|y| {
            let line = (image * rows.input + y) * cols.input;
            let xs = cols.taps_inside(col).filter_map(move |tap| cols.source(col, tap));
            xs.map(move |x| &input[(line + x) * channels..][..channels])
        });
        reduce(kind, taps, pixel);
    }
}
