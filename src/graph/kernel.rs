//! The calls that a graph is lowered to, and how the host runs each.

use super::copy::Strided;
use crate::buffer::Aligned;
use crate::{Activation, Backend};
use bytemuck::{cast_slice, cast_slice_mut};
use convlane_kernels::geometry::Axis;
use convlane_kernels::int8::{self, Quantization};
use convlane_kernels::layers::PoolKind;
use convlane_kernels::{Result, Workers, conv, device, tensor};

#[derive(Debug)]
pub(crate) enum Kernel {
    Conv {
        plan: Box<int8::Conv>,
        packed: Aligned,
    },
    FloatConv {
        plan: Box<conv::Conv>,
        packed: Aligned,
        bias: Option<Vec<f32>>,
    },
    DeviceConv {
        plan: Box<device::Conv>,
        packed: Aligned,
    },
    DeviceFloatConv {
        plan: Box<device::FloatConv>,
        packed: Aligned,
    },
    Pool(int8::Pool),
    Add(int8::Add),
    Mul(int8::Mul),
    Mean(int8::Mean),
    Softmax {
        plan: Box<int8::Softmax>,
        width: usize,
    },
    Table(Box<int8::Table>),
    /// These two also flip some bits of each byte.
    Quantize(Quantization, i8),
    Dequantize(Quantization, i8),
    Float(Float, Activation),
    Copy(Strided),
    Fill(u8),
}

/// The `f32` operators without weights, with the arguments of their functions in [`tensor`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Float {
    Pool(PoolKind, [usize; 2], [Axis; 2]),
    Add,
    Mul,
    Mean([usize; 3]),
    Softmax(usize, f32),
    Identity,
}

impl Kernel {
    /// How it sums its products, if it has any.
    pub fn algorithm(&self) -> Option<&'static str> {
        Some(match self {
            Self::Conv { plan, .. } => plan.method(),
            Self::FloatConv { plan, .. } => plan.algorithm().name(),
            Self::DeviceConv { plan, .. } => plan.method(),
            Self::DeviceFloatConv { plan, .. } => plan.method(),
            _ => return None,
        })
    }

    pub fn scratch_len(&self, workers: usize) -> usize {
        match self {
            Self::Conv { plan, .. } => plan.scratch_len(workers),
            Self::FloatConv { plan, .. } => plan.scratch_len(workers),
            Self::DeviceConv { plan, .. } => plan.scratch_len(),
            Self::DeviceFloatConv { plan, .. } => plan.scratch_len(),
            _ => 0,
        }
    }

    pub fn run(
        &self,
        backend: Backend,
        [a, b]: [&[u8]; 2],
        output: &mut [u8],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let x: &[i8] = cast_slice(a);
        match self {
            Self::Conv { plan, packed } => {
                plan.run(x, cast_slice(packed), cast_slice_mut(output), scratch, workers)
            }
            Self::FloatConv { plan, packed, bias } => plan.run(
                cast_slice(a),
                packed,
                bias.as_deref(),
                cast_slice_mut(output),
                scratch,
                workers,
            ),
            Self::DeviceConv { plan, packed } => {
                plan.run(x, cast_slice(packed), cast_slice_mut(output), scratch)
            }
            Self::DeviceFloatConv { plan, packed } => {
                plan.run(cast_slice(a), packed, cast_slice_mut(output), scratch)
            }
            Self::Pool(plan) => plan.run(backend, x, cast_slice_mut(output)),
            Self::Add(plan) => plan.run(backend, x, cast_slice(b), cast_slice_mut(output)),
            Self::Mul(plan) => plan.run(backend, x, cast_slice(b), cast_slice_mut(output)),
            Self::Mean(plan) => plan.run(backend, x, cast_slice_mut(output)),
            Self::Softmax { plan, width } => plan.run(*width, x, cast_slice_mut(output)),
            Self::Table(table) => table.run(x, cast_slice_mut(output)),
            &Self::Quantize(scale, flip) => {
                tensor::quantize(backend, scale, flip, cast_slice(a), cast_slice_mut(output))
            }
            &Self::Dequantize(scale, flip) => {
                tensor::dequantize(scale, flip, x, cast_slice_mut(output))
            }
            Self::Float(operator, activation) => {
                operator.run([cast_slice(a), cast_slice(b)], cast_slice_mut(output))?;
                activation.apply(backend, cast_slice_mut(output))
            }
            Self::Copy(copy) => copy.run(a, output),
            Self::Fill(byte) => {
                output.fill(*byte);
                Ok(())
            }
        }
    }
}

impl Float {
    fn run(self, [a, b]: [&[f32]; 2], output: &mut [f32]) -> Result<()> {
        match self {
            Self::Pool(kind, sizes, axes) => tensor::pool(kind, sizes, axes, a, output),
            Self::Add => tensor::add(a, b, output),
            Self::Mul => tensor::mul(a, b, output),
            Self::Mean(sides) => tensor::mean(sides, a, output),
            Self::Softmax(width, beta) => tensor::softmax(width, beta, a, output),
            Self::Identity => tensor::copy(&[[a.len(), 1, 1]], a, output),
        }
    }
}
