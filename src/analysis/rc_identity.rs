//! Reference-count identity: which values a retain or release has the same effect on.
//!
//! A cast of a reference is counted as that reference, and so is an aggregate whose only counted
//! part it is. Identity stops at an aggregate with a deinit, whose release does more than that.

use super::decomposition::{decompose, may_decompose};
use crate::ir::{Function, Inst, Opcode, Value};
use crate::types::DeclKind;

/// Stopping early is sound. The bound also ends a cycle in unreachable code.
const MAX_STEPS: usize = 32;

impl Function<'_> {
    /// The earliest value that is counted exactly as `value` is. Its definition dominates that of `value`.
    pub fn rc_root(&self, value: Value) -> Value {
        self.rc_chain(value).last().unwrap_or(value)
    }

    /// Like [`Self::rc_root`], but short of any noncopyable aggregate, which must not be retained.
    pub fn copyable_rc_root(&self, value: Value) -> Value {
        self.copyable_rc_chain(value).last().unwrap_or(value)
    }

    /// `value`, then each earlier value that is counted as it is, up to its [`Self::copyable_rc_root`].
    pub fn copyable_rc_chain(&self, value: Value) -> impl Iterator<Item = Value> {
        self.rc_chain(value).take_while(move |&source| source == value || !self.value_facts(source).copyable.is_no())
    }

    fn rc_chain(&self, value: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(value), |&value| self.rc_source(value)).take(MAX_STEPS)
    }

    /// Whether a checked cast yields the reference that it is given. One from an existential or a
    /// generic type may open a box or bridge a value, and release the original.
    pub fn cast_keeps_reference(&self, cast: Inst) -> bool {
        let source = self.value_type(self.operand(cast, 0)).and_then(|ty| self.type_scope().declaration(ty));
        source.is_some_and(|source| source.kind == DeclKind::Class)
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
            Opcode::CheckedCastBr => self.cast_keeps_reference(inst).then(|| self.operand(inst, 0)),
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
