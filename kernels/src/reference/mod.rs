//! Plain loops for every operation, generic over the number type: in `f64` they are the oracle
//! that the kernels are tested against, and in `f32` the baseline that they are timed against.
//!
//! They follow the definitions and check nothing: a slice too short for its shape panics.

pub mod conv;
pub mod int8;
pub mod layers;
pub mod linalg;
pub mod signal;

use crate::Activation;

/// The number types that the loops run in.
pub trait Real: num_traits::Float + core::ops::AddAssign + From<f32> {}

impl Real for f32 {}
impl Real for f64 {}

/// An activation of one value.
pub fn activate<T: Real>(activation: Activation, x: T) -> T {
    let (zero, one, six) = (T::zero(), T::one(), 6.0.into());
    match activation {
        Activation::Relu | Activation::Relu6 if x < zero => zero,
        Activation::Relu6 if x > six => six,
        Activation::LeakyRelu(slope) if x <= zero => x * slope.into(),
        Activation::Sigmoid => one / (one + (-x).exp()),
        Activation::Tanh => x.tanh(),
        Activation::Sign if x != zero => x.signum(),
        _ => x,
    }
}
