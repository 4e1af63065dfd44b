//! Convolution.

pub(crate) mod stencil;
