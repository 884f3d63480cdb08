//! Zstandard files of several frames. Any decoder reads them as one stream, and ours reads the frames in parallel.

use std::io;

use rayon::prelude::*;
use zstd::zstd_safe::{find_frame_compressed_size, get_frame_content_size};

const LEVEL: i32 = 9;
/// Large enough that starting afresh costs little room.
const FRAME_BYTES: usize = 4 << 20;

pub(super) fn compress(text: &[u8]) -> io::Result<Vec<u8>> {
    let frames = (0..text.len().div_ceil(FRAME_BYTES).max(1)).map(|index| {
        let rest = &text[index * FRAME_BYTES..];
        zstd::bulk::compress(&rest[..rest.len().min(FRAME_BYTES)], LEVEL)
    });
    Ok(frames.collect::<io::Result<Vec<_>>>()?.concat())
}

/// Each frame of a file, with the size of its contents.
pub(super) struct Frames<'s>(Vec<(&'s [u8], u64)>);

impl<'s> Frames<'s> {
    /// `None` unless every frame is whole and states its size.
    pub fn of(mut stored: &'s [u8]) -> Option<Self> {
        let mut frames = Vec::new();
        while !stored.is_empty() {
            let (frame, rest) = stored.split_at_checked(find_frame_compressed_size(stored).ok()?)?;
            frames.push((frame, get_frame_content_size(frame).ok()??));
            stored = rest;
        }
        Some(Self(frames))
    }

    pub fn content_bytes(&self) -> u64 {
        self.0.iter().fold(0, |total, &(_, size)| size.saturating_add(total))
    }

    /// `out` must have [`Self::content_bytes`] bytes.
    pub fn decompress_into(&self, mut out: &mut [u8]) -> io::Result<()> {
        let shares = self.0.iter().map(|&(frame, size)| Some((frame, out.split_off_mut(..size as usize)?)));
        let shares: Vec<_> = shares.collect::<Option<_>>().ok_or(io::ErrorKind::InvalidInput)?;
        shares
            .into_par_iter()
            .with_max_len(1)
            .try_for_each(|(frame, share)| zstd::bulk::decompress_to_buffer(frame, share).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_give_back_the_text_to_us_and_to_any_decoder() {
        for (size, count) in [(0, 1), (FRAME_BYTES, 1), (2 * FRAME_BYTES + 1, 3)] {
            let text: Vec<_> = (0..size).map(|position| (position >> 16) as u8).collect();
            let stored = compress(&text).unwrap();
            let frames = Frames::of(&stored).unwrap();
            let mut ours = vec![0; frames.content_bytes() as usize];
            frames.decompress_into(&mut ours).unwrap();
            assert_eq!(frames.0.len(), count);
            assert!(ours == text && zstd::decode_all(&stored[..]).unwrap() == text);
            assert!(Frames::of(&stored[..stored.len() - 1]).is_none());
        }
    }
}
