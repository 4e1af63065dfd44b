//! The FFT behind long convolutions, and polynomials at the roots of unity.
//!
//! A real polynomial modulo `z^2m + 1` is the same thing as a complex one modulo `z^m - i`: its
//! first `m` coefficients are the real parts and the others the imaginary parts. So a real
//! convolution needs one complex transform of half its length, with no pass to untangle it.
//!
//! ```text
//! root      z^m - i                   radix 3, 4, 5 or 8; reads the input, writes the output
//! branch    z^n - w, for n >= lanes   radix 4 or 8; one broadcast twiddle for a whole residue
//! tile      z - w                     transposed; multiplies by the other spectrum and turns back
//! ```
//!
//! A spectrum's order is whatever the butterflies leave, so nothing is ever bit-reversed.

mod branch;
mod butterfly;
mod complex;
mod job;
mod root;
mod tile;
mod twiddles;
mod unity;

pub(crate) use complex::Complex;
pub use unity::RootsOfUnity;

use crate::simd::MAX_LANES;
use crate::workers::Team;
use crate::{Backend, Result, size};
use job::Job;

/// The coefficients of a polynomial: `zeros` zeros, then `values`, then zeros to the end.
#[derive(Clone, Copy)]
pub(crate) struct Padded<'a> {
    pub(crate) zeros: usize,
    pub(crate) values: &'a [f32],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forward,
    Inverse,
    /// Forward, times a spectrum, and back.
    Product,
}

/// The transform of real polynomials modulo `z^len + 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Transform {
    backend: Backend,
    /// Complex vectors in a spectrum.
    vectors: usize,
    root_radix: usize,
    /// Nodes of all the passes between the root and the tiles.
    inner_nodes: usize,
}

impl Transform {
    /// The shortest transform of at least `min_len` coefficients.
    pub(crate) fn new(backend: Backend, min_len: usize) -> Result<Self> {
        // Leaves room for rounding up, and for a plan to add up a few arrays of this length.
        size::product(&[min_len, 8])?;
        let target = backend.target();
        let needed = min_len.div_ceil(2 * target.lanes);
        let rounded = |odd: usize| odd * needed.div_ceil(odd).next_power_of_two().max(MAX_LANES);
        let radix_8 = target.registers >= 32;
        // Without radix 8 below it, the root must leave a power of 4.
        let odd = |odd| Some(rounded(odd)).filter(|n| radix_8 || n.trailing_zeros() % 2 == 0);
        let vectors = [odd(3), odd(5)].into_iter().flatten().fold(rounded(1), usize::min);
        let root_radix = match (vectors >> vectors.trailing_zeros(), vectors.ilog2()) {
            (1, levels) if levels % 2 == 1 || (radix_8 && levels > 4) => 8,
            (1, _) => 4,
            (odd, _) => odd,
        };
        let mut transform = Self { backend, vectors, root_radix, inner_nodes: 0 };
        let mut nodes = root_radix;
        while nodes < vectors {
            transform.inner_nodes += nodes;
            nodes *= transform.radix(vectors / nodes);
        }
        Ok(transform)
    }

    /// Coefficients of a polynomial, and floats in a spectrum.
    pub(crate) fn len(&self) -> usize {
        2 * self.vectors * self.lanes()
    }

    /// The time of one [`convolve`](Self::convolve), in vector multiply-adds at their full rate.
    pub(crate) fn cost(&self) -> u64 {
        let target = self.backend.target();
        let levels = u64::from((self.len() / 2).next_power_of_two().ilog2());
        let in_tiles = 4 * u64::from(target.lanes.ilog2()) + 8;
        let per_level = match self.len() * size_of::<f32>() {
            bytes if bytes <= target.l1_bytes / 2 => 9,
            bytes if bytes <= target.l2_bytes / 2 => 11,
            _ => 18,
        };
        (self.vectors as u64).saturating_mul(per_level * levels + in_tiles).saturating_add(300)
    }

    fn lanes(&self) -> usize {
        self.backend.target().lanes
    }

    /// The radix that splits a residue of `size` complex vectors: 8 unless that would leave 2.
    fn radix(&self, size: usize) -> usize {
        if self.backend.target().registers >= 32 && size != 4 && size != 16 { 8 } else { 4 }
    }

    /// Writes the spectrum of `input`.
    pub(crate) fn forward(
        &self,
        twiddles: &[f32],
        input: Padded<'_>,
        spectrum: &mut [f32],
    ) -> Result<()> {
        let job = Job { direction: Direction::Forward, input, factor: &[], skip: 0 };
        self.run(job, twiddles, spectrum, &mut [], None).map(drop)
    }

    /// Scales one spectrum of a product so that the inverse gives the product itself.
    pub(crate) fn normalize(&self, spectrum: &mut [f32]) {
        let scale = 2.0 / self.len() as f32;
        spectrum[..self.len()].iter_mut().for_each(|value| *value *= scale);
    }

    /// Adds the product of two spectra to a third.
    pub(crate) fn multiply_add(&self, sum: &mut [f32], a: &[f32], b: &[f32]) -> Result<()> {
        let sum = size::take_mut("the spectrum", sum, self.len())?.as_mut_ptr();
        let a = size::take("the spectrum", a, self.len())?.as_ptr();
        let b = size::take("the spectrum", b, self.len())?.as_ptr();
        dispatch!(self.backend, simd => for index in 0..self.vectors {
            // SAFETY: each spectrum holds `vectors` complex vectors.
            unsafe {
                let (a, b) = (Complex::load(simd, a, index), Complex::load(simd, b, index));
                a.mul_add(b, Complex::load(simd, sum, index)).store(sum, index);
            }
        })
    }

    /// Writes the coefficients from `skip` on, a multiple of 16, and destroys the spectrum.
    /// Returns whether they are all finite.
    pub(crate) fn inverse(
        &self,
        twiddles: &[f32],
        spectrum: &mut [f32],
        skip: usize,
        output: &mut [f32],
    ) -> Result<bool> {
        let input = Padded { zeros: 0, values: &[] };
        let job = Job { direction: Direction::Inverse, input, factor: &[], skip };
        self.run(job, twiddles, spectrum, output, None)
    }

    /// Multiplies `input` by a normalised spectrum, using `work` for its own, and writes the
    /// product as [`inverse`](Self::inverse) does. A team shares the work of each step.
    pub(crate) fn convolve(
        &self,
        (twiddles, factor): (&[f32], &[f32]),
        input: Padded<'_>,
        work: &mut [f32],
        (skip, output): (usize, &mut [f32]),
        team: Option<&mut Team<'_>>,
    ) -> Result<bool> {
        let factor = size::take("the spectrum", factor, self.len())?;
        let job = Job { direction: Direction::Product, input, factor, skip };
        self.run(job, twiddles, work, output, team)
    }
}
