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

use smallvec::SmallVec;

use super::lifetimes::{Lifetimes, Span};
use super::range::Range;
use super::{Bail, Plan, Planned, Planner, listings, refuse};
use crate::analysis::alias::Location;
use crate::analysis::borrows;
use crate::ir::{Attrs, Editor, EntitySet, Function, Inst, Opcode, Ownership, Point, Role, Value};
use crate::syntax::Module;
use crate::types::Truth;

/// A range, and how each of its roots and moves becomes guaranteed.
pub(super) struct Borrowing {
    range: Range,
    /// The roots and moves that become borrow scopes, outermost first, with the ends of each.
    scopes: SmallVec<[(Inst, SmallVec<[Point; 4]>); 1]>,
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn plan_borrowing(&self, f: &Function<'a>, candidate: Inst) -> Planned<Plan> {
        let range = self.range(f, candidate)?;
        let mut scopes = SmallVec::new();
        for &root in &range.roots {
            let source = f.operand(root, 0);
            let introducers = borrows::introducers(f, source).filter(|_| f.ownership(source) == Ownership::Guaranteed);
            if introducers.as_ref().is_some_and(|all| all.iter().all(|&scope| f.is_function_argument(scope))) {
                continue;
            }
            // A local scope that reaches a phi would have to be reborrowed.
            if let Some(&join) = range.joins.first().filter(|_| range.has_phi(f) || !self.on.borrow_aggregates) {
                return refuse(Bail::ComplexJoin, join);
            }
            let span = self.span(f, root)?;
            match (introducers, f.ownership(source)) {
                (Some(introducers), _) => {
                    for scope in introducers.into_iter().filter(|&scope| !f.is_function_argument(scope)) {
                        self.require_outliving(f, scope, &span)?;
                    }
                    continue;
                }
                (_, Ownership::Owned) => {
                    self.require_outliving(f, source, &span)?;
                    let forwards = |&end: &Inst| matches!(f.opcode(end).info().role(0), Role::Forward);
                    let ends = self.lifetimes.ends(f, source);
                    self.spend(ends.len(), root)?;
                    let is_forwarded = ends.iter().any(|(_, end)| forwards(end));
                    match (range.is_only_destroyed(), self.on.borrow_owned) {
                        (true, is_on) if is_on || !is_forwarded => return Ok(Plan::Dissolve(range.destroys)),
                        (_, false) => return refuse(Bail::ForwardedOwned, root),
                        _ => {}
                    }
                }
                _ if f.opcode(root) != Opcode::Load => return refuse(Bail::UnscopedSource, root),
                _ if !self.on.load_copies => return refuse(Bail::PeepholeOff, root),
                _ => self.require_unwritten(f, root, &range, &span)?,
            }
            scopes.push((root, span.liveness.boundary(f).points(f)));
        }
        let mut moves = range.moves.clone();
        moves.sort_by_key(|&moved| (f.cfg().position(f.block_of(moved)), f.order(moved)));
        for moved in moves {
            if range.has_phi(f) {
                return refuse(Bail::ComplexJoin, moved);
            }
            let span = self.span(f, moved)?;
            span.require_bounded()?;
            scopes.push((moved, span.liveness.boundary(f).points(f)));
        }
        Ok(Plan::Borrow(Box::new(Borrowing { range, scopes })))
    }

    /// Refuses unless the lifetime or borrow scope of `source` covers `span`.
    pub(super) fn require_outliving(&self, f: &Function<'a>, source: Value, span: &Span) -> Planned<()> {
        let ends = self.lifetimes.ends(f, source);
        span.find_inside(f, &ends).map_or(Ok(()), |end| refuse(Bail::OutlivesSource, end))?;
        // An end that leads to an exit comes after a destroy of the copy, or the span would hold it.
        span.require_bounded()
            .or_else(|escape| if ends.keys().any(|block| f.is_dead_end(block)) { Err(escape) } else { Ok(()) })
    }

    fn require_unwritten(&self, f: &Function<'a>, load: Inst, range: &Range, span: &Span) -> Planned<()> {
        let location = Location::new(f, f.operand(load, 0));
        let own_destroys: EntitySet<Inst> = range.destroys.iter().copied().collect();
        let mut unknown_callee = None;
        for inst in span.insts(f, load).filter(|&inst| !own_destroys.contains(inst)) {
            self.spend(1, load)?;
            match self.aliases.may_write(f, inst, &location) {
                Truth::Yes => return refuse(Bail::MayWrite, inst),
                Truth::Unknown => unknown_callee = unknown_callee.or(Some(inst)),
                Truth::No => {}
            }
        }
        unknown_callee.map_or(span.require_bounded(), |call| refuse(Bail::UnknownCallee, call))
    }

    /// A copy that is only destroyed may still be what keeps an object alive past a barrier.
    pub(super) fn plan_dead_copy(&self, f: &Function<'a>, copy: Inst) -> Planned<Plan> {
        if self.barriers.bind(|| false) {
            let span = self.span(f, copy)?;
            self.require_no_barrier(f, span.insts(f, copy))?;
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

impl Borrowing {
    pub fn apply(self, edit: &mut Editor<'_, '_>, lifetimes: &mut Lifetimes, module: &Module<'_>) {
        let listings = listings::naming(edit, self.range.values.iter());
        self.range.values.iter().for_each(|value| lifetimes.forget(value));
        // Each end goes directly after a last use, and so before those of the scopes around it.
        for (opener, ends) in &self.scopes {
            let scope = edit.result(*opener);
            for &end in ends {
                edit.at(end).end_borrow(scope);
            }
        }
        self.range.make_guaranteed(edit);
        let openers: EntitySet<Inst> = self.scopes.iter().map(|&(opener, _)| opener).collect();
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
