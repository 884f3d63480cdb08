//! Which lifetimes are lexical: tied to a variable's scope, and so not to end above a deinit barrier.

use crate::ir::{Attrs, Def, Function, Inst, Opcode, Ownership, Value, Worklist};
use crate::types::Truth;

/// Whether a function argument's lifetime may end at its last use, by its attributes or its type.
pub fn is_eager_move_argument(f: &Function<'_>, argument: Value) -> Truth {
    let has = |name| f.has_argument_attribute(argument, name);
    if has("_lexical") {
        Truth::No
    } else if has("_eagerMove") || has("noImplicitCopy") {
        Truth::Yes
    } else {
        f.value_facts(argument).eager_move
    }
}

/// Each phi of a long chain would otherwise look at all those before it.
const MAX_PHIS: usize = 32;

/// Whether `value` itself carries a lexical lifetime: a function argument that is not eager-move,
/// a `[lexical]` borrow, move or stack slot, or a phi of any such. A copy never does.
pub fn is_lexical(f: &Function<'_>, value: Value) -> Truth {
    match f.def_inst(value) {
        Some(inst) if !passes_on_lifetime(f, inst) => f.has_attr(inst, Attrs::LEXICAL).into(),
        _ => is_any_source_lexical(f, value, None),
    }
}

/// Whether removing the `move_value` would make a lifetime lexical that was not, or the reverse.
pub fn is_move_needed(f: &Function<'_>, moved: Inst) -> Truth {
    // Around a loop, the source may be lexical only by this very move.
    let is_source_lexical = is_any_source_lexical(f, f.operand(moved, 0), Some(moved));
    if f.has_attr(moved, Attrs::LEXICAL) { !is_source_lexical } else { is_source_lexical }
}

fn passes_on_lifetime(f: &Function<'_>, inst: Inst) -> bool {
    matches!(f.opcode(inst), Opcode::Borrowed | Opcode::EndInitLetRef)
}

fn is_any_source_lexical(f: &Function<'_>, value: Value, removed_move: Option<Inst>) -> Truth {
    let (mut found, mut phis) = (Truth::No, 0);
    let mut pending = Worklist::from_iter([value]);
    while let Some(value) = pending.pop().filter(|_| !found.is_yes()) {
        match f.def(value) {
            Def::Result(inst) if passes_on_lifetime(f, inst) || Some(inst) == removed_move => {
                pending.extend([f.operand(inst, 0)])
            }
            Def::Result(inst) => found = found.or(f.has_attr(inst, Attrs::LEXICAL).into()),
            _ if f.is_function_argument(value) => found = found.or(!is_eager_move_argument(f, value)),
            _ if f.is_phi(value) && phis == MAX_PHIS => return Truth::Unknown,
            _ if f.is_phi(value) => {
                phis += 1;
                pending.extend(f.incoming(value).map(|operand| f.used_value(operand)));
            }
            _ => {}
        }
    }
    found
}

/// Whether the `[lexical]` on a borrow of `borrowed` adds nothing, because what it borrows is
/// guaranteed by lexical scopes or by the caller.
pub fn is_within_lexical_scope(f: &Function<'_>, borrowed: Value) -> bool {
    let is_covering = |&root: &Value| f.is_function_argument(root) || is_lexical(f, root).is_yes();
    f.ownership(borrowed) == Ownership::Guaranteed
        && super::borrows::introducers(f, borrowed).is_some_and(|roots| roots.iter().all(is_covering))
}
