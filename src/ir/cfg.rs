//! Facts about the control-flow graph as a whole: order, reachability, dead ends and loops.

use std::cell::OnceCell;

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;

use super::{Block, Flags, Function, Opcode};

const UNREACHABLE: u32 = u32::MAX;

/// The reachable blocks in order. The editor drops it when an edge changes.
#[derive(Debug)]
pub struct Cfg {
    reverse_postorder: Vec<Block>,
    position: Vec<u32>,
    reaches_exit: OnceCell<FixedBitSet>,
    in_cycle: OnceCell<FixedBitSet>,
}

impl Cfg {
    fn new(f: &Function<'_>) -> Self {
        let mut position = vec![UNREACHABLE; f.block_capacity()];
        let mut order = Vec::with_capacity(f.block_capacity());
        let mut stack = Vec::with_capacity(f.block_capacity());
        stack.push((f.entry(), f.successors(f.entry()).iter()));
        position[f.entry().index()] = 0;
        while let Some((block, successors)) = stack.last_mut() {
            // Last successor first, so that the order follows the usual layout.
            match successors.rfind(|next| position[next.index()] == UNREACHABLE) {
                Some(&next) => {
                    position[next.index()] = 0;
                    stack.push((next, f.successors(next).iter()));
                }
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        for (index, block) in order.iter().enumerate() {
            position[block.index()] = index as u32;
        }
        Self { reverse_postorder: order, position, reaches_exit: OnceCell::new(), in_cycle: OnceCell::new() }
    }

    /// The reachable blocks, each after its dominators.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// The index of a reachable block in [`Self::reverse_postorder`].
    #[inline]
    pub fn position(&self, block: Block) -> Option<usize> {
        self.position.get(block.index()).filter(|&&position| position != UNREACHABLE).map(|&position| position as usize)
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block).is_some()
    }
}

impl Function<'_> {
    pub fn cfg(&self) -> &Cfg {
        self.cfg.get_or_init(|| Cfg::new(self))
    }

    /// Whether no path from `block` leaves the function. An infinite loop is a dead end.
    pub fn is_dead_end(&self, block: Block) -> bool {
        !self.cfg().reaches_exit.get_or_init(|| self.blocks_reaching_an_exit()).contains(block.index())
    }

    /// Whether control can come back to the reachable `block`.
    pub fn is_in_loop(&self, block: Block) -> bool {
        self.cfg().in_cycle.get_or_init(|| self.blocks_in_cycles()).contains(block.index())
    }

    fn blocks_reaching_an_exit(&self) -> FixedBitSet {
        let exits = |&block: &Block| {
            let opcode = self.opcode(self.terminator(block));
            opcode.has(Flags::EXITS) || (opcode == Opcode::Unknown && self.successors(block).is_empty())
        };
        let mut reached = FixedBitSet::with_capacity(self.block_capacity());
        let mut pending: Vec<_> = self.blocks().filter(exits).collect();
        while let Some(block) = pending.pop() {
            if !reached.put(block.index()) {
                pending.extend(self.predecessors(block));
            }
        }
        reached
    }

    /// Kosaraju's algorithm: walking backwards in reverse postorder finds one component at a time.
    fn blocks_in_cycles(&self) -> FixedBitSet {
        let cfg = self.cfg();
        let mut assigned = FixedBitSet::with_capacity(self.block_capacity());
        let mut in_cycle = assigned.clone();
        let mut pending = Vec::new();
        for &root in cfg.reverse_postorder() {
            pending.extend((!assigned.put(root.index())).then_some(root));
            while let Some(block) = pending.pop() {
                for &from in self.predecessors(block) {
                    let is_new = cfg.is_reachable(from) && !assigned.put(from.index());
                    if is_new || from == block {
                        in_cycle.extend([from.index(), block.index()]);
                    }
                    pending.extend(is_new.then_some(from));
                }
            }
        }
        in_cycle
    }
}
