//! Finding, reading and scheduling input files.

mod source;

pub use source::{ReadError, Source};
