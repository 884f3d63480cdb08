//! Moves retains down and releases up, in a function without ownership, and removes the pairs that meet.
//!
//! ```text
//!   retain_value %0                       switch_enum %0, case .some: bb1, case .none: bb2
//!   switch_enum %0, case .some: bb1, …  bb1:
//! bb1:                             =>     …
//!   …                                   bb2:
//!   release_value %0
//! bb2:
//!   release_value %0
//! ```
//!
//! `early-code-motion` merges what the paths into a join have in common, narrows retains and releases
//! of enums to their payloads, and sinks retains. `release-hoisting` does that too, since most pairs
//! meet only once their retain has come down, and then moves the releases.
//!
//! No object dies any earlier for it, as far as any instruction can tell. Unlike Swift, it does not
//! use escape analysis.

mod cases;
mod enums;
mod flow;
mod hoisting;
mod joins;
mod pairs;
mod sinking;

use self::cases::KnownCases;
use super::counters::RELEASES_MOVED;
use super::{OptionSpec, PRESERVE_DEBUG_INFO, PassCx, PassDef, PassInfo, Refusal, STEP_BUDGET};
use crate::analysis::budget::Exhausted;
use crate::analysis::decomposition::{Indivisible, may_decompose};
use crate::analysis::effects::Callees;
use crate::analysis::retains::{RELEASES, RETAINS, RetainSearch};
use crate::bailouts;
use crate::ir::{Block, Function, Inst, Opcode, Stage, Value};

pub static EARLY_PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "early-code-motion",
        summary: "Merges code at joins, narrows retains and releases of enums to payloads, and sinks retains.",
        candidate: "the retains of one value, a retain or release of an enum whose case is known, \
                    what the paths into a join have in common, or a function's critical edges",
        stages: &[Stage::Lowered],
        options: &[&DUPLICATE, &PRESERVE_DEBUG_INFO, &STEP_BUDGET],
        ..PassInfo::PLAIN
    },
    run: run_early,
};

pub static RELEASE_HOISTING_PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "release-hoisting",
        summary: "Sinks retains and hoists releases, and removes the pairs that meet.",
        candidate: "a release, the releases of one value that can move, or a candidate of `early-code-motion`",
        stages: &[Stage::Lowered],
        options: &[&DUPLICATE, &PRESERVE_DEBUG_INFO, &STEP_BUDGET],
        counters: &[&RELEASES_MOVED],
        ..PassInfo::PLAIN
    },
    run: run_release_hoisting,
};

static DUPLICATE: OptionSpec =
    OptionSpec::flag("duplicate", true, "Move a retain or release even if that takes more of them, as Swift does.");

bailouts! {
    pub enum Bail {
        /// The type has a deinit, or stores a value that has one.
        ValueDeinit = "value-deinit",
        /// The retains stand at the end of their paths already.
        NothingToGain = "nothing-to-gain",
        /// On some path, the value is not retained between its definition and the release.
        NoRetain = "no-retain",
        /// Something in the way may release, look at a count or synchronize.
        MayRelease = "may-release",
        /// More retains or releases would come than go.
        Duplicates = "duplicates",
        /// A path leaves by an edge that shares its block with another.
        CriticalEdge = "critical-edge",
        /// The function used up its analysis steps.
        OverBudget = "over-budget",
        /// The dump does not reveal a callee that is in the way.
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

type Cx<'c, 'a> = PassCx<'c, 'a, Bail>;

fn run_early(cx: &mut Cx<'_, '_>) {
    if cx.func().has_ownership() {
        return;
    }
    simplify_blocks(cx);
    split_critical_edges(cx);
    sinking::sink_retains(cx);
    sinking::drop_retains_before_traps(cx);
}

fn run_release_hoisting(cx: &mut Cx<'_, '_>) {
    run_early(cx);
    if !cx.func().has_ownership() {
        pairs::cancel_pairs(cx);
        hoisting::hoist_releases(cx);
    }
}

/// Each block comes after those that lead to it, so what moves into one can move on.
fn simplify_blocks(cx: &mut Cx<'_, '_>) {
    let counts_enums = [Opcode::RetainValue, Opcode::ReleaseValue].iter().any(|&opcode| cx.func().may_contain(opcode));
    if !counts_enums && !cx.func().may_contain(Opcode::Br) {
        return;
    }
    let (search, mut cases) = (new_search(cx), KnownCases::default());
    let keeps_variables = cx.options().flag(&PRESERVE_DEBUG_INFO);
    for block in cx.func().cfg().reverse_postorder().to_vec() {
        if counts_enums {
            enums::sink_into_cases(cx, &search, &mut cases, block);
        }
        if is_join(cx.func(), block) {
            enums::sink_out_of_cases(cx, &search, &cases, block);
            joins::merge_last_effects(cx, &search, block);
            joins::merge_phi_operands(cx, &search, block, keeps_variables);
            joins::hoist_release_of_phi(cx, &search, block);
        }
        if counts_enums {
            enums::narrow_counts(cx, &mut cases, block);
        }
    }
}

/// Whether `block` has several predecessors, which are all reachable and lead nowhere else.
fn is_join(f: &Function<'_>, block: Block) -> bool {
    let only_branches = |&from: &Block| f.opcode(f.terminator(from)) == Opcode::Br && f.cfg().is_reachable(from);
    f.predecessors(block).len() > 1 && f.predecessors(block).iter().all(only_branches)
}

/// Gives a retain or release a place to stop on every edge. Swift allows critical edges only from a `cond_br`.
fn split_critical_edges(cx: &mut Cx<'_, '_>) {
    let f = cx.func();
    if !f.may_contain(Opcode::CondBr) || !RETAINS.iter().chain(&RELEASES).any(|&opcode| f.may_contain(opcode)) {
        return;
    }
    let forks = f.blocks().filter(|&block| f.opcode(f.terminator(block)) == Opcode::CondBr);
    let is_critical = |&(block, edge): &(Block, usize)| f.single_predecessor(f.successors(block)[edge]).is_none();
    let edges: Vec<_> = forks.flat_map(|block| [(block, 0), (block, 1)]).filter(is_critical).collect();
    if let Some(&(first, _)) = edges.first()
        && let Some(mut edit) = cx.subpass(f.terminator(first))
    {
        edit.split_edges(&edges);
    }
}

/// Each stage has a budget of its own, so that one which runs out does not starve the next.
fn new_search<'c, 'a>(cx: &Cx<'c, 'a>) -> RetainSearch<'c, 'a> {
    RetainSearch { callees: Callees::new(cx.reader()), budget: cx.budget() }
}

/// Whether `added` retains or releases may take the place of `removed`.
fn check_growth(cx: &Cx<'_, '_>, added: usize, removed: usize) -> Result<(), Bail> {
    (added <= removed || cx.options().flag(&DUPLICATE)).ok_or(Bail::Duplicates)
}

/// The deinit rule, for the type of `value`.
fn check_deinit(f: &Function<'_>, value: Value) -> Result<(), Bail> {
    may_decompose(f, f.value_type(value).ok_or(Bail::UnknownLayout)?)
        .map_err(|why| if why == Indivisible::ValueDeinit { Bail::ValueDeinit } else { Bail::UnknownLayout })
}

/// Whether `release` may run at another time than it does.
fn check_movable(f: &Function<'_>, release: Inst) -> Result<(), Bail> {
    if f.opcode(release) == Opcode::ReleaseValue { check_deinit(f, f.operand(release, 0)) } else { Ok(()) }
}

impl Bail {
    fn at(self, at: Inst) -> Refusal<Self> {
        Refusal { why: self, at }
    }
}
