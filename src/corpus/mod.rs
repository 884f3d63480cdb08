//! Finding, reading and scheduling input files.

mod shard;
mod source;

pub use shard::{Shard, ShardError};
pub use source::{ReadError, Source};
