//! Puts each retain off until something may release.

use super::flow::{Direction, Flow, Web, by_root};
use super::{Bail, Cx, check_growth, new_search};
use crate::analysis::retains::{RETAINS, RetainSearch};
use crate::ir::{Function, Inst, Opcode, Value};
use crate::passes::Refusal;
use crate::syntax::Module;
use crate::transform::dead_code::erase_with_operands;
use crate::types::{Convention, Truth};

pub(super) fn sink_retains(cx: &mut Cx<'_, '_>) {
    let search = new_search(cx);
    for (root, retains) in by_root(cx.func(), cx.func().find_all(&RETAINS)).iter() {
        let plan = plan(cx, &search, root, retains);
        cx.attempt(retains[0], plan, |edit, webs| {
            webs.iter().for_each(|web| web.place(edit, root));
            webs.iter().flat_map(|web| &web.sources).for_each(|&retain| erase_with_operands(edit, retain));
        });
    }
}

/// The webs that move, or else what holds the first back.
fn plan<'a>(
    cx: &Cx<'_, 'a>,
    search: &RetainSearch<'_, 'a>,
    root: Value,
    retains: &[Inst],
) -> Result<Vec<Web>, Refusal<Bail>> {
    let (f, first) = (cx.func(), retains[0]);
    let is_in_the_way = &|inst| !search.may_release(f, inst).is_no();
    let flow = Flow { f, direction: Direction::Down, budget: &search.budget, root, is_in_the_way };
    let mut webs = flow.webs(retains).map_err(|_| Bail::OverBudget.at(first))?;
    let check = |web: &Web| match web.is_settled(f, root) {
        true => Err(match search.may_release(f, web.stops[0]) {
            Truth::Yes => Bail::MayRelease.at(web.stops[0]),
            Truth::Unknown => Bail::UnknownCallee.at(web.stops[0]),
            Truth::No => Bail::NothingToGain.at(first),
        }),
        false if !f.can_be_operand(root) => Err(Bail::UnknownLayout.at(first)),
        false => {
            // A retain that meets a release or the end of the program will go.
            let stays = |&&stop: &&Inst| !f.is_release_of(stop, f.rc_root(root)) && !ends_program(cx, stop);
            check_growth(cx, web.stops.iter().filter(stays).count(), web.sources.len()).map_err(|why| why.at(first))
        }
    };
    let mut refusal = None;
    webs.retain(|web| check(web).map_err(|why| refusal.get_or_insert(why).why).is_ok());
    refusal.filter(|_| webs.is_empty()).map_or(Ok(webs), Err)
}

/// Erases the retains after which nothing is released before the program ends.
pub(super) fn drop_retains_before_traps(cx: &mut Cx<'_, '_>) {
    if !RETAINS.iter().any(|&opcode| cx.func().may_contain(opcode)) {
        return;
    }
    let search = new_search(cx);
    for unreachable in cx.func().find_all(&[Opcode::Unreachable]) {
        let end = cx.func().prev(unreachable).filter(|&call| ends_program(cx, call)).unwrap_or(unreachable);
        for retain in search.waiting_for(cx.func(), end).collect::<Vec<_>>() {
            cx.attempt(retain, Ok(()), |edit, ()| edit.erase(retain));
        }
    }
}

fn ends_program(cx: &Cx<'_, '_>, inst: Inst) -> bool {
    match cx.func().opcode(inst) {
        Opcode::Apply => is_fatal_call(cx.func(), cx.reader().module(), inst),
        opcode => opcode == Opcode::Unreachable,
    }
}

/// Whether `call` only reports an error and stops. One that is handed a reference would release it.
fn is_fatal_call(f: &Function<'_>, module: &Module<'_>, call: Inst) -> bool {
    let callee = f.direct_callee(call).and_then(|name| module.find(name));
    let is_lent = |operand| {
        f.parameter_of(operand).is_some_and(|parameter| {
            matches!(parameter.convention, Convention::Unowned | Convention::Guaranteed | Convention::InGuaranteed)
        })
    };
    callee.is_some_and(|id| module.function(id).header.semantics().any(|name| name == "programtermination_point"))
        && f.call_arguments(call).all(is_lent)
}
