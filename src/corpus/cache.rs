//! A folder of checksummed entries, keyed by a hash of all that they depend on.
//!
//! An entry appears by a rename, so runs can share the folder without locks.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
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
        let cache = Self { folder: folder.to_owned(), build: blake3::hash(&[]) };
        Ok(Self { build: cache.hash_of_program()?, ..cache })
    }

    /// Hashing the executable takes longer than a small run, so the hash is an entry too. Its key
    /// changes whenever the file is written or replaced.
    fn hash_of_program(&self) -> io::Result<blake3::Hash> {
        let program = File::open(std::env::current_exe()?)?;
        let file = program.metadata()?;
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        let key = self.key(&[bytemuck::bytes_of(&[file.dev(), file.ino(), file.size()]), bytemuck::bytes_of(&times)]);
        if let Some(hash) = self.get(&key).and_then(|entry| blake3::Hash::from_slice(&entry).ok()) {
            return Ok(hash);
        }
        let hash = blake3::Hasher::new().update_reader(program)?.finalize();
        // A cache that cannot be written can still be read.
        let _ = self.put(&key, hash.as_bytes());
        Ok(hash)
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
