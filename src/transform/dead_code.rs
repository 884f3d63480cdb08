//! Deletes instructions whose results nothing needs, and then those that only they needed.
//!
//! No lifetime ends any earlier for it, other than that of a dead copy: an instruction that
//! consumes an operand stays.

use smallvec::SmallVec;

use crate::ir::{Attrs, Editor, Flags, Function, Inst, Opcode, Value};

/// Whether `inst` has no effect, and its results are used only to end their own scope or lifetime.
/// A `debug_value` counts as a use.
pub fn is_dead(f: &Function<'_>, inst: Inst) -> bool {
    let only_used_by = |end| f.results(inst).all(|result| f.users(result).all(|user| f.opcode(user) == end));
    match f.opcode(inst) {
        Opcode::CopyValue => only_used_by(Opcode::DestroyValue),
        Opcode::Load => !f.has_attr(inst, Attrs::TAKE) && only_used_by(Opcode::DestroyValue),
        Opcode::BeginBorrow | Opcode::LoadBorrow => {
            !f.has_attr(inst, Attrs::LEXICAL) && only_used_by(Opcode::EndBorrow)
        }
        Opcode::BeginAccess => f.has_attr(inst, Attrs::STATIC | Attrs::UNSAFE) && only_used_by(Opcode::EndAccess),
        Opcode::AllocStack => only_used_by(Opcode::DeallocStack),
        _ => {
            f.effects(inst).contains(Flags::PURE)
                && !f.results(inst).any(|result| f.is_used(result))
                && !f.operand_uses(inst).any(|operand| f.operand_ownership(operand).is_consume())
        }
    }
}

/// Erases `inst`, every user of its results, and whatever that leaves dead. The users must have no
/// results of their own, as with `debug_value` and the ends of scopes.
pub fn erase_with_operands(edit: &mut Editor<'_, '_>, inst: Inst) {
    let operands: SmallVec<Value, 8> = edit.operands(inst).collect();
    erase_with_users(edit, inst);
    erase_dead_definitions(edit, operands);
}

/// Erases the definition of each of `values` that is dead, and whatever that leaves dead.
pub fn erase_dead_definitions(edit: &mut Editor<'_, '_>, values: impl IntoIterator<Item = Value>) {
    let mut pending: SmallVec<Value, 8> = values.into_iter().collect();
    while let Some(value) = pending.pop() {
        if let Some(inst) = edit.def_inst(value).filter(|&inst| !edit.is_erased(inst) && is_dead(edit, inst)) {
            pending.extend(edit.operands(inst));
            erase_with_users(edit, inst);
        }
    }
}

/// Erases `inst` and every user of its results.
pub fn erase_with_users(edit: &mut Editor<'_, '_>, inst: Inst) {
    for result in edit.results(inst) {
        while let Some(user) = { edit.users(result).next() } {
            edit.erase(user);
        }
    }
    edit.erase(inst);
}
