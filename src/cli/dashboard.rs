//! `silmill dashboard`: the history as one HTML page.

use std::path::PathBuf;

use super::exit::note;
use super::record::DEFAULT_HISTORY;
use super::{Exit, Failure};
use crate::corpus::write_output;
use crate::pipeline::Registry;
use crate::report::{History, Page, Selection};

/// Write the history as one HTML page that works offline
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill dashboard
  silmill dashboard --label nightly --last 30 -o site/index.html")]
pub(super) struct Dashboard {
    /// The file that `silmill record` adds to
    #[arg(long, value_name = "FILE", default_value = DEFAULT_HISTORY)]
    history: PathBuf,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "results/runs/dashboard.html")]
    output: PathBuf,
    /// Only the runs with this label
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Only the newest N runs
    #[arg(long, value_name = "N", default_value_t = 365, value_parser = clap::value_parser!(u32).range(1..))]
    last: u32,
}

impl Dashboard {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let selection = Selection { label: self.label, last: self.last };
        let page = History::open(&self.history).and_then(|history| Page::of_history(&history, &selection, registry));
        let page = page.map_err(Failure::at(&self.history))?;
        let folder_made = self.output.parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder_made.and_then(|()| write_output(Some(&self.output), |out| page.write(out)));
        written.map_err(Failure::at(&self.output))?;
        note(format_args!("The dashboard is in {}", self.output.display()));
        Ok(Exit::Done)
    }
}
