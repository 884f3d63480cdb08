//! Lets a call that ends a lexical borrow take the borrowed value, instead of a copy.
//!
//! ```text
//! %b = begin_borrow [lexical] %x        %m = move_value [lexical] %x
//! %c = copy_value %b                    %b = begin_borrow [lexical] %m
//! apply %take(%c)                 =>    end_borrow %b
//! end_borrow %b                         apply %take(%m)
//! destroy_value %x
//! ```

use smallvec::SmallVec;

use super::hoisting::{CopiedBorrow, contained_uses};
use super::{Bail, Planned, Propagation, refuse};
use crate::analysis::borrows::lifetime_ends;
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Attrs, Editor, EntitySet, Function, Inst, Opcode, Point, Use, Value};
use crate::transform::dead_code::erase_dead_definitions;
use crate::transform::owned_lifetime::is_ignored_by_hoisting;

/// One end of the scope, and the destroy of the borrowed value that follows it.
struct End {
    end_borrow: Inst,
    destroy: Inst,
    /// The consuming arguments of the call just before, if it can take the value.
    arguments: SmallVec<Use, 1>,
}

impl Propagation<'_, '_, '_> {
    /// Returns the new `move_value`, if `borrow` was folded.
    pub(super) fn fold(&mut self, borrow: Inst) -> Option<Inst> {
        let plan = self.spend_on_uses(self.func().operand(borrow, 0), borrow).and_then(|()| plan(self.func(), borrow));
        self.attempt(borrow, plan, |edit, ends| {
            let borrowed = edit.operand(borrow, 0);
            let moved = edit.before(borrow).move_value(Attrs::LEXICAL, borrowed);
            edit.set_source(borrow, moved);
            ends.iter().for_each(|end| end.fold(edit, moved));
            edit.first_inst_of(moved)
        })
    }
}

fn plan(f: &Function<'_>, borrow: Inst) -> Planned<SmallVec<End, 2>> {
    let borrowed = f.operand(borrow, 0);
    let mut ends = SmallVec::<End, 2>::new();
    for end_borrow in lifetime_ends(f, f.result(borrow)).map(|end| f.user(end)) {
        let mut nearby = f.insts_after(end_borrow).take_while(|&inst| is_ignored_by_hoisting(f, inst));
        match nearby.find(|&inst| f.operands(inst).any(|operand| operand == borrowed)) {
            Some(destroy) if f.opcode(destroy) == Opcode::DestroyValue => {
                ends.push(End { end_borrow, destroy, arguments: SmallVec::new() });
            }
            _ => return refuse(Bail::NotFoldable, end_borrow),
        }
    }
    let call_before = |end: &End| f.prev(end.end_borrow).filter(|&inst| f.opcode(inst) == Opcode::Apply);
    if ends.iter().all(|end| call_before(end).is_none()) {
        return refuse(Bail::NotFoldable, borrow);
    }

    let CopiedBorrow { copies, uses } = CopiedBorrow::of(f, borrow)?;
    let uses: EntitySet<Use> = uses.into_iter().collect();
    let takes_copy = |&argument: &Use| {
        f.operand_index(argument) > 0
            && f.operand_ownership(argument).is_consume()
            && f.def_inst(f.used_value(argument)).is_some_and(|def| copies.contains(def))
    };
    for end in &mut ends {
        let operands = call_before(end).into_iter().flat_map(|call| f.operand_uses(call));
        let arguments: SmallVec<_, _> = operands.filter(|&operand| uses.contains(operand)).collect();
        if arguments.iter().all(takes_copy) {
            end.arguments = arguments;
        }
    }
    if ends.iter().all(|end| end.arguments.is_empty()) {
        return refuse(Bail::NotFoldable, borrow);
    }
    match use_after_move(f, borrow, &ends)? {
        Some(user) => refuse(Bail::NotFoldable, user),
        None if !f.can_be_operand(borrowed) => refuse(Bail::UnknownType, borrow),
        None => Ok(ends),
    }
}

/// An instruction that needs the borrowed value after the place where it would be moved.
fn use_after_move(f: &Function<'_>, borrow: Inst, ends: &[End]) -> Planned<Option<Inst>> {
    let borrowed = f.operand(borrow, 0);
    let destroys: EntitySet<Inst> = ends.iter().map(|end| end.destroy).collect();
    let others = f.uses(borrowed).filter(|&operand| f.user(operand) != borrow && !destroys.contains(f.user(operand)));
    let mut needed = Liveness::of(f, borrowed);
    let others = contained_uses(f, borrowed, others)?;
    others.iter().for_each(|&operand| needed.add(f, f.user(operand), Interest::NonEnding));
    Ok(needed.is_live_after(f, borrow).then(|| f.user(others[0])))
}

impl End {
    fn fold(&self, edit: &mut Editor<'_, '_>, moved: Value) {
        let Some((&first, rest)) = self.arguments.split_first() else {
            return edit.set_source(self.destroy, moved);
        };
        let (call, copy) = (edit.user(first), edit.used_value(first));
        for &argument in rest {
            edit.set_source(edit.first_inst_of(edit.used_value(argument)), moved);
        }
        edit.set_operand(first, moved);
        edit.before(call).destroy_value(copy);
        erase_dead_definitions(edit, [copy]);
        edit.move_to(self.end_borrow, Point::Before(call));
        edit.erase(self.destroy);
    }
}
