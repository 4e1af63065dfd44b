//! FIR filters.
