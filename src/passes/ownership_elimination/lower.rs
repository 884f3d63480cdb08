//! The lowered form of each instruction.

use smallvec::SmallVec;

use super::{Closure, Members, Plan};
use crate::analysis::decomposition::Aggregate;
use crate::ir::{Attrs, Block, Editor, Function, Header, Inst, Opcode, Point, Role, Value};
use crate::transform::stack_nesting::repair_stack_nesting;
use crate::types::{Field, Ty};

const OWNERSHIP_ATTRIBUTES: [&str; 6] = ["@owned", "@guaranteed", "@unowned", "@none", "@reborrow", "@pointer_escape"];

pub(super) fn lower_function<'a>(edit: &mut Editor<'_, 'a>, plan: &Plan<'a>) {
    let (blocks, insts): (Vec<_>, Vec<_>) = (edit.blocks().collect(), edit.all_insts().collect());
    let header = edit.header();
    let qualifiers = header.qualifiers.replacen("[ossa] ", "", 1).replacen("[ossa]", "", 1);
    edit.set_header(Header { qualifiers: &qualifiers, ..header });

    plan.closures.iter().for_each(|closure| lower_closure(edit, closure));
    for &block in &blocks {
        remove_default_argument(edit, block);
        strip_argument_ownership(edit, block);
    }
    for inst in insts {
        if !edit.is_erased(inst) {
            lower_inst(edit, inst, plan.members.get(inst));
        }
    }
    if !plan.closures.is_empty() {
        repair_stack_nesting(edit);
    }
}

/// Makes the closure a stack allocation, and states the dependence that its borrows stood for.
fn lower_closure(edit: &mut Editor<'_, '_>, closure: &Closure) {
    let context = edit.result(closure.inst);
    let uses: SmallVec<_, 4> = edit.uses(context).collect();
    let mut builder = edit.after(closure.inst);
    let dependent = closure.borrowed_captures.iter().fold(context, |value, &capture| {
        builder.emit_value(format_args!("mark_dependence {} on {}", builder.typed(value), builder.typed(capture)))
    });
    if dependent != context {
        uses.into_iter().for_each(|operand| edit.set_operand(operand, dependent));
    }
    for &end in &closure.ends {
        edit.after(end).dealloc_stack(context);
    }
}

/// Only with ownership is a value that matched no case, or failed a cast, handed back.
fn remove_default_argument(edit: &mut Editor<'_, '_>, block: Block) {
    let terminator = edit.terminator(block);
    let default = match edit.opcode(terminator) {
        Opcode::SwitchEnum => edit.switch_cases(terminator).find(|(case, _)| case.is_none()).map(|(_, target)| target),
        Opcode::CheckedCastBr => edit.successors(block).get(1).copied(),
        _ => None,
    };
    if let Some(&argument) = default.and_then(|default| edit.arguments(default).first()) {
        let original = edit.operand(terminator, 0);
        for operand in edit.uses(argument).collect::<SmallVec<_, 4>>() {
            edit.set_operand_and_type(operand, original);
        }
        edit.remove_argument(argument);
    }
}

fn strip_argument_ownership(edit: &mut Editor<'_, '_>, block: Block) {
    for index in 0..edit.arguments(block).len() {
        let argument = edit.arguments(block)[index];
        let attributes = edit.argument_attributes(argument).split_ascii_whitespace();
        if attributes.clone().any(|attribute| OWNERSHIP_ATTRIBUTES.contains(&attribute)) {
            let kept = attributes.filter(|attribute| !OWNERSHIP_ATTRIBUTES.contains(attribute));
            let kept: String = kept.flat_map(|attribute| [attribute, " "]).collect();
            edit.set_argument(argument, &kept, edit.value_type(argument).expect("an argument states its type"));
        }
    }
}

fn lower_inst<'a>(edit: &mut Editor<'_, 'a>, inst: Inst, members: Option<&Members<'a>>) {
    let first_operand = |edit: &Function<'_>| edit.operand(inst, 0);
    match edit.opcode(inst) {
        Opcode::EndBorrow | Opcode::EndLifetime | Opcode::ExtendLifetime => edit.erase(inst),
        Opcode::DestroyValue | Opcode::DeallocBox if edit.has_attr(inst, Attrs::DEAD_END) => edit.erase(inst),
        Opcode::BeginBorrow
        | Opcode::Borrowed
        | Opcode::MoveValue
        | Opcode::DropDeinit
        | Opcode::UncheckedOwnership
        | Opcode::UncheckedOwnershipConversion => edit.replace(inst, first_operand(edit)),
        Opcode::CopyValue | Opcode::ExplicitCopyValue => {
            let value = first_operand(edit);
            edit.before(inst).retain(value);
            edit.replace(inst, value);
        }
        Opcode::UnmanagedRetainValue => {
            let value = first_operand(edit);
            edit.before(inst).retain(value);
            edit.erase(inst);
        }
        Opcode::DestroyValue | Opcode::UnmanagedReleaseValue => {
            let value = first_operand(edit);
            match members {
                None => edit.before(inst).release(value),
                Some(Members::Fields(fields)) => release_fields(edit, inst, fields),
                Some(&Members::Cases(ty, cases)) => release_payloads(edit, inst, ty, cases),
            }
            edit.erase(inst);
        }
        Opcode::Load => {
            let (is_copy, value) = (edit.has_attr(inst, Attrs::COPY), edit.result(inst));
            edit.change_attrs(inst, Attrs::COPY | Attrs::TAKE | Attrs::TRIVIAL, Attrs::empty());
            if is_copy {
                edit.after(inst).retain(value);
            }
        }
        Opcode::LoadBorrow => {
            edit.change_attrs(inst, Attrs::UNCHECKED, Attrs::empty());
            edit.set_opcode(inst, Opcode::Load);
        }
        Opcode::Store => {
            if edit.has_attr(inst, Attrs::ASSIGN) {
                let address = edit.operand(inst, 1);
                let old = edit.before(inst).load(Attrs::empty(), address);
                edit.after(inst).release(old);
            }
            edit.change_attrs(inst, Attrs::INIT | Attrs::ASSIGN | Attrs::TRIVIAL, Attrs::empty());
        }
        Opcode::StoreBorrow => {
            let (value, address) = (first_operand(edit), edit.operand(inst, 1));
            edit.before(inst).store(value, Attrs::empty(), address);
            edit.replace(inst, address);
        }
        Opcode::ReturnBorrow => {
            let value = first_operand(edit);
            edit.before(inst).unary(Opcode::Return, Attrs::empty(), value);
            edit.erase(inst);
        }
        Opcode::DestructureStruct | Opcode::DestructureTuple => split_destructure(edit, inst, members),
        Opcode::UnmanagedAutoreleaseValue => edit.set_opcode(inst, Opcode::AutoreleaseValue),
        Opcode::ExplicitCopyAddr => edit.set_opcode(inst, Opcode::CopyAddr),
        Opcode::UncheckedValueCast => {
            edit.clear_stated_forwarding(inst);
            edit.set_opcode(inst, Opcode::UncheckedBitwiseCast);
        }
        opcode if matches!(opcode.info().role(0), Role::Forward | Role::Extract) => edit.clear_stated_forwarding(inst),
        _ => {}
    }
}

fn release_fields(edit: &mut Editor<'_, '_>, destroy: Inst, fields: &Aggregate<'_>) {
    let whole = edit.operand(destroy, 0);
    let mut builder = edit.before(destroy);
    for (index, part) in fields.parts.iter().enumerate() {
        if !builder.is_trivial(part.ty).is_yes() {
            let field = builder.project(fields, whole, index);
            builder.release(field);
        }
    }
}

fn release_payloads(edit: &mut Editor<'_, '_>, destroy: Inst, ty: Ty, cases: &[Field<'_>]) {
    let (head, whole) = (edit.block_of(destroy), edit.operand(destroy, 0));
    let tail = edit.split_block(destroy);
    let (mut switch, mut previous) = (format!("switch_enum {}", edit.typed(whole)), head);
    for case in cases {
        previous = edit.add_block(previous);
        let payload = case.ty.map(|payload| edit.insert_argument(previous, 0, "", payload));
        let mut builder = edit.at(Point::End(previous)).located_like(destroy);
        payload.into_iter().for_each(|payload| builder.release(payload));
        builder.br(tail, &[]);
        switch += &format!(", case {}: {previous}", edit.case_reference(ty, case.name));
    }
    edit.at(Point::End(head)).located_like(destroy).emit(format_args!("{switch}"));
}

/// Extracts each part that is used, unless the whole was just built or is only built again.
fn split_destructure(edit: &mut Editor<'_, '_>, inst: Inst, members: Option<&Members<'_>>) {
    let whole = edit.operand(inst, 0);
    if let Some(rebuilt) = rebuilding_tuple(edit, inst) {
        edit.replace(rebuilt, whole);
    }
    let built = edit.def_inst(whole).filter(|&def| matches!(edit.opcode(def), Opcode::Struct | Opcode::Tuple));
    for (index, part) in edit.results(inst).enumerate() {
        if !edit.is_used(part) {
            continue;
        }
        let mut builder = edit.before(inst);
        let extracted = match (built, members) {
            (Some(built), _) => builder.operand(built, index),
            (None, Some(Members::Fields(fields))) => builder.project(fields, whole, index),
            (None, _) => builder.emit_value(format_args!("tuple_extract {}, {index}", builder.typed(whole))),
        };
        edit.replace_uses(part, extracted);
    }
    edit.erase(inst);
}

/// The `tuple` that is the only user of the results of `destructure`, and equals its operand.
fn rebuilding_tuple(f: &Function<'_>, destructure: Inst) -> Option<Inst> {
    let tuple = f.user(f.single_use(f.results(destructure).next()?)?);
    let type_of = |value: Value| f.spellable_type(value);
    let is_same = f.opcode(tuple) == Opcode::Tuple
        && f.operands(tuple).eq(f.results(destructure))
        && f.results(destructure).all(|part| f.single_use(part).is_some())
        && type_of(f.result(tuple))? == type_of(f.operand(destructure, 0))?;
    is_same.then_some(tuple)
}
