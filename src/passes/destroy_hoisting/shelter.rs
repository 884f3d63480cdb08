//! The option `over-calls`: a destroy may cross a call that is passed a copy of the value.
//!
//! ```text
//!   copy_addr %slot to [init] %argument           copy_addr [take] %slot to [init] %argument
//!   apply %f(%argument)                      =>   apply %f(%argument)
//!   destroy_addr %slot
//! ```
//!
//! From the copy up to the call, the copy keeps alive all that the storage does, so no barrier there
//! can tell that the storage is gone. In the call, the parameter's lifetime takes over; as for
//! Swift's own values, a call that consumes a value is no barrier for it. The copy must be of
//! everything nontrivial, neither it nor the storage may be used in between, and no pointer to the
//! storage may exist, since a copy does not keep that memory valid.

use super::Planner;
use super::folding::{copied_part, covers};
use super::storage::Storage;
use crate::analysis::budget::Exhausted;
use crate::ir::{Attrs, EntitySet, Function, Inst, MemoryUse, Opcode};

impl<'a> Planner<'_, 'a> {
    /// The instructions that are no barrier for `storage`, because a copy of it outlasts them.
    pub(super) fn sheltered(&self, f: &Function<'a>, storage: &Storage) -> Result<EntitySet<Inst>, Exhausted> {
        let mut sheltered = EntitySet::new();
        if storage.users.iter().any(|user| f.opcode(user) == Opcode::AddressToPointer) {
            return Ok(sheltered);
        }
        for (copy, call) in storage.users.iter().filter_map(|copy| Some((copy, call_with_copy(f, storage, copy)?))) {
            let is_unrelated = |&inst: &Inst| !storage.users.contains(inst) || f.opcode(inst) == Opcode::EndAccess;
            let span = || f.insts_after(copy).take_while(|&inst| !f.precedes(call, inst)).take_while(is_unrelated);
            self.budget.spend(span().count())?;
            if span().last() == Some(call) {
                sheltered.extend(span());
            }
        }
        Ok(sheltered)
    }
}

/// The call in its block that is the only use of what `copy` makes, if that is a copy of `storage`.
fn call_with_copy(f: &Function<'_>, storage: &Storage, copy: Inst) -> Option<Inst> {
    let source = copied_part(f, storage, copy)?;
    let made = match f.opcode(copy) {
        Opcode::Load => f.has_attr(copy, Attrs::COPY).then(|| f.result(copy))?,
        _ => f.result(f.defined_by(f.operand(copy, 1), Opcode::AllocStack)?),
    };
    let only_ends = |user| matches!(f.opcode(user), Opcode::DestroyAddr | Opcode::DestroyValue | Opcode::DeallocStack);
    let mut uses = f.uses(made).filter(|&operand| f.user(operand) != copy && !only_ends(f.user(operand)));
    let argument = uses.next().filter(|_| uses.next().is_none())?;
    let call = f.user(argument);
    let is_passed = f.opcode(call).is_full_apply()
        && (!f.is_address(made) || matches!(f.memory_use(argument), MemoryUse::Read | MemoryUse::Take));
    let is_whole = || covers(f, f.value_type(storage.root), &[&f.steps_between(storage.root, source)]).is_yes();
    (is_passed && f.block_of(call) == f.block_of(copy) && f.precedes(copy, call) && is_whole()).then_some(call)
}
