//! The operators that compute without weights.

use super::{Lowering, require};
use crate::graph::kernel::{Float, Kernel};
use crate::graph::{Kind, Op, Value, Window};
use crate::{Activation, Error, Result};
use convlane_kernels::int8::{self, Multiplier, Rounding, Table};
use convlane_kernels::layers::PoolKind;
use convlane_kernels::reference;

/// What turns a value's bytes into `i8`, and back.
fn flip(value: &Value) -> i8 {
    if value.kind == Kind::U8 { i8::MIN } else { 0 }
}

impl Lowering<'_> {
    fn float_kernel(&self, kernel: Float) -> Kernel {
        Kernel::Float(kernel, self.node.activation)
    }

    pub(super) fn pool(mut self, window: Window) -> Result<()> {
        let &[batch, height, width, channels] = &self.inputs[0].shape[..] else {
            return Err(Error::invalid("its input needs four axes"));
        };
        let axes = window.over([height, width]);
        self.expect_shape(&[
            batch,
            axes[0].checked_output()?,
            axes[1].checked_output()?,
            channels,
        ])?;
        self.expect_same_scale()?;
        let kind =
            if matches!(self.node.op, Op::MaxPool(_)) { PoolKind::Max } else { PoolKind::Average };
        let kernel = match self.is_float() {
            true => self.float_kernel(Float::Pool(kind, [batch, channels], axes)),
            false => Kernel::Pool(plan!(
                self,
                int8::Pool::new,
                kind,
                [batch, channels],
                axes,
                self.clamp()?.range
            )),
        };
        self.finish(kernel)
    }

    pub(super) fn binary(mut self) -> Result<()> {
        let (operands, is_add) =
            ([self.broadcast(0)?, self.broadcast(1)?], self.node.op == Op::Add);
        let kernel = if self.is_float() {
            self.float_kernel(if is_add { Float::Add } else { Float::Mul })
        } else {
            let scales = [self.inputs[0].quantization()?, self.inputs[1].quantization()?];
            let (result, range) = (self.output.quantization()?, self.clamp()?.range);
            match is_add {
                true => Kernel::Add(plan!(self, int8::Add::new, scales, result, range)),
                false => Kernel::Mul(plan!(self, int8::Mul::new, scales, result, range)),
            }
        };
        self.call(kernel, operands, self.node.output);
        Ok(())
    }

    pub(super) fn mean(mut self, axes: &[usize]) -> Result<()> {
        let shape = &self.inputs[0].shape;
        require(axes.iter().all(|&axis| axis < shape.len()), "its input has no such axis")?;
        let long = || axes.iter().copied().filter(|&axis| shape[axis] > 1);
        let span = long().min().unwrap_or(0)..long().max().map_or(0, |last| last + 1);
        let adjoin = span.clone().all(|axis| shape[axis] == 1 || axes.contains(&axis));
        require(adjoin, "its axes must be neighbours")?;
        let sides @ [outer, _, inner]: [usize; 3] =
            [&shape[..span.start], &shape[span.clone()], &shape[span.end..]]
                .map(|part| part.iter().product());
        self.expect_elements(outer * inner)?;
        let kernel = match self.is_float() {
            true => self.float_kernel(Float::Mean(sides)),
            false => Kernel::Mean(plan!(
                self,
                int8::Mean::new,
                sides,
                self.inputs[0].quantization()?,
                self.output.quantization()?
            )),
        };
        self.finish(kernel)
    }

    pub(super) fn softmax(mut self, beta: f32) -> Result<()> {
        self.expect_shape(&self.inputs[0].shape)?;
        let width = self.output.shape.last().copied().unwrap_or(1);
        if self.is_float() {
            let kernel = self.float_kernel(Float::Softmax(width, beta));
            return self.finish(kernel);
        }
        let is_usual = self.output.quantization()? == int8::Softmax::OUTPUT;
        require(is_usual, "its output needs a scale of 1/256 and a zero point of -128")?;
        let plan = plan!(self, int8::Softmax::new, self.inputs[0].quantization()?.scale, beta);
        self.finish(Kernel::Softmax { plan: plan.into(), width })
    }

    pub(super) fn activation(self) -> Result<()> {
        self.expect_shape(&self.inputs[0].shape)?;
        if self.is_float() {
            let kernel = self.float_kernel(Float::Identity);
            return self.finish(kernel);
        }
        let (input, output, clamp) =
            (self.inputs[0].quantization()?, self.output.quantization()?, self.clamp()?);
        // Each factor is worked out in `f32`, as the reference does.
        let factor = |slope: f32| Multiplier::of((input.scale * slope / output.scale).into());
        let table = match self.node.activation {
            curve @ (Activation::Sigmoid | Activation::Tanh | Activation::Sign) => {
                Table::new(|byte| {
                    let level =
                        reference::activate(curve, input.dequantize(byte)) * output.scale.recip();
                    clamp.byte(level.round() as i32)
                })
            }
            linear => {
                let slope = if let Activation::LeakyRelu(slope) = linear { slope } else { 1.0 };
                let factors = [factor(1.0)?, factor(slope)?];
                Table::new(|byte| {
                    let level = i32::from(byte) - i32::from(input.zero_point);
                    clamp.byte(factors[usize::from(level < 0)].apply(level, Rounding::Twice))
                })
            }
        };
        self.finish(Kernel::Table(table.into()))
    }

    pub(super) fn convert(self) -> Result<()> {
        let (input, output) = (self.inputs[0], self.output);
        self.expect_shape(&input.shape)?;
        let kernel = match (input.kind, output.kind) {
            (Kind::F32, Kind::I8 | Kind::U8) => {
                Kernel::Quantize(output.quantization()?, flip(output))
            }
            (Kind::I8 | Kind::U8, Kind::F32) => {
                Kernel::Dequantize(input.quantization()?, flip(input))
            }
            (Kind::I8 | Kind::U8, Kind::I8 | Kind::U8) => {
                let (from, clamp) = (input.quantization()?, self.clamp()?);
                let factor = Multiplier::of(f64::from(from.scale) / f64::from(output.scales[0]))?;
                Kernel::Table(Box::new(Table::new(|byte| {
                    let level = i32::from(byte ^ flip(input)) - i32::from(from.zero_point);
                    clamp.byte(factor.apply(level, Rounding::Twice)) ^ flip(output)
                })))
            }
            (from, to) => {
                return Err(Error::Invalid(format!(
                    "it cannot convert {} to {}",
                    from.name(),
                    to.name()
                )));
            }
        };
        self.finish(kernel)
    }
}
