//! `silmill completions`: prints a shell's completion script.

use clap::CommandFactory;

use super::{Cli, Exit, Failure};
use crate::corpus::write_output;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  silmill completions bash > ~/.local/share/bash-completion/completions/silmill")]
pub(super) struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Exit, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "silmill", &mut script);
        write_output(None, |out| out.write_all(&script))?;
        Ok(Exit::Done)
    }
}
