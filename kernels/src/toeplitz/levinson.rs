//! Levinson's recursion for a general Toeplitz matrix, which grows the solution through the leading
//! minors and so breaks down if one of them is singular.
//!
//! `forward` and `backward` are the first and last columns of the current minor's inverse.

/// The matrix, as its last row followed by the rest of its first row.
#[derive(Clone, Copy)]
pub(super) struct Diagonals<'a>(pub(super) &'a [f64]);

impl<'a> Diagonals<'a> {
    #[inline(always)]
    pub(super) fn size(self) -> usize {
        self.0.len().div_ceil(2)
    }

    #[inline(always)]
    pub(super) fn row(self, index: usize) -> &'a [f64] {
        &self.0[self.size() - 1 - index..][..self.size()]
    }
}

/// The dot product over the shorter slice, in partial sums that the compiler vectorises.
#[inline(always)]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    const SUMS: usize = 16;
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<SUMS>(), b[..len].as_chunks::<SUMS>());
    let mut sums = [0.0; SUMS];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..SUMS {
            sums[lane] += a[lane] * b[lane];
        }
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
}

/// Replaces each of the right-hand `sides` by its solution, using `2 * size` of `work`. Returns
/// `false` if the recursion broke down.
#[inline(always)]
pub(super) fn solve(matrix: Diagonals<'_>, sides: &mut [f64], work: &mut [f64]) -> bool {
    let size = matrix.size();
    work[..2 * size].fill(0.0);
    // `backward` is kept at the end of its array, so that it grows at the front without moving.
    let (forward, backward) = work[..2 * size].split_at_mut(size);
    for k in 0..size {
        let (forward, backward) = (&mut forward[..=k], &mut backward[size - 1 - k..]);
        let (first_row, last_row) = (matrix.row(0), matrix.row(k));
        if k == 0 {
            forward[0] = first_row[0].recip();
            backward[0] = forward[0];
        } else {
            let (below, above) = (dot(last_row, forward), dot(first_row, backward));
            let scale = (1.0 - below * above).recip();
            for (f, b) in forward.iter_mut().zip(&mut *backward) {
                (*f, *b) = ((*f - below * *b) * scale, (*b - above * *f) * scale);
            }
        }
        if !forward[0].is_finite() {
            return false;
        }
        for x in sides.chunks_exact_mut(size) {
            let error = core::mem::take(&mut x[k]) - dot(last_row, &x[..k]);
            for (x, b) in x.iter_mut().zip(&*backward) {
                *x += error * b;
            }
        }
    }
    true
}
