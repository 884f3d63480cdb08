//! Carries provided values to a load's users.

use smallvec::SmallVec;

use super::plan::{Forwarding, Plan};
use super::search::{Load, Provider};
use crate::analysis::lexical::is_lexical;
use crate::ir::{Attrs, Block, Editor, EntityMap, Inst, Opcode, Ownership, Point, Value};
use crate::passes::Rewrite;
use crate::passes::counters::COPY_ADDRS_RESPELLED;
use crate::transform::copy_expansion::CopyExpansion;
use crate::transform::memberwise::Memberwise;
use crate::transform::ssa_update::{Phis, Placement};

/// Above this many uses, a load keeps them and takes the place of the load that provides its value.
const MANY_USES: usize = 32;

/// Loads that the rewrite makes are added to `pending`.
pub(super) fn rewrite(edit: &mut Rewrite<'_, '_>, plan: Plan<'_>, pending: &mut Vec<Inst>) {
    match plan {
        Plan::Forward(forwarding) => forward(edit, &forwarding, pending),
        Plan::Split(load, memberwise) if edit.opcode(load.inst) == Opcode::Load => {
            pending.extend(memberwise.split_in_place(edit, load.inst));
        }
        Plan::Split(copy, memberwise) => {
            let (load, _) = expand_copy(edit, copy.inst);
            pending.extend(memberwise.split_in_place(edit, load));
        }
    }
}

fn forward(edit: &mut Rewrite<'_, '_>, plan: &Forwarding<'_>, pending: &mut Vec<Inst>) {
    let home = edit.block_of(plan.load.inst);
    let is_local = matches!(&plan.providers[..], [(only, _)] if edit.block_of(only.inst) == home);
    let mut provided = EntityMap::<Block, Value>::new();
    for (provider, split) in &plan.providers {
        let block = edit.block_of(provider.inst);
        let next = edit.next(provider.inst).expect("a provider is no terminator");
        let mut value = provide(edit, plan.load, provider, split.as_ref(), pending);
        edit.know_type(value, plan.ty);
        if plan.is_lexical && edit.ownership(value) == Ownership::Owned && !is_lexical(edit, value).is_yes() {
            value = edit.before(next).move_value(Attrs::LEXICAL, value);
        }
        provided.insert(block, value);
    }
    let value = match provided.iter().next() {
        Some((_, &only)) if is_local || provided.len() == 1 => only,
        _ => {
            let placement = Placement::new(edit, [home], |block| provided.get(block).copied());
            let ownership = if plan.load.is_owned() { Ownership::Owned } else { Ownership::None };
            let phis = Phis::insert(edit, &placement, plan.ty, ownership);
            let value = phis.value(edit, placement.at_start(home), |value| value);
            phis.connect(edit, |value| value);
            value
        }
    };

    let load =
        if edit.opcode(plan.load.inst) == Opcode::Load { plan.load.inst } else { expand_copy(edit, plan.load.inst).0 };
    let value = plan.dependences.iter().fold(value, |value, &mark| {
        let (attrs, dependent, base) =
            (edit.attrs(mark).spelled(), edit.typed(value), edit.typed(edit.operand(mark, 1)));
        edit.before(load).emit_value(format_args!("mark_dependence {attrs}{dependent} on {base}"))
    });
    replace_load(edit, load, value, pending);
}

/// In a run of loads, moving all uses from each to the one before would take quadratic time.
fn replace_load(edit: &mut Editor<'_, '_>, load: Inst, value: Value, pending: &mut Vec<Inst>) {
    let is_popular = edit.uses(edit.result(load)).nth(MANY_USES).is_some();
    match edit.defined_by(value, Opcode::Load) {
        Some(earlier) if is_popular && edit.attrs(earlier) == edit.attrs(load) => {
            edit.set_operand(edit.operand_use(load, 0), edit.operand(earlier, 0));
            edit.move_to(load, Point::Before(earlier));
            edit.replace(earlier, edit.result(load));
            pending.push(load);
        }
        _ => edit.replace_keeping_ownership(load, value),
    }
}

/// The value that `load` would give if it stood right after `provider`.
fn provide(
    edit: &mut Rewrite<'_, '_>,
    load: Load,
    provider: &Provider,
    split: Option<&Memberwise<'_>>,
    pending: &mut Vec<Inst>,
) -> Value {
    let mut inst = provider.inst;
    if edit.opcode(inst) == Opcode::CopyAddr {
        let (source_load, store) = expand_copy(edit, inst);
        pending.push(source_load);
        inst = store;
    }
    let is_store = edit.opcode(inst) == Opcode::Store;
    let (address, next) = (edit.operand(inst, usize::from(is_store)), edit.next(inst).expect("it is no terminator"));
    let whole = if is_store { edit.operand(inst, 0) } else { edit.result(inst) };
    if let Some(ty) = edit.value_type(address) {
        edit.know_type(whole, ty.object());
    }
    if !load.takes() {
        let is_copy = load.qualifier == Attrs::COPY;
        return edit.read_part(if is_store { inst } else { next }, whole, &provider.projections, is_copy);
    }
    if let Some(split) = split {
        // The part is taken right here. Once the provider is split, that take meets its own store.
        let mut build = edit.before(next);
        let part = provider.projections.iter().fold(address, |address, &projection| {
            let projected = build.duplicate(projection, &[address]);
            build.result(projected)
        });
        let taken = build.load(Attrs::TAKE, part);
        let parts: SmallVec<Inst, 4> = split.split_in_place(edit, inst);
        pending.extend(parts.into_iter().filter(|_| !is_store).chain(edit.def_inst(taken)));
        return taken;
    }
    if !is_store {
        edit.change_attrs(inst, Attrs::COPY, Attrs::TAKE);
        return edit.before(next).copy_value(whole);
    }
    if edit.has_attr(inst, Attrs::ASSIGN) {
        edit.before(inst).destroy_addr(address);
    }
    edit.erase_store(inst);
    whole
}

/// Replaces a `copy_addr` by a load and a store, and returns them.
fn expand_copy(edit: &mut Rewrite<'_, '_>, copy: Inst) -> (Inst, Inst) {
    let expansion = CopyExpansion::plan(edit, copy).expect("the search accepted it");
    let is_respelled = expansion.hides_a_copy(edit);
    edit.count(&COPY_ADDRS_RESPELLED, is_respelled.into());
    expansion.apply(edit)
}
