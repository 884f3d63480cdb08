//! Moves retains across enum switches and joins, and narrows retains and releases to payloads.
//!
//! ```text
//!   retain_value %0                       switch_enum %0, case .some: bb1, case .none: bb2
//!   switch_enum %0, case .some: bb1, …  bb1(%1):
//! bb1(%1):                         =>     strong_retain %1
//!   …                                     …
//! bb2:                                  bb2:
//!   release_value %0
//! ```
//!
//! It runs on functions without ownership. Only a `switch_enum` tells it the case of an enum.

use super::{PassCx, PassDef, PassInfo, Refusal, Rewrite, STEP_BUDGET};
use crate::analysis::budget::Exhausted;
use crate::analysis::decomposition::{Indivisible, may_decompose};
use crate::analysis::effects::Callees;
use crate::analysis::retains::{Above, RETAINS, RetainSearch};
use crate::bailouts;
use crate::ir::{Block, Function, Inst, Opcode, Point, Stage, Value};
use crate::transform::dead_code::erase_with_operands;
use crate::types::Ty;

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "early-code-motion",
        summary: "Sinks retains across enum switches and joins, and narrows retains and releases to payloads.",
        candidate: "a retain or a `release_value`",
        stages: &[Stage::Lowered],
        options: &[&STEP_BUDGET],
        ..PassInfo::PLAIN
    },
    run,
};

bailouts! {
    pub enum Bail {
        /// The enum has a deinit, or stores a value that has one.
        ValueDeinit = "value-deinit",
        /// No switch tells the value's case, and no other path has the same retain.
        NothingToGain = "nothing-to-gain",
        /// Something between the retain and the switch may release.
        MayRelease = "may-release",
        /// A case of the switch shares its block with another edge.
        CriticalEdge = "critical-edge",
        /// The function used up its analysis steps.
        OverBudget = "over-budget",
        /// The dump does not reveal a callee between the retain and the switch.
        UnknownCallee = "unknown-callee" (missing),
        /// The dump does not reveal the type, its cases, or whether it has a deinit.
        UnknownLayout = "unknown-layout" (missing),
    }
}

impl From<Exhausted> for Bail {
    fn from(_: Exhausted) -> Self {
        Self::OverBudget
    }
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let search = RetainSearch { callees: Callees::new(cx.reader()), budget: cx.budget() };
    let candidates = [Opcode::StrongRetain, Opcode::RetainValue, Opcode::UnownedRetain, Opcode::ReleaseValue];
    for inst in cx.func().find_all(&candidates) {
        if !cx.func().is_erased(inst) {
            let plan = plan(cx.func(), &search, inst).map_err(|why| Refusal { why, at: inst });
            cx.attempt(inst, plan, |edit, plan| rewrite(edit, inst, plan));
        }
    }
}

struct Plan<'a> {
    /// Where to count what, in place of the candidate.
    counts: Vec<(Point, Counted<'a>)>,
    /// The retains on other paths that go with it.
    twins: Vec<Inst>,
}

enum Counted<'a> {
    Nothing,
    Value(Value),
    /// The payload of this enum, type and case, which has yet to be projected.
    Payload(Value, Ty, &'a str),
}

fn plan<'a>(f: &Function<'a>, search: &RetainSearch<'_, 'a>, inst: Inst) -> Result<Plan<'a>, Bail> {
    let (value, block) = (f.operand(inst, 0), f.block_of(inst));
    if let Some((case, target)) = known_case(f, search, value, block)? {
        let counted = counted_in_case(f, value, Some(case), target)?;
        return Ok(Plan { counts: vec![(Point::Before(inst), counted)], twins: Vec::new() });
    }
    match (f.opcode(f.terminator(block)), f.successors(block)) {
        _ if !RETAINS.contains(&f.opcode(inst)) => Err(Bail::NothingToGain),
        (Opcode::SwitchEnum, _) => plan_across_switch(f, search, inst),
        (Opcode::Br, &[join]) if f.predecessors(join).len() > 1 => plan_into_join(f, search, inst, join),
        _ => Err(Bail::NothingToGain),
    }
}

/// The case that `value` holds in `block`, and the target of the switch edge that shows it.
fn known_case<'a>(
    f: &Function<'a>,
    search: &RetainSearch<'_, 'a>,
    value: Value,
    block: Block,
) -> Result<Option<(&'a str, Block)>, Exhausted> {
    if !f.may_contain(Opcode::SwitchEnum) || !f.cfg().is_reachable(block) {
        return Ok(None);
    }
    for user in f.users(value) {
        search.budget.spend(1)?;
        if f.opcode(user) != Opcode::SwitchEnum {
            continue;
        }
        for (case, target) in f.switch_cases(user) {
            search.budget.spend(1)?;
            if f.single_predecessor(target).is_some() && f.dominators().dominates(target, block) && case.is_some() {
                return Ok(case.map(|case| (case, target)));
            }
        }
    }
    Ok(None)
}

/// What counting the enum `whole` comes to on the switch edge for `case`, which leads to `target`.
fn counted_in_case<'a>(
    f: &Function<'a>,
    whole: Value,
    case: Option<&'a str>,
    target: Block,
) -> Result<Counted<'a>, Bail> {
    let ty = f.value_type(whole).filter(|_| f.can_be_operand(whole)).ok_or(Bail::UnknownLayout)?;
    may_decompose(f, ty)
        .map_err(|why| if why == Indivisible::ValueDeinit { Bail::ValueDeinit } else { Bail::UnknownLayout })?;
    let Some(case) = case else { return Ok(Counted::Value(whole)) };
    if let &[payload] = f.arguments(target) {
        return Ok(Counted::Value(payload));
    }
    let declared = f.type_scope().members(ty).and_then(|cases| cases.iter().find(|known| known.name == case));
    match declared.ok_or(Bail::UnknownLayout)?.ty {
        None => Ok(Counted::Nothing),
        Some(payload) if f.is_trivial(payload).is_yes() => Ok(Counted::Nothing),
        Some(payload) if f.types().is_spellable(payload) => Ok(Counted::Payload(whole, ty, case)),
        Some(_) => Err(Bail::UnknownLayout),
    }
}

fn plan_across_switch<'a>(f: &Function<'a>, search: &RetainSearch<'_, 'a>, retain: Inst) -> Result<Plan<'a>, Bail> {
    let (switch, root) = (f.terminator(f.block_of(retain)), f.rc_root(f.operand(retain, 0)));
    let whole = f.operand(switch, 0);
    if f.rc_root(whole) != root {
        return Err(Bail::NothingToGain);
    }
    let mut last = switch;
    loop {
        last = match search.up_from(f, last, root)? {
            Above::Retain(found) if found == retain => break,
            Above::Retain(later) => f.prev(later).ok_or(Bail::NothingToGain)?,
            Above::MayRelease(_) => return Err(Bail::MayRelease),
            Above::UnknownCallee(_) => return Err(Bail::UnknownCallee),
            Above::Definition | Above::Start => return Err(Bail::NothingToGain),
        };
    }
    let counts = f.switch_cases(switch).map(|(case, target)| {
        f.single_predecessor(target).ok_or(Bail::CriticalEdge)?;
        Ok((Point::Start(target), counted_in_case(f, whole, case, target)?))
    });
    Ok(Plan { counts: counts.collect::<Result<_, Bail>>()?, twins: Vec::new() })
}

fn plan_into_join<'a>(
    f: &Function<'a>,
    search: &RetainSearch<'_, 'a>,
    retain: Inst,
    join: Block,
) -> Result<Plan<'a>, Bail> {
    let root = f.rc_root(f.operand(retain, 0));
    let found = search.in_predecessors(f, join, root)?.ok_or(Bail::NothingToGain)?;
    let retains: Option<Vec<Inst>> = found.into_iter().map(|(_, retain)| retain).collect();
    let mut twins = retains.filter(|retains| retains.contains(&retain)).ok_or(Bail::NothingToGain)?;
    twins.retain(|&twin| twin != retain);
    if !f.can_be_operand(root) {
        return Err(Bail::UnknownLayout);
    }
    Ok(Plan { counts: vec![(Point::Start(join), Counted::Value(root))], twins })
}

fn rewrite(edit: &mut Rewrite<'_, '_>, inst: Inst, plan: Plan<'_>) {
    for (point, counted) in plan.counts {
        let mut build = edit.at(point);
        let value = match counted {
            Counted::Nothing => continue,
            Counted::Value(value) => value,
            Counted::Payload(whole, ty, case) => build.payload(ty, whole, case),
        };
        build.count_like(inst, value);
    }
    for old in plan.twins.into_iter().chain([inst]) {
        erase_with_operands(edit, old);
    }
}
