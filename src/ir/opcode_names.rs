//! Finds an opcode by its name, in a hash table that is built at compile time.

use super::Opcode;

const SLOT_BITS: u32 = 11;

/// The length of a name and its first and last bytes, which are all of it if it is short.
#[derive(Clone, Copy)]
struct Key {
    length: usize,
    first: u64,
    last: u64,
}

impl Key {
    const WHOLE_UP_TO: usize = 16;

    #[inline(always)]
    const fn of(name: &[u8]) -> Self {
        let (first, last) = match (name.first_chunk(), name.last_chunk(), name.first_chunk(), name.last_chunk(), name) {
            (Some(first), Some(last), ..) => (u64::from_le_bytes(*first), u64::from_le_bytes(*last)),
            (_, _, Some(first), Some(last), _) => (u32::from_le_bytes(*first) as u64, u32::from_le_bytes(*last) as u64),
            (.., &[first, .., last]) => (first as u64 | (name[1] as u64) << 8, last as u64),
            _ => (0, 0),
        };
        Self { length: name.len(), first, last }
    }

    #[inline(always)]
    const fn slot(self) -> usize {
        let mixed = self.first.wrapping_add(self.last.rotate_left(21)).wrapping_add(self.length as u64);
        (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SLOT_BITS)) as usize
    }
}

struct Names {
    /// [`Opcode::Unknown`] marks an empty slot.
    slots: [Opcode; 1 << SLOT_BITS],
    keys: [Key; Opcode::ALL.len()],
}

static NAMES: Names = {
    let mut names = Names { slots: [Opcode::Unknown; _], keys: [Key::of(b""); _] };
    let mut index = 0;
    while index < Opcode::ALL.len() {
        let opcode = Opcode::ALL[index];
        names.keys[index] = Key::of(opcode.name().as_bytes());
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
    /// The opcode spelled `name`, or [`Self::Unknown`].
    #[inline(always)]
    pub fn named(name: &[u8]) -> Self {
        let key = Key::of(name);
        let mut slot = key.slot();
        loop {
            let opcode = NAMES.slots[slot];
            let known = NAMES.keys[opcode as usize];
            let is_named = (known.length, known.first, known.last) == (key.length, key.first, key.last)
                && (key.length <= Key::WHOLE_UP_TO || opcode.name().as_bytes() == name);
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
        for &opcode in Opcode::ALL {
            let name = opcode.name().as_bytes();
            assert_eq!(Opcode::named(name), opcode);
            for at in 0..name.len() {
                let mut misspelled = name.to_vec();
                misspelled[at] = b'?';
                assert_eq!(Opcode::named(&misspelled), Opcode::Unknown);
            }
        }
    }
}
