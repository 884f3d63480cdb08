//! Brings a package's sources into a scratch folder, since SwiftPM writes beside them.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::process::{self, StepError};

/// Clones `url` at `revision` into `destination`. A relative `url` starts at `base`.
pub(super) fn clone(
    url: &str,
    revision: &str,
    base: &Path,
    destination: &Path,
    limit: Duration,
) -> Result<(), StepError> {
    // Git would take it for an option.
    if revision.starts_with('-') {
        return Err(StepError { reason: format!("was refused: {revision:?} is not a revision"), log: Vec::new() });
    }
    process::run(git(base).args(["clone", "--no-checkout", "--filter=blob:none", "--", url]).arg(destination), limit)?;
    process::run(git(destination).args(["checkout", revision, "--"]), limit)?;
    process::run(git(destination).args(["submodule", "update", "--init", "--recursive"]), limit).map(drop)
}

/// The commit that `folder` has checked out, if it is the root of a repository.
pub(super) fn head_commit(folder: &Path, limit: Duration) -> Option<String> {
    let printed = folder.join(".git").exists().then(|| process::run(git(folder).args(["rev-parse", "HEAD"]), limit));
    Some(String::from_utf8_lossy(&printed?.ok()?).trim().to_owned())
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // The `ext` transport runs its URL as a command.
    git.current_dir(folder).env("GIT_TERMINAL_PROMPT", "0").args(["-c", "protocol.ext.allow=never"]);
    git
}

/// What a package's folder holds, without history, build products and our own output.
pub(super) struct SourceTree<'a> {
    root: &'a Path,
    entries: Vec<walkdir::DirEntry>,
}

impl<'a> SourceTree<'a> {
    pub fn list(root: &'a Path, ours: &[&Path]) -> Result<Self, StepError> {
        let is_source = |entry: &walkdir::DirEntry| {
            !matches!(entry.file_name().to_str(), Some(".git" | ".build")) && !ours.contains(&entry.path())
        };
        let walk = walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_source);
        Ok(Self { root, entries: walk.collect::<Result<_, _>>()? })
    }

    fn relative<'e>(&self, entry: &'e walkdir::DirEntry) -> &'e Path {
        entry.path().strip_prefix(self.root).unwrap_or(entry.path())
    }

    pub fn hash(&self) -> io::Result<String> {
        let files = self.entries.iter().filter(|entry| entry.path().is_file());
        hash_files(files.map(|entry| (self.relative(entry), entry.path())))
    }

    /// Copies the tree to the same path below `mirror`, and returns the copy. Every folder on the
    /// way links to the real one's other entries, so a dependency such as `../other` still resolves.
    pub fn copy_below(&self, mirror: &Path) -> io::Result<PathBuf> {
        let mirrored = |path: &Path| mirror.join(path.strip_prefix("/").unwrap_or(path));
        let copy = mirrored(self.root);
        fs::create_dir_all(&copy)?;
        for entry in &self.entries {
            let destination = copy.join(self.relative(entry));
            if entry.file_type().is_dir() {
                fs::create_dir(destination)?;
            } else if entry.file_type().is_symlink() {
                symlink(fs::read_link(entry.path())?, destination)?;
            } else if entry.file_type().is_file() {
                fs::copy(entry.path(), destination)?;
            }
        }
        let neighbours = self.root.ancestors().skip(1).flat_map(fs::read_dir).flatten().flatten();
        for neighbour in neighbours.map(|entry| entry.path()).filter(|path| !self.root.starts_with(path)) {
            symlink(&neighbour, mirrored(&neighbour))?;
        }
        Ok(copy)
    }
}

/// A hash of files, each given as its name and where it is.
pub(super) fn hash_files<'p>(files: impl Iterator<Item = (&'p Path, &'p Path)>) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    for (name, path) in files {
        hasher.update(name.as_os_str().as_encoded_bytes()).update(b"\0");
        hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
    }
    Ok(hasher.finalize().to_string())
}
