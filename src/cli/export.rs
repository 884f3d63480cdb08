//! `silmill export`: a results folder in the format of another tool.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::{Exit, Failure};
use crate::corpus::write_output;
use crate::report::Results;
use crate::report::export::{Direction, ExportOptions, Format, Table, export};

/// Convert a results folder for another tool
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill export results/runs/latest --format prometheus
  silmill export results/runs/latest --format parquet --table bailouts -o bailouts.parquet")]
pub(super) struct Export {
    /// A results folder
    #[arg(value_name = "DIR")]
    results: PathBuf,
    /// What to write
    #[arg(short, long)]
    format: Format,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// For github-benchmark: the figures for which this way is better [default: bigger]
    #[arg(long)]
    direction: Option<Direction>,
    /// For parquet: which CSV file [default: functions]
    #[arg(long)]
    table: Option<Table>,
    /// For lnt: the machine's name [default: silmill]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// For lnt: the number that orders runs [default: when the results were written, in Unix time]
    #[arg(long, value_name = "NUMBER")]
    order: Option<String>,
}

impl Export {
    pub fn execute(self) -> Result<Exit, Failure> {
        let Self { results, format, output, direction, table, machine, order } = self;
        let belongs_to = [
            ("--direction", direction.is_some(), Format::GithubBenchmark),
            ("--table", table.is_some(), Format::Parquet),
            ("--machine", machine.is_some(), Format::Lnt),
            ("--order", order.is_some(), Format::Lnt),
        ];
        if let Some((flag, ..)) = belongs_to.iter().find(|&&(_, is_given, owner)| is_given && owner != format) {
            return Err(Failure::new(format!("{flag} does not apply to this format")));
        }
        if format == Format::Parquet && output.is_none() && io::stdout().is_terminal() {
            return Err(Failure::new("Parquet is binary: name a file with -o"));
        }
        let results = Results::open(&results)?;
        let options = ExportOptions {
            direction: direction.unwrap_or_default(),
            table: table.unwrap_or_default(),
            machine,
            order,
        };
        let written = write_output(output.as_deref(), |out| export(&results, format, &options, out));
        match &output {
            Some(path) => written.map_err(Failure::at(path))?,
            None => written?,
        }
        Ok(Exit::Done)
    }
}
