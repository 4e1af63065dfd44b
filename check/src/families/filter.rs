//! Image filters.

use crate::oracle::{self, UNDERFLOW, largest};
use crate::{Draw, Expected, Family, Lab, Outcome, refused};
use alloc::vec;
pub use convlane_kernels::filter::Border::*;
use convlane_kernels::filter::{Border, Plan, Shape};
use convlane_kernels::reference;

/// Planes correlated with a kernel, with any border.
#[derive(Clone, Debug)]
pub struct Filter {
    /// The number of planes.
    pub planes: usize,
    /// Their height and width.
    pub image: [usize; 2],
    /// The kernel's height and width.
    pub kernel: [usize; 2],
    /// Whether the kernel is a column times a row.
    pub separable: bool,
    /// What lies outside the planes.
    pub border: Border,
}

impl Family for Filter {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let is_three_by_three = draw.int(0..=3) == 3;
        let kernel = [(); 2].map(|()| if is_three_by_three { 3 } else { draw.size(1..=20) });
        let image = [draw.size(0..=40), draw.size(0..=300)];
        let planes = (1 + draw.rarely(0..=3)) % 4;
        Self { planes, image, kernel, separable: draw.flag(), border: draw.pick(&Border::ALL) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { planes, image, kernel, separable, border } = *self;
        let shape = Shape { planes, image, kernel, separable, border };
        let taps = if separable { kernel[0] + kernel[1] } else { kernel[0] * kernel[1] };
        let (weights, input) = (lab.input(taps), lab.input(planes * image[0] * image[1]));
        let mut expected = oracle::sums(taps + 1, [&weights, &input], |[weights, input]| {
            let mut output = vec![0.0; input.len()];
            reference::signal::filter(shape, weights, input, &mut output);
            output
        });
        if separable {
            // What the first pass loses or overflows, the second scales. Nor does an infinite
            // weight distribute over a sum, so the order of the passes shows.
            let gain = largest(&weights) * taps as f64;
            let tame =
                gain * largest(&input) < f32::MAX.into() && weights.iter().all(|w| w.is_finite());
            let lost = gain * taps as f64 * UNDERFLOW;
            expected
                .iter_mut()
                .for_each(|e| *e = if tame { e.loosen(lost) } else { Expected::ANY });
        }
        lab.on_each_backend(|run| {
            let plan = Plan::new(run.backend, shape)?;
            let mut output = lab.dirty(input.len());
            let mut scratch = lab.dirty(plan.scratch_len(run.workers().count()));
            let short = plan.run(&weights[1..], &input, &mut output, &mut scratch, run.workers());
            refused("a short kernel", short)?;
            plan.run(&weights, &input, &mut output, &mut scratch, run.workers())?;
            run.compare("output", &output, &expected)
        })
    }
}

/// Sizes that may overflow, which must give an error or a plan that refuses short slices.
#[derive(Clone, Debug)]
pub struct ExtremeFilter {
    /// Planes, the image's height and width, and the kernel's.
    pub sizes: [usize; 5],
    /// Whether the kernel is a column times a row.
    pub separable: bool,
}

impl Family for ExtremeFilter {
    fn draw(draw: &mut Draw<'_>) -> Self {
        Self { sizes: [(); 5].map(|()| draw.extreme()), separable: draw.flag() }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { sizes: [planes, height, width, rows, cols], separable } = *self;
        let (image, kernel) = ([height, width], [rows, cols]);
        lab.on_each_backend(|run| {
            match Plan::new(
                run.backend,
                Shape { planes, image, kernel, separable, border: Reflect },
            ) {
                Ok(plan) => {
                    refused("empty slices", plan.run(&[], &[], &mut [], &mut [], run.workers()))
                }
                Err(_) => Ok(()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_for_several_threads() {
        let (image, kernel) = ([250, 530], [5, 4]);
        crate::assert_shape(Filter { planes: 2, image, kernel, separable: false, border: Mirror });
    }
}
