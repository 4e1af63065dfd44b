//! Elimination with partial pivoting in O(n^2) time and O(n) memory (after Gohberg, Kailath and
//! Olshevsky).
//!
//! Swapping rows destroys a Toeplitz matrix, but not its Fourier transform `C = F T W`, where
//! `F[k][i] = a_k^i` and `W[j][l] = b_l^-j` for the `n`-th roots `a` of 1 and `b` of -1:
//!
//! ```text
//! C[k][l] = (g_k . h_l) / (a_k - b_l)        with g and h pairs of complex numbers
//! ```
//!
//! Gauss-Jordan steps keep that form, so they only update the pairs. A row that has been the pivot
//! of column `k` goes on with the node `b_k`.

use super::levinson::Diagonals;
use crate::fft::Complex;

type C = Complex<f64>;

/// `f64` values of work for each row of the matrix, with `sides` right-hand sides.
pub(super) const fn work_per_row(sides: usize) -> usize {
    2 * (2 + 3 + 3 + 1 + sides)
}

/// A row or column of the transformed matrix: its pair and its node.
type Line = [C; 3];

#[inline(always)]
fn entry(row: &Line, column: &Line) -> C {
    (row[0] * column[0] + row[1] * column[1]) * (row[2] - column[2]).recip()
}

/// `sum_j term(j) * roots[start + j * step]` over `size` terms, with the index wrapping round.
#[inline(always)]
fn transform(roots: &[C], [start, step]: [usize; 2], term: impl Fn(usize) -> C) -> C {
    let (mut sum, mut at) = (C::default(), start);
    for j in 0..roots.len() / 2 {
        sum = sum + term(j) * roots[at];
        at += step;
        at -= if at >= roots.len() { roots.len() } else { 0 };
    }
    sum
}

/// Replaces each of the right-hand `sides` by its solution. Returns `false` if a column has no pivot.
pub(super) fn solve(matrix: Diagonals<'_>, sides: &mut [f64], work: &mut [f64]) -> bool {
    let size = matrix.size();
    let work = &mut work[..size * work_per_row(sides.len() / size)];
    let (roots, work) = bytemuck::cast_slice_mut::<f64, C>(work).split_at_mut(2 * size);
    let (lines, work) = work.split_at_mut(6 * size);
    let (rows, columns) = lines.as_chunks_mut::<3>().0.split_at_mut(size);
    let (entries, solutions) = work.split_at_mut(size);
    for (index, root) in roots.iter_mut().enumerate() {
        *root = C::unit(index as f64 / (2 * size) as f64);
    }

    // Shifting T down and shifting it left differ only in the first row and the last column.
    let (first, last) = (matrix.row(0), matrix.row(size - 1));
    let top = |j: usize| C::real(last[j] - first.get(j + 1).unwrap_or(&-first[0]));
    let right = |i: usize| C::real(if i == 0 { 0.0 } else { first[size - i] + last[size - 1 - i] });
    for k in 0..size {
        let (a, b) = (roots[2 * k], roots[2 * k + 1]);
        rows[k] = [C::real(1.0), transform(roots, [0, 2 * k], right), a];
        columns[k] = [transform(roots, [0, 2 * k + 1], top).conj(), b.scaled(-1.0), b];
        for (side, solution) in sides.chunks_exact(size).zip(solutions.chunks_exact_mut(size)) {
            solution[k] = transform(roots, [0, 2 * k], |i| C::real(side[i]));
        }
    }
    if !eliminate(rows, columns, entries, solutions) {
        return false;
    }
    for (side, solution) in sides.chunks_exact_mut(size).zip(solutions.chunks_exact(size)) {
        for (j, x) in side.iter_mut().enumerate() {
            *x = transform(roots, [j, 2 * j], |l| solution[l].conj()).re;
        }
    }
    true
}

fn eliminate(rows: &mut [Line], columns: &mut [Line], entries: &mut [C], sides: &mut [C]) -> bool {
    let size = rows.len();
    for k in 0..size {
        let column = columns[k];
        for (value, row) in entries.iter_mut().zip(&*rows) {
            *value = entry(row, &column);
        }
        let magnitude = |index: usize| entries[index].norm_squared();
        let best =
            (k..size).fold(k, |best, i| if magnitude(i) > magnitude(best) { i } else { best });
        if !magnitude(best).is_normal() {
            return false;
        }
        rows.swap(k, best);
        entries.swap(k, best);
        let inverse = core::mem::take(&mut entries[k]).recip();
        let pivot = [rows[k][0] * inverse, rows[k][1] * inverse, rows[k][2]];
        for later in &mut columns[k + 1..] {
            let factor = entry(&pivot, later);
            (later[0], later[1]) = (later[0] - factor * column[0], later[1] - factor * column[1]);
        }
        rows[k] = [pivot[0], pivot[1], column[2]];
        for (row, &factor) in rows.iter_mut().zip(&*entries) {
            (row[0], row[1]) = (row[0] - factor * pivot[0], row[1] - factor * pivot[1]);
        }
        for side in sides.chunks_exact_mut(size) {
            side.swap(k, best);
            side[k] = side[k] * inverse;
            let solved = side[k];
            for (value, &factor) in side.iter_mut().zip(&*entries) {
                *value = *value - factor * solved;
            }
        }
    }
    true
}
