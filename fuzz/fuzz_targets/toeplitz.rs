//! Toeplitz, circulant and Hankel products, and the solver.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| convlane_fuzz::check_family("toeplitz", bytes));
