//! The option `aggregates`: splits a tuple or struct that is put together from copies and then only
//! read in parts, so that each part is a temporary of its own.
//!
//! ```text
//!   %pair = alloc_stack $(A, B)                   %first = alloc_stack $A
//!   %0 = tuple_element_addr %pair, 0              %second = alloc_stack $B
//!   copy_addr %a to [init] %0               =>    copy_addr %a to [init] %first
//!   …                                             …
//!   destroy_addr %pair                            destroy_addr %first
//!                                                 destroy_addr %second
//! ```
//!
//! It is sound because nothing sees the parts side by side: the whole is only projected and
//! destroyed, no pointer or cast leads from one part to another, and the type has no deinit.

use smallvec::SmallVec;

use super::{Bail, Planner};
use crate::analysis::access_path::Step;
use crate::analysis::address_uses::AddressUses;
use crate::analysis::decomposition::{Aggregate, Indivisible, decompose};
use crate::ir::{Attrs, Editor, Function, Inst, Opcode, Value};
use crate::passes::Refusal;

pub fn may_have_candidates(f: &Function<'_>) -> bool {
    f.may_contain(Opcode::CopyAddr)
        && (f.may_contain(Opcode::StructElementAddr) || f.may_contain(Opcode::TupleElementAddr))
}

/// Whether something is copied into a field of the stack slot `slot`.
pub fn is_built_from_copies(f: &Function<'_>, slot: Inst) -> bool {
    let fields = f.users(f.result(slot)).filter(|&user| is_field(f, user)).map(|field| f.result(field));
    fields.flat_map(|field| f.uses(field)).any(|operand| {
        let copy = f.user(operand);
        f.opcode(copy) == Opcode::CopyAddr && f.operand_index(operand) == 1 && f.attrs(copy) == Attrs::INIT
    })
}

fn is_field(f: &Function<'_>, inst: Inst) -> bool {
    matches!(f.opcode(inst), Opcode::StructElementAddr | Opcode::TupleElementAddr)
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn plan_split(&self, f: &Function<'a>, slot: Inst) -> Result<Aggregate<'a>, Refusal<Bail>> {
        let (whole, refuse) = (f.result(slot), |why| Refusal { why, at: slot });
        if self.preserves_debug_info && f.has_attr(slot, Attrs::VAR_DECL | Attrs::LEXICAL) {
            return Err(refuse(Bail::DebugVariable));
        }
        let uses = AddressUses::of(f, whole);
        let is_ending =
            |user| matches!(f.opcode(user), Opcode::DestroyAddr | Opcode::DeallocStack | Opcode::DebugValue);
        let leaves_part = |&projection: &Inst| matches!(f.step(projection), Some(Step::Index(_) | Step::Opaque(_)));
        let whole_use = (f.users(whole).find(|&user| !is_field(f, user) && !is_ending(user)))
            .or(uses.escape(f).map(|escape| f.user(escape)))
            .or(uses.projections.iter().copied().find(leaves_part));
        if let Some(at) = whole_use {
            return Err(Refusal { why: Bail::UsedAsWhole, at });
        }
        let aggregate =
            decompose(f, f.value_type(whole).ok_or(refuse(Bail::UnknownLayout))?).map_err(|why| match why {
                Indivisible::UnknownDeinit | Indivisible::UnknownLayout => refuse(Bail::UnknownLayout),
                _ => refuse(Bail::UsedAsWhole),
            })?;
        let is_known = |field| !is_field(f, field) || aggregate.projected_index(f, field).is_some();
        if aggregate.is_spellable(f) && f.users(whole).all(is_known) {
            Ok(aggregate)
        } else {
            Err(refuse(Bail::UnknownLayout))
        }
    }
}

pub fn split(edit: &mut Editor<'_, '_>, slot: Inst, aggregate: &Aggregate<'_>) {
    let attrs = edit.attrs(slot) & (Attrs::LEXICAL | Attrs::DYNAMIC_LIFETIME);
    let parts: SmallVec<Value, 4> =
        aggregate.parts.iter().map(|part| edit.before(slot).alloc_stack(attrs, part.ty)).collect();
    for user in edit.users(edit.result(slot)).collect::<Vec<_>>() {
        match edit.opcode(user) {
            Opcode::DestroyAddr => {
                for &part in &parts {
                    if !edit.is_value_trivial(part).is_yes() {
                        edit.before(user).destroy_addr(part);
                    }
                }
            }
            Opcode::DeallocStack => {
                for &part in parts.iter().rev() {
                    edit.before(user).dealloc_stack(part);
                }
            }
            _ => {
                if let Some(index) = aggregate.projected_index(edit, user) {
                    edit.replace_uses(edit.result(user), parts[index]);
                }
            }
        }
        edit.erase(user);
    }
    edit.erase(slot);
}
