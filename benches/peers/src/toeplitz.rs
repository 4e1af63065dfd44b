//! A Toeplitz matrix times a vector by `realfft`, with the plans, the buffers and the matrix's
//! spectrum made beforehand.

use crate::{best_seconds, values};
use realfft::RealFftPlanner;
use std::hint::black_box;

#[derive(clap::Args)]
pub struct Args {
    size: usize,
}

impl Args {
    /// The best of the lengths that a user would try: a power of two, and the shortest with small factors.
    pub fn time(&self) -> f64 {
        let least = 2 * self.size;
        let shortest = |odd: &[usize]| {
            odd.iter().map(|odd| odd * least.div_ceil(*odd).next_power_of_two()).min()
        };
        let mut lengths = vec![
            shortest(&[1]),
            shortest(&[1, 3, 9, 27, 81]),
            shortest(&[1, 3, 5, 15, 25, 125, 625]),
        ];
        lengths.dedup();
        lengths.into_iter().flatten().map(|len| self.time_at(len)).fold(f64::INFINITY, f64::min)
    }

    fn time_at(&self, len: usize) -> f64 {
        let mut planner = RealFftPlanner::<f32>::new();
        let (forward, inverse) = (planner.plan_fft_forward(len), planner.plan_fft_inverse(len));
        let (x, mut y, mut padded) = (values(self.size), values(self.size), values(len));
        let (mut matrix, mut spectrum) = (forward.make_output_vec(), forward.make_output_vec());
        let mut scratch = [forward.make_scratch_vec(), inverse.make_scratch_vec()];
        forward.process(&mut padded, &mut matrix).expect("the lengths are the plan's");
        best_seconds(|| {
            padded[..self.size].copy_from_slice(black_box(&x));
            padded[self.size..].fill(0.0);
            let there = forward.process_with_scratch(&mut padded, &mut spectrum, &mut scratch[0]);
            spectrum.iter_mut().zip(&matrix).for_each(|(value, factor)| *value *= factor);
            let back = inverse.process_with_scratch(&mut spectrum, &mut padded, &mut scratch[1]);
            there.and(back).expect("the lengths are the plans'");
            black_box(&mut y).copy_from_slice(&padded[..self.size]);
        })
    }
}
