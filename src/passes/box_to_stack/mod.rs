//! Moves a box that does not escape to the stack.
//!
//! ```text
//! %box = alloc_box ${ var T }           %slot = alloc_stack $T
//! %field = project_box %box, 0
//! store %value to [init] %field    =>   store %value to [init] %slot
//! apply %callee(%box)                   apply %clone(%slot)
//! destroy_value %box                    destroy_addr %slot
//!                                       dealloc_stack %slot
//! ```
//!
//! The box is followed through copies, borrows, moves, closures and callees. A callee that receives
//! it is cloned to take the address `@inout_aliasable`. The value is destroyed where the last
//! reference was released, except in a dead end outside any loop, where that release may not have
//! been the last.
//!
//! Unlike Swift, it keys clones by callee and set of parameters, finds every final release before
//! it rewrites anything, follows a closure that is partially applied again, and keeps a box that a
//! coroutine consumes until the coroutine ends.
//!
//! Two options go beyond Swift:
//!
//! - `multi-field`: the fields become a tuple. Each is reached only through its own projection, and
//!   a tuple is destroyed as a box is: every element, in order.
//! - `mark-dependence`: a value that depends on the box comes to depend on the slot. The mark retains
//!   nothing and only forbids ending the base's lifetime earlier, which promotion never does. A
//!   closure that is marked as dependent is followed through the mark.

mod escape;
mod lifetime;
mod rewrite;
mod uses;

use self::escape::Callees;
use self::rewrite::Promotion;
use self::uses::{Holder, Uses};
use super::counters::{BOXES_PROMOTED, CLONES_MADE, Counter, ORIGINALS_ERASED};
use super::{OptionSpec, PassCx, PassDef, PassInfo, Refusal, STEP_BUDGET};
use crate::analysis::budget::Budget;
use crate::ir::{Inst, Opcode, Stage};
use crate::types::{Shape, Ty, Types};

// Of several reasons in a box's callees, the one that stands first here is reported.
crate::bailouts! {
    #[derive(PartialOrd, Ord)]
    pub enum Bail {
        /// The box is stored, returned or used in another way that may let it outlive the function.
        UnknownBoxUse = "unknown-box-use",
        /// A closure that captures the box may outlive the function.
        ClosureEscapes = "closure-escapes",
        /// The box, or a closure that captures it, is passed to an indirect call.
        UnknownCallee = "unknown-callee",
        /// A serialized function passes it to one that is not.
        SerializationMismatch = "serialization-mismatch",
        /// It is passed in a call of an `[Onone]` function.
        CalleeUnoptimized = "callee-unoptimized",
        /// It is passed in a call of a function that will be inlined anyway.
        CalleeAlwaysInlined = "callee-always-inlined",
        /// A callee deallocates the box.
        DeallocBoxInCallee = "dealloc-box-in-callee",
        /// A `mark_uninitialized` is not the only one, or is not directly on the `alloc_box`.
        IndirectMarkUninitialized = "indirect-mark-uninitialized",
        /// The box does not have exactly one field.
        MultiFieldBox = "multi-field-box",
        /// On some path the last use of the box does not release it.
        NotReleased = "not-released",
        /// The function's boxes have used up `step-budget`.
        OverBudget = "over-budget",
        /// It is passed to a function whose body the dump lacks, or has in a form that is not valid SIL.
        CalleeWithoutBody = "callee-without-body" (missing),
        /// The type of the field cannot be worked out from that of the box.
        UnknownLayout = "unknown-layout" (missing),
        /// Nothing but a `mark_dependence` stands in the way.
        MarkDependence = "mark-dependence",
    }
}

static MULTI_FIELD: OptionSpec =
    OptionSpec::flag("multi-field", false, "Promote a box with several fields, to a slot that holds a tuple.");

static MARK_DEPENDENCE: OptionSpec =
    OptionSpec::flag("mark-dependence", false, "Promote a box that is the base of a mark_dependence.");

static BOXES_SPECIALIZED: Counter =
    Counter { name: "boxes_specialized", help: "Promoted boxes that a callee had to be specialized for." };

const INFO: PassInfo = PassInfo {
    name: "box-to-stack",
    summary: "Moves boxes that do not escape to the stack, and specializes the functions that receive them.",
    candidate: "an `alloc_box`",
    stages: &Stage::ALL,
    options: &[&MULTI_FIELD, &MARK_DEPENDENCE, &STEP_BUDGET],
    counters: &[&BOXES_PROMOTED, &BOXES_SPECIALIZED, &CLONES_MADE],
    ..PassInfo::PLAIN
};

pub static PASS: PassDef<Bail> = PassDef { info: INFO, run: |cx| run(cx, Mode::Optimizing) };

pub static MANDATORY_PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "mandatory-box-to-stack",
        summary: "Promotes boxes as box-to-stack does, makes their accesses static, and erases originals left dead.",
        counters: &[&BOXES_PROMOTED, &BOXES_SPECIALIZED, &CLONES_MADE, &ORIGINALS_ERASED],
        is_mandatory: true,
        ..INFO
    },
    run: |cx| run(cx, Mode::Mandatory),
};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Optimizing,
    Mandatory,
}

/// The boxes are rewritten together, because one call may receive several.
fn run(cx: &mut PassCx<'_, '_, Bail>, mode: Mode) {
    let allocs = cx.func().find_all(&[Opcode::AllocBox]);
    if allocs.is_empty() {
        return;
    }
    let budget = cx.budget();
    let mut promotions = Vec::new();
    for alloc in allocs {
        match plan(cx, alloc, &budget) {
            Err(Refusal { why, at }) => cx.bail(why, at),
            Ok(promotion) => promotions.extend(cx.admit(alloc).then_some(promotion)),
        }
    }
    if let Some(mut edit) = cx.joint_rewrite() {
        edit.count(&BOXES_PROMOTED, promotions.len() as i64);
        let is_passed =
            |promotion: &&Promotion| promotion.uses.passings.iter().any(|passing| passing.holder == Holder::Box);
        edit.count(&BOXES_SPECIALIZED, promotions.iter().filter(is_passed).count() as i64);
        rewrite::promote_boxes(&mut edit, &promotions, mode);
    }
}

fn plan(cx: &PassCx<'_, '_, Bail>, alloc: Inst, budget: &Budget) -> Result<Promotion, Refusal<Bail>> {
    let f = cx.func();
    let refuse = |why| Refusal { why, at: alloc };
    let box_type = f.value_type(f.result(alloc)).ok_or(refuse(Bail::UnknownLayout))?;
    if matches!(f.types().shape(box_type), Shape::Box(fields) if fields.len() != 1) && !cx.options().flag(&MULTI_FIELD)
    {
        return Err(refuse(Bail::MultiFieldBox));
    }
    let uses = Uses::collect(f, f.result(alloc), Holder::Box, budget)?;
    let (mut flags, mut dependence) = (uses.flags, uses.dependence);
    if !uses.passings.is_empty() {
        let callees = Callees::new(cx.reader());
        for passing in &uses.passings {
            let (verdict, at) = (callees.verdict(f, cx.requested_clones(), passing), f.user(passing.operand));
            flags |= verdict.flags;
            match verdict.obstacle {
                Some(Bail::MarkDependence) => dependence = dependence.or(Some(at)),
                Some(why) => return Err(Refusal { why, at }),
                None => {}
            }
        }
    }
    let contents = Contents::of(f.types(), box_type).ok_or(refuse(Bail::UnknownLayout))?;
    let final_releases = lifetime::final_releases(f, alloc, &uses, budget)?;
    match dependence.filter(|_| !cx.options().flag(&MARK_DEPENDENCE)) {
        Some(at) => Err(Refusal { why: Bail::MarkDependence, at }),
        None => Ok(Promotion { alloc, contents, flags, uses, final_releases }),
    }
}

/// What a box holds, as one value.
#[derive(Clone, Copy)]
struct Contents {
    /// The type of the only field, or else the tuple of all.
    ty: Ty,
    is_tuple_of_fields: bool,
    is_mutable: bool,
}

impl Contents {
    /// `None` unless `box_type` is a box whose contents can be spelled.
    fn of(types: &Types<'_>, box_type: Ty) -> Option<Self> {
        let Shape::Box(fields) = types.shape(box_type) else { return None };
        let is_tuple_of_fields = fields.len() != 1;
        // Reference storage, such as a weak reference, cannot be an element of a tuple.
        if is_tuple_of_fields && fields.iter().any(|field| matches!(types.shape(field.ty), Shape::Wrapped(..))) {
            return None;
        }
        let ty = types.tuple(&fields.iter().map(|field| field.ty).collect::<Vec<_>>());
        let is_mutable = fields.iter().any(|field| field.is_mutable);
        types.is_spellable(ty).then_some(Self { ty, is_tuple_of_fields, is_mutable })
    }
}
