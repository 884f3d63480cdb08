//! A package: the dumps of one folder, which lend each other their type declarations.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::Source;
use crate::syntax::Module;
use crate::types::Declarations;

#[derive(Debug)]
pub struct Package {
    pub name: String,
    folder: PathBuf,
    files: Vec<PathBuf>,
    /// Kept only while the package's files are being processed.
    declarations: Mutex<Option<Arc<Declarations>>>,
    preamble_hash: OnceLock<blake3::Hash>,
}

impl Package {
    pub(super) fn new(name: String, folder: PathBuf, files: Vec<PathBuf>) -> Self {
        Self { name, folder, files, declarations: Mutex::new(None), preamble_hash: OnceLock::new() }
    }

    /// The text above the first function of each file. A file that cannot be read gives none, and
    /// is reported when its own turn comes. A file with no neighbours has its own declarations.
    fn for_each_preamble(&self, mut visit: impl FnMut(&str)) {
        let sources =
            self.files.iter().filter(|_| self.files.len() > 1).filter_map(|file| Source::read_preamble(file).ok());
        sources.for_each(|source| source.text().into_iter().for_each(&mut visit));
    }

    /// The types that its files declare, together.
    pub fn declarations(&self) -> Arc<Declarations> {
        let mut slot = self.declarations.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(slot.get_or_insert_with(|| {
            let mut all = Declarations::default();
            self.for_each_preamble(|text| all.merge(&Module::declarations_in(text)));
            Arc::new(all)
        }))
    }

    /// A hash of the text that [`Self::declarations`] come from.
    pub fn declarations_hash(&self) -> blake3::Hash {
        *self.preamble_hash.get_or_init(|| {
            let mut hasher = blake3::Hasher::new();
            self.for_each_preamble(|text| _ = hasher.update(blake3::hash(text.as_bytes()).as_bytes()));
            hasher.finalize()
        })
    }

    pub(super) fn release_declarations(&self) {
        *self.declarations.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Where `silmill dump` records the toolchain and revision that the dumps came from.
    pub fn manifest_path(&self) -> PathBuf {
        self.folder.join("manifest.json")
    }
}
