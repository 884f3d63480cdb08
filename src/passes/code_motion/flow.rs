//! How far the retains or the releases of one value can move, all at once.
//!
//! Each runs along its block until something stops it, as the next of them does. At a block's edge
//! it goes on if another arrives by every other edge too. That is assumed of a loop's edges until
//! shown false, so a loop with nothing in the way is crossed.

use smallvec::SmallVec;

use crate::analysis::budget::{Budget, Exhausted};
use crate::analysis::retains::RETAINS;
use crate::ir::{Attrs, Block, Editor, EntityMap, EntitySet, Function, Inst, Opcode, Value};
use crate::transform::reference_counts::Counting;

pub(super) type Insts = SmallVec<Inst, 2>;

/// The reachable ones of `counts`, by the value that they count.
pub(super) fn by_root(f: &Function<'_>, counts: impl IntoIterator<Item = Inst>) -> EntityMap<Value, Insts> {
    let mut groups = EntityMap::<Value, Insts>::new();
    for count in counts.into_iter().filter(|&count| f.cfg().is_reachable(f.block_of(count))) {
        groups.get_or_insert_with(f.copyable_rc_root(f.operand(count, 0)), SmallVec::new).push(count);
    }
    groups
}

/// Retains or releases that can only move together.
#[derive(Default)]
pub(super) struct Web {
    pub sources: Insts,
    /// One goes before each of these.
    pub stops: Insts,
}

impl Web {
    /// Whether it would come to rest where it is, and is not a `release_value` of one reference.
    pub fn is_settled(&self, f: &Function<'_>, root: Value) -> bool {
        let (&[source], &[stop]) = (&self.sources[..], &self.stops[..]) else { return false };
        // Retains that wait for the same instruction have no better order.
        let is_passed =
            |&inst: &Inst| inst != stop && RETAINS.contains(&f.opcode(inst)) && f.operand(source, 0) == root;
        let is_at_rest = stop == source || f.insts_after(source).find(|inst| !is_passed(inst)) == Some(stop);
        is_at_rest && (f.opcode(source) != Opcode::ReleaseValue || f.counting(root) == Counting::General)
    }

    /// Counts `root` before each stop. The sources are the caller's to erase.
    pub fn place(&self, edit: &mut Editor<'_, '_>, root: Value) {
        let source = self.sources[0];
        // The code may know a reference where the declarations do not.
        let knows_better = edit.operand(source, 0) == root && edit.counting(root) == Counting::General;
        for &stop in &self.stops {
            let mut build = edit.before(stop);
            if knows_better {
                build.unary(build.opcode(source), Attrs::empty(), root);
            } else {
                build.count_like(source, root);
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Down,
    Up,
}

pub(super) struct Flow<'f, 'a> {
    pub f: &'f Function<'a>,
    pub direction: Direction,
    pub budget: &'f Budget,
    pub root: Value,
    pub is_in_the_way: &'f dyn Fn(Inst) -> bool,
}

/// Where a stretch of motion within one block begins.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Source(Inst),
    Edge(Block),
}

/// For each origin, the instruction that it stops before, or `None` if it reaches the block's far edge.
#[derive(Default)]
struct Stretches {
    of_sources: EntityMap<Inst, Option<Inst>>,
    of_edges: EntityMap<Block, Option<Inst>>,
    /// The stretch that reaches the far edge of each block.
    leaving: EntityMap<Block, Origin>,
}

impl Flow<'_, '_> {
    pub fn webs(&self, sources: &[Inst]) -> Result<Vec<Web>, Exhausted> {
        let mut stretches = self.spread(sources)?;
        self.retract(&mut stretches)?;
        Ok(sources.iter().filter_map(|&source| self.take_web(&mut stretches, source)).collect())
    }

    /// Follows `sources` into every block that they might all reach.
    fn spread(&self, sources: &[Inst]) -> Result<Stretches, Exhausted> {
        let (f, is_source) = (self.f, sources.iter().copied().collect::<EntitySet<Inst>>());
        let (mut stretches, mut arrivals) = (Stretches::default(), EntityMap::<Block, usize>::new());
        let mut pending: SmallVec<Origin, 8> = sources.iter().copied().map(Origin::Source).collect();
        while let Some(origin) = pending.pop() {
            let (block, stop) = (self.block(origin), self.follow(origin, &is_source)?);
            match origin {
                Origin::Source(source) => stretches.of_sources.insert(source, stop),
                Origin::Edge(block) => stretches.of_edges.insert(block, stop),
            };
            if stop.is_none() {
                stretches.leaving.insert(block, origin);
                for &next in self.onward(block) {
                    let (arrived, edges) = (arrivals.get_or_insert_with(next, || 0), self.inward(next).len());
                    *arrived += 1;
                    if *arrived == if edges > 1 && f.is_in_loop(next) { 1 } else { edges } {
                        pending.push(Origin::Edge(next));
                    }
                }
            }
        }
        Ok(stretches)
    }

    /// Gives up the blocks that nothing reaches by some edge after all.
    fn retract(&self, stretches: &mut Stretches) -> Result<(), Exhausted> {
        let mut pending = Vec::new();
        for block in stretches.of_edges.keys() {
            self.budget.spend(self.inward(block).len())?;
            let is_missed = self.inward(block).iter().any(|&from| !stretches.leaving.contains_key(from));
            pending.extend(is_missed.then_some(block));
        }
        while let Some(block) = pending.pop() {
            if stretches.of_edges.remove(block) == Some(None) {
                stretches.leaving.remove(block);
                pending.extend(self.onward(block));
            }
        }
        Ok(())
    }

    /// Removes all that is connected to `source`. `None` if an earlier web has taken it.
    fn take_web(&self, stretches: &mut Stretches, source: Inst) -> Option<Web> {
        let (mut web, mut entered) = (Web::default(), EntitySet::new());
        let mut pending = SmallVec::<Origin, 8>::from([Origin::Source(source)]);
        while let Some(origin) = pending.pop() {
            let stop = match origin {
                Origin::Source(source) => stretches.of_sources.remove(source).inspect(|_| web.sources.push(source)),
                Origin::Edge(block) if entered.insert(block) => {
                    pending.extend(self.inward(block).iter().filter_map(|&from| stretches.leaving.get(from).copied()));
                    stretches.of_edges.get(block).copied()
                }
                Origin::Edge(_) => None,
            };
            let (block, onward) = (self.block(origin), self.onward(self.block(origin)));
            match stop {
                None => {}
                Some(Some(stop)) => web.stops.push(stop),
                // Without critical edges, it enters all of them or none.
                Some(None) if stretches.of_edges.contains_key(onward[0]) => {
                    pending.extend(onward.iter().copied().map(Origin::Edge));
                }
                Some(None) => web.stops.push(self.far_end(block)),
            }
        }
        (!web.sources.is_empty()).then_some(web)
    }

    /// The instruction that the stretch from `origin` stops before, unless it can leave its block.
    fn follow(&self, origin: Origin, is_source: &EntitySet<Inst>) -> Result<Option<Inst>, Exhausted> {
        let (f, block, is_down) = (self.f, self.block(origin), self.direction == Direction::Down);
        let step = |&inst: &Inst| if is_down { f.next(inst) } else { f.prev(inst) };
        let first = match origin {
            Origin::Source(source) => step(&source),
            Origin::Edge(_) if is_down => Some(f.first_inst(block)),
            Origin::Edge(_) => f.prev(f.terminator(block)),
        };
        for inst in std::iter::successors(first, step) {
            self.budget.spend(1)?;
            if is_source.contains(inst) || f.def_inst(self.root) == Some(inst) || (self.is_in_the_way)(inst) {
                return Ok(if is_down { Some(inst) } else { f.next(inst) });
            }
        }
        let onward = self.onward(block);
        self.budget.spend(1 + onward.len())?;
        let is_open = |&next: &Block| {
            (onward.len() == 1 || self.inward(next).len() == 1)
                && (is_down || (f.cfg().is_reachable(next) && !(self.is_in_the_way)(f.terminator(next))))
        };
        let leaves = !onward.is_empty() && (is_down || f.def_block(self.root) != block) && onward.iter().all(is_open);
        Ok((!leaves).then(|| self.far_end(block)))
    }

    fn block(&self, origin: Origin) -> Block {
        match origin {
            Origin::Source(source) => self.f.block_of(source),
            Origin::Edge(block) => block,
        }
    }

    fn far_end(&self, block: Block) -> Inst {
        if self.direction == Direction::Down { self.f.terminator(block) } else { self.f.first_inst(block) }
    }

    fn onward(&self, block: Block) -> &[Block] {
        if self.direction == Direction::Down { self.f.successors(block) } else { self.f.predecessors(block) }
    }

    fn inward(&self, block: Block) -> &[Block] {
        if self.direction == Direction::Down { self.f.predecessors(block) } else { self.f.successors(block) }
    }
}
