//! Writes weights in the order that tiles read them; `layout` has the picture.

use super::Weights;
use super::layout::{CONSTANTS, Layout};
use crate::geometry::ConvShape;
use crate::int8::{Multiplier, Rounding};
use crate::{Result, size};

/// The header's words: the input's zero point, and whether every multiplier suits the vectors.
pub(super) const ZERO_POINT: usize = 0;
pub(super) const IN_LANES: usize = 1;

pub(super) fn panels(layout: &Layout, shape: &ConvShape, weights: Weights<'_>, packed: &mut [i32]) {
    let Layout { set, runs, words, .. } = *layout;
    let rescale = |multiplier: Multiplier| multiplier.in_lanes(Rounding::Once, 0);
    packed.fill(0);
    packed[ZERO_POINT] = weights.input_zero_point.into();
    packed[IN_LANES] = weights.multipliers.iter().all(|&each| rescale(each).is_some()).into();
    let (patch, run) = (shape.patch_len(), shape.patch_len() / (runs[0] * runs[1]));
    for panel in layout.panels_of(set) {
        let width = panel.vectors * set.lanes();
        for lane in 0..width.min(layout.channels - panel.first) {
            let channel = panel.group * layout.channels + panel.first + lane;
            let (pixel, channel) = (channel / shape.out_channels, channel % shape.out_channels);
            let own = weights.of_channel(channel, patch);
            let multiplier = weights.multipliers[channel];
            let constants: [i32; CONSTANTS] = [
                weights.folded_bias(channel, patch, set.offset()),
                multiplier.mantissa,
                rescale(multiplier).map_or(0, |rescale| rescale.half),
                multiplier.packed()[1],
            ];
            let column = &mut packed[panel.start + lane..];
            constants.into_iter().enumerate().for_each(|(line, word)| column[line * width] = word);
            // A later pixel of a fold finds its window further along each run.
            let lead =
                if layout.depthwise { 0 } else { pixel * shape.cols.stride * shape.in_channels };
            for (index, values) in own.chunks_exact(run).enumerate() {
                let column = &mut column[(CONSTANTS + index * words) * width..];
                match set.depth() {
                    4 => scatter::<4, _>(values, lead, column, width, |weight| weight),
                    _ => scatter::<2, _>(values, lead, column, width, i16::from),
                }
            }
        }
    }
}

/// Writes `values`, after `lead` zeros, to words that lie `stride` apart.
fn scatter<const DEPTH: usize, T: bytemuck::Pod>(
    values: &[i8],
    lead: usize,
    words: &mut [i32],
    stride: usize,
    widen: impl Fn(i8) -> T,
) where
    [T; DEPTH]: bytemuck::Pod,
{
    let whole = if lead == 0 { values.as_chunks::<DEPTH>().0 } else { &[] };
    for (at, chunk) in whole.iter().enumerate() {
        words[at * stride] = bytemuck::cast(chunk.map(&widen));
    }
    for (at, &value) in values.iter().enumerate().skip(whole.len() * DEPTH) {
        let word = &mut words[(lead + at) / DEPTH * stride];
        bytemuck::cast_mut::<_, [T; DEPTH]>(word)[(lead + at) % DEPTH] = widen(value);
    }
}

/// For the plain loops: the zero point, three words for each channel, then the weights as they are.
pub(super) fn plain_len(shape: &ConvShape) -> Result<usize> {
    size::sum(&[1, size::product(&[3, shape.out_channels])?, shape.weights_len().div_ceil(4)])
}

pub(super) fn plain(weights: Weights<'_>, packed: &mut [i32]) {
    packed.fill(0);
    packed[ZERO_POINT] = weights.input_zero_point.into();
    let (channels, values) = packed[1..].split_at_mut(3 * weights.multipliers.len());
    for (at, (words, &each)) in
        channels.as_chunks_mut().0.iter_mut().zip(weights.multipliers).enumerate()
    {
        *words = [weights.bias.map_or(0, |bias| bias[at]), each.mantissa, each.packed()[1]];
    }
    bytemuck::cast_slice_mut(values)[..weights.values.len()].copy_from_slice(weights.values);
}

pub(super) fn unpack_plain<'a>(
    shape: &ConvShape,
    packed: &'a [i32],
) -> (i8, &'a [[i32; 3]], &'a [i8]) {
    let (channels, values) = packed[1..].split_at(3 * shape.out_channels);
    (packed[ZERO_POINT] as i8, channels.as_chunks().0, bytemuck::cast_slice(values))
}
