//! Spells out copies and destroys of loadable values, down to the references in them.
//!
//! ```text
//! copy_addr %0 to [init] %1        %2 = load %0
//!                                  %3 = struct_extract %2, #Pair.first
//!                            =>    strong_retain %3
//!                                  %4 = struct_extract %2, #Pair.second
//!                                  strong_retain %4
//!                                  store %2 to %1
//! ```
//!
//! A `copy_addr` or `destroy_addr` of any loadable type becomes loads, stores, retains and releases.
//! Without ownership, a retain or release of a small struct or tuple then becomes one for each field,
//! which the passes on reference counts can pair up. A value with a deinit at any depth stays whole.
//!
//! Unlike Swift, an assignment stores the new value before it releases the old one, so that a deinit
//! never finds freed memory there.

use super::counters::COPY_ADDRS_RESPELLED;
use super::{OptionSpec, PassCx, PassDef, PassInfo, Refusal, Rewrite};
use crate::analysis::decomposition::{Indivisible, is_of_bounded_size, is_small};
use crate::bailouts;
use crate::ir::{Attrs, Builder, Function, Inst, Opcode, Stage, Value};
use crate::transform::copy_expansion::{CopyExpansion, Unexpandable, load_qualifier};
use crate::transform::memberwise::Memberwise;
use crate::transform::reference_counts::Counting;
use crate::types::Ty;

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "lower-aggregates",
        summary: "Expands copies, destroys, retains and releases of loadable values field by field.",
        candidate: "a `copy_addr`, `destroy_addr`, `retain_value` or `release_value`",
        stages: &[Stage::Ossa, Stage::Lowered],
        options: &[&EXPAND_ALL],
        counters: &[&COPY_ADDRS_RESPELLED],
        ..PassInfo::PLAIN
    },
    run,
};

static EXPAND_ALL: OptionSpec =
    OptionSpec::flag("expand-all", false, "Also expand large types, and a `destroy_addr` with ownership.");

bailouts! {
    pub enum Bail {
        /// The type has a deinit, or stores a value that has one.
        ValueDeinit = "value-deinit",
        /// The type cannot be loaded.
        AddressOnly = "address-only",
        /// The type has more than six scalar fields.
        OverSixFields = "over-six-fields",
        /// The type is an enum, or has no fields that could be counted one by one.
        NotAggregate = "not-aggregate",
        /// The dump does not reveal the type, its fields, or whether it is loadable or trivial.
        UnknownLayout = "unknown-layout" (missing),
    }
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let expands_all = cx.options().flag(&EXPAND_ALL);
    for inst in cx.func().find_all(&[Opcode::CopyAddr, Opcode::DestroyAddr, Opcode::RetainValue, Opcode::ReleaseValue])
    {
        let plan = plan(cx.func(), inst, expands_all).map_err(|why| Refusal { why, at: inst });
        cx.attempt(inst, plan, |edit, (plan, expansion)| expand(edit, inst, plan, expansion));
    }
}

enum Plan {
    Retain,
    Release,
    /// With the qualifier of the load.
    Destroy(Attrs),
    Copy(CopyExpansion),
}

/// How the references in a value are counted.
#[derive(Clone, Copy)]
struct Expansion {
    ty: Ty,
    is_by_fields: bool,
}

fn plan(f: &Function<'_>, inst: Inst, expands_all: bool) -> Result<(Plan, Expansion), Bail> {
    let ty = f.operands(inst).find_map(|operand| f.spellable_type(operand));
    let ty = ty.or_else(|| f.value_type(f.operand(inst, 0))).ok_or(Bail::UnknownLayout)?.object();
    let plan = match f.opcode(inst) {
        Opcode::RetainValue => Plan::Retain,
        Opcode::ReleaseValue => Plan::Release,
        Opcode::DestroyAddr => Plan::Destroy(load_qualifier(f, ty, true)?),
        _ => Plan::Copy(CopyExpansion::ignoring_retains(f, inst)?),
    };
    // With ownership, whole values are what the other passes work on.
    let stays_whole = (f.has_ownership() && !expands_all) || f.counting_of_type(ty) != Counting::General;
    let is_by_fields = !stays_whole
        && match (require_divisible(f, ty, expands_all), &plan) {
            (Err(why), Plan::Retain | Plan::Release) => return Err(why),
            (outcome, _) => outcome.is_ok(),
        };
    Ok((plan, Expansion { ty, is_by_fields }))
}

fn require_divisible(f: &Function<'_>, ty: Ty, expands_all: bool) -> Result<(), Bail> {
    Memberwise::plan(f, ty).map_err(|why| match why {
        Indivisible::ValueDeinit => Bail::ValueDeinit,
        Indivisible::UnknownDeinit | Indivisible::UnknownLayout => Bail::UnknownLayout,
        Indivisible::NotAggregate | Indivisible::UnreferenceableStorage => Bail::NotAggregate,
    })?;
    let fits = if expands_all { is_of_bounded_size(f, ty) } else { is_small(f, ty) };
    fits.ok_or(Bail::OverSixFields)
}

impl From<Unexpandable> for Bail {
    fn from(why: Unexpandable) -> Self {
        if why == Unexpandable::AddressOnly { Self::AddressOnly } else { Self::UnknownLayout }
    }
}

impl Expansion {
    fn retain(self, mut build: Builder<'_, '_>, value: Value) {
        if self.is_by_fields { build.retain_leaves(value, self.ty) } else { build.retain(value) }
    }

    fn release(self, mut build: Builder<'_, '_>, value: Value) {
        if self.is_by_fields { build.destroy_leaves(value, self.ty) } else { build.destroy_whole(value, self.ty) }
    }
}

fn expand(edit: &mut Rewrite<'_, '_>, inst: Inst, plan: Plan, expansion: Expansion) {
    let (source, is_trivial) = (edit.operand(inst, 0), edit.is_trivial(expansion.ty).is_yes());
    match plan {
        Plan::Retain => expansion.retain(edit.before(inst), source),
        Plan::Release => expansion.release(edit.before(inst), source),
        Plan::Destroy(_) if is_trivial => {}
        Plan::Destroy(qualifier) => {
            let value = edit.before(inst).load(qualifier, source);
            expansion.release(edit.before(inst), value);
        }
        Plan::Copy(copy) => {
            let (attrs, target) = (edit.attrs(inst), edit.operand(inst, 1));
            edit.count(&COPY_ADDRS_RESPELLED, copy.hides_a_copy(edit).into());
            let (load, store) = copy.apply(edit);
            let (value, counts) = (edit.result(load), !edit.has_ownership() && !is_trivial);
            if counts && !attrs.contains(Attrs::TAKE) {
                expansion.retain(edit.before(store), value);
            }
            if counts && !attrs.contains(Attrs::INIT) {
                let old = edit.before(store).load(Attrs::empty(), target);
                expansion.release(edit.after(store), old);
            }
            return;
        }
    }
    edit.erase(inst);
}
