//! Reference-count identity: which values a retain or release has the same effect on.
//!
//! A cast of a reference is counted as that reference, and so is an aggregate whose only counted
//! part it is. Identity stops at an aggregate with a deinit, whose release does more than that.

use super::decomposition::{decompose, may_decompose};
use crate::ir::{Function, Inst, Opcode, Value};

/// Stopping early is sound. The bound also ends a cycle in unreachable code.
const MAX_STEPS: usize = 32;

impl Function<'_> {
    /// The earliest value that is counted exactly as `value` is. Its definition dominates that of `value`.
    pub fn rc_root(&self, value: Value) -> Value {
        std::iter::successors(Some(value), |&value| self.rc_source(value)).take(MAX_STEPS).last().unwrap_or(value)
    }

    /// The operands of a `struct`, `tuple` or `enum` that are not known to be trivial.
    pub fn counted_operands(&self, aggregate: Inst) -> impl Iterator<Item = Value> {
        self.operands(aggregate).filter(|&part| !self.value_type(part).is_some_and(|ty| self.is_trivial(ty).is_yes()))
    }

    fn rc_source(&self, value: Value) -> Option<Value> {
        let sole_edge = || self.single_predecessor(self.def_block(value)).and(self.producing_terminator(value));
        let inst = self.def_inst(value).or_else(sole_edge)?;
        let is_divisible = |whole| self.value_type(whole).is_some_and(|ty| may_decompose(self, ty).is_ok());
        match self.opcode(inst) {
            Opcode::Upcast
            | Opcode::UncheckedRefCast
            | Opcode::InitExistentialRef
            | Opcode::OpenExistentialRef
            | Opcode::ConvertFunction => Some(self.operand(inst, 0)),
            Opcode::Struct | Opcode::Tuple | Opcode::Enum => {
                let mut parts = self.counted_operands(inst);
                parts.next().filter(|_| parts.next().is_none() && is_divisible(value))
            }
            Opcode::UncheckedEnumData | Opcode::SwitchEnum => {
                Some(self.operand(inst, 0)).filter(|&whole| is_divisible(whole))
            }
            Opcode::StructExtract | Opcode::TupleExtract => {
                let whole = self.operand(inst, 0);
                let aggregate = decompose(self, self.value_type(whole)?).ok()?;
                let extracted = aggregate.projected_index(self, inst)?;
                let mut parts = aggregate.parts.iter().enumerate();
                parts.all(|(index, part)| index == extracted || self.is_trivial(part.ty).is_yes()).then_some(whole)
            }
            _ => None,
        }
    }
}
