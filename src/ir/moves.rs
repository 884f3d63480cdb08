//! Which destroys stand for an original that has been counted as moved, by any pass.
//!
//! Moving one of those again adds distance, but no second move.

use cranelift_entity::EntityRef;

use super::{Function, Inst};

impl Function<'_> {
    pub fn has_moved(&self, destroy: Inst) -> bool {
        self.storage.insts[destroy].has_moved.get()
    }

    /// How many of `destroys` have not moved before.
    pub fn first_moves(&self, destroys: &[Inst]) -> i64 {
        destroys.iter().filter(|&&destroy| !self.has_moved(destroy)).count() as i64
    }

    pub fn mark_moved(&self, destroy: Inst) {
        self.storage.insts[destroy].has_moved.set(true);
    }

    /// Marks all that was made since [`Self::inst_capacity`] was `first_new`.
    pub fn mark_moved_since(&self, first_new: usize) {
        (first_new..self.inst_capacity()).for_each(|index| self.mark_moved(Inst::new(index)));
    }
}
