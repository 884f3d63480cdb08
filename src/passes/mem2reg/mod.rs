//! Promotes stack slots that are only loaded and stored to SSA values.
//!
//! ```sil
//!   %slot = alloc_stack [lexical] $C
//!   cond_br %flag, bb1, bb2                 cond_br %flag, bb1, bb2
//! bb1:                                    bb1:
//!   store %a to [init] %slot                %0 = move_value [lexical] %a
//!   br bb3                                  br bb3(%0)
//! bb2:                                    bb2:
//!   store %b to [init] %slot                %1 = move_value [lexical] %b
//!   br bb3                                  br bb3(%1)
//! bb3:                                    bb3(%phi : @owned $C):
//!   %value = load [copy] %slot              %value = copy_value %phi
//!   destroy_addr %slot                      destroy_value %phi
//!   dealloc_stack %slot
//! ```
//!
//! A slot is written whole, and may be read whole or through projections. The lifetimes of its
//! values are then made canonical. Unlike Swift's, the pass looks through static accesses, makes only
//! phis that are used, and leaves values unended on paths that trap, as the slot was.

mod plan;
mod promote;

use super::counters::{DESTROY_DISTANCE, DESTROYS_MOVED};
use super::{
    ACCESS_BARRIERS, BARRIERS, OptionSpec, PRESERVE_DEBUG_INFO, PassCx, PassDef, PassInfo, Rewrite, STEP_BUDGET,
};
use crate::ir::{EntitySet, Opcode, Stage, Value};
use crate::transform::owned_lifetime::{self, Settings};

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "mem2reg",
        summary: "Promotes stack slots that are only loaded and stored to SSA values.",
        candidate: "an `alloc_stack`",
        stages: &[Stage::Ossa, Stage::Lowered],
        options: &[&STATIC_ACCESSES, &STEP_BUDGET, &BARRIERS, &ACCESS_BARRIERS, &PRESERVE_DEBUG_INFO],
        counters: &[&DESTROYS_MOVED, &DESTROY_DISTANCE],
        ..PassInfo::PLAIN
    },
    run,
};

static STATIC_ACCESSES: OptionSpec = OptionSpec::flag(
    "static-accesses",
    true,
    "Also promote slots that are used through statically checked accesses, which Swift does not.",
);

crate::bailouts! {
    pub enum Bail {
        /// The slot has a use other than a load, a store, a destroy or a projection.
        AddressEscapes = "address-escapes",
        /// A part of the slot is written, taken, borrowed or destroyed.
        PartialAccess = "partial-access",
        /// The type is not loadable.
        AddressOnly = "address-only",
        /// Only a flag tells at run time whether the slot holds a value that must be destroyed.
        DynamicLifetime = "dynamic-lifetime",
        /// A borrow of the slot goes on in a phi.
        Reborrowed = "reborrowed",
        /// The function has used up its steps.
        OverBudget = "over-budget",
        /// The dump does not reveal whether the type is loadable or trivial.
        UnknownLayout = "unknown-layout" (missing),
    }
}

/// A value with more uses may have copies in as many slots, so its lifetime is rewritten once, after all.
const MANY_USES: usize = 64;

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let allocs = cx.func().find_all(&[Opcode::AllocStack]);
    if allocs.is_empty() {
        return;
    }
    let (budget, mut settings) = (cx.budget(), None);
    let allows_accesses = cx.options().flag(&STATIC_ACCESSES);
    let mut postponed = EntitySet::new();
    // Later slots tend to be nested in earlier ones, and to be filled from them.
    for alloc in allocs.into_iter().rev() {
        let plan = plan::plan(cx.func(), alloc, allows_accesses, &budget);
        if plan.as_ref().is_ok_and(|plan| plan.is_owned) && settings.is_none() {
            settings = Some(lifetime_settings(cx));
        }
        cx.attempt(alloc, plan, |edit, plan| {
            let held = promote::promote(edit, &plan);
            if let Some(settings) = &settings {
                let roots: EntitySet<_> = held.iter().map(|&value| owned_lifetime::copied_root(edit, value)).collect();
                for root in roots.iter() {
                    if edit.uses(root).nth(MANY_USES).is_some() {
                        postponed.insert(root);
                    } else {
                        canonicalize(edit, root, settings);
                    }
                }
            }
        });
    }
    if let (Some(mut edit), Some(settings)) = (cx.joint_rewrite(), &settings) {
        for value in postponed.iter() {
            // A load of a slot that was promoted later has given way to that slot's value.
            if edit.is_used(value) {
                let root = owned_lifetime::copied_root(&edit, value);
                canonicalize(&mut edit, root, settings);
            }
        }
    }
}

fn lifetime_settings<'c, 'a>(cx: &PassCx<'c, 'a, Bail>) -> Settings<'c, 'a> {
    Settings {
        barriers: cx.barriers(),
        budget: cx.budget(),
        has_dead_ends: cx.func().has_dead_ends(),
        keeps_debug_values: cx.options().flag(&PRESERVE_DEBUG_INFO),
        keeps_lifetimes: false,
        follows_boxes: false,
        // A load through a cast becomes a bitwise cast, which needs its operand alive.
        respects_bitwise_escapes: true,
    }
}

/// Removes the copies of `root` that slots no longer need.
fn canonicalize<'a>(edit: &mut Rewrite<'_, 'a>, root: Value, settings: &Settings<'_, 'a>) {
    let Ok(plan) = owned_lifetime::plan(edit, root, settings) else { return };
    let first_new = edit.inst_capacity();
    plan.apply(edit);
    let moved = edit.first_moves(&plan.movement.destroys);
    edit.count(&DESTROYS_MOVED, moved);
    edit.count(&DESTROY_DISTANCE, plan.movement.distance as i64);
    if !plan.movement.destroys.is_empty() {
        edit.mark_moved_since(first_new);
    }
}
