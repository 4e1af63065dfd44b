//! Convolution, planned once and run many times.

use crate::block::{self, Plan};
use crate::status::{Result, checked, input_and_output, status, values};
use crate::{CONVLANE_BAD_ARGUMENT, Refusal};
use convlane_kernels::conv::{Conv, Layout, Options};
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::{Activation, Backend, Serial};
use core::ffi::{c_int, c_void};

/// Tensors are `[batch][channels][rows][columns]`.
pub const CONVLANE_NCHW: c_int = 0;
/// Tensors are `[batch][rows][columns][channels]`.
pub const CONVLANE_NHWC: c_int = 1;
/// No activation.
pub const CONVLANE_IDENTITY: c_int = 0;
/// `max(x, 0)`.
pub const CONVLANE_RELU: c_int = 1;
/// `min(max(x, 0), 6)`.
pub const CONVLANE_RELU6: c_int = 2;

/// A window sliding along one axis. The output has
/// `(input + padding[0] + padding[1] - dilation * (kernel - 1) - 1) / stride + 1` positions.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ConvlaneAxis {
    /// The length of the input.
    pub input: usize,
    /// Taps in the window.
    pub kernel: usize,
    /// The distance between neighbouring windows, from 1.
    pub stride: usize,
    /// The distance between neighbouring taps, from 1.
    pub dilation: usize,
    /// Zeros before and after the input.
    pub padding: [usize; 2],
}

/// A batched, grouped 2-D correlation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ConvlaneConv {
    /// Images.
    pub batch: usize,
    /// Channels of the input, over all groups.
    pub in_channels: usize,
    /// Channels of the output, over all groups.
    pub out_channels: usize,
    /// Independent groups of channels, from 1.
    pub groups: usize,
    /// The vertical axis.
    pub rows: ConvlaneAxis,
    /// The horizontal axis.
    pub cols: ConvlaneAxis,
    /// `CONVLANE_NCHW` or `CONVLANE_NHWC`.
    pub layout: c_int,
    /// `CONVLANE_IDENTITY`, `CONVLANE_RELU` or `CONVLANE_RELU6`.
    pub activation: c_int,
}

impl Plan for Conv {
    const TAG: u32 = u32::from_le_bytes(*b"conv");

    fn lens(&self) -> [usize; 3] {
        [self.packed_len(), self.shape().out_channels, self.scratch_len(1)]
    }
}

unsafe fn plan(conv: *const ConvlaneConv) -> Result<Conv> {
    // SAFETY: the caller vouches for the description.
    let conv = unsafe { checked(conv, 1)?.read() };
    let ConvlaneConv { batch, in_channels, out_channels, groups, .. } = conv;
    let [rows, cols] =
        [conv.rows, conv.cols].map(|ConvlaneAxis { input, kernel, stride, dilation, padding }| {
            Axis { input, kernel, stride, dilation, padding }
        });
    let layout = [Layout::Nchw, Layout::Nhwc].get(conv.layout as usize);
    let activation =
        [Activation::Identity, Activation::Relu, Activation::Relu6].get(conv.activation as usize);
    let (&layout, &activation) = layout.zip(activation).ok_or(Refusal(CONVLANE_BAD_ARGUMENT))?;
    let shape = ConvShape { batch, in_channels, out_channels, groups, rows, cols };
    Ok(Conv::new(Backend::detect(), shape, Options { layout, activation, ..Options::default() })?)
}

/// Writes the size of the block of memory that a convolution needs.
///
/// # Safety
/// `conv` must be readable, and `bytes` writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convlane_conv_bytes(
    conv: *const ConvlaneConv,
    bytes: *mut usize,
) -> c_int {
    // SAFETY: the caller vouches for both.
    status(|| unsafe { block::write_bytes(&plan(conv)?, bytes) })
}

/// Plans a convolution in `bytes` bytes of `memory`, which needs no alignment but must not move.
/// It copies `weights`, `[out_channels][in_channels / groups][rows][columns]`, and `bias`, which
/// has a value for each output channel or is null.
///
/// # Safety
/// Each array must be as large as that says, and lie outside `memory`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convlane_conv_init(
    conv: *const ConvlaneConv,
    weights: *const f32,
    bias: *const f32,
    memory: *mut c_void,
    bytes: usize,
) -> c_int {
    // SAFETY: the caller vouches for all four.
    status(|| unsafe {
        let plan = plan(conv)?;
        let weights = values(weights, plan.shape().weights_len())?;
        let bias = values(bias, if bias.is_null() { 0 } else { plan.shape().out_channels })?;
        let [packed, own_bias, _] = block::create(memory, bytes, plan)?;
        own_bias[..bias.len()].copy_from_slice(bias);
        Ok(plan.pack(weights, packed)?)
    })
}

/// Computes the output. One thread at a time may use a block.
///
/// # Safety
/// `memory` must be from `convlane_conv_init`, and both tensors as large as it was told.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convlane_conv_run(
    memory: *mut c_void,
    input: *const f32,
    output: *mut f32,
) -> c_int {
    // SAFETY: the caller vouches for all three.
    status(|| unsafe {
        let (plan, [packed, bias, scratch]) = block::open::<Conv>(memory)?;
        let (input, output) = input_and_output(
            (input, plan.shape().input_len()),
            (output, plan.shape().output_len()),
        )?;
        Ok(plan.run(input, packed, Some(bias), output, scratch, &Serial)?)
    })
}
