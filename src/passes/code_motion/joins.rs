//! What every path into a join does last, or passes to a phi, is done once in the join.
//!
//! ```text
//! bb1:                              bb1:
//!   %1 = struct $Bool (%0)            br bb3(%0)
//!   strong_release %x               bb2:
//!   br bb3(%1)                        br bb3(%2)
//! bb2:                         =>   bb3(%4):
//!   %3 = struct $Bool (%2)            %5 = struct $Bool (%4)
//!   strong_release %x                 strong_release %x
//!   br bb3(%3)
//! ```

use smallvec::SmallVec;

use super::{Bail, Cx, check_growth};
use crate::analysis::retains::{Above, RELEASES, RETAINS, RetainSearch};
use crate::ir::{Block, Editor, Flags, Function, Inst, Opcode, Point, Value};
use crate::transform::dead_code::{erase_with_operands, erase_with_users};
use crate::types::{Shape, Ty};

/// How far from the end of a block its last effect is looked for.
const WINDOW: usize = 6;

/// One instruction for each predecessor, in their order.
type Twins = SmallVec<Inst, 2>;
type Operands = SmallVec<Value, 4>;

/// Moves an effect that ends every predecessor to the start of `join`, for as long as there is one.
pub(super) fn merge_last_effects<'a>(cx: &mut Cx<'_, 'a>, search: &RetainSearch<'_, 'a>, join: Block) {
    while !is_loop_header(cx.func(), join)
        && let Some(twins) = cx.func().predecessors(join).iter().map(|&from| last_effect(cx.func(), from)).collect()
        && let Some(merged) = plan_effect(cx.func(), search, join, &twins)
        && let Some(mut edit) = cx.subpass(twins[0])
    {
        match merged {
            Merged::Copy => {
                let operands: Operands = edit.operands(twins[0]).collect();
                edit.at(Point::Start(join)).duplicate(twins[0], &operands);
                twins.into_iter().for_each(|twin| edit.erase(twin));
            }
            Merged::Count(value) => {
                edit.at(Point::Start(join)).count_like(twins[0], value);
                twins.into_iter().for_each(|twin| erase_with_operands(&mut edit, twin));
            }
        }
    }
}

enum Merged {
    Copy,
    /// Retains or releases of different values come to one of this.
    Count(Value),
}

fn is_loop_header(f: &Function<'_>, block: Block) -> bool {
    f.predecessors(block).iter().any(|&from| f.cfg().position(from) >= f.cfg().position(block))
}

/// The last instruction of `block` that cannot be put off freely, if it may leave the block.
fn last_effect(f: &Function<'_>, block: Block) -> Option<Inst> {
    let is_inert = |inst| f.opcode(inst) == Opcode::DebugValue || only_arranges_bits(f, inst);
    let last = f.insts_before(f.terminator(block)).take(WINDOW).find(|&inst| !is_inert(inst))?;
    let is_bound = f.opcode(last) == Opcode::Unknown || f.allocates_stack(last);
    (!is_bound && !f.results(last).any(|result| f.is_used(result))).then_some(last)
}

/// Whether `inst` is right at any time. Some pure instructions need an object to be alive, or a check to have passed.
fn only_arranges_bits(f: &Function<'_>, inst: Inst) -> bool {
    match f.opcode(inst) {
        Opcode::Struct | Opcode::Tuple | Opcode::Enum | Opcode::StructExtract | Opcode::TupleExtract => true,
        Opcode::Upcast | Opcode::UnownedToRef => true,
        opcode => opcode.has(Flags::PURE) && f.operands(inst).len() == 0,
    }
}

fn plan_effect<'a>(f: &Function<'a>, search: &RetainSearch<'_, 'a>, join: Block, twins: &Twins) -> Option<Merged> {
    let all_in = |opcodes: [Opcode; 3]| twins.iter().all(|&twin| opcodes.contains(&f.opcode(twin)));
    if twins.iter().all(|&twin| f.operands(twin).eq(f.operands(twins[0]))) && have_one_form(f, twins) {
        return Some(Merged::Copy);
    }
    if !all_in(RETAINS) && !all_in(RELEASES) {
        return None;
    }
    let is_counted_by = |value, twin| f.copyable_rc_chain(f.operand(twin, 0)).any(|other| other == value);
    let mut chain = f.copyable_rc_chain(f.operand(twins[0], 0));
    if let Some(common) = chain.find(|&value| twins.iter().all(|&twin| is_counted_by(value, twin))) {
        return f.can_be_operand(common).then_some(Merged::Count(common));
    }
    // A release of a phi would go straight back to the predecessors.
    search.budget.spend(twins.len() * f.arguments(join).len()).ok().filter(|()| all_in(RETAINS))?;
    let passes = |twin, index| f.operand(f.terminator(f.block_of(twin)), index) == f.operand(twin, 0);
    let index = (0..f.arguments(join).len()).find(|&index| twins.iter().all(|&twin| passes(twin, index)))?;
    Some(Merged::Count(f.arguments(join)[index]))
}

/// Whether `twins` differ at most in their operands.
fn have_one_form(f: &Function<'_>, twins: &[Inst]) -> bool {
    let form = |inst| {
        let mut text = String::new();
        f.fill_holes(inst, f.body_text(inst), &mut text, |_, _| {}, |_, _| {});
        text
    };
    twins.iter().all(|&twin| f.opcode(twin) == f.opcode(twins[0])) && {
        let first = form(twins[0]);
        twins[1..].iter().all(|&twin| form(twin) == first)
    }
}

/// Builds in `join` each of its phis that every predecessor builds alike.
pub(super) fn merge_phi_operands<'a>(
    cx: &mut Cx<'_, 'a>,
    search: &RetainSearch<'_, 'a>,
    join: Block,
    keeps_variables: bool,
) {
    if cx.func().arguments(join).is_empty() || is_loop_header(cx.func(), join) {
        return;
    }
    for index in (0..cx.func().arguments(join).len()).rev() {
        let f = cx.func();
        let builders = f.predecessors(join).iter().map(|&from| phi_builder(f, from, index, keeps_variables));
        let Some(twins) = builders.collect::<Option<Twins>>() else { continue };
        let Some(varying) = varying_operand(f, &twins).filter(|_| have_one_form(f, &twins)) else { continue };
        let first = twins[0];
        let plan = search.budget.spend(twins.len() * f.arguments(join).len()).map_err(|_| Bail::OverBudget.at(first));
        cx.attempt(first, plan, |edit, ()| build_in_join(edit, join, index, &twins, varying));
    }
}

/// The instruction that makes argument number `index` of the branch from `block`, if it can move across that.
fn phi_builder(f: &Function<'_>, block: Block, index: usize, keeps_variables: bool) -> Option<Inst> {
    let value = f.operand(f.terminator(block), index);
    let inst = f.def_inst(value).filter(|&inst| f.results(inst).len() == 1)?;
    let is_local = f.block_of(inst) == block;
    let can_move = match f.opcode(inst) {
        Opcode::AllocRef => is_local && !f.allocates_stack(inst),
        _ => only_arranges_bits(f, inst) && (is_local || f.operands(inst).len() == 0),
    };
    let mut users = f.users(value).filter(|&user| keeps_variables || f.opcode(user) != Opcode::DebugValue);
    (can_move && users.nth(1).is_none()).then_some(inst)
}

/// The position and type of the one operand that the phi can carry instead, or `Some(None)` if none differs.
fn varying_operand(f: &Function<'_>, twins: &[Inst]) -> Option<Option<(usize, Ty)>> {
    let first = twins[0];
    let differs = |&(index, value): &(usize, Value)| twins.iter().any(|&it| f.operands(it).nth(index) != Some(value));
    let mut varying = f.operands(first).enumerate().filter(differs);
    let Some((index, value)) = varying.next() else { return Some(None) };
    let ty = f.spellable_type(value).filter(|_| varying.next().is_none())?;
    let is_cheap = match f.opcode(first) {
        Opcode::Struct => matches!(f.types().shape(ty), Shape::Builtin(name) if name.starts_with("Int")),
        opcode => opcode == Opcode::UnownedToRef,
    };
    let has_type = |&twin: &Inst| f.operands(twin).nth(index).and_then(|value| f.spellable_type(value)) == Some(ty);
    (is_cheap && twins.iter().all(has_type)).then_some(Some((index, ty)))
}

fn build_in_join(edit: &mut Editor<'_, '_>, join: Block, index: usize, twins: &[Inst], varying: Option<(usize, Ty)>) {
    let (phi, mut operands) = (edit.arguments(join)[index], edit.operands(twins[0]).collect::<Operands>());
    if let Some((position, ty)) = varying {
        operands[position] = edit.insert_argument(join, index, "", ty);
    }
    let built = edit.at(Point::Start(join)).duplicate(twins[0], &operands);
    let built = edit.result(built);
    edit.replace_uses(phi, built);
    edit.remove_argument(phi);
    for (from, &twin) in edit.predecessors(join).to_vec().into_iter().zip(twins) {
        let mut passed: Operands = edit.operands(edit.terminator(from)).collect();
        match varying {
            Some((position, _)) => passed[index] = edit.operand(twin, position),
            None => _ = passed.remove(index),
        }
        edit.set_branch_arguments(from, 0, &passed);
        erase_with_users(edit, twin);
    }
}

/// If `join` starts by releasing one of its phis, has each predecessor release what it passes instead.
pub(super) fn hoist_release_of_phi<'a>(cx: &mut Cx<'_, 'a>, search: &RetainSearch<'_, 'a>, join: Block) {
    let (f, release) = (cx.func(), cx.func().first_inst(join));
    let phi = RELEASES.contains(&f.opcode(release)).then(|| f.operand(release, 0));
    let Some(index) = f.arguments(join).iter().position(|&argument| Some(argument) == phi) else { return };
    let branches: Twins = f.predecessors(join).iter().map(|&from| f.terminator(from)).collect();
    let plan = || {
        let mut met = 0;
        for &branch in &branches {
            let passed =
                Some(f.operand(branch, index)).filter(|&it| f.can_be_operand(it)).ok_or(Bail::UnknownLayout)?;
            met += usize::from(matches!(search.up_from(f, branch, f.rc_root(passed))?, Above::Retain(_)));
        }
        check_growth(cx, branches.len() - met, 1 + met)
    };
    cx.attempt(release, plan().map_err(|why| why.at(release)), |edit, ()| {
        for &branch in &branches {
            let passed = edit.operand(branch, index);
            edit.before(branch).release(passed);
        }
        edit.erase(release);
    });
}
