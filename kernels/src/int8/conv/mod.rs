//! Convolution of any geometry, and with it depthwise layers, dense layers and matrix products.
//!
//! A band of the input is *staged* in scratch: padded with its zero point, and converted to the
//! elements that the instruction set multiplies. Tiles then read their windows from it where they
//! lie, with output channels in the lanes, and requantise in the registers.

mod layout;
mod pack;
mod tile;

use super::{Multiplier, Output, Rounding};
use crate::geometry::{Axis, ConvShape};
use crate::simd::integer::Set;
use crate::workers::{Disjoint, Scratch};
use crate::{Backend, Error, Result, Workers, device, reference, size};
use core::slice::from_raw_parts_mut;
use layout::Layout;
use tile::{Job, Target};

/// What [`Conv::pack`] takes.
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    /// `[outputs][rows][columns][inputs / groups]`.
    pub values: &'a [i8],
    /// One for each output channel, in the scale of its sums; or none.
    pub bias: Option<&'a [i32]>,
    /// One for each output channel: the input's scale times its weights', over the output's.
    pub multipliers: &'a [Multiplier],
    /// The input's zero point, which is folded into the bias.
    pub input_zero_point: i8,
}

impl<'a> Weights<'a> {
    /// Exactly what a shape needs of each slice.
    pub(crate) fn fitted(self, shape: &ConvShape) -> Result<Self> {
        let outputs = shape.out_channels;
        Ok(Self {
            values: size::take("the weights", self.values, shape.weights_len())?,
            bias: self.bias.map(|bias| size::take("the bias", bias, outputs)).transpose()?,
            multipliers: size::take("the multipliers", self.multipliers, outputs)?,
            ..self
        })
    }

    /// The `patch` weights of one output channel.
    pub(crate) fn of_channel(&self, channel: usize, patch: usize) -> &'a [i8] {
        &self.values[channel * patch..][..patch]
    }

    /// A channel's bias, for inputs that keep their zero point and have `offset` added.
    pub(crate) fn folded_bias(&self, channel: usize, patch: usize, offset: i32) -> i32 {
        let own = self.of_channel(channel, patch).iter();
        let total = own.fold(0i32, |sum, &weight| sum.wrapping_add(weight.into()));
        let zero = i32::from(self.input_zero_point) + offset;
        self.bias.map_or(0, |bias| bias[channel]).wrapping_sub(zero.wrapping_mul(total))
    }
}

#[derive(Clone, Copy, Debug)]
enum Method {
    Vectors(Layout),
    Registers(device::Conv),
    /// Also for a convolution without products.
    Loops,
}

/// A plan for a quantised convolution of NHWC tensors.
#[derive(Clone, Copy, Debug)]
pub struct Conv {
    backend: Backend,
    shape: ConvShape,
    rounding: Rounding,
    output: Output,
    method: Method,
    output_len: usize,
    packed_len: usize,
    scratch: Scratch,
}

impl Conv {
    /// Plans for the best instructions that `backend` has on this CPU.
    pub fn new(
        backend: Backend,
        shape: ConvShape,
        rounding: Rounding,
        output: Output,
    ) -> Result<Self> {
        shape.check()?;
        let has_products = shape.input_len() > 0 && shape.output_len() > 0;
        let (method, packed_len, scratch) = match Set::of(backend) {
            Some(set) if has_products => {
                let layout = Layout::new(set, shape)?;
                let scratch = layout.scratch(shape.multiply_adds())?;
                (Method::Vectors(layout), layout.packed_len()?, scratch)
            }
            None if has_products && backend == Backend::Scalar => {
                let plan = device::Conv::new(shape, device::Options::FASTEST, rounding, output)?;
                let scratch = Scratch::new(plan.scratch_len(), 0, 1)?;
                (Method::Registers(plan), plan.packed_len(), scratch)
            }
            _ => (Method::Loops, pack::plain_len(&shape)?, Scratch::default()),
        };
        Ok(Self {
            backend,
            shape,
            rounding,
            output,
            method,
            output_len: shape.output_len(),
            packed_len,
            scratch,
        })
    }

    /// A dense layer, or the product of an `m` by `k` matrix and the transpose of an `n` by `k` one.
    pub fn dense(backend: Backend, [m, n, k]: [usize; 3], output: Output) -> Result<Self> {
        let (rows, cols) = (Axis::UNIT, Axis::UNIT);
        let shape = ConvShape { batch: m, in_channels: k, out_channels: n, groups: 1, rows, cols };
        Self::new(backend, shape, Rounding::Once, output)
    }

    /// The shape that was planned for.
    pub fn shape(&self) -> &ConvShape {
        &self.shape
    }

    /// How products are summed: `vnni`, `sdot`, `pairs` of 16 bits, `naive`, or as
    /// [`device::Conv::method`] says.
    pub fn method(&self) -> &'static str {
        match &self.method {
            Method::Vectors(layout) => layout.set.name(),
            Method::Registers(plan) => plan.method(),
            Method::Loops => "naive",
        }
    }

    /// The plan, if it has this [`method`](Self::method). Weights that were packed on another CPU
    /// suit only the method that they were packed for.
    pub fn require(self, method: &str) -> Result<Self> {
        let reason = "this CPU's instructions need another layout";
        let refusal = Error::NotApplicable { what: "the packing", reason };
        if self.method() == method { Ok(self) } else { Err(refusal) }
    }

    /// The length of the packed weights.
    pub fn packed_len(&self) -> usize {
        self.packed_len
    }

    /// The length of the scratch for that many workers. It is `f32`, like every plan's.
    pub fn scratch_len(&self, workers: usize) -> usize {
        self.scratch.len(workers)
    }

    /// Packs weights for this plan. They run fastest from a 64-byte boundary.
    pub fn pack(&self, weights: Weights<'_>, packed: &mut [i32]) -> Result<()> {
        let weights = weights.fitted(&self.shape)?;
        let packed = size::take_mut("the packed weights", packed, self.packed_len)?;
        match &self.method {
            Method::Vectors(layout) => pack::panels(layout, &self.shape, weights, packed),
            Method::Registers(plan) => plan.pack(weights, packed)?,
            Method::Loops => pack::plain(weights, packed),
        }
        Ok(())
    }

    /// Computes the output.
    pub fn run(
        &self,
        input: &[i8],
        packed: &[i32],
        output: &mut [i8],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let output = size::take_mut("the output", output, self.output_len)?;
        let target = Target::Bytes(Disjoint::new(output.as_mut_ptr()));
        // SAFETY: the target is the whole output.
        unsafe { self.run_to(target, input, packed, scratch, workers) }
    }

    /// Computes the sums with their bias, and does not requantise them.
    pub fn sums(
        &self,
        input: &[i8],
        packed: &[i32],
        sums: &mut [i32],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let sums = size::take_mut("the sums", sums, self.output_len)?;
        let target = Target::Sums(Disjoint::new(sums.as_mut_ptr()));
        // SAFETY: the target is the whole output.
        unsafe { self.run_to(target, input, packed, scratch, workers) }
    }

    unsafe fn run_to(
        &self,
        target: Target,
        input: &[i8],
        packed: &[i32],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let input = size::take("the input", input, self.shape.input_len())?;
        let packed = size::take("the packed weights", packed, self.packed_len)?;
        let (shared, mut team) = self.scratch.split(scratch, workers)?;
        let (backend, Self { rounding, output, .. }) = (self.backend.require()?, *self);
        if let Method::Registers(plan) = &self.method {
            let len = self.output_len;
            // SAFETY: the caller vouches for the whole output.
            return unsafe {
                match target {
                    Target::Bytes(to) => {
                        plan.run(input, packed, from_raw_parts_mut(to.ptr(), len), shared)
                    }
                    Target::Sums(to) => {
                        plan.sums(input, packed, from_raw_parts_mut(to.ptr(), len), shared)
                    }
                }
            };
        }
        let Method::Vectors(layout) = &self.method else {
            let (zero_point, channels, weights) = pack::unpack_plain(&self.shape, packed);
            for at in 0..self.output_len {
                let [bias, mantissa, shift] = channels[at % channels.len()];
                let sum = reference::int8::conv_sum(&self.shape, input, zero_point, weights, at);
                let multiplier = Multiplier::unpacked(mantissa, shift);
                // SAFETY: the caller vouches for the whole output.
                unsafe { target.put(at, sum.wrapping_add(bias), multiplier, rounding, output) };
            }
            return Ok(());
        };
        let job = Job { layout, input, packed, target, rounding, output };
        dispatch_integers!(backend, layout.set, simd => team.run(layout.bands(), &|band, scratch| {
            // SAFETY: the buffers have the planned lengths, and each band has outputs of its own.
            unsafe { job.run_band(simd, band, scratch) }
        }))
    }
}
