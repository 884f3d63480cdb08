//! Reads one input file, plain or compressed, into memory.
//!
//! Files are read rather than mapped: a mapped dump that is rewritten would kill the process.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The most that one file may hold after decompression.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

/// Why a file gave no text.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of {} GiB", MAX_FILE_BYTES >> 30)]
    TooLarge,
    #[error("it is a binary module, not textual SIL: print it with `sil-opt`, or dump with -emit-silgen or -emit-sil")]
    BinaryModule,
    #[error("it is not UTF-8 text: line {line} holds a byte that is not valid")]
    NotUtf8 { line: usize },
}

/// The bytes of one input.
pub struct Source(Vec<u8>);

impl Source {
    /// Reads `path`, decompressing it if its name ends in `.zst` or `.gz`.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        match path.extension().and_then(|extension| extension.to_str()).map(str::to_ascii_lowercase).as_deref() {
            Some("zst") => {
                let mut decoder = zstd::Decoder::new(file)?;
                decoder.window_log_max(31)?;
                Self::from_reader(decoder, 0)
            }
            Some("gz") => Self::from_reader(flate2::read::MultiGzDecoder::new(file), 0),
            _ if size > MAX_FILE_BYTES => Err(ReadError::TooLarge),
            _ => Self::from_reader(file, size as usize),
        }
    }

    pub fn from_reader(reader: impl Read, expected_bytes: usize) -> Result<Self, ReadError> {
        let mut bytes = Vec::with_capacity(expected_bytes + 1);
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FILE_BYTES { Err(ReadError::TooLarge) } else { Ok(Self(bytes)) }
    }

    pub fn text(&self) -> Result<&str, ReadError> {
        // The signature of `.sib` and `.swiftmodule` files.
        if self.0.starts_with(b"\xE2\x9C\xA8\x0E") {
            return Err(ReadError::BinaryModule);
        }
        let line_of = |offset| 1 + memchr::memchr_iter(b'\n', &self.0[..offset]).count();
        simdutf8::compat::from_utf8(&self.0).map_err(|error| ReadError::NotUtf8 { line: line_of(error.valid_up_to()) })
    }
}
