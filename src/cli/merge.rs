//! `silmill merge`: joins the results of shards.

use std::path::PathBuf;

use super::{Exit, Failure, run};
use crate::report;

/// Join the results of every shard into those of one whole run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  silmill merge shard-1 shard-2 shard-3 -o results/runs/latest")]
pub(super) struct Merge {
    /// The results folder of each `run --shard I/N`
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// The results folder to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Merge {
    pub fn execute(self) -> Result<Exit, Failure> {
        let (summary, timings) = report::merge(&self.shards, &self.output)?;
        run::conclude(&summary, &timings, &self.output)
    }
}
