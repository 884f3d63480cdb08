//! Builds the clone, the thunk, and calls that go straight to the clone.

use std::fmt::Write;
use std::sync::Arc;

use smallvec::SmallVec;

use super::parts::Part;
use super::plan::{METHOD_CONVENTION, Plan};
use crate::analysis::decomposition::Aggregate;
use crate::ir::{Attrs, Builder, Editor, Function, Header, Inst, Opcode, Ownership, Point, Value};
use crate::passes::{CloneRequest, Recipe, Rewrite};
use crate::transform::dead_code::erase_dead_definitions;
use crate::transform::specialization::with_parameters;
use crate::types::{Convention, Signature, Ty, lex};

const THUNK_ATTRIBUTE: &str = "signature_optimized_thunk";

/// The attributes whose place those of a thunk take.
const REPLACED_ATTRIBUTES: [&str; 3] = ["noinline", "thunk", "reabstraction_thunk"];

impl Recipe for Plan {
    fn apply(&self, edit: &mut Rewrite<'_, '_>, name: &str) {
        let (entry, ty) = (edit.entry(), clone_type(edit.signature(), self));
        self.moved.iter().for_each(|&inst| edit.erase(inst));
        for argument in &self.arguments {
            let value = argument.root.values[0];
            if argument.is_exploded {
                for (leaf, _) in argument.root.leaves().filter(|(leaf, _)| leaf.is_live) {
                    let (index, ty) = (edit.def_index(value), edit.types().intern(&leaf.ty));
                    let passed = edit.insert_argument(entry, index, "", ty);
                    leaf.values.iter().for_each(|&projected| edit.replace_uses(projected, passed));
                }
            }
            if argument.is_exploded || argument.is_dropped {
                erase_transitive_users(edit, value);
                edit.remove_argument(value);
            } else if argument.root.is_released() && edit.has_ownership() && !edit.is_address(value) {
                let ty = edit.value_type(value).expect("an argument states its type");
                edit.retype_argument(value, Ownership::Guaranteed.attribute(), ty);
            }
        }
        edit.make_specialization(name, &ty);
    }
}

/// They are projections and `debug_value`s, which have one operand.
fn erase_transitive_users(edit: &mut Editor<'_, '_>, value: Value) {
    let mut users: Vec<_> = edit.users(value).collect();
    while let Some(user) = users.pop() {
        users.extend(edit.results(user).flat_map(|result| edit.users(result)));
        edit.erase(user);
    }
}

/// The type of the clone, from that of its original as a header or a call spells it.
fn clone_type(signature: &Signature<'_>, plan: &Plan) -> String {
    let mut parameters = Vec::new();
    for (parameter, argument) in signature.parameters.iter().zip(&plan.arguments) {
        if argument.is_exploded {
            parameters.extend(argument.root.leaves().filter(|(leaf, _)| leaf.is_live).map(|(leaf, is_borrowed)| {
                let convention = match parameter.convention {
                    _ if leaf.trivial.is_yes() => "",
                    Convention::Owned if !is_borrowed => "@owned ",
                    Convention::Owned | Convention::Guaranteed => "@guaranteed ",
                    _ => "",
                };
                format!("{convention}{}", leaf.ty)
            }));
        } else if !argument.is_dropped {
            let (owned, guaranteed) = if parameter.convention == Convention::In {
                ("@in ", "@in_guaranteed ")
            } else {
                ("@owned ", "@guaranteed ")
            };
            parameters.push(parameter.text.replacen(owned, guaranteed, usize::from(argument.root.is_released())));
        }
    }
    // A method's last argument is its `self`.
    let loses_self = plan.arguments.last().is_some_and(|last| last.is_changed());
    let prefix = signature.prefix.replacen(METHOD_CONVENTION, "@convention(thin)", usize::from(loses_self));
    let suffix = signature.suffix.replacen("@owned ", "", usize::from(plan.caller_retains));
    with_parameters(&Signature { prefix: &prefix, suffix: &suffix, ..*signature }, parameters)
}

/// Replaces the body by a call of the clone.
pub(super) fn make_thunk(edit: &mut Rewrite<'_, '_>, plan: &Arc<Plan>) {
    let (entry, header, signature) = (edit.entry(), edit.header(), edit.signature());
    let start = edit.first_inst(entry);
    let placeholder = edit.before(start).emit(format_args!("unreachable"));
    edit.insts_after(placeholder).collect::<Vec<_>>().into_iter().for_each(|inst| edit.erase(inst));
    // Last first, since a join finds its latest predecessor soonest.
    edit.blocks().skip(1).collect::<Vec<_>>().into_iter().rev().for_each(|block| edit.erase_block(block));

    let substitutions = match signature.generic_parameters {
        [] => String::new(),
        names => format!("<{}>", names.join(", ")),
    };
    let arguments = edit.arguments(entry).to_vec();
    let results: Vec<_> = signature.results.iter().map(|result| result.ty).collect();
    let result_type = edit.types().tuple(&results);
    let (mut opcode, mut successors, mut normal) = ("apply ", String::new(), None);
    if let Some(error) = signature.error {
        let (returned, thrown) = (edit.add_block(entry), edit.add_block(entry));
        let error = edit.add_argument(thrown, Ownership::None, error.ty);
        let error = edit.typed(error);
        edit.at(Point::End(thrown)).located_like(start).emit(format_args!("throw {error}"));
        normal = Some(edit.add_argument(returned, Ownership::None, result_type));
        edit.at(Point::End(returned)).located_like(start).emit(format_args!("unreachable"));
        (opcode, successors) = ("try_apply ", format!(", normal {returned}, error {thrown}"));
    }
    let site =
        CallSite { opcode, substitutions: &substitutions, arguments: &arguments, signature, successors: &successors };
    let (call, parts) = call_clone(edit, placeholder, &site, plan);
    let result = normal.unwrap_or_else(|| edit.result(call));
    if normal.is_some() {
        edit.erase(placeholder);
    } else {
        edit.set_result_type(result, result_type);
    }
    if plan.returns {
        let end = edit.terminator(edit.def_block(result));
        let result = edit.typed(result);
        edit.before(end).emit(format_args!("return {result}"));
        edit.erase(end);
    }
    finish_call(edit, call, &parts, plan);

    let mut qualifiers = format!("{} [{THUNK_ATTRIBUTE}] [always_inline]", lex::first_word(header.qualifiers));
    for attribute in header.attributes().filter(|attribute| !REPLACED_ATTRIBUTES.contains(attribute)) {
        let _ = write!(qualifiers, " [{attribute}]");
    }
    edit.set_header(Header { qualifiers: &qualifiers, ..header });
}

/// Replaces a direct call of the original by what its thunk does.
pub(super) fn bypass_thunk(edit: &mut Rewrite<'_, '_>, old: Inst, plan: &Arc<Plan>) {
    let (callee, arguments) = (edit.operand(old, 0), edit.operands(old).skip(1).collect::<Vec<_>>());
    let successors = match edit.successors(edit.block_of(old)) {
        [normal, error] if edit.opcode(old) == Opcode::TryApply => format!(", normal {normal}, error {error}"),
        _ => String::new(),
    };
    let site = CallSite {
        opcode: edit.body_text(old).split_once('%').unwrap_or_default().0,
        substitutions: edit.substitution_text(old),
        arguments: &arguments,
        signature: edit.call(old).expect("planning has read the callee's type").signature,
        successors: &successors,
    };
    let (call, parts) = call_clone(edit, old, &site, plan);
    for (old, new) in edit.results(old).zip(edit.results(call)) {
        if let Some(ty) = edit.value_type(old) {
            edit.set_result_type(new, ty);
        }
        edit.replace_uses(old, new);
    }
    edit.erase(old);
    edit.erase_unused_reference(callee);
    finish_call(edit, call, &parts, plan);
    erase_dead_definitions(edit, arguments);
}

/// A call of the original, in pieces of text.
struct CallSite<'s, 'a> {
    /// With any attributes, and a space.
    opcode: &'s str,
    substitutions: &'s str,
    arguments: &'s [Value],
    signature: &'a Signature<'a>,
    successors: &'s str,
}

/// For each argument, the values of [`Part::all`] if it is taken apart, and else its own.
type Parts = Vec<SmallVec<Value, 1>>;

fn call_clone(edit: &mut Rewrite<'_, '_>, before: Inst, site: &CallSite<'_, '_>, plan: &Arc<Plan>) -> (Inst, Parts) {
    let recipe = Arc::clone(plan);
    edit.request_clone(CloneRequest {
        name: plan.name.clone(),
        original: plan.original,
        recipe,
        erases_original: false,
    });
    let ty = clone_type(site.signature, plan);
    let mut builder = edit.before(before);
    let callee = builder.function_ref(&plan.name, &ty);
    let (mut parts, mut passed) = (Parts::new(), Vec::new());
    for ((argument, &value), parameter) in plan.arguments.iter().zip(site.arguments).zip(site.signature.parameters) {
        let mut values = SmallVec::new();
        if argument.is_taken_apart() {
            take_apart(&mut builder, &argument.root, value, parameter.ty, &mut values);
            passed.extend(
                argument
                    .root
                    .all()
                    .iter()
                    .zip(&values)
                    .filter(|((part, _), _)| part.is_live)
                    .map(|(_, value)| value.to_string()),
            );
        } else {
            values.push(value);
            passed.extend((!argument.is_dropped).then(|| value.to_string()));
        }
        parts.push(values);
    }
    let CallSite { opcode, substitutions, successors, .. } = site;
    (builder.emit(format_args!("{opcode}{callee}{substitutions}({}) : ${ty}{successors}", passed.join(", "))), parts)
}

/// Whether `ty`, which a call states, comes apart as the callee's own type did.
pub(super) fn has_parts(f: &Function<'_>, part: &Part, ty: Ty) -> bool {
    part.parts.is_empty()
        || Aggregate::ignoring_deinits(f, ty).is_ok_and(|whole| {
            whole.parts.len() == part.parts.len()
                && part.parts.iter().zip(&whole.parts).all(|(part, field)| has_parts(f, part, field.ty))
        })
}

/// Appends the values of `part.all()`.
fn take_apart(builder: &mut Builder<'_, '_>, part: &Part, whole: Value, ty: Ty, values: &mut SmallVec<Value, 1>) {
    values.push(whole);
    if !part.parts.is_empty() {
        let aggregate = Aggregate::ignoring_deinits(builder, ty).expect("planning has taken the type apart");
        for (index, value) in builder.destructure(&aggregate, whole).into_iter().enumerate() {
            take_apart(builder, &part.parts[index], value, aggregate.parts[index].ty, values);
        }
    }
}

/// Does, on each way out of `call`, what the clone has left to its caller.
fn finish_call(edit: &mut Editor<'_, '_>, call: Inst, parts: &Parts, plan: &Plan) {
    let exits: SmallVec<(Point, Option<Value>), 2> = match *edit.successors(edit.block_of(call)) {
        [normal, error] if edit.opcode(call) == Opcode::TryApply => SmallVec::from([
            (Point::Start(normal), edit.arguments(normal).first().copied()),
            (Point::Start(error), None),
        ]),
        _ => SmallVec::from([(Point::After(call), Some(edit.result(call)))]),
    };
    for (point, result) in exits {
        let mut builder = edit.at(point).located_like(call);
        if let Some(result) = result.filter(|_| plan.caller_retains) {
            builder.unary(Opcode::RetainValue, Attrs::empty(), result);
        }
        for &(argument, index) in &plan.caller_releases {
            let value = parts[argument][index];
            builder.unary(
                if builder.is_address(value) { Opcode::DestroyAddr } else { Opcode::ReleaseValue },
                Attrs::empty(),
                value,
            );
        }
    }
}
