//! Between a polynomial's coefficients and its values at the `n`-th roots of unity, for any `n`.
//!
//! With `c[k] = exp(-pi i k^2 / n)`, the identity `2jk = j^2 + k^2 - (k - j)^2` makes the DFT a
//! convolution (Bluestein's method): `X[k] = c[k] * sum_j (x[j] c[j]) conj(c[k - j])`.

use super::{Complex, Padded, Transform};
use crate::workers::Scratch;
use crate::{Backend, Result, Serial, size};

/// A plan for the DFT of `len` complex numbers, each `[re, im]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RootsOfUnity {
    len: usize,
    transform: Transform,
    scratch: Scratch,
}

impl RootsOfUnity {
    /// Plans for polynomials of `len` coefficients.
    pub fn new(backend: Backend, len: usize) -> Result<Self> {
        let transform = Transform::new(backend, size::product(&[4, len])?)?;
        Ok(Self { len, transform, scratch: Scratch::new(3 * transform.len(), 0, 1)? })
    }

    /// Floats that [`pack`](Self::pack) writes.
    pub fn packed_len(&self) -> usize {
        self.transform.len() + self.transform.twiddles_len() + 2 * self.len
    }

    /// Floats of scratch that each method needs.
    pub fn scratch_len(&self) -> usize {
        self.scratch.len(1)
    }

    /// Computes the tables that both directions use.
    pub fn pack(&self, packed: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        let Self { len, transform, .. } = *self;
        let packed = size::take_mut("the packed tables", packed, self.packed_len())?;
        let values = &mut self.scratch.split(scratch, &Serial)?.0[..transform.len()];
        transform.backend.require()?;
        let (spectrum, rest) = packed.split_at_mut(transform.len());
        let (twiddles, chirp) = rest.split_at_mut(transform.twiddles_len());
        transform.fill_twiddles(twiddles);
        values.fill(0.0);
        let (re, im) = values.split_at_mut(transform.len() / 2);
        let mut square = 0;
        for (k, slot) in chirp.as_chunks_mut().0.iter_mut().enumerate() {
            let c = Complex::unit(-(square as f64) / (2 * len) as f64);
            square = (square + 2 * k + 1) % (2 * len);
            *slot = c.to_f32();
            [re[k], im[k]] = c.conj().to_f32();
            if k > 0 {
                // Modulo z^m - i, z^-k is -i z^(m - k).
                let wrapped = re.len() - k;
                [re[wrapped], im[wrapped]] = c.times_i().conj().to_f32();
            }
        }
        transform.forward(twiddles, Padded { zeros: 0, values }, spectrum)?;
        transform.normalize(spectrum);
        Ok(())
    }

    /// Replaces the coefficients of `p`, lowest power first, by `p(exp(-2 pi i k / len))` for each
    /// `k`. This is `scipy.fft.fft`.
    pub fn evaluate(
        &self,
        packed: &[f32],
        data: &mut [[f32; 2]],
        scratch: &mut [f32],
    ) -> Result<()> {
        self.run(packed, data, scratch, 1.0, 1.0)
    }

    /// The inverse of [`evaluate`](Self::evaluate). This is `scipy.fft.ifft`.
    pub fn interpolate(
        &self,
        packed: &[f32],
        data: &mut [[f32; 2]],
        scratch: &mut [f32],
    ) -> Result<()> {
        self.run(packed, data, scratch, -1.0, 1.0 / self.len as f32)
    }

    /// The DFT times `scale`. A `sign` of -1 conjugates its input and output, which inverts it.
    fn run(
        &self,
        packed: &[f32],
        data: &mut [[f32; 2]],
        scratch: &mut [f32],
        sign: f32,
        scale: f32,
    ) -> Result<()> {
        let Self { len, transform, .. } = *self;
        let packed = size::take("the packed tables", packed, self.packed_len())?;
        let data = size::take_mut("the polynomial", data, len)?;
        let (spectrum, rest) = packed.split_at(transform.len());
        let (twiddles, chirp) = rest.split_at(transform.twiddles_len());
        let chirp = chirp.as_chunks().0.iter().map(|&[re, im]| Complex::<f32> { re, im });
        let (values, work) = self.scratch.split(scratch, &Serial)?.0.split_at_mut(transform.len());
        let half = transform.len() / 2;
        values[len..half].fill(0.0);
        for (k, (&[re, im], c)) in data.iter().zip(chirp.clone()).enumerate() {
            let product = Complex { re, im: sign * im }.times(c);
            (values[k], values[half + k]) = (product.re, product.im);
        }
        let (input, tables) =
            (Padded { zeros: 0, values: &values[..half + len] }, (twiddles, spectrum));
        let (work, output) = work.split_at_mut(transform.len());
        transform.convolve(tables, input, work, (0, &mut output[..half + len]), None)?;
        for (k, (slot, c)) in data.iter_mut().zip(chirp).enumerate() {
            let value = Complex { re: output[k], im: output[half + k] }.times(c).scaled(scale);
            *slot = [value.re, sign * value.im];
        }
        Ok(())
    }
}
