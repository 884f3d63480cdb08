//! Works out a file's stage and dialect, which it does not state.

use memchr::memmem;

use super::Module;
use crate::ir::scan::annotation;
use crate::ir::{Def, Dialect, Form, Function, Opcode, Role, Stage, Value};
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
        (_, true) if has_opaque_values(module, is_canonical) => Stage::Opaque,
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

/// In raw SIL a function without ownership counts too, since `address-lowering` leaves it as it is.
fn has_opaque_values(module: &Module<'_>, is_canonical: bool) -> bool {
    let may_tell = |&id: &_| {
        let has = |convention| module.function_text(id).contains(convention);
        (!is_canonical || module.function(id).header.is_ossa())
            && ["@in ", "@in_", "@out", "@error_indirect"].into_iter().any(has)
    };
    module.read(|reader| {
        let signs = module.definitions().filter(may_tell).filter_map(|id| strongest_sign(&reader.parse(id).ok()?));
        let mut signs = signs.take(ADDRESS_WITNESSES).peekable();
        if signs.peek().is_none() {
            has_opaque_only_instruction(module)
        } else {
            signs.any(|sign| sign == Sign::Opaque)
        }
    })
}

fn has_opaque_only_instruction(module: &Module<'_>) -> bool {
    let names = ["_existential_value ", "_existential_box_value ", " weak_copy_value ", "_copy_weak_value "];
    let has_any = |body: &str| names.iter().any(|name| memmem::find(body.as_bytes(), name.as_bytes()).is_some());
    module.definitions().any(|id| has_any(&module.text()[module.function(id).body.clone()]))
}

/// What one signature or call shows, from the weakest sign to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// An argument is passed by address, which SILGen now and then does among opaque values too.
    AddressArgument,
    Lowered,
    Opaque,
}

/// Whether `f`, in a file with opaque values, has been lowered already.
pub(super) fn is_lowered(f: &Function<'_>) -> bool {
    strongest_sign(f) == Some(Sign::Lowered)
}

fn strongest_sign(f: &Function<'_>) -> Option<Sign> {
    // A tuple of a pack may be passed by address either way.
    let tells = |passed: &Parameter<'_>| {
        matches!(passed.convention, Convention::In | Convention::InGuaranteed)
            && !f.types().text(passed.ty).contains("repeat ")
    };
    let of_inputs = |parameters: &[Parameter<'_>], arguments: &[Value], if_address| {
        let passed = arguments.iter().rev().zip(parameters.iter().rev());
        let telling = passed.filter(|&(&argument, parameter)| tells(parameter) && f.def(argument) != Def::Undef);
        telling.map(|(&argument, _)| if f.is_address(argument) { if_address } else { Sign::Opaque }).max()
    };
    let of_outputs = |signature: &Signature<'_>, count| {
        let has_all = count == signature.parameters.len() + signature.indirect_outputs().count();
        let has_any = signature.indirect_outputs().any(|output| output.convention == Convention::Out);
        has_any.then_some(if has_all { Sign::Lowered } else { Sign::Opaque })
    };
    let of_inst = |inst| {
        let operands: Vec<_> = f.operands(inst).collect();
        let Some(call) = f.call(inst) else { return of_inputs(f.signature().yields, &operands, Sign::Lowered) };
        let outputs = of_outputs(call.signature, call.argument_count).filter(|_| f.opcode(inst).is_full_apply());
        outputs.or_else(|| of_inputs(call.signature.parameters, &operands[1..], Sign::AddressArgument))
    };
    // Nothing but its uses shows whether a value is yielded by address.
    let needs_address = |operand| {
        let role = f.opcode(f.user(operand)).info().role(f.operand_index(operand));
        matches!(role, Role::Read | Role::Source | Role::Deinit | Role::Project)
    };
    let yields_memory = |begin| {
        let yielded = f.results(begin).zip(f.call(begin).map_or(&[][..], |call| call.signature.yields));
        yielded.filter(|(_, parameter)| tells(parameter)).any(|(value, _)| f.uses(value).any(needs_address))
    };
    let (signature, arguments) = (f.signature(), f.arguments(f.entry()));
    let passing = [Opcode::Apply, Opcode::TryApply, Opcode::BeginApply, Opcode::PartialApply, Opcode::Yield];
    of_outputs(signature, arguments.len())
        .or_else(|| of_inputs(signature.parameters, arguments, Sign::Lowered))
        .or_else(|| f.find_all(&[Opcode::BeginApply]).into_iter().any(yields_memory).then_some(Sign::Lowered))
        .or_else(|| f.find_all(&passing).into_iter().filter_map(of_inst).max())
}
