//! Where the lifetime of a `partial_apply [on_stack]` ends, and with it the borrow of its captures.
//!
//! A copy of such a closure shares its context, so only the last destroy among all copies and
//! forwards is an end. Each path has at most one.

use smallvec::SmallVec;

use super::liveness::{Interest, Liveness};
use crate::ir::{Attrs, Function, Inst, MemoryUse, Opcode, OperandOwnership, Ownership, Use, Value, Worklist};

/// Why the ends of a closure cannot be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untracked {
    /// This branch passes it to a phi.
    Phi(Inst),
    /// This instruction consumes it, and neither destroys nor forwards it.
    NonForwardingConsume(Inst),
}

impl Untracked {
    pub fn at(self) -> Inst {
        let (Self::Phi(inst) | Self::NonForwardingConsume(inst)) = self;
        inst
    }
}

pub fn is_on_stack_closure(f: &Function<'_>, inst: Inst) -> bool {
    f.opcode(inst) == Opcode::PartialApply && f.has_attr(inst, Attrs::ON_STACK)
}

/// Everything that is done with a value by way of its copies, borrows and forwards.
#[derive(Debug, Default)]
pub struct ForwardedUses {
    /// The uses that destroy it or one of its copies.
    pub destroys: SmallVec<Use, 4>,
    pub others: SmallVec<Use, 8>,
}

/// The uses that end the lifetime of the on-stack `closure`: destroys, or without ownership its
/// `dealloc_stack`s. A path into a dead end may have none.
pub fn lifetime_ends(f: &Function<'_>, closure: Inst) -> Result<SmallVec<Use, 4>, Untracked> {
    let value = f.result(closure);
    if !f.has_ownership() {
        return Ok(f.uses(value).filter(|&operand| f.opcode(f.user(operand)) == Opcode::DeallocStack).collect());
    }
    Ok(forwarded_uses(f, value)?.final_destroys(f, value))
}

impl ForwardedUses {
    /// The destroys after which nothing is left of `value`.
    pub fn final_destroys(&self, f: &Function<'_>, value: Value) -> SmallVec<Use, 4> {
        let mut liveness = Liveness::of(f, value);
        for &operand in self.destroys.iter().chain(&self.others) {
            liveness.add(f, f.user(operand), Interest::NonEnding);
        }
        self.destroys.iter().copied().filter(|&destroy| !liveness.is_live_after(f, f.user(destroy))).collect()
    }
}

/// Follows the owned `value` to the destroys of everything that it is copied or forwarded into.
pub fn forwarded_uses(f: &Function<'_>, value: Value) -> Result<ForwardedUses, Untracked> {
    let mut uses = ForwardedUses::default();
    let mut pending = Worklist::from_iter([value]);
    while let Some(value) = pending.pop() {
        for operand in f.uses(value) {
            let user = f.user(operand);
            match (f.opcode(user), f.operand_ownership(operand)) {
                (Opcode::DestroyValue | Opcode::DestroyNotEscapedClosure | Opcode::DestroyAddr, _) => {
                    uses.destroys.push(operand);
                    continue;
                }
                (Opcode::DeallocStack, _) => continue,
                _ if f.is_address(value) => {
                    let passes_it_on = f.memory_use(operand) == MemoryUse::Project || f.opcode(user) == Opcode::Load;
                    pending.extend(f.results(user).filter(|_| passes_it_on));
                }
                (Opcode::Br, OperandOwnership::ForwardingConsume) => return Err(Untracked::Phi(user)),
                (Opcode::Store, _) => {
                    pending.push(stack_slot(f, f.operand(user, 1)).ok_or(Untracked::NonForwardingConsume(user))?);
                }
                (Opcode::CopyValue | Opcode::ExplicitCopyValue | Opcode::MoveValue | Opcode::BeginBorrow, _)
                | (Opcode::PartialApply, _) => pending.extend(f.results(user)),
                (opcode, OperandOwnership::ForwardingConsume | OperandOwnership::GuaranteedForwarding)
                    if !opcode.is_full_apply() && !matches!(opcode, Opcode::Return | Opcode::Throw | Opcode::Yield) =>
                {
                    pending.extend(forwarded_values(f, operand));
                }
                (_, ownership) if ownership.is_consume() => return Err(Untracked::NonForwardingConsume(user)),
                _ => {}
            }
            uses.others.push(operand);
        }
    }
    Ok(uses)
}

/// The results, terminator results or phi that take on the ownership of a forwarding `operand`.
pub fn forwarded_values(f: &Function<'_>, operand: Use) -> SmallVec<Value, 4> {
    let user = f.user(operand);
    let mut values: SmallVec<Value, 4> = match f.opcode(user) {
        Opcode::Br | Opcode::CondBr => f.phi_of(operand).into_iter().collect(),
        _ if f.is_terminator(user) => {
            f.successors(f.block_of(user)).iter().flat_map(|&next| f.arguments(next)).copied().collect()
        }
        _ => f.results(user).collect(),
    };
    values.retain(|value| f.ownership(*value) != Ownership::None);
    values
}

/// The `alloc_stack` that `address` is, or is the block storage of.
fn stack_slot(f: &Function<'_>, address: Value) -> Option<Value> {
    let slot = f.defined_by(address, Opcode::ProjectBlockStorage).map_or(address, |storage| f.operand(storage, 0));
    f.defined_by(slot, Opcode::AllocStack).map(|_| slot)
}
