//! Joins the lifetime of a copy to that of its owned source, which is destroyed while the copy lives.
//!
//! ```text
//! %1 = copy_value %0
//! destroy_value %0       =>
//! apply %take(%1)              apply %take(%0)
//! ```
//!
//! As in Swift, the order of the destroy and the consume is proved only where blocks make it plain.

use super::lifetimes::{Ends, find_ends};
use super::{Bail, Planned, Planner, refuse};
use crate::analysis::borrows::{self, TransitiveUses};
use crate::analysis::lexical::is_lexical;
use crate::ir::OperandOwnership::ForwardingConsume;
use crate::ir::{Attrs, Flags, Function, Inst, Opcode, Ownership, ResultCount};

impl<'a> Planner<'_, 'a> {
    /// The destroy of the source that goes with `copy`, or `None` if the two do not meet.
    pub(super) fn plan_join(&self, f: &Function<'a>, copy: Inst) -> Planned<Option<Inst>> {
        let (source_ends, copy_ends) = (self.lifetimes.ends(f, f.operand(copy, 0)), find_ends(f, f.result(copy)));
        let is_destroy = |&end: &Inst| f.opcode(end) == Opcode::DestroyValue;
        let destroy = match (only(&source_ends).filter(is_destroy), only(&copy_ends)) {
            (Some(destroy), Some(consume)) if f.block_of(destroy) == f.block_of(consume) => Some(destroy),
            (Some(destroy), Some(consume)) if f.opcode(f.terminator(f.block_of(consume))) == Opcode::Return => {
                Some(destroy)
            }
            _ => source_ends.get(f.block_of(copy)).copied().filter(is_destroy),
        };
        let Some(destroy) = destroy else { return Ok(None) };
        match copy_ends.get(f.block_of(destroy)) {
            Some(&consume) if f.precedes(consume, destroy) => self.plan_early_handover(f, copy, consume, destroy),
            _ => Ok(Some(destroy)),
        }
    }

    /// The copy is consumed before the source is destroyed. The source can end there if it has no
    /// more uses, and the copy is handed to a call, or on to a value that lives past the destroy.
    fn plan_early_handover(&self, f: &Function<'a>, copy: Inst, consume: Inst, destroy: Inst) -> Planned<Option<Inst>> {
        let (source, block) = (f.operand(copy, 0), f.block_of(destroy));
        let (mut value, mut last, mut may_die_earlier) = (f.result(copy), Some(consume), false);
        while let Some(taker) = last.filter(|&last| f.precedes(last, destroy)) {
            self.spend(1, copy)?;
            let takes_over =
                |operand| f.used_value(operand) == value && f.operand_ownership(operand) == ForwardingConsume;
            if f.opcode(taker).info().results != ResultCount::One || !f.operand_uses(taker).any(takes_over) {
                return Ok(None);
            }
            value = f.result(taker);
            may_die_earlier |= !f.opcode(taker).has(Flags::PURE) || f.ownership(value) != Ownership::Owned;
            last = find_ends(f, value).get(block).copied().filter(|_| f.ownership(value) == Ownership::Owned);
        }
        let uses = TransitiveUses::of(f, source);
        self.spend(uses.uses.len(), copy)?;
        let is_between = |user| f.block_of(user) == block && !f.precedes(user, consume) && f.precedes(user, destroy);
        if uses.users(f).any(is_between) || !uses.reborrows.is_empty() {
            return Ok(None);
        }
        if let Some(escape) =
            uses.pointer_escape().map(|escape| escape.at).or_else(|| borrows::pointer_escape(f, source))
        {
            return refuse(Bail::PointerEscape, escape);
        }
        let between = || f.insts_after(consume).take_while(|&inst| inst != destroy);
        // What the copy is forwarded into is not lexical, so a later pass could end it above a barrier.
        if !is_lexical(f, source).is_no() || (may_die_earlier && self.barriers.bind(|| false)) {
            self.require_no_barrier(f, between())?;
        }
        if may_die_earlier {
            for inst in between() {
                self.spend(1, copy)?;
                let access = (f.opcode(inst) == Opcode::EndAccess).then(|| f.def_inst(f.operand(inst, 0))).flatten();
                if access.is_some_and(|access| f.has_attr(access, Attrs::DYNAMIC)) {
                    return refuse(Bail::AccessScope, inst);
                }
            }
        }
        Ok(Some(destroy))
    }
}

fn only(ends: &Ends) -> Option<Inst> {
    ends.iter().next().filter(|_| ends.len() == 1).map(|(_, &end)| end)
}
