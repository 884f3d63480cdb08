//! Removes the copies of values that their uses do not need, and ends lifetimes early.
//!
//! ```text
//! bb0(%x : @owned, %g : @guaranteed):
//!   %c = copy_value %x                     apply %read(%g)
//!   %d = copy_value %g                     store %x to [init] %p
//!   apply %read(%d)                  =>
//!   destroy_value %d
//!   store %c to [init] %p
//!   destroy_value %x
//! ```
//!
//! The steps are Swift's, in its order. Borrow scopes shrink, and lexical ones fold into the calls
//! that end them. Redundant moves go, and destroys of owned arguments rise to their barriers. Copies
//! of guaranteed values sink to the uses that consume them. Every owned lifetime is then made
//! canonical, and what that leaves dead is deleted. Each step on each value is one candidate.
//!
//! Unlike Swift, it stops when a function has used up a budget of analysis steps.

mod borrowed_slots;
mod covered;
mod dead_slots;
mod dead_values;
mod folding;
mod forwards;
mod guaranteed;
mod hoisting;
mod moves;
mod walk;
mod worklist;

use self::worklist::Definitions;
use super::counters::{DESTROY_DISTANCE, DESTROYS_MOVED};
use super::{
    ACCESS_BARRIERS, BARRIERS, OptionSpec, PRESERVE_DEBUG_INFO, PassCx, PassDef, PassInfo, Refusal, Rewrite,
    STEP_BUDGET,
};
use crate::analysis::borrows::EscapeKind;

use crate::analysis::lexical::is_lexical;
use crate::analysis::movement::Movement;
use crate::ir::{Attrs, EntityMap, EntitySet, Function, Inst, Opcode, Ownership, Stage, Value};
use crate::transform::owned_lifetime::{self, Obstacle, Settings};

crate::bailouts! {
    pub enum Bail {
        /// The lifetime or scope is already as short as it can be, with no copy to spare.
        NothingToGain = "nothing-to-gain",
        /// The value is noncopyable, so its lifetime is fixed.
        Noncopyable = "noncopyable",
        /// The value is not owned.
        NotOwned = "not-owned",
        /// A pointer to the value, or its bits, get out of sight.
        PointerEscape = "pointer-escape",
        /// The value is forwarded as an unowned one.
        ForwardingUnowned = "forwarding-unowned",
        /// A borrow of the value goes on in a phi, or has no visible end.
        BorrowNotContained = "borrow-not-contained",
        /// An address inside the value gets out of sight.
        InteriorPointerEscape = "interior-pointer-escape",
        /// A lexical borrow does not end with a call that could take over the borrowed value.
        NotFoldable = "not-foldable",
        /// A move starts a lexical lifetime or a variable, or parts an escaping lifetime from another.
        MoveNeeded = "move-needed",
        /// Deleting a dead value would end a lifetime above a deinit barrier, or inside an access.
        DeinitBarrier = "deinit-barrier",
        /// With `hoist-covered`: the value is still needed after this copy of it.
        UsedAfterCopy = "used-after-copy",
        /// With `hoist-covered`: nothing is known to hold the copy across a barrier, or to the end of an access.
        NotCovered = "not-covered",
        /// With `dead-slots`: which stored value a destroy releases depends on the path, or it releases only a part.
        SlotPathsJoin = "slot-paths-join",
        /// With `borrow-slots`: the slot that holds the copy is written, taken from or used in an unknown way.
        SlotNotReadOnly = "slot-not-read-only",
        /// With `borrow-slots`: the copied value does not outlive the copy in the slot.
        SourceEndsFirst = "source-ends-first",
        /// The function has used up its analysis steps.
        OverBudget = "over-budget",
        /// The dump does not reveal whether the value is copyable, or how to spell its type.
        UnknownType = "unknown-type" (missing),
    }
}

static REWRITE_BORROWS: OptionSpec = OptionSpec::flag(
    "rewrite-borrows",
    false,
    "Also take copies out of begin_borrow scopes, as Swift's -canonical-ossa-rewrite-borrows does.",
);

static HOIST_LEXICAL: OptionSpec = OptionSpec::flag(
    "hoist-lexical",
    true,
    "Hoist the destroys of owned arguments and folded borrows before their copies are looked at, as Swift 6.0 does.",
);

static BITWISE_ESCAPES: OptionSpec = OptionSpec::flag(
    "bitwise-escapes",
    true,
    "Leave a value alone if its bits are cast to a trivial type, as releases after Swift 6.3 do.",
);

static HOIST_BOXES: OptionSpec = OptionSpec::flag(
    "hoist-boxes",
    false,
    "Shorten the lifetime of a box whose contents' addresses do not escape. Swift takes any project_box to be an escape.",
);

static HOIST_COVERED: OptionSpec = OptionSpec::flag(
    "hoist-covered",
    false,
    "Fold a destroy into the last copy of its value, if that copy keeps the same objects alive meanwhile.",
);

static DEAD_SLOTS: OptionSpec =
    OptionSpec::flag("dead-slots", false, "Remove a stack slot that values are stored to and never read from.");

static BORROW_SLOTS: OptionSpec =
    OptionSpec::flag("borrow-slots", false, "Use store_borrow for a copy that is stored to a slot which is only read.");

static KEEP_LIFETIMES: OptionSpec = OptionSpec::flag(
    "keep-lifetimes",
    false,
    "Shorten an owned lifetime only where that saves a copy, as Swift does in unoptimized functions.",
);

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "copy-propagation",
        summary: "Removes copies of values that their uses do not need, and ends lifetimes early.",
        candidate: "one step on an owned lifetime, a borrow scope, a move or a dead value",
        stages: &[Stage::Ossa, Stage::Opaque],
        options: &[
            &STEP_BUDGET,
            &BARRIERS,
            &ACCESS_BARRIERS,
            &PRESERVE_DEBUG_INFO,
            &KEEP_LIFETIMES,
            &BITWISE_ESCAPES,
            &HOIST_LEXICAL,
            &REWRITE_BORROWS,
            &HOIST_BOXES,
            &HOIST_COVERED,
            &DEAD_SLOTS,
            &BORROW_SLOTS,
        ],
        counters: &[&DESTROYS_MOVED, &DESTROY_DISTANCE],
        ..PassInfo::PLAIN
    },
    run,
};

type Planned<P> = Result<P, Refusal<Bail>>;

fn refuse<P>(why: Bail, at: Inst) -> Planned<P> {
    Err(Refusal { why, at })
}

/// `obstacle` as a bailout of the candidate `at`.
fn refusal(obstacle: impl Into<Obstacle>, at: Inst) -> Refusal<Bail> {
    let (why, at) = match obstacle.into() {
        Obstacle::NotOwned => (Bail::NotOwned, at),
        Obstacle::Noncopyable => (Bail::Noncopyable, at),
        Obstacle::UnknownCopyability | Obstacle::UnspellableType => (Bail::UnknownType, at),
        Obstacle::Escape(EscapeKind::Pointer | EscapeKind::Bitwise, at) => (Bail::PointerEscape, at),
        Obstacle::Escape(EscapeKind::Unowned, at) => (Bail::ForwardingUnowned, at),
        Obstacle::Escape(EscapeKind::Interior, at) => (Bail::InteriorPointerEscape, at),
        Obstacle::Escape(EscapeKind::Scope, at) => (Bail::BorrowNotContained, at),
        Obstacle::OverBudget => (Bail::OverBudget, at),
        Obstacle::NothingToGain => (Bail::NothingToGain, at),
    };
    Refusal { why, at }
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let f = cx.func();
    // Until the diagnostic passes have run, copies and destroys do not mean what they say.
    if !f.has_ownership() || !f.form().is_canonical {
        return;
    }
    let mut found = f.find_all(&[Opcode::CopyValue, Opcode::DestroyValue, Opcode::BeginBorrow, Opcode::MoveValue]);
    found.retain(|&inst| f.block_of(inst) == f.entry() || f.cfg().is_reachable(f.block_of(inst)));
    if found.is_empty() {
        return;
    }
    let settings = Settings {
        barriers: cx.barriers(),
        budget: cx.budget(),
        has_dead_ends: f.has_dead_ends(),
        keeps_debug_values: cx.options().flag(&PRESERVE_DEBUG_INFO),
        keeps_lifetimes: cx.options().flag(&KEEP_LIFETIMES),
        follows_boxes: cx.options().flag(&HOIST_BOXES),
        respects_bitwise_escapes: cx.options().flag(&BITWISE_ESCAPES),
    };
    let mut definitions = Definitions::new(cx.options().flag(&REWRITE_BORROWS));
    for &inst in &found {
        match f.opcode(inst) {
            // The first copy of a chain stands for the rest.
            Opcode::CopyValue | Opcode::DestroyValue
                if f.defined_by(f.operand(inst, 0), Opcode::CopyValue).is_some() => {}
            Opcode::CopyValue => definitions.add(f, f.result(inst)),
            Opcode::DestroyValue => definitions.add(f, f.operand(inst, 0)),
            _ => {}
        }
    }

    Propagation { cx, settings, definitions, maybe_dead: Vec::new() }.run(&found);
}

/// The pass at work on one function.
struct Propagation<'p, 'c, 'a> {
    cx: &'p mut PassCx<'c, 'a, Bail>,
    settings: Settings<'c, 'a>,
    definitions: Definitions,
    /// Values that have lost a use.
    maybe_dead: Vec<Value>,
}

impl<'a> Propagation<'_, '_, 'a> {
    fn func(&self) -> &Function<'a> {
        self.cx.func()
    }

    fn spend(&self, steps: usize, at: Inst) -> Planned<()> {
        self.settings.budget.spend(steps).map_err(|exhausted| refusal(exhausted, at))
    }

    /// Pays for one visit to each use of `value`.
    fn spend_on_uses(&self, value: Value, at: Inst) -> Planned<()> {
        self.func().uses(value).try_for_each(|_| self.spend(1, at))
    }

    fn is_on(&self, option: &OptionSpec) -> bool {
        self.cx.options().flag(option)
    }

    fn run(mut self, found: &[Inst]) {
        if self.is_on(&DEAD_SLOTS) {
            self.remove_dead_slots();
        }
        // Once while scopes still have their full extent, and again for the copies that sink to their stores.
        let mut stores = self.is_on(&BORROW_SLOTS).then(EntitySet::new);
        stores.iter_mut().for_each(|tried| self.lend_to_slots(tried));
        self.shorten_borrows(found);
        for &inst in found {
            if self.func().opcode(inst) == Opcode::MoveValue {
                self.remove_move(inst);
            }
        }
        for index in 0..self.func().arguments(self.func().entry()).len() {
            let (f, argument) = (self.func(), self.func().arguments(self.func().entry())[index]);
            if self.is_on(&HOIST_LEXICAL)
                && f.ownership(argument) == Ownership::Owned
                && !is_lexical(f, argument).is_no()
            {
                self.hoist_destroys(argument);
            }
        }
        self.delete_dead_values();
        self.rewrite_guaranteed_values();
        while let Some(root) = self.definitions.next_owned(self.cx.func()) {
            if self.canonicalize(root) {
                if self.is_on(&HOIST_COVERED) {
                    self.fold_covered_destroys(root);
                }
                self.maybe_dead.push(root);
            }
        }
        self.delete_dead_values();
        stores.iter_mut().for_each(|tried| self.lend_to_slots(tried));
    }

    fn shorten_borrows(&mut self, found: &[Inst]) {
        let f = self.func();
        let borrows: Vec<Inst> = found.iter().copied().filter(|&inst| f.opcode(inst) == Opcode::BeginBorrow).collect();
        // A value that is borrowed many times is rewritten once, after the last, unless one may fold.
        let mut last_borrows = EntityMap::new();
        for &borrow in &borrows {
            last_borrows.insert(f.operand(borrow, 0), borrow);
        }
        for borrow in borrows {
            if self.func().is_erased(borrow) {
                continue;
            }
            self.shrink_scope(borrow);
            let is_last = last_borrows.get(self.func().operand(borrow, 0)).is_none_or(|&last| last == borrow);
            if is_last || self.func().has_attr(borrow, Attrs::LEXICAL) {
                self.shorten_borrowed(borrow);
            }
        }
    }

    /// Shortens the lifetime that `borrow` borrows, and folds and shrinks its scope, until none of that can be done.
    fn shorten_borrowed(&mut self, borrow: Inst) {
        loop {
            let borrowed = self.func().operand(borrow, 0);
            if self.func().ownership(borrowed) != Ownership::Owned {
                return;
            }
            self.canonicalize(borrowed);
            let is_lexical = self.func().has_attr(borrow, Attrs::LEXICAL);
            let Some(moved) = is_lexical.then(|| self.fold(borrow)).flatten() else { return };
            if self.is_on(&HOIST_LEXICAL) {
                self.hoist_destroys(self.func().result(moved));
            }
            self.remove_move(moved);
            if !self.shrink_scope(borrow) {
                return;
            }
        }
    }

    fn rewrite_guaranteed_values(&mut self) {
        self.destructure_copied_extracts();
        loop {
            while let Some(forward) = self.definitions.next_forward(self.cx.func()) {
                self.sink_forward(forward);
            }
            let Some(root) = self.definitions.next_guaranteed(self.cx.func()) else { return };
            self.rewrite_guaranteed(root);
            self.delete_dead_values();
        }
    }

    /// Returns whether the lifetime of `root` is canonical afterwards.
    fn canonicalize(&mut self, root: Value) -> bool {
        let at = self.func().first_inst_of(root);
        let plan = owned_lifetime::plan(self.func(), root, &self.settings).map_err(|obstacle| refusal(obstacle, at));
        let is_canonical = plan.as_ref().is_err_and(|refusal| refusal.why == Bail::NothingToGain);
        let is_applied = self.attempt_move(at, plan, |edit, plan| {
            plan.apply(edit);
            plan.movement
        });
        is_canonical || is_applied
    }

    /// Attempts a rewrite that returns how it moved destroys, and counts that. Returns whether it ran.
    fn attempt_move<P>(
        &mut self,
        candidate: Inst,
        plan: Planned<P>,
        rewrite: impl FnOnce(&mut Rewrite<'_, 'a>, P) -> Movement,
    ) -> bool {
        let first_new = self.func().inst_capacity();
        let Some(movement) = self.attempt(candidate, plan, rewrite) else { return false };
        let first_moves = self.func().first_moves(&movement.destroys);
        self.cx.count(&DESTROYS_MOVED, first_moves);
        self.cx.count(&DESTROY_DISTANCE, movement.distance as i64);
        if !movement.destroys.is_empty() {
            self.func().mark_moved_since(first_new);
        }
        true
    }

    /// [`PassCx::attempt`], with what the rewrite returns if it ran.
    fn attempt<P, R>(
        &mut self,
        candidate: Inst,
        plan: Planned<P>,
        rewrite: impl FnOnce(&mut Rewrite<'_, 'a>, P) -> R,
    ) -> Option<R> {
        let mut result = None;
        self.cx.attempt(candidate, plan, |edit, plan| result = Some(rewrite(edit, plan)));
        result
    }
}
