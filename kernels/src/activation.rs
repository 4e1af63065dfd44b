//! Element-wise activations and their gradients. NaN always gives NaN.
//!
//! Kernels fuse an activation in two steps: its clamp while the tile is in registers, and whatever
//! remains while the tile is in the level 1 cache.

use crate::simd::{Simd, Vector, math};
use crate::{Backend, Result, size};

/// A function applied to each element.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activation {
    /// x.
    #[default]
    Identity,
    /// max(x, 0).
    Relu,
    /// min(max(x, 0), 6).
    Relu6,
    /// x above 0, and x times the given slope elsewhere.
    LeakyRelu(f32),
    /// 1 / (1 + e^-x).
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// -1, 0 or 1. Its gradient is 0.
    Sign,
}

/// The part of an activation that is cheap enough to apply to a tile in registers.
#[derive(Clone, Copy)]
pub(crate) struct Clamp<V> {
    low: V,
    high: V,
}

impl<V: Vector> Clamp<V> {
    #[inline(always)]
    pub(crate) fn apply(self, x: V) -> V {
        self.high.min(self.low.max(x))
    }

    /// `gradient` where the clamp leaves `x` alone, and `zero` where it does not.
    #[inline(always)]
    pub(crate) fn gate(self, x: V, gradient: V, zero: V) -> V {
        V::select(V::either(x.le(self.low), self.high.le(x)), zero, gradient)
    }
}

impl Activation {
    /// The name, such as `leaky_relu`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Identity => "identity",
            Self::Relu => "relu",
            Self::Relu6 => "relu6",
            Self::LeakyRelu(_) => "leaky_relu",
            Self::Sigmoid => "sigmoid",
            Self::Tanh => "tanh",
            Self::Sign => "sign",
        }
    }

    /// The bounds of a ReLU; for the other activations, a clamp that changes nothing.
    #[inline(always)]
    pub(crate) fn clamp<S: Simd>(self, simd: S) -> Clamp<S::Vector> {
        let (low, high) = match self {
            Self::Relu => (0.0, f32::INFINITY),
            Self::Relu6 => (0.0, 6.0),
            _ => (f32::NEG_INFINITY, f32::INFINITY),
        };
        Clamp { low: simd.splat(low), high: simd.splat(high) }
    }

    /// What is left to do after [`clamp`](Self::clamp).
    #[inline(always)]
    pub(crate) fn after_clamp(self) -> Self {
        if matches!(self, Self::Relu | Self::Relu6) { Self::Identity } else { self }
    }

    /// Applies the activation in place. It is a call, not inlined code, and free for `Identity`.
    #[inline(always)]
    pub(crate) fn apply_with<S: Simd>(self, simd: S, values: &mut [f32]) {
        if self != Self::Identity {
            simd.enter(
                #[inline(always)]
                move || self.apply_inline(simd, values),
            );
        }
    }

    #[inline(always)]
    fn apply_inline<S: Simd>(self, simd: S, values: &mut [f32]) {
        macro_rules! map {
            (|$x:ident| $y:expr) => {
                simd.update(
                    values,
                    [],
                    #[inline(always)]
                    |$x, []| $y,
                )
            };
        }
        let (zero, one, clamp) = (simd.zero(), simd.splat(1.0), self.clamp(simd));
        match self {
            Self::Identity | Self::Relu | Self::Relu6 => map!(|x| clamp.apply(x)),
            Self::LeakyRelu(slope) => {
                map!(|x| Vector::select(zero.lt(x), x, x * simd.splat(slope)))
            }
            Self::Sigmoid => map!(|x| math::sigmoid(simd, x)),
            Self::Tanh => map!(|x| math::tanh(simd, x)),
            Self::Sign => {
                map!(|x| Vector::select(zero.lt(x), one, Vector::select(x.lt(zero), -one, x)));
            }
        }
    }

    /// Applies the activation to each of `values`, in place.
    pub fn apply(self, backend: Backend, values: &mut [f32]) -> Result<()> {
        dispatch!(backend, simd => self.apply_with(simd, values))
    }

    /// Turns `gradient`, taken at the activation's `output`, into the gradient at its input.
    ///
    /// A leaky ReLU's slope must not be negative, since the output alone decides the side.
    pub fn backward(self, backend: Backend, output: &[f32], gradient: &mut [f32]) -> Result<()> {
        size::same("the gradient's length", output.len(), gradient.len())?;
        dispatch!(backend, simd => self.backward_inline(simd, output, gradient))
    }

    #[inline(always)]
    fn backward_inline<S: Simd>(self, simd: S, output: &[f32], gradient: &mut [f32]) {
        macro_rules! map {
            (|$y:ident, $dy:ident| $dx:expr) => {
                simd.update(
                    gradient,
                    [output],
                    #[inline(always)]
                    |$dy, [$y]| $dx,
                )
            };
        }
        let (zero, one, clamp) = (simd.zero(), simd.splat(1.0), self.clamp(simd));
        match self {
            Self::Identity => {}
            Self::Relu => map!(|y, dy| Vector::select(y.le(zero), zero, dy)),
            Self::Relu6 => map!(|y, dy| clamp.gate(y, dy, zero)),
            Self::LeakyRelu(slope) => {
                map!(|y, dy| Vector::select(zero.lt(y), dy, dy * simd.splat(slope)));
            }
            Self::Sigmoid => map!(|y, dy| dy * (one - y) * y),
            Self::Tanh => map!(|y, dy| dy * y.neg_mul_add(y, one)),
            Self::Sign => gradient.fill(0.0),
        }
    }
}
