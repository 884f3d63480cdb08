//! The files of a run, and the order and number in which they are in memory.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use super::source::{COMPRESSION_RATIO, Compression};
use super::{Package, ReadError, Source, why_not_sil};
use crate::syntax::Module;

/// Files are processed in waves of about this much text, or one larger file.
const WAVE_BYTES: u64 = 192 << 20;

/// One SIL file.
#[derive(Debug)]
pub struct Input {
    pub path: PathBuf,
    pub package: Arc<Package>,
    /// Its path below the one that the user named, as reports show it.
    pub file: String,
    /// `file` as an uncompressed copy would be named.
    pub plain_file: PathBuf,
    /// The file's name without its stage and extensions.
    pub module: String,
    pub stored_bytes: u64,
}

impl Input {
    /// Reads and indexes the file, with the type facts of its package, for the length of `work`. A file that
    /// holds no SIL is an error.
    pub fn with_module<R>(&self, work: impl FnOnce(&Module<'_>) -> R) -> Result<R, ReadError> {
        self.with_module_from(&Source::read(&self.path)?, |module| match why_not_sil(module) {
            Some(why) => Err(ReadError::NotSil(why)),
            None => Ok(work(module)),
        })?
    }

    /// Like [`Self::with_module`], for a file that has been read, and whatever it holds.
    pub fn with_module_from<R>(&self, source: &Source, work: impl FnOnce(&Module<'_>) -> R) -> Result<R, ReadError> {
        let declarations = self.package.declarations();
        Ok(work(&Module::new(source.text()?).with_package(&declarations)))
    }

    fn expected_bytes(&self) -> u64 {
        self.stored_bytes * if Compression::of(&self.path) == Compression::None { 1 } else { COMPRESSION_RATIO }
    }
}

/// An input that gave no module.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {error}")]
pub struct Unread {
    pub file: String,
    pub error: ReadError,
}

/// The inputs of a run, sorted by package and then by file.
#[derive(Debug)]
pub struct Corpus {
    pub inputs: Vec<Input>,
}

impl Corpus {
    pub fn stored_bytes(&self) -> u64 {
        self.inputs.iter().map(|input| input.stored_bytes).sum()
    }

    /// Like [`Self::process`], on the module of each input. Returns those that gave none.
    pub fn process_modules<'c, R: Send>(
        &'c self,
        work: impl Fn(&Input, &Module<'_>) -> R + Sync,
        mut take: impl FnMut(&'c Input, R),
    ) -> Vec<Unread> {
        let mut unread = Vec::new();
        let Ok(()) = self.process::<_, !>(
            |input| input.with_module(|module| work(input, module)),
            |input, result| {
                match result {
                    Ok(result) => take(input, result),
                    Err(error) => unread.push(Unread { file: input.file.clone(), error }),
                }
                Ok(())
            },
        );
        unread
    }

    /// Runs `work` on the inputs in parallel, and gives the results to `take` in the inputs' order.
    /// Memory is bounded by one wave of files, however many there are.
    pub fn process<'c, R: Send, E>(
        &'c self,
        work: impl Fn(&Input) -> R + Sync,
        mut take: impl FnMut(&'c Input, R) -> Result<(), E>,
    ) -> Result<(), E> {
        self.process_waves(work, |wave, results| wave.iter().zip(results).try_for_each(|(input, it)| take(input, it)))
    }

    /// Like [`Self::process`], and `take` gets a whole wave at once.
    pub fn process_waves<'c, R: Send, E>(
        &'c self,
        work: impl Fn(&Input) -> R + Sync,
        mut take: impl FnMut(&'c [Input], Vec<R>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut rest = &self.inputs[..];
        while !rest.is_empty() {
            let mut bytes = 0;
            let fits = |input: &&Input| {
                bytes += input.expected_bytes();
                bytes <= WAVE_BYTES
            };
            let (wave, later) = rest.split_at(rest.iter().take_while(fits).count().max(1));
            take(wave, wave.par_iter().with_max_len(1).map(&work).collect())?;
            let is_needed_later =
                |input: &Input| later.first().is_some_and(|next| Arc::ptr_eq(&next.package, &input.package));
            wave.iter().filter(|input| !is_needed_later(input)).for_each(|input| input.package.release_declarations());
            rest = later;
        }
        Ok(())
    }
}
