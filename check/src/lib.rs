//! Differential testing of kernels against f64 loops.
