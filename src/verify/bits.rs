//! A bit set whose cost depends on how many of its words are in use, not on its highest bit.

use std::ops::Range;

/// Nearly every function needs no more words than these.
const DENSE_WORDS: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Bits {
    dense: [u64; DENSE_WORDS],
    /// The further words that are not zero, each after its index, in order.
    sparse: Vec<(u32, u64)>,
}

impl Clone for Bits {
    #[inline]
    fn clone(&self) -> Self {
        Self { dense: self.dense, sparse: if self.sparse.is_empty() { Vec::new() } else { self.sparse.clone() } }
    }
}

impl PartialEq for Bits {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.dense == other.dense && self.sparse == other.sparse
    }
}

/// The words that `range` touches, each with the mask of its bits there.
fn masks(range: Range<u32>) -> impl Iterator<Item = (u32, u64)> {
    (range.start / 64..range.end.div_ceil(64)).filter(move |_| range.start < range.end).map(move |index| {
        let (low, high) = (range.start.saturating_sub(index * 64), (range.end - index * 64).min(64));
        (index, (u64::MAX >> (64 - high)) & (u64::MAX << low))
    })
}

fn ones((index, mut word): (u32, u64)) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(index * 64 + bit)
    })
}

impl Bits {
    fn find(&self, index: u32) -> Result<usize, usize> {
        // Where many bits are set, their words mostly follow one another.
        let unbroken = self.sparse.first().map_or(0, |&(first, _)| index.wrapping_sub(first) as usize);
        match self.sparse.get(unbroken) {
            Some(&(found, _)) if found == index => Ok(unbroken),
            _ => self.sparse.binary_search_by_key(&index, |&(index, _)| index),
        }
    }

    #[inline]
    fn word(&self, index: u32) -> u64 {
        self.dense.get(index as usize).copied().unwrap_or_else(|| self.sparse_word(index))
    }

    #[inline(never)]
    fn sparse_word(&self, index: u32) -> u64 {
        self.find(index).map_or(0, |position| self.sparse[position].1)
    }

    /// Makes the bits of `mask` in one word all ones or all zeros.
    #[inline]
    fn write(&mut self, (index, mask): (u32, u64), is_set: bool) {
        match self.dense.get_mut(index as usize) {
            Some(word) => *word = if is_set { *word | mask } else { *word & !mask },
            None => self.write_sparse(index, mask, is_set),
        }
    }

    #[inline(never)]
    fn write_sparse(&mut self, index: u32, mask: u64, is_set: bool) {
        match (self.find(index), is_set) {
            (Ok(position), true) => self.sparse[position].1 |= mask,
            (Err(position), true) => self.sparse.insert(position, (index, mask)),
            (Ok(position), false) if self.sparse[position].1 & !mask == 0 => drop(self.sparse.remove(position)),
            (Ok(position), false) => self.sparse[position].1 &= !mask,
            (Err(_), false) => {}
        }
    }

    fn words(&self) -> impl Iterator<Item = (u32, u64)> {
        (0..).zip(self.dense).chain(self.sparse.iter().copied())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.dense == [0; DENSE_WORDS] && self.sparse.is_empty()
    }

    #[inline]
    pub fn contains(&self, bit: u32) -> bool {
        self.word(bit / 64) & (1 << (bit % 64)) != 0
    }

    #[inline]
    pub fn set(&mut self, bit: u32, is_set: bool) {
        self.write((bit / 64, 1 << (bit % 64)), is_set);
    }

    #[inline]
    pub fn set_range(&mut self, range: Range<u32>, is_set: bool) {
        if range.start + 1 == range.end {
            self.set(range.start, is_set);
        } else {
            self.set_wide_range(range, is_set);
        }
    }

    #[inline(never)]
    fn set_wide_range(&mut self, range: Range<u32>, is_set: bool) {
        masks(range).for_each(|mask| self.write(mask, is_set));
    }

    /// Whether some bit of `range` is as `is_set` says.
    #[inline]
    pub fn has_any(&self, range: Range<u32>, is_set: bool) -> bool {
        if range.start + 1 == range.end {
            self.contains(range.start) == is_set
        } else {
            self.find_in(range, is_set).next().is_some()
        }
    }

    /// The bits of `range` that are as `is_set` says.
    pub fn find_in(&self, range: Range<u32>, is_set: bool) -> impl Iterator<Item = u32> {
        let flip = if is_set { 0 } else { u64::MAX };
        masks(range).flat_map(move |(index, mask)| ones((index, (self.word(index) ^ flip) & mask)))
    }

    #[inline]
    pub fn is_subset_of(&self, other: &Self) -> bool {
        self.dense.iter().zip(other.dense).fold(0, |extra, (word, other)| extra | (word & !other)) == 0
            && self.sparse.iter().all(|&(index, word)| word & !other.word(index) == 0)
    }

    pub fn difference(&self, other: &Self) -> impl Iterator<Item = u32> {
        self.words().flat_map(|(index, word)| ones((index, word & !other.word(index))))
    }

    pub fn intersection<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = u32> {
        let (shorter, longer) = if self.sparse.len() <= other.sparse.len() { (self, other) } else { (other, self) };
        shorter.words().flat_map(|(index, word)| ones((index, word & longer.word(index))))
    }

    #[inline]
    pub fn intersect_with(&mut self, other: &Self) {
        self.dense.iter_mut().zip(other.dense).for_each(|(word, other)| *word &= other);
        if self.sparse != other.sparse {
            self.sparse.retain_mut(|(index, word)| {
                *word &= other.word(*index);
                *word != 0
            });
        }
    }

    #[inline]
    pub fn union_with(&mut self, other: &Self) {
        self.dense.iter_mut().zip(other.dense).for_each(|(word, other)| *word |= other);
        if self.sparse != other.sparse {
            other.sparse.iter().for_each(|&mask| self.write(mask, true));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_an_ordered_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sets: [(Bits, BTreeSet<u32>); 2] = Default::default();
        for _ in 0..2000 {
            sets.reverse();
            let [(bits, model), (other_bits, other_model)] = &mut sets;
            let start = random.u32(..600);
            let range = start..start + if random.bool() { 1 } else { random.u32(..200) };
            match random.u8(..10) {
                0 => {
                    bits.intersect_with(other_bits);
                    model.retain(|bit| other_model.contains(bit));
                }
                1 => {
                    bits.union_with(other_bits);
                    model.extend(other_model.iter());
                }
                2..6 => {
                    bits.set_range(range.clone(), true);
                    model.extend(range);
                }
                _ => {
                    bits.set_range(range.clone(), false);
                    model.retain(|bit| !range.contains(bit));
                }
            }
            assert!(bits.find_in(0..800, true).eq(model.iter().copied()));
            assert!(bits.find_in(70..400, false).eq((70..400).filter(|bit| !model.contains(bit))));
            assert_eq!(bits.is_subset_of(other_bits), model.is_subset(other_model));
            assert!(bits.difference(other_bits).eq(model.difference(other_model).copied()));
            assert!(bits.intersection(other_bits).eq(model.intersection(other_model).copied()));
        }
    }
}
