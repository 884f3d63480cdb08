//! The rules that need the types of operands. An inferred type may be spelled in another way than
//! Swift would, so two types differ only if their declarations do.

use smallvec::SmallVec;

use super::structure::{Check, require};
use crate::ir::{Attrs, Function, Inst, Opcode, Value};
use crate::types::{Shape, Ty};

#[inline(never)]
pub(super) fn check(f: &Function<'_>, inst: Inst) -> Check {
    let agree = |value: Value, expected: Option<Ty>| {
        let differs = expected.zip(f.value_type(value)).is_some_and(|(expected, found)| differ(f, expected, found));
        require(!differs, "an operand has the wrong type")
    };
    match f.opcode(inst) {
        Opcode::Store | Opcode::StoreBorrow | Opcode::CopyAddr => {
            agree(f.operand(inst, 0), f.value_type(f.operand(inst, 1)))?;
        }
        Opcode::Br | Opcode::CondBr => {
            for operand in f.operand_uses(inst) {
                agree(f.used_value(operand), f.phi_of(operand).and_then(|phi| f.value_type(phi)))?;
            }
        }
        Opcode::Return => {
            let results: SmallVec<Ty, 4> =
                f.signature().direct_results(f.has_opaque_values()).map(|result| result.ty).collect();
            agree(f.operand(inst, 0), Some(f.types().tuple(&results)))?;
        }
        opcode if opcode.is_apply() => {
            // A generic callee's parameters may have the names of types here.
            for operand in f.call_arguments(inst).filter(|_| f.substitution_text(inst).is_empty()) {
                agree(f.used_value(operand), f.parameter_of(operand).map(|parameter| parameter.ty))?;
            }
        }
        _ => {}
    }
    suits_its_type(f, inst)
}

/// Several results are returned as one tuple, which passes take apart by their number.
pub(super) fn returns_each_result(f: &Function<'_>, exit: Inst) -> Check {
    let (returned, expected) = (f.operand(exit, 0), f.signature().direct_results(f.has_opaque_values()).count());
    let elements = || match f.defined_by(returned, Opcode::Tuple) {
        Some(tuple) => Some(f.operands(tuple).len()),
        None => match f.types().shape(f.value_type(returned)?) {
            Shape::Tuple(elements) => Some(elements.len()),
            _ => None,
        },
    };
    require(
        expected < 2 || elements().is_none_or(|count| count == expected),
        "the tuple does not have one element for each of the function's results",
    )
}

/// Whether the instruction is one that values of its operand's type may have.
fn suits_its_type(f: &Function<'_>, inst: Inst) -> Check {
    let opcode = f.opcode(inst);
    if !matches!(opcode, Opcode::Load | Opcode::Store | Opcode::CopyValue | Opcode::DestroyValue | Opcode::CopyAddr) {
        return Ok(());
    }
    let Some(ty) = f.operands(inst).next_back().and_then(|operand| f.value_type(operand)) else { return Ok(()) };
    let facts = f.type_scope().facts(ty);
    let is_copy = match opcode {
        Opcode::CopyAddr => !f.has_attr(inst, Attrs::TAKE),
        _ => opcode == Opcode::CopyValue || f.has_attr(inst, Attrs::COPY),
    };
    require(!(is_copy && f.form().is_canonical && facts.copyable.is_no()), "a noncopyable value is copied")?;
    match opcode {
        Opcode::CopyAddr => Ok(()),
        // What Swift wrote outweighs a declaration, which may be that of another type with this name.
        _ if !f.has_ownership() || !f.storage.insts[inst].is_edited => Ok(()),
        Opcode::Load if f.has_attr(inst, Attrs::TRIVIAL) => require(!facts.trivial.is_no(), "the type is not trivial"),
        Opcode::Store if f.has_attr(inst, Attrs::TRIVIAL) => Ok(()),
        _ => require(!facts.trivial.is_yes(), "the type is trivial"),
    }
}

fn differ(f: &Function<'_>, first: Ty, second: Ty) -> bool {
    if first.object() == second.object() {
        return false;
    }
    let declared = |ty| f.type_scope().declaration(ty);
    match (f.types().shape(first), f.types().shape(second), declared(first), declared(second)) {
        (_, _, Some(first), Some(second)) => !std::ptr::eq(first, second),
        (Shape::Builtin(first), Shape::Builtin(second), ..) => first != second,
        (Shape::Tuple(first), Shape::Tuple(second), ..) => first.len() != second.len(),
        (Shape::Builtin(_) | Shape::Tuple(_), _, _, Some(_)) | (_, Shape::Builtin(_) | Shape::Tuple(_), Some(_), _) => {
            true
        }
        _ => false,
    }
}
