//! Pooling, activations, losses, optimisers and the other layer kernels.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| convlane_fuzz::check_family("layers", bytes));
