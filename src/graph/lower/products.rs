//! Convolution and dense layers: planned, with their weights packed.

use super::{Lowering, require};
use crate::buffer::Aligned;
use crate::graph::kernel::Kernel;
use crate::graph::{Kind, Window};
use crate::{Backend, Error, Result};
use convlane_kernels::conv::{Conv, Layout, Options};
use convlane_kernels::device;
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::int8::{self, Multiplier, Rounding, Weights};
use ndarray::ArrayView3;

impl Lowering<'_> {
    pub(super) fn conv(self, window: Window) -> Result<()> {
        let (&[batch, height, width, in_channels], &[out_channels, tall, wide, inputs]) =
            (&self.inputs[0].shape[..], &self.inputs[1].shape[..])
        else {
            return Err(Error::invalid("its input and weights need four axes"));
        };
        let fits = window.kernel == [tall, wide] && in_channels % inputs == 0;
        require(fits, "its weights do not fit its window and its input's channels")?;
        let ([rows, cols], groups) = (window.over([height, width]), in_channels / inputs);
        let shape = ConvShape { batch, in_channels, out_channels, groups, rows, cols };
        shape.check()?;
        self.expect_shape(&[batch, rows.output(), cols.output(), out_channels])?;
        self.product(shape, Rounding::Twice)
    }

    pub(super) fn dense(self) -> Result<()> {
        let &[out_channels, in_channels] = &self.inputs[1].shape[..] else {
            return Err(Error::invalid("its weights need two axes"));
        };
        let len = self.inputs[0].elements();
        require(len.is_multiple_of(in_channels), "its input is not whole rows for its weights")?;
        let (batch, rows, cols) = (len / in_channels, Axis::UNIT, Axis::UNIT);
        self.expect_elements(batch.saturating_mul(out_channels))?;
        self.product(
            ConvShape { batch, in_channels, out_channels, groups: 1, rows, cols },
            Rounding::Once,
        )
    }

    fn product(mut self, shape: ConvShape, rounding: Rounding) -> Result<()> {
        let has_bias = self.inputs.get(2).is_none_or(|bias| bias.elements() == shape.out_channels);
        require(has_bias, "its bias needs one value for each output channel")?;
        let kernel = if self.is_float() { self.float(shape) } else { self.int8(shape, rounding) }?;
        self.finish(kernel)
    }

    /// The options of a kernel for microcontrollers, if the backend is theirs.
    fn device_options(&self) -> Option<device::Options> {
        let (pool, lean) = (self.pool.map_or([1; 2], |(sides, _)| sides), self.settings.lean);
        (self.settings.backend == Backend::Scalar).then_some(device::Options { pool, lean })
    }

    fn float(&mut self, shape: ConvShape) -> Result<Kernel> {
        let (weights, activation) =
            (self.inputs[1].constant::<f32>(Kind::F32)?, self.node.activation);
        let bias = self.inputs.get(2).map(|bias| bias.constant(Kind::F32)).transpose()?;
        if let Some(options) = self.device_options() {
            let plan = plan!(self, device::FloatConv::new, shape, options, activation);
            let mut packed = Aligned::zeros(plan.packed_len())?;
            plan.pack(&weights, bias.as_deref(), &mut packed)?;
            return Ok(Kernel::DeviceFloatConv { plan: plan.into(), packed });
        }
        let options = Options { layout: Layout::Nhwc, activation, ..Options::default() };
        let plan = plan!(self, Conv::new, self.settings.backend, shape, options);
        let sides =
            (shape.out_channels, shape.rows.kernel * shape.cols.kernel, shape.group_inputs());
        let weights = ArrayView3::from_shape(sides, &weights).map_err(Error::invalid)?;
        let mut packed = Aligned::zeros(plan.packed_len())?;
        plan.pack(&Vec::from_iter(weights.permuted_axes([0, 2, 1]).iter().copied()), &mut packed)?;
        Ok(Kernel::FloatConv { plan: plan.into(), packed, bias })
    }

    fn int8(&mut self, shape: ConvShape, rounding: Rounding) -> Result<Kernel> {
        let (input, weights, output) =
            (self.inputs[0].quantization()?, self.inputs[1], self.output.quantization()?);
        require(weights.zero_point == 0, "its weights must have a zero point of 0")?;
        let has_scales = [1, shape.out_channels].contains(&weights.scales.len());
        require(has_scales, "its weights need one scale, or one for each output channel")?;
        let factor = |&scale: &f32| {
            Multiplier::of(f64::from(input.scale) * f64::from(scale) / f64::from(output.scale))
        };
        let scales = weights.scales.iter().cycle().take(shape.out_channels);
        let multipliers = scales.map(factor).collect::<Result<Vec<_>, _>>()?;
        let bias = self.inputs.get(2).map(|bias| bias.constant(Kind::I32)).transpose()?;
        let weights = Weights {
            values: &weights.constant(Kind::I8)?,
            bias: bias.as_deref(),
            multipliers: &multipliers,
            input_zero_point: input.zero_point,
        };
        if let Some(options) = self.device_options() {
            let plan = plan!(self, device::Conv::new, shape, options, rounding, self.clamp()?);
            let mut packed = Aligned::zeros(plan.packed_len())?;
            plan.pack(weights, bytemuck::cast_slice_mut(&mut packed))?;
            return Ok(Kernel::DeviceConv { plan: plan.into(), packed });
        }
        let plan =
            plan!(self, int8::Conv::new, self.settings.backend, shape, rounding, self.clamp()?);
        let mut packed = Aligned::zeros(plan.packed_len())?;
        plan.pack(weights, bytemuck::cast_slice_mut(&mut packed))?;
        Ok(Kernel::Conv { plan: plan.into(), packed })
    }
}
