//! Whether two addresses surely overlap, because they are projected from the same value.

use smallvec::SmallVec;

use crate::ir::{Function, Inst, Opcode, Value};

/// An address is followed through at most this many projections and scopes.
const MAX_DEPTH: usize = 32;

/// An address as the value that it comes from and the projections on the way, innermost first.
pub(super) struct Path {
    pub root: Value,
    steps: SmallVec<Inst, 4>,
}

impl Path {
    pub fn of(f: &Function<'_>, address: Value) -> Self {
        let mut path = Self { root: address, steps: SmallVec::new() };
        for _ in 0..MAX_DEPTH {
            let Some(def) = f.def_inst(path.root) else { break };
            match f.opcode(def) {
                Opcode::StructElementAddr | Opcode::TupleElementAddr | Opcode::RefElementAddr | Opcode::ProjectBox => {
                    path.steps.push(def);
                }
                Opcode::BeginAccess
                | Opcode::BeginBorrow
                | Opcode::UncheckedTakeEnumDataAddr
                | Opcode::InitEnumDataAddr
                | Opcode::OpenExistentialAddr
                | Opcode::MarkDependence => {}
                _ => break,
            }
            path.root = f.operand(def, 0);
        }
        path
    }

    pub fn overlaps(&self, f: &Function<'_>, other: &Self) -> bool {
        let is_same_step = |(&first, &second): (&Inst, &Inst)| {
            f.opcode(first) == f.opcode(second) && f.text_after_operands(first) == f.text_after_operands(second)
        };
        self.root == other.root && self.steps.iter().rev().zip(other.steps.iter().rev()).all(is_same_step)
    }
}
