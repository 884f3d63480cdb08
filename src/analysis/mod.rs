//! Read-only analyses that several passes share.

pub mod access_path;
pub mod address_uses;
pub mod alias;
pub mod availability;
pub mod barriers;
pub mod borrows;
pub mod budget;
pub mod decomposition;
pub mod effects;
mod inst_effects;
pub mod lexical;
pub mod liveness;
pub mod movement;
pub mod on_stack;
pub mod places;
pub mod rc_identity;
pub mod reachability;
pub mod retains;
