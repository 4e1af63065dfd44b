//! The families of cases that cover convlane's own kernels.
//!
//! A line in the list below gives a family its property test, its place in `convlane check` and,
//! by the first word of its name, its fuzz target.

pub mod activation;
pub mod conv;
pub mod device;
pub mod fft;
pub mod filter;
pub mod fir;
pub mod gemm;
pub mod int8;
pub mod layers;
pub mod toeplitz;
pub mod vector;

mod registry;
pub use registry::Entry;

macro_rules! families {
    ($($name:ident: $family:ty,)+) => {
        /// Every family.
        pub const ALL: &[Entry] = &[$(Entry::of::<$family>(stringify!($name))),+];

        #[cfg(test)]
        mod properties {
            use super::*;
            $(#[test]
            fn $name() {
                crate::assert_family::<$family>();
            })+
        }
    };
}

families! {
    // Matrices and vectors.
    gemm: gemm::Product,
    gemm_large: gemm::LargeProduct,
    gemm_invalid: gemm::InvalidProduct,
    vector_reduce: vector::Reduce,
    vector_update: vector::Update,

    // Convolution.
    conv: conv::Convolve,
    conv_extreme: conv::Extreme,

    // Signals.
    fft_roots_of_unity: fft::Evaluate,
    fir_convolve: fir::Convolve,
    fir_stream: fir::Streamed,
    fir_invalid: fir::ExtremeConvolve,
    toeplitz_product: toeplitz::Product,
    toeplitz_solve: toeplitz::Solve,
    filter_image: filter::Filter,
    filter_invalid: filter::ExtremeFilter,

    // Quantised kernels.
    int8_conv: int8::Convolve,
    int8_binary: int8::Binary,
    int8_pool: int8::Pooled,
    int8_softmax: int8::Shares,
    int8_invalid: int8::Extreme,

    // Microcontrollers.
    device_int8: device::Quantized,
    device_float: device::Float,
    device_operators: device::Operators,

    // Layers.
    layer_activation: activation::Activate,
    layer_conv: layers::conv::ConvLayer,
    layer_winograd: layers::conv::WinogradLayer,
    layer_pool: layers::pool::PoolLayer,
    layer_norm: layers::norm::NormLayer,
    layer_loss: layers::loss::LossLayer,
    layer_transfer: layers::shard::Transfer,
    layer_update: layers::optim::Update,
    layer_invalid: layers::invalid::InvalidLayer,
}
