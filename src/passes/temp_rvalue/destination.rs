//! The option `into-destination`: builds a value where it ends up, not in a temporary that is then
//! moved there. Swift does this in a pass of its own, `temp-lvalue-elimination`.
//!
//! ```text
//!   %temp = alloc_stack $T
//!   apply %make(%temp)                            =>   apply %make(%result)
//!   copy_addr [take] %temp to [init] %result
//!   dealloc_stack %temp
//! ```
//!
//! It is sound because nothing may read or write the destination from the first use of the temporary
//! to the move, every path from there that leaves the function passes the move, and the temporary
//! is not used after it. An old value that the move overwrites is destroyed first, so that stretch
//! must also be free of deinit barriers and of the ends of accesses.

use smallvec::SmallVec;

use super::lifetime::modified_storage;
use super::source::require_untouched;
use super::{Bail, Planner, Transfer};
use crate::analysis::access_path::BaseKind;
use crate::analysis::address_uses::AddressUses;
use crate::analysis::alias::Location;
use crate::analysis::effects::Effects;
use crate::analysis::lexical;
use crate::ir::{Attrs, EntitySet, Function, Inst, Opcode, Point, Value, Worklist};
use crate::passes::counters::{DESTROY_DISTANCE, DESTROYS_MOVED};
use crate::passes::{Refusal, Rewrite};
use crate::transform::{accesses, dead_code};

pub struct Plan {
    transfer: Transfer,
    first_use: Inst,
    /// The projections of the destination that must move above `first_use`, innermost first.
    projections: SmallVec<Inst, 2>,
    /// How far the destroy of the destination's old value moves, if it has one.
    early_destroy: Option<usize>,
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn plan_destination(
        &self,
        f: &Function<'a>,
        transfer: Transfer,
        slot: Inst,
    ) -> Result<Plan, Refusal<Bail>> {
        let (temp, target) = (transfer.source, Location::new(f, transfer.target));
        let refuse = |why| Err(Refusal { why, at: transfer.write });
        let first_use = self.check_last_use(f, transfer, slot)?;
        let ignores_barriers = modified_storage(f, transfer.target).is_some()
            || (target.path.base.kind == BaseKind::Stack
                && !self.barriers.bind(|| lexical::is_lexical(f, target.path.base.address).is_yes()));
        match () {
            _ if self.preserves_debug_info && f.has_attr(slot, Attrs::VAR_DECL | Attrs::LEXICAL) => {
                return refuse(Bail::DebugVariable);
            }
            _ if f.has_attr(slot, Attrs::LEXICAL) && ignores_barriers => return refuse(Bail::LexicalTemp),
            _ if self.aliases.may_alias(f, &target, temp) => return refuse(Bail::DestinationUsed),
            _ => {}
        }
        let projections = movable_projections(f, transfer.target, first_use)
            .ok_or(Refusal { why: Bail::DestinationNotAvailable, at: transfer.write })?;
        let destroys_early = !transfer.initializes(f) && !f.is_value_trivial(temp).is_yes();
        if destroys_early && !f.is_value_copyable(temp).is_yes() {
            return refuse(Bail::NoncopyableDestroy);
        }
        let mut pending = Worklist::from_iter([first_use]);
        while let Some(inst) = pending.pop() {
            if inst == transfer.write {
                continue;
            }
            self.spend(1, inst)?;
            pending.extend(f.following(inst));
            if !projections.contains(&inst) {
                let touches = self.is_passed_to(f, inst, &target, |_| true);
                require_untouched(
                    touches.or(self.aliases.effects(f, inst, &target).reads_or_writes()),
                    Bail::DestinationUsed,
                    inst,
                )?;
            }
            if destroys_early && (f.opcode(inst) == Opcode::EndAccess || !self.barriers.is_barrier(f, inst).is_no()) {
                return Err(Refusal { why: Bail::DeinitBarrier, at: inst });
            }
        }
        // Paths into a dead end may branch off before the slot is freed, and must not use it unseen.
        let (range, uses) = (pending.into_seen(), AddressUses::of(f, temp));
        let is_outside = |&user: &Inst| !range.contains(user) && f.opcode(user) != Opcode::DeallocStack;
        if let Some(at) = uses.leaves.iter().map(|&leaf| f.user(leaf)).chain(uses.projections).find(is_outside) {
            return Err(Refusal { why: Bail::TempOutlivesMove, at });
        }
        Ok(Plan { transfer, first_use, projections, early_destroy: destroys_early.then_some(range.len() - 1) })
    }

    /// Checks that the temporary is freed once, after `transfer` and in its block. Returns where its uses start.
    fn check_last_use(&self, f: &Function<'a>, transfer: Transfer, slot: Inst) -> Result<Inst, Refusal<Bail>> {
        let users: EntitySet<Inst> = f.users(transfer.source).collect();
        self.spend(users.len(), transfer.write)?;
        let mut deallocs = users.iter().filter(|&user| f.opcode(user) == Opcode::DeallocStack);
        let is_freed_here = deallocs.next().is_some_and(|dealloc| f.block_of(dealloc) == f.block_of(transfer.write));
        let in_first_block = users.iter().filter(|&user| f.block_of(user) == f.block_of(slot));
        let first_use = in_first_block.min_by_key(|&user| f.order(user)).unwrap_or(f.terminator(f.block_of(slot)));
        let before_write = |&inst: &Inst| f.precedes(inst, transfer.write);
        let mut is_used_between = false;
        for inst in f.insts_after(transfer.read).take_while(before_write) {
            self.spend(1, inst)?;
            let names_temp = |operand| f.access_base(f.used_value(operand)).address == transfer.source;
            is_used_between |= f.opcode(inst) != Opcode::DeallocStack && f.address_operands(inst).any(names_temp);
        }
        // A trivial value stays in the temporary, where a pointer could still reach it.
        let is_used_unseen = !transfer.takes(f) && self.aliases.exposure(f, transfer.source) != Effects::NONE;
        let is_simple =
            !is_used_unseen && is_freed_here && deallocs.next().is_none() && !f.has_attr(slot, Attrs::DYNAMIC_LIFETIME);
        if is_simple && !is_used_between && first_use != transfer.read {
            Ok(first_use)
        } else {
            Err(Refusal { why: Bail::TempOutlivesMove, at: transfer.write })
        }
    }
}

/// The projections to move above `inst` so that `address` is available there, innermost first.
fn movable_projections(f: &Function<'_>, mut address: Value, inst: Inst) -> Option<SmallVec<Inst, 2>> {
    let mut projections = SmallVec::new();
    while !f.is_available_at(address, inst) {
        let projection = f.def_inst(address)?;
        let is_movable = matches!(
            f.opcode(projection),
            Opcode::StructElementAddr
                | Opcode::TupleElementAddr
                | Opcode::InitEnumDataAddr
                | Opcode::InitExistentialAddr
                | Opcode::RefElementAddr
                | Opcode::RefTailAddr
                | Opcode::ProjectBox
        );
        // A type opened by an earlier instruction is an operand that the text does not show.
        let names_local_type =
            ["@opened", "@pack_element"].iter().any(|marker| f.body_text(projection).contains(marker));
        let is_marker = f.opcode(projection) == Opcode::BeginAccess && f.has_attr(projection, Attrs::STATIC);
        if !(is_movable || is_marker) || names_local_type || projections.contains(&projection) {
            return None;
        }
        projections.push(projection);
        address = f.operand(projection, 0);
    }
    Some(projections)
}

pub fn rewrite(edit: &mut Rewrite<'_, '_>, Plan { transfer, first_use, projections, early_destroy }: Plan) {
    for &projection in projections.iter().rev() {
        edit.move_to(projection, Point::Before(first_use));
    }
    if let Some(distance) = early_destroy {
        edit.count(&DESTROYS_MOVED, 1);
        edit.count(&DESTROY_DISTANCE, distance as i64);
        let destroy = edit.before(first_use).located_like(transfer.write).destroy_addr(transfer.target);
        edit.mark_moved(destroy);
    }
    transfer.erase(edit);
    let uses: SmallVec<_, 4> =
        edit.uses(transfer.source).filter(|&operand| edit.opcode(edit.user(operand)) != Opcode::DeallocStack).collect();
    uses.into_iter().for_each(|operand| edit.set_operand(operand, transfer.target));
    dead_code::erase_dead_definitions(edit, [transfer.source]);
    // Moved up, a static access might no longer nest with others.
    for projection in projections {
        if edit.opcode(projection) == Opcode::BeginAccess {
            accesses::remove_access(edit, projection);
        }
    }
}
