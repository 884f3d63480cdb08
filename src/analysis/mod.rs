//! Read-only analyses that several passes share.

pub mod borrows;
pub mod decomposition;
pub mod lexical;
pub mod liveness;
pub mod on_stack;
