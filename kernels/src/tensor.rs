//! The operators of a graph that need no plan: copies, conversions, and the `f32` ones without
//! weights. Tensors are NHWC.

use crate::geometry::Axis;
use crate::int8::Quantization;
use crate::layers::PoolKind;
use crate::{Backend, Error, Result, size};

/// An axis of a copy: its length, and its stride in the source and in the target.
pub type Dim = [usize; 3];

/// The most axes of a copy.
pub const MAX_DIMS: usize = 8;

/// A strided copy, which is all that transposing, broadcasting, padding and joining need.
pub fn copy<T: Copy>(dims: &[Dim], source: &[T], target: &mut [T]) -> Result<()> {
    if dims.len() > MAX_DIMS {
        return Err(Error::TooLarge {
            what: "the number of axes",
            value: dims.len(),
            limit: MAX_DIMS,
        });
    }
    let mut reach = [1usize; 2];
    for &[len, from, to] in dims {
        size::positive("an axis's length", len)?;
        reach[0] = reach[0].saturating_add((len - 1).saturating_mul(from));
        reach[1] = reach[1].saturating_add((len - 1).saturating_mul(to));
    }
    copy_within(
        dims,
        size::take("the source", source, reach[0])?,
        size::take_mut("the target", target, reach[1])?,
    );
    Ok(())
}

fn copy_within<T: Copy>(dims: &[Dim], source: &[T], target: &mut [T]) {
    match *dims {
        [] => target[0] = source[0],
        [[len, 1, 1]] => target[..len].copy_from_slice(&source[..len]),
        [[len, from, to]] => (0..len).for_each(|at| target[at * to] = source[at * from]),
        [[len, from, to], ref inner @ ..] => {
            (0..len)
                .for_each(|at| copy_within(inner, &source[at * from..], &mut target[at * to..]));
        }
    }
}

/// Rounds numbers to bytes, and flips the bits of `flip` in each: the highest one makes them `u8`.
pub fn quantize(
    backend: Backend,
    scale: Quantization,
    flip: i8,
    input: &[f32],
    output: &mut [i8],
) -> Result<()> {
    size::same("the output's length", input.len(), output.len())?;
    dispatch!(backend, _simd => for (byte, &value) in output.iter_mut().zip(input) {
        *byte = scale.quantize(value) ^ flip;
    })
}

/// The inverse of [`quantize`].
pub fn dequantize(scale: Quantization, flip: i8, input: &[i8], output: &mut [f32]) -> Result<()> {
    size::same("the output's length", input.len(), output.len())?;
    output.iter_mut().zip(input).for_each(|(value, byte)| *value = scale.dequantize(byte ^ flip));
    Ok(())
}

/// The sum of two tensors of one length.
pub fn add(a: &[f32], b: &[f32], output: &mut [f32]) -> Result<()> {
    combine(a, b, output, |a, b| a + b)
}

/// The product of two tensors of one length.
pub fn mul(a: &[f32], b: &[f32], output: &mut [f32]) -> Result<()> {
    combine(a, b, output, |a, b| a * b)
}

fn combine(a: &[f32], b: &[f32], output: &mut [f32], of: impl Fn(f32, f32) -> f32) -> Result<()> {
    size::same("the second operand's length", a.len(), b.len())?;
    size::same("the output's length", a.len(), output.len())?;
    output.iter_mut().zip(a.iter().zip(b)).for_each(|(result, (&a, &b))| *result = of(a, b));
    Ok(())
}

/// The softmax of `beta` times each row of `width` values.
pub fn softmax(width: usize, beta: f32, input: &[f32], output: &mut [f32]) -> Result<()> {
    size::whole_rows(width, input.len(), output.len())?;
    for (shares, row) in output.chunks_mut(width).zip(input.chunks(width)) {
        let top = row.iter().fold(f32::NEG_INFINITY, |top, &x| top.max(beta * x));
        shares.iter_mut().zip(row).for_each(|(share, x)| *share = libm::expf(beta * x - top));
        let sum: f32 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= sum);
    }
    Ok(())
}

/// The mean along the middle axis of `[outer, count, inner]`.
pub fn mean(
    sides @ [outer, count, inner]: [usize; 3],
    input: &[f32],
    output: &mut [f32],
) -> Result<()> {
    size::positive("the number of elements", size::product(&sides)?)?;
    let input = size::take("the input", input, outer * count * inner)?;
    let output = size::take_mut("the output", output, outer * inner)?;
    for (means, terms) in output.chunks_mut(inner).zip(input.chunks(count * inner)) {
        reduce(PoolKind::Average, terms.chunks(inner), means);
    }
    Ok(())
}

/// The largest or the mean of each window of `[batch, rows, columns, channels]`. Padding does not
/// count, and a NaN wins.
pub fn pool(
    kind: PoolKind,
    [batch, channels]: [usize; 2],
    [rows, cols]: [Axis; 2],
    input: &[f32],
    output: &mut [f32],
) -> Result<()> {
    let (height, width) = (rows.checked_output()?, cols.checked_output()?);
    let input =
        size::take("the input", input, size::product(&[batch, rows.input, cols.input, channels])?)?;
    let output =
        size::take_mut("the output", output, size::product(&[batch, height, width, channels])?)?;
    for (at, pixel) in output.chunks_mut(channels.max(1)).enumerate() {
        let (image, row, col) = (at / width / height, at / width % height, at % width);
        let taps = rows.taps_inside(row).filter_map(|tap| rows.source(row, tap)).flat_map(|y| {
            let line = (image * rows.input + y) * cols.input;
            let xs = cols.taps_inside(col).filter_map(move |tap| cols.source(col, tap));
            xs.map(move |x| &input[(line + x) * channels..][..channels])
        });
        reduce(kind, taps, pixel);
    }
    Ok(())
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
