//! Address lowering: gives each value of an address-only type a place in memory.
//!
//! ```text
//! bb0(%x : @guaranteed $T):                      bb0(%out : $*Optional<T>, %x : $*T):
//!   %c = copy_value %x                             %p = init_enum_data_addr %out, #Optional.some
//!   %e = enum $Optional<T>, #Optional.some, %c =>  copy_addr %x to [init] %p
//!   return %e                                      inject_enum_addr %out, #Optional.some
//!                                                  return ()
//! ```
//!
//! The function must have ownership, and the layout of every value that may be opaque must be
//! known. It is lowered whole or not at all. Moves may be added, copies never.
//!
//! Unlike Swift's pass, this one lowers `assign` and indirect errors, can coalesce phis with
//! phis, and allocates its slots on entry unless their type is an opened one.

mod branches;
mod calls;
mod coalesce;
mod conventions;
mod forms;
mod instructions;
mod layout;
mod prepare;
mod rewriter;
mod storage;
mod survey;
mod values;

use self::storage::Storage;
use self::survey::Survey;
use super::counters::Counter;
use super::{OptionSpec, PassCx, PassDef, PassInfo, Refusal, STEP_BUDGET};
use crate::ir::Stage;

crate::bailouts! {
    pub enum Bail {
        /// The dump does not reveal whether a value's type is address-only, or what its fields are.
        UnknownLayout = "unknown-layout" (missing),
        /// The dump does not reveal whether a value that goes through memory is trivial.
        UnknownTriviality = "unknown-triviality" (missing),
        /// A new instruction would have to name a type that the dump does not spell.
        UnspelledType = "unspelled-type" (missing),
        /// An instruction that has no form with addresses defines or uses an opaque value.
        Unsupported = "unsupported-instruction",
        /// The function has no ownership, so its copies cannot be told from its moves.
        NoOwnership = "no-ownership",
        /// A borrowed opaque value is passed to a phi, which would have to move it.
        GuaranteedPhi = "guaranteed-opaque-phi",
        /// An opaque aggregate is made of borrowed parts, which would have to be moved.
        GuaranteedAggregate = "guaranteed-opaque-aggregate",
        /// Phi operand: `coalesce` is `none`.
        CoalescingOff = "coalescing-off",
        /// Phi operand: it is a phi itself, and `coalesce` is not `phi-webs`.
        IncomingIsPhi = "incoming-is-phi",
        /// Phi operand: it lies inside an aggregate, or shares another phi's storage.
        IncomingIsProjection = "incoming-is-projection",
        /// Phi operand: it stays in the storage of its own operand, as an enum's payload does.
        IncomingReusesStorage = "incoming-reuses-storage",
        /// Phi operand: other values are built inside it, and `coalesce` is `simple`.
        IncomingHasProjections = "incoming-has-projections",
        /// Phi operand: it has no stack slot to give up, being an argument, a result or trivial and used again.
        StorageNotStack = "storage-not-stack",
        /// Phi operand: in some block, both its storage and the phi's are in use.
        BlockInterference = "block-interference",
        /// Phi operand: the function has used up its steps for finding interference.
        OverBudget = "over-budget",
    }
}

static COALESCE: OptionSpec = OptionSpec::choice(
    "coalesce",
    "projections",
    &["none", "simple", "projections", "phi-webs"],
    "Which operands may share a phi's storage: none; plain values; also values that others are built inside, as in Swift; also phis.",
);

static OPAQUE_VALUES: Counter = Counter { name: "opaque_values", help: "Values of address-only types." };
static STACK_SLOTS: Counter = Counter { name: "stack_slots", help: "`alloc_stack` instructions added." };
static PROJECTIONS: Counter = Counter {
    name: "projections",
    help: "Opaque values that lie in the storage of their operand, of an aggregate or of a result.",
};
static PHI_OPERANDS_COALESCED: Counter =
    Counter { name: "phi_operands_coalesced", help: "Phi operands that share the phi's storage, and so need no move." };
static MOVES_INSERTED: Counter = Counter { name: "moves_inserted", help: "`copy_addr [take]` instructions added." };
static PHI_MOVES: Counter = Counter { name: "phi_moves", help: "Those of `moves_inserted` that pass a phi operand." };

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "address-lowering",
        summary: "Puts values of address-only types in memory, and passes indirect arguments and results by address.",
        candidate: "a function with something to lower, and each operand of an opaque phi in a lowered one",
        stages: &[Stage::Opaque],
        options: &[&COALESCE, &STEP_BUDGET],
        counters: &[&OPAQUE_VALUES, &STACK_SLOTS, &PROJECTIONS, &PHI_OPERANDS_COALESCED, &MOVES_INSERTED, &PHI_MOVES],
        lowers_to: Some(Stage::Raw),
        is_mandatory: true,
    },
    run,
};

type Planned<T> = Result<T, Refusal<Bail>>;

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    if !cx.func().has_opaque_values() {
        return;
    }
    let reader = cx.reader();
    let mut survey = match Survey::of(cx.func(), reader) {
        Ok(survey) if survey.is_idle() => return,
        Ok(survey) => survey,
        Err(Refusal { why, at }) => return cx.bail(why, at),
    };
    let Some(mut edit) = cx.subpass(cx.func().first_inst(cx.func().entry())) else { return };
    if prepare::prepare(&mut edit, &survey) {
        survey = Survey::of(cx.func(), reader).expect("preparing a function adds only values that were surveyed");
    }
    let mut storage = Storage::assign(cx.func(), &survey);
    coalesce::coalesce_phis(cx, &survey, &mut storage);
    rewriter::rewrite(cx.joint_rewrite().expect("the function was admitted"), survey, storage);
}
