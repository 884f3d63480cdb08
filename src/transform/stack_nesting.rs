//! Puts stack deallocations back in last-in, first-out order, by delaying those that come too early.
//!
//! ```text
//! %a = alloc_stack $A        %a = alloc_stack $A
//! %b = alloc_stack $B        %b = alloc_stack $B
//! dealloc_stack %a      =>   dealloc_stack %b
//! dealloc_stack %b           dealloc_stack %a
//! ```
//!
//! Each allocation must be freed once on every path that leaves the function or comes round to
//! it again. Paths into a dead end may leave any outstanding; where two of them meet with
//! different stacks, nothing that either holds is freed any more.

use cranelift_entity::EntityRef;

use crate::ir::{Block, Editor, EntityMap, Function, Inst, Opcode, Value};

/// Repairs the whole function, in time linear in its size and in the deallocations that it adds.
pub fn repair_stack_nesting(edit: &mut Editor<'_, '_>) {
    let mut meetings = vec![Meeting::default(); edit.block_capacity()];
    for &block in edit.cfg().reverse_postorder() {
        forward_successors(edit, block).for_each(|next| meetings[next.index()].missing_edges += 1);
    }
    let mut walk = Walk::default();
    // Depth first, so that the delays of a block's own path are a prefix of those recorded.
    let mut ready = vec![(edit.entry(), None, 0)];
    while let Some((block, mut stack, delay_count)) = ready.pop() {
        walk.keep_delays(delay_count);
        let mut cursor = Some(edit.first_inst(block));
        while let Some(inst) = cursor {
            cursor = edit.next(inst);
            walk.step(edit, inst, &mut stack);
        }
        for next in forward_successors(edit, block) {
            let meeting = &mut meetings[next.index()];
            let merged = stack.filter(|_| meeting.stack.is_none_or(|other| other == stack));
            (meeting.stack, meeting.missing_edges) = (Some(merged), meeting.missing_edges - 1);
            if meeting.missing_edges == 0 {
                ready.push((next, merged, walk.delayed.len()));
            }
        }
    }
}

fn forward_successors(f: &Function<'_>, block: Block) -> impl Iterator<Item = Block> {
    f.successors(block).iter().copied().filter(move |&next| f.cfg().position(next) > f.cfg().position(block))
}

/// A deallocation may name its allocation through moves and dependences.
fn freed_allocation(f: &Function<'_>, dealloc: Inst) -> Value {
    let mut value = f.operand(dealloc, 0);
    while let Some(def) = f.defined_by(value, Opcode::MoveValue).or(f.defined_by(value, Opcode::MarkDependence)) {
        value = f.operand(def, 0);
    }
    value
}

/// The newest outstanding allocation. It determines the rest, through [`Walk::below`].
type Stack = Option<Inst>;

/// What has arrived at a block so far.
#[derive(Clone, Copy, Default)]
struct Meeting {
    stack: Option<Stack>,
    missing_edges: u32,
}

#[derive(Default)]
struct Walk {
    /// The stack on which each allocation was made.
    below: EntityMap<Inst, Stack>,
    /// The erased deallocation of each allocation that was freed too early on this path, oldest first.
    delayed: EntityMap<Inst, Inst>,
}

impl Walk {
    fn keep_delays(&mut self, count: usize) {
        while let Some(newest) = { self.delayed.keys().skip(count).next_back() } {
            self.delayed.remove(newest);
        }
    }

    fn step(&mut self, edit: &mut Editor<'_, '_>, inst: Inst, stack: &mut Stack) {
        if edit.allocates_stack(inst) {
            self.below.insert(inst, *stack);
            *stack = Some(inst);
            return;
        }
        if !edit.deallocates_stack(inst) {
            return;
        }
        let Some(alloc) = edit.def_inst(freed_allocation(edit, inst)) else { return };
        let Some(&below) = self.below.get(alloc) else { return };
        if *stack != Some(alloc) {
            self.delayed.insert(alloc, inst);
            edit.erase(inst);
            return;
        }
        *stack = below;
        let mut builder = edit.after(inst);
        while let Some((top, &dealloc)) = stack.and_then(|top| Some((top, self.delayed.get(top)?))) {
            let slot = freed_allocation(&builder, dealloc);
            builder.duplicate(dealloc, &[slot]);
            *stack = *self.below.get(top).expect("an allocation on the stack has been visited");
        }
    }
}
