//! Scalar replacement of aggregates: gives each field of a struct or tuple slot a slot of its own.
//!
//! ```sil
//! %slot = alloc_stack $Pair                         %first = alloc_stack $Int
//! store %pair to [trivial] %slot                    %second = alloc_stack $Int
//! %field = struct_element_addr %slot, #Pair.second  (%0, %1) = destructure_struct %pair
//! %value = load [trivial] %field                    store %0 to [trivial] %first
//! dealloc_stack %slot                               store %1 to [trivial] %second
//!                                                   %value = load [trivial] %second
//!                                                   dealloc_stack %second
//!                                                   dealloc_stack %first
//! ```
//!
//! The slot must only be loaded, stored to and projected. The new slots are candidates in turn.
//! Swift 6.3 checks only the outermost type for a deinit; here one at any depth keeps a slot whole.

use smallvec::SmallVec;

use super::{PassCx, PassDef, PassInfo, Refusal};
use crate::analysis::decomposition::{Aggregate, Indivisible, is_small};
use crate::ir::{Attrs, Editor, Function, Inst, Opcode, Stage, Value};
use crate::transform::debug_variables::DebugVariable;
use crate::transform::memberwise::Memberwise;
use crate::types::{Truth, Ty};

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "sroa",
        summary: "Splits stack slots of structs and tuples into one slot for each field.",
        candidate: "an `alloc_stack` of a type that may be a struct or tuple",
        stages: &[Stage::Ossa, Stage::Lowered],
        ..PassInfo::PLAIN
    },
    run,
};

crate::bailouts! {
    pub enum Bail {
        /// The type has a deinit, or stores a value that has one.
        ValueDeinit = "value-deinit",
        /// The type has storage that no field names.
        UnreferenceableStorage = "unreferenceable-storage",
        /// The slot has a use other than a load, a store or a projection.
        AddressEscapes = "address-escapes",
        /// The type is not loadable.
        AddressOnly = "address-only",
        /// The type has more than six scalar fields.
        OverSixFields = "over-six-fields",
        /// Nothing treats the slot's value as its fields.
        NoBenefit = "no-benefit",
        /// The dump does not reveal whether the type has a deinit.
        UnknownDeinit = "unknown-deinit" (missing),
        /// The dump does not reveal the type's fields.
        UnknownLayout = "unknown-layout" (missing),
    }
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let mut pending = cx.func().find_all(&[Opcode::AllocStack]);
    while let Some(alloc) = pending.pop() {
        let f = cx.func();
        let ty = f.value_type(f.result(alloc)).unwrap_or_else(|| f.types().unknown());
        if Aggregate::ignoring_deinits(f, ty).err() != Some(Indivisible::NotAggregate) {
            cx.attempt(alloc, plan(f, alloc, ty), |edit, plan| pending.extend(split(edit, alloc, &plan)));
        }
    }
}

fn plan<'a>(f: &Function<'a>, alloc: Inst, ty: Ty) -> Result<Memberwise<'a>, Refusal<Bail>> {
    let refuse = |why| Refusal { why, at: alloc };
    let slot = f.result(alloc);
    let mut has_benefit = false;
    for operand in f.uses(slot) {
        let user = f.user(operand);
        has_benefit |= match f.opcode(user) {
            Opcode::Load | Opcode::DeallocStack | Opcode::DebugValue => false,
            Opcode::StructElementAddr | Opcode::TupleElementAddr => true,
            Opcode::Store if f.operand_index(operand) == 1 => {
                let stored = f.def_inst(f.operand(user, 0));
                stored.is_some_and(|stored| matches!(f.opcode(stored), Opcode::Struct | Opcode::Tuple))
            }
            _ => return Err(Refusal { why: Bail::AddressEscapes, at: user }),
        };
    }
    let memberwise = Memberwise::plan(f, ty).map_err(|why| {
        refuse(match why {
            Indivisible::UnreferenceableStorage => Bail::UnreferenceableStorage,
            _ => why.as_reason(Bail::ValueDeinit, Bail::UnknownDeinit, Bail::UnknownLayout),
        })
    })?;
    let is_undeclared =
        |&user: &Inst| is_projection(f, user) && memberwise.aggregate.projected_index(f, user).is_none();
    if let Some(at) = f.users(slot).find(is_undeclared) {
        return Err(Refusal { why: Bail::UnknownLayout, at });
    }
    match f.facts(ty).loadable {
        _ if !has_benefit => Err(refuse(Bail::NoBenefit)),
        Truth::No => Err(refuse(Bail::AddressOnly)),
        Truth::Unknown => Err(refuse(Bail::UnknownLayout)),
        Truth::Yes if !is_small(f, ty) => Err(refuse(Bail::OverSixFields)),
        Truth::Yes => Ok(memberwise),
    }
}

fn is_projection(f: &Function<'_>, inst: Inst) -> bool {
    matches!(f.opcode(inst), Opcode::StructElementAddr | Opcode::TupleElementAddr)
}

/// Returns the new allocations.
fn split(edit: &mut Editor<'_, '_>, alloc: Inst, memberwise: &Memberwise<'_>) -> SmallVec<Inst, 4> {
    let aggregate = &memberwise.aggregate;
    let attrs = edit.attrs(alloc) & (Attrs::DYNAMIC_LIFETIME | Attrs::LEXICAL);
    let variable = DebugVariable::of(edit, alloc);
    let mut build = edit.before(alloc);
    let allocs: SmallVec<Inst, 4> = (aggregate.parts.iter().enumerate())
        .map(|(index, part)| {
            let fragment = variable.as_ref().map(|whole| whole.fragment(&build, aggregate, index).to_string());
            let (ty, fragment) = (build.spelled(part.ty), fragment.unwrap_or_default());
            build.emit(format_args!("alloc_stack {}{ty}{fragment}", attrs.spelled()))
        })
        .collect();
    let slots: SmallVec<Value, 4> = allocs.iter().map(|&alloc| edit.result(alloc)).collect();

    for user in edit.users(edit.result(alloc)).collect::<SmallVec<Inst, 8>>() {
        match edit.opcode(user) {
            Opcode::Load => _ = memberwise.split_load(edit, user, &slots),
            Opcode::Store => _ = memberwise.split_store(edit, user, &slots),
            Opcode::DeallocStack => {
                for &slot in slots.iter().rev() {
                    edit.before(user).dealloc_stack(slot);
                }
                edit.erase(user);
            }
            Opcode::DebugValue => {
                if let Some(whole) = DebugVariable::of(edit, user) {
                    for (index, &slot) in slots.iter().enumerate() {
                        let fragment = whole.fragment(edit, aggregate, index);
                        edit.before(user).debug_value(slot, Some(&fragment));
                    }
                }
                edit.erase(user);
            }
            _ => {
                let index = aggregate.projected_index(edit, user).expect("planning found every field");
                edit.replace(user, slots[index]);
            }
        }
    }
    edit.erase(alloc);
    allocs
}
