//! `borrow-temporaries`: lends a value to a stack slot in place of storing a copy there.
//!
//! ```text
//! %1 = copy_value %0
//! store %1 to [init] %slot         %2 = store_borrow %0 to %slot
//! apply %f(%slot)            =>    apply %f(%2)
//! destroy_addr %slot               end_borrow %2
//! ```
//!
//! A slot that is stored to once, then only read, and destroyed whole, is an owned value in all but
//! spelling. Its reads count as uses of the copy, and its destroys as the copy's own. So the rewrite
//! is sound whenever the copy could be a borrow if it were not in memory.

use smallvec::SmallVec;

use super::{Bail, Planned, Planner, refuse};
use crate::analysis::address_uses::{AddressUses, dependent_users};
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Attrs, Editor, EntityMap, Function, Inst, MemoryUse, Opcode, Use};

/// For each `store [init]` that can become a `store_borrow`.
pub(super) type Lendings = EntityMap<Inst, Lending>;

/// What is done with a slot after the one store to it.
pub(super) struct Lending {
    pub destroys: SmallVec<Inst, 2>,
    /// Every other instruction that needs the slot to hold the value.
    readers: SmallVec<Inst, 4>,
}

impl Planner<'_, '_> {
    pub(super) fn lending(&self, f: &Function<'_>, store: Inst) -> Planned<Lending> {
        let slot = f.operand(store, 1);
        let alloc = f.defined_by(slot, Opcode::AllocStack).filter(|&alloc| !f.has_attr(alloc, Attrs::DYNAMIC_LIFETIME));
        if alloc.is_none() || !f.has_attr(store, Attrs::INIT) {
            return refuse(Bail::Consumed, store);
        }
        let uses = AddressUses::of(f, slot);
        self.spend(uses.projections.len() + uses.leaves.len(), store)?;
        Lending::of(f, store, &uses).or_else(|at| refuse(Bail::SlotNotReadOnly, at))
    }
}

impl Lending {
    /// Fails with a use of the slot that a `store_borrow` does not allow.
    fn of(f: &Function<'_>, store: Inst, uses: &AddressUses) -> Result<Self, Inst> {
        let mut lending = Self { destroys: SmallVec::new(), readers: SmallVec::new() };
        for &projection in &uses.projections {
            match f.opcode(projection) {
                Opcode::StructElementAddr | Opcode::TupleElementAddr => {}
                Opcode::BeginAccess if f.has_attr(projection, Attrs::READ) => {}
                _ => return Err(projection),
            }
            lending.readers.push(projection);
        }
        for &leaf in uses.leaves.iter().filter(|&&leaf| f.user(leaf) != store) {
            let user = f.user(leaf);
            match (f.opcode(user), f.memory_use(leaf)) {
                (Opcode::DeallocStack, _) => {}
                (Opcode::DestroyAddr, _) if f.used_value(leaf) == uses.root => lending.destroys.push(user),
                // Swift does not follow a borrowed address into a closure or a dependence.
                (Opcode::PartialApply | Opcode::MarkDependence | Opcode::MarkDependenceAddr, _) => return Err(user),
                (_, MemoryUse::Read) | (Opcode::EndAccess, _) => {
                    lending.readers.push(user);
                    lending.readers.extend(dependent_users(f, leaf)?);
                }
                _ => return Err(user),
            }
        }
        let early = lending.users().map(|(user, _)| user).find(|&user| !f.strictly_dominates(store, user));
        early.map_or(Ok(lending), Err)
    }

    pub fn users(&self) -> impl Iterator<Item = (Inst, Interest)> {
        let readers = self.readers.iter().map(|&reader| (reader, Interest::NonEnding));
        readers.chain(self.destroys.iter().map(|&destroy| (destroy, Interest::Ending)))
    }

    /// Replaces `store` by a `store_borrow` with ends of its own. The destroys are yet to be erased.
    pub fn apply(&self, edit: &mut Editor<'_, '_>, store: Inst) {
        let (value, slot) = (edit.operand(store, 0), edit.operand(store, 1));
        let uses: SmallVec<Use, 4> =
            edit.uses(slot).filter(|&operand| !edit.deallocates_stack(edit.user(operand))).collect();
        let target = edit.typed(slot);
        let lent = edit.after(store).emit_value(format_args!("store_borrow {value} to {target}"));
        uses.into_iter().for_each(|operand| edit.set_operand(operand, lent));
        edit.erase(store);
        let mut liveness = Liveness::of(edit, lent);
        self.users().for_each(|(user, interest)| liveness.add(edit, user, interest));
        for end in liveness.boundary(edit).points(edit) {
            edit.at(end).end_borrow(lent);
        }
    }
}
