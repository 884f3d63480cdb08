//! Removes the markers of accesses that nothing enforces any more.

use super::dead_code;
use crate::ir::{Attrs, Editor, Function, Inst, Opcode};

/// Whether `inst` begins a read access whose exclusivity the compiler has already proved.
pub fn is_static_read(f: &Function<'_>, inst: Inst) -> bool {
    f.opcode(inst) == Opcode::BeginAccess && f.attrs(inst).contains(Attrs::READ | Attrs::STATIC)
}

/// Erases a static `begin_access` and its ends. Its other users get the accessed address.
pub fn remove_access(edit: &mut Editor<'_, '_>, begin: Inst) {
    let (access, address) = (edit.result(begin), edit.operand(begin, 0));
    let inner: Vec<_> =
        edit.uses(access).filter(|&operand| edit.opcode(edit.user(operand)) != Opcode::EndAccess).collect();
    inner.into_iter().for_each(|operand| edit.set_operand(operand, address));
    dead_code::erase_with_users(edit, begin);
}
