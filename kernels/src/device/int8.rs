//! The quantised convolution.
//!
//! ```text
//! packed:  | zero point | whether all shifts are plain | mantissas | shifts, as bytes | panels
//! ```

use super::driver::{self, Finish, Sizes, Tile, Word};
use super::layout::{Form, Kind, Layout};
use super::{Options, words};
use crate::geometry::ConvShape;
use crate::int8::{Multiplier, Output, Rounding, Weights};
use crate::{Result, size};
use bytemuck::{cast_slice, cast_slice_mut};

const HEADER: usize = 2;

/// A plan for a quantised convolution, with the bytes of [`int8::Conv`](crate::int8::Conv).
#[derive(Clone, Copy, Debug)]
pub struct Conv {
    layout: Layout,
    rounding: Rounding,
    output: Output,
    /// Words before the panels.
    constants_len: usize,
}

impl Conv {
    /// Checks the shape, which needs at least one image and one weight.
    pub const fn new(
        shape: ConvShape,
        options: Options,
        rounding: Rounding,
        output: Output,
    ) -> Result<Self> {
        let layout =
            tri!(Layout::new(shape, options, [Shared::FORM, Single::FORM, Depthwise::FORM], 4));
        let constants_len = HEADER + shape.out_channels + shape.out_channels.div_ceil(4);
        tri!(size::sum(&[constants_len, layout.panels_len]));
        Ok(Self { layout, rounding, output, constants_len })
    }

    /// The tile, as pixels by channels.
    pub const fn method(&self) -> &'static str {
        match self.layout.kind {
            Kind::Shared => "2x2",
            Kind::Single => "1x4",
            Kind::Depthwise => "depthwise",
        }
    }

    /// The length of the output, after pooling.
    pub const fn output_len(&self) -> usize {
        self.layout.output_len()
    }

    /// The length of the packed weights.
    pub const fn packed_len(&self) -> usize {
        self.constants_len + self.layout.panels_len
    }

    /// The length of the scratch. It is `f32`, like every plan's.
    pub const fn scratch_len(&self) -> usize {
        self.layout.scratch[3]
    }

    /// Packs weights for this plan.
    pub fn pack(&self, weights: Weights<'_>, packed: &mut [i32]) -> Result<()> {
        let (shape, weights) = (&self.layout.shape, weights.fitted(&self.layout.shape)?);
        let packed = size::take_mut("the packed weights", packed, self.packed_len())?;
        let (constants, panels) = packed.split_at_mut(self.constants_len);
        let parts = weights.multipliers.iter().map(|multiplier| multiplier.packed());
        constants.fill(0);
        constants[0] = weights.input_zero_point.into();
        constants[1] = parts.clone().all(|[_, shift]| shift > 0).into();
        let (mantissas, shifts) = constants[HEADER..].split_at_mut(shape.out_channels);
        for (channel, [mantissa, shift]) in parts.enumerate() {
            mantissas[channel] = mantissa;
            cast_slice_mut(shifts)[channel] = (shift - 1) as i8;
        }
        let bias = |channel| weights.folded_bias(channel, shape.patch_len(), 0);
        self.layout.pack(weights.values, bias, panels);
        Ok(())
    }

    /// Computes the output.
    #[inline(always)]
    pub fn run(
        &self,
        input: &[i8],
        packed: &[i32],
        output: &mut [i8],
        scratch: &mut [f32],
    ) -> Result<()> {
        let mut finish = self.requantizer(packed, output)?;
        self.drive(input, packed, scratch, &mut |at, channel, sums| finish.apply(at, channel, sums))
    }

    /// Computes the sums with their bias, and does not requantise them.
    pub fn sums(
        &self,
        input: &[i8],
        packed: &[i32],
        sums: &mut [i32],
        scratch: &mut [f32],
    ) -> Result<()> {
        let sums = size::take_mut("the sums", sums, self.output_len())?;
        self.drive(input, packed, scratch, &mut |at, _, part| {
            sums[at..][..part.len()].copy_from_slice(part)
        })
    }

    /// Inlined, so that a constant plan names one tile.
    #[inline(always)]
    fn drive(
        &self,
        input: &[i8],
        packed: &[i32],
        scratch: &mut [f32],
        finish: Finish<'_, i32>,
    ) -> Result<()> {
        let packed = size::take("the packed weights", packed, self.packed_len())?;
        let run = match self.layout.kind {
            Kind::Shared => driver::run::<Shared>,
            Kind::Single => driver::run::<Single>,
            Kind::Depthwise => driver::run::<Depthwise>,
        };
        // SAFETY: the layout was made for these tiles.
        unsafe {
            run(
                &self.layout,
                (input, packed[0] as i8),
                &packed[self.constants_len..],
                scratch,
                finish,
            )
        }
    }

    #[inline(always)]
    fn requantizer<'a>(&self, packed: &'a [i32], bytes: &'a mut [i8]) -> Result<Requantizer<'a>> {
        let constants = size::take("the packed weights", packed, self.packed_len())?;
        let (mantissas, shifts) = constants[HEADER..].split_at(self.layout.shape.out_channels);
        Ok(Requantizer {
            mantissas,
            shifts: cast_slice(shifts),
            is_plain: constants[1] != 0,
            rounding: self.rounding,
            output: self.output,
            bytes: size::take_mut("the output", bytes, self.output_len())?,
        })
    }
}

/// Turns sums into the output's bytes.
struct Requantizer<'a> {
    mantissas: &'a [i32],
    /// Each is one less than the shift, which leaves the bit that rounds.
    shifts: &'a [i8],
    /// Whether every rounded product lies in the upper half of its 64 bits.
    is_plain: bool,
    rounding: Rounding,
    output: Output,
    bytes: &'a mut [i8],
}

impl Requantizer<'_> {
    #[inline(never)]
    fn apply(&mut self, at: usize, channel: usize, sums: &[i32]) {
        let (rounding, output, len) = (self.rounding, self.output, sums.len());
        let (mantissas, shifts) =
            (&self.mantissas[channel..][..len], &self.shifts[channel..][..len]);
        let bytes = &mut self.bytes[at..][..len];
        if !self.is_plain || len == 0 {
            for at in 0..len {
                bytes[at] = any_byte(sums[at], mantissas[at], shifts[at], rounding, output);
            }
            return;
        }
        let nudges = rounding.nudges().map(|nudge| nudge as i32);
        // SAFETY: all four have one length, which is not 0.
        unsafe { words::requantize(sums, (mantissas, shifts), nudges, output.zero_point, bytes) };
        if output.range != [i8::MIN, i8::MAX] {
            bytes
                .iter_mut()
                .for_each(|byte| *byte = (*byte).max(output.range[0]).min(output.range[1]));
        }
    }
}

#[cold]
#[inline(never)]
fn any_byte(sum: i32, mantissa: i32, shift: i8, rounding: Rounding, output: Output) -> i8 {
    output.byte(Multiplier::unpacked(mantissa, i32::from(shift) + 1).apply(sum, rounding))
}

impl Word for i32 {
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        self.max(other)
    }
}

struct Shared;
struct Single;
struct Depthwise;

impl Tile for Shared {
    type Element = i8;
    type Word = i32;
    const FORM: Form = Form { pixels: 2, channels: 2, depth: 4, staged: 4 };

    #[inline(always)]
    unsafe fn stage(patch: *const i8, pixel: usize, staged: *mut i32, steps: usize) {
        // SAFETY: the caller vouches for the steps of both.
        unsafe { words::widen(patch, staged.add(pixel), steps) }
    }

    #[inline(always)]
    unsafe fn sums(staged: *const i8, panel: *const i32, sizes: Sizes, sums: *mut i32) {
        sizes.for_each::<Self>(
            panel,
            sums,
            #[inline(always)]
            |_, panel, sums| {
                // SAFETY: the caller vouches for the patches, the panel and two rows of sums.
                unsafe {
                    let [a, b] = panel.cast::<[i32; 2]>().read();
                    let [a, b, c, d] =
                        words::two_by_two([a, b, a, b], staged.cast(), panel.add(2), sizes.steps);
                    sums.cast::<[i32; 2]>().write([a, b]);
                    sums.add(sizes.block).cast::<[i32; 2]>().write([c, d]);
                }
            },
        );
    }
}

impl Tile for Single {
    type Element = i8;
    type Word = i32;
    const FORM: Form = Form { pixels: 1, channels: 4, depth: 4, staged: 0 };

    #[inline(always)]
    unsafe fn sums(patch: *const i8, panel: *const i32, sizes: Sizes, sums: *mut i32) {
        sizes.for_each::<Self>(
            panel,
            sums,
            #[inline(always)]
            |_, panel, sums| {
                // SAFETY: the caller vouches for the patch, the panel and the sums.
                unsafe {
                    *sums.cast() =
                        words::one_by_four(*panel.cast(), patch, panel.add(4), sizes.steps)
                }
            },
        );
    }
}

impl Tile for Depthwise {
    type Element = i8;
    type Word = i32;
    const FORM: Form = Form { pixels: 1, channels: 4, depth: 1, staged: 0 };
    const IS_DEPTHWISE: bool = true;

    #[inline(always)]
    unsafe fn sums(patch: *const i8, panel: *const i32, sizes: Sizes, sums: *mut i32) {
        let Sizes { panels, steps, inputs, .. } = sizes;
        // SAFETY: the caller vouches for the patch, the panels and the sums.
        unsafe { words::depthwise(patch, panel, [panels, steps, inputs], sums) }
    }
}
