//! Deletes the values that rewriting has left with no use but their own destroys.

use smallvec::SmallVec;

use super::{Bail, Planned, Propagation, refusal, refuse};
use crate::analysis::reachability::Reachability;
use crate::ir::{Attrs, Editor, Flags, Function, Inst, Opcode, Ownership, Point, Value};
use crate::transform::dead_code::erase_with_users;
use crate::transform::owned_lifetime::is_copyable;

impl Propagation<'_, '_, '_> {
    pub(super) fn delete_dead_values(&mut self) {
        while let Some(value) = self.maybe_dead.pop() {
            if let Some(def) = self.func().def_inst(value) {
                self.delete_if_dead(def);
            }
        }
    }

    /// Returns whether `inst` is gone.
    pub(super) fn delete_if_dead(&mut self, inst: Inst) -> bool {
        if !self.func().is_erased(inst) && is_dead(self.func(), inst, self.settings.keeps_debug_values) {
            let operands = self.attempt(inst, self.plan_deletion(inst), |edit, consumed| delete(edit, inst, &consumed));
            self.maybe_dead.extend(operands.into_iter().flatten());
        }
        self.func().is_erased(inst)
    }

    /// The operands that `inst` consumes, which must be destroyed in its place.
    fn plan_deletion(&self, inst: Inst) -> Planned<SmallVec<[Value; 2]>> {
        let f = self.func();
        let consumes = f.operand_uses(inst).filter(|&operand| f.operand_ownership(operand).is_consume());
        let mut consumed: SmallVec<[Value; 2]> = consumes.map(|operand| f.used_value(operand)).collect();
        consumed.retain(|value| f.ownership(*value) == Ownership::Owned);
        if !consumed.iter().all(|&value| f.can_be_operand(value) && f.is_ownership_certain(value)) {
            return refuse(Bail::UnknownType, inst);
        }
        // Putting a noncopyable value together or taking it apart decides whether its deinit runs.
        let mut values = consumed.iter().copied().chain(f.results(inst).filter(|&result| f.is_used(result)));
        if !consumed.is_empty() && !values.all(|value| is_copyable(f, value).is_yes()) {
            return refuse(Bail::Noncopyable, inst);
        }
        let is_bound = self.settings.barriers.bind(|| false);
        if consumed.is_empty() {
            return Ok(consumed);
        }
        for result in f.results(inst) {
            let destroys: SmallVec<[Inst; 4]> =
                f.users(result).filter(|&user| f.opcode(user) == Opcode::DestroyValue).collect();
            let is_barrier =
                |other| other == inst || (is_bound && !self.settings.barriers.is_barrier(f, other).is_no());
            let hoisted = Reachability::backward(f, &destroys, f.block_of(inst), &self.settings.budget, is_barrier)
                .map_err(|exhausted| refusal(exhausted, inst))?;
            if let Some(stop) = hoisted.stops.iter().find(|&&stop| stop != Point::After(inst)) {
                return refuse(Bail::DeinitBarrier, stop.resolve(f).1.unwrap_or(inst));
            }
        }
        Ok(consumed)
    }
}

fn is_dead(f: &Function<'_>, inst: Inst, keeps_debug_values: bool) -> bool {
    let is_incidental = |user| match f.opcode(user) {
        Opcode::DestroyValue | Opcode::EndBorrow | Opcode::EndAccess => true,
        Opcode::DebugValue => !keeps_debug_values,
        _ => false,
    };
    if !f.results(inst).all(|result| f.users(result).all(is_incidental)) {
        return false;
    }
    match f.opcode(inst) {
        Opcode::CopyValue | Opcode::LoadBorrow | Opcode::BeginBorrow => true,
        Opcode::MoveValue => !f.has_attr(inst, Attrs::LEXICAL),
        Opcode::Load => !f.has_attr(inst, Attrs::TAKE),
        Opcode::BeginAccess => !f.has_attr(inst, Attrs::DYNAMIC),
        Opcode::PartialApply => !f.operands(inst).any(|capture| f.is_address(capture)),
        _ => f.effects(inst).contains(Flags::PURE),
    }
}

/// Returns the operands that `inst` had.
fn delete(edit: &mut Editor<'_, '_>, inst: Inst, consumed: &[Value]) -> SmallVec<[Value; 4]> {
    for &value in consumed {
        edit.before(inst).destroy_value(value);
    }
    let operands = edit.operands(inst).collect();
    erase_with_users(edit, inst);
    operands
}
