//! Sets and maps of entities whose cost depends on what they hold, not on the function's size.
//!
//! Each is a sparse set over an index table that is pooled and never cleared, so making one
//! for every value of a huge function is fine. They iterate in insertion order.

use std::cell::RefCell;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

/// Up to this many entries are searched in line, with no index table.
const INLINE: usize = 8;

thread_local! {
    static SPARE_TABLES: RefCell<Vec<Vec<u32>>> = const { RefCell::new(Vec::new()) };
}

/// A map from blocks, instructions, values or uses.
#[derive(Debug)]
pub struct EntityMap<K, V> {
    entries: SmallVec<(K, V), INLINE>,
    /// For each key, where it would be in `entries`. Stale unless that entry names the key.
    positions: Vec<u32>,
    /// The [`sieve_bit`] of each key. Most searches fail, and this spares them a loop whose end is hard to predict.
    sieve: u64,
}

#[inline(always)]
fn sieve_bit(key: impl EntityRef) -> u64 {
    1 << (key.index() % 64)
}

impl<K, V> Default for EntityMap<K, V> {
    fn default() -> Self {
        Self { entries: SmallVec::new(), positions: Vec::new(), sieve: 0 }
    }
}

impl<K, V> Drop for EntityMap<K, V> {
    fn drop(&mut self) {
        if !self.positions.is_empty() {
            // The pool may be gone already, if its thread is ending.
            let _ = SPARE_TABLES.try_with(|spare| spare.borrow_mut().push(std::mem::take(&mut self.positions)));
        }
    }
}

impl<K: EntityRef, V> EntityMap<K, V> {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    fn position(&self, key: K) -> Option<usize> {
        if self.sieve & sieve_bit(key) == 0 {
            return None;
        }
        if self.positions.is_empty() {
            return self.entries.iter().position(|(other, _)| *other == key);
        }
        let position = *self.positions.get(key.index())? as usize;
        (self.entries.get(position)?.0 == key).then_some(position)
    }

    #[inline]
    fn push(&mut self, key: K, value: V) -> usize {
        let position = self.entries.len();
        self.entries.push((key, value));
        self.sieve |= sieve_bit(key);
        if !self.positions.is_empty() {
            self.index(position);
        } else if position == INLINE {
            self.positions = SPARE_TABLES.with_borrow_mut(Vec::pop).unwrap_or_default();
            (0..=position).for_each(|position| self.index(position));
        }
        position
    }

    #[inline]
    fn index(&mut self, position: usize) {
        let slot = self.entries[position].0.index();
        if slot >= self.positions.len() {
            self.positions.resize((slot + 1).next_power_of_two(), 0);
        }
        self.positions[slot] = position as u32;
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        self.position(key).map(|position| &mut self.entries[position].1)
    }

    #[inline]
    pub fn contains_key(&self, key: K) -> bool {
        self.position(key).is_some()
    }

    /// Returns the value that `key` had.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.position(key) {
            Some(position) => Some(std::mem::replace(&mut self.entries[position].1, value)),
            None => {
                self.push(key, value);
                None
            }
        }
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        let position = self.position(key).unwrap_or_else(|| self.push(key, make()));
        &mut self.entries[position].1
    }

    /// The newest entry takes the place of the removed one in the iteration order.
    pub fn remove(&mut self, key: K) -> Option<V> {
        let position = self.position(key)?;
        let (_, value) = self.entries.swap_remove(position);
        if position < self.entries.len() && !self.positions.is_empty() {
            self.index(position);
        }
        Some(value)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.sieve = 0;
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> + ExactSizeIterator + Clone {
        self.entries.iter().map(|(key, value)| (*key, value))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + Clone {
        self.entries.iter().map(|(key, _)| *key)
    }
}

/// A set of blocks, instructions, values or uses.
#[derive(Debug)]
pub struct EntitySet<K>(EntityMap<K, ()>);

impl<K> Default for EntitySet<K> {
    fn default() -> Self {
        Self(EntityMap::default())
    }
}

impl<K: EntityRef> EntitySet<K> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns whether `key` is new.
    #[inline]
    pub fn insert(&mut self, key: K) -> bool {
        self.0.insert(key, ()).is_none()
    }

    #[inline]
    pub fn contains(&self, key: K) -> bool {
        self.0.contains_key(key)
    }

    pub fn remove(&mut self, key: K) -> bool {
        self.0.remove(key).is_some()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + Clone {
        self.0.keys()
    }
}

impl<K: EntityRef> Extend<K> for EntitySet<K> {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        for key in keys {
            self.insert(key);
        }
    }
}

impl<K: EntityRef> FromIterator<K> for EntitySet<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut set = Self::new();
        set.extend(keys);
        set
    }
}

/// A queue that takes each entity once.
#[derive(Debug)]
pub struct Worklist<K> {
    seen: EntitySet<K>,
    popped: usize,
}

impl<K> Default for Worklist<K> {
    fn default() -> Self {
        Self { seen: EntitySet::default(), popped: 0 }
    }
}

impl<K: EntityRef> Worklist<K> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Queues `key` unless it has been queued before. Returns whether it is new.
    #[inline]
    pub fn push(&mut self, key: K) -> bool {
        self.seen.insert(key)
    }

    #[inline]
    pub fn pop(&mut self) -> Option<K> {
        let (key, ()) = *self.seen.0.entries.get(self.popped)?;
        self.popped += 1;
        Some(key)
    }

    /// Everything that was ever queued.
    pub fn seen(&self) -> &EntitySet<K> {
        &self.seen
    }

    pub fn into_seen(self) -> EntitySet<K> {
        self.seen
    }
}

impl<K: EntityRef> Extend<K> for Worklist<K> {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        self.seen.extend(keys);
    }
}

impl<K: EntityRef> FromIterator<K> for Worklist<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        Self { seen: keys.into_iter().collect(), popped: 0 }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::ir::Block;

    #[test]
    fn agrees_with_a_hash_map_when_tables_are_reused() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (mut ours, mut model) = (EntityMap::new(), HashMap::new());
            for step in 0..random.usize(..120) {
                let key = Block::new(random.usize(..40));
                match random.u8(..4) {
                    0 => assert_eq!(ours.remove(key), model.remove(&key)),
                    1 => assert_eq!(ours.get(key), model.get(&key)),
                    _ => assert_eq!(ours.insert(key, step), model.insert(key, step)),
                }
            }
            assert_eq!(ours.len(), model.len());
        }
    }
}
