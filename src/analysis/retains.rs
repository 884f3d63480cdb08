//! Finds the retains that can be delayed, in a function without ownership.
//!
//! Some other reference keeps an object alive when it is retained. That one lasts until something
//! is released, here or on a thread that this one synchronizes with, so the retain can wait as long.

use super::budget::{Budget, Exhausted};
use super::effects::Callees;
use crate::ir::{Block, Function, Inst, Opcode, Value};
use crate::types::Truth;

pub const RETAINS: [Opcode; 3] = [Opcode::StrongRetain, Opcode::RetainValue, Opcode::UnownedRetain];
pub const RELEASES: [Opcode; 3] = [Opcode::StrongRelease, Opcode::ReleaseValue, Opcode::UnownedRelease];

/// What a search up one block meets first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Above {
    Retain(Inst),
    /// An instruction that may release, look at a count or synchronize.
    MayRelease(Inst),
    /// A call that the dump does not reveal.
    UnknownCallee(Inst),
    /// The definition of the value.
    Definition,
    /// The start of the block.
    Start,
}

/// A predecessor, and the retain that reaches its end.
pub type Incoming = (Block, Option<Inst>);

pub struct RetainSearch<'c, 'a> {
    pub callees: Callees<'c, 'a>,
    pub budget: Budget,
}

impl<'a> RetainSearch<'_, 'a> {
    /// Looks for a retain whose [`Function::rc_root`] is `root`, from `last` up to the start of its block.
    pub fn up_from(&self, f: &Function<'a>, last: Inst, root: Value) -> Result<Above, Exhausted> {
        for inst in std::iter::successors(Some(last), |&inst| f.prev(inst)) {
            self.budget.spend(1)?;
            match self.may_release(f, inst) {
                _ if f.is_retain_of(inst, root) => return Ok(Above::Retain(inst)),
                _ if f.def_inst(root) == Some(inst) => return Ok(Above::Definition),
                Truth::Yes => return Ok(Above::MayRelease(inst)),
                Truth::Unknown => return Ok(Above::UnknownCallee(inst)),
                Truth::No => {}
            }
        }
        Ok(if f.def_block(root) == f.block_of(last) { Above::Definition } else { Above::Start })
    }

    /// For each predecessor of `block`, the retain of `root` that can wait until `block`, if it has
    /// one. `None` unless they are all reachable and lead nowhere else.
    pub fn in_predecessors(
        &self,
        f: &Function<'a>,
        block: Block,
        root: Value,
    ) -> Result<Option<Vec<Incoming>>, Exhausted> {
        let mut found = Vec::new();
        for &from in f.predecessors(block) {
            if f.opcode(f.terminator(from)) != Opcode::Br || !f.cfg().is_reachable(from) {
                return Ok(None);
            }
            found.push(match self.up_from(f, f.terminator(from), root)? {
                Above::Retain(retain) => (from, Some(retain)),
                _ => (from, None),
            });
        }
        Ok(Some(found))
    }

    fn may_release(&self, f: &Function<'a>, inst: Inst) -> Truth {
        match f.opcode(inst) {
            Opcode::BeginDeallocRef
            | Opcode::DeallocRef
            | Opcode::DeallocBox
            | Opcode::DeallocExistentialBox
            | Opcode::DeallocStackRef
            | Opcode::StoreUnowned
            | Opcode::StoreWeak => Truth::Yes,
            _ => {
                let effects = self.callees.hidden_effects(f, inst);
                effects.releases.or(effects.barrier)
            }
        }
    }
}

impl Function<'_> {
    /// Whether `inst` retains a value whose [`Self::rc_root`] is `root`.
    pub fn is_retain_of(&self, inst: Inst, root: Value) -> bool {
        RETAINS.contains(&self.opcode(inst)) && self.rc_root(self.operand(inst, 0)) == root
    }
}
