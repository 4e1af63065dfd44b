//! The numbers that fill a case's inputs.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

/// The kind of numbers in a case's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// Whole numbers from -4 to 4: sums are exact, and ties and zeros are common.
    Integers,
    /// Even odds from -1 to 1.
    Uniform,
    /// Magnitudes from 2^-20 to 2^20.
    Wide,
    /// Uniform, with many subnormals and signed zeros.
    Subnormal,
    /// Uniform, with a few near 1e37, where an intermediate result may overflow.
    Huge,
    /// Uniform, with a few NaNs and infinities.
    NonFinite,
}

impl Values {
    /// Every kind, simplest first.
    pub const ALL: [Self; 6] =
        [Self::Integers, Self::Uniform, Self::Wide, Self::Subnormal, Self::Huge, Self::NonFinite];

    pub(crate) fn fill(self, rng: &mut Xoshiro256PlusPlus, target: &mut [f32]) {
        for value in target.iter_mut() {
            let uniform = rng.random_range(-1.0..1.0);
            *value = match self {
                Self::Integers => f32::from(rng.random_range(-4..=4_i8)),
                Self::Wide => libm::ldexpf(uniform, rng.random_range(-20..=20)),
                Self::Subnormal if rng.random() => {
                    libm::ldexpf(uniform, rng.random_range(-152..=-124))
                }
                _ => uniform,
            };
        }
        let outliers: &[f32] = match self {
            Self::Huge => &[1e37, -1e37, 3e37, 2e19],
            Self::NonFinite => &[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0],
            _ => return,
        };
        // Only a few, or every output would be NaN and a spreading one would go unseen.
        for _ in 0..rng.random_range(0..=target.len().min(3)) {
            target[rng.random_range(0..target.len())] =
                outliers[rng.random_range(0..outliers.len())];
        }
    }
}
