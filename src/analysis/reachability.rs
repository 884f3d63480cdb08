//! How far up a set of instructions can be hoisted together before barriers stop them.
//!
//! They reach the end of a block only if they reach the start of all its successors, so each path
//! still meets exactly one. A loop with no barrier in it is crossed. They cross a whole access scope
//! or none of it, since a deinit that ran inside could conflict with the access.

use smallvec::SmallVec;

use super::budget::{Budget, Exhausted};
use crate::ir::{Block, EntityMap, EntitySet, Function, Inst, Opcode, Point, Worklist};

/// A stretch of one block that is crossed backwards.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub block: Block,
    /// The hoisted instruction that it ends just before, or `None` if it includes the terminator.
    pub origin: Option<Inst>,
    /// The barrier that it starts just after, or `None` if it starts with the block.
    pub barrier: Option<Inst>,
}

impl Stretch {
    /// How far crossing it moves a destroy. Other destroys and debug information do not count.
    pub fn distance(self, f: &Function<'_>) -> usize {
        let counts =
            |&inst: &Inst| !matches!(f.opcode(inst), Opcode::DestroyAddr | Opcode::DestroyValue | Opcode::DebugValue);
        self.insts(f).filter(counts).count()
    }

    /// Its instructions, last first.
    pub fn insts<'f>(self, f: &'f Function<'_>) -> impl Iterator<Item = Inst> + 'f {
        let last = self.origin.map_or(Some(f.terminator(self.block)), |origin| f.prev(origin));
        std::iter::successors(last, |&inst| f.prev(inst)).take_while(move |&inst| Some(inst) != self.barrier)
    }
}

/// The region that the hoisted instructions cross, and where they end up.
#[derive(Debug, Default)]
pub struct Reachability {
    pub stretches: SmallVec<Stretch, 4>,
    /// `After` a barrier, or at the `Start` of a block that cannot be left backwards.
    pub stops: SmallVec<Point, 4>,
}

impl Reachability {
    /// Hoists `origins`, none of which reaches another backwards without passing a barrier. Whatever
    /// defines their operands must be a barrier; `top` is a block whose start is one, such as a phi's.
    pub fn backward(
        f: &Function<'_>,
        origins: &[Inst],
        top: Block,
        budget: &Budget,
        mut is_barrier: impl FnMut(Inst) -> bool,
    ) -> Result<Self, Exhausted> {
        let mut blocking: EntitySet<Inst> = origins.iter().copied().collect();
        loop {
            let mut search =
                Search::discover(f, origins, top, budget, |inst| blocking.contains(inst) || is_barrier(inst))?;
            search.retreat();
            let known = blocking.len();
            for &end in &search.access_ends {
                if search.splits_scope(end, budget)? {
                    blocking.insert(end);
                }
            }
            if blocking.len() == known {
                return Ok(search.finish());
            }
        }
    }

    /// The sum of the distances of its stretches.
    pub fn distance(&self, f: &Function<'_>) -> usize {
        self.stretches.iter().map(|stretch| stretch.distance(f)).sum()
    }

    /// The instructions that are crossed.
    pub fn crossed<'f>(&'f self, f: &'f Function<'_>) -> impl Iterator<Item = Inst> + 'f {
        self.stretches.iter().flat_map(|stretch| stretch.insts(f))
    }
}

struct Search<'f, 'a> {
    f: &'f Function<'a>,
    top: Block,
    from_origins: SmallVec<Stretch, 4>,
    /// For each block whose end is reached, its last barrier.
    from_ends: EntityMap<Block, Option<Inst>>,
    reached_starts: EntitySet<Block>,
    /// Each `end_access` that was passed while discovering.
    access_ends: SmallVec<Inst, 4>,
}

impl<'f, 'a> Search<'f, 'a> {
    /// Finds all that any one origin could reach by itself.
    fn discover(
        f: &'f Function<'a>,
        origins: &[Inst],
        top: Block,
        budget: &Budget,
        mut is_barrier: impl FnMut(Inst) -> bool,
    ) -> Result<Self, Exhausted> {
        let (from_origins, access_ends) = (SmallVec::new(), SmallVec::new());
        let mut search =
            Self { f, top, from_origins, from_ends: EntityMap::new(), reached_starts: EntitySet::new(), access_ends };
        let (mut origins, mut ends) = (origins.iter(), Worklist::new());
        while let Some((block, origin)) =
            origins.next().map(|&origin| (f.block_of(origin), Some(origin))).or_else(|| Some((ends.pop()?, None)))
        {
            let mut stretch = Stretch { block, origin, barrier: None };
            for inst in stretch.insts(f) {
                budget.spend(1)?;
                if is_barrier(inst) {
                    stretch.barrier = Some(inst);
                    break;
                }
                if f.opcode(inst) == Opcode::EndAccess {
                    search.access_ends.push(inst);
                }
            }
            match origin {
                Some(_) => search.from_origins.push(stretch),
                None => drop(search.from_ends.insert(block, stretch.barrier)),
            }
            if stretch.barrier.is_none() {
                search.reached_starts.insert(block);
                ends.extend(f.predecessors(block).iter().copied().filter(|_| block != top));
            }
        }
        Ok(search)
    }

    /// Gives up the end of each block that is not reached from all its successors, until none is left.
    fn retreat(&mut self) {
        if self.from_ends.is_empty() {
            return;
        }
        let f = self.f;
        let is_left = |block: &Block| *block != self.top && self.reached_starts.contains(*block);
        let is_lost = |&(block, &barrier): &(Block, &Option<Inst>)| {
            barrier == Some(f.terminator(block)) || !f.successors(block).iter().all(is_left)
        };
        let mut lost: Worklist<Block> = self.from_ends.iter().filter(is_lost).map(|(block, _)| block).collect();
        let mut closed = EntitySet::new();
        while let Some(block) = lost.pop() {
            let Some(barrier) = self.from_ends.remove(block) else { continue };
            if barrier.is_none() {
                self.reached_starts.remove(block);
                lost.extend(f.predecessors(block).iter().copied());
            }
            // A stop at the start of a successor serves all of its predecessors.
            for &successor in f.successors(block).iter().filter(|&&successor| closed.insert(successor)) {
                lost.extend(f.predecessors(successor).iter().copied());
            }
        }
    }

    /// Whether `end` is crossed, and something stops before the start of its access scope.
    fn splits_scope(&self, end: Inst, budget: &Budget) -> Result<bool, Exhausted> {
        let f = self.f;
        let block = f.block_of(end);
        let is_after = |barrier: Option<Inst>, inst| barrier.is_none_or(|barrier| f.precedes(barrier, inst));
        budget.spend(self.from_origins.len())?;
        let local = self.from_origins.iter().find(|stretch| {
            stretch.block == block
                && stretch.origin.is_some_and(|origin| f.precedes(end, origin))
                && is_after(stretch.barrier, end)
        });
        let Some(barrier) = local.map(|stretch| stretch.barrier).or(self.from_ends.get(block).copied()) else {
            return Ok(false);
        };
        let Some(begin) = f.def_inst(f.operand(end, 0)) else { return Ok(true) };
        let (mut inside, mut next) = (Worklist::new(), Some((block, barrier)));
        while let Some((block, barrier)) = next {
            budget.spend(1)?;
            if block == f.block_of(begin) {
                if !is_after(barrier, begin) {
                    return Ok(true);
                }
            } else if barrier.is_some() || self.stops_at_start(block) {
                return Ok(true);
            } else {
                inside.extend(f.predecessors(block).iter().copied());
            }
            next = inside.pop().and_then(|block| Some((block, *self.from_ends.get(block)?)));
        }
        Ok(false)
    }

    fn stops_at_start(&self, block: Block) -> bool {
        block == self.top || self.f.predecessors(block).first().is_none_or(|&from| !self.from_ends.contains_key(from))
    }

    fn finish(self) -> Reachability {
        let mut reach = Reachability::default();
        let from_ends = self.from_ends.iter().map(|(block, &barrier)| Stretch { block, origin: None, barrier });
        self.from_origins.iter().copied().chain(from_ends).for_each(|stretch| {
            reach.stretches.push(stretch);
            match stretch.barrier {
                Some(barrier) => reach.stops.push(Point::After(barrier)),
                None if self.stops_at_start(stretch.block) => reach.stops.push(Point::Start(stretch.block)),
                None => {}
            }
        });
        reach
    }
}
