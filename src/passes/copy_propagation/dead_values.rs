//! Deletes the values that rewriting has left with no use but their own destroys.

use smallvec::SmallVec;

use super::{Bail, Planned, Propagation, refusal, refuse};
use crate::analysis::availability::open_paths;
use crate::analysis::borrows::lifetime_ends;
use crate::analysis::lexical::{is_lexical, is_within_lexical_scope};
use crate::analysis::liveness::Liveness;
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
    fn plan_deletion(&self, inst: Inst) -> Planned<SmallVec<Value, 2>> {
        let f = self.func();
        let consumes = f.operand_uses(inst).filter(|&operand| f.operand_ownership(operand).is_consume());
        let mut consumed: SmallVec<Value, 2> = consumes.map(|operand| f.used_value(operand)).collect();
        consumed.retain(|value| f.ownership(*value) == Ownership::Owned);
        if !consumed.iter().all(|&value| f.can_be_operand(value) && f.is_ownership_certain(value)) {
            return refuse(Bail::UnknownType, inst);
        }
        // Putting a noncopyable value together or taking it apart decides whether its deinit runs.
        let mut values = consumed.iter().copied().chain(f.results(inst).filter(|&result| f.is_used(result)));
        if (!consumed.is_empty() || is_take(f, inst)) && !values.all(|value| is_copyable(f, value).is_yes()) {
            return refuse(Bail::Noncopyable, inst);
        }
        let is_variable = is_variables_borrow(f, inst);
        let is_bound = self.settings.barriers.bind(|| is_variable);
        if !is_bound && consumed.is_empty() && !is_take(f, inst) {
            return Ok(consumed);
        }
        for result in f.results(inst) {
            if is_variable && self.settings.has_dead_ends {
                let open = open_paths(f, result, &Liveness::of_direct_uses(f, result));
                self.spend(open.blocks_visited, inst)?;
                if let Some(&at) = open.ends.iter().chain(&open.latches).next() {
                    return refuse(Bail::DeinitBarrier, at);
                }
            }
            let end = if is_variable { Opcode::EndBorrow } else { Opcode::DestroyValue };
            let destroys: SmallVec<Inst, 4> = f.users(result).filter(|&user| f.opcode(user) == end).collect();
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

/// Whether `inst` is a lexical borrow that alone keeps its value alive up to barriers, even if nothing uses it.
fn is_variables_borrow(f: &Function<'_>, inst: Inst) -> bool {
    f.opcode(inst) == Opcode::BeginBorrow
        && f.has_attr(inst, Attrs::LEXICAL)
        && !is_lexical(f, f.operand(inst, 0)).is_yes()
        && !is_within_lexical_scope(f, f.operand(inst, 0))
}

fn is_take(f: &Function<'_>, inst: Inst) -> bool {
    f.opcode(inst) == Opcode::Load && f.has_attr(inst, Attrs::TAKE)
}

fn is_dead(f: &Function<'_>, inst: Inst, keeps_debug_values: bool) -> bool {
    let is_incidental = |user| match f.opcode(user) {
        Opcode::DestroyValue | Opcode::EndBorrow | Opcode::EndAccess => true,
        Opcode::DebugValue => !keeps_debug_values,
        _ => false,
    };
    // An owned value with no destroy leaks into a dead end, and a destroy must not be added there.
    let is_unneeded = |result| {
        f.users(result).all(is_incidental)
            && (f.ownership(result) != Ownership::Owned
                || lifetime_ends(f, result).next().is_some()
                || f.opcode(inst) == Opcode::CopyValue)
    };
    if !f.results(inst).all(is_unneeded) {
        return false;
    }
    match f.opcode(inst) {
        Opcode::CopyValue | Opcode::LoadBorrow | Opcode::BeginBorrow => true,
        Opcode::MoveValue => !f.has_attr(inst, Attrs::LEXICAL),
        Opcode::Load => !is_take(f, inst) || f.can_be_operand(f.operand(inst, 0)),
        Opcode::BeginAccess => !f.has_attr(inst, Attrs::DYNAMIC),
        Opcode::MarkDependence => true,
        Opcode::PartialApply => !f.operands(inst).any(|capture| f.is_address(capture)),
        _ => f.effects(inst).contains(Flags::PURE),
    }
}

/// Returns the operands that `inst` had.
fn delete(edit: &mut Editor<'_, '_>, inst: Inst, consumed: &[Value]) -> SmallVec<Value, 4> {
    for &value in consumed {
        edit.before(inst).destroy_value(value);
    }
    let operands: SmallVec<Value, 4> = edit.operands(inst).collect();
    if is_take(edit, inst) {
        edit.before(inst).destroy_addr(operands[0]);
    }
    erase_with_users(edit, inst);
    operands
}
