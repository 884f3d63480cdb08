//! `silmill record`: adds a run to the history.

use std::io::{self, Write};
use std::path::PathBuf;

use super::{Exit, Failure};
use crate::report::{History, HistoryError, Recorded, Results, RunLabels};

pub(super) const DEFAULT_HISTORY: &str = "results/runs/history.sqlite";

/// Add a results folder to the history, a SQLite file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill record results/runs/latest
  silmill record results/runs/latest --label nightly --commit 3f2a91c")]
pub(super) struct Record {
    /// A results folder
    #[arg(value_name = "DIR")]
    results: PathBuf,
    /// It is made if there is none
    #[arg(long, value_name = "FILE", default_value = DEFAULT_HISTORY)]
    history: PathBuf,
    /// A name for the run, or for the series that it belongs to
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Such as 2026-03-01 or 2026-03-01T04:00:00Z [default: when the results were written]
    #[arg(long)]
    date: Option<String>,
    /// The commit that was measured
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
    /// The toolchain that made the dumps [default: what their manifests say]
    #[arg(long, value_name = "TEXT")]
    toolchain: Option<String>,
}

impl Record {
    pub fn execute(self) -> Result<Exit, Failure> {
        let Self { results, history: path, label, date, commit, toolchain } = self;
        let results = Results::open(&results)?;
        let labels =
            RunLabels { label: label.unwrap_or_default(), commit: commit.unwrap_or_default(), date, toolchain };
        path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(Failure::at(&path))?;
        let recorded = History::open_or_create(&path).and_then(|mut history| history.record(&results, &labels));
        let message = match recorded {
            Ok(Recorded::Added { id, changed_functions }) => {
                format!("Recorded run {id} in {}. Functions with new results: {changed_functions}", path.display())
            }
            Ok(Recorded::AlreadyThere { id }) => format!("Already recorded, as run {id} in {}", path.display()),
            Err(error @ (HistoryError::BadDate(_) | HistoryError::Results(_))) => return Err(error.into()),
            Err(error) => return Err(Failure::at(&path)(error)),
        };
        writeln!(io::stdout(), "{message}.")?;
        Ok(Exit::Done)
    }
}
