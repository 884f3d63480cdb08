//! Finding, reading and scheduling input files.

mod cache;
mod contents;
mod discover;
pub mod dump;
mod frames;
mod output;
mod package;
mod schedule;
mod shard;
mod source;

pub use cache::{Cache, CacheKey};
pub use contents::{missing_function, why_not_sil};
pub use discover::{DiscoverError, STAGING_PREFIX, discover};
pub use output::{Scratch, Unfinished, discard_unfinished, write_output};
pub use package::Package;
pub use schedule::{Corpus, Input, Unread};
pub use shard::{Shard, ShardError};
pub use source::{MAX_FILE_BYTES, ReadError, Source, Stored};
