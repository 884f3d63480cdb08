//! Finding causes: comparing runs, pricing passes, bisecting, explaining and reducing.

pub mod bisect;
mod command;
pub mod diff;
mod difference;
pub mod explain;
pub mod impact;
mod minimize;
pub mod reduce;
mod replay;

use std::path::PathBuf;

pub use command::{TestCommand, shell_word};
pub use difference::Difference;

use crate::corpus::{DiscoverError, Input, ReadError};
use crate::pipeline::ConfigError;
use crate::report::ResultsError;

#[derive(Debug, thiserror::Error)]
pub enum InvestigateError {
    #[error("{}: {source}", path.display())]
    Read { path: PathBuf, source: ReadError },
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Discover(#[from] DiscoverError),
    #[error(transparent)]
    Results(#[from] ResultsError),
    /// The input is not as the command needs it.
    #[error("{0}")]
    Premise(String),
}

impl InvestigateError {
    /// For `map_err`.
    fn reading(input: &Input) -> impl Fn(ReadError) -> Self {
        |source| Self::Read { path: input.path.clone(), source }
    }
}
