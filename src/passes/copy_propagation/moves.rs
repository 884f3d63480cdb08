//! Removes a `move_value` that joins two lifetimes with the same constraints.

use super::{Bail, Planned, Propagation, refuse};
use crate::analysis::borrows::{lifetime_ends, pointer_escape};
use crate::analysis::lexical::is_move_needed;
use crate::ir::{Function, Inst, Ownership};
use crate::types::Truth;

impl Propagation<'_, '_, '_> {
    pub(super) fn remove_move(&mut self, moved: Inst) {
        let source = self.func().operand(moved, 0);
        let plan = self.spend_on_uses(source, moved).and_then(|()| plan(self.func(), moved));
        if self.attempt(moved, plan, |edit, ()| edit.replace(moved, source)).is_some() {
            self.definitions.add(self.cx.func(), source);
        }
    }
}

fn plan(f: &Function<'_>, moved: Inst) -> Planned<()> {
    let source = f.operand(moved, 0);
    if f.ownership(source) != Ownership::Owned {
        return refuse(Bail::NotOwned, moved);
    }
    match is_move_needed(f, moved) {
        Truth::Unknown => return refuse(Bail::UnknownType, moved),
        Truth::Yes => return refuse(Bail::MoveNeeded, moved),
        Truth::No => {}
    }
    // An escape on one side must not come to hold back the other, unless that could not shrink anyway.
    let source_escapes = pointer_escape(f, source).is_some();
    if (!source_escapes && lifetime_ends(f, source).count() == 1)
        || source_escapes == pointer_escape(f, f.result(moved)).is_some()
    {
        Ok(())
    } else {
        refuse(Bail::MoveNeeded, moved)
    }
}
