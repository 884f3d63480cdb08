//! Moves each `destroy_addr` up to the last use of its storage, and folds it into a copy there.
//!
//! ```text
//!   copy_addr %slot to [init] %result            copy_addr [take] %slot to [init] %result
//!   %n = integer_literal $Builtin.Int1, 0   =>   %n = integer_literal $Builtin.Int1, 0
//!   destroy_addr %slot
//! ```
//!
//! The storage must be unique, and all its uses known: a modify access, a stack slot or an exclusive
//! argument, taken in that order. An assignment counts as a destroy followed by an initialization.
//!
//! Swift splits every assignment first and joins the unmoved ones afterwards, and lets destroys at
//! one barrier overtake each other on every run. Here each rewrite goes straight to Swift's result,
//! so that none is undone and a second run finds nothing to do.

mod folding;
mod placement;
mod shelter;
mod storage;

use super::counters::{DESTROY_DISTANCE, DESTROYS_MOVED, TRIVIAL_DESTROYS_MOVED};
use super::{
    ACCESS_BARRIERS, BARRIERS, OptionSpec, PRESERVE_DEBUG_INFO, PassCx, PassDef, PassInfo, Rewrite, STEP_BUDGET,
};
use crate::analysis::barriers::Barriers;
use crate::analysis::budget::Budget;
use crate::ir::{Attrs, Opcode, Stage};
use crate::transform::{accesses, dead_code};
use placement::Plan;
use storage::Roots;

crate::bailouts! {
    pub enum Bail {
        /// The function has no ownership.
        NotOssa = "not-ossa",
        /// The lifetime of a noncopyable value is fixed.
        Noncopyable = "noncopyable",
        /// The dump does not reveal the type, or whether it is copyable.
        UnknownCopyability = "unknown-copyability" (missing),
        /// Other addresses may name the storage.
        StorageNotUnique = "storage-not-unique",
        /// A use of the storage is not understood.
        UnknownUse = "unknown-use",
        /// A part of the storage is destroyed or assigned by itself.
        PartialDestroy = "partial-destroy",
        /// An enum's payload is destroyed, while its tag may not be set.
        EnumPayloadDestroy = "enum-payload-destroy",
        /// A pointer to the storage is taken, and no barrier would protect its uses.
        PointerEscape = "pointer-escape-without-barriers",
        /// The destroys already follow the last use.
        AtLastUse = "at-last-use",
        /// A destroy already follows a deinit barrier.
        DeinitBarrier = "deinit-barrier",
        /// A destroy follows a call that may be a barrier, since the dump does not reveal the callee.
        UnknownCallee = "unknown-callee" (missing),
        /// The last copy is inside a read access, where nothing may be taken.
        ReadAccess = "read-access",
        /// A destroy follows an access to other storage, which it must not enter.
        UnrelatedAccess = "unrelated-access",
        /// The last copy reads the storage as another type.
        TypeCast = "type-cast",
        /// The last copy reads a part that is not a field of a struct or tuple.
        InvalidAccessPath = "invalid-access-path",
        /// The last copies do not read every nontrivial field.
        LeavesNotCovered = "leaves-not-covered",
        /// The last copies read fields of a type whose layout the dump does not reveal.
        UnknownLayout = "unknown-layout" (missing),
        /// The last copies read one field twice.
        LeafReadTwice = "leaf-read-twice",
        /// A trivial field is read after the last copy.
        LaterTrivialUse = "later-trivial-use",
        /// The function's step budget has run out.
        OverBudget = "over-budget",
    }
}

static ALL_USES: OptionSpec = OptionSpec::flag(
    "all-uses",
    false,
    "Also hoist for storage that is borrowed, switched on, cast, opened or partly assigned.",
);

static CLOSURE_CAPTURES: OptionSpec =
    OptionSpec::flag("closure-captures", false, "Also hoist for storage that a non-escaping closure captures.");

static READ_ACCESSES: OptionSpec = OptionSpec::flag(
    "read-accesses",
    false,
    "Also fold into a copy inside a static read access of the storage, as Swift 6.0 does.",
);

static OVER_CALLS: OptionSpec =
    OptionSpec::flag("over-calls", false, "Also hoist over a call that is passed a copy of the same value.");

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "destroy-hoisting",
        summary: "Moves destroys of memory up to its last use, and folds them into copies.",
        candidate: "a modify access, stack slot or argument that is destroyed or assigned",
        stages: &[Stage::Ossa],
        options: &[
            &BARRIERS,
            &ACCESS_BARRIERS,
            &PRESERVE_DEBUG_INFO,
            &STEP_BUDGET,
            &ALL_USES,
            &CLOSURE_CAPTURES,
            &READ_ACCESSES,
            &OVER_CALLS,
        ],
        counters: &[&DESTROYS_MOVED, &DESTROY_DISTANCE, &TRIVIAL_DESTROYS_MOVED],
        ..PassInfo::PLAIN
    },
    run,
};

/// What planning needs beside the function.
struct Planner<'c, 'a> {
    barriers: Barriers<'c, 'a>,
    budget: Budget,
    roots: Roots,
    preserves_debug_info: bool,
    knows_all_uses: bool,
    knows_captures: bool,
    folds_in_reads: bool,
    crosses_calls: bool,
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let Some(roots) = Roots::find(cx.func()) else { return };
    let options = cx.options();
    let planner = Planner {
        barriers: cx.barriers(),
        budget: cx.budget(),
        roots,
        preserves_debug_info: options.flag(&PRESERVE_DEBUG_INFO),
        knows_all_uses: options.flag(&ALL_USES),
        knows_captures: options.flag(&CLOSURE_CAPTURES),
        folds_in_reads: options.flag(&READ_ACCESSES),
        crosses_calls: options.flag(&OVER_CALLS),
    };
    for root in planner.roots.in_order() {
        let f = cx.func();
        // Folding inside an access may have left the storage around it with no destroy.
        let Some((candidate, storage)) = planner.storage(f, root) else { continue };
        let plan = storage.and_then(|storage| planner.plan(f, storage));
        cx.attempt(candidate, plan, rewrite);
    }
}

fn rewrite(edit: &mut Rewrite<'_, '_>, plan: Plan) {
    let moved = edit.first_moves(&plan.moved);
    if edit.is_value_trivial(plan.root).is_yes() {
        edit.count(&TRIVIAL_DESTROYS_MOVED, moved);
    } else {
        edit.count(&DESTROYS_MOVED, moved);
        edit.count(&DESTROY_DISTANCE, plan.distance as i64);
    }
    for &copy in &plan.folding.copies {
        edit.change_attrs(copy, Attrs::COPY, Attrs::TAKE);
    }
    for placed in &plan.destroys {
        let destroy = edit.before(placed.before).located_like(plan.origins[0]).destroy_addr(plan.root);
        if placed.only_reorders.is_none_or(|origin| edit.has_moved(origin)) {
            edit.mark_moved(destroy);
        }
    }
    for &inst in plan.origins.iter().chain(&plan.folding.debug_values) {
        match edit.opcode(inst) {
            Opcode::Store | Opcode::CopyAddr => edit.change_attrs(inst, Attrs::ASSIGN, Attrs::INIT),
            _ if edit.operand(inst, 0) == plan.root => edit.erase(inst),
            _ => dead_code::erase_with_operands(edit, inst),
        }
    }
    for &access in &plan.folding.read_accesses {
        if !edit.is_erased(access) {
            accesses::remove_access(edit, access);
        }
    }
}
