//! Moves releases up to the retains that they undo, and removes the pairs that meet.
//!
//! ```text
//!   strong_retain %0
//!   cond_br %1, bb1, bb2          cond_br %1, bb1, bb2
//! bb1:                      =>  bb1:
//!   strong_release %0           bb2:
//! bb2:                            strong_retain %0
//! ```
//!
//! A pair goes if nothing between the two may release, so that no object dies any earlier. A release
//! with no retain to meet crosses only instructions that cannot tell whether an object is alive.
//! It runs on functions without ownership. Unlike Swift, it does not use escape analysis.

use super::counters::RELEASES_MOVED;
use super::{PassCx, PassDef, PassInfo, Refusal, Rewrite, STEP_BUDGET};
use crate::analysis::budget::Exhausted;
use crate::analysis::decomposition::{Indivisible, may_decompose};
use crate::analysis::effects::Callees;
use crate::analysis::retains::{Above, RELEASES, RetainSearch};
use crate::bailouts;
use crate::ir::{Block, EntitySet, Flags, Function, Inst, Opcode, Point, Stage, Value, Worklist};
use crate::transform::dead_code::erase_with_operands;

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "release-hoisting",
        summary: "Moves releases earlier, and removes those that meet a retain of the same references.",
        candidate: "a release",
        stages: &[Stage::Lowered],
        options: &[&STEP_BUDGET],
        counters: &[&RELEASES_MOVED],
        ..PassInfo::PLAIN
    },
    run,
};

bailouts! {
    pub enum Bail {
        /// The type has a deinit, or stores a value that has one.
        ValueDeinit = "value-deinit",
        /// On some path, the value is not retained between its definition and the release.
        NoRetain = "no-retain",
        /// Something above the release may release, look at a count or synchronize.
        MayRelease = "may-release",
        /// The paths that avoid the release would need more retains than go, or a new block.
        SideExit = "side-exit",
        /// The function used up its analysis steps.
        OverBudget = "over-budget",
        /// The dump does not reveal a callee above the release.
        UnknownCallee = "unknown-callee" (missing),
        /// The dump does not reveal the type, or whether it has a deinit.
        UnknownLayout = "unknown-layout" (missing),
    }
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let search = RetainSearch { callees: Callees::new(cx.reader()), budget: cx.budget() };
    for release in cx.func().find_all(&RELEASES) {
        let f = cx.func();
        let plan = Planner { f, search: &search, release, root: f.rc_root(f.operand(release, 0)) }.plan();
        cx.attempt(release, plan, |edit, plan| rewrite(edit, release, plan));
    }
}

enum Plan {
    /// The release goes with `retains`. `root` is retained at the start of each of `exits`, which
    /// avoid the release, and released at the end of each of `entries`, which had no retain.
    Cancel {
        root: Value,
        retains: Vec<Inst>,
        exits: Vec<Block>,
        entries: Vec<Block>,
    },
    MoveBefore(Inst),
}

struct Planner<'p, 'c, 'a> {
    f: &'p Function<'a>,
    search: &'p RetainSearch<'c, 'a>,
    release: Inst,
    root: Value,
}

impl Planner<'_, '_, '_> {
    fn plan(&self) -> Result<Plan, Refusal<Bail>> {
        let f = self.f;
        if f.opcode(self.release) == Opcode::ReleaseValue {
            match f.value_type(f.operand(self.release, 0)).map(|ty| may_decompose(f, ty)) {
                Some(Ok(())) => {}
                Some(Err(Indivisible::ValueDeinit)) => return Err(self.refuse(Bail::ValueDeinit)),
                _ => return Err(self.refuse(Bail::UnknownLayout)),
            }
        }
        self.cancel_on_all_paths().or_else(|refusal| match self.hoist() {
            Ok(plan) => plan.ok_or(refusal),
            Err(Exhausted) => Err(self.refuse(Bail::OverBudget)),
        })
    }

    fn refuse(&self, why: Bail) -> Refusal<Bail> {
        Refusal { why, at: self.release }
    }

    /// The retain that a search up from `last` meets, or `None` if it reaches the start of the block.
    fn retain_above(&self, last: Inst) -> Result<Option<Inst>, Refusal<Bail>> {
        match self.search.up_from(self.f, last, self.root).map_err(|Exhausted| self.refuse(Bail::OverBudget))? {
            Above::Retain(retain) => Ok(Some(retain)),
            Above::Start => Ok(None),
            Above::Definition => Err(self.refuse(Bail::NoRetain)),
            Above::MayRelease(at) => Err(Refusal { why: Bail::MayRelease, at }),
            Above::UnknownCallee(at) => Err(Refusal { why: Bail::UnknownCallee, at }),
        }
    }

    /// The code between the retains and the release is entered only by a retain, and runs with one count less.
    fn cancel_on_all_paths(&self) -> Result<Plan, Refusal<Bail>> {
        let (f, root) = (self.f, self.root);
        let (mut retains, mut crossed_starts, mut crossed_ends) = (Vec::new(), EntitySet::new(), Worklist::new());
        let mut next = Some((f.block_of(self.release), f.prev(self.release)));
        while let Some((block, last)) = next {
            match last.map(|last| self.retain_above(last)).transpose()?.flatten() {
                Some(retain) => retains.push(retain),
                None if f.def_block(root) == block || !f.cfg().is_reachable(block) => {
                    return Err(self.refuse(Bail::NoRetain));
                }
                None => {
                    crossed_starts.insert(block);
                    f.predecessors(block).iter().for_each(|&from| _ = crossed_ends.push(from));
                }
            }
            next = crossed_ends.pop().map(|block| (block, Some(f.terminator(block))));
        }
        let targets = crossed_ends.seen().iter().flat_map(|block| f.successors(block).iter().copied());
        let exits: Vec<Block> = targets.filter(|&target| !crossed_starts.contains(target)).collect();
        if exits.len() > retains.len() || exits.iter().any(|&exit| f.single_predecessor(exit).is_none()) {
            return Err(self.refuse(Bail::SideExit));
        }
        if !exits.is_empty() && !f.can_be_operand(root) {
            return Err(self.refuse(Bail::UnknownLayout));
        }
        Ok(Plan::Cancel { root, retains, exits, entries: Vec::new() })
    }

    /// Moves the release up its block, and from the start of that into the predecessors if half of them retain.
    fn hoist(&self) -> Result<Option<Plan>, Exhausted> {
        let (f, root, block) = (self.f, self.root, self.f.block_of(self.release));
        let mut top = self.release;
        while let Some(above) = f.prev(top) {
            self.search.budget.spend(1)?;
            if !self.is_indifferent(above) {
                break;
            }
            top = above;
        }
        let may_leave = f.prev(top).is_none() && f.def_block(root) != block && f.can_be_operand(root);
        if may_leave && let Some(found) = self.search.in_predecessors(f, block, root)? {
            let retains: Vec<Inst> = found.iter().filter_map(|&(_, retain)| retain).collect();
            let entries: Vec<Block> = found.iter().filter(|(_, retain)| retain.is_none()).map(|edge| edge.0).collect();
            if !retains.is_empty() && entries.len() <= retains.len() {
                return Ok(Some(Plan::Cancel { root, retains, exits: Vec::new(), entries }));
            }
        }
        Ok((top != self.release).then_some(Plan::MoveBefore(top)))
    }

    /// Whether `inst` does the same after any deinit, and is not needed for the release.
    fn is_indifferent(&self, inst: Inst) -> bool {
        let f = self.f;
        let is_plain = |value| !f.is_address(value) && f.value_type(value).is_some_and(|ty| f.is_trivial(ty).is_yes());
        f.effects(inst).contains(Flags::PURE)
            && f.operands(inst).all(is_plain)
            && f.def_inst(f.operand(self.release, 0)) != Some(inst)
    }
}

fn rewrite(edit: &mut Rewrite<'_, '_>, release: Inst, plan: Plan) {
    match plan {
        Plan::MoveBefore(inst) => {
            edit.move_to(release, Point::Before(inst));
            edit.count(&RELEASES_MOVED, 1);
        }
        Plan::Cancel { root, retains, exits, entries } => {
            edit.count(&RELEASES_MOVED, (!entries.is_empty()).into());
            for exit in exits {
                edit.at(Point::Start(exit)).retain(root);
            }
            for entry in entries {
                let branch = edit.terminator(entry);
                edit.before(branch).release(root);
            }
            for old in retains.into_iter().chain([release]) {
                erase_with_operands(edit, old);
            }
        }
    }
}
