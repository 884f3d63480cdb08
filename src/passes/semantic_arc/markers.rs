//! Removes borrows, moves and ownership conversions that tell nothing about a value's lifetime.

use smallvec::SmallVec;

use super::lending::Lendings;
use super::{Bail, Plan, Planned, Planner, refuse};
use crate::analysis::borrows;
use crate::analysis::lexical::{is_lexical, is_move_needed, is_within_lexical_scope};
use crate::ir::{Attrs, Function, Inst, Opcode, OperandOwnership, Ownership};
use crate::types::Truth;

impl<'a> Planner<'_, 'a> {
    pub(super) fn plan_borrow_removal(&self, f: &Function<'a>, borrow: Inst) -> Planned<Plan> {
        let source = f.operand(borrow, 0);
        let is_guaranteed = f.ownership(source) == Ownership::Guaranteed;
        if f.has_attr(borrow, Attrs::FIXED) {
            return refuse(Bail::Lexical, borrow);
        }
        if f.has_attr(borrow, Attrs::LEXICAL) {
            match if is_guaranteed { is_within_lexical_scope(f, source).into() } else { is_lexical(f, source) } {
                Truth::Yes => {}
                Truth::No => return refuse(Bail::Lexical, borrow),
                Truth::Unknown => return refuse(Bail::UnknownType, borrow),
            }
        }
        let mut ends = SmallVec::new();
        for operand in f.uses(f.result(borrow)) {
            let user = f.user(operand);
            self.spend(1, borrow)?;
            match f.operand_ownership(operand) {
                _ if f.opcode(user) == Opcode::EndBorrow => ends.push(user),
                ownership if ownership.ends_lifetime() => return refuse(Bail::Reborrowed, user),
                _ if is_guaranteed => {}
                OperandOwnership::GuaranteedForwarding | OperandOwnership::InteriorPointer => {
                    return refuse(Bail::NeedsBorrow, user);
                }
                _ if f.opcode(user) == Opcode::StoreBorrow => return refuse(Bail::NeedsBorrow, user),
                _ => {}
            }
        }
        Ok(Plan::Dissolve(ends))
    }

    /// Two lifetimes are of one kind if both or neither are lexical, and the first does not bring an
    /// escape into the second, nor the second into paths of the first that do not lead to it.
    pub(super) fn plan_move_removal(&self, f: &Function<'a>, moved: Inst) -> Planned<Plan> {
        let (source, result) = (f.operand(moved, 0), f.result(moved));
        if f.ownership(source) != Ownership::Owned {
            return refuse(Bail::ChangesOwnership, moved);
        }
        match is_move_needed(f, moved) {
            Truth::Unknown => return refuse(Bail::UnknownType, moved),
            Truth::Yes => return refuse(Bail::Lexical, moved),
            Truth::No => {}
        }
        self.spend(f.uses(source).count(), moved)?;
        let first_escape = borrows::pointer_escape(f, source);
        if (first_escape.is_some() || self.lifetimes.ends(f, source).len() > 1)
            && let (Some(escape), None) | (None, Some(escape)) = (first_escape, borrows::pointer_escape(f, result))
        {
            return refuse(Bail::PointerEscape, escape);
        }
        Ok(Plan::Merge(moved))
    }

    pub(super) fn plan_conversion_removal(&self, f: &Function<'a>, conversion: Inst) -> Planned<Plan> {
        let (source, result) = (f.operand(conversion, 0), f.result(conversion));
        let scopes = match f.ownership(source) {
            _ if f.ownership(result) != Ownership::Unowned => None,
            Ownership::Owned => Some([source].into_iter().collect()),
            Ownership::Guaranteed => borrows::introducers(f, source),
            Ownership::None | Ownership::Unowned => None,
        };
        let Some(scopes) = scopes else { return refuse(Bail::ChangesOwnership, conversion) };
        let passes_on = |&operand: &_| f.operand_ownership(operand) == OperandOwnership::ForwardingUnowned;
        if let Some(forwarded) = f.uses(result).find(passes_on) {
            return refuse(Bail::ChangesOwnership, f.user(forwarded));
        }
        let span = self.span(f, conversion, &Lendings::new())?;
        for scope in scopes {
            if let Some(end) = span.find_inside(f, &self.lifetimes.ends(f, scope)) {
                return refuse(Bail::OutlivesSource, end);
            }
        }
        Ok(Plan::Dissolve(SmallVec::new()))
    }
}
