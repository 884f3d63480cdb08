//! The command line: one file for each command.

mod arguments;
mod bisect;
mod completions;
mod dashboard;
mod diff;
mod dump;
mod exit;
mod explain;
mod export;
mod impact;
mod merge;
mod opt;
mod passes;
mod progress;
mod record;
mod reduce;
mod run;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use exit::{Exit, Failure};

use crate::corpus::discard_unfinished;
use crate::pipeline::Registry;

/// The exit code that shells give a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Runs Swift's ownership passes over dumps of SIL, and counts what they do and why they decline.
#[derive(Parser)]
#[command(name = "silmill", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one for each core]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Opt(opt::Opt),
    Verify(verify::Verify),
    Merge(merge::Merge),
    Diff(diff::Diff),
    Impact(impact::Impact),
    Bisect(bisect::Bisect),
    Explain(explain::Explain),
    Reduce(reduce::Reduce),
    Passes(passes::Passes),
    Completions(completions::Completions),
    Dump(dump::Dump),
    Record(record::Record),
    Dashboard(dashboard::Dashboard),
    Export(export::Export),
}

impl Command {
    fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        match self {
            Self::Run(command) => command.execute(registry),
            Self::Merge(command) => command.execute(),
            Self::Diff(command) => command.execute(),
            Self::Impact(command) => command.execute(registry),
            Self::Bisect(command) => command.execute(registry),
            Self::Explain(command) => command.execute(registry),
            Self::Reduce(command) => command.execute(registry),
            Self::Completions(command) => command.execute(),
            Self::Opt(command) => command.execute(registry),
            Self::Verify(command) => command.execute(),
            Self::Passes(command) => command.execute(registry),
            Self::Dump(command) => command.execute(),
            Self::Record(command) => command.execute(),
            Self::Dashboard(command) => command.execute(registry),
            Self::Export(command) => command.execute(),
        }
    }
}

/// Runs the `silmill` command line with the passes of `registry`. `arguments` starts with the
/// program's name. It is meant to be all that a program does, and leaves some memory for its end to free.
pub fn main(registry: &Registry, arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    let cli = Cli::parse_from(arguments);
    // This fails only if a program that embeds us has its own handler.
    let _ = ctrlc::set_handler(|| discard_unfinished(|| std::process::exit(INTERRUPTED)));
    let threads = cli.jobs.map_or(0, std::num::NonZeroUsize::get);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    // Were this thread to sleep, two new ones would often start on one core. It can belong to one pool only.
    let pool = if rayon::current_thread_index().is_none() { pool.use_current_thread() } else { pool };
    let result = pool.build().map_err(Failure::from).and_then(|pool| pool.install(|| cli.command.execute(registry)));
    result.unwrap_or_else(Failure::report).into()
}
