//! Matrix and vector operations.
