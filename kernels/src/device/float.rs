//! The `f32` convolution. Its packed weights are panels alone.

use super::Options;
use super::driver::{self, Sizes, Tile, Word};
use super::layout::{Form, Kind, Layout};
use crate::geometry::ConvShape;
use crate::simd::scalar::Scalar;
use crate::{Activation, Error, Result, size};

const CHANNELS: usize = 4;
/// With the channels, sixteen sums and eight operands: what a Cortex-M's 32 registers hold.
const PIXELS: usize = 4;

/// A plan for a convolution of plain numbers.
#[derive(Clone, Copy, Debug)]
pub struct FloatConv {
    layout: Layout,
    activation: Activation,
}

impl FloatConv {
    /// Checks the shape, which needs at least one image and one weight. The activation is a ReLU,
    /// ReLU6 or none.
    pub const fn new(shape: ConvShape, options: Options, activation: Activation) -> Result<Self> {
        if !matches!(activation, Activation::Identity | Activation::Relu | Activation::Relu6) {
            let reason = "this convolution fuses only ReLU and ReLU6";
            return Err(Error::NotApplicable { what: "the activation", reason });
        }
        let forms = [Outer::<PIXELS>::FORM, Outer::<1>::FORM, Depthwise::FORM];
        Ok(Self { layout: tri!(Layout::new(shape, options, forms, 1)), activation })
    }

    /// The tile, as pixels by channels.
    pub const fn method(&self) -> &'static str {
        match self.layout.kind {
            Kind::Shared => "4x4",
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
        self.layout.panels_len
    }

    /// The length of the scratch.
    pub const fn scratch_len(&self) -> usize {
        self.layout.scratch[3]
    }

    /// Packs weights `[outputs][rows][columns][inputs / groups]`, and a bias for each output.
    pub fn pack(&self, weights: &[f32], bias: Option<&[f32]>, packed: &mut [f32]) -> Result<()> {
        let shape = &self.layout.shape;
        let weights = size::take("the weights", weights, shape.weights_len())?;
        let bias = bias.map(|bias| size::take("the bias", bias, shape.out_channels)).transpose()?;
        let packed = size::take_mut("the packed weights", packed, self.packed_len())?;
        self.layout.pack(weights, |channel| bias.map_or(0.0, |bias| bias[channel]), packed);
        Ok(())
    }

    /// Computes the output. It is inlined, so that a constant plan names one tile.
    #[inline(always)]
    pub fn run(
        &self,
        input: &[f32],
        packed: &[f32],
        output: &mut [f32],
        scratch: &mut [f32],
    ) -> Result<()> {
        let output = size::take_mut("the output", output, self.output_len())?;
        let clamp = self.activation.clamp(Scalar);
        let finish = &mut |at: usize, _, sums: &[f32]| {
            output[at..].iter_mut().zip(sums).for_each(|(value, &sum)| *value = clamp.apply(sum));
        };
        let run = match self.layout.kind {
            Kind::Shared => driver::run::<Outer<PIXELS>>,
            Kind::Single => driver::run::<Outer<1>>,
            Kind::Depthwise => driver::run::<Depthwise>,
        };
        // SAFETY: the layout was made for these tiles.
        unsafe { run(&self.layout, (input, 0.0), packed, scratch, finish) }
    }
}

impl Word for f32 {
    /// A NaN wins.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other || self.is_nan() { self } else { other }
    }
}

/// Each step is the outer product of `P` inputs and a weight for each channel.
struct Outer<const P: usize>;
struct Depthwise;

impl<const P: usize> Tile for Outer<P> {
    type Element = f32;
    type Word = f32;
    const FORM: Form =
        Form { pixels: P, channels: CHANNELS, depth: 1, staged: if P > 1 { P } else { 0 } };

    #[inline(always)]
    unsafe fn stage(patch: *const f32, pixel: usize, staged: *mut f32, steps: usize) {
        for step in 0..steps {
            // SAFETY: the caller vouches for the steps of both.
            unsafe { *staged.add(step * P + pixel) = *patch.add(step) };
        }
    }

    #[inline(always)]
    unsafe fn sums(source: *const f32, panel: *const f32, sizes: Sizes, sums: *mut f32) {
        sizes.for_each::<Self>(
            panel,
            sums,
            #[inline(always)]
            |_, panel, sums| {
                let (source, panel) = (source.cast::<[f32; P]>(), panel.cast::<[f32; CHANNELS]>());
                // SAFETY: the caller vouches for the patches, the panel and `P` rows of sums.
                unsafe {
                    let mut totals = [*panel; P];
                    for step in 0..sizes.steps {
                        let (inputs, weights) = (*source.add(step), *panel.add(1 + step));
                        for p in 0..P {
                            for c in 0..CHANNELS {
                                totals[p][c] += inputs[p] * weights[c];
                            }
                        }
                    }
                    for p in 0..P {
                        *sums.add(p * sizes.block).cast() = totals[p];
                    }
                }
            },
        );
    }
}

impl Tile for Depthwise {
    type Element = f32;
    type Word = f32;
    const FORM: Form = Outer::<1>::FORM;
    const IS_DEPTHWISE: bool = true;

    #[inline(always)]
    unsafe fn sums(patch: *const f32, panel: *const f32, sizes: Sizes, sums: *mut f32) {
        sizes.for_each::<Self>(
            panel,
            sums,
            #[inline(always)]
            |first, panel, sums| {
                let panel = panel.cast::<[f32; CHANNELS]>();
                // SAFETY: the caller vouches for the patch, the panel and the sums.
                unsafe {
                    let mut totals = *panel;
                    for tap in 0..sizes.steps {
                        let weights = *panel.add(sizes.steps - tap);
                        for c in 0..CHANNELS {
                            totals[c] += *patch.add(tap * sizes.inputs + first + c) * weights[c];
                        }
                    }
                    *sums.cast() = totals;
                }
            },
        );
    }
}
