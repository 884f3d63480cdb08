//! Checks that the source of a copy stays as it is, and accessible, wherever it would now be used.
//!
//! Two options go past Swift. `static-accesses` is sound because the markers of a static access only
//! record a check that has passed, and beyond its end the source is not assumed to stay unchanged.
//! `constant-fields` is sound because a `let` property is written once, before anything reads it,
//! and the end of the borrow of its instance still counts as a change.

use smallvec::SmallVec;

use super::uses::TempUses;
use super::{Bail, Planner, Transfer};
use crate::analysis::alias::Location;
use crate::analysis::effects::Effects;
use crate::analysis::liveness::Liveness;
use crate::ir::{Attrs, Function, Inst, Opcode};
use crate::passes::Refusal;
use crate::transform::accesses::is_static_read;
use crate::types::Truth;

/// What must happen to the access that the source is derived from.
pub enum AccessChange {
    Extend {
        end: Inst,
        past: Inst,
    },
    /// The `begin_access` instructions that go, if any.
    Remove(SmallVec<Inst, 1>),
}

/// Refuses with `why` unless it is known that `at` does not touch what matters.
pub fn require_untouched(touches: Truth, why: Bail, at: Inst) -> Result<(), Refusal<Bail>> {
    match touches {
        Truth::No => Ok(()),
        Truth::Yes => Err(Refusal { why, at }),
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
        let own_accesses: SmallVec<Inst, 1> = f.enclosing_accesses(copy.source).collect();
        let (mut left, mut last_end) = (SmallVec::<Inst, 1>::new(), None);
        let needs_check = !source.is_constant() || !own_accesses.is_empty();
        for inst in range.insts(f).take_while(|_| needs_check).filter(|&inst| inst != copy.write) {
            self.spend(1, inst)?;
            self.check_inst(f, copy, uses, source, range, inst)?;
            let ended = (f.opcode(inst) == Opcode::EndAccess).then(|| f.def_inst(f.operand(inst, 0))).flatten();
            match ended.filter(|begin| own_accesses.contains(begin)) {
                Some(begin) if self.removes_static_accesses && is_static_read(f, begin) => {
                    left.extend((!left.contains(&begin)).then_some(begin));
                }
                Some(_) if last_end.replace(inst).is_some() => {
                    return Err(Refusal { why: Bail::AccessNotExtendable, at: inst });
                }
                _ => {}
            }
        }
        match last_end {
            None => Ok(AccessChange::Remove(left)),
            Some(end) if left.is_empty() => self.extend_access(f, end, range),
            Some(at) => Err(Refusal { why: Bail::AccessNotExtendable, at }),
        }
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
            Opcode::DestroyAddr if uses.is_destroy(inst) && is_last() => Ok(()),
            _ if !uses.is_reader(inst) => {
                require_untouched(self.aliases.may_write(f, inst, source), Bail::SourceModified, inst)
            }
            Opcode::EndBorrow => Ok(()),
            // A copy reads before it writes. A callee may do either first.
            Opcode::CopyAddr if is_last() => {
                match copy.takes(f) && self.aliases.may_alias(f, source, f.operand(inst, 1)) {
                    true => Err(Refusal { why: Bail::SourceReinitialized, at: inst }),
                    false => Ok(()),
                }
            }
            _ => {
                let is_passed =
                    self.is_passed_to(f, inst, source, |effects| effects.writes.is_yes() && !source.is_constant());
                require_untouched(is_passed.or(self.aliases.may_write(f, inst, source)), Bail::SourceModified, inst)
            }
        }
    }

    /// Whether `inst` is a call that gets `location` by a convention whose effects conflict. Whatever
    /// the callee really does, it may assume that such an argument aliases no other.
    pub(super) fn is_passed_to(
        &self,
        f: &Function<'a>,
        inst: Inst,
        location: &Location<'a>,
        conflicts: impl Fn(Effects) -> bool,
    ) -> Truth {
        let is_conflicting = |operand| {
            conflicts(f.address_effects(operand)) && self.aliases.may_alias(f, location, f.used_value(operand))
        };
        (f.opcode(inst).is_apply() && f.address_operands(inst).any(is_conflicting)).into()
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
