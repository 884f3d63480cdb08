//! Counts of the instructions that metrics are differences of.

use std::ops::{AddAssign, Sub};

use crate::ir::{Attrs, Function, Opcode};

/// How many a function has of each; or, as a difference, how many were removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub instructions: i32,
    pub copy_values: i32,
    pub load_copies: i32,
    /// Those that do not take.
    pub copy_addrs: i32,
    pub retains: i32,
    pub releases: i32,
}

impl Census {
    pub fn of(f: &Function<'_>) -> Self {
        use Opcode::{CopyAddr, CopyValue, Load, ReleaseValue, RetainValue, StrongRelease, StrongRetain};
        let mut census = Self { instructions: f.inst_count() as i32, ..Self::default() };
        // With no branch on the opcode, which is hard to predict.
        f.for_each_among(&[CopyValue, Load, CopyAddr], |inst| {
            let (opcode, attrs) = (f.opcode(inst), f.attrs(inst));
            census.copy_values += i32::from(opcode == CopyValue);
            census.load_copies += i32::from((opcode == Load) & attrs.contains(Attrs::COPY));
            census.copy_addrs += i32::from((opcode == CopyAddr) & !attrs.contains(Attrs::TAKE));
        });
        f.for_each_among(&[StrongRetain, RetainValue], |_| census.retains += 1);
        f.for_each_among(&[StrongRelease, ReleaseValue], |_| census.releases += 1);
        census
    }

    pub fn copies(&self) -> i32 {
        self.copy_values + self.load_copies + self.copy_addrs
    }

    fn combine(self, other: Self, with: fn(i32, i32) -> i32) -> Self {
        Self {
            instructions: with(self.instructions, other.instructions),
            copy_values: with(self.copy_values, other.copy_values),
            load_copies: with(self.load_copies, other.load_copies),
            copy_addrs: with(self.copy_addrs, other.copy_addrs),
            retains: with(self.retains, other.retains),
            releases: with(self.releases, other.releases),
        }
    }
}

impl Sub for Census {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |a, b| a - b)
    }
}

impl AddAssign for Census {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, |a, b| a + b);
    }
}
