//! Text with readable bytes after it, so that a search takes whole chunks and needs no care for its end.

use std::ops::Range;

use crate::types::lex;

/// What to put after text that has too little behind it.
pub(crate) const PADDING: &str = match str::from_utf8(&[0; 96]) {
    Ok(zeros) => zeros,
    Err(_) => unreachable!(),
};

/// The byte after the text is not part of a word, so a name at its end ends there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Padded<'a> {
    /// The text, and at least as much more as [`PADDING`].
    source: &'a str,
    length: usize,
}

impl<'a> Padded<'a> {
    /// The first `length` bytes of `source`, if enough follows them.
    pub fn prefix_of(source: &'a str, length: usize) -> Option<Self> {
        (source.len() >= length + PADDING.len()).then_some(Self { source, length })
    }

    /// `source` without the [`PADDING`] that it ends in.
    pub fn strip(source: &'a str) -> Self {
        Self { source, length: source.len() - PADDING.len() }
    }

    pub fn copy_of(text: &str, arena: &'a bumpalo::Bump) -> Self {
        Self::strip(arena.alloc_str(&[text, PADDING].concat()))
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn text(self) -> &'a str {
        self.source.split_at(self.length).0
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.source.as_bytes()[..self.length]
    }

    /// The part in `range`, which lies in the text.
    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self { source: self.source.split_at(range.start).1, length: range.end - range.start }
    }

    /// The position of `part`, which is a slice of the text.
    #[inline(always)]
    pub fn offset_of(self, part: &str) -> usize {
        part.as_ptr().addr() - self.source.as_ptr().addr()
    }

    /// The bytes from `at` on, whether or not they are still the text's.
    #[inline(always)]
    pub fn chunk<const N: usize>(self, at: usize) -> &'a [u8; N] {
        // No function is that long, and the sum then needs no check of its own.
        let at = at as u32 as usize;
        self.source.as_bytes()[at..at + N].try_into().expect("it has that length")
    }

    /// The first position from `at` on that holds one of `needles`, or else the end of the text.
    /// It takes `STEP` bytes at a time, which should be about as far as they are.
    #[inline(always)]
    pub fn find<const STEP: usize, const N: usize>(self, mut at: usize, needles: [u8; N]) -> usize {
        while at < self.length {
            let marks = lex::matches_in(self.chunk::<STEP>(at), needles);
            if marks != 0 {
                return self.length.min(at + marks.trailing_zeros() as usize);
            }
            at += STEP;
        }
        self.length
    }
}
