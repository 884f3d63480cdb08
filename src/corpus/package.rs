//! A package: the dumps of one folder, which lend each other their type declarations.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use super::Source;
use crate::syntax::Module;
use crate::types::Declarations;

#[derive(Debug)]
pub struct Package {
    pub name: String,
    folder: PathBuf,
    files: Vec<PathBuf>,
    /// Kept only while the package's files are being processed.
    declarations: Mutex<Arc<Gathering<Declarations, Arc<Declarations>>>>,
    preamble_hash: Gathering<blake3::Hash, blake3::Hash>,
}

/// A whole that is made once, from a part for each file. Every worker that needs it reads some of the
/// files. Handing those to the pool could deadlock, since the pool's workers may all be waiting for it.
#[derive(Debug)]
struct Gathering<Part, Whole> {
    next_file: AtomicUsize,
    /// Held for reading by each worker that is making parts.
    parts: RwLock<Mutex<BTreeMap<usize, Part>>>,
    whole: OnceLock<Whole>,
}

impl<Part, Whole> Default for Gathering<Part, Whole> {
    fn default() -> Self {
        Self { next_file: AtomicUsize::new(0), parts: RwLock::default(), whole: OnceLock::new() }
    }
}

impl<Part, Whole: Clone> Gathering<Part, Whole> {
    /// `part` is given the text above the first function of each file, and `join` the parts in the files'
    /// order. A file that cannot be read gives none, and is reported when its own turn comes.
    fn get(&self, files: &[PathBuf], part: impl Fn(&str) -> Part, join: impl FnOnce(Vec<Part>) -> Whole) -> Whole {
        let parts = self.parts.read().unwrap_or_else(PoisonError::into_inner);
        let claim = || Some(self.next_file.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < files.len());
        for index in std::iter::from_fn(claim) {
            let made = Source::read_preamble(&files[index]).map(|text| part(&text));
            parts.lock().unwrap_or_else(PoisonError::into_inner).extend(made.ok().map(|made| (index, made)));
        }
        drop(parts);
        let make_whole = || {
            let parts = std::mem::take(&mut *self.parts.write().unwrap_or_else(PoisonError::into_inner));
            join(parts.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect())
        };
        self.whole.get_or_init(make_whole).clone()
    }
}

impl Package {
    pub(super) fn new(name: String, folder: PathBuf, files: Vec<PathBuf>) -> Self {
        // A file with no neighbours has its own declarations.
        let files = if files.len() > 1 { files } else { Vec::new() };
        Self { name, folder, files, declarations: Mutex::default(), preamble_hash: Gathering::default() }
    }

    /// The types that its files declare, together.
    pub fn declarations(&self) -> Arc<Declarations> {
        let gathering = Arc::clone(&self.declarations.lock().unwrap_or_else(PoisonError::into_inner));
        gathering.get(&self.files, Module::declarations_in, |parts| {
            let mut all = Declarations::default();
            parts.into_iter().for_each(|part| all.merge(part));
            Arc::new(all)
        })
    }

    /// A hash of the text that [`Self::declarations`] come from.
    pub fn declarations_hash(&self) -> blake3::Hash {
        let join =
            |parts: Vec<blake3::Hash>| blake3::hash(&Vec::from_iter(parts.iter().flat_map(|part| *part.as_bytes())));
        self.preamble_hash.get(&self.files, |text| blake3::hash(text.as_bytes()), join)
    }

    pub(super) fn release_declarations(&self) {
        *self.declarations.lock().unwrap_or_else(PoisonError::into_inner) = Arc::default();
    }

    /// Where `silmill dump` records the toolchain and revision that the dumps came from.
    pub fn manifest_path(&self) -> PathBuf {
        self.folder.join("manifest.json")
    }
}
