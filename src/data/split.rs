//! Seeded, stratified splits.

use super::{Dataset, Targets};
use crate::{Error, Result};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

/// A data set as it is published: with a test set of its own, or without.
#[derive(Clone, Debug)]
pub struct Source {
    /// The training set, or all the samples.
    pub train: Dataset,
    /// The test set that came with it.
    pub test: Option<Dataset>,
}

impl Source {
    /// The training and test sets. Without a test set of its own, as [`Dataset::split`], and
    /// image files then take the size and colours that suit the training part alone.
    pub fn split(self, fraction: f64, seed: u64) -> Result<(Dataset, Dataset)> {
        if let Some(test) = self.test {
            return Ok((self.train, test));
        }
        let parts = self.train.split(fraction, seed)?;
        #[cfg(feature = "files")]
        if let Some(resized) = self.train.resized_for(&parts.0)? {
            return resized.split(fraction, seed);
        }
        Ok(parts)
    }
}

impl Dataset {
    /// Holds out about `fraction` of each class at random, and returns `(rest, held_out)`.
    ///
    /// Each class keeps a sample in the rest, and at least one sample is held out.
    pub fn split(&self, fraction: f64, seed: u64) -> Result<(Self, Self)> {
        if !(fraction > 0.0 && fraction < 1.0) {
            return Err(Error::Invalid(format!(
                "the share to hold out must be between 0 and 1, not {fraction}"
            )));
        }
        let class = |&at: &usize| match self.targets() {
            Targets::Classes(classes) => classes[self.indices()[at]],
            _ => 0,
        };
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        order.sort_by_key(class);

        let mut is_held = vec![false; self.len()];
        let (mut shares, mut held) = (0.0, 0);
        for members in order.chunk_by(|a, b| class(a) == class(b)) {
            // Rounding the running total keeps many small classes from all rounding one way.
            shares += (members.len() as f64 * fraction).min(members.len() as f64 - 1.0);
            let count =
                (shares.round() as usize).max(1).saturating_sub(held).min(members.len() - 1);
            members[..count].iter().for_each(|&at| is_held[at] = true);
            held += count;
        }
        if held == 0 {
            return Err(Error::Invalid(format!(
                "cannot hold out any of {} samples, since no two are of one class",
                self.len()
            )));
        }
        let part = |side| self.select((0..self.len()).filter(|&at| is_held[at] == side));
        Ok((part(false)?, part(true)?))
    }
}
