//! Retains and releases of enums: narrowed where the case is known, and moved into and out of the cases.

use smallvec::SmallVec;

use super::cases::{Case, Counted, Fork, KnownCases};
use super::{Bail, Cx, check_growth};
use crate::analysis::retains::RetainSearch;
use crate::ir::{Block, EntityMap, EntitySet, Function, Inst, Opcode, Point, Value};

/// Makes each retain or release in `block` of an enum whose case is known count the payload, or nothing.
pub(super) fn narrow_counts<'a>(cx: &mut Cx<'_, 'a>, cases: &mut KnownCases<'a>, block: Block) {
    let mut next = Some(cx.func().first_inst(block));
    while let Some(inst) = next {
        let f = cx.func();
        next = f.next(inst);
        match f.opcode(inst) {
            Opcode::UncheckedEnumData => {
                if let Some(name) = f.member_name(inst) {
                    cases.learn(f.operand(inst, 0), block, Case { name, payload: None });
                }
            }
            Opcode::RetainValue | Opcode::ReleaseValue => {
                let whole = f.operand(inst, 0);
                let Some(case) = cases.get(f, whole, block) else { continue };
                let plan = Counted::of(f, whole, Some(case)).map_err(|why| why.at(inst));
                cx.attempt(inst, plan, |edit, counted| {
                    counted.count_like(edit.before(inst), inst);
                    edit.erase(inst);
                });
            }
            _ => {}
        }
    }
}

/// If `block` ends by branching on an enum, learns the case of each successor, and moves the retains
/// of that enum there.
pub(super) fn sink_into_cases<'a>(
    cx: &mut Cx<'_, 'a>,
    search: &RetainSearch<'_, 'a>,
    cases: &mut KnownCases<'a>,
    block: Block,
) {
    let f = cx.func();
    let Some(fork) = Fork::of(f, block) else { return };
    for &(target, case) in fork.edges.iter().filter(|edge| f.single_predecessor(edge.0).is_some()) {
        case.into_iter().for_each(|case| cases.learn(fork.whole, target, case));
    }
    let root = f.rc_root(fork.whole);
    let is_of_enum = |&retain: &Inst| f.opcode(retain) == Opcode::RetainValue && f.is_retain_of(retain, root);
    for retain in search.waiting_for(f, f.terminator(block)).filter(is_of_enum).collect::<Vec<_>>() {
        let plan = plan_cases(cx, search, &fork).map_err(|why| why.at(retain));
        cx.attempt(retain, plan, |edit, counts| {
            for (target, counted) in counts {
                counted.count_like(edit.at(Point::Start(target)), retain);
            }
            edit.erase(retain);
        });
    }
}

fn plan_cases<'a>(
    cx: &Cx<'_, 'a>,
    search: &RetainSearch<'_, 'a>,
    fork: &Fork<'a>,
) -> Result<Vec<(Block, Counted<'a>)>, Bail> {
    search.budget.spend(fork.edges.len())?;
    let counts = fork.edges.iter().map(|&(target, case)| {
        cx.func().single_predecessor(target).ok_or(Bail::CriticalEdge)?;
        Ok((target, Counted::of(cx.func(), fork.whole, case)?))
    });
    let counts = counts.collect::<Result<Vec<_>, Bail>>()?;
    check_growth(cx, counts.iter().filter(|(_, counted)| !counted.is_nothing()).count(), 1).map(|()| counts)
}

/// Makes one retain of an enum in `join` out of those of its payloads, if the other paths have none to retain.
pub(super) fn sink_out_of_cases<'a>(
    cx: &mut Cx<'_, 'a>,
    search: &RetainSearch<'_, 'a>,
    cases: &KnownCases<'a>,
    join: Block,
) {
    if cases.is_empty() {
        return;
    }
    let (f, mut by_root) = (cx.func(), EntityMap::<Value, SmallVec<Inst, 2>>::new());
    for &from in f.predecessors(join) {
        for retain in search.waiting_for(f, f.terminator(from)) {
            let retains = by_root.get_or_insert_with(f.copyable_rc_root(f.operand(retain, 0)), SmallVec::new);
            if retains.last().is_none_or(|&last| f.block_of(last) != from) {
                retains.push(retain);
            }
        }
    }
    for (root, retains) in by_root.iter() {
        if search.budget.spend(cx.func().predecessors(join).len()).is_ok()
            && others_have_no_payload(cx.func(), cases, join, retains)
            && cx.func().can_be_operand(root)
            && let Some(mut edit) = cx.subpass(retains[0])
        {
            edit.at(Point::Start(join)).retain(root);
            retains.iter().for_each(|&retain| edit.erase(retain));
        }
    }
}

/// Whether some paths into `join` have none of `retains`, and on each of them a retain would do nothing.
fn others_have_no_payload<'a>(f: &Function<'a>, cases: &KnownCases<'a>, join: Block, retains: &[Inst]) -> bool {
    let Some(whole) = f.copyable_rc_chain(f.operand(retains[0], 0)).find(|&value| cases.is_known_anywhere(value))
    else {
        return false;
    };
    let retaining: EntitySet<Block> = retains.iter().map(|&retain| f.block_of(retain)).collect();
    let is_empty = |&from: &Block| Counted::of(f, whole, cases.get(f, whole, from)).is_ok_and(Counted::is_nothing);
    retains.len() < f.predecessors(join).len()
        && f.predecessors(join).iter().filter(|&&from| !retaining.contains(from)).all(is_empty)
}
