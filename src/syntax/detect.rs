//! Works out a file's stage and dialect, which it does not state.

use memchr::memmem;

use super::Module;
use crate::ir::scan::annotation;
use crate::ir::{Def, Dialect, Form, Function, Opcode, Stage, Value};
use crate::types::{Convention, Parameter, Signature, lex};

/// How many functions that pass values by address settle that a file is not opaque.
const ADDRESS_WITNESSES: usize = 8;
/// How many operands with a type settle that a file is typed. One may be a forward reference.
const TYPED_WITNESSES: usize = 3;

pub(super) fn form(module: &Module<'_>) -> Form {
    let stated = module.other_items().iter().find(|item| item.keyword == "sil_stage");
    let stated = stated.map(|item| lex::first_word(item.text["sil_stage".len()..].trim_ascii_start()));
    let has_ownership = module.definitions().any(|id| module.function(id).header.is_ossa());
    // A fragment, such as `-sil-print-function` prints, states no stage.
    let is_canonical = stated.map_or_else(|| !has_raw_markers(module.text()), |stage| stage != "raw");
    let stage = match (is_canonical, has_ownership) {
        _ if stated == Some("lowered") => Stage::Lowered,
        (_, true) if has_opaque_values(module) => Stage::Opaque,
        (false, _) => Stage::Raw,
        (true, true) => Stage::Ossa,
        (true, false) => Stage::Lowered,
    };
    Form { stage, dialect: dialect(module), is_canonical }
}

fn has_raw_markers(text: &str) -> bool {
    ["= mark_uninitialized ", "= mark_unresolved_", "  assign %", "[not_guaranteed] %"]
        .iter()
        .any(|marker| text.contains(marker))
}

fn dialect(module: &Module<'_>) -> Dialect {
    let bodies = || module.definitions().map(|id| &module.text()[module.function(id).body.clone()]);
    let samples = ["  return %", "  throw %", "  destroy_value %", "  dealloc_stack %"].into_iter().flat_map(|start| {
        let is_typed = move |body, at| annotation(body, lex::word_end(body, at + start.len())).is_some();
        bodies().filter_map(move |body| Some(is_typed(body, memmem::find(body.as_bytes(), start.as_bytes())?)))
    });
    if samples.take(TYPED_WITNESSES).all(|is_typed| is_typed) { Dialect::Typed } else { Dialect::Untyped }
}

fn has_opaque_values(module: &Module<'_>) -> bool {
    let may_tell = |&id: &_| {
        let item = module.function(id);
        item.header.is_ossa()
            && ["@in ", "@in_", "@out", "@error_indirect"]
                .iter()
                .any(|convention| module.text()[item.range.clone()].contains(convention))
    };
    module.read(|reader| {
        let answers =
            module.definitions().filter(may_tell).filter_map(|id| passes_values_directly(&reader.parse(id).ok()?));
        let mut answers = answers.take(ADDRESS_WITNESSES).peekable();
        if answers.peek().is_none() { has_opaque_only_instruction(module) } else { answers.any(|is_direct| is_direct) }
    })
}

fn has_opaque_only_instruction(module: &Module<'_>) -> bool {
    let names = ["_existential_value ", "_existential_box_value ", " weak_copy_value ", "_copy_weak_value "];
    let has_any = |body: &str| names.iter().any(|name| memmem::find(body.as_bytes(), name.as_bytes()).is_some());
    module.definitions().any(|id| has_any(&module.text()[module.function(id).body.clone()]))
}

/// Whether `f` takes or passes `@in` and `@out` values directly, if it has any.
pub(super) fn passes_values_directly(f: &Function<'_>) -> Option<bool> {
    // A tuple of a pack is passed by address either way.
    let tells = |passed: &Parameter<'_>| {
        matches!(passed.convention, Convention::In | Convention::InGuaranteed)
            && !f.types().text(passed.ty).contains("repeat ")
    };
    let judge_inputs = |parameters: &[Parameter<'_>], arguments: &[Value]| {
        let mut passed = arguments.iter().rev().zip(parameters.iter().rev());
        let (&argument, _) =
            passed.find(|&(&argument, parameter)| tells(parameter) && f.def(argument) != Def::Undef)?;
        Some(!f.is_address(argument))
    };
    let judge = |signature: &Signature<'_>, arguments: &[_]| {
        if signature.indirect_outputs().any(|output| output.convention == Convention::Out) {
            return Some(arguments.len() < signature.parameters.len() + signature.indirect_outputs().count());
        }
        judge_inputs(signature.parameters, arguments)
    };
    let judge_inst = |inst| {
        let operands: Vec<_> = f.operands(inst).collect();
        match f.opcode(inst) {
            Opcode::Yield => judge_inputs(f.signature().yields, &operands),
            Opcode::PartialApply => judge_inputs(f.call(inst)?.signature.parameters, &operands[1..]),
            _ => judge(f.call(inst)?.signature, &operands[1..]),
        }
    };
    let passing = [Opcode::Apply, Opcode::TryApply, Opcode::BeginApply, Opcode::PartialApply, Opcode::Yield];
    judge(f.signature(), f.arguments(f.entry())).or_else(|| f.find_all(&passing).into_iter().find_map(judge_inst))
}
