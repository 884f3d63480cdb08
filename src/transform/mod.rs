//! Rewrites that several passes share.

mod aggregates;
pub mod dead_code;
pub mod ssa_update;
pub mod stack_nesting;
