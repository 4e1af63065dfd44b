//! Winograd transforms.
