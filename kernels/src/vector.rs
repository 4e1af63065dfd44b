//! Vector operations.
