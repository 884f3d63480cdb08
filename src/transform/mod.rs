//! Rewrites that several passes share.

pub mod accesses;
mod aggregates;
pub mod copy_expansion;
pub mod dead_code;
pub mod debug_variables;
mod forwarding;
pub mod lifetime_completion;
pub mod memberwise;
pub mod owned_lifetime;
pub mod reference_counts;
pub mod specialization;
pub mod ssa_update;
pub mod stack_nesting;
