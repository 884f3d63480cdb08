//! The rules for the text that the parser passes over: types, and the argument lists of calls. Passes copy that text
//! into new instructions, so damage there shows only when one of them fails.

use super::Violation;
use super::structure::{Check, require};
use crate::ir::{Function, Inst, Opcode};
use crate::types::{is_well_formed, lex};

const BAD_TYPE: &str = "a type is malformed";

/// The first place where the text of `f`, as it was parsed, is not SIL.
pub fn misspelling(f: &Function<'_>) -> Option<Violation> {
    let at = |at, check: Check| check.err().map(|message| Violation { at, message: message.to_owned() });
    let header = require(is_well_formed(f.header().ty), "the function's type is malformed");
    at(f.first_inst(f.entry()), header).or_else(|| {
        f.blocks().find_map(|block| {
            let is_typed = |&argument| is_well_formed(f.storage.values[argument].annotation);
            at(f.first_inst(block), require(f.arguments(block).iter().all(is_typed), "an argument's type is malformed"))
                .or_else(|| f.insts(block).find_map(|inst| at(inst, instruction(f, inst))))
        })
    })
}

fn instruction(f: &Function<'_>, inst: Inst) -> Check {
    if f.opcode(inst) == Opcode::Unknown {
        return Ok(());
    }
    require(f.written_types(inst).all(|(ty, _)| is_well_formed(ty)), BAD_TYPE)?;
    if f.opcode(inst).is_apply() { call(f, inst) } else { Ok(()) }
}

/// `CALLEE<TYPES>(OPERANDS) : $TYPE`
fn call(f: &Function<'_>, inst: Inst) -> Check {
    let (text, substitutions) = (f.body_text(inst), f.substitution_text(inst));
    require(substitutions.is_empty() || is_well_formed(substitutions), BAD_TYPE)?;
    let mut holes = f.operand_uses(inst).map(|operand| f.storage.uses[operand].hole.range());
    let callee_end = holes.next().map_or(0, |callee| callee.end);
    let list = text.get(lex::skip_space(text, callee_end) + substitutions.len()..).unwrap_or("").trim_ascii_start();
    let (arguments, rest) = if list.starts_with('(') { lex::split_group(list) } else { ("", "") };
    let is_list = rest.trim_ascii_start().starts_with(':') && lex::list(arguments).eq(holes.map(|hole| &text[hole]));
    require(is_list, "expected a list of operands after the callee")
}
