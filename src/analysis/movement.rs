//! How far the `destroy_value`s of one lifetime move when they are hoisted.

use smallvec::SmallVec;

use super::reachability::Reachability;
use crate::ir::{Block, EntitySet, Function, Inst, Opcode};

#[derive(Debug, Default)]
pub struct Movement {
    /// The destroys whose lifetime now ends earlier.
    pub destroys: SmallVec<Inst, 2>,
    /// The instructions that they cross, other than destroys.
    pub distance: usize,
}

impl Movement {
    /// `is_uncrossed` names what `hoisted` covers and the rewrite does not cross after all: a destroy
    /// that stays, and instructions that are deleted or remain within the lifetime.
    pub fn measure(f: &Function<'_>, hoisted: &Reachability, is_uncrossed: impl Fn(Inst) -> bool) -> Self {
        let counts =
            |&inst: &Inst| !matches!(f.opcode(inst), Opcode::DestroyValue | Opcode::DestroyAddr) && !is_uncrossed(inst);
        let lengths: SmallVec<usize, 4> =
            hoisted.stretches.iter().map(|stretch| stretch.insts(f).filter(counts).count()).collect();
        let stretches = || hoisted.stretches.iter().zip(&lengths);
        let crossed_ends: EntitySet<Block> = (stretches()
            .filter(|(above, length)| above.origin.is_none() && **length > 0))
        .map(|(above, _)| above.block)
        .collect();
        let leaves_block = |origin| f.predecessors(f.block_of(origin)).iter().any(|&from| crossed_ends.contains(from));
        let moved = stretches().filter_map(|(stretch, &length)| {
            let origin = stretch.origin.filter(|&origin| !is_uncrossed(origin))?;
            (length > 0 || (stretch.barrier.is_none() && leaves_block(origin))).then_some(origin)
        });
        let destroys: SmallVec<_, _> = moved.collect();
        Self { distance: if destroys.is_empty() { 0 } else { lengths.iter().sum() }, destroys }
    }
}
