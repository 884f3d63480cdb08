//! Finds an opcode by its name, in a hash table that is built at compile time.

use super::{Opcode, Padded};

const SLOT_BITS: u32 = 11;

/// How much of a name is hashed. Nearly all are shorter.
const KEY_BYTES: usize = 24;

/// The length of a name, and its start.
#[derive(Clone, Copy)]
struct Key {
    length: usize,
    words: [u64; KEY_BYTES / 8],
}

impl Key {
    /// The key of the first `length` bytes from `start` on.
    #[inline(always)]
    const fn of(start: &[u8; KEY_BYTES], length: usize) -> Self {
        const MASKS: &[u8] = [[u8::MAX; KEY_BYTES], [0; KEY_BYTES]].as_flattened();
        let masks = MASKS.split_at(KEY_BYTES.saturating_sub(length)).1.as_chunks().0;
        let (chunks, mut words, mut index) = (start.as_chunks().0, [0; _], 0);
        while index < words.len() {
            words[index] = u64::from_le_bytes(chunks[index]) & u64::from_le_bytes(masks[index]);
            index += 1;
        }
        Self { length, words }
    }

    const fn of_name(name: &[u8]) -> Self {
        let (mut start, length) = ([0; KEY_BYTES], if name.len() < KEY_BYTES { name.len() } else { KEY_BYTES });
        start.split_at_mut(length).0.copy_from_slice(name.split_at(length).0);
        Self::of(&start, name.len())
    }

    #[inline(always)]
    const fn slot(self) -> usize {
        let mixed = self.words[0].wrapping_add(self.words[1].rotate_left(21)).wrapping_add(self.length as u64);
        (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SLOT_BITS)) as usize
    }
}

struct Names {
    /// [`Opcode::Unknown`] marks an empty slot.
    slots: [Opcode; 1 << SLOT_BITS],
    keys: [Key; Opcode::ALL.len()],
}

static NAMES: Names = {
    let mut names = Names { slots: [Opcode::Unknown; _], keys: [Key::of_name(b""); _] };
    let mut index = 0;
    while index < Opcode::ALL.len() {
        let opcode = Opcode::ALL[index];
        names.keys[index] = Key::of_name(opcode.name().as_bytes());
        let mut slot = names.keys[index].slot();
        while !matches!(names.slots[slot], Opcode::Unknown) {
            slot = (slot + 1) % names.slots.len();
        }
        names.slots[slot] = opcode;
        index += 1;
    }
    names
};

impl Opcode {
    /// The opcode that the first `length` bytes of `code` spell, or [`Self::Unknown`].
    #[inline(always)]
    pub(super) fn named(code: Padded<'_>, length: usize) -> Self {
        let key = Key::of(code.chunk(0), length);
        let mut slot = key.slot();
        loop {
            let opcode = NAMES.slots[slot];
            let known = NAMES.keys[opcode as usize];
            let is_named = known.words.iter().zip(key.words).all(|(&known, word)| known == word)
                && known.length == length
                && (length <= KEY_BYTES || code.text().starts_with(opcode.name()));
            if is_named || opcode == Self::Unknown {
                return opcode;
            }
            slot = (slot + 1) % NAMES.slots.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_name_finds_an_opcode() {
        let arena = bumpalo::Bump::new();
        let named = |name: &str| Opcode::named(Padded::copy_of(&format!("{name} %0"), &arena), name.len());
        for &opcode in Opcode::ALL {
            let name = opcode.name();
            assert_eq!(named(name), opcode);
            for at in 0..name.len() {
                assert_eq!(named(&[&name[..at], "?", &name[at + 1..]].concat()), Opcode::Unknown);
            }
        }
    }
}
