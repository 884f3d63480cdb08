//! Tests that take the `swiftc` and `sil-opt` on `PATH` as their judge.

mod mutation;
mod programs;

use std::process::Command;

/// The standard output of `command`, or its standard error if it fails.
fn run(command: &mut Command) -> Result<String, String> {
    // A symbolized backtrace takes seconds.
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1").env("SWIFT_BACKTRACE", "enable=no");
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(format!("{}: {}", output.status, text(&output.stderr)))
    }
}
