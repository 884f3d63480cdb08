//! Forwarding instructions that can take either ownership, and so need not hold a copy in place.
//!
//! When borrows are rewritten, a copied `struct_extract` becomes a `destructure_struct` of a copy,
//! and an owned forward sinks to its uses so that its operand's lifetime covers as much as it can.

use super::{Bail, Planned, Propagation, refuse};
use crate::ir::{Block, Function, Inst, Opcode, Ownership, Point, Value};
use crate::transform::dead_code::erase_with_users;
use crate::transform::owned_lifetime::{copied_root, is_copyable};

/// Whether `inst` forwards its only operand, and could do so as owned or as guaranteed.
pub(super) fn is_rewritable_forward(f: &Function<'_>, inst: Inst) -> bool {
    let forwards = || {
        f.operands(inst).len() == 1 && matches!(f.forwarding_ownership(inst), Ownership::Owned | Ownership::Guaranteed)
    };
    match f.opcode(inst) {
        Opcode::Struct | Opcode::Enum => forwards() && is_copyable(f, f.result(inst)).is_yes(),
        Opcode::DestructureStruct | Opcode::DestructureTuple | Opcode::UncheckedEnumData => {
            forwards() && is_copyable(f, f.operand(inst, 0)).is_yes()
        }
        Opcode::Tuple
        | Opcode::Upcast
        | Opcode::UncheckedRefCast
        | Opcode::UncheckedValueCast
        | Opcode::UnconditionalCheckedCast
        | Opcode::ConvertFunction
        | Opcode::InitExistentialRef
        | Opcode::BridgeObjectToRef => forwards(),
        _ => false,
    }
}

impl Propagation<'_, '_, '_> {
    pub(super) fn destructure_copied_extracts(&mut self) {
        if !self.definitions.rewrites_borrows {
            return;
        }
        for mut copy in self.definitions.owned().to_vec() {
            while let Some((extract, index, count)) = sole_managed_field(self.func(), copy) {
                let whole = self.attempt(extract, Ok(()), |edit, ()| {
                    let whole = edit.operand(extract, 0);
                    let mut builder = edit.before(extract);
                    let whole = builder.copy_value(whole);
                    let parts = builder.emit_many(count, format_args!("destructure_struct {}", builder.typed(whole)));
                    let part = edit.results(parts).nth(index).expect("the field is one of those counted");
                    let old_copy = edit.first_inst_of(copy);
                    edit.replace(old_copy, part);
                    erase_with_users(edit, extract);
                    whole
                });
                let Some(whole) = whole else { break };
                self.definitions.add(self.cx.func(), whole);
                copy = whole;
            }
        }
    }

    pub(super) fn sink_forward(&mut self, forward: Inst) {
        if self.delete_if_dead(forward) || self.func().forwarding_ownership(forward) != Ownership::Owned {
            return;
        }
        for result in self.func().results(forward) {
            if self.func().ownership(result) == Ownership::Owned {
                self.canonicalize(result);
            }
        }
        let sunk =
            self.attempt(forward, plan_sinking(self.func(), forward), |edit, point| edit.move_to(forward, point));
        let f = self.cx.func();
        let source = f.def_inst(copied_root(f, f.operand(forward, 0)));
        if let Some(source) = source.filter(|&source| sunk.is_some() && is_rewritable_forward(f, source)) {
            self.definitions.add_forward(source);
        }
    }
}

/// If `copy` is the only use of a `struct_extract` of the only nontrivial field: that extract, the
/// field's index and the number of fields.
fn sole_managed_field(f: &Function<'_>, copy: Value) -> Option<(Inst, usize, usize)> {
    let field = f.operand(f.defined_by(copy, Opcode::CopyValue).filter(|&def| !f.is_erased(def))?, 0);
    let extract = f.defined_by(field, Opcode::StructExtract).filter(|_| f.single_use(field).is_some())?;
    let whole = f.operand(extract, 0);
    let members = f.type_scope().members(f.spellable_type(whole)?).filter(|_| is_copyable(f, whole).is_yes())?;
    let index = members.iter().position(|member| Some(member.name) == f.member_name(extract))?;
    let is_trivial = |other: usize| members[other].ty.is_some_and(|ty| f.is_trivial(ty).is_yes());
    (0..members.len()).all(|other| other == index || is_trivial(other)).then_some((extract, index, members.len()))
}

/// The latest place for `forward` that dominates its uses, and runs once each time it did.
fn plan_sinking(f: &Function<'_>, forward: Inst) -> Planned<Point> {
    let users = || f.results(forward).flat_map(|result| f.users(result));
    let (home, dominators) = (f.block_of(forward), f.dominators());
    let common = users().map(|user| f.block_of(user)).reduce(|one, other| dominators.common_dominator(one, other));
    let may_differ = |block: Block| f.is_in_loop(block) || (f.is_dead_end(block) && !f.is_dead_end(home));
    let mut target = common.unwrap_or(home);
    while target != home && may_differ(target) {
        target = dominators.immediate_dominator(target).unwrap_or(home);
    }
    let first_user = users().filter(|&user| f.block_of(user) == target).min_by_key(|&user| f.order(user));
    let next = first_user.unwrap_or(f.terminator(target));
    // Forwards that feed one instruction would otherwise change places on every run.
    match f.insts_after(forward).find(|&inst| inst == next || !is_rewritable_forward(f, inst)) {
        Some(inst) if inst == next => refuse(Bail::NothingToGain, forward),
        _ => Ok(Point::Before(next)),
    }
}
