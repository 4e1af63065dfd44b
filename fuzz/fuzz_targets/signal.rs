//! The FFT, FIR filters (streaming too) and image filters.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| convlane_fuzz::check_family("signal", bytes));
