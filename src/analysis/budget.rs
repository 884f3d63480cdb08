//! Bounds the work of analyses whose cost is not linear in a function's size.

use std::cell::Cell;

use crate::ir::Function;

/// Enough for every candidate of a small function to look at all of it.
const FREE_STEPS: usize = 100_000;
const STEPS_PER_INSTRUCTION: usize = 64;

/// The steps that one pass has left for one function.
#[derive(Debug)]
pub struct Budget(Cell<usize>);

/// The budget has run out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exhausted;

impl Budget {
    pub fn of(f: &Function<'_>) -> Self {
        Self::with_steps(FREE_STEPS + STEPS_PER_INSTRUCTION * f.inst_capacity())
    }

    pub fn with_steps(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    /// `percent` of this budget.
    pub fn scaled(self, percent: u32) -> Self {
        Self::with_steps(self.0.get().saturating_mul(percent as usize) / 100)
    }

    #[inline]
    pub fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        let left = self.0.get().checked_sub(steps);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or(Exhausted)
    }
}
