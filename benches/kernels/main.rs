//! Criterion benches of each kernel.
fn main() {}
