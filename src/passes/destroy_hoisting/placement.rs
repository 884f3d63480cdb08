//! Decides where the destroys of one storage go.

use smallvec::SmallVec;

use super::folding::Folding;
use super::storage::Storage;
use super::{Bail, Planner};
use crate::analysis::budget::Exhausted;
use crate::analysis::reachability::{Reachability, Stretch};
use crate::ir::{Block, EntityMap, EntitySet, Function, Inst, Opcode, Point, Value};
use crate::passes::Refusal;
use crate::types::Truth;

/// A new `destroy_addr`.
pub struct Placed {
    pub before: Inst,
    /// The original that it stands for, if it has only changed places with other destroys.
    pub only_reorders: Option<Inst>,
}

pub struct Plan {
    pub root: Value,
    /// The destroys that go, and the assignments that become initializations.
    pub origins: SmallVec<Inst, 4>,
    /// Those of `origins` whose lifetime now ends earlier.
    pub moved: SmallVec<Inst, 4>,
    pub distance: usize,
    pub destroys: SmallVec<Placed, 4>,
    /// With every debug use that a destroy crosses.
    pub folding: Folding,
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn plan(&self, f: &Function<'a>, mut storage: Storage) -> Result<Plan, Refusal<Bail>> {
        let first = storage.origins[0];
        let over_budget = |Exhausted| Refusal { why: Bail::OverBudget, at: first };
        if self.crosses_calls && storage.respects_barriers {
            storage.sheltered = self.sheltered(f, &storage).map_err(over_budget)?;
        }
        let storage = &storage;
        let is_barrier = |inst| !self.stops_destroy(f, storage, inst).is_no();
        // An assignment that is a barrier may read what its old value keeps alive.
        let is_free =
            |&origin: &Inst| f.opcode(origin) != Opcode::CopyAddr || self.deinit_barrier(f, storage, origin).is_no();
        let origins: SmallVec<Inst, 4> = storage.origins.iter().copied().filter(is_free).collect();
        let reach = Reachability::backward(f, &origins, f.def_block(storage.root), &self.budget, is_barrier)
            .map_err(over_budget)?;

        let (mut folding, mut refusal, mut stops) = (Folding::default(), None, EntityMap::new());
        for &stop in &reach.stops {
            match self.fold(f, storage, stop) {
                Ok(more) => folding.append(more),
                Err(why) => {
                    refusal = refusal.filter(|known: &Refusal<Bail>| known.why != Bail::AtLastUse).or(Some(why));
                    stops.insert(self.settle(f, storage, stop).map_err(over_budget)?, stop);
                }
            }
        }
        let joins = self.merge_at_joins(f, storage, &mut stops).map_err(over_budget)?;

        let mut plan = Plan {
            root: storage.root,
            origins: origins.into_iter().filter(|&origin| !stops.contains_key(origin)).collect(),
            moved: SmallVec::new(),
            distance: 0,
            destroys: SmallVec::new(),
            folding,
        };
        if !storage.debug_values.is_empty() {
            plan.folding.debug_values.extend(reach.crossed(f).filter(|&inst| storage.debug_values.contains(inst)));
        }
        if plan.origins.is_empty() && plan.folding.debug_values.is_empty() {
            return Err(refusal.unwrap_or(Refusal { why: Bail::DeinitBarrier, at: first }));
        }
        measure(f, storage, &reach, &stops, &joins, &mut plan);
        Ok(plan)
    }

    /// Whether a destroy of `storage` must stay after `inst`.
    pub(super) fn stops_destroy(&self, f: &Function<'a>, storage: &Storage, inst: Inst) -> Truth {
        if storage.users.contains(inst) { Truth::Yes } else { self.deinit_barrier(f, storage, inst) }
    }

    fn deinit_barrier(&self, f: &Function<'a>, storage: &Storage, inst: Inst) -> Truth {
        if storage.respects_barriers && !storage.sheltered.contains(inst) {
            self.barriers.is_barrier(f, inst)
        } else {
            Truth::No
        }
    }

    /// The instruction that a destroy at `stop` goes before, once the destroys that will overtake it have.
    fn settle(&self, f: &Function<'a>, storage: &Storage, stop: Point) -> Result<Inst, Exhausted> {
        let (block, first) = stop.resolve(f);
        for inst in std::iter::successors(first, |&inst| f.next(inst)) {
            self.budget.spend(1)?;
            let goes_away = storage.debug_values.contains(inst) || self.is_hoisted_after(f, inst, storage.root);
            if storage.users.contains(inst) || !goes_away {
                return Ok(inst);
            }
        }
        Ok(f.terminator(block))
    }

    /// Replaces the stops at the ends of all predecessors of a block by one at its start. `stops` is
    /// keyed by the instruction that each goes before. Returns those blocks.
    fn merge_at_joins(
        &self,
        f: &Function<'a>,
        storage: &Storage,
        stops: &mut EntityMap<Inst, Point>,
    ) -> Result<EntitySet<Block>, Exhausted> {
        let branches = stops.keys().filter(|&before| f.opcode(before) == Opcode::Br);
        let targets: EntitySet<Block> = branches.map(|branch| f.successors(f.block_of(branch))[0]).collect();
        let mut merged = SmallVec::<_, 2>::new();
        for join in targets.iter().filter(|&join| f.predecessors(join).len() > 1) {
            let tail_stop = |&from: &Block| {
                let branch = f.terminator(from);
                let kept = f
                    .prev(branch)
                    .filter(|&last| f.opcode(last) == Opcode::DestroyAddr && storage.users.contains(last));
                let is_stop = |&before: &Inst| stops.contains_key(before);
                Some(branch)
                    .filter(is_stop)
                    .or(kept.filter(|last| is_stop(last) && storage.origins.binary_search(last).is_ok()))
            };
            if let Some(tails) = f.predecessors(join).iter().map(tail_stop).collect::<Option<SmallVec<Inst, 4>>>() {
                merged.push((join, tails));
            }
        }
        for (join, tails) in &merged {
            for &tail in tails {
                stops.remove(tail);
            }
            stops.insert(self.settle(f, storage, Point::Start(*join))?, Point::Start(*join));
        }
        Ok(merged.into_iter().map(|(join, _)| join).collect())
    }
}

/// Fills in the new destroys of `plan`, which originals move, and how far.
fn measure(
    f: &Function<'_>,
    storage: &Storage,
    reach: &Reachability,
    stops: &EntityMap<Inst, Point>,
    joins: &EntitySet<Block>,
    plan: &mut Plan,
) {
    let first_of = |point: Point| point.resolve(f).1;
    let placed: EntitySet<Inst> = stops.iter().filter_map(|(_, &stop)| first_of(stop)).collect();
    let is_merged = |block| matches!(f.successors(block), &[next] if joins.contains(next));
    let mut reordered = EntityMap::new();
    for &stretch @ Stretch { block, origin, barrier } in &reach.stretches {
        let start = first_of(barrier.map_or(Point::Start(block), Point::After));
        let crossed = stretch.distance(f);
        let Some(origin) = origin else {
            // Merging takes back the branch, which is all that was crossed there.
            plan.distance += crossed - usize::from(is_merged(block));
            continue;
        };
        plan.distance += crossed;
        let is_sunk = is_merged(block) && f.next(origin) == Some(f.terminator(block));
        match start.filter(|&start| crossed == 0 && (is_sunk || placed.contains(start))) {
            Some(start) => drop(reordered.insert(start, origin)),
            None => plan.moved.push(origin),
        }
    }
    for (before, &stop) in stops.iter().filter(|(before, _)| storage.origins.binary_search(before).is_err()) {
        plan.destroys
            .push(Placed { before, only_reorders: first_of(stop).and_then(|start| reordered.get(start).copied()) });
    }
}
