//! Each convolution algorithm, and both gradients.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| convlane_fuzz::check_family("conv", bytes));
