//! Bounds on one function, far above anything that a compiler prints.

/// The largest function in the standard library is under 5 MiB.
pub const MAX_FUNCTION_BYTES: usize = 128 << 20;
pub const MAX_LINE_BYTES: usize = 4 << 20;
