//! Puts a variable that several blocks define into SSA form.
//!
//! [`Placement`] only reads, so it can be part of a plan. It walks back from the blocks that need
//! the variable, assumes a phi at the start of every block that it meets, and then drops each phi
//! that merges only one source. The cost is that of the variable's live range.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::ir::{Block, Editor, EntityMap, Function, Opcode, Ownership, Value};
use crate::types::Ty;

/// Where the variable's value comes from. `D` is whatever the caller knows a definition by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<D> {
    Definition(D),
    /// A phi at the start of this block.
    Phi(Block),
    /// No path defines it.
    Undefined,
}

/// The source of a variable at the start of each block where it is live.
pub struct Placement<D> {
    at_start: EntityMap<Block, Source<D>>,
    /// The defining blocks whose definition is live at their end.
    at_end: EntityMap<Block, D>,
}

impl<D: Copy + PartialEq> Placement<D> {
    /// `needed` are the blocks at whose start the variable is wanted. `definition` gives what a
    /// block leaves in it, if the block defines it.
    pub fn new(
        f: &Function<'_>,
        needed: impl IntoIterator<Item = Block>,
        definition: impl Fn(Block) -> Option<D>,
    ) -> Self {
        let mut placement = Self { at_start: EntityMap::new(), at_end: EntityMap::new() };
        let mut pending: SmallVec<Block, 8> = needed.into_iter().collect();
        while let Some(block) = pending.pop() {
            if placement.at_start.insert(block, Source::Phi(block)).is_some() {
                continue;
            }
            for &from in f.predecessors(block) {
                match definition(from) {
                    Some(defined) => _ = placement.at_end.insert(from, defined),
                    None => pending.push(from),
                }
            }
        }
        placement.drop_needless_phis(f);
        placement
    }

    fn drop_needless_phis(&mut self, f: &Function<'_>) {
        // For each phi, the phis that were last seen to merge it with something else.
        let mut waiting = EntityMap::<Block, SmallVec<Block, 2>>::new();
        let mut queue: VecDeque<Block> = self.at_start.keys().rev().collect();
        while let Some(block) = queue.pop_front() {
            if self.at_start(block) != Source::Phi(block) {
                continue;
            }
            let mut distinct = SmallVec::<Source<D>, 2>::new();
            for &from in f.predecessors(block) {
                let source = match self.at_end.get(from) {
                    Some(&defined) => Source::Definition(defined),
                    None => self.resolve(from),
                };
                if source != Source::Phi(block) && !distinct.contains(&source) {
                    distinct.push(source);
                }
                if distinct.len() == 2 {
                    break;
                }
            }
            if distinct.len() < 2 {
                let source = distinct.pop().unwrap_or(Source::Undefined);
                self.at_start.insert(block, source);
                let mut woken = waiting.remove(block).unwrap_or_default();
                // Only a phi that waits on both of two phis gains by their union, so the shorter list will do.
                if let Source::Phi(survivor) = source {
                    let others = waiting.get_or_insert_with(survivor, SmallVec::new);
                    if woken.len() > others.len() {
                        std::mem::swap(&mut woken, others);
                        queue.push_back(survivor);
                    }
                }
                queue.extend(woken);
            }
            for source in distinct {
                if let Source::Phi(merged) = source {
                    waiting.get_or_insert_with(merged, SmallVec::new).push(block);
                }
            }
        }
        for block in self.at_start.keys().collect::<SmallVec<Block, 8>>() {
            self.resolve(block);
        }
    }

    /// Follows the dropped phis from `block`, and points each of them at the answer.
    fn resolve(&mut self, block: Block) -> Source<D> {
        let (mut passed, mut at) = (SmallVec::<Block, 8>::new(), block);
        while let Source::Phi(next) = self.at_start(at)
            && next != at
        {
            passed.push(std::mem::replace(&mut at, next));
        }
        let source = self.at_start(at);
        for block in passed {
            self.at_start.insert(block, source);
        }
        source
    }

    /// The source at the start of a block where the variable is live.
    pub fn at_start(&self, block: Block) -> Source<D> {
        *self.at_start.get(block).expect("the variable is not live there")
    }

    /// The source at the end of a predecessor of a block where the variable is live.
    pub fn at_end(&self, block: Block) -> Source<D> {
        self.at_end.get(block).map_or_else(|| self.at_start(block), |&defined| Source::Definition(defined))
    }

    pub fn is_live_at_start(&self, block: Block) -> bool {
        self.at_start.contains_key(block)
    }

    /// The blocks at whose start the variable is live.
    pub fn live_blocks(&self) -> impl ExactSizeIterator<Item = Block> {
        self.at_start.keys()
    }

    /// The blocks that need a phi.
    pub fn phi_blocks(&self) -> impl Iterator<Item = Block> {
        self.live_blocks().filter(|&block| self.at_start(block) == Source::Phi(block))
    }
}

/// The block arguments of a [`Placement`], between [`Self::insert`] and [`Self::connect`].
pub struct Phis<'p, D> {
    placement: &'p Placement<D>,
    ty: Ty,
    arguments: EntityMap<Block, Value>,
}

impl<'p, D: Copy + PartialEq> Phis<'p, D> {
    /// Adds the phis, so that definitions can be built from them. `ty` must be spellable if any
    /// source is a phi or undefined.
    pub fn insert(edit: &mut Editor<'_, '_>, placement: &'p Placement<D>, ty: Ty, ownership: Ownership) -> Self {
        let mut arguments = EntityMap::new();
        for block in placement.phi_blocks() {
            arguments.insert(block, edit.add_argument(block, ownership, ty));
        }
        Self { placement, ty, arguments }
    }

    /// The phi of a block that needs one.
    pub fn at(&self, block: Block) -> Value {
        *self.arguments.get(block).expect("the block has no phi")
    }

    /// The value that `source` stands for.
    pub fn value(&self, edit: &mut Editor<'_, '_>, source: Source<D>, value_of: impl Fn(D) -> Value) -> Value {
        match source {
            Source::Definition(defined) => value_of(defined),
            Source::Phi(block) => self.at(block),
            Source::Undefined => edit.undef(self.ty),
        }
    }

    /// Makes every branch to a phi pass its value, and returns the phis. Those branches are new
    /// instructions afterwards, and an edge that could not carry an argument is split.
    pub fn connect(self, edit: &mut Editor<'_, '_>, value_of: impl Fn(D) -> Value) -> EntityMap<Block, Value> {
        for block in self.arguments.keys() {
            let mut predecessors = SmallVec::<Block, 4>::from(edit.predecessors(block));
            predecessors.sort_unstable();
            predecessors.dedup();
            for from in predecessors {
                let value = self.value(edit, self.placement.at_end(from), &value_of);
                for edge in 0..edit.successors(from).len() {
                    if edit.successors(from)[edge] == block {
                        pass_along_edge(edit, from, edge, value);
                    }
                }
            }
        }
        self.arguments
    }
}

/// Appends `value` to what edge number `edge` of `from` passes, for its target's last argument.
fn pass_along_edge(edit: &mut Editor<'_, '_>, from: Block, edge: usize, value: Value) {
    let can_pass = matches!(edit.opcode(edit.terminator(from)), Opcode::Br | Opcode::CondBr);
    let (from, edge) = if can_pass { (from, edge) } else { (edit.split_edge(from, edge), 0) };
    let mut passed: SmallVec<Value, 4> =
        edit.branch_arguments(edit.terminator(from), edge).map(|operand| edit.used_value(operand)).collect();
    // A block that splits an edge repeats every argument of the target, the new one too.
    let repeated = if can_pass { None } else { passed.pop() };
    passed.push(value);
    edit.set_branch_arguments(from, edge, &passed);
    if let Some(argument) = repeated {
        edit.remove_argument(argument);
    }
}
