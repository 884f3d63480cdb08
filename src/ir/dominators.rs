//! The dominator tree, by the Semi-NCA algorithm, with constant-time queries.

use cranelift_entity::EntityRef;

use super::{Block, Def, Function, Inst, Value};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Node {
    parent: Option<Block>,
    depth: u32,
    /// The subtree is numbered `enter..enter + size` in preorder.
    enter: u32,
    size: u32,
}

/// The dominator tree of the reachable blocks. The editor drops it when an edge changes.
#[derive(Debug)]
pub struct Dominators {
    nodes: Vec<Node>,
    preorder: Vec<Block>,
}

impl Dominators {
    fn new(f: &Function<'_>) -> Self {
        let (blocks, parents) = immediate_dominators(f);
        let mut nodes = vec![Node { parent: None, depth: 0, enter: NONE, size: 1 }; f.block_capacity()];
        for index in (1..blocks.len()).rev() {
            nodes[blocks[parents[index] as usize].index()].size += nodes[blocks[index].index()].size;
        }
        let (mut preorder, mut next_child) = (blocks.clone(), vec![1; blocks.len()]);
        nodes[f.entry().index()].enter = 0;
        for (index, &block) in blocks.iter().enumerate().skip(1) {
            let parent = parents[index] as usize;
            let (enter, depth) = (next_child[parent], nodes[blocks[parent].index()].depth + 1);
            let node = &mut nodes[block.index()];
            *node = Node { parent: Some(blocks[parent]), depth, enter, size: node.size };
            next_child[parent] += node.size;
            next_child[index] = enter + 1;
            preorder[enter as usize] = block;
        }
        Self { nodes, preorder }
    }

    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.nodes[block.index()].parent
    }

    /// The distance from the entry block in the tree.
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block.index()].depth
    }

    /// Whether every path to `block` goes through `dominator`. So a block dominates itself, and
    /// any block dominates an unreachable one.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (outer, inner) = (self.nodes[dominator.index()], self.nodes[block.index()].enter);
        inner == NONE || (outer.enter <= inner && inner - outer.enter < outer.size)
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self.immediate_dominator(first).unwrap_or(second);
        }
        first
    }

    /// The reachable `block` and all that it dominates, each after its immediate dominator.
    pub fn subtree(&self, block: Block) -> &[Block] {
        let node = self.nodes[block.index()];
        self.preorder.get(node.enter as usize..).map_or(&[], |rest| &rest[..node.size as usize])
    }

    /// The blocks that `block` immediately dominates.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let mut rest = self.subtree(block).get(1..).unwrap_or(&[]);
        std::iter::from_fn(move || {
            let &child = rest.first()?;
            rest = &rest[self.nodes[child.index()].size as usize..];
            Some(child)
        })
    }
}

/// The reachable blocks in depth-first preorder, and for each the index of its immediate dominator.
fn immediate_dominators(f: &Function<'_>) -> (Vec<Block>, Vec<u32>) {
    let count = f.block_capacity();
    let (mut blocks, mut parents, mut number) =
        (Vec::with_capacity(count), Vec::with_capacity(count), vec![NONE; count]);
    let mut pending = Vec::with_capacity(count);
    pending.push((f.entry(), 0));
    while let Some((block, parent)) = pending.pop() {
        if number[block.index()] == NONE {
            number[block.index()] = blocks.len() as u32;
            pending.extend(f.successors(block).iter().rev().map(|&next| (next, blocks.len() as u32)));
            blocks.push(block);
            parents.push(parent);
        }
    }
    let mut semi: Vec<u32> = (0..blocks.len() as u32).collect();
    let (mut least, mut ancestors, mut path) = (semi.clone(), parents.clone(), Vec::new());
    for index in (1..blocks.len()).rev() {
        for from in f.predecessors(blocks[index]).iter().map(|from| number[from.index()]).filter(|&from| from != NONE) {
            // Compress the path through the nodes handled so far, keeping its least semidominator.
            let mut node = from as usize;
            while node > index && ancestors[node] as usize > index {
                path.push(node);
                node = ancestors[node] as usize;
            }
            while let Some(below) = path.pop() {
                (least[below], ancestors[below]) = (least[below].min(least[node]), ancestors[node]);
                node = below;
            }
            semi[index] = semi[index].min(least[from as usize]);
        }
        least[index] = semi[index];
    }
    for index in 1..blocks.len() {
        while parents[index] > semi[index] {
            parents[index] = parents[parents[index] as usize];
        }
    }
    (blocks, parents)
}

impl Function<'_> {
    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(self))
    }

    /// Whether `first` runs before `second` on every path to `second`.
    #[inline]
    pub fn strictly_dominates(&self, first: Inst, second: Inst) -> bool {
        let (from, to) = (self.block_of(first), self.block_of(second));
        if from == to {
            self.precedes(first, second)
        } else {
            from == self.entry() || self.dominators().dominates(from, to)
        }
    }

    /// Whether `value` may be an operand of `inst`.
    #[inline]
    pub fn is_available_at(&self, value: Value, inst: Inst) -> bool {
        match self.def(value) {
            Def::Result(def) => self.strictly_dominates(def, inst),
            Def::Argument(block) => {
                block == self.entry()
                    || block == self.block_of(inst)
                    || self.dominators().dominates(block, self.block_of(inst))
            }
            Def::Undef => true,
        }
    }
}
