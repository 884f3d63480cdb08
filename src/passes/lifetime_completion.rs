//! Ends every lifetime and scope on the paths into dead ends, where SIL lets them leak.
//!
//! ```text
//! %b = begin_borrow %x            %b = begin_borrow %x
//! apply %fail(%b)           =>    apply %fail(%b)
//! unreachable                     end_borrow %b
//!                                 destroy_value [dead_end] %x
//!                                 unreachable
//! ```
//!
//! Values are taken last first, so inner scopes end before what they borrow. A lexical value
//! ends at its availability boundary. Unlike Swift, the pass leaves trivial values alone.

use super::counters::Counter;
use super::{OptionSpec, PassCx, PassDef, PassInfo, Refusal, STEP_BUDGET};
use crate::analysis::budget::Budget;
use crate::analysis::lexical::is_lexical;
use crate::ir::{EntitySet, Function, Inst, Ownership, Stage, Value};
use crate::transform::lifetime_completion::{Boundary, MissingEnds, missing_ends, needs_ends};

crate::bailouts! {
    pub enum Bail {
        /// Every path already ends the lifetime.
        AlreadyComplete = "already-complete",
        /// A pointer to the value escapes, so its last use is not known.
        PointerEscape = "pointer-escape",
        /// A scope that borrows the value could not be ended.
        InnerScopeOpen = "inner-scope-open",
        /// The function has used up its analysis steps.
        OverBudget = "over-budget",
        /// The dump does not reveal whether the value is trivial, or how to spell its type.
        UnknownType = "unknown-type" (missing),
    }
}

static BOUNDARY: OptionSpec = OptionSpec::choice(
    "boundary",
    "availability",
    &["availability", "liveness"],
    "Where a lifetime that is not lexical ends: as late as it can, or after its last use.",
);

static ENDS_ADDED: Counter = Counter { name: "lifetime_ends_added", help: "Instructions added to end lifetimes." };

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "lifetime-completion",
        summary: "Ends lifetimes and scopes on the paths into dead ends.",
        candidate: "an owned value, borrow scope or access in a function with a dead end",
        stages: &[Stage::Ossa],
        options: &[&STEP_BUDGET, &BOUNDARY],
        counters: &[&ENDS_ADDED],
        is_mandatory: true,
        ..PassInfo::PLAIN
    },
    run,
};

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    if !cx.func().has_ownership() || !cx.func().has_dead_ends() {
        return;
    }
    let boundary =
        if cx.options().choice(&BOUNDARY) == "liveness" { Boundary::Liveness } else { Boundary::Availability };
    let budget = cx.budget();
    let mut left_open = EntitySet::new();
    for value in candidates(cx.func()).into_iter().rev() {
        let at = cx.func().first_inst_of(value);
        let plan = plan(cx.func(), value, at, boundary, &budget).and_then(|missing| {
            match missing.inner_scopes.iter().find(|&&scope| left_open.contains(scope)) {
                Some(&scope) => Err(Refusal { why: Bail::InnerScopeOpen, at: cx.func().first_inst_of(scope) }),
                None => Ok(missing),
            }
        });
        left_open.extend(plan.as_ref().is_err_and(|refusal| refusal.why != Bail::AlreadyComplete).then_some(value));
        cx.attempt(at, plan, |edit, missing| {
            missing.insert(edit);
            edit.count(&ENDS_ADDED, missing.count() as i64);
        });
    }
}

/// Each after the values that it may borrow.
fn candidates(f: &Function<'_>) -> Vec<Value> {
    let mut values = Vec::new();
    for &block in f.cfg().reverse_postorder() {
        let (owned, borrowed): (Vec<Value>, Vec<Value>) =
            f.arguments(block).iter().partition(|&&argument| f.ownership(argument) == Ownership::Owned);
        let results = f.insts(block).flat_map(|inst| f.results(inst));
        values.extend(owned.into_iter().chain(borrowed).chain(results).filter(|&value| needs_ends(f, value)));
    }
    values
}

fn plan(
    f: &Function<'_>,
    value: Value,
    at: Inst,
    boundary: Boundary,
    budget: &Budget,
) -> Result<MissingEnds, Refusal<Bail>> {
    let spend = |steps| budget.spend(steps).map_err(|_| Refusal { why: Bail::OverBudget, at });
    spend(1)?;
    let ends_early = boundary == Boundary::Liveness && is_lexical(f, value).is_no();
    let missing = missing_ends(f, value, if ends_early { boundary } else { Boundary::Availability });
    spend(missing.steps)?;
    match missing.escape {
        _ if missing.count() == 0 => Err(Refusal { why: Bail::AlreadyComplete, at }),
        _ if !f.is_ownership_certain(value) || !missing.can_be_spelled(f) => {
            Err(Refusal { why: Bail::UnknownType, at })
        }
        Some(at) if ends_early => Err(Refusal { why: Bail::PointerEscape, at }),
        _ => Ok(missing),
    }
}
