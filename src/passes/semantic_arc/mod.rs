//! Peepholes that remove copies, borrows and moves which change nothing about who owns a value.
//!
//! ```text
//! bb0(%0 : @guaranteed $Optional<C>):     bb0(%0 : @guaranteed $Optional<C>):
//!   %1 = copy_value %0
//!   %2 = unchecked_enum_data %1      =>     %2 = unchecked_enum_data %0
//!   apply %f(%2)                            apply %f(%2)
//!   destroy_value %2
//! ```
//!
//! Each peephole is an option, and its preconditions are in its own file. The candidates are tried
//! in layout order, and those that were refused are tried again while anything changes. Only the
//! last refusal of each is counted.
//!
//! Swift has the conversion of `load [copy]` in another pass since 6.2. Here it stays a peephole,
//! with the later, alias-based algorithm.

mod borrowing;
mod joining;
mod lending;
mod lifetimes;
mod listings;
mod loads;
mod markers;
mod peepholes;
mod range;
mod scopes;

use smallvec::SmallVec;

use self::borrowing::Borrowing;
use self::lifetimes::Lifetimes;
use self::peepholes::{Peepholes, candidate_opcodes};
use crate::analysis::alias::Aliases;
use crate::analysis::barriers::Barriers;
use crate::analysis::budget::Budget;
use crate::bailouts;
use crate::ir::{Attrs, Editor, EntityMap, EntitySet, Flags, Function, Inst, Opcode, Ownership, Stage, Value};
use crate::passes::{PRESERVE_DEBUG_INFO, PassCx, PassDef, PassInfo, Refusal};
use crate::syntax::Reader;
use crate::transform::dead_code;

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "semantic-arc",
        summary: "Removes copies that a borrow or the original can stand in for, and borrows and moves that add nothing.",
        candidate: "a `copy_value`, `load [copy]`, `begin_borrow`, `move_value` or `unchecked_ownership_conversion`",
        stages: &[Stage::Ossa],
        options: peepholes::OPTIONS,
        ..PassInfo::PLAIN
    },
    run,
};

bailouts! {
    pub enum Bail {
        /// A use takes ownership of the copy.
        Consumed = "consumed",
        /// The copy is stored in a stack slot that is also changed, taken from, or captured.
        SlotNotReadOnly = "slot-not-read-only",
        /// The copy meets an owned value that is not a copy, in a phi, struct or tuple.
        MeetsOwnedValue = "meets-owned-value",
        /// The copy meets others in a way that only `borrow-aggregates` follows, or that would need a reborrow.
        ComplexJoin = "complex-join",
        /// The copy is forwarded into a value whose deinit would no longer run.
        ValueDeinit = "value-deinit",
        /// The copy is forwarded into a cast that may bridge or wrap it.
        BridgingCast = "bridging-cast",
        /// The copy is still needed after the borrow scope or lifetime of its source has ended.
        OutlivesSource = "outlives-source",
        /// The source is unowned, or has no ownership, so nothing is known to keep it alive.
        UnscopedSource = "unscoped-source",
        /// The copy of an owned value, or that value, is forwarded; `borrow-owned` handles it.
        ForwardedOwned = "forwarded-owned",
        /// The memory may be written while the loaded value is in use.
        MayWrite = "may-write",
        /// A pointer to the value escapes, so its uses cannot all be seen.
        PointerEscape = "pointer-escape",
        /// A lifetime would end above a deinit barrier.
        DeinitBarrier = "deinit-barrier",
        /// A deinit could run inside an access scope that it was outside of.
        AccessScope = "access-scope",
        /// The borrow or move marks a variable's scope, and its operand does not.
        Lexical = "lexical",
        /// A use of the borrow needs a guaranteed value.
        NeedsBorrow = "needs-borrow",
        /// The borrow goes on in a phi.
        Reborrowed = "reborrowed",
        /// The move or conversion gives its result an ownership that its uses need.
        ChangesOwnership = "changes-ownership",
        /// The peepholes that could remove the copy are switched off.
        PeepholeOff = "peephole-off",
        /// The function has used up its analysis steps.
        OverBudget = "over-budget",
        /// The dump does not reveal whether a type is trivial, eager-move, a class, or has a deinit.
        UnknownType = "unknown-type" (missing),
        /// The dump does not reveal what a callee does.
        UnknownCallee = "unknown-callee" (missing),
    }
}

/// One rewrite seldom enables another that comes before it, so few rounds reach the fixed point.
const MAX_ROUNDS: usize = 8;

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let opcodes = if cx.func().has_ownership() { candidate_opcodes(cx.func(), cx.options()) } else { &[] };
    let mut candidates = cx.func().find_all(opcodes);
    candidates.retain(|&inst| cx.func().opcode(inst) != Opcode::Load || cx.func().has_attr(inst, Attrs::COPY));
    if candidates.is_empty() {
        return;
    }
    let on = Peepholes::from(cx.options());
    let mut planner = Planner {
        on,
        keeps_debug_values: cx.options().flag(&PRESERVE_DEBUG_INFO),
        reader: cx.reader(),
        aliases: Aliases::new(cx.reader()).trusting_let_fields(on.constant_storage),
        barriers: cx.barriers(),
        budget: cx.budget(),
        lifetimes: Lifetimes::default(),
    };
    let (mut refusals, mut limited) = (EntityMap::new(), EntitySet::new());
    for _ in 0..MAX_ROUNDS {
        let revision = cx.func().revision();
        // A borrow that looks redundant may be the scope that lets a copy inside it go.
        candidates.sort_by_key(|&inst| cx.func().opcode(inst) == Opcode::BeginBorrow);
        for inst in candidates {
            let f = cx.func();
            let is_settled =
                |&(refusal, since): &(Refusal<Bail>, u32)| since == f.revision() || refusal.why == Bail::OverBudget;
            if !on.is_candidate(f, inst) || limited.contains(inst) || refusals.get(inst).is_some_and(is_settled) {
                continue;
            }
            match planner.plan(f, inst) {
                // An earlier reason says more than that the steps have run out since.
                Err(refusal) if refusal.why == Bail::OverBudget && refusals.contains_key(inst) => {}
                Err(refusal) => drop(refusals.insert(inst, (refusal, f.revision()))),
                Ok(plan) => {
                    refusals.remove(inst);
                    match cx.subpass(inst) {
                        Some(mut edit) => planner.rewrite(&mut edit, inst, plan),
                        None => drop(limited.insert(inst)),
                    }
                }
            }
        }
        if cx.func().revision() == revision || refusals.is_empty() && !on.makes_borrows() {
            break;
        }
        candidates = cx.func().find_all(opcodes);
    }
    for (inst, &(refusal, _)) in refusals.iter() {
        if on.is_candidate(cx.func(), inst) {
            cx.bail(refusal.why, refusal.at);
        }
    }
}

/// What planning keeps from one candidate to the next.
struct Planner<'c, 'a> {
    on: Peepholes,
    keeps_debug_values: bool,
    reader: &'c Reader<'a>,
    aliases: Aliases<'c, 'a>,
    barriers: Barriers<'c, 'a>,
    budget: Budget,
    lifetimes: Lifetimes,
}

type Planned<T> = Result<T, Refusal<Bail>>;

fn refuse<T>(why: Bail, at: Inst) -> Planned<T> {
    Err(Refusal { why, at })
}

enum Plan {
    /// The operand stands in for the result, whose lifetime ended at these instructions.
    Dissolve(SmallVec<Inst, 4>),
    /// The operand's lifetime no longer ends at this instruction, but where the result's did.
    Merge(Inst),
    Borrow(Box<Borrowing>),
}

impl<'a> Planner<'_, 'a> {
    fn plan(&self, f: &Function<'a>, inst: Inst) -> Planned<Plan> {
        match f.opcode(inst) {
            Opcode::CopyValue => self.plan_copy(f, inst),
            Opcode::Load => self.plan_borrowing(f, inst),
            Opcode::BeginBorrow => self.plan_borrow_removal(f, inst),
            Opcode::MoveValue => self.plan_move_removal(f, inst),
            _ => self.plan_conversion_removal(f, inst),
        }
    }

    fn plan_copy(&self, f: &Function<'a>, copy: Inst) -> Planned<Plan> {
        let mut blocked = None;
        if self.on.redundant_copies && dead_code::is_dead(f, copy) {
            match self.plan_dead_copy(f, copy) {
                Err(refusal) => blocked = Some(refusal),
                plan => return plan,
            }
        }
        if self.on.lifetime_joining && f.ownership(f.operand(copy, 0)) == Ownership::Owned {
            match self.plan_join(f, copy) {
                Ok(Some(destroy)) => return Ok(Plan::Merge(destroy)),
                Ok(None) => {}
                Err(refusal) => blocked = blocked.or(Some(refusal)),
            }
        }
        let plan =
            if self.on.redundant_copies { self.plan_borrowing(f, copy) } else { refuse(Bail::PeepholeOff, copy) };
        plan.map_err(|refusal| blocked.unwrap_or(refusal))
    }

    fn spend(&self, steps: usize, at: Inst) -> Planned<()> {
        self.budget.spend(steps).or(refuse(Bail::OverBudget, at))
    }

    fn rewrite(&mut self, edit: &mut Editor<'_, 'a>, inst: Inst, plan: Plan) {
        let source = edit.operand(inst, 0);
        match plan {
            Plan::Dissolve(ends) => {
                let listings = listings::naming(edit, [edit.result(inst)]);
                ends.into_iter().for_each(|end| edit.erase(end));
                edit.replace(inst, source);
                listings::update(edit, listings);
            }
            Plan::Merge(end) => {
                self.lifetimes.merge(edit, source, end, edit.result(inst));
                if end != inst {
                    edit.erase(end);
                }
                edit.replace(inst, source);
            }
            Plan::Borrow(borrowing) => borrowing.apply(edit, &mut self.lifetimes, self.reader.module()),
        }
        self.erase_unused_projections(edit, source);
    }

    /// Erases the chain of pure instructions that `value` ends, if nothing needs it any more.
    fn erase_unused_projections(&self, edit: &mut Editor<'_, 'a>, value: Value) {
        let mut pending: SmallVec<Value, 4> = SmallVec::from([value]);
        while let Some(value) = pending.pop() {
            let is_needed = |user| self.keeps_debug_values || edit.opcode(user) != Opcode::DebugValue;
            let is_unused = |&def: &Inst| {
                !edit.is_erased(def)
                    && edit.opcode(def).has(Flags::PURE)
                    && !edit.results(def).flat_map(|result| edit.users(result)).any(is_needed)
                    && !edit.operand_uses(def).any(|operand| edit.operand_ownership(operand).is_consume())
            };
            if let Some(def) = edit.def_inst(value).filter(is_unused) {
                pending.extend(edit.operands(def));
                dead_code::erase_with_users(edit, def);
            }
        }
    }
}
