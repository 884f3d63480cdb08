//! Turns copies into borrows of what they copy.
//!
//! A copy only keeps its value alive. If nothing takes ownership of it, and its source holds the
//! same value at every use, the source does that already: a guaranteed value inside its borrow
//! scopes, an owned one until it is consumed, and memory until it is written. No object is then
//! released at another time than before, so deinit barriers do not matter.
//!
//! The extensions rest on the same argument:
//! - `borrow-through-moves`: a `move_value` of a copy names a variable. The borrow that replaces it
//!   keeps its attributes and covers the same uses.
//! - `borrow-owned`: a new borrow scope makes an owned source fit for forwarding.
//! - `borrow-aggregates`: each source must last to the end of every aggregate that holds it.

use super::lending::Lendings;
use super::lifetimes::Lifetimes;
use super::range::Range;
use super::scopes::Scopes;
use super::{Bail, Plan, Planned, Planner, listings, refuse};
use crate::analysis::borrows;
use crate::ir::{Attrs, Editor, EntitySet, Function, Inst, Opcode, Ownership, Role, Value};
use crate::syntax::Module;
use crate::types::Truth;

/// A range, and the scopes that its roots and moves become or rely on.
pub(super) struct Borrowing {
    range: Range,
    scopes: Scopes,
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn plan_borrowing(&self, f: &Function<'a>, candidate: Inst) -> Planned<Plan> {
        let range = self.range(f, candidate)?;
        let mut scopes = Scopes::new(&range.destroys, self.on.extend_scopes && range.roots.len() == 1);
        let has_phi = range.has_phi(f);
        for &root in range.roots.iter().filter(|&&root| !is_guaranteed_by_caller(f, f.operand(root, 0))) {
            // A local scope that reaches a phi would have to be reborrowed.
            if let Some(&join) = range.joins.first().filter(|_| has_phi || !self.on.borrow_aggregates) {
                return refuse(Bail::ComplexJoin, join);
            }
            let (source, span) = (f.operand(root, 0), self.span(f, root, &range.lendings)?);
            match f.opcode(root) {
                Opcode::Load if !self.on.load_copies => return refuse(Bail::PeepholeOff, root),
                Opcode::Load => self.require_unwritten(f, source, &span, &mut scopes)?,
                _ => self.cover(f, source, &span, &mut scopes)?,
            }
            match f.ownership(source) {
                Ownership::Guaranteed => {}
                Ownership::Owned
                    if !self.on.borrow_owned
                        && (!range.is_only_destroyed() || self.is_forwarded(f, source, root)?) =>
                {
                    return refuse(Bail::ForwardedOwned, root);
                }
                Ownership::Owned if range.is_only_destroyed() => return Ok(Plan::Dissolve(range.destroys)),
                _ => scopes.add(f, root, &span),
            }
        }
        let mut moves = range.moves.clone();
        moves.sort_by_key(|&moved| (f.cfg().position(f.block_of(moved)), f.order(moved)));
        for moved in moves {
            if has_phi {
                return refuse(Bail::ComplexJoin, moved);
            }
            let span = self.span(f, moved, &range.lendings)?;
            span.require_bounded()?;
            scopes.add(f, moved, &span);
        }
        Ok(Plan::Borrow(Box::new(Borrowing { range, scopes })))
    }

    /// Whether any end of the owned `source` forwards it. Swift then leaves its copies alone.
    fn is_forwarded(&self, f: &Function<'a>, source: Value, copy: Inst) -> Planned<bool> {
        let ends = self.lifetimes.ends(f, source);
        self.spend(ends.len(), copy)?;
        Ok(ends.iter().any(|(_, &end)| f.opcode(end).info().role(0) == Role::Forward))
    }

    /// A copy that is only destroyed may still be what keeps an object alive past a barrier.
    pub(super) fn plan_dead_copy(&self, f: &Function<'a>, copy: Inst) -> Planned<Plan> {
        if self.barriers.bind(|| false) {
            let span = self.span(f, copy, &Lendings::new())?;
            self.require_no_barrier(f, span.liveness.insts(f))?;
        }
        Ok(Plan::Dissolve(f.users(f.result(copy)).collect()))
    }

    pub(super) fn require_no_barrier(&self, f: &Function<'a>, insts: impl Iterator<Item = Inst>) -> Planned<()> {
        for inst in insts {
            self.spend(1, inst)?;
            match self.barriers.is_barrier(f, inst) {
                Truth::Yes => return refuse(Bail::DeinitBarrier, inst),
                Truth::Unknown => return refuse(Bail::UnknownCallee, inst),
                Truth::No => {}
            }
        }
        Ok(())
    }
}

fn is_guaranteed_by_caller(f: &Function<'_>, value: Value) -> bool {
    f.ownership(value) == Ownership::Guaranteed
        && borrows::introducers(f, value).is_some_and(|all| all.iter().all(|&scope| f.is_function_argument(scope)))
}

impl Borrowing {
    pub fn apply(self, edit: &mut Editor<'_, '_>, lifetimes: &mut Lifetimes, module: &Module<'_>) {
        let listings = listings::naming(edit, self.range.values.iter());
        self.range.values.iter().for_each(|value| lifetimes.forget(value));
        // Each end goes directly after a last use, and so before those of the scopes around it.
        for (opener, ends) in &self.scopes.ends {
            let scope = edit.result(*opener);
            lifetimes.forget(scope);
            for &end in ends {
                edit.at(end).end_borrow(scope);
            }
        }
        for (store, lending) in self.range.lendings.iter() {
            lending.apply(edit, store);
        }
        self.scopes.erased.iter().for_each(|end| edit.erase(end));
        self.range.make_guaranteed(edit);
        let openers: EntitySet<Inst> = self.scopes.ends.iter().map(|&(opener, _)| opener).collect();
        for &root in &self.range.roots {
            match edit.opcode(root) {
                Opcode::Load => {
                    edit.change_attrs(root, Attrs::COPY, Attrs::empty());
                    edit.set_opcode(root, Opcode::LoadBorrow);
                }
                _ if openers.contains(root) => edit.set_opcode(root, Opcode::BeginBorrow),
                _ => edit.replace(root, edit.operand(root, 0)),
            }
        }
        for value in self.range.values.iter() {
            if edit.is_phi(value) {
                listings::add(edit, value, module);
            }
        }
        listings::update(edit, listings);
    }
}
