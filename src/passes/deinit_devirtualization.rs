//! Turns the destroy of a noncopyable value into direct calls of the deinits that it runs.
//!
//! ```sil
//! destroy_value %pair              (%file, %count) = destructure_struct %pair
//!                                  %deinit = function_ref @File.deinit
//!                                  apply %deinit(%file)
//! ```
//!
//! A type with a deinit of its own gets a call from the module's `sil_moveonlydeinit` tables. Any
//! other, and a value that has passed through `drop_deinit`, is destroyed member by member, and
//! those destroys are candidates in turn. Unlike Swift's, the pass also works without ownership.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{PassCx, PassDef, PassInfo, Refusal, STEP_BUDGET};
use crate::analysis::decomposition::{Aggregate, Indivisible, has_own_deinit, may_be_resilient};
use crate::ir::{Attrs, Builder, Editor, Function, Header, Inst, Linkage, Opcode, Ownership, Point, Stage, Value};
use crate::syntax::{FunctionId, Module, Reader};
use crate::types::{DeclKind, Field, Shape, Truth, Ty, lex};

/// So a large function can about double.
const STEPS_PER_NEW_INST: usize = 64;

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "deinit-devirtualization",
        summary: "Turns destroys of noncopyable values into direct calls of their deinits.",
        candidate: "a destroy or release of a type that is not known to be copyable",
        stages: &[Stage::Ossa, Stage::Lowered],
        options: &[&STEP_BUDGET],
        ..PassInfo::PLAIN
    },
    run,
};

crate::bailouts! {
    pub enum Bail {
        /// The module has no table for the type's deinit.
        DeinitUnavailable = "deinit-unavailable",
        /// The type is a generic parameter or an existential, so its deinit is found at run time.
        GenericParameter = "generic-parameter",
        /// The destroy is on the way to a trap, and runs nothing.
        DeadEndDestroy = "dead-end-destroy",
        /// Other modules may inline the function, and could not call the deinit.
        NonpublicInSerialized = "nonpublic-in-serialized",
        /// The type has storage that no field names.
        UnreferenceableStorage = "unreferenceable-storage",
        /// Taking values apart has used up the function's step budget.
        OverBudget = "over-budget",
        /// The dump does not reveal whether the type has a deinit.
        UnknownDeinit = "unknown-deinit" (missing),
        /// The dump does not reveal the type's members, or whether they are trivial.
        UnknownLayout = "unknown-layout" (missing),
    }
}

enum Plan<'a> {
    Call {
        deinit: Header<'a>,
        substitutions: String,
        is_indirect: bool,
    },
    /// Every member is trivial.
    Forget,
    Fields(Aggregate<'a>),
    Cases(&'a [Field<'a>]),
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let mut pending = cx.func().find_all(&[Opcode::DestroyValue, Opcode::DestroyAddr, Opcode::ReleaseValue]);
    // Fields can multiply at each level, and in damaged input a type can hold itself.
    let (budget, mut paid_for) = (cx.budget(), cx.func().inst_capacity());
    while let Some(destroy) = pending.pop() {
        let f = cx.func();
        let ty = f.value_type(f.operand(destroy, 0)).map_or_else(|| f.types().unknown(), Ty::object);
        let is_reference = || f.type_scope().declaration(ty).is_some_and(|decl| decl.kind == DeclKind::Class);
        if !f.facts(ty).copyable.is_yes() && !matches!(f.types().shape(ty), Shape::Wrapped(..)) && !is_reference() {
            let new_insts = f.inst_capacity() - std::mem::replace(&mut paid_for, f.inst_capacity());
            let plan = (budget.spend(1 + STEPS_PER_NEW_INST * new_insts).map_err(|_| Bail::OverBudget))
                .and_then(|()| plan(f, cx.reader(), destroy, ty))
                .map_err(|why| Refusal { why, at: destroy });
            cx.attempt(destroy, plan, |edit, plan| pending.extend(rewrite(edit, destroy, ty, plan)));
        }
    }
}

fn plan<'a>(f: &Function<'a>, reader: &Reader<'a>, destroy: Inst, ty: Ty) -> Result<Plan<'a>, Bail> {
    if f.has_attr(destroy, Attrs::DEAD_END) {
        return Err(Bail::DeadEndDestroy);
    }
    let scope = f.type_scope();
    if scope.is_generic_parameter(ty) || matches!(f.types().shape(ty), Shape::Existential(_) | Shape::Archetype(_)) {
        return Err(Bail::GenericParameter);
    }
    match if is_deinit_dropped(f, f.operand(destroy, 0)) { Truth::No } else { has_own_deinit(f, ty) } {
        Truth::Unknown => Err(Bail::UnknownDeinit),
        _ if !f.types().is_spellable(ty) => Err(Bail::UnknownLayout),
        Truth::Yes => plan_call(f, reader, ty),
        Truth::No => plan_members(f, ty),
    }
}

/// On an address, `drop_deinit` does not change what a destroy means.
fn is_deinit_dropped(f: &Function<'_>, value: Value) -> bool {
    let moved = |&value: &Value| f.defined_by(value, Opcode::MoveValue).map(|inst| f.operand(inst, 0));
    let mut sources = std::iter::successors(Some(value), moved).take(f.inst_capacity());
    !f.is_address(value) && sources.any(|source| f.defined_by(source, Opcode::DropDeinit).is_some())
}

fn plan_call<'a>(f: &Function<'a>, reader: &Reader<'a>, ty: Ty) -> Result<Plan<'a>, Bail> {
    let types = f.types();
    let Shape::Named { name, arguments } = types.shape(ty) else { return Err(Bail::DeinitUnavailable) };
    // A table names only the innermost type, so the deinit's own parameter has to settle it.
    let is_own_deinit = |&id: &FunctionId| {
        let header = reader.header(id);
        let signature = types.signature(types.intern(header.ty))?;
        let [parameter] = signature.parameters else { return None };
        let is_own = matches!(types.shape(parameter.ty), Shape::Named { name: own, .. } if own == name);
        (is_own && signature.generic_parameters.len() == arguments.len()).then_some((header, parameter))
    };
    let tables = DeinitTables::of(reader.module());
    let listed = tables.0.get(innermost_name(name)).into_iter().flatten();
    let (deinit, parameter) = listed.filter_map(is_own_deinit).next().ok_or(Bail::DeinitUnavailable)?;
    let is_visible = deinit.is_serialized()
        || (matches!(deinit.linkage(), Linkage::Public | Linkage::External)
            && !deinit.qualifiers.starts_with("hidden"));
    if f.header().is_serialized() && !is_visible {
        return Err(Bail::NonpublicInSerialized);
    }
    let arguments: Vec<_> = arguments.iter().map(|&argument| types.text(argument)).collect();
    let substitutions = if arguments.is_empty() { String::new() } else { format!("<{}>", arguments.join(", ")) };
    Ok(Plan::Call { deinit, substitutions, is_indirect: parameter.convention.is_indirect() })
}

fn plan_members<'a>(f: &Function<'a>, ty: Ty) -> Result<Plan<'a>, Bail> {
    let (members, plan): (SmallVec<Ty, 4>, _) = match Aggregate::ignoring_deinits(f, ty) {
        Ok(aggregate) => (aggregate.parts.iter().map(|part| part.ty).collect(), Plan::Fields(aggregate)),
        Err(Indivisible::UnreferenceableStorage) => return Err(Bail::UnreferenceableStorage),
        Err(Indivisible::NotAggregate) => {
            let cases = f.type_scope().members(ty).filter(|cases| !cases.is_empty()).ok_or(Bail::UnknownLayout)?;
            (cases.iter().filter_map(|case| case.ty).collect(), Plan::Cases(cases))
        }
        Err(_) => return Err(Bail::UnknownLayout),
    };
    let is_known = |&member: &Ty| f.types().is_spellable(member) && !f.is_trivial(member).is_unknown();
    if may_be_resilient(f, ty) || !members.iter().all(is_known) {
        return Err(Bail::UnknownLayout);
    }
    Ok(if members.iter().all(|&member| f.is_trivial(member).is_yes()) { Plan::Forget } else { plan })
}

/// Returns the destroys of members that it made.
fn rewrite(edit: &mut Editor<'_, '_>, destroy: Inst, ty: Ty, plan: Plan<'_>) -> SmallVec<Inst, 4> {
    let whole = edit.operand(destroy, 0);
    let mut destroys = SmallVec::new();
    match plan {
        Plan::Call { deinit, substitutions, is_indirect } => {
            call_deinit(&mut edit.before(destroy), deinit, &substitutions, is_indirect, whole, ty);
        }
        Plan::Forget if edit.has_ownership() => {
            _ = edit.before(destroy).unary(Opcode::EndLifetime, Attrs::empty(), whole)
        }
        Plan::Forget => {}
        Plan::Fields(aggregate) => {
            let mut build = edit.before(destroy);
            let is_owned = build.has_ownership() && !build.is_address(whole);
            let parts = is_owned.then(|| build.destructure(&aggregate, whole));
            for (index, part) in aggregate.parts.iter().enumerate() {
                if build.is_trivial(part.ty).is_no() {
                    let member =
                        parts.as_ref().map_or_else(|| build.project(&aggregate, whole, index), |all| all[index]);
                    destroys.push(build.unary(build.opcode(destroy), Attrs::empty(), member));
                }
            }
        }
        Plan::Cases(cases) => destroys = destroy_by_case(edit, destroy, ty, cases),
    }
    edit.erase(destroy);
    destroys
}

fn call_deinit(
    build: &mut Builder<'_, '_>,
    deinit: Header<'_>,
    substitutions: &str,
    is_indirect: bool,
    whole: Value,
    ty: Ty,
) {
    let callee =
        build.emit_value(format_args!("function_ref @{} : ${}", deinit.name, deinit.ty.trim_start_matches('$')));
    let qualifier = |build: &Builder<'_, '_>, attrs| if build.has_ownership() { attrs } else { Attrs::empty() };
    let (argument, slot) = match (build.is_address(whole), is_indirect) {
        (true, false) => (build.load(qualifier(build, Attrs::TAKE), whole), None),
        (false, true) => {
            let slot = build.alloc_stack(Attrs::empty(), ty);
            build.store(whole, qualifier(build, Attrs::INIT), slot);
            (slot, Some(slot))
        }
        _ => (whole, None),
    };
    build.emit(format_args!("apply {callee}{substitutions}({argument}) : ${}", deinit.ty.trim_start_matches('$')));
    if let Some(slot) = slot {
        build.dealloc_stack(slot);
    }
}

/// Switches over the enum before `destroy`, and returns the destroys of its payloads.
fn destroy_by_case(edit: &mut Editor<'_, '_>, destroy: Inst, ty: Ty, cases: &[Field<'_>]) -> SmallVec<Inst, 4> {
    let (whole, head) = (edit.operand(destroy, 0), edit.block_of(destroy));
    let (is_address, opcode) = (edit.is_address(whole), edit.opcode(destroy));
    let tail = edit.split_block(destroy);
    let (mut destroys, mut edges, mut previous) = (SmallVec::new(), String::new(), head);
    for case in cases {
        let block = edit.add_block(previous);
        previous = block;
        edges += &format!(", case {}: {block}", edit.case_reference(ty, case.name));
        let is_managed = case.ty.is_some_and(|payload| edit.is_trivial(payload).is_no());
        let ownership = if is_managed && edit.has_ownership() { Ownership::Owned } else { Ownership::None };
        let argument = case.ty.filter(|_| !is_address).map(|payload| edit.add_argument(block, ownership, payload));
        let mut build = edit.at(Point::End(block)).located_like(destroy);
        if is_managed {
            let payload = argument.unwrap_or_else(|| build.payload(ty, whole, case.name));
            destroys.push(build.unary(opcode, Attrs::empty(), payload));
        }
        build.br(tail, &[]);
    }
    let switch = if is_address { Opcode::SwitchEnumAddr } else { Opcode::SwitchEnum };
    let operand = edit.typed(whole);
    edit.at(Point::End(head)).located_like(destroy).emit(format_args!("{} {operand}{edges}", switch.name()));
    destroys
}

/// The deinits of a module, by the innermost name of their type.
struct DeinitTables(FxHashMap<Box<str>, SmallVec<FunctionId, 1>>);

impl DeinitTables {
    fn of(module: &Module<'_>) -> Arc<Self> {
        module.shared(|| {
            let mut tables = Self(FxHashMap::default());
            let items = module.other_items().iter().filter(|item| item.keyword == "sil_moveonlydeinit");
            for (name, deinit) in items.filter_map(|item| Self::entry(item.text)) {
                tables.0.entry(name.into()).or_default().extend(module.find(deinit));
            }
            tables
        })
    }

    /// The two names in `sil_moveonlydeinit [serialized] NAME { @DEINIT }`.
    fn entry(text: &str) -> Option<(&str, &str)> {
        let (head, body) = text.split_once('{')?;
        let name = head.rsplit_once(']').map_or(head.split_once(' ')?.1, |(_, name)| name).trim_ascii();
        let deinit = body.split_once('@')?.1.split(|c: char| c.is_ascii_whitespace() || c == '}').next()?;
        Some((innermost_name(lex::unquoted(name)), deinit))
    }
}

fn innermost_name(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, innermost)| innermost)
}
