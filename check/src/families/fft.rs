//! Polynomials at the roots of unity, which take the FFT through lengths of every radix.

use super::fir::{fft_error, norm};
use crate::{Draw, Expected, Family, Lab, Outcome, refused};
use alloc::{vec, vec::Vec};
use convlane_kernels::fft::RootsOfUnity;
use convlane_kernels::reference;

/// The values of a polynomial of `len` complex coefficients, and the way back.
#[derive(Clone, Debug)]
pub struct Evaluate {
    /// The number of coefficients.
    pub len: usize,
}

impl Family for Evaluate {
    const CASES: usize = 100;

    fn draw(draw: &mut Draw<'_>) -> Self {
        Self { len: draw.size(0..=6000) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let len = self.len;
        let input = lab.input(2 * len);
        let (size, root) = (norm(&input), libm::sqrt(len as f64));
        let tame =
            size * 1e3 * (len as f64) < f32::MAX.into() && input.iter().all(|x| x.is_finite());
        // The filter is a chirp of `2 len - 1` points on the unit circle.
        let error = if tame { fft_error(4 * len + 512, [2.0 * root, size]) } else { f64::INFINITY };
        let wide: Vec<_> =
            input.as_chunks().0.iter().map(|z: &[f32; 2]| z.map(f64::from)).collect();
        let mut values = vec![[Expected::ANY; 2]; len];
        for k in (0..len).rev().step_by(1 + len / 24) {
            values[k] = reference::signal::dft(&wide, k).map(|part| Expected::within(part, error));
        }
        let restored: Vec<_> =
            input.iter().map(|&x| Expected::exactly(x).loosen(2.0 * error)).collect();
        lab.on_each_backend(|run| {
            let plan = RootsOfUnity::new(run.backend, len)?;
            let (mut packed, mut scratch) =
                (lab.dirty(plan.packed_len()), lab.dirty(plan.scratch_len()));
            let mut data = lab.copy(&input);
            refused("short scratch", plan.pack(&mut packed, &mut scratch[1..]))?;
            plan.pack(&mut packed, &mut scratch)?;
            plan.evaluate(&packed, data.as_chunks_mut().0, &mut scratch)?;
            run.compare("values", &data, values.as_flattened())?;
            plan.interpolate(&packed, data.as_chunks_mut().0, &mut scratch)?;
            run.compare("coefficients", &data, &restored)
        })
    }
}
