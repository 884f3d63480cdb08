//! A user's test command, run on files that we write.

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use super::InvestigateError;

/// A shell command in which `{}` stands for a path.
#[derive(Clone, Debug)]
pub struct TestCommand(String);

impl std::str::FromStr for TestCommand {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains("{}") {
            Ok(Self(text.to_owned()))
        } else {
            Err("the command needs a {} where the path of the SIL goes")
        }
    }
}

impl TestCommand {
    /// Its exit code on `path`. Its output goes to standard error. A signal, or a code from 128 up,
    /// stops the search, as it does for `git bisect run`.
    pub(super) fn run(&self, path: &Path) -> Result<i32, InvestigateError> {
        let line = self.0.replace("{}", &shell_word(&path.to_string_lossy()));
        let status = Command::new("sh").arg("-c").arg(line).stdin(Stdio::null()).stdout(io::stderr()).status()?;
        status
            .code()
            .filter(|&code| code < 128)
            .ok_or_else(|| InvestigateError::Premise(format!("the test command ended with {status}")))
    }
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_plain =
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=.,:/".contains(&byte));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")).into() }
}
