//! A bit set whose cost depends on how many of its words are in use, not on its highest bit.

use std::ops::Range;

use smallvec::SmallVec;

/// The words that are not zero, each after its index, in order.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Bits(SmallVec<[(u32, u64); 1]>);

impl Clone for Bits {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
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
    #[inline]
    fn find(&self, index: u32) -> Result<usize, usize> {
        match self.0.last() {
            None => Err(0),
            Some(&(last, _)) if last == index => Ok(self.0.len() - 1),
            _ => self.0.binary_search_by_key(&index, |&(index, _)| index),
        }
    }

    #[inline]
    fn word(&self, index: u32) -> u64 {
        self.find(index).map_or(0, |position| self.0[position].1)
    }

    #[inline]
    fn set(&mut self, (index, mask): (u32, u64)) {
        match self.find(index) {
            Ok(position) => self.0[position].1 |= mask,
            Err(position) => self.0.insert(position, (index, mask)),
        }
    }

    #[inline]
    fn clear(&mut self, (index, mask): (u32, u64)) {
        if let Ok(position) = self.find(index) {
            self.0[position].1 &= !mask;
            if self.0[position].1 == 0 {
                self.0.remove(position);
            }
        }
    }

    #[inline]
    pub fn contains(&self, bit: u32) -> bool {
        self.word(bit / 64) & (1 << (bit % 64)) != 0
    }

    #[inline]
    pub fn insert(&mut self, bit: u32) {
        self.set((bit / 64, 1 << (bit % 64)));
    }

    #[inline]
    pub fn remove(&mut self, bit: u32) {
        self.clear((bit / 64, 1 << (bit % 64)));
    }

    pub fn insert_range(&mut self, range: Range<u32>) {
        masks(range).for_each(|mask| self.set(mask));
    }

    pub fn remove_range(&mut self, range: Range<u32>) {
        masks(range).for_each(|mask| self.clear(mask));
    }

    pub fn present_in(&self, range: Range<u32>) -> impl Iterator<Item = u32> {
        masks(range).flat_map(|(index, mask)| ones((index, self.word(index) & mask)))
    }

    pub fn absent_in(&self, range: Range<u32>) -> impl Iterator<Item = u32> {
        masks(range).flat_map(|(index, mask)| ones((index, !self.word(index) & mask)))
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied().flat_map(ones)
    }

    pub fn difference(&self, other: &Self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|&(index, word)| ones((index, word & !other.word(index))))
    }

    pub fn intersection<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = u32> {
        let (shorter, longer) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        shorter.0.iter().flat_map(|&(index, word)| ones((index, word & longer.word(index))))
    }

    pub fn intersect_with(&mut self, other: &Self) {
        if self != other {
            self.0.retain(|(index, word)| {
                *word &= other.word(*index);
                *word != 0
            });
        }
    }

    pub fn union_with(&mut self, other: &Self) {
        if self != other {
            other.0.iter().for_each(|&mask| self.set(mask));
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
            let start = random.u32(..300);
            let range = start..start + random.u32(..100);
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
                    bits.insert_range(range.clone());
                    model.extend(range);
                }
                _ => {
                    bits.remove_range(range.clone());
                    model.retain(|bit| !range.contains(bit));
                }
            }
            assert!(bits.iter().eq(model.iter().copied()));
            assert!(bits.absent_in(70..200).eq((70..200).filter(|bit| !model.contains(bit))));
            assert!(bits.difference(other_bits).eq(model.difference(other_model).copied()));
            assert!(bits.intersection(other_bits).eq(model.intersection(other_model).copied()));
        }
    }
}
