//! Checks that no value dies too early once a temporary no longer keeps it alive.

use smallvec::SmallVec;

use super::source::AccessChange;
use super::uses::TempUses;
use super::{Bail, Planner, Transfer};
use crate::analysis::access_path::BaseKind;
use crate::analysis::address_uses::AddressUses;
use crate::analysis::alias::Location;
use crate::analysis::lexical;
use crate::analysis::liveness::{Interest, Liveness};
use crate::analysis::reachability::Reachability;
use crate::ir::{Attrs, EntitySet, Function, Inst, MemoryUse, Opcode, Point, Use, Value, Worklist};
use crate::passes::Refusal;
use crate::types::Convention;

/// Where a source that was taken is destroyed, if not where the temporary was.
pub struct HoistedDestroys {
    pub points: SmallVec<Point, 4>,
    pub distance: usize,
}

fn is_lexical(f: &Function<'_>, slot: Value) -> bool {
    lexical::is_lexical(f, slot).is_yes()
}

/// The `@inout` argument or outermost modify access around `address`. Its destroys ignore barriers.
pub fn modified_storage(f: &Function<'_>, address: Value) -> Option<Value> {
    let base = f.access_base(address);
    let access = || f.enclosing_accesses(address).filter(|&access| f.has_attr(access, Attrs::MODIFY)).last();
    if base.kind == BaseKind::Argument(Convention::Inout) { Some(base.address) } else { Some(f.result(access()?)) }
}

impl<'a> Planner<'_, 'a> {
    /// A variable may give way only to storage whose lifetime no later pass shortens past a barrier.
    pub(super) fn check_variable(&self, f: &Function<'a>, copy: Transfer) -> Result<(), Refusal<Bail>> {
        let refuse = |why| Err(Refusal { why, at: copy.write });
        let is_variable =
            f.def_inst(copy.target).is_some_and(|slot| f.has_attr(slot, Attrs::VAR_DECL | Attrs::LEXICAL));
        if is_variable && self.preserves_debug_info {
            return refuse(Bail::DebugVariable);
        }

        let base = f.access_base(copy.source);
        let is_source_lexical = || match base.kind {
            BaseKind::Stack => self.barriers.bind(|| is_lexical(f, base.address)),
            BaseKind::Argument(Convention::InGuaranteed) | BaseKind::Global => true,
            BaseKind::Argument(_) => is_lexical(f, base.address),
            BaseKind::Field | BaseKind::Tail | BaseKind::Box => f.def_inst(base.address).is_some_and(|projection| {
                self.barriers.bind(|| lexical::is_within_lexical_scope(f, f.operand(projection, 0)))
            }),
            _ => false,
        };
        if is_lexical(f, copy.target) && !is_source_lexical() { refuse(Bail::LexicalTemp) } else { Ok(()) }
    }

    /// Once the temporary is gone, only the source keeps the value alive. It must not be given up,
    /// now or by hoisting its destroy later, before a barrier that the temporary outlived.
    pub(super) fn check_shorter_lifetime(
        &self,
        f: &Function<'a>,
        copy: Transfer,
        uses: &TempUses,
        source: &Location<'a>,
        reads: &Liveness,
    ) -> Result<(), Refusal<Bail>> {
        self.check_explicit_destroys(f, copy, uses)?;
        if uses.destroys.is_empty()
            || source.is_constant()
            || !self.barriers.bind(|| is_lexical(f, copy.target))
            || f.is_value_trivial(copy.target).is_yes()
        {
            return Ok(());
        }
        let whole = uses.whole_range(f, copy);
        let is_checked = |inst| inst == copy.write || reads.is_within(f, inst) || uses.is_destroy(inst);
        let is_unprotected = self.may_be_emptied_early(f, copy)?;
        // A source that was taken holds nothing that could be given up.
        let may_give_up = |inst| is_unprotected || (!copy.takes(f) && !self.aliases.may_write(f, inst, source).is_no());
        let mut after_write = Worklist::new();
        for inst in whole.insts(f) {
            self.spend(1, inst)?;
            if !is_checked(inst) && may_give_up(inst) {
                after_write.push(inst);
            }
        }
        while let Some(inst) = after_write.pop() {
            if !self.barriers.is_barrier(f, inst).is_no() {
                return Err(Refusal { why: Bail::DeinitBarrier, at: inst });
            }
            after_write.extend(f.following(inst).filter(|&next| whole.is_within(f, next)));
        }
        Ok(())
    }

    /// Whether the source is in storage that ignores barriers, and has a destroy or take to hoist.
    fn may_be_emptied_early(&self, f: &Function<'a>, copy: Transfer) -> Result<bool, Refusal<Bail>> {
        let Some(storage) = modified_storage(f, copy.source) else { return Ok(false) };
        // A rewrite gives its source destroys or takes only in the place of a take.
        let known = self.emptied_by.borrow().get(storage).copied();
        if let Some(by) = known.filter(|by| !by.is_some_and(|by| f.is_erased(by))) {
            return Ok(by.is_some());
        }
        let uses = AddressUses::of(f, storage);
        self.spend(uses.leaves.len(), copy.write)?;
        let empties =
            |&leaf: &Use| matches!(f.memory_use(leaf), MemoryUse::Destroy | MemoryUse::Assign | MemoryUse::Take);
        let by = uses.leaves.into_iter().find(empties).map(|leaf| f.user(leaf));
        self.emptied_by.borrow_mut().insert(storage, by);
        Ok(by.is_some())
    }

    /// The range in which a source that was taken now holds the value, and where it is destroyed.
    pub(super) fn place_destroys(
        &self,
        f: &Function<'a>,
        copy: Transfer,
        uses: &TempUses,
        source: &Location<'a>,
    ) -> Result<(Liveness, AccessChange, Option<HoistedDestroys>), Refusal<Bail>> {
        let whole = uses.whole_range(f, copy);
        let blocked = match self.check_source(f, copy, uses, source, &whole) {
            Ok(access) => return Ok((whole, access, None)),
            Err(refusal) if !f.has_ownership() || !f.can_be_operand(copy.source) || uses.is_consumed_in_parts => {
                return Err(refusal);
            }
            Err(refusal) => refusal.at,
        };
        let refuse = |why| Refusal { why, at: blocked };
        if !f.is_value_copyable(copy.target).is_yes() {
            return Err(refuse(Bail::NoncopyableDestroy));
        }
        let is_bound = self.barriers.bind(|| is_lexical(f, copy.target));
        let is_barrier = |inst| {
            inst == copy.write || uses.is_reader(inst) || (is_bound && !self.barriers.is_barrier(f, inst).is_no())
        };
        let reach = Reachability::backward(f, &uses.destroys, f.block_of(copy.write), &self.budget, is_barrier)
            .map_err(|_| refuse(Bail::OverBudget))?;
        let mut range = uses.read_range(f, copy);
        for &stop in &reach.stops {
            match stop {
                Point::After(barrier) => range.add(f, barrier, Interest::NonUse),
                _ => range.extend_to_start(f, stop.resolve(f).0),
            }
        }
        let access = self.check_source(f, copy, uses, source, &range).map_err(|_| refuse(Bail::DeinitBarrier))?;
        // The destroy itself needs the source, even where the last read has just replaced it.
        let last_users: EntitySet<Inst> = range.boundary(f).last_users.into_iter().collect();
        if let Some(at) =
            last_users.iter().find(|&last| last != copy.write && !self.aliases.may_write(f, last, source).is_no())
        {
            return Err(Refusal { why: Bail::SourceModified, at });
        }
        let hoisted = HoistedDestroys { distance: reach.distance(f), points: reach.stops };
        Ok((range, access, Some(hoisted)))
    }

    /// Without ownership, a `load` and a release may destroy the temporary unseen, and a `load` and
    /// `store` move only bits.
    fn check_explicit_destroys(&self, f: &Function<'a>, copy: Transfer, uses: &TempUses) -> Result<(), Refusal<Bail>> {
        if f.has_ownership() {
            return Ok(());
        }
        let consuming: EntitySet<Inst> = uses.destroys.iter().chain(&uses.takes).copied().collect();
        let is_explicit = if f.opcode(copy.read) == Opcode::Load {
            uses.destroys.is_empty() && uses.takes.is_empty()
        } else {
            let whole = uses.whole_range(f, copy);
            self.spend(whole.blocks().count(), copy.write)?;
            let boundary = whole.boundary(f);
            // Beside a part that is visibly taken, another may be taken by a `load`.
            !uses.is_consumed_in_parts
                && boundary.dead_def.is_none()
                && boundary.last_users.iter().all(|&last| consuming.contains(last))
                && boundary.edges.iter().all(|edge| f.is_dead_end(edge.to))
        };
        if is_explicit || f.is_value_trivial(copy.target).is_yes() {
            Ok(())
        } else {
            Err(Refusal { why: Bail::ImplicitDestroy, at: copy.write })
        }
    }
}
