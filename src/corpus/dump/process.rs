//! Runs other programs under a time limit, so that none outlives us.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// Why a step gave nothing. It costs a package or a module, never the run.
#[derive(Debug)]
pub(super) struct StepError {
    /// Goes in the manifest, so it holds no path.
    pub reason: String,
    pub log: Vec<u8>,
}

impl<E: std::error::Error> From<E> for StepError {
    fn from(error: E) -> Self {
        Self { reason: "could not be carried out".to_owned(), log: format!("{error}\n").into_bytes() }
    }
}

/// Runs `command`, and returns its standard output.
pub(super) fn run(command: &mut Command, limit: Duration) -> Result<Vec<u8>, StepError> {
    // Files, not pipes: a stray grandchild that holds a pipe open would keep us waiting.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let reason = match run_guarded(command, limit) {
        Ok(Some(status)) if status.success() => return Ok(read_back(stdout)?),
        Ok(Some(status)) => match status.signal() {
            Some(signal) => format!("crashed with signal {signal}"),
            None => format!("failed with exit code {}", status.code().unwrap_or_default()),
        },
        Ok(None) => format!("timed out after {} s", limit.as_secs()),
        Err(error) => format!("could not be started: {error}"),
    };
    let mut log = format!("{command:?}\n{reason}\n\n").into_bytes();
    log.extend(read_back(stderr)?);
    // SwiftPM reports errors on standard output, where the compiler may have left a great deal of SIL.
    let printed = read_back(stdout)?;
    log.extend(&printed[printed.len().saturating_sub(1 << 18)..]);
    Err(StepError { reason, log })
}

/// `None` if time ran out.
fn run_guarded(command: &mut Command, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let guard = GroupGuard::start()?;
    let mut child = command.process_group(guard.group()).spawn()?;
    let started = Instant::now();
    while started.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            guard.kill_stragglers();
            return Ok(Some(status));
        }
        std::thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    drop(guard);
    child.wait().map(|_| None)
}

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A shell that leads a process group, and kills it when its standard input closes. The kernel
/// closes that however we end, so this holds even for SIGKILL, which no handler of ours would see.
struct GroupGuard(Child);

impl GroupGuard {
    /// SwiftPM puts each compiler in a group of its own, and stops them when it is interrupted:
    /// hence the interrupt and the pause.
    const SCRIPT: &str = "trap '' INT; read -r _ || { kill -INT 0; sleep 2; }; kill -KILL 0";

    fn start() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", Self::SCRIPT]).process_group(0);
        Ok(Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }

    fn group(&self) -> i32 {
        self.0.id().cast_signed()
    }

    /// Skips the pause, for a command that has ended by itself.
    fn kill_stragglers(mut self) {
        if let Some(input) = &mut self.0.stdin {
            // This fails only if the group is dead already.
            let _ = input.write_all(b"\n");
        }
    }
}

impl Drop for GroupGuard {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.0.wait();
    }
}
