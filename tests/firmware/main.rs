//! Exported models and the kernels on emulated chips: `cargo test --test firmware -- --nocapture`.
//!
//! It needs qemu, Node.js, `arm-none-eabi-gcc` and Rust's targets; `.ci/run firmware` installs them.
//! Instruction counts are exact under the emulator, so unlike times they are asserted.

mod bench;
mod examples;
mod kernels;
mod models;
mod training;
