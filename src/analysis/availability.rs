//! The availability boundary: the last places where a value that is not ended could still be.

use smallvec::SmallVec;

use super::liveness::{Interest, Liveness};
use crate::ir::{Block, EntitySet, Function, Inst, Value, Worklist};

/// The paths on which a lifetime is never ended.
#[derive(Debug, Default)]
pub struct OpenPaths {
    /// The terminators up to which the value is available: each has no successor, or leads to a
    /// block that some other path reaches without the value.
    pub ends: SmallVec<Inst, 4>,
    /// The terminators that take the value around a loop again, perhaps for ever.
    pub latches: SmallVec<Inst, 2>,
    /// How many blocks were visited to find them.
    pub blocks_visited: usize,
}

impl Function<'_> {
    /// Whether any block is a dead end, where lifetimes may lack their ends.
    pub fn has_dead_ends(&self) -> bool {
        self.blocks().any(|block| self.is_dead_end(block))
    }

    /// The instruction that defines `value`, or the first of the block whose argument it is.
    pub fn first_inst_of(&self, value: Value) -> Inst {
        self.def_inst(value).unwrap_or_else(|| self.first_inst(self.def_block(value)))
    }
}

/// Follows `value` from wherever `liveness` stops without ending it.
pub fn open_paths(f: &Function<'_>, value: Value, liveness: &Liveness) -> OpenPaths {
    let (boundary, def_block) = (liveness.boundary(f), f.def_block(value));
    let open_users = boundary.last_users.iter().filter(|&&user| liveness.interest(user) != Some(Interest::Ending));
    let starts: EntitySet<Block> = (open_users.map(|&user| f.block_of(user)))
        .chain(boundary.edges.iter().map(|edge| edge.to))
        .chain(boundary.dead_def.map(|_| def_block))
        .collect();
    if starts.is_empty() {
        return OpenPaths::default();
    }

    let mut region: Worklist<Block> = starts.iter().collect();
    while let Some(block) = region.pop() {
        region.extend(f.successors(block).iter().copied().filter(|&next| next != def_block));
    }
    let region = region.into_seen();
    let is_inherited = |&block: &Block| region.contains(block) && !starts.contains(block);
    let is_joined = |&block: &Block| f.predecessors(block).iter().any(|&from| !region.contains(from));
    let mut unavailable: Worklist<Block> = region.iter().filter(is_inherited).filter(is_joined).collect();
    while let Some(block) = unavailable.pop() {
        unavailable.extend(f.successors(block).iter().copied().filter(is_inherited));
    }

    let loses_it = |&next: &Block| next == def_block || unavailable.seen().contains(next);
    let is_last = |&block: &Block| f.successors(block).is_empty() || f.successors(block).iter().any(loses_it);
    let available = region.iter().filter(|&block| !unavailable.seen().contains(block));
    let is_latch = |&block: &Block| {
        f.successors(block).iter().any(|next| !loses_it(next) && f.cfg().position(*next) <= f.cfg().position(block))
    };
    OpenPaths {
        latches: available.clone().filter(is_latch).map(|block| f.terminator(block)).collect(),
        ends: available.filter(is_last).map(|block| f.terminator(block)).collect(),
        blocks_visited: region.len(),
    }
}
