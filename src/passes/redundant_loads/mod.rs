//! Replaces loads by values that an earlier store or load has made available.
//!
//! ```sil
//! store %value to [init] %slot                 %copy = copy_value %value
//! %copy = load [copy] %slot
//! %taken = load [take] %slot                   // %taken is %value
//! ```
//!
//! Each load is followed backwards on every path, last load first. One that is redundant in part
//! is split, and its parts are candidates in turn. With ownership, a load is replaced only if that
//! needs no copy on a path that had none. A take moves up to where its value is available.

mod forward;
mod plan;
mod search;

use super::counters::COPY_ADDRS_RESPELLED;
use super::{OptionSpec, PassCx, PassDef, PassInfo, STEP_BUDGET};
use crate::analysis::alias::Aliases;
use crate::analysis::barriers::{BarrierRule, Barriers};
use crate::analysis::decomposition::Indivisible;
use crate::ir::{Opcode, Stage};
use crate::transform::copy_expansion::Unexpandable;

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "redundant-load-elimination",
        summary: "Replaces loads by values that an earlier store or load has made available.",
        candidate: "a `load`, or a `copy_addr`",
        stages: &[Stage::Ossa, Stage::Lowered],
        options: &[&STEP_BUDGET, &EXPAND_COPY_ADDR],
        counters: &[&COPY_ADDRS_RESPELLED],
        ..PassInfo::PLAIN
    },
    run,
};

static EXPAND_COPY_ADDR: OptionSpec =
    OptionSpec::flag("expand-copy-addr", true, "Treat a copy_addr as a load and a store, as Swift does since 6.2.");

crate::bailouts! {
    pub enum Bail {
        /// On some path nothing has loaded or stored the value.
        NotAvailable = "not-available",
        /// An instruction may change the memory.
        MayWrite = "may-write",
        /// The load takes, and an instruction before it may read the memory.
        MayRead = "may-read",
        /// The load takes, and would move into or out of an access or borrow of the memory.
        TakeInsideScope = "take-inside-scope",
        /// The value would have to be copied for a path that does not reach the load once.
        NeedsCopy = "needs-copy",
        /// The value would have to be taken apart, and it has a deinit or stores a value that has one.
        ValueDeinit = "value-deinit",
        /// The address comes from a `drop_deinit`.
        DropDeinit = "drop-deinit",
        /// The loaded value could outlive the scope that its address depends on.
        ScopedDependence = "scoped-dependence",
        /// The type has more than six scalar fields.
        OverSixFields = "over-six-fields",
        /// The type of the `copy_addr` is not loadable.
        AddressOnly = "address-only",
        /// Without ownership, the `copy_addr` retains or releases.
        ImplicitRetain = "implicit-retain",
        /// The function has used up its steps.
        OverBudget = "over-budget",
        /// A callee that the dump does not hold may use the memory.
        UnknownCallee = "unknown-callee" (missing),
        /// The dump does not reveal whether the type has a deinit.
        UnknownDeinit = "unknown-deinit" (missing),
        /// The dump does not reveal the type, its fields, or whether it is loadable.
        UnknownLayout = "unknown-layout" (missing),
    }
}

impl From<Indivisible> for Bail {
    fn from(why: Indivisible) -> Self {
        why.as_reason(Self::ValueDeinit, Self::UnknownDeinit, Self::UnknownLayout)
    }
}

impl From<Unexpandable> for Bail {
    fn from(why: Unexpandable) -> Self {
        match why {
            Unexpandable::AddressOnly => Self::AddressOnly,
            Unexpandable::ImplicitRetain => Self::ImplicitRetain,
            Unexpandable::UnknownLayout => Self::UnknownLayout,
        }
    }
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    if !cx.func().may_contain(Opcode::Load) && !cx.func().may_contain(Opcode::CopyAddr) {
        return;
    }
    let expands_copies = cx.options().flag(&EXPAND_COPY_ADDR);
    let mut pending =
        cx.func().find_all(if expands_copies { &[Opcode::Load, Opcode::CopyAddr] } else { &[Opcode::Load] });
    let searcher = search::Searcher {
        aliases: Aliases::new(cx.reader()),
        barriers: Barriers::new(cx.reader(), BarrierRule { binds_all_lifetimes: false, includes_access_ends: true }),
        budget: cx.budget(),
        expands_copies,
    };
    while let Some(load) = pending.pop() {
        if !cx.func().is_erased(load) {
            let plan = plan::plan(cx.func(), &searcher, load);
            cx.attempt(load, plan, |edit, plan| forward::rewrite(edit, plan, &mut pending));
        }
    }
}
