//! Finds the retains that can be delayed, in a function without ownership.
//!
//! Some other reference keeps an object alive when it is retained. That one lasts until something
//! is released, here or on a thread that this one synchronizes with, so the retain can wait as long.

use super::budget::{Budget, Exhausted};
use super::effects::Callees;
use crate::ir::{Function, Inst, Opcode, Value};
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

    /// The retains in the block of `inst` that can wait until just before it, nearest first.
    pub fn waiting_for(&self, f: &Function<'a>, inst: Inst) -> impl Iterator<Item = Inst> {
        let harmless = f.insts_before(inst).take_while(|&inst| self.may_release(f, inst).is_no());
        harmless.filter(|&inst| RETAINS.contains(&f.opcode(inst)))
    }

    /// Whether `inst` may release, look at a count or synchronize.
    pub fn may_release(&self, f: &Function<'a>, inst: Inst) -> Truth {
        match f.opcode(inst) {
            Opcode::BeginDeallocRef
            | Opcode::DeallocRef
            | Opcode::DeallocBox
            | Opcode::DeallocExistentialBox
            | Opcode::DeallocStackRef
            | Opcode::StoreUnowned
            | Opcode::StoreWeak => Truth::Yes,
            Opcode::CheckedCastBr | Opcode::UnconditionalCheckedCast => {
                (!f.cast_keeps_reference(inst) && !f.value_facts(f.operand(inst, 0)).trivial.is_yes()).into()
            }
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

    /// Whether `inst` releases a value whose [`Self::rc_root`] is `root`.
    pub fn is_release_of(&self, inst: Inst, root: Value) -> bool {
        RELEASES.contains(&self.opcode(inst)) && self.rc_root(self.operand(inst, 0)) == root
    }
}
