//! Extends liveness from the uses to everything else that the value must outlive.

use smallvec::SmallVec;

use super::{Lifetime, Settings};
use crate::analysis::availability::open_paths;
use crate::analysis::budget::{Budget, Exhausted};
use crate::analysis::lexical::is_lexical;
use crate::analysis::liveness::{Interest, Liveness};
use crate::analysis::reachability::Reachability;
use crate::ir::{Block, EntitySet, Function, Inst, Opcode, Point, Value, Worklist};

impl Lifetime {
    /// Returns what the last destroys can be hoisted over.
    pub(super) fn extend<'a>(
        &mut self,
        f: &Function<'a>,
        settings: &Settings<'_, 'a>,
    ) -> Result<Reachability, Exhausted> {
        let binds_copies = settings.barriers.bind(|| false);
        let binds_root = binds_copies || !is_lexical(f, self.root).is_no();
        if settings.has_dead_ends {
            let copies = self.copies.iter().filter(|_| binds_copies || self.is_lexically_borrowed);
            let root = (binds_root || self.is_lexically_borrowed).then_some(self.root);
            for value in copies.map(|&copy| f.result(copy)).chain(root).collect::<SmallVec<Value, 4>>() {
                self.extend_along_open_paths(f, value, &Liveness::of_direct_uses(f, value), &settings.budget)?;
            }
            self.extend_along_open_paths(f, self.root, &self.original_liveness(f), &settings.budget)?;
        }
        let mut last = self.last_destroys(f);
        let is_own = |destroy| f.operand(destroy, 0) == self.root;
        let is_bound = binds_copies || (binds_root && last.iter().copied().all(is_own));
        if binds_root && !is_bound {
            let own: SmallVec<Inst, 4> = self.destroys.iter().filter(|&destroy| is_own(destroy)).collect();
            self.extend_to_barriers(f, &own, settings, true)?;
            last = self.last_destroys(f);
        }
        let hoisted = self.extend_to_barriers(f, &last, settings, is_bound)?;
        if settings.keeps_lifetimes {
            self.extend_where_unconsumed(f, &settings.budget)?;
        }
        Ok(hoisted)
    }

    /// A value that leaks into a dead end must go on doing so: a scope that borrows it may be open there.
    fn extend_along_open_paths(
        &mut self,
        f: &Function<'_>,
        value: Value,
        ended: &Liveness,
        budget: &Budget,
    ) -> Result<(), Exhausted> {
        let paths = open_paths(f, value, ended);
        for end in paths.ends.into_iter().chain(paths.latches).filter(|&end| f.is_dead_end(f.block_of(end))) {
            self.open_ends.insert(end);
            self.liveness.extend_to_before(f, end);
        }
        budget.spend(paths.blocks_visited + ended.blocks().count())
    }

    /// The liveness of the value and its copies as they were, destroys and all.
    fn original_liveness(&self, f: &Function<'_>) -> Liveness {
        let mut original = self.liveness.clone();
        self.destroys.iter().for_each(|destroy| original.add(f, destroy, Interest::Ending));
        original
    }

    /// The destroys that lie outside the liveness so far, and that no other follows.
    fn last_destroys(&self, f: &Function<'_>) -> SmallVec<Inst, 4> {
        let mut last: SmallVec<Inst, 4> =
            self.destroys.iter().filter(|&destroy| !self.liveness.is_within(f, destroy)).collect();
        if last.len() > 1 {
            let original = self.original_liveness(f);
            last.retain(|destroy| !original.is_live_after(f, *destroy));
        }
        last
    }

    /// Hoists `destroys` until a use or an access scope stops them, or if `is_bound` a deinit barrier.
    fn extend_to_barriers<'a>(
        &mut self,
        f: &Function<'a>,
        destroys: &[Inst],
        settings: &Settings<'_, 'a>,
        is_bound: bool,
    ) -> Result<Reachability, Exhausted> {
        let def = f.def_inst(self.root);
        let hoisted = Reachability::backward(f, destroys, f.def_block(self.root), &settings.budget, |inst| {
            // A branch that consumes the value does not hold it back on the other ways into the join.
            f.opcode(inst) != Opcode::Br
                && (Some(inst) == def
                    || self.liveness.is_within(f, inst)
                    || (is_bound && !settings.barriers.is_barrier(f, inst).is_no()))
        })?;
        for &stop in &hoisted.stops {
            match stop {
                Point::After(inst) if Some(inst) != def => self.liveness.add(f, inst, Interest::NonUse),
                Point::Start(block) => self.liveness.extend_to_start(f, block),
                _ => {}
            }
        }
        Ok(hoisted)
    }

    /// Gives the value back its old extent, except after a consume that would then need a copy.
    fn extend_where_unconsumed(&mut self, f: &Function<'_>, budget: &Budget) -> Result<(), Exhausted> {
        let original = self.original_liveness(f);
        budget.spend(original.blocks().count())?;
        let final_consumes = (self.liveness.boundary(f).last_users.into_iter())
            .filter(|&user| self.liveness.interest(user) == Some(Interest::Ending));
        let mut consumed: Worklist<Block> = final_consumes.map(|consume| f.block_of(consume)).collect();
        let mut consumed_at_start = EntitySet::new();
        while let Some(block) = consumed.pop() {
            for &next in f.successors(block).iter().filter(|&&next| original.is_live_in(next)) {
                consumed.push(next);
                consumed_at_start.insert(next);
            }
        }
        let is_unconsumed = |block| !consumed.seen().contains(block);
        for &from in consumed_at_start.iter().flat_map(|block| f.predecessors(block)) {
            if is_unconsumed(from) {
                self.liveness.extend_to_before(f, f.terminator(from));
            }
        }
        for destroy in self.destroys.iter().filter(|&destroy| is_unconsumed(f.block_of(destroy))) {
            self.liveness.add(f, destroy, Interest::Ending);
        }
        Ok(())
    }
}
