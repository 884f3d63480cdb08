//! Takes the copies out of a guaranteed value's scope, leaving one at each use that consumes.
//!
//! ```text
//! bb0(%g : @guaranteed):
//!   %c = copy_value %g                  %u = upcast %g
//!   %u = upcast %c                =>    apply %read(%u)
//!   apply %read(%u)                     %c = copy_value %u
//!   return %u                           return %c
//! ```
//!
//! A use outside a `begin_borrow` scope takes a copy of the borrowed value instead, made before
//! the scope and forwarded in the same way. That is `rewrite-borrows`. It is sound because each use is
//! either inside the scope, which keeps the value alive, or gets a copy that lives as long as its old one did.

use smallvec::SmallVec;

use super::forwards::is_rewritable_forward;
use super::hoisting::contained_uses;
use super::{Bail, Planned, Propagation, refuse};
use crate::analysis::borrows::{TransitiveUses, lifetime_ends};
use crate::analysis::lexical::is_lexical;
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Attrs, Editor, EntityMap, EntitySet, Function, Inst, Opcode, Ownership, Use, Value};
use crate::transform::lifetime_completion::{Boundary, missing_ends};

/// A use, and the guaranteed value that it will be a use of: the root, or a result of a forward.
#[derive(Clone, Copy)]
struct Redirect {
    operand: Use,
    source: Value,
}

#[derive(Default)]
struct Plan {
    /// Copies and moves, each after the one that it reads.
    transfers: SmallVec<Inst, 4>,
    destroys: SmallVec<Inst, 4>,
    /// Each after the one that feeds it.
    forwards: SmallVec<Redirect, 2>,
    reads: SmallVec<Redirect, 4>,
    consumes: SmallVec<Redirect, 4>,
    /// The copies that stay, since each serves one consume in its own block.
    kept: EntitySet<Inst>,
    outside: SmallVec<Redirect, 2>,
}

impl Propagation<'_, '_, '_> {
    pub(super) fn rewrite_guaranteed(&mut self, root: Value) {
        let at = self.func().first_inst_of(root);
        let rewritten = self.attempt(at, self.plan_guaranteed(root, at), |edit, plan| {
            let sources: SmallVec<Value, 4> =
                plan.forwards.iter().map(|forward| edit.result(edit.user(forward.operand))).collect();
            (plan.apply(edit, root), sources)
        });
        if let Some((outer_copies, sources)) = rewritten {
            outer_copies.into_iter().for_each(|copy| self.definitions.add(self.cx.func(), copy));
            self.maybe_dead.extend(sources);
        }
        self.maybe_dead.push(root);
    }

    fn plan_guaranteed(&self, root: Value, at: Inst) -> Planned<Plan> {
        let f = self.func();
        let scope = (!f.is_function_argument(root)).then(|| {
            let mut scope = Liveness::of(f, root);
            lifetime_ends(f, root).for_each(|end| scope.add(f, f.user(end), Interest::Ending));
            scope
        });
        let mut plan = Plan::default();
        let mut pending: SmallVec<(Value, Value), 8> = SmallVec::from([(root, root)]);
        while let Some((value, source)) = pending.pop() {
            for operand in f.uses(value) {
                self.spend(1, at)?;
                let (user, redirect) = (f.user(operand), Redirect { operand, source });
                let is_owned = f.ownership(value) == Ownership::Owned;
                if is_transfer(f, user, source) {
                    plan.transfers.push(user);
                    pending.push((f.result(user), source));
                } else if is_owned && is_outside(f, root, operand, scope.as_ref())? {
                    plan.outside.push(redirect);
                } else if is_rewritable_forward(f, user) {
                    plan.forwards.push(redirect);
                    let managed = f.results(user).filter(|&result| f.ownership(result) != Ownership::None);
                    pending.extend(managed.map(|result| (result, result)));
                } else if is_owned {
                    // A reborrow names the scope that encloses it, never a forward.
                    plan.add_inner_use(
                        f,
                        if f.opcode(user) == Opcode::Borrowed { Redirect { operand, source: root } } else { redirect },
                    );
                }
            }
        }
        let needs_copy = |redirect: &&Redirect| !is_kept(f, &plan.kept, redirect.operand);
        let mut copied = plan.consumes.iter().filter(needs_copy).chain(&plan.outside).map(|redirect| redirect.source);
        if !copied.all(|source| f.can_be_operand(source) && f.is_ownership_certain(source)) {
            refuse(Bail::UnknownType, at)
        } else if plan.transfers.len() == plan.kept.len()
            && plan.forwards.iter().all(|forward| f.used_value(forward.operand) == forward.source)
        {
            refuse(Bail::NothingToGain, at)
        } else {
            Ok(plan)
        }
    }
}

/// Whether `user` is a copy or move that adds nothing while `source` is guaranteed.
fn is_transfer(f: &Function<'_>, user: Inst, source: Value) -> bool {
    match f.opcode(user) {
        Opcode::CopyValue => true,
        Opcode::MoveValue => !f.has_attr(user, Attrs::LEXICAL) || is_lexical(f, source).is_yes(),
        _ => false,
    }
}

/// Whether a use of an owned value needs it after the end of `scope`. A function argument has none.
fn is_outside(f: &Function<'_>, root: Value, operand: Use, scope: Option<&Liveness>) -> Planned<bool> {
    let Some(scope) = scope else {
        // A copy that is passed on beside its own borrow must stay what is borrowed.
        let mut uses = TransitiveUses::through(f, root, [operand]);
        uses.add_reborrows(f, f.used_value(operand));
        return uses
            .reborrows
            .first()
            .copied()
            .map_or(Ok(false), |branch| refuse(Bail::BorrowNotContained, f.user(branch)));
    };
    Ok(contained_uses(f, root, [operand])?.iter().any(|&dependent| !scope.is_within(f, f.user(dependent))))
}

fn is_kept(f: &Function<'_>, kept: &EntitySet<Inst>, consume: Use) -> bool {
    f.def_inst(f.used_value(consume)).is_some_and(|def| kept.contains(def))
}

impl Plan {
    fn add_inner_use(&mut self, f: &Function<'_>, redirect: Redirect) {
        let (user, value) = (f.user(redirect.operand), f.used_value(redirect.operand));
        if f.opcode(user) == Opcode::DestroyValue {
            self.destroys.push(user);
        } else if f.operand_ownership(redirect.operand).is_consume() {
            let serves_only_this = |&copy: &Inst| f.single_use(value).is_some() && f.block_of(copy) == f.block_of(user);
            self.kept.extend(f.defined_by(value, Opcode::CopyValue).filter(serves_only_this));
            self.consumes.push(redirect);
        } else {
            self.reads.push(redirect);
        }
    }

    /// Returns the copies that it made outside the scope.
    fn apply(&self, edit: &mut Editor<'_, '_>, root: Value) -> SmallVec<Value, 2> {
        let outer_values = self.redirect_outside_uses(edit, root);
        self.destroys.iter().for_each(|&destroy| edit.erase(destroy));
        for &Redirect { operand, source } in &self.consumes {
            if is_kept(edit, &self.kept, operand) {
                edit.set_source(edit.first_inst_of(edit.used_value(operand)), source);
            } else {
                edit.copy_operand(operand, source);
            }
        }
        for &Redirect { operand, source } in self.forwards.iter().chain(&self.reads) {
            edit.set_operand(operand, source);
        }
        self.forwards.iter().for_each(|forward| edit.clear_stated_forwarding(edit.user(forward.operand)));
        self.transfers.iter().filter(|&&transfer| !self.kept.contains(transfer)).for_each(|&inst| edit.erase(inst));
        let mut outer_copies: SmallVec<_, _> = outer_values.first().copied().into_iter().collect();
        outer_values.into_iter().for_each(|value| outer_copies.extend(balance(edit, value)));
        outer_copies
    }

    /// Returns the owned values that stand for guaranteed ones outside the scope, the root's first.
    fn redirect_outside_uses(&self, edit: &mut Editor<'_, '_>, root: Value) -> SmallVec<Value, 4> {
        let Some(borrow) = edit.def_inst(root).filter(|_| !self.outside.is_empty()) else { return SmallVec::new() };
        let mut needed: EntitySet<Value> = self.outside.iter().map(|redirect| redirect.source).collect();
        let is_needed = |edit: &Editor<'_, '_>, needed: &EntitySet<Value>, forward: &Redirect| {
            edit.results(edit.user(forward.operand)).any(|result| needed.contains(result))
        };
        for forward in self.forwards.iter().rev() {
            needed.extend(is_needed(edit, &needed, forward).then_some(forward.source));
        }

        let (borrowed, mut outer) = (edit.operand(borrow, 0), EntityMap::new());
        outer.insert(root, edit.before(borrow).copy_value(borrowed));
        let twin = |outer: &EntityMap<Value, Value>, inner| *outer.get(inner).expect("its source was made first");
        for forward in &self.forwards {
            if is_needed(edit, &needed, forward) {
                let inner = edit.user(forward.operand);
                let clone = edit.before(inner).duplicate(inner, &[twin(&outer, forward.source)]);
                edit.clear_stated_forwarding(clone);
                for (inner, twin) in edit.results(inner).zip(edit.results(clone)) {
                    if edit.ownership(inner) != Ownership::None {
                        outer.insert(inner, twin);
                    }
                }
            }
        }
        self.outside.iter().for_each(|redirect| edit.set_operand(redirect.operand, twin(&outer, redirect.source)));
        outer.iter().map(|(_, &twin)| twin).collect()
    }
}

/// Makes the new owned `value` be consumed exactly once on each path. Returns the copies that takes.
fn balance(edit: &mut Editor<'_, '_>, value: Value) -> SmallVec<Value, 2> {
    let mut liveness = Liveness::of(edit, value);
    let consumes: SmallVec<Use, 4> = lifetime_ends(edit, value).collect();
    let others = edit.uses(value).filter(|&operand| !edit.operand_ownership(operand).is_consume());
    TransitiveUses::through(edit, value, others)
        .users(edit)
        .for_each(|user| liveness.add(edit, user, Interest::NonEnding));
    consumes.iter().for_each(|&consume| liveness.add(edit, edit.user(consume), Interest::Ending));
    let mut claimed = EntitySet::new();
    let (mut copies, mut spare) = (SmallVec::new(), SmallVec::<Inst, 2>::new());
    for consume in consumes {
        let user = edit.user(consume);
        let is_last = liveness.interest(user) == Some(Interest::Ending) && !liveness.is_live_after(edit, user);
        if is_last && claimed.insert(user) {
            continue;
        } else if edit.opcode(user) == Opcode::DestroyValue {
            spare.push(user);
        } else {
            copies.push(edit.copy_operand(consume, value));
        }
    }
    spare.into_iter().for_each(|destroy| edit.erase(destroy));
    missing_ends(edit, value, Boundary::Liveness).insert(edit);
    copies
}
