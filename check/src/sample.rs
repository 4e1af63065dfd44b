//! Random cases that remember their choices, and so can shrink.

use crate::{Case, Draw, Family, Fault, Outcome};
use alloc::vec::Vec;
use core::{fmt, ops::Deref};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// A [`Case`] that can shrink. It implements `Arbitrary` of both quickcheck and `arbitrary`.
#[derive(Clone)]
pub struct Sample<F> {
    case: Case<F>,
    choices: Vec<usize>,
}

impl<F: Family> Sample<F> {
    fn draw(mut draw: Draw<'_>) -> Self {
        Self { case: Case::draw(&mut draw), choices: draw.into_choices() }
    }

    /// A random case.
    pub fn from_seed(seed: u64) -> Self {
        Self::seeded(seed, true)
    }

    /// A random case whose sizes stay near the least of their ranges, for a small or slow machine.
    pub fn small_from_seed(seed: u64) -> Self {
        Self::seeded(seed, false)
    }

    fn seeded(seed: u64, allows_large: bool) -> Self {
        let limit = if allows_large { usize::MAX } else { 255 };
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let entropy = &mut |most: usize| rng.random_range(0..=most.min(limit));
        let mut draw = Draw::fresh(entropy);
        draw.allows_large = allows_large;
        Self::draw(draw)
    }

    /// Cases with one choice made simpler or a few left out. The shape's choices, which come last,
    /// are tried first, so that later attempts are quick.
    fn simpler(&self) -> impl Iterator<Item = Self> + use<F> {
        let (choices, original) = (self.choices.clone(), self.choices.clone());
        let edits = (0..choices.len()).rev().flat_map(move |at| {
            let (choices, choice) = (choices.clone(), choices[at]);
            // Every small value is tried, since a fault at a tile's edge skips most sizes.
            let far = [choice / 2, choice - choice / 4, choice.saturating_sub(16)];
            let far = far.into_iter().chain(choice.checked_sub(1)).filter(|&value| value >= 34);
            let lowered = (0..choice.min(34)).chain(far).map(|value| (1, Some(value)));
            let removed = [1, 2, 4, 8].map(|count| (count, None));
            lowered.chain(removed).map(move |(count, value)| {
                let rest = choices.get(at + count..).unwrap_or_default();
                [&choices[..at], value.as_slice(), rest].concat()
            })
        });
        // A strict order on the records makes shrinking end.
        let weight = |choices: &[usize]| {
            (choices.len(), choices.iter().map(|&choice| choice as u128).sum::<u128>())
        };
        edits
            .map(|choices| Self::draw(Draw::recorded(&choices)))
            .filter(move |sample| weight(&sample.choices) < weight(&original))
    }

    /// Shrinks a case that failed with `fault` until `check` passes all simpler ones.
    pub fn minimize(
        mut self,
        mut fault: Fault,
        mut check: impl FnMut(&Case<F>) -> Outcome,
    ) -> (Case<F>, Fault) {
        let mut failing = |sample: Self| check(&sample).err().map(|fault| (sample, fault));
        while let Some(simpler) = self.simpler().find_map(&mut failing) {
            (self, fault) = simpler;
        }
        (self.case, fault)
    }
}

impl<F> Deref for Sample<F> {
    type Target = Case<F>;

    fn deref(&self) -> &Case<F> {
        &self.case
    }
}

impl<F: fmt::Debug> fmt::Debug for Sample<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.case.fmt(f)
    }
}

#[cfg(feature = "std")]
impl<F: Family> quickcheck::Arbitrary for Sample<F> {
    fn arbitrary(generator: &mut quickcheck::Gen) -> Self {
        // Bit by bit, since quickcheck's integers favour a few special values.
        Self::from_seed(
            (0..64).fold(0, |seed, _| seed << 1 | u64::from(bool::arbitrary(generator))),
        )
    }

    fn shrink(&self) -> alloc::boxed::Box<dyn Iterator<Item = Self>> {
        alloc::boxed::Box::new(self.simpler())
    }
}

#[cfg(feature = "std")]
impl<'a, F: Family> arbitrary::Arbitrary<'a> for Sample<F> {
    fn arbitrary(bytes: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(Self::draw(Draw::fresh(&mut |most| bytes.int_in_range(0..=most).unwrap_or(0))))
    }
}

#[cfg(feature = "std")]
impl<'a, F: Family> arbitrary::Arbitrary<'a> for Case<F> {
    fn arbitrary(bytes: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
        bytes.arbitrary().map(|sample: Sample<F>| sample.case)
    }
}
