//! Writes a file so that a failure leaves what was there before.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use super::STAGING_PREFIX;

const BUFFER_BYTES: usize = 1 << 18;

/// Makes temporary files that the umask alone restricts, since they become lasting ones.
pub(super) fn shareable() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(STAGING_PREFIX).permissions(Permissions::from_mode(0o666));
    builder
}

/// The temporary files and folders that are being written.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// While it lives, [`discard_unfinished`] removes its path.
pub struct Unfinished(PathBuf);

impl Unfinished {
    pub fn new(path: &Path) -> Self {
        UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner).push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner).retain(|path| *path != self.0);
    }
}

/// A temporary folder that an interrupt removes too.
pub struct Scratch {
    folder: TempDir,
    _unfinished: Unfinished,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = TempDir::with_prefix("silmill-")?;
        Ok(Self { _unfinished: Unfinished::new(folder.path()), folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes all unfinished output, and calls `exit` before any more can be begun or finished.
pub fn discard_unfinished(exit: impl FnOnce()) {
    let unfinished = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
    for path in unfinished.iter() {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    exit();
}

/// Has `write` fill `path`, or standard output if there is none or it is `-`. A regular file is
/// replaced only once the new one is whole.
pub fn write_output(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let buffered = |sink: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, sink);
        write(&mut out)?;
        out.flush()
    };
    let Some(path) = path.filter(|path| *path != Path::new("-")) else { return buffered(&mut io::stdout().lock()) };
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return buffered(&mut File::create(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = shareable().tempfile_in(path.parent().unwrap_or(&path))?;
    let unfinished = Unfinished::new(file.path());
    buffered(file.as_file_mut())?;
    drop(unfinished);
    file.persist(path)?;
    Ok(())
}
