//! `silmill diff`: compares two results folders, or two folders of dumps.

use std::path::PathBuf;

use super::exit::note;
use super::{Exit, Failure};
use crate::corpus::write_output;
use crate::investigate::diff::{Format, Gate, compare};

/// Compare two results folders, or two folders of dumps, function by function
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill diff results/runs/before results/runs/after --fail-on 'copies_removed<-0.5%'
  silmill diff dumps-6.2 dumps-6.3 --format markdown")]
pub(super) struct Diff {
    /// A results folder, or a dump or a folder of them
    old: PathBuf,
    /// Another of the same kind
    new: PathBuf,
    /// How to print the tables
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit 1 if a total changes so, at any stage or at STAGE
    #[arg(long, value_name = "[STAGE:]METRIC<|>AMOUNT[%]")]
    fail_on: Vec<Gate>,
    /// How many regressions and improvements to keep, and rows of each table to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Diff {
    pub fn execute(self) -> Result<Exit, Failure> {
        let comparison = compare(&self.old, &self.new, self.top)?;
        let tripped = self
            .fail_on
            .iter()
            .map(|gate| gate.check(&comparison))
            .collect::<Result<Vec<_>, _>>()
            .map_err(Failure::new)?
            .concat();
        let written = write_output(self.output.as_deref(), |out| comparison.write(self.format, self.top, out));
        Failure::unless_closed_pipe(written)?;
        tripped.iter().for_each(|message| note(format_args!("gate {message}")));
        if comparison.has_lost_coverage() {
            let (functions, modules) = (comparison.newly_unprocessed.len(), comparison.lost_modules.len());
            note(format_args!(
                "coverage was lost: {functions} functions are newly unprocessed, and {modules} modules are gone"
            ));
            return Ok(Exit::Unprocessed);
        }
        Ok(if tripped.is_empty() { Exit::Done } else { Exit::Finding })
    }
}
