//! Walks the paths that a user names, and groups the SIL files there into packages.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::source::Compression;
use super::{Corpus, Input, Package};
use crate::ir::Stage;

/// The package of files that stand directly in a named path.
const ROOT_PACKAGE: &str = ".";
/// Starts the name of a results folder that is still being written.
pub const STAGING_PREFIX: &str = ".silmill-";

#[derive(Debug, thiserror::Error)]
pub enum DiscoverError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("no .sil, .sil.zst or .sil.gz file in {}: `silmill dump` makes them from Swift packages", path.display())]
    NoSil { path: PathBuf },
}

/// A package's folder, and its files by their paths inside it.
struct Found {
    name: PathBuf,
    files: Vec<(PathBuf, u64)>,
}

/// Finds every SIL file at or below `paths`. A file's package is its first folder below its path.
pub fn discover(paths: &[PathBuf]) -> Result<Corpus, DiscoverError> {
    let (mut found, mut seen) = (BTreeMap::<PathBuf, Found>::new(), HashSet::new());
    for path in paths {
        let io_error = |source| DiscoverError::Io { path: path.clone(), source };
        let is_folder = path.metadata().map_err(io_error)?.is_dir();
        let root = if is_folder { path.as_path() } else { path.parent().unwrap_or(Path::new("")) };
        let root = Path::new(".").join(root).canonicalize().map_err(io_error)?;
        let files = match path.file_name().filter(|_| !is_folder) {
            Some(name) => vec![root.join(name)],
            None => walk(&root),
        };
        if files.is_empty() {
            return Err(DiscoverError::NoSil { path: path.clone() });
        }
        // Links and overlapping paths can lead to one file twice.
        let real = |file: &Path| file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let files: Vec<_> = files.into_par_iter().map(|file| (real(&file), stored_bytes(&file), file)).collect();
        for (size, file) in files.into_iter().filter_map(|(real, size, file)| seen.insert(real).then_some((size, file)))
        {
            let mut below = file.strip_prefix(&root).unwrap_or(&file).components();
            let name = if below.clone().count() > 1 {
                below.next().map(|first| PathBuf::from(first.as_os_str()))
            } else {
                None
            };
            let name = name.unwrap_or_default();
            found
                .entry(root.join(&name))
                .or_insert(Found { name, files: Vec::new() })
                .files
                .push((below.collect(), size));
        }
    }
    qualify_clashing_names(&mut found);
    let mut inputs: Vec<_> = found.into_iter().flat_map(|(folder, package)| inputs_of(&folder, package)).collect();
    inputs.sort_by(|a, b| (&a.package.name, &a.file).cmp(&(&b.package.name, &b.file)));
    Ok(Corpus { inputs })
}

fn stored_bytes(file: &Path) -> u64 {
    file.metadata().ok().filter(|metadata| metadata.is_file()).map_or(0, |metadata| metadata.len())
}

/// The SIL files below `root`. A folder that cannot be listed is returned as a
/// file, so that it is reported when it cannot be read either.
fn walk(root: &Path) -> Vec<PathBuf> {
    let entries =
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| !is_skipped(entry));
    let files = entries.filter_map(|entry| match entry {
        Ok(entry) if entry.file_type().is_file() && is_sil(entry.path()) => Some(entry.into_path()),
        Err(error) if error.loop_ancestor().is_none() => {
            error.path().filter(|path| is_sil(path) || path.is_dir()).map(Path::to_owned)
        }
        _ => None,
    });
    files.collect()
}

fn is_skipped(entry: &DirEntry) -> bool {
    let is_ours = || ["summary.json", "functions.csv"].iter().all(|name| entry.path().join(name).exists());
    let name = entry.file_name().to_string_lossy();
    entry.depth() > 0 && entry.file_type().is_dir() && (name == ".git" || name.starts_with(STAGING_PREFIX) || is_ours())
}

/// `path` without its `.zst` or `.gz`.
fn plain_name(path: &Path) -> PathBuf {
    if Compression::of(path) == Compression::None { path.to_owned() } else { path.with_extension("") }
}

fn is_sil(path: &Path) -> bool {
    // macOS leaves `._NAME` files, which hold no SIL, in archives and on foreign disks.
    let is_resource_fork = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
    !is_resource_fork && plain_name(path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sil"))
}

/// Names each of several packages of one name by its path below the folder that they share.
fn qualify_clashing_names(found: &mut BTreeMap<PathBuf, Found>) {
    let mut names = HashSet::new();
    if found.values().all(|package| names.insert(package.name.clone())) {
        return;
    }
    let first = found.keys().next().cloned().unwrap_or_default();
    let shared =
        first.ancestors().find(|ancestor| found.keys().all(|folder| folder.starts_with(ancestor))).unwrap_or(&first);
    for (folder, package) in found {
        package.name = folder.strip_prefix(shared).unwrap_or(folder).to_owned();
    }
}

fn inputs_of(folder: &Path, Found { name, files }: Found) -> Vec<Input> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let package_name = if name.as_os_str().is_empty() { ROOT_PACKAGE.to_owned() } else { text(&name) };
    let paths = files.iter().map(|(file, _)| folder.join(file)).collect();
    let package = Arc::new(Package::new(package_name, folder.to_owned(), paths));
    let present: HashSet<_> = files.iter().map(|(file, _)| file.as_path()).collect();
    let mut plain_names = HashSet::new();
    let inputs = files.iter().map(|(file, stored_bytes)| {
        let plain = plain_name(file);
        let stem = plain.with_extension("");
        let has_stage = stem.extension().and_then(|stage| Stage::from_name(stage.to_str()?)).is_some();
        let module = if has_stage { stem.file_stem() } else { stem.file_name() };
        let is_taken = (plain != *file && present.contains(plain.as_path())) || !plain_names.insert(plain.clone());
        Input {
            path: folder.join(file),
            package: Arc::clone(&package),
            file: text(&name.join(file)),
            plain_file: name.join(if is_taken { file.with_added_extension("sil") } else { plain }),
            module: module.unwrap_or_default().to_string_lossy().into_owned(),
            stored_bytes: *stored_bytes,
        }
    });
    inputs.collect()
}
