//! Lends a value to a stack slot that is only read, instead of storing a copy there.
//!
//! ```text
//! %c = copy_value %x
//! store %c to [init] %s           %b = store_borrow %x to %s
//! apply %read(%s)           =>    apply %read(%b)
//! destroy_addr %s                 end_borrow %b
//! ```
//!
//! Soundness: the slot is never written or taken from, and the original is alive at each read and
//! until after each `destroy_addr`. So the reads see the same value, and the destroy freed nothing.

use smallvec::SmallVec;

use super::{Bail, Planned, Propagation, refuse};
use crate::analysis::address_uses::{AddressUses, dependent_users};
use crate::analysis::borrows::{introducer_ends, introducers};
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Attrs, Editor, EntityMap, EntitySet, Function, Inst, MemoryUse, Opcode, Ownership, Use, Value};

impl Propagation<'_, '_, '_> {
    /// A candidate is a copy whose only use initializes a whole slot. Those in `tried` are skipped.
    pub(super) fn lend_to_slots(&mut self, tried: &mut EntitySet<Inst>) {
        if !self.func().may_contain(Opcode::AllocStack) || !self.func().may_contain(Opcode::CopyValue) {
            return;
        }
        // Lending moves a use of the original to where it is live anyway, so these stay true.
        let mut lifetimes = EntityMap::new();
        for store in self.func().find_all(&[Opcode::Store]) {
            let f = self.func();
            let (value, slot) = (f.operand(store, 0), f.operand(store, 1));
            let initializes_slot = f.has_attr(store, Attrs::INIT) && f.defined_by(slot, Opcode::AllocStack).is_some();
            if let Some(copy) = f.defined_by(value, Opcode::CopyValue)
                && initializes_slot
                && f.single_use(value).is_some()
                && tried.insert(store)
            {
                let plan = self.plan_lending(copy, store, &mut lifetimes);
                self.attempt(copy, plan, |edit, ()| lend(edit, copy, store));
            }
        }
    }

    fn plan_lending(&self, copy: Inst, store: Inst, known: &mut EntityMap<Value, Guarantees>) -> Planned<()> {
        let f = self.func();
        let (original, uses) = (f.operand(copy, 0), AddressUses::of(f, f.operand(store, 1)));
        let spend = |steps| self.spend(steps, copy);
        spend(uses.leaves.len())?;
        let is_field = |inst| matches!(f.opcode(inst), Opcode::StructElementAddr | Opcode::TupleElementAddr);
        let is_unusual = |&&inst: &&Inst| !is_field(inst) || !f.strictly_dominates(store, inst);
        if let Some(&projection) = uses.projections.iter().find(is_unusual) {
            return refuse(Bail::SlotNotReadOnly, projection);
        }
        let mut users: SmallVec<Inst, 8> = SmallVec::from([store]);
        for &leaf in &uses.leaves {
            let user = f.user(leaf);
            if user == store || f.opcode(user) == Opcode::DeallocStack {
                continue;
            }
            match dependent_users(f, leaf) {
                Ok(dependents) if accepts_borrow(f, leaf, uses.root) && f.strictly_dominates(store, user) => {
                    users.extend(dependents.into_iter().chain([user]));
                }
                _ => return refuse(Bail::SlotNotReadOnly, user),
            }
        }
        if !known.contains_key(original) {
            let found = guarantees(f, original);
            spend(found.iter().flatten().map(|range| range.blocks().count() + range.users().count()).sum())?;
            known.insert(original, found);
        }
        let Some(Some(lifetimes)) = known.get(original) else { return refuse(Bail::SourceEndsFirst, copy) };
        spend(lifetimes.len() * users.len())?;
        match users.iter().find(|&&user| !lifetimes.iter().all(|lifetime| lifetime.is_live_after(f, user))) {
            Some(&user) => refuse(Bail::SourceEndsFirst, user),
            None if !f.can_be_operand(uses.root) => refuse(Bail::UnknownType, store),
            None => Ok(()),
        }
    }
}

/// Whether `leaf` is valid on borrowed memory, or is a destroy of the whole `slot`.
fn accepts_borrow(f: &Function<'_>, leaf: Use, slot: Value) -> bool {
    match f.opcode(f.user(leaf)) {
        Opcode::DestroyAddr => f.used_value(leaf) == slot,
        Opcode::Load | Opcode::LoadBorrow | Opcode::CopyAddr | Opcode::DebugValue | Opcode::Yield => {
            f.memory_use(leaf) == MemoryUse::Read
        }
        opcode => opcode.is_full_apply() && f.memory_use(leaf) == MemoryUse::Read,
    }
}

/// The ranges that a use of a value must be inside all of. A function argument's has no end.
type Guarantees = Option<Vec<Liveness>>;

fn guarantees(f: &Function<'_>, value: Value) -> Guarantees {
    let scope_of = |scope| {
        let mut range = Liveness::of(f, scope);
        introducer_ends(f, scope).into_iter().for_each(|end| range.add(f, f.user(end), Interest::Ending));
        range
    };
    match f.ownership(value) {
        Ownership::Owned => Some(vec![Liveness::of_direct_uses(f, value)]),
        Ownership::Guaranteed => Some(
            introducers(f, value)?.into_iter().filter(|&scope| !f.is_function_argument(scope)).map(scope_of).collect(),
        ),
        Ownership::None | Ownership::Unowned => None,
    }
}

fn lend(edit: &mut Editor<'_, '_>, copy: Inst, store: Inst) {
    let (original, slot) = (edit.operand(copy, 0), edit.operand(store, 1));
    let uses: SmallVec<Use, 8> = edit.uses(slot).collect();
    let target = edit.typed(slot);
    let borrowed = edit.before(store).emit_value(format_args!("store_borrow {original} to {target}"));
    for operand in uses {
        let user = edit.user(operand);
        match edit.opcode(user) {
            Opcode::DeallocStack | Opcode::Store => {}
            Opcode::DestroyAddr => {
                edit.before(user).end_borrow(borrowed);
                edit.erase(user);
            }
            _ => edit.set_operand(operand, borrowed),
        }
    }
    edit.erase(store);
    edit.erase(copy);
}
