//! Removes a temporary that is copied into once and then only read, by reading the source instead.
//!
//! ```text
//!   %temp = alloc_stack $T
//!   copy_addr %source to [init] %temp
//!   apply %f(%temp)                       =>   apply %f(%source)
//!   destroy_addr %temp
//!   dealloc_stack %temp
//! ```
//!
//! The source must not change while the temporary is read. A `load` whose only use is a `store`
//! counts as a copy, and one read access of the source may be extended over the reads.
//!
//! Swift destroys a source that was taken right after the last read. Here the destroys stay where
//! they are if they can, and otherwise never cross a deinit barrier.

mod aggregates;
mod destination;
mod lifetime;
mod source;
mod uses;

use std::cell::RefCell;

use smallvec::SmallVec;

use super::counters::{DESTROY_DISTANCE, DESTROYS_MOVED};
use super::{
    ACCESS_BARRIERS, BARRIERS, OptionSpec, PRESERVE_DEBUG_INFO, PassCx, PassDef, PassInfo, Refusal, Rewrite,
    STEP_BUDGET,
};
use crate::analysis::alias::{Aliases, Location};
use crate::analysis::barriers::Barriers;
use crate::analysis::budget::Budget;
use crate::ir::{Attrs, EntityMap, Function, Inst, MemoryUse, Opcode, Point, Stage, Value};
use crate::transform::{accesses, dead_code};
use lifetime::HoistedDestroys;
use source::AccessChange;
use uses::TempUses;

crate::bailouts! {
    pub enum Bail {
        /// The temporary is read in another block than the copy's.
        UseOutsideBlock = "use-outside-block",
        /// The temporary is used where the copy may not have run.
        UseBeforeCopy = "use-before-copy",
        /// Something else writes the temporary.
        TempModified = "temp-modified",
        /// The source may change or go away before the last read.
        SourceModified = "source-modified",
        /// A call may change the source, for all that the dump reveals of its callee.
        UnknownCallee = "unknown-callee" (missing),
        /// A call, closure or cast consumes the temporary.
        ConsumingCall = "consuming-call",
        /// A part of the temporary is taken or destroyed by itself.
        PartialTake = "partial-take",
        /// A closure that may escape captures the temporary.
        EscapingClosure = "escaping-closure",
        /// Projecting an enum's payload may clear its tag.
        DestructiveEnumProjection = "destructive-enum-projection",
        /// A use of the temporary is not understood.
        UnknownUse = "unknown-use",
        /// The temporary has a lexical lifetime and the source does not.
        LexicalTemp = "lexical-temp",
        /// The temporary is a variable that the debugger must be able to show.
        DebugVariable = "debug-variable",
        /// The source's access cannot be extended over the reads.
        AccessNotExtendable = "access-not-extendable",
        /// The last read initializes again the source that was taken.
        SourceReinitialized = "source-reinitialized",
        /// Without ownership, the temporary is not visibly destroyed on every path.
        ImplicitDestroy = "implicit-destroy",
        /// The value would die above a deinit barrier.
        DeinitBarrier = "deinit-barrier",
        /// A value that may be noncopyable would be destroyed earlier.
        NoncopyableDestroy = "noncopyable-destroy",
        /// A tuple or struct is used, or must be destroyed, as a whole.
        UsedAsWhole = "used-as-whole",
        /// The destination may be read or written while the temporary is in use.
        DestinationUsed = "destination-used",
        /// The destination's address is computed after the temporary's first use.
        DestinationNotAvailable = "destination-not-available",
        /// Some path uses or frees the temporary without moving it to the destination.
        TempOutlivesMove = "temp-outlives-move",
        /// The dump does not reveal the fields of a tuple or struct.
        UnknownLayout = "unknown-layout" (missing),
        /// The function's step budget has run out.
        OverBudget = "over-budget",
    }
}

static ACROSS_BLOCKS: OptionSpec =
    OptionSpec::flag("across-blocks", false, "Also remove temporaries that are read in other blocks than the copy's.");

static ALL_USES: OptionSpec = OptionSpec::flag(
    "all-uses",
    false,
    "Also remove temporaries that are switched on, cast, depended on, taken in parts, or moved into and consumed.",
);

static STATIC_ACCESSES: OptionSpec = OptionSpec::flag(
    "static-accesses",
    false,
    "Remove the markers of a static read access of the source, rather than extend it.",
);

static CONSTANT_FIELDS: OptionSpec =
    OptionSpec::flag("constant-fields", false, "Rely on no call changing a `let` property of a class instance.");

static AGGREGATES: OptionSpec =
    OptionSpec::flag("aggregates", false, "Also remove temporaries that are fields of a tuple or struct.");

static INTO_DESTINATION: OptionSpec = OptionSpec::flag(
    "into-destination",
    false,
    "Also remove temporaries that are moved into their destination afterwards.",
);

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "temp-rvalue",
        summary: "Removes temporaries that only hold a copy of memory that does not change.",
        candidate: "a `copy_addr`, or a `load` and `store`, that initializes a stack slot; with options, also one that empties a slot, or a slot copied into by fields",
        stages: &[Stage::Ossa, Stage::Lowered],
        options: &[
            &BARRIERS,
            &ACCESS_BARRIERS,
            &PRESERVE_DEBUG_INFO,
            &STEP_BUDGET,
            &ACROSS_BLOCKS,
            &ALL_USES,
            &STATIC_ACCESSES,
            &CONSTANT_FIELDS,
            &AGGREGATES,
            &INTO_DESTINATION,
        ],
        counters: &[&DESTROYS_MOVED, &DESTROY_DISTANCE],
        ..PassInfo::PLAIN
    },
    run,
};

/// A `copy_addr`, or a `load` and the `store` in its block that is its only use.
#[derive(Clone, Copy)]
struct Transfer {
    read: Inst,
    write: Inst,
    source: Value,
    target: Value,
}

impl Transfer {
    fn ending_at(f: &Function<'_>, write: Inst) -> Option<Self> {
        let read = match f.opcode(write) {
            Opcode::CopyAddr => write,
            _ => f
                .defined_by(f.operand(write, 0), Opcode::Load)
                .filter(|&load| f.single_use(f.result(load)).is_some() && f.block_of(load) == f.block_of(write))?,
        };
        Some(Self { read, write, source: f.operand(read, 0), target: f.operand(write, 1) })
    }

    fn takes(self, f: &Function<'_>) -> bool {
        f.has_attr(self.read, Attrs::TAKE)
    }

    fn initializes(self, f: &Function<'_>) -> bool {
        f.memory_use(f.operand_use(self.write, 1)) == MemoryUse::Init
    }

    fn erase(self, edit: &mut Rewrite<'_, '_>) {
        edit.erase(self.write);
        if self.read != self.write {
            edit.erase(self.read);
        }
    }
}

/// What planning needs beside the function.
struct Planner<'c, 'a> {
    aliases: Aliases<'c, 'a>,
    barriers: Barriers<'c, 'a>,
    budget: Budget,
    /// For modified storage that has been a source, one instruction that empties it, if any does.
    emptied_by: RefCell<EntityMap<Value, Option<Inst>>>,
    preserves_debug_info: bool,
    crosses_blocks: bool,
    knows_all_uses: bool,
    removes_static_accesses: bool,
}

struct Plan {
    copy: Transfer,
    uses: TempUses,
    access: AccessChange,
    hoisted: Option<HoistedDestroys>,
    dead_debug_values: SmallVec<Inst, 2>,
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let (f, options) = (cx.func(), cx.options());
    if !f.may_contain(Opcode::AllocStack) || !(f.may_contain(Opcode::CopyAddr) || f.may_contain(Opcode::Load)) {
        return;
    }
    let planner = Planner {
        aliases: Aliases::new(cx.reader()).trusting_let_fields(options.flag(&CONSTANT_FIELDS)),
        barriers: cx.barriers(),
        budget: cx.budget(),
        emptied_by: RefCell::default(),
        preserves_debug_info: options.flag(&PRESERVE_DEBUG_INFO),
        crosses_blocks: options.flag(&ACROSS_BLOCKS),
        knows_all_uses: options.flag(&ALL_USES),
        removes_static_accesses: options.flag(&STATIC_ACCESSES),
    };
    if options.flag(&AGGREGATES) && aggregates::may_have_candidates(f) {
        for slot in f.find_all(&[Opcode::AllocStack]) {
            if aggregates::is_built_from_copies(cx.func(), slot) {
                let plan = planner.plan_split(cx.func(), slot);
                cx.attempt(slot, plan, |edit, aggregate| aggregates::split(edit, slot, &aggregate));
            }
        }
    }
    // No rewrite makes or moves one of these.
    let writes = cx.func().find_all(&[Opcode::CopyAddr, Opcode::Store]);
    for_each_transfer(cx, &writes, |cx, copy| {
        let f = cx.func();
        if f.defined_by(copy.target, Opcode::AllocStack).is_some() && copy.initializes(f) {
            cx.attempt(copy.write, planner.plan(f, copy), |edit, plan| {
                planner.aliases.pass_on_uses(edit, copy.target, copy.source);
                rewrite(edit, plan);
            });
        }
    });
    if options.flag(&INTO_DESTINATION) {
        for_each_transfer(cx, &writes, |cx, transfer| {
            let f = cx.func();
            let empties = |_: &Inst| transfer.takes(f) || f.is_value_trivial(transfer.source).is_yes();
            if let Some(slot) = f.defined_by(transfer.source, Opcode::AllocStack).filter(empties) {
                cx.attempt(transfer.write, planner.plan_destination(f, transfer, slot), |edit, plan| {
                    planner.aliases.pass_on_uses(edit, transfer.source, transfer.target);
                    destination::rewrite(edit, plan);
                });
            }
        });
    }
}

fn for_each_transfer<'c, 'a>(
    cx: &mut PassCx<'c, 'a, Bail>,
    writes: &[Inst],
    mut visit: impl FnMut(&mut PassCx<'c, 'a, Bail>, Transfer),
) {
    for &write in writes {
        let transfer = if cx.func().is_erased(write) { None } else { Transfer::ending_at(cx.func(), write) };
        if let Some(transfer) = transfer.filter(|transfer| transfer.source != transfer.target) {
            visit(cx, transfer);
        }
    }
}

impl<'a> Planner<'_, 'a> {
    fn plan(&self, f: &Function<'a>, copy: Transfer) -> Result<Plan, Refusal<Bail>> {
        let uses = self.sort_uses(f, copy)?;
        self.check_variable(f, copy)?;
        let source = Location::new(f, copy.source);
        let reads = uses.read_range(f, copy);
        self.spend(reads.blocks().count(), copy.write)?;
        let access = self.check_source(f, copy, &uses, &source, &reads)?;
        self.check_shorter_lifetime(f, copy, &uses, &source, &reads)?;
        let (range, access, hoisted) =
            if copy.takes(f) { self.place_destroys(f, copy, &uses, &source)? } else { (reads, access, None) };
        let dead_debug_values = uses.debug_values.iter().copied().filter(|&inst| !range.is_within(f, inst)).collect();
        Ok(Plan { copy, uses, access, hoisted, dead_debug_values })
    }

    fn spend(&self, steps: usize, at: Inst) -> Result<(), Refusal<Bail>> {
        self.budget.spend(steps).map_err(|_| Refusal { why: Bail::OverBudget, at })
    }
}

fn rewrite(edit: &mut Rewrite<'_, '_>, Plan { copy, uses, access, hoisted, dead_debug_values }: Plan) {
    let (temp, takes_source) = (copy.target, copy.takes(edit));
    let keeps_destroys = takes_source && hoisted.is_none();
    if let Some(hoisted) = hoisted {
        let moved = edit.first_moves(&uses.destroys);
        edit.count(&DESTROYS_MOVED, moved);
        edit.count(&DESTROY_DISTANCE, hoisted.distance as i64);
        for point in hoisted.points {
            let destroy = edit.at(point).located_like(uses.destroys[0]).destroy_addr(copy.source);
            edit.mark_moved(destroy);
        }
    }

    let destroys = uses.destroys.iter().filter(|_| !keeps_destroys);
    destroys.chain(&uses.deallocs).chain(&dead_debug_values).for_each(|&inst| edit.erase(inst));
    if !takes_source {
        uses.takes.iter().for_each(|&take| uses::turn_into_copy(edit, take));
    }
    copy.erase(edit);
    edit.replace_uses(temp, copy.source);
    dead_code::erase_dead_definitions(edit, [temp]);
    for &reader in &uses.readers {
        if edit.opcode(reader) == Opcode::CopyAddr && edit.operand(reader, 0) == edit.operand(reader, 1) {
            edit.erase(reader);
        }
    }
    match access {
        AccessChange::Extend { end, past } => edit.move_to(end, Point::After(past)),
        AccessChange::Remove(begins) => begins.into_iter().for_each(|begin| accesses::remove_access(edit, begin)),
    }
}
