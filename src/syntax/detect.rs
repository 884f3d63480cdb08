//! Works out a file's stage and dialect, which it does not state.

use memchr::memmem;

use super::Module;
use crate::ir::scan::annotation;
use crate::ir::{Dialect, Form, Function, Opcode, Stage};
use crate::types::{Convention, Signature, lex};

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
            && ["@in ", "@in_", "@out"].iter().any(|convention| module.text()[item.range.clone()].contains(convention))
    };
    module.read(|reader| {
        let answers =
            module.definitions().filter(may_tell).filter_map(|id| passes_values_directly(&reader.parse(id).ok()?));
        answers.take(ADDRESS_WITNESSES).any(|is_direct| is_direct)
    })
}

/// Whether `f` takes or passes `@in` and `@out` values directly, if it has any.
pub(super) fn passes_values_directly(f: &Function<'_>) -> Option<bool> {
    let judge = |signature: &Signature<'_>, arguments: &[_]| {
        if signature.indirect_outputs().any(|output| output.convention == Convention::Out) {
            return Some(arguments.len() < signature.parameters.len() + signature.indirect_outputs().count());
        }
        let is_input = |&(_, convention): &(_, _)| matches!(convention, Convention::In | Convention::InGuaranteed);
        let passed =
            arguments.iter().rev().zip(signature.parameters.iter().rev().map(|parameter| parameter.convention));
        let mut inputs = passed.filter(is_input).map(|(&argument, _)| argument);
        inputs.find(|&argument| f.def(argument) != crate::ir::Def::Undef).map(|argument| !f.is_address(argument))
    };
    judge(f.signature(), f.arguments(f.entry())).or_else(|| {
        let calls = f.find_all(&[Opcode::Apply, Opcode::TryApply]).into_iter().filter_map(|inst| f.call(inst));
        calls.into_iter().find_map(|call| judge(call.signature, &f.operands(call.inst).skip(1).collect::<Vec<_>>()))
    })
}
