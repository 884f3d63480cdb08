//! Exit codes, and the failures that stop a command.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use crate::corpus::Unread;
use crate::pipeline::Status;

pub(super) const HELP: &str = "\
Exit codes:
  0  done
  1  a finding: a gate tripped, or `verify` found an error
  2  bad usage, config or I/O
  3  done, but some input could not be processed
  4  our own fault: a panic or an invalid rewrite, rolled back";

/// How a command ended. Of two, the greater is the one to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    Finding = 1,
    Usage = 2,
    Unprocessed = 3,
    OwnFault = 4,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Ok => Self::Done,
            Status::ParseError | Status::InvalidInput | Status::OverLimit => Self::Unprocessed,
            Status::RolledBack => Self::OwnFault,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Bad usage, config or I/O. Any error converts to it with `?`.
#[derive(Debug)]
pub struct Failure {
    message: String,
    is_closed_pipe: bool,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), is_closed_pipe: false }
    }

    /// For `map_err`: names the file that an error is about.
    pub fn at<E: Into<Self>>(path: &Path) -> impl Fn(E) -> Self {
        move |error| {
            let failure = error.into();
            Self { message: format!("{}: {}", path.display(), failure.message), ..failure }
        }
    }

    /// For the output of a command whose exit code matters more than a reader that has left.
    pub(super) fn unless_closed_pipe(written: io::Result<()>) -> Result<(), Self> {
        written.map_err(Self::from).or_else(|failure| if failure.is_closed_pipe { Ok(()) } else { Err(failure) })
    }

    pub(super) fn report(self) -> Exit {
        // The reader, such as `head`, has all that it wants.
        if self.is_closed_pipe {
            return Exit::Done;
        }
        note(format_args!("error: {}", self.message));
        Exit::Usage
    }
}

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let io_error = (&error as &dyn std::error::Error).downcast_ref::<io::Error>();
        Self {
            message: error.to_string(),
            is_closed_pipe: io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe),
        }
    }
}

/// Prints a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub(super) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Names the files that gave no module, and gives the exit code that they call for.
pub(super) fn report_unread(unread: &[Unread]) -> Exit {
    unread.iter().for_each(|file| note(format_args!("error: {file}")));
    if unread.is_empty() { Exit::Done } else { Exit::Unprocessed }
}

/// Whether diagnostics on standard error may use colour.
pub(super) fn in_color() -> bool {
    anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never
}
