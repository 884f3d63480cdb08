//! Reads one input file, plain or compressed, into memory.
//!
//! Files are read rather than mapped: a mapped dump that is rewritten would kill the process.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rayon::prelude::*;

use super::frames::Frames;

/// The most that one file may hold after decompression.
pub const MAX_FILE_BYTES: u64 = 2 << 30;
/// The most of a file that is searched for its declarations.
const MAX_PREAMBLE_BYTES: u64 = 256 << 20;
const PREAMBLE_STEP_BYTES: usize = 16 << 10;
/// How much larger SIL is taken to be than its compressed form.
pub(super) const COMPRESSION_RATIO: u64 = 20;
/// More than real SIL reaches.
const GENEROUS_RATIO: u64 = 48;

/// Threads share the reading and checking of a file in parts of this size.
const PART_BYTES: usize = 2 << 20;

/// Why a file gave no text.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of {} GiB", MAX_FILE_BYTES >> 30)]
    TooLarge,
    #[error("it is a binary module, not textual SIL: print it with `sil-opt`, or dump with -emit-silgen or -emit-sil")]
    BinaryModule,
    #[error("it is compressed, and its name does not say how: add {0} to it")]
    Compressed(&'static str),
    #[error("it is UTF-16 text: save it as UTF-8")]
    Utf16,
    #[error("{0}")]
    NotSil(&'static str),
    #[error("it is Swift source, not SIL: `silmill dump` turns it into SIL")]
    SwiftSource,
    #[error("it is not UTF-8 text: line {line} holds a byte that is not valid")]
    NotUtf8 { line: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    None,
    Zstd,
    Gzip,
}

impl Compression {
    pub(super) fn of(path: &Path) -> Self {
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("zst") => Self::Zstd,
            Some(extension) if extension.eq_ignore_ascii_case("gz") => Self::Gzip,
            _ => Self::None,
        }
    }

    fn decoder<'r>(self, stored: impl BufRead + 'r) -> io::Result<Box<dyn Read + 'r>> {
        Ok(match self {
            Self::None => Box::new(stored),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                // Accept what `zstd --long=31` writes.
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
        })
    }
}

/// The bytes of one input as they are stored.
pub struct Stored {
    bytes: Vec<u8>,
    compression: Compression,
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("swift")) {
            return Err(ReadError::SwiftSource);
        }
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let bytes = if size >= PART_BYTES as u64 { read_in_parts(&file, size)? } else { read_bounded(file, size)? };
        Ok(Self { bytes, compression: Compression::of(path) })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn decompress(self) -> Result<Source, ReadError> {
        match self.compression {
            Compression::None => return Ok(Source(self.bytes)),
            Compression::Zstd => {
                if let Some(frames) = Frames::of(&self.bytes) {
                    let mut bytes = zeroed(frames.content_bytes())?;
                    frames.decompress_into(&mut bytes)?;
                    return Ok(Source(bytes));
                }
                // Decoding in one step saves a copy. Room that stays unused costs nothing.
                if let Ok(mut bytes) = with_room_for(self.size_at_ratio(GENEROUS_RATIO))
                    && zstd::bulk::Decompressor::new()?.decompress_to_buffer(&self.bytes, &mut bytes).is_ok()
                {
                    return within_limit(bytes.len() as u64).map(|_| Source(bytes));
                }
            }
            Compression::Gzip => {}
        }
        read_bounded(self.compression.decoder(&self.bytes[..])?, self.size_at_ratio(COMPRESSION_RATIO)).map(Source)
    }

    fn size_at_ratio(&self, ratio: u64) -> u64 {
        MAX_FILE_BYTES.min(self.bytes.len() as u64 * ratio)
    }
}

/// The bytes of one input.
pub struct Source(Vec<u8>);

impl Source {
    /// Reads `path`, decompressing it if its name ends in `.zst` or `.gz`.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        Stored::read(path)?.decompress()
    }

    pub fn from_reader(reader: impl Read) -> Result<Self, ReadError> {
        read_bounded(reader, 0).map(Self)
    }

    /// Reads `path` up to its first function, which is as far as Swift prints declarations.
    /// It uses no other thread, so the caller may hold a lock.
    pub(super) fn read_preamble(path: &Path) -> io::Result<String> {
        const FUNCTION: &[u8] = b"\nsil ";
        let mut rest = Compression::of(path).decoder(BufReader::new(File::open(path)?))?.take(MAX_PREAMBLE_BYTES);
        // With a line break in front, the first line is like any other.
        let mut bytes = vec![b'\n'];
        loop {
            let searched = bytes.len().saturating_sub(FUNCTION.len());
            bytes.try_reserve(PREAMBLE_STEP_BYTES)?;
            let is_at_end = rest.by_ref().take(PREAMBLE_STEP_BYTES as u64).read_to_end(&mut bytes)? == 0;
            let end = memchr::memmem::find(&bytes[searched..], FUNCTION).map(|found| searched + found + 1);
            if let Some(end) = end.or(is_at_end.then_some(bytes.len())) {
                bytes.truncate(end);
                bytes.remove(0);
                return String::from_utf8(bytes).map_err(io::Error::other);
            }
        }
    }

    pub fn text(&self) -> Result<&str, ReadError> {
        match self.0[..] {
            // The signature of `.sib` and `.swiftmodule` files.
            [0xE2, 0x9C, 0xA8, 0x0E, ..] => return Err(ReadError::BinaryModule),
            [0x28, 0xB5, 0x2F, 0xFD, ..] => return Err(ReadError::Compressed(".zst")),
            [0x1F, 0x8B, ..] => return Err(ReadError::Compressed(".gz")),
            [0xFF, 0xFE, ..] => return Err(ReadError::Utf16),
            _ => {}
        }
        let line_of = |offset| 1 + memchr::memchr_iter(b'\n', &self.0[..offset]).count();
        from_utf8_in_parts(&self.0).map_err(|offset| ReadError::NotUtf8 { line: line_of(offset) })
    }
}

/// The error is the offset of the first byte that is not valid.
fn from_utf8_in_parts(bytes: &[u8]) -> Result<&str, usize> {
    let starts_character = |&at: &usize| at == 0 || bytes[at] & 0xC0 != 0x80;
    let start = |part: usize| (part * PART_BYTES..bytes.len()).find(starts_character).unwrap_or(bytes.len());
    let fault = |part| {
        let error = simdutf8::compat::from_utf8(&bytes[start(part)..start(part + 1)]).err()?;
        Some(start(part) + error.valid_up_to())
    };
    match (0..bytes.len().div_ceil(PART_BYTES)).into_par_iter().with_max_len(1).find_map_first(fault) {
        Some(offset) => Err(offset),
        // SAFETY: the parts make up `bytes`, and each is valid.
        None => Ok(unsafe { str::from_utf8_unchecked(bytes) }),
    }
}

/// Reading is mostly the cost of fresh memory, which threads can share.
fn read_in_parts(file: &File, size: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = zeroed(size)?;
    bytes
        .par_chunks_mut(PART_BYTES)
        .enumerate()
        .with_max_len(1)
        .try_for_each(|(index, part)| file.read_exact_at(part, (index * PART_BYTES) as u64))?;
    Ok(bytes)
}

fn within_limit(size: u64) -> Result<usize, ReadError> {
    if size > MAX_FILE_BYTES { Err(ReadError::TooLarge) } else { Ok(size as usize) }
}

/// Unlike `vec!`, it does not abort if memory is capped.
fn zeroed(size: u64) -> Result<Vec<u8>, ReadError> {
    bytemuck::try_zeroed_vec(within_limit(size)?).map_err(|()| ReadError::Io(io::ErrorKind::OutOfMemory.into()))
}

fn with_room_for(size: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(within_limit(size)? + 1).map_err(io::Error::from)?;
    Ok(bytes)
}

fn read_bounded(reader: impl Read, expected: u64) -> Result<Vec<u8>, ReadError> {
    let (mut bytes, mut rest) = (with_room_for(expected)?, reader.take(MAX_FILE_BYTES + 1));
    // Left to itself, `read_to_end` aborts if memory runs out the first time that it grows the vector.
    loop {
        let room = bytes.capacity() - bytes.len();
        let read = rest.by_ref().take(room as u64).read_to_end(&mut bytes)?;
        within_limit(bytes.len() as u64)?;
        if read < room {
            return Ok(bytes);
        }
        bytes.try_reserve(1).map_err(io::Error::from)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_checked_across_its_parts() {
        for before in PART_BYTES - 4..PART_BYTES + 1 {
            let mut bytes = ["a".repeat(before), "𝜏τ".to_owned()].concat().into_bytes();
            assert_eq!(from_utf8_in_parts(&bytes).map(str::len), Ok(bytes.len()));
            bytes.remove(before + 1);
            assert_eq!(from_utf8_in_parts(&bytes), Err(before));
            bytes[0] = 0x80;
            assert_eq!(from_utf8_in_parts(&bytes), Err(0));
        }
    }
}
