//! Array results.
