//! Hoists the ends of a borrow scope, or the destroys of one owned value, to just below the last
//! use or deinit barrier on each path.
//!
//! With `hoist-boxes` that includes a box. It is sound because every use of its contents' address is
//! a use of the box, an address that escapes stops the rewrite, and a closure that captures the box
//! has a reference of its own. A variable's box is borrowed `[lexical]`, and that scope stops at barriers.

use smallvec::SmallVec;

use super::{Bail, Planned, Propagation, refusal, refuse};
use crate::analysis::borrows::{TransitiveUses, lifetime_ends};
use crate::analysis::movement::Movement;
use crate::analysis::on_stack::forwarded_values;
use crate::analysis::reachability::Reachability;
use crate::ir::{
    Attrs, Editor, EntitySet, Function, Inst, Opcode, OperandOwnership, Ownership, Point, Use, Value, Worklist,
};
use crate::transform::owned_lifetime::{Obstacle, is_copyable};
use crate::types::Truth;

/// New places for the ends of one lifetime or scope.
struct Hoist {
    value: Value,
    region: Reachability,
    new_ends: SmallVec<Point, 4>,
    old_ends: EntitySet<Inst>,
}

impl Hoist {
    fn apply(&self, edit: &mut Editor<'_, '_>, opcode: Opcode) {
        // The new destroys run a deinit unless none of the old ones did.
        let attrs = self.old_ends.iter().fold(Attrs::DEAD_END, |attrs, end| attrs & edit.attrs(end));
        for &point in &self.new_ends {
            edit.at(point).unary(opcode, attrs, self.value);
        }
        self.old_ends.iter().for_each(|end| edit.erase(end));
    }
}

/// A borrow with its transitive copies.
pub(super) struct CopiedBorrow {
    pub copies: EntitySet<Inst>,
    /// The other uses of the borrow, of its copies and of copies of its parts, and those that depend on them.
    pub uses: SmallVec<Use, 8>,
}

impl CopiedBorrow {
    pub fn of(f: &Function<'_>, borrow: Inst) -> Planned<Self> {
        let (mut copies, mut direct) = (EntitySet::new(), SmallVec::<Use, 8>::new());
        let mut values = Worklist::from_iter([f.result(borrow)]);
        while let Some(value) = values.pop() {
            let is_whole = value == f.result(borrow) || f.def_inst(value).is_some_and(|def| copies.contains(def));
            for operand in f.uses(value) {
                let user = f.user(operand);
                if f.opcode(user) == Opcode::CopyValue {
                    values.push(f.result(user));
                    if is_whole {
                        copies.insert(user);
                        continue;
                    }
                } else if f.operand_ownership(operand) == OperandOwnership::GuaranteedForwarding {
                    values.extend(forwarded_values(f, operand).into_iter().filter(|&part| !f.is_phi(part)));
                }
                // The uses of a guaranteed part are found from the use that forwards it.
                direct.extend((is_whole || f.ownership(value) == Ownership::Owned).then_some(operand));
            }
        }
        Ok(Self { copies, uses: contained_uses(f, f.result(borrow), direct)? })
    }
}

/// `operands` of `def` and the uses that depend on them, if those are all in sight.
pub(super) fn contained_uses(
    f: &Function<'_>,
    def: Value,
    operands: impl IntoIterator<Item = Use>,
) -> Planned<SmallVec<Use, 8>> {
    let uses = TransitiveUses::through(f, def, operands);
    match (uses.pointer_escape(), uses.reborrows.first()) {
        (Some(escape), _) => Err(refusal(Obstacle::Escape(escape.kind, escape.at), escape.at)),
        (None, Some(&branch)) => refuse(Bail::BorrowNotContained, f.user(branch)),
        (None, None) => Ok(uses.uses),
    }
}

impl Propagation<'_, '_, '_> {
    /// Returns whether the scope shrank. A copy that is left outside it copies what it borrowed.
    pub(super) fn shrink_scope(&mut self, borrow: Inst) -> bool {
        let copies = self.attempt(borrow, self.plan_shrinking(borrow), |edit, (hoist, copies)| {
            let borrowed = edit.operand(borrow, 0);
            copies.iter().for_each(|&copy| edit.set_source(copy, borrowed));
            hoist.apply(edit, Opcode::EndBorrow);
            copies
        });
        let f = self.cx.func();
        copies.inspect(|copies| copies.iter().for_each(|&copy| self.definitions.add(f, f.result(copy)))).is_some()
    }

    fn plan_shrinking(&self, borrow: Inst) -> Planned<(Hoist, SmallVec<Inst, 2>)> {
        let f = self.func();
        self.spend(1, borrow)?;
        let ends: SmallVec<Inst, 4> = lifetime_ends(f, f.result(borrow)).map(|end| f.user(end)).collect();
        if let Some(&branch) = ends.iter().find(|&&end| f.opcode(end) != Opcode::EndBorrow) {
            return refuse(Bail::BorrowNotContained, branch);
        }
        let CopiedBorrow { copies, uses } = CopiedBorrow::of(f, borrow)?;
        let hoist = self.plan_hoist(f.result(borrow), &ends, &uses)?;
        let outside = hoist.region.crossed(f).filter(|&inst| copies.contains(inst)).collect();
        Ok((hoist, outside))
    }

    /// Hoists the destroys of the owned `value`, but not those of its copies.
    pub(super) fn hoist_destroys(&mut self, value: Value) {
        let at = self.func().first_inst_of(value);
        self.attempt_move(at, self.plan_destroy_hoisting(value, at), |edit, hoist| {
            let stays = |inst| edit.opcode(inst) == Opcode::DestroyValue && !hoist.old_ends.contains(inst);
            let movement = Movement::measure(edit, &hoist.region, stays);
            hoist.apply(edit, Opcode::DestroyValue);
            movement
        });
    }

    fn plan_destroy_hoisting(&self, value: Value, at: Inst) -> Planned<Hoist> {
        let f = self.func();
        let destroys: SmallVec<Inst, 4> =
            f.users(value).filter(|&user| f.opcode(user) == Opcode::DestroyValue).collect();
        let hoist = self.plan_hoist(value, &destroys, &contained_uses(f, value, f.uses(value))?)?;
        match is_copyable(f, value) {
            Truth::Yes => Ok(hoist),
            Truth::No => refuse(Bail::Noncopyable, at),
            Truth::Unknown => refuse(Bail::UnknownType, at),
        }
    }

    fn plan_hoist(&self, value: Value, ends: &[Inst], uses: &[Use]) -> Planned<Hoist> {
        let (f, at, budget) = (self.func(), self.func().first_inst_of(value), &self.settings.budget);
        let mut users = uses.iter().map(|&operand| f.user(operand));
        if let Some(projection) =
            users.find(|&user| f.opcode(user) == Opcode::ProjectBox && !self.settings.follows_boxes)
        {
            return refuse(Bail::PointerEscape, projection);
        }
        let blocking: EntitySet<Inst> = uses.iter().map(|&operand| f.user(operand)).chain(f.def_inst(value)).collect();
        let is_barrier = |inst| blocking.contains(inst) || !self.settings.barriers.is_barrier(f, inst).is_no();
        let region = (budget.spend(uses.len()))
            .and_then(|()| Reachability::backward(f, ends, f.def_block(value), budget, is_barrier))
            .map_err(|exhausted| refusal(exhausted, at))?;
        let mut old_ends: EntitySet<Inst> = ends.iter().copied().collect();
        let is_new = |stop: &Point| !stop.resolve(f).1.is_some_and(|next| old_ends.remove(next));
        let new_ends: SmallVec<_, _> = region.stops.iter().copied().filter(is_new).collect();
        if new_ends.is_empty() {
            refuse(Bail::NothingToGain, at)
        } else if !f.can_be_operand(value) {
            refuse(Bail::UnknownType, at)
        } else {
            Ok(Hoist { value, region, new_ends, old_ends })
        }
    }
}
