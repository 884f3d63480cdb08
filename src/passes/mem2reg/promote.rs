//! Rewrites the accesses of a slot as uses of the values stored there.

use smallvec::SmallVec;

use super::plan::Plan;
use crate::analysis::borrows::TransitiveUses;
use crate::analysis::decomposition::{decompose, may_decompose};
use crate::analysis::lexical::is_lexical;
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Attrs, Builder, Editor, EntityMap, Inst, Opcode, Ownership, Value};
use crate::transform::debug_variables::DebugVariable;
use crate::transform::ssa_update::{Phis, Source};
use crate::types::Ty;

/// An empty type nests no deeper than this, unless it contains itself in bad input.
const MAX_EMPTY_NESTING: u32 = 8;

/// Returns the values that the slot held, if they have ownership.
pub(super) fn promote(edit: &mut Editor<'_, '_>, plan: &Plan) -> SmallVec<Value, 4> {
    // A noncopyable value's lifetime is fixed without a mark.
    let is_lexical =
        plan.is_owned && edit.has_attr(plan.alloc, Attrs::LEXICAL) && !edit.facts(plan.ty).copyable.is_no();
    let promoter = Promoter { plan, is_lexical, variable: DebugVariable::of(edit, plan.alloc) };
    let mut held: SmallVec<Value, 4> = SmallVec::new();
    for (store_borrow, accesses) in &plan.lendings {
        held.push(promoter.promote_lending(edit, *store_borrow, accesses));
    }

    let ownership = if plan.is_owned { Ownership::Owned } else { Ownership::None };
    let phis = Phis::insert(edit, &plan.placement, plan.ty, ownership);
    let (mut block, mut current) = (None, None);
    for &access in &plan.accesses {
        let here = edit.block_of(access);
        if block.replace(here) != Some(here) {
            let source = plan.placement.is_live_at_start(here).then(|| plan.placement.at_start(here));
            current = match source {
                Some(Source::Definition(store)) if store != plan.alloc => Some(edit.operand(store, 0)),
                Some(Source::Phi(merge)) => Some(phis.at(merge)),
                _ => None,
            };
        }
        current = promoter.promote_access(edit, access, current);
    }

    let (lent, mut defined) = (held.len(), EntityMap::new());
    defined.insert(plan.alloc, edit.undef(plan.ty));
    for &store in &plan.accesses {
        if !edit.is_erased(store) {
            held.push(edit.operand(store, 0));
            defined.insert(store, edit.operand(store, 0));
            edit.erase(store);
        }
    }
    let phis = phis.connect(edit, |definition| *defined.get(definition).expect("a definition has a value"));
    held.extend(phis.iter().map(|(_, &phi)| phi));
    let store_borrows = plan.lendings.iter().map(|(store_borrow, _)| store_borrow);
    for &inst in plan.scaffolding.iter().chain(store_borrows).chain([&plan.alloc]) {
        edit.erase(inst);
    }
    if !plan.is_owned {
        return SmallVec::new();
    }
    for &value in &held[lent..] {
        end_trivial_paths(edit, value, plan.ty);
    }
    held
}

struct Promoter<'p> {
    plan: &'p Plan,
    /// Whether the slot ties its values to a variable's scope.
    is_lexical: bool,
    variable: Option<DebugVariable>,
}

impl Promoter<'_> {
    /// Rewrites `access` of a slot that holds `current`, and returns what it holds afterwards.
    /// Stores stay for now, so that their operands follow replacements.
    fn promote_access(&self, edit: &mut Editor<'_, '_>, access: Inst, current: Option<Value>) -> Option<Value> {
        let held = |edit: &mut Editor<'_, '_>| current.unwrap_or_else(|| unwritten_value(edit, access, self.plan.ty));
        match edit.opcode(access) {
            Opcode::Store => {
                if edit.has_attr(access, Attrs::ASSIGN) {
                    let old = held(edit);
                    edit.before(access).destroy_value(old);
                }
                let mut stored = edit.operand(access, 0);
                edit.know_type(stored, self.plan.ty);
                if self.is_lexical && edit.ownership(stored) != Ownership::None {
                    stored = edit.before(access).move_value(Attrs::LEXICAL, stored);
                    edit.set_operand(edit.operand_use(access, 0), stored);
                }
                self.describe(edit, access, stored);
                return Some(stored);
            }
            Opcode::DestroyAddr if self.plan.is_owned || !edit.has_ownership() => {
                let value = held(edit);
                edit.before(access).destroy_memberwise(value, self.plan.ty);
                edit.erase(access);
            }
            Opcode::DestroyAddr => edit.erase(access),
            Opcode::DebugValue => {
                if let Some(value) = current {
                    describe_value(edit, access, value);
                }
                edit.erase(access);
                return current;
            }
            _ => {
                let value = held(edit);
                self.replace_load(edit, access, value);
                if !edit.has_attr(access, Attrs::TAKE) {
                    return Some(value);
                }
            }
        }
        current.filter(|_| !self.plan.is_owned)
    }

    /// Rewrites the accesses through a `store_borrow`, and returns the value that they now use.
    fn promote_lending(&self, edit: &mut Editor<'_, '_>, store_borrow: Inst, accesses: &[Inst]) -> Value {
        let mut value = edit.operand(store_borrow, 0);
        edit.know_type(value, self.plan.ty);
        let has_own_scope = edit.ownership(value) == Ownership::Guaranteed && is_lexical(edit, value).is_yes();
        if self.is_lexical && !has_own_scope && edit.ownership(value) != Ownership::None {
            value = edit.before(store_borrow).begin_borrow(Attrs::LEXICAL, value);
            for user in edit.users(edit.result(store_borrow)).collect::<SmallVec<Inst, 4>>() {
                if edit.opcode(user) == Opcode::EndBorrow {
                    edit.before(user).end_borrow(value);
                }
            }
        }
        self.describe(edit, store_borrow, value);
        for &access in accesses {
            self.promote_access(edit, access, Some(value));
        }
        value
    }

    /// Says that the slot's variable is `value` from `store` on.
    fn describe(&self, edit: &mut Editor<'_, '_>, store: Inst, value: Value) {
        if let Some(variable) = &self.variable {
            edit.before(store).located_like(self.plan.alloc).debug_value(value, Some(variable));
        }
    }

    /// Replaces a `load` or `load_borrow` of the slot, or of a part of it, which holds `whole`.
    fn replace_load(&self, edit: &mut Editor<'_, '_>, load: Inst, whole: Value) {
        let value = if edit.opcode(load) == Opcode::Load {
            let is_derived = |&inst: &Inst| !matches!(edit.opcode(inst), Opcode::AllocStack | Opcode::StoreBorrow);
            let chain = edit.address_chain(edit.operand(load, 0)).filter_map(|address| edit.def_inst(address));
            let mut projections: SmallVec<Inst, 4> =
                chain.take_while(is_derived).filter(|&inst| edit.step(inst).is_some()).collect();
            projections.reverse();
            let is_copy = edit.has_attr(load, Attrs::COPY);
            edit.read_part(load, whole, &projections, is_copy)
        } else if self.is_lexical && edit.ownership(whole) == Ownership::Guaranteed {
            for user in edit.users(edit.result(load)).collect::<SmallVec<Inst, 4>>() {
                if edit.opcode(user) == Opcode::EndBorrow {
                    edit.erase(user);
                }
            }
            whole
        } else {
            let attrs = if self.is_lexical { Attrs::LEXICAL } else { Attrs::empty() };
            edit.before(load).begin_borrow(attrs, whole)
        };
        edit.replace_keeping_ownership(load, value);
    }
}

/// Adds the counterpart for `value` of `debug_value`, which describes the address that holds it.
fn describe_value(edit: &mut Editor<'_, '_>, debug_value: Inst, value: Value) {
    let variable = DebugVariable::of(edit, debug_value).map(DebugVariable::loaded);
    // The newest uses come first, and a value with very many is not searched to the end.
    let repeats = |user| edit.opcode(user) == Opcode::DebugValue && DebugVariable::of(edit, user) == variable;
    if !edit.users(value).take(16).any(repeats) {
        edit.before(debug_value).debug_value(value, variable.as_ref());
    }
}

/// What `access` finds in a slot that nothing was stored to: the one value of an empty type, if it is one.
fn unwritten_value(edit: &mut Editor<'_, '_>, access: Inst, ty: Ty) -> Value {
    match is_empty(edit, ty, 0) {
        true => empty_value(&mut edit.before(access), ty),
        false => edit.undef(ty),
    }
}

fn is_empty(edit: &Editor<'_, '_>, ty: Ty, depth: u32) -> bool {
    depth < MAX_EMPTY_NESTING
        && decompose(edit, ty).is_ok_and(|whole| whole.parts.iter().all(|part| is_empty(edit, part.ty, depth + 1)))
}

fn empty_value(build: &mut Builder<'_, '_>, ty: Ty) -> Value {
    let aggregate = decompose(build, ty).expect("an empty type is an aggregate");
    let parts: SmallVec<Value, 4> = aggregate.parts.iter().map(|part| empty_value(build, part.ty)).collect();
    build.aggregate(&aggregate, &parts)
}

/// An enum in memory needs no destroy where it is known to hold a trivial case, but a value does.
fn end_trivial_paths(edit: &mut Editor<'_, '_>, value: Value, ty: Ty) {
    if edit.ownership(value) != Ownership::Owned {
        return;
    }
    let mut uses = TransitiveUses::of(edit, value);
    uses.add_reborrows(edit, value);
    let mut liveness = Liveness::of_direct_uses(edit, value);
    for user in uses.users(edit) {
        if liveness.interest(user).is_none() {
            liveness.add(edit, user, Interest::NonEnding);
        }
    }
    let mut open = liveness.boundary(edit);
    open.last_users.retain(|user| liveness.interest(*user) != Some(Interest::Ending));
    // The slot ran no deinit there, so neither may the value.
    let end = if may_decompose(edit, ty).is_ok() { Opcode::DestroyValue } else { Opcode::EndLifetime };
    for point in open.points(edit) {
        if !edit.is_dead_end(point.resolve(edit).0) {
            edit.at(point).unary(end, Attrs::empty(), value);
        }
    }
}
