//! Checks that the source of a copy stays as it is, and accessible, wherever it would now be used.

use super::uses::TempUses;
use super::{Bail, Planner, Transfer};
use crate::analysis::alias::Location;
use crate::analysis::liveness::Liveness;
use crate::ir::{Attrs, Function, Inst, Opcode};
use crate::passes::Refusal;
use crate::types::Truth;

/// What must happen to the access that the source is derived from.
#[derive(Clone, Copy)]
pub enum AccessChange {
    None,
    Extend { end: Inst, past: Inst },
}

/// The instructions within `range`, which starts after `def`, block by block.
pub fn insts_within<'f>(f: &'f Function<'_>, range: &'f Liveness, def: Inst) -> impl Iterator<Item = Inst> + 'f {
    range.blocks().flat_map(move |block| {
        let first = if block == f.block_of(def) { f.next(def) } else { Some(f.first_inst(block)) };
        std::iter::successors(first, |&inst| f.next(inst)).take_while(|&inst| range.is_within(f, inst))
    })
}

/// Passes if the answer to "may `at` write the source?" is no.
pub fn require_unwritten(writes: Truth, at: Inst) -> Result<(), Refusal<Bail>> {
    match writes {
        Truth::No => Ok(()),
        Truth::Yes => Err(Refusal { why: Bail::SourceModified, at }),
        Truth::Unknown => Err(Refusal { why: Bail::UnknownCallee, at }),
    }
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn check_source(
        &self,
        f: &Function<'a>,
        copy: Transfer,
        uses: &TempUses,
        source: &Location<'a>,
        range: &Liveness,
    ) -> Result<AccessChange, Refusal<Bail>> {
        if source.path.base.address == copy.target {
            return Err(Refusal { why: Bail::TempModified, at: copy.write });
        }
        if source.is_constant() && source.path.base.address == copy.source {
            return Ok(AccessChange::None);
        }
        let mut access_end = None;
        for inst in insts_within(f, range, copy.read).filter(|&inst| inst != copy.write) {
            self.spend(1, inst)?;
            self.check_inst(f, copy, uses, source, range, inst)?;
            let ends_own = |access| f.operand(inst, 0) == f.result(access);
            if f.opcode(inst) == Opcode::EndAccess && f.enclosing_accesses(copy.source).any(ends_own) {
                if access_end.replace(inst).is_some() {
                    return Err(Refusal { why: Bail::AccessNotExtendable, at: inst });
                }
            }
        }
        access_end.map_or(Ok(AccessChange::None), |end| self.extend_access(f, end, range))
    }

    fn check_inst(
        &self,
        f: &Function<'a>,
        copy: Transfer,
        uses: &TempUses,
        source: &Location<'a>,
        range: &Liveness,
        inst: Inst,
    ) -> Result<(), Refusal<Bail>> {
        let is_last = || !range.is_live_after(f, inst);
        match f.opcode(inst) {
            Opcode::DestroyAddr if uses.destroys.contains(&inst) && is_last() => Ok(()),
            _ if !uses.is_reader(inst) => require_unwritten(self.aliases.may_write(f, inst, source), inst),
            Opcode::EndBorrow => Ok(()),
            // A copy reads before it writes. A callee may do either first.
            Opcode::CopyAddr if is_last() => {
                match copy.takes(f) && self.aliases.may_alias(f, source, f.operand(inst, 1)) {
                    true => Err(Refusal { why: Bail::SourceReinitialized, at: inst }),
                    false => Ok(()),
                }
            }
            _ => {
                // Even a callee that only reads an `@inout` argument may assume that no other aliases it.
                let conflicts = |operand| {
                    f.address_effects(operand).writes.is_yes()
                        && self.aliases.may_alias(f, source, f.used_value(operand))
                };
                let is_passed_twice = !source.is_constant() && f.address_operands(inst).any(conflicts);
                require_unwritten(Truth::from(is_passed_twice).or(self.aliases.may_write(f, inst, source)), inst)
            }
        }
    }

    /// Moves `end` past the last use, which must follow in its block with no other access between.
    fn extend_access(&self, f: &Function<'a>, end: Inst, range: &Liveness) -> Result<AccessChange, Refusal<Bail>> {
        let begin = f.def_inst(f.operand(end, 0)).filter(|&begin| f.has_attr(begin, Attrs::READ));
        let accessed =
            Location::new(f, f.operand(begin.ok_or(Refusal { why: Bail::AccessNotExtendable, at: end })?, 0));
        let mut past = end;
        for inst in f.insts_after(end).take_while(|&inst| range.is_within(f, inst)) {
            let is_access =
                matches!(f.opcode(inst), Opcode::BeginAccess | Opcode::EndAccess | Opcode::BeginUnpairedAccess);
            if is_access || f.is_terminator(inst) || !self.aliases.may_write(f, inst, &accessed).is_no() {
                return Err(Refusal { why: Bail::AccessNotExtendable, at: inst });
            }
            past = inst;
        }
        Ok(AccessChange::Extend { end, past })
    }
}
