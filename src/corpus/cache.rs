//! A folder of checksummed entries, keyed by a hash of all that they depend on.
//!
//! An entry appears by a rename, so runs can share the folder without locks.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub struct Cache {
    folder: PathBuf,
    /// Part of every key: another build of the program may give other results.
    build: blake3::Hash,
}

/// The name of one entry.
pub struct CacheKey(blake3::Hash);

impl Cache {
    pub fn open(folder: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        let build = blake3::Hasher::new().update_reader(std::fs::File::open(std::env::current_exe()?)?)?.finalize();
        Ok(Self { folder: folder.to_owned(), build })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn key(&self, parts: &[&[u8]]) -> CacheKey {
        let mut hasher = blake3::Hasher::new_keyed(self.build.as_bytes());
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        CacheKey(hasher.finalize())
    }

    fn path(&self, key: &CacheKey) -> PathBuf {
        self.folder.join(key.0.to_hex().as_str())
    }

    /// The entry, unless it is missing or damaged.
    pub fn get(&self, key: &CacheKey) -> Option<Vec<u8>> {
        let mut entry = std::fs::read(self.path(key)).ok()?;
        let checksum = entry.split_off(entry.len().checked_sub(blake3::OUT_LEN)?);
        (blake3::keyed_hash(key.0.as_bytes(), &entry) == checksum[..]).then_some(entry)
    }

    pub fn put(&self, key: &CacheKey, entry: &[u8]) -> io::Result<()> {
        let mut file = super::output::shareable().tempfile_in(&self.folder)?;
        file.write_all(entry)?;
        file.write_all(blake3::keyed_hash(key.0.as_bytes(), entry).as_bytes())?;
        file.persist(self.path(key))?;
        Ok(())
    }
}
