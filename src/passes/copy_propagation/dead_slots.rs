//! Removes a stack slot that values are stored to and never read from, such as the `self` of an
//! initializer that returns a value put together from the same parts.
//!
//! ```text
//! %s = alloc_stack $Pair
//! %f = struct_element_addr %s, #Pair.first
//! store %c to [init] %f                         =>    destroy_value %c
//! destroy_addr %s
//! dealloc_stack %s
//! ```
//!
//! Soundness: each stored value is destroyed exactly where its memory was, and fields in the order
//! of their declaration. A value that a lexical slot held across a deinit barrier becomes lexical.
//! The slot's type must be copyable, so that it has no deinit of its own.

use smallvec::SmallVec;

use super::walk::walk_forward;
use super::{Bail, Planned, Propagation, refuse};
use crate::analysis::address_uses::AddressUses;
use crate::analysis::decomposition::Aggregate;
use crate::ir::{Attrs, Editor, EntityMap, Function, Inst, Opcode, Value};
use crate::transform::owned_lifetime::is_copyable;
use crate::types::Truth;

/// The indices of the fields that lead from the slot to an address in it.
type Path = SmallVec<usize, 2>;

/// One stored value.
struct Held {
    store: Inst,
    path: Path,
    /// The `destroy_addr`s and assignments that release it.
    releases: SmallVec<Inst, 2>,
    is_lexical: bool,
}

impl Propagation<'_, '_, '_> {
    /// A slot is a candidate only if it is never read, and holds a value with ownership.
    pub(super) fn remove_dead_slots(&mut self) {
        if !self.func().may_contain(Opcode::Store) || self.settings.keeps_debug_values {
            return;
        }
        for slot in self.func().find_all(&[Opcode::AllocStack]) {
            let f = self.func();
            if !f.users(f.result(slot)).all(|user| is_write(f, user) || is_part(f, user)) {
                continue;
            }
            let uses = AddressUses::of(f, f.result(slot));
            if !is_only_written(f, &uses) {
                continue;
            }
            let values =
                self.attempt(slot, self.plan_slot_removal(slot, &uses), |edit, held| remove(edit, slot, &uses, &held));
            values.into_iter().flatten().for_each(|value| self.definitions.add(self.cx.func(), value));
        }
    }

    fn plan_slot_removal(&self, slot: Inst, uses: &AddressUses) -> Planned<SmallVec<Held, 2>> {
        let f = self.func();
        match is_copyable(f, uses.root) {
            Truth::Yes => {}
            Truth::No => return refuse(Bail::Noncopyable, slot),
            Truth::Unknown => return refuse(Bail::UnknownType, slot),
        }
        let paths = paths(f, uses)?;
        let path_of = |address| paths.get(address).expect("each address of the slot has a path");
        let mut releasing = EntityMap::new();
        for &leaf in uses.leaves.iter().filter(|&&leaf| releases(f, f.user(leaf))) {
            releasing.insert(f.user(leaf), path_of(f.used_value(leaf)));
        }
        let mut all_held = SmallVec::<Held, 2>::new();
        for store in uses.leaves.iter().map(|&leaf| f.user(leaf)).filter(|&user| stores_owned(f, user)) {
            let path = path_of(f.operand(store, 1)).clone();
            let mut held = Held { store, path, releases: SmallVec::new(), is_lexical: false };
            walk_forward(f, (store, ()), (&self.settings.budget, Bail::SlotPathsJoin), |inst, ()| {
                match releasing.get(inst).filter(|path| held.path.starts_with(path) || path.starts_with(&held.path)) {
                    Some(path) if path.len() <= held.path.len() && f.strictly_dominates(store, inst) => {
                        held.releases.push(inst);
                        return Ok(None);
                    }
                    Some(_) => return refuse(Bail::SlotPathsJoin, inst),
                    None if inst == store || inst == slot => return refuse(Bail::SlotPathsJoin, inst),
                    None => {}
                }
                held.is_lexical = held.is_lexical
                    || (f.has_attr(slot, Attrs::LEXICAL) && !self.settings.barriers.is_barrier(f, inst).is_no());
                Ok(Some(()))
            })?;
            if !f.can_be_operand(f.operand(store, 0)) {
                return refuse(Bail::UnknownType, store);
            }
            all_held.push(held);
        }
        all_held.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(all_held)
    }
}

fn stores_owned(f: &Function<'_>, inst: Inst) -> bool {
    f.opcode(inst) == Opcode::Store && !f.has_attr(inst, Attrs::TRIVIAL)
}

fn releases(f: &Function<'_>, inst: Inst) -> bool {
    f.opcode(inst) == Opcode::DestroyAddr || (f.opcode(inst) == Opcode::Store && f.has_attr(inst, Attrs::ASSIGN))
}

fn is_write(f: &Function<'_>, user: Inst) -> bool {
    use Opcode::{DeallocStack, DebugValue, DestroyAddr, EndAccess, Store};
    matches!(f.opcode(user), Store | DestroyAddr | EndAccess | DeallocStack | DebugValue)
}

fn is_part(f: &Function<'_>, user: Inst) -> bool {
    matches!(f.opcode(user), Opcode::BeginAccess | Opcode::StructElementAddr | Opcode::TupleElementAddr)
}

fn is_only_written(f: &Function<'_>, uses: &AddressUses) -> bool {
    let mut users = uses.leaves.iter().map(|&leaf| f.user(leaf));
    users.clone().all(|user| is_write(f, user))
        && users.any(|user| stores_owned(f, user))
        && uses.projections.iter().all(|&inst| is_part(f, inst))
}

fn paths(f: &Function<'_>, uses: &AddressUses) -> Planned<EntityMap<Value, Path>> {
    let mut paths = EntityMap::new();
    paths.insert(uses.root, Path::new());
    for &projection in &uses.projections {
        let whole = f.operand(projection, 0);
        let mut path = paths.get(whole).cloned().unwrap_or_default();
        if f.opcode(projection) != Opcode::BeginAccess {
            let aggregate = f.value_type(whole).and_then(|ty| Aggregate::ignoring_deinits(f, ty.object()).ok());
            let Some(index) = aggregate.and_then(|aggregate| aggregate.projected_index(f, projection)) else {
                return refuse(Bail::UnknownType, projection);
            };
            path.push(index);
        }
        paths.insert(f.result(projection), path);
    }
    Ok(paths)
}

/// Returns the values that the slot held.
fn remove(edit: &mut Editor<'_, '_>, slot: Inst, uses: &AddressUses, all_held: &[Held]) -> SmallVec<Value, 4> {
    let mut values = SmallVec::new();
    for held in all_held {
        let mut value = edit.operand(held.store, 0);
        if held.is_lexical {
            value = edit.before(held.store).move_value(Attrs::LEXICAL, value);
        }
        for &release in &held.releases {
            edit.before(release).destroy_value(value);
        }
        values.push(value);
    }
    uses.leaves.iter().for_each(|&leaf| edit.erase(edit.user(leaf)));
    uses.projections.iter().chain([&slot]).for_each(|&inst| edit.erase(inst));
    values
}
