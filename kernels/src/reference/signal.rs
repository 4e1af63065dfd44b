//! Signal operations.
