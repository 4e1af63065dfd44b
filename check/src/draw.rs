//! The source of a case's choices.
//!
//! Every choice is recorded as its distance from the simplest option. A case shrinks by being drawn
//! again from smaller records, so families need no shrinking code and shrunk cases stay valid.

use alloc::vec::Vec;
use convlane_kernels::Activation;
use core::ops::RangeInclusive;

/// Gives a number from 0 to its argument.
pub(crate) type Entropy<'a> = &'a mut dyn FnMut(usize) -> usize;

enum Source<'a> {
    Fresh(Entropy<'a>),
    Recorded(&'a [usize]),
}

/// Makes the choices of a case: at random, from a fuzzer's bytes, or again while shrinking.
pub struct Draw<'a> {
    source: Source<'a>,
    choices: Vec<usize>,
    pub(crate) allows_large: bool,
}

impl<'a> Draw<'a> {
    pub(crate) fn fresh(entropy: Entropy<'a>) -> Self {
        Self { source: Source::Fresh(entropy), choices: Vec::new(), allows_large: true }
    }

    pub(crate) fn recorded(choices: &'a [usize]) -> Self {
        Self { source: Source::Recorded(choices), choices: Vec::new(), allows_large: true }
    }

    pub(crate) fn into_choices(self) -> Vec<usize> {
        self.choices
    }

    fn choose(
        &mut self,
        range: RangeInclusive<usize>,
        distribution: impl FnOnce(Entropy<'_>, usize) -> usize,
    ) -> usize {
        let width = range.end().saturating_sub(*range.start());
        let choice = match &mut self.source {
            Source::Fresh(entropy) => distribution(entropy, width),
            Source::Recorded(choices) => choices.get(self.choices.len()).copied().unwrap_or(0),
        };
        self.choices.push(choice.min(width));
        range.start() + choice.min(width)
    }

    /// A number with even odds. It shrinks to the start, which an empty range gives too.
    pub fn int(&mut self, range: RangeInclusive<usize>) -> usize {
        self.choose(range, |entropy, width| entropy(width))
    }

    /// A length: mostly small or next to the edge of a tile, and one time in eight anywhere.
    pub fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        let start = *range.start();
        self.choose(range, |entropy, width| match entropy(7) {
            0 | 1 => entropy(width.min(8)),
            2..=4 => entropy(width.min(40)),
            5 => {
                let tile = 4 << entropy(6).min(width.max(4).ilog2() as usize - 2);
                let edge = tile * (1 + entropy((width / tile).clamp(1, 6) - 1));
                (edge + entropy(2) - 1).saturating_sub(start)
            }
            6 => entropy(width.min(width.isqrt() * 8)),
            _ => entropy(width),
        })
    }

    /// The start of the range two times in three, and otherwise any of it.
    pub fn rarely(&mut self, range: RangeInclusive<usize>) -> usize {
        self.choose(range, |entropy, width| if entropy(2) == 2 { entropy(width) } else { 0 })
    }

    /// A size for testing refusals: tiny, or where a product overflows 32 or 64 bits.
    pub fn extreme(&mut self) -> usize {
        const MAX: usize = usize::MAX;
        let root = 1 << (usize::BITS / 2);
        let large = [1 << 16, 1 << 31, root - 1, root, MAX / 8, MAX / 4, MAX / 2, MAX / 2 + 1, MAX];
        let choice = self.rarely(0..=large.len());
        let small = self.int(0..=4);
        choice.checked_sub(1).map_or(small, |index| large[index])
    }

    /// Whether the case is the one in `odds` that is large. On a small machine none is.
    pub fn large(&mut self, odds: usize) -> bool {
        self.int(1..=odds) == odds && self.allows_large
    }

    /// True or false; it shrinks to false.
    pub fn flag(&mut self) -> bool {
        self.int(0..=1) == 1
    }

    /// One of `options`, which must not be empty; it shrinks to the first.
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.int(0..=options.len() - 1)].clone()
    }

    /// Any activation, and often none.
    pub fn activation(&mut self) -> Activation {
        use Activation::*;
        self.pick(&[Identity, Identity, Identity, Relu, Relu6, LeakyRelu(0.1), Sigmoid, Tanh, Sign])
    }
}
