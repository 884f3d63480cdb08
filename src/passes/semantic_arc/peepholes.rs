//! The option of each peephole and extension.

use crate::ir::{Attrs, Function, Inst, Opcode};
use crate::passes::{ACCESS_BARRIERS, BARRIERS, OptionSpec, Options, PRESERVE_DEBUG_INFO, STEP_BUDGET};

macro_rules! peepholes {
    ($($field:ident $spec:ident $name:literal $default:literal $help:literal)*) => {
        $(static $spec: OptionSpec = OptionSpec::flag($name, $default, $help);)*

        pub(super) static OPTIONS: &[&OptionSpec] =
            &[$(&$spec,)* &PRESERVE_DEBUG_INFO, &BARRIERS, &ACCESS_BARRIERS, &STEP_BUDGET];

        /// Which are switched on, read once for a function.
        #[derive(Clone, Copy)]
        pub(super) struct Peepholes { $(pub $field: bool),* }

        impl From<&Options> for Peepholes {
            fn from(options: &Options) -> Self {
                Self { $($field: options.flag(&$spec)),* }
            }
        }
    };
}

peepholes! {
    redundant_copies REDUNDANT_COPIES "redundant-copies" true
        "Remove a copy that is dead, or that its source outlives."
    load_copies LOAD_COPIES "load-copies" true
        "Turn a `load [copy]` of memory that stays unchanged into a `load_borrow`."
    lifetime_joining LIFETIME_JOINING "lifetime-joining" true
        "Remove a copy that outlives its owned source, and the source's destroy."
    redundant_borrows REDUNDANT_BORROWS "redundant-borrows" true
        "Remove a borrow scope whose uses accept the borrowed value."
    redundant_moves REDUNDANT_MOVES "redundant-moves" true
        "Remove a `move_value` between two lifetimes of the same kind."
    ownership_conversions OWNERSHIP_CONVERSIONS "ownership-conversions" true
        "Remove a conversion to `@unowned` that its operand outlives."
    owned_phis OWNED_PHIS "owned-phis" true
        "Make a phi, struct or tuple guaranteed if it is made of copies of guaranteed arguments."

    borrow_through_moves BORROW_THROUGH_MOVES "borrow-through-moves" false
        "Follow a copy through `move_value`, which becomes a borrow with the same attributes."
    borrow_owned BORROW_OWNED "borrow-owned" false
        "Turn a forwarded copy into a borrow of the owned value that outlives it."
    borrow_aggregates BORROW_AGGREGATES "borrow-aggregates" false
        "Turn copies and loads that meet in any number of structs, tuples or phis into borrows together."
    borrow_temporaries BORROW_TEMPORARIES "borrow-temporaries" false
        "Lend a value to a read-only stack slot with `store_borrow`, in place of storing a copy."
    extend_scopes EXTEND_SCOPES "extend-scopes" false
        "Lengthen the borrow scopes that a copy outlives, if what they borrow stays valid."
    constant_storage CONSTANT_STORAGE "constant-storage" false
        "Rely on no call changing a `let` property, or a `let` global reached through its addressor."
    closure_lifetimes CLOSURE_LIFETIMES "closure-lifetimes" false
        "Rely on a non-escaping closure changing what it captures only while it exists."
}

/// The opcodes that `f` may have candidates of.
pub(super) fn candidate_opcodes(f: &Function<'_>, options: &Options) -> &'static [Opcode] {
    use Opcode::{BeginBorrow, CopyValue, Load, MoveValue, UncheckedOwnershipConversion};
    const ALL: [Opcode; 5] = [Load, CopyValue, BeginBorrow, MoveValue, UncheckedOwnershipConversion];
    if f.may_contain(Load) && options.flag(&LOAD_COPIES) { &ALL } else { &ALL[1..] }
}

impl Peepholes {
    pub fn is_candidate(self, f: &Function<'_>, inst: Inst) -> bool {
        !f.is_erased(inst)
            && match f.opcode(inst) {
                Opcode::CopyValue => self.redundant_copies || self.lifetime_joining,
                Opcode::Load => self.load_copies && f.has_attr(inst, Attrs::COPY),
                Opcode::BeginBorrow => self.redundant_borrows,
                Opcode::MoveValue => self.redundant_moves,
                Opcode::UncheckedOwnershipConversion => self.ownership_conversions,
                _ => false,
            }
    }

    /// Whether a rewrite can leave a new `begin_borrow`, which is a candidate in its turn.
    pub fn makes_borrows(self) -> bool {
        self.borrow_through_moves || self.borrow_owned
    }
}
