//! Operations on contiguous vectors: sums, norms, `y += alpha * x`, broadcasts and argmax.
//!
//! A long sum is cut into blocks. Each block is summed in `f32` vectors and the blocks in `f64`,
//! so the rounding error does not grow with the length.

use crate::reference::linalg as loops;
use crate::simd::{Simd, Vector};
use crate::workers::LINE;
use crate::{Backend, Result, size};

/// The elements of a block.
const BLOCK: usize = 4096;
/// Independent accumulators, which hide the latency of an addition.
const CHAINS: usize = 4;

/// The sum of `x[i] * y[i]`.
pub fn dot(backend: Backend, x: &[f32], y: &[f32]) -> Result<f32> {
    size::same("the length of y", x.len(), y.len())?;
    let total = sum_blocks(backend, x, |start, x| {
        let y = &y[start..][..x.len()];
        dispatch!(
            backend,
            simd => sum(simd, [x, y], #[inline(always)] |sum, [x, y]| x.mul_add(y, sum)),
            loops => loops::dot(x, y),
        )
        .map(f64::from)
    });
    Ok(total? as f32)
}

/// The sum of the magnitudes.
pub fn norm_l1(backend: Backend, x: &[f32]) -> Result<f32> {
    let total = sum_blocks(backend, x, |_, x| {
        dispatch!(
            backend,
            simd => sum(simd, [x], #[inline(always)] |sum, [x]| sum + x.abs()),
            loops => loops::norm_l1(x),
        )
        .map(f64::from)
    });
    Ok(total? as f32)
}

/// The root of the sum of the squares. It overflows or underflows only if the result does.
pub fn norm_l2(backend: Backend, x: &[f32]) -> Result<f32> {
    // Powers of two that bring the squares of a whole block into range.
    const SHRINK: f32 = 1.0 / (1u128 << 76) as f32;
    const GROW: f32 = (1u128 << 100) as f32;
    let total = sum_blocks(backend, x, |_, x| {
        let squares = dispatch!(
            backend,
            simd => sum(simd, [x], #[inline(always)] |sum, [x]| x.mul_add(x, sum)),
            loops => loops::dot(x, x),
        )?;
        match squares {
            f32::INFINITY => scaled_squares(backend, x, SHRINK),
            _ if squares < 1.0 / GROW => scaled_squares(backend, x, GROW),
            _ => Ok(f64::from(squares)),
        }
    });
    Ok(libm::sqrt(total?) as f32)
}

fn scaled_squares(backend: Backend, x: &[f32], scale: f32) -> Result<f64> {
    let squares = dispatch!(backend, simd => sum(simd, [x], #[inline(always)] |sum, [x]| {
        let scaled = x * simd.splat(scale);
        scaled.mul_add(scaled, sum)
    }))?;
    Ok(f64::from(squares) / (f64::from(scale) * f64::from(scale)))
}

/// The largest magnitude: NaN if there is one, and 0 for an empty vector.
pub fn norm_max(backend: Backend, x: &[f32]) -> Result<f32> {
    dispatch!(
        backend,
        simd => largest(simd, x, #[inline(always)] |x| x.abs()),
        loops => loops::norm_max(x),
    )
}

/// The index of the first NaN, or else of the first of the largest values, as in NumPy.
pub fn argmax(backend: Backend, x: &[f32]) -> Result<Option<usize>> {
    dispatch!(backend, simd => position_of_largest(simd, x), loops => loops::argmax(x))
}

/// Adds `alpha * x` to `y`. As in BLAS, `x` is not read when `alpha` is 0.
pub fn axpy(backend: Backend, alpha: f32, x: &[f32], y: &mut [f32]) -> Result<()> {
    size::same("the length of y", x.len(), y.len())?;
    let y = if alpha == 0.0 { &mut [] } else { y };
    dispatch!(
        backend,
        simd => {
            // Stores that straddle cache lines cost double, so a long run starts on a boundary.
            let head = if y.len() < 256 { 0 } else { y.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE };
            let (y_head, y_rest) = y.split_at_mut(head);
            for (y, x) in [(y_head, x), (y_rest, &x[head..])] {
                simd.update(y, [x], #[inline(always)] |y, [x]| x.mul_add(simd.splat(alpha), y));
            }
        },
        loops => loops::axpy(alpha, x, y),
    )
}

/// Adds `row` to each of the `rows` rows of the row-major `matrix`.
pub fn add_to_rows(backend: Backend, row: &[f32], matrix: &mut [f32], rows: usize) -> Result<()> {
    let matrix = size::take_mut("the matrix", matrix, size::product(&[rows, row.len()])?)?;
    dispatch!(backend, simd => for target in matrix.chunks_exact_mut(row.len().max(1)) {
        simd.update(target, [row], #[inline(always)] |x, [addend]| x + addend);
    })
}

/// Adds `column` to each of the `cols` columns of the row-major `matrix`.
pub fn add_to_columns(
    backend: Backend,
    column: &[f32],
    matrix: &mut [f32],
    cols: usize,
) -> Result<()> {
    let matrix = size::take_mut("the matrix", matrix, size::product(&[column.len(), cols])?)?;
    dispatch!(backend, simd => for (target, &addend) in matrix.chunks_exact_mut(cols.max(1)).zip(column) {
        simd.update(target, [], #[inline(always)] |x, []| x + simd.splat(addend));
    })
}

/// The sum of `term(start, block)` over the blocks of `x`.
#[inline(always)]
fn sum_blocks(
    backend: Backend,
    x: &[f32],
    term: impl Fn(usize, &[f32]) -> Result<f64>,
) -> Result<f64> {
    backend.require()?;
    x.chunks(BLOCK).enumerate().map(|(index, block)| term(index * BLOCK, block)).sum()
}

/// The sum of the lanes that `step` accumulates.
#[inline(always)]
fn sum<S: Simd, const N: usize>(
    simd: S,
    sources: [&[f32]; N],
    step: impl Fn(S::Vector, [S::Vector; N]) -> S::Vector,
) -> f32 {
    let [a, b, c, d] = fold(simd, sources, simd.zero(), step);
    ((a + b) + (c + d)).sum()
}

/// Feeds the vectors of equally long sources to [`CHAINS`] accumulators in turn. The lanes past
/// the end are 0.
#[inline(always)]
fn fold<S: Simd, const N: usize>(
    simd: S,
    mut sources: [&[f32]; N],
    start: S::Vector,
    step: impl Fn(S::Vector, [S::Vector; N]) -> S::Vector,
) -> [S::Vector; CHAINS] {
    let (len, stride) = (sources[0].len(), CHAINS * S::LANES);
    for source in &mut sources {
        *source = &source[..len];
    }
    let (mut chains, mut operands) = ([start; CHAINS], [start; N]);
    for round in 0..len / stride {
        for chain in 0..CHAINS {
            for i in 0..N {
                let at = round * stride + chain * S::LANES;
                // SAFETY: every source holds `len` values, and the round ends within them.
                operands[i] = unsafe { simd.load(sources[i].as_ptr().add(at)) };
            }
            chains[chain] = step(chains[chain], operands);
        }
    }
    for at in (len - len % stride..len).step_by(S::LANES) {
        for i in 0..N {
            operands[i] = simd.read(&sources[i][at..]);
        }
        chains[0] = step(chains[0], operands);
    }
    chains
}

/// The largest of `key(x)` over whole vectors padded with 0, or NaN if there is one.
#[inline(always)]
fn largest<S: Simd>(simd: S, x: &[f32], key: impl Fn(S::Vector) -> S::Vector) -> f32 {
    let start = key(simd.read(x));
    let [a, b, c, d] = fold(
        simd,
        [x],
        start,
        #[inline(always)]
        |most, [x]| larger(most, key(x)),
    );
    let mut most = larger(larger(a, b), larger(c, d));
    for _ in 0..S::LANES.ilog2() {
        let (even, odd) = most.unzip(most);
        most = larger(even, odd);
    }
    most.to_array()[0]
}

/// The larger value in each lane, or NaN if either is.
#[inline(always)]
fn larger<V: Vector>(most: V, new: V) -> V {
    V::select(new.is_nan(), new, new.max(most))
}

/// Finds the best block by its maximum alone, and then searches only that one.
#[inline(always)]
fn position_of_largest<S: Simd>(simd: S, x: &[f32]) -> Option<usize> {
    const SEARCHED: usize = 1024;
    let whole = x.len() - x.len() % S::LANES;
    let (mut start, mut most) = (0, *x.first()?);
    for (index, block) in x[..whole].chunks(SEARCHED).enumerate() {
        let new = largest(
            simd,
            block,
            #[inline(always)]
            |x| x,
        );
        if loops::beats(new, most) {
            (start, most) = (index * SEARCHED, new);
        }
    }
    for (at, &new) in (whole..).zip(&x[whole..]) {
        if loops::beats(new, most) {
            (start, most) = (at, new);
        }
    }
    while start < whole {
        let values = simd.read(&x[start..]);
        if S::Vector::any(S::Vector::either(values.eq(simd.splat(most)), values.is_nan())) {
            break;
        }
        start += S::LANES;
    }
    (start..x.len()).find(|&at| x[at] == most || x[at].is_nan())
}
