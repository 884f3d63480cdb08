//! Removes copies of on-stack closures, which share one context and so hide where its life ends.
//!
//! ```text
//! %c = partial_apply [on_stack] %f(%x)      %c = partial_apply [on_stack] %f(%x)
//! %d = copy_value %c                        apply %g(%c)
//! destroy_value %c                    =>    destroy_value %c
//! apply %g(%d)
//! destroy_value %d
//! ```
//!
//! The closure, and each value that it is forwarded into, gets its canonical lifetime, shortened
//! only where that saves a copy. A copy stays if it is consumed while the closure is still needed.
//! Swift has proposed this clean-up, and does not have it.

use super::counters::Counter;
use super::{ACCESS_BARRIERS, BARRIERS, PassCx, PassDef, PassInfo, Refusal, STEP_BUDGET};

use crate::analysis::on_stack::{Untracked, forwarded_uses, is_on_stack_closure};
use crate::ir::{EntitySet, Function, Inst, Opcode, Stage, Value};
use crate::transform::owned_lifetime::{self, Obstacle, Plan, Settings, copied_root};

crate::bailouts! {
    pub enum Bail {
        /// The closure is passed to a phi.
        Phi = "on-stack-closure-phi",
        /// Something consumes the closure, and neither destroys nor forwards it.
        NonForwardingConsume = "non-forwarding-consume",
        /// Each copy is consumed while the closure is still needed, or is made from a borrow.
        CopyNeeded = "copy-needed",
        /// The closure has uses that cannot be followed.
        PointerEscape = "pointer-escape",
        /// The function has used up its analysis steps.
        OverBudget = "over-budget",

    }
}

static COPIES_KEPT: Counter = Counter { name: "closure_copies_kept", help: "Copies of on-stack closures that remain." };

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "closure-copy-cleanup",
        summary: "Removes copies of on-stack closures, and counts those that must stay.",
        candidate: "an on-stack closure, or a value forwarded from one, that is copied",
        stages: &[Stage::Ossa],
        options: &[&STEP_BUDGET, &BARRIERS, &ACCESS_BARRIERS],
        counters: &[&COPIES_KEPT],
        is_mandatory: true,
        ..PassInfo::PLAIN
    },
    run,
};

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    if !cx.func().may_contain(Opcode::CopyValue) {
        return;
    }
    let mut settings = None;
    // A closure that captures another is followed from that one too.
    let mut counted = EntitySet::new();
    for closure in cx.func().find_all(&[Opcode::PartialApply]) {
        let roots = match copies_of(cx.func(), closure) {
            Ok(copies) => copies.iter().map(|&copy| copied_root(cx.func(), cx.func().result(copy))).collect(),
            Err(untracked) => {
                let why = if matches!(untracked, Untracked::Phi(_)) { Bail::Phi } else { Bail::NonForwardingConsume };
                cx.bail(why, untracked.at());
                EntitySet::new()
            }
        };
        for root in roots.iter().filter(|&root| counted.insert(root)) {
            let settings = settings.get_or_insert_with(|| Settings {
                barriers: cx.barriers(),
                budget: cx.budget(),
                has_dead_ends: cx.func().has_dead_ends(),
                keeps_debug_values: true,
                keeps_lifetimes: true,
                follows_boxes: false,
                respects_bitwise_escapes: true,
            });
            let at = cx.func().first_inst_of(root);
            cx.attempt(at, plan(cx.func(), root, at, settings), |edit, plan| plan.apply(edit));
        }
    }
    if !counted.is_empty() {
        let f = cx.func();
        let closures = f.find_all(&[Opcode::PartialApply]);
        let kept: EntitySet<Inst> = closures.iter().flat_map(|&closure| copies_of(f, closure)).flatten().collect();
        cx.count(&COPIES_KEPT, kept.len() as i64);
    }
}

fn copies_of(f: &Function<'_>, closure: Inst) -> Result<Vec<Inst>, Untracked> {
    if !is_on_stack_closure(f, closure) {
        return Ok(Vec::new());
    }
    let users = forwarded_uses(f, f.result(closure))?.others.into_iter().map(|operand| f.user(operand));
    Ok(users.filter(|&user| f.opcode(user) == Opcode::CopyValue).collect())
}

fn plan<'a>(f: &Function<'a>, root: Value, at: Inst, settings: &Settings<'_, 'a>) -> Result<Plan, Refusal<Bail>> {
    match owned_lifetime::plan(f, root, settings) {
        Ok(plan) if plan.copy_counts().1 < plan.copy_counts().0 => Ok(plan),
        Err(Obstacle::Escape(_, at)) => Err(Refusal { why: Bail::PointerEscape, at }),
        Err(Obstacle::OverBudget) => Err(Refusal { why: Bail::OverBudget, at }),

        _ => Err(Refusal { why: Bail::CopyNeeded, at }),
    }
}
