//! `silmill verify`: checks dumps, and prints what is wrong with them.

use std::io::{self, Write};
use std::path::PathBuf;

use super::exit::{in_color, note, report_unread};
use super::progress::byte_bar;
use super::{Exit, Failure};
use crate::corpus::discover;
use crate::pipeline::{ModuleVerdict, Status, verify_module};
use crate::verify::Strictness;

/// Check that every function is valid SIL
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill verify dumps
  silmill verify Module.sil --closure-copies")]
pub(super) struct Verify {
    /// Files, or folders to search for .sil, .sil.zst and .sil.gz
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also report each copy of a `partial_apply [on_stack]`, which Swift accepts
    #[arg(long)]
    closure_copies: bool,
}

#[derive(Default)]
struct Totals {
    functions: usize,
    values: usize,
    unchecked_values: usize,
    errors: usize,
    unread: usize,
}

impl Verify {
    pub fn execute(self) -> Result<Exit, Failure> {
        let corpus = discover(&self.paths)?;
        let strictness = Strictness { is_thorough: true, forbids_closure_copies: self.closure_copies };
        let (bar, mut totals, mut exit) = (byte_bar(corpus.stored_bytes()), Totals::default(), Exit::Done);
        let unread = corpus.process_modules(
            |input, module| {
                let verdict = verify_module(module, strictness);
                bar.inc(input.stored_bytes);
                verdict
            },
            |input, verdict| exit = exit.max(bar.suspend(|| totals.add(&input.file, verdict))),
        );
        drop(bar);
        totals.unread += unread.len();
        exit = exit.max(report_unread(&unread));
        Failure::unless_closed_pipe(writeln!(io::stdout(), "{}", totals.summary(corpus.inputs.len())))?;
        Ok(exit)
    }
}

impl Totals {
    /// Prints the faults of one file, and returns the exit code that they call for.
    fn add(&mut self, file: &str, verdict: ModuleVerdict) -> Exit {
        self.functions += verdict.functions;
        self.values += verdict.values;
        self.unchecked_values += verdict.unchecked_values;
        let exits = verdict.faults.iter().map(|fault| {
            note(fault.diagnostic.render(file, in_color()));
            let is_invalid = fault.status == Status::InvalidInput;
            *(if is_invalid { &mut self.errors } else { &mut self.unread }) += 1;
            if is_invalid { Exit::Finding } else { fault.status.into() }
        });
        exits.max().unwrap_or(Exit::Done)
    }

    fn summary(&self, files: usize) -> String {
        let Self { functions, values, unchecked_values, errors, unread } = *self;
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let unread = if unread == 0 { String::new() } else { format!("; {unread} could not be read") };
        format!(
            "{} in {} of {}{unread}\n{unchecked_values} of {} ({:.3}%) could not be checked for lack of type facts",
            counted(errors, "error"),
            counted(functions, "function"),
            counted(files, "file"),
            counted(values, "value"),
            100.0 * unchecked_values as f64 / values.max(1) as f64,
        )
    }
}
