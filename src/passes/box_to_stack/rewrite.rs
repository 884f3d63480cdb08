//! Replaces boxes by addresses: by slots where they are allocated, and by arguments in clones.

use std::collections::BTreeMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::uses::{Holder, Uses};
use super::{Contents, Mode};
use crate::ir::{Attrs, Editor, EntityMap, EntitySet, Inst, Opcode, Point, Use, Value, Worklist};
use crate::passes::{CloneRequest, Recipe, Rewrite};
use crate::transform::specialization::{specialized_name, with_parameters, without_attributes};
use crate::transform::stack_nesting::repair_stack_nesting;
use crate::types::{Parameter, Signature, Types, lex};

/// The digit of this pass in the name of a specialization.
const MANGLED_PASS: char = '0';

/// The plan for one `alloc_box`.
pub(super) struct Promotion {
    pub alloc: Inst,
    pub contents: Contents,
    pub flags: Attrs,
    pub uses: Uses,
    pub final_releases: SmallVec<Inst, 4>,
}

/// A box and the address that takes its place.
struct Replacement<'p> {
    uses: &'p Uses,
    contents: Contents,
    address: Value,
    /// Its index in [`PromoteArguments::groups`], for an argument.
    group: usize,
}

/// The recipe of a clone.
pub(super) struct PromoteArguments {
    /// The promoted arguments, counted from the last. Swift specializes a callee once for the boxes
    /// of each function above it, and each time adds to its name; a group is one such time.
    groups: Vec<Vec<usize>>,
    mode: Mode,
}

pub(super) fn promote_boxes(edit: &mut Rewrite<'_, '_>, promotions: &[Promotion], mode: Mode) {
    let replacements: Vec<_> = (promotions.iter())
        .map(|promotion| {
            let address = make_slot(edit, promotion);
            Replacement { uses: &promotion.uses, contents: promotion.contents, address, group: 0 }
        })
        .collect();
    replace_boxes(edit, &replacements, mode);
    for (promotion, replacement) in promotions.iter().zip(&replacements) {
        edit.erase(promotion.alloc);
        hoist_noncopyable_marks(edit, replacement.address, true);
    }
    repair_stack_nesting(edit);
}

impl Recipe for PromoteArguments {
    fn apply(&self, edit: &mut Rewrite<'_, '_>, name: &str) {
        let arguments = edit.arguments(edit.entry()).to_vec();
        let mut boxes = Vec::new();
        for (group, positions) in self.groups.iter().enumerate() {
            for &position in positions {
                let address = arguments[arguments.len() - 1 - position];
                let uses = Uses::of_argument(edit, address, Holder::Box);
                let contents = edit.value_type(address).and_then(|ty| Contents::of(edit.types(), ty));
                let (uses, contents) = uses.ok().zip(contents).expect("planning has checked the argument");
                boxes.push((uses, contents, address, group));
            }
        }
        let replacements: Vec<_> = boxes
            .iter()
            .map(|&(ref uses, contents, address, group)| Replacement { uses, contents, address, group })
            .collect();
        let ty = promoted_type(edit.types(), edit.signature(), &self.groups);
        edit.make_specialization(name, &ty);
        for replacement in &replacements {
            edit.retype_argument(replacement.address, "", replacement.contents.ty.address());
        }
        replace_boxes(edit, &replacements, self.mode);
        for replacement in &replacements {
            hoist_noncopyable_marks(edit, replacement.address, replacement.contents.is_mutable);
        }
    }
}

/// Allocates the slot and cleans it up. Returns the address that the box's users are to have.
fn make_slot(edit: &mut Editor<'_, '_>, promotion: &Promotion) -> Value {
    let &Promotion { alloc, contents, .. } = promotion;
    let attrs = promotion.flags | (edit.attrs(alloc) & (Attrs::DYNAMIC_LIFETIME | Attrs::MOVEABLE_VALUE_DEBUGINFO));
    let box_type = edit.body_text(alloc).split_once('$').map_or("", |(_, rest)| rest);
    let variable = &box_type[lex::find_top_level(box_type, ",").unwrap_or(box_type.len())..];
    let is_trivial = edit.is_trivial(contents.ty).is_yes();
    let mut builder = edit.before(alloc);
    let slot =
        builder.emit_value(format_args!("alloc_stack {}{}{variable}", attrs.spelled(), builder.spelled(contents.ty)));
    let address = promotion.uses.mark_uninitialized.map_or(slot, |mark| {
        let (opcode_and_kind, _) = builder.body_text(mark).split_once('%').unwrap_or_default();
        builder.emit_value(format_args!("{opcode_and_kind}{}", builder.typed(slot)))
    });
    for &release in &promotion.final_releases {
        let is_uninitialized = edit.opcode(release) == Opcode::DeallocBox;
        if is_uninitialized && edit.has_attr(release, Attrs::DEAD_END) {
            continue;
        }
        let points: SmallVec<Point, 2> = match edit.is_terminator(release) {
            true => edit.successors(edit.block_of(release)).iter().copied().map(Point::Start).collect(),
            false => SmallVec::from([Point::After(release)]),
        };
        for point in points {
            let mut builder = edit.at(point).located_like(release);
            if !is_trivial && !is_uninitialized {
                builder.destroy_addr(address);
            }
            builder.dealloc_stack(slot);
        }
    }
    address
}

/// Rewrites or erases every user of the boxes.
fn replace_boxes(edit: &mut Rewrite<'_, '_>, replacements: &[Replacement<'_>], mode: Mode) {
    let mut calls = EntityMap::<Inst, BTreeMap<usize, Vec<usize>>>::new();
    for replacement in replacements {
        for &operand in &replacement.uses.of_box {
            let user = edit.user(operand);
            match edit.opcode(user) {
                Opcode::ProjectBox => replace_projection(edit, user, replacement, mode),
                Opcode::DebugValue => replace_debug_value(edit, operand, replacement.address),
                Opcode::MarkDependence | Opcode::MarkDependenceAddr => {
                    edit.set_operand_and_type(operand, replacement.address)
                }
                opcode if opcode.is_apply() => {
                    let position = edit.operand_uses(user).len() - 1 - edit.operand_index(operand);
                    calls.get_or_insert_with(user, BTreeMap::new).entry(replacement.group).or_default().push(position);
                    edit.set_operand(operand, replacement.address);
                }
                _ => edit.erase(user),
            }
        }
    }
    for (call, groups) in calls.iter() {
        specialize_call(edit, call, groups.values().cloned().collect(), mode);
    }
}

fn replace_projection(edit: &mut Editor<'_, '_>, projection: Inst, replacement: &Replacement<'_>, mode: Mode) {
    if mode == Mode::Mandatory {
        // Exclusivity on the stack is for the static checker to prove.
        let is_dynamic = |&user: &Inst| edit.opcode(user) == Opcode::BeginAccess && edit.has_attr(user, Attrs::DYNAMIC);
        for access in edit.users(edit.result(projection)).filter(is_dynamic).collect::<Vec<_>>() {
            edit.change_attrs(access, Attrs::DYNAMIC, Attrs::STATIC);
        }
    }
    let mut field = replacement.address;
    if replacement.contents.is_tuple_of_fields {
        let (tuple, index) = (edit.typed(field), edit.element_index(projection).unwrap_or(0));
        field = edit.before(projection).emit_value(format_args!("tuple_element_addr {tuple}, {index}"));
    }
    edit.replace(projection, field);
}

/// A variable that states its own type or expression describes the box, and goes with it.
fn replace_debug_value(edit: &mut Editor<'_, '_>, operand: Use, address: Value) {
    let user = edit.user(operand);
    let mut clauses = lex::list(edit.text_after_operands(user));
    if clauses.any(|clause| matches!(lex::first_word(clause), "type" | "expr")) {
        return edit.erase(user);
    }
    edit.set_operand_and_type(operand, address);
    let end = edit.body_text(user).len();
    edit.splice(user, end..end, ", expr op_deref");
}

/// Makes `call` call the clone that takes addresses for the arguments in `groups`.
fn specialize_call(edit: &mut Rewrite<'_, '_>, call: Inst, mut groups: Vec<Vec<usize>>, mode: Mode) {
    let (reader, callee) = (edit.reader(), edit.direct_callee(call).expect("planning has found the callee"));
    let signature = edit.call(call).expect("planning has read the callee's type").signature;
    let ty = promoted_type(edit.types(), signature, &groups);
    let original = match edit.requested_clones().find::<PromoteArguments>(callee) {
        // Swift's optimizer works from callees up to callers, and its mandatory pass the other way.
        Some((original, earlier)) => {
            let at = if mode == Mode::Mandatory { 0 } else { groups.len() };
            groups.splice(at..at, earlier.groups.iter().cloned());
            original
        }
        None => reader.module().find(callee).expect("planning has found the callee"),
    };
    let header = reader.module().function(original).header;
    let indirect_outputs = signature.indirect_outputs().count();
    let has_addresses = !edit.has_opaque_values();
    let argument_count = signature.parameters.len() + if has_addresses { indirect_outputs } else { 0 };
    let name = groups.iter().fold(header.name.to_owned(), |name, group| {
        let codes = (0..argument_count).rev().map(|position| if group.contains(&position) { 's' } else { 'n' });
        specialized_name(&name, header.is_serialized(), MANGLED_PASS, &(codes.collect::<String>() + "_n"))
    });
    edit.redirect_call(call, &name, &ty);
    let recipe = Arc::new(PromoteArguments { groups, mode });
    edit.request_clone(CloneRequest { name, original, recipe, erases_original: mode == Mode::Mandatory });
}

/// What the box that is passed as `parameter` holds, in the terms of the function type's own text.
pub(super) fn parameter_contents<'a>(types: &Types<'a>, parameter: &Parameter<'a>) -> Option<Contents> {
    Contents::of(types, types.intern(without_attributes(parameter))).filter(|_| !parameter.convention.is_indirect())
}

fn promoted_type<'a>(types: &Types<'a>, signature: &Signature<'a>, groups: &[Vec<usize>]) -> String {
    let mut parameters: Vec<_> = signature.parameters.iter().map(|parameter| parameter.text.to_owned()).collect();
    for position in groups.iter().flatten() {
        let index = parameters.len() - 1 - position;
        let contents = parameter_contents(types, &signature.parameters[index]).expect("planning has checked the type");
        parameters[index] = format!("@inout_aliasable {}", types.text(contents.ty));
    }
    with_parameters(signature, parameters)
}

/// Each access to a box has a `mark_unresolved_non_copyable_value` of its own, but the move checker
/// wants one for all the uses of an address.
fn hoist_noncopyable_marks(edit: &mut Editor<'_, '_>, address: Value, is_consumable: bool) {
    if !edit.may_contain(Opcode::MarkUnresolvedNonCopyableValue) {
        return;
    }
    let (mut addresses, mut marks) = (Worklist::from_iter([address]), EntitySet::new());
    while let Some(value) = addresses.pop() {
        for user in edit.users(value) {
            match edit.opcode(user) {
                Opcode::BeginAccess | Opcode::MarkUninitialized => addresses.extend([edit.result(user)]),
                Opcode::MarkUnresolvedNonCopyableValue => marks.extend([user]),
                _ => {}
            }
        }
    }
    if marks.is_empty() {
        return;
    }
    marks.iter().for_each(|mark| edit.replace(mark, edit.operand(mark, 0)));
    let is_checked =
        |&operand: &Use| !matches!(edit.opcode(edit.user(operand)), Opcode::DebugValue | Opcode::DeallocStack);
    let checked: Vec<_> = edit.uses(address).filter(is_checked).collect();
    let kind = if is_consumable { "consumable_and_assignable" } else { "no_consume_or_assign" };
    let (point, operand) =
        (edit.def_inst(address).map_or(Point::Start(edit.entry()), Point::After), edit.typed(address));
    let marked = edit.at(point).emit_value(format_args!("mark_unresolved_non_copyable_value [{kind}] {operand}"));
    checked.into_iter().for_each(|operand| edit.set_operand(operand, marked));
}
