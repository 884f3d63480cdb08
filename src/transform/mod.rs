//! Rewrites that several passes share.

pub mod dead_code;
