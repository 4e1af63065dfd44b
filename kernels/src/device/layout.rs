//! Where a run finds things. All lengths are in words of four bytes.
//!
//! ```text
//! panel:    | a bias for each of its channels | weights of step 0 | of step 1 | ...
//! scratch:  | a block of sums for each pixel | the pool's largest | staged patches | a patch |
//! ```

use super::Options;
use crate::geometry::{Axis, ConvShape};
use crate::{Error, Result, size};
use bytemuck::{Pod, cast_slice_mut};

/// The most channels whose sums are held at once.
const BLOCK: usize = 32;

/// Which tile a plan uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Several pixels share each weight. Their patches are staged first.
    Shared,
    /// One pixel, read where it lies or was gathered.
    Single,
    /// One pixel, of which each channel reads only itself.
    Depthwise,
}

/// The sides of a tile.
#[derive(Clone, Copy, Debug)]
pub(super) struct Form {
    pub pixels: usize,
    pub channels: usize,
    /// Terms of each sum that one step takes.
    pub depth: usize,
    /// Words that a step takes of the staged patches.
    pub staged: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub shape: ConvShape,
    pub kind: Kind,
    form: Form,
    pub pool: [usize; 2],
    /// Rows and columns after pooling.
    pub pooled: [usize; 2],
    /// Groups, and the input and output channels of each. A depthwise layer is one group.
    pub groups: usize,
    pub inputs: usize,
    pub channels: usize,
    pub steps: usize,
    /// Whether a patch that is one run of the input ends with a whole step, and so needs no copy.
    pub in_place: bool,
    pub block: usize,
    pub panel_len: usize,
    pub panels_len: usize,
    /// Where the scratch's parts after the sums start, and where it ends.
    pub scratch: [usize; 4],
}

impl Layout {
    /// `forms` has a tile for each [`Kind`], and a word has `per_word` elements.
    pub const fn new(
        shape: ConvShape,
        Options { pool, lean }: Options,
        forms: [Form; 3],
        per_word: usize,
    ) -> Result<Self> {
        tri!(shape.check());
        let ConvShape { batch, in_channels, out_channels, groups, rows, cols } = shape;
        tri!(size::positive("the number of weights", shape.weights_len()));
        tri!(size::positive("the batch size", batch));
        let pooled = [tri!(windows(rows, pool[0])), tri!(windows(cols, pool[1]))];
        let kind = match groups {
            2.. if groups == in_channels && groups == out_channels => Kind::Depthwise,
            _ if lean || batch * rows.output() * cols.output() == 1 => Kind::Single,
            _ => Kind::Shared,
        };
        let form = forms[kind as usize];
        let is_depthwise = matches!(kind, Kind::Depthwise);
        let groups = if is_depthwise { 1 } else { groups };
        let (inputs, channels) = (in_channels / groups, out_channels / groups);
        let (steps, panels) =
            (shape.patch_len().div_ceil(form.depth), channels.div_ceil(form.channels));
        let panel_len =
            form.channels + tri!(size::product(&[steps, form.channels * form.depth / per_word]));
        let patch = rows.kernel * cols.kernel * inputs;
        let in_place = rows.kernel == 1
            && (cols.kernel == 1 || (groups == 1 && cols.dilation == 1))
            && if is_depthwise { inputs % form.channels == 0 } else { patch % form.depth == 0 };
        let is_padded = rows.padded() > rows.input || cols.padded() > cols.input;
        // A last step or panel may read up to three elements past its patch, to no effect.
        let patch_len = if in_place && !is_padded { 0 } else { (patch + 3).div_ceil(per_word) };
        let block = if channels < BLOCK { panels * form.channels } else { BLOCK };
        let largest = form.pixels * block;
        let staged = largest + if pool[0] * pool[1] > 1 { channels } else { 0 };
        let gathered = tri!(size::sum(&[staged, tri!(size::product(&[steps, form.staged]))]));
        Ok(Self {
            shape,
            kind,
            form,
            pool,
            pooled,
            groups,
            inputs,
            channels,
            steps,
            in_place,
            block,
            panel_len,
            panels_len: tri!(size::product(&[groups, panels, panel_len])),
            scratch: [largest, staged, gathered, tri!(size::sum(&[gathered, patch_len]))],
        })
    }

    pub const fn output_len(&self) -> usize {
        self.shape.batch * self.pooled[0] * self.pooled[1] * self.shape.out_channels
    }

    /// Writes the panels, from weights `[outputs][rows][columns][inputs / groups]`.
    pub fn pack<Element: Pod, Word: Pod>(
        &self,
        weights: &[Element],
        bias: impl Fn(usize) -> Word,
        panels: &mut [Word],
    ) {
        let (Form { channels: width, depth, .. }, patch) = (self.form, self.shape.patch_len());
        panels.fill(Word::zeroed());
        for (channel, weights) in weights.chunks_exact(patch).enumerate() {
            let (group, within) = (channel / self.channels, channel % self.channels);
            let (panel, lane) =
                (group * self.channels.div_ceil(width) + within / width, within % width);
            let panel = &mut panels[panel * self.panel_len..][..self.panel_len];
            panel[lane] = bias(channel);
            let steps: &mut [Element] = cast_slice_mut(&mut panel[width..]);
            for (term, &weight) in weights.iter().enumerate() {
                // A depthwise tile counts its taps down, so that one register is offset and counter.
                let term = if self.kind == Kind::Depthwise { patch - 1 - term } else { term };
                steps[(term / depth * width + lane) * depth + term % depth] = weight;
            }
        }
    }
}

/// How many windows of a pool fit along a convolution's output.
const fn windows(axis: Axis, side: usize) -> Result<usize> {
    tri!(size::positive("the pool's side", side));
    match axis.output() / side {
        0 => Err(Error::KernelTooLarge { kernel: side, input: axis.output() }),
        count => Ok(count),
    }
}
