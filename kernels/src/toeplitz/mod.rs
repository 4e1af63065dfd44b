//! Toeplitz products.
