//! Stack allocations are freed last in, first out.

use super::flow::Flow;
use crate::ir::{Inst, Opcode};

/// The newest allocation that is outstanding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum StackTop {
    #[default]
    Empty,
    /// An index into [`Flow::allocations`].
    Allocation(u32),
    /// Paths into a dead end disagreed, or an unknown instruction took part.
    Unknown,
}

impl Flow<'_, '_> {
    #[inline]
    pub fn nest_on_stack(&mut self, inst: Inst) {
        let f = self.f;
        if f.allocates_stack(inst) {
            let top = StackTop::Allocation(self.allocations.len() as u32);
            let below = std::mem::replace(&mut self.state_mut().stack, top);
            self.allocations.push((inst, below));
        } else if f.deallocates_stack(inst) {
            self.free(inst);
        }
    }

    fn free(&mut self, dealloc: Inst) {
        let f = self.f;
        let mut allocation = f.def_inst(f.operand(dealloc, 0));
        // An allocation can be freed under the name of a variable, or of a dependence on its captures.
        while let Some(marker) =
            allocation.filter(|&def| matches!(f.opcode(def), Opcode::MarkDependence | Opcode::MoveValue))
        {
            allocation = f.def_inst(f.operand(marker, 0));
        }
        match self.state.stack {
            StackTop::Allocation(top) if allocation == Some(self.allocations[top as usize].0) => {
                self.state_mut().stack = self.allocations[top as usize].1;
            }
            StackTop::Unknown => {}
            _ if f.may_contain(Opcode::Unknown) => self.state_mut().stack = StackTop::Unknown,
            _ => self.findings.report(dealloc, "this is not the newest stack allocation that is outstanding"),
        }
    }

    pub fn check_same_stack(&mut self, at: Inst, first: StackTop, second: StackTop) {
        if first != second && !self.f.may_contain(Opcode::Unknown) {
            self.findings.report(at, "the stack differs between the paths that meet after this branch");
        }
    }

    pub fn check_stack_is_empty(&mut self, exit: Inst) {
        if self.state.stack != StackTop::Empty && !self.f.may_contain(Opcode::Unknown) {
            self.findings.report(exit, "a stack allocation is not freed on the path that ends here");
        }
    }
}
