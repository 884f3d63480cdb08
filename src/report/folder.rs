//! Writes a results folder beside its place, and puts it there in one step.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::Serialize;
use tempfile::TempDir;

use super::results::read_rows;
use super::rows::Sheet;
use super::summary::short_hash;
use super::{FileStatus, ModuleCells, Row, SCHEMA_VERSION, Summary, TimingRecord};
use crate::corpus::{STAGING_PREFIX, Unfinished};

pub(super) const SUMMARY: &str = "summary.json";
pub(super) const TIMINGS: &str = "timings.json";
pub(super) const SIL_TREE: &str = "sil";
/// The page that `run --html` writes.
pub(super) const PAGE: &str = "report.html";
const BUFFER_BYTES: usize = 1 << 15;

#[derive(Debug, thiserror::Error)]
pub enum ResultsError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{}: {message}", path.display())]
    Malformed { path: PathBuf, message: String },
    #[error("{} is not a results folder: it has no {SUMMARY}", .0.display())]
    NotResults(PathBuf),
    #[error("{} has results of format {found}, and this silmill reads up to {SCHEMA_VERSION}: use a newer one", path.display())]
    TooNew { path: PathBuf, found: u64 },
    #[error("{} was not written by silmill, so its folder will not be replaced: move it, or choose another folder with -o", .0.display())]
    Foreign(PathBuf),
    #[error("cannot merge: {0}")]
    Mismatch(String),
}

impl ResultsError {
    /// For `map_err`.
    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| Self::Io { path: path.clone(), source }
    }

    pub(super) fn malformed<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Self + use<E> {
        let path = path.to_owned();
        move |error| Self::Malformed { path: path.clone(), message: error.to_string() }
    }
}

/// A results folder that is being written. Dropping it leaves any earlier one as it was.
pub(super) struct Staging {
    target: PathBuf,
    folder: TempDir,
    unfinished: Option<Unfinished>,
    /// Shows other runs that the folder is not left over from one that was killed.
    _lock: File,
    sheets: Vec<BufWriter<File>>,
}

impl Staging {
    pub fn new(target: &Path) -> Result<Self, ResultsError> {
        let target =
            &target.canonicalize().or_else(|_| std::path::absolute(target)).map_err(ResultsError::io(target))?;
        check_replaceable(target)?;
        Self::create(target).map_err(ResultsError::io(target))
    }

    fn create(target: &Path) -> io::Result<Self> {
        let parent = target.parent().unwrap_or(target);
        fs::create_dir_all(parent)?;
        remove_abandoned(parent);
        let folder = tempfile::Builder::new()
            .prefix(STAGING_PREFIX)
            .permissions(Permissions::from_mode(0o777))
            .tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        lock.lock_shared()?;
        let sheets = Sheet::ALL.iter().map(|sheet| {
            let mut file = BufWriter::with_capacity(BUFFER_BYTES, File::create(folder.path().join(sheet.file_name()))?);
            file.write_all(sheet.header().as_bytes()).map(|()| file)
        });
        let sheets = sheets.collect::<io::Result<_>>()?;
        Ok(Self {
            target: target.to_owned(),
            unfinished: Some(Unfinished::new(folder.path())),
            folder,
            _lock: lock,
            sheets,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Has `write` add rows to each sheet, in parallel.
    pub fn extend_sheets<E: Send>(
        &mut self,
        write: impl Fn(Sheet, &mut BufWriter<File>) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        self.sheets.par_iter_mut().zip(Sheet::ALL).try_for_each(|(out, sheet)| write(sheet, out))
    }

    /// For `map_err` on a write into the folder.
    pub fn failed(&self) -> impl Fn(io::Error) -> ResultsError + use<> {
        ResultsError::io(&self.target)
    }

    /// Completes `summary` with what follows from the rows, and writes it.
    pub fn write_summary(&mut self, summary: &mut Summary, timings: &TimingRecord) -> Result<(), ResultsError> {
        self.sheets.iter_mut().try_for_each(Write::flush).map_err(self.failed())?;
        let modules: Vec<Row<ModuleCells>> = read_rows(self.path(), Sheet::Modules)?.collect::<Result<_, _>>()?;
        let mut hasher = blake3::Hasher::new();
        for Row { place, cells, .. } in &modules {
            hasher.update(
                format!("{:?} {:?} {} {}\n", &*place.package, &*place.module, place.stage, cells.hash).as_bytes(),
            );
        }
        summary.corpus_hash = short_hash(&hasher.finalize());
        summary.warnings.extend(warnings(&modules));
        // Shards come with theirs, and in any order.
        summary.warnings.sort();
        summary.warnings.dedup();
        self.write_json(SUMMARY, summary).and_then(|()| self.write_json(TIMINGS, timings)).map_err(self.failed())
    }

    fn write_json(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, File::create(self.path().join(name))?);
        serde_json::to_writer_pretty(&mut out, value)?;
        writeln!(out).and_then(|()| out.flush())
    }

    /// Puts the folder in its place.
    pub fn publish(mut self) -> Result<(), ResultsError> {
        // An interrupt must not empty the folder while it takes the place of the old one.
        self.unfinished = None;
        check_replaceable(&self.target)?;
        // After an exchange the temporary folder holds the old results, and dropping it removes them.
        let exchanged = renameat_with(CWD, self.path(), CWD, &self.target, RenameFlags::EXCHANGE);
        exchanged.or_else(|_| self.replace_in_two_steps()).map_err(self.failed())
    }

    /// For a place that is still free, or a file system that cannot exchange two folders.
    fn replace_in_two_steps(&self) -> io::Result<()> {
        if !self.target.exists() {
            return fs::rename(self.path(), &self.target);
        }
        let aside = self.target.with_added_extension(format!("replaced-{}", std::process::id()));
        fs::rename(&self.target, &aside)?;
        fs::rename(self.path(), &self.target).or_else(|error| fs::rename(&aside, &self.target).and(Err(error)))?;
        fs::remove_dir_all(aside)
    }
}

/// Fails unless `folder` is missing, empty, or holds nothing but results of ours.
fn check_replaceable(folder: &Path) -> Result<(), ResultsError> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(ResultsError::io(folder))?,
    };
    // The summary can be large, and names its maker at the top.
    let mut head = Vec::new();
    let is_ours = File::open(folder.join(SUMMARY)).and_then(|file| file.take(128).read_to_end(&mut head)).is_ok()
        && memchr::memmem::find(&head, b"\"silmill_version\"").is_some();
    let own_names = Sheet::ALL.map(Sheet::file_name).into_iter().chain([SUMMARY, TIMINGS, SIL_TREE, PAGE]);
    for entry in entries {
        let name = entry.map_err(ResultsError::io(folder))?.file_name();
        // Finder leaves this in any folder that it shows.
        if name != ".DS_Store" && !(is_ours && own_names.clone().any(|own| name == own)) {
            return Err(ResultsError::Foreign(folder.join(name)));
        }
    }
    Ok(())
}

/// Removes the half-written folders of runs that were killed.
fn remove_abandoned(parent: &Path) {
    let folders = fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(STAGING_PREFIX));
    // A run takes its lock before it makes this file.
    for folder in folders.map(|entry| entry.path()).filter(|folder| folder.join(Sheet::Modules.file_name()).exists()) {
        if File::open(&folder).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn warnings(modules: &[Row<ModuleCells>]) -> Vec<String> {
    let mut first_with = BTreeMap::new();
    let warnings = modules.iter().filter_map(|Row { place, cells, .. }| match cells.status {
        FileStatus::Empty => Some(format!("{} defines no function", place.file)),
        FileStatus::Ok => {
            let folder = Path::new(&*place.file).parent();
            let identities = [(None, &*cells.symbols_hash), (folder, &*place.module)];
            let firsts = identities
                .map(|identity| *first_with.entry((&place.package, &place.stage, identity)).or_insert(&place.file));
            let first = firsts.into_iter().find(|&first| *first != place.file)?;
            Some(format!("{} and {first} look like one module at stage {}: both are counted", place.file, place.stage))
        }
        FileStatus::NoSil | FileStatus::Unreadable => None,
    });
    warnings.collect()
}
