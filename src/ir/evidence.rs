//! Type facts, with the gaps filled by what a valid function's own code proves.

use super::{Attrs, Function, Inst, Opcode, Value};
use crate::types::Truth::{No, Unknown, Yes};
use crate::types::{Facts, Truth, Ty};

const UNKNOWN: Facts =
    Facts { trivial: Unknown, loadable: Unknown, copyable: Unknown, contains_deinit: Unknown, eager_move: Unknown };

impl Function<'_> {
    /// Everything that is known of `ty`, or of the type that it is the address of.
    pub fn facts(&self, ty: Ty) -> Facts {
        self.facts_until(ty, |facts| ![facts.trivial, facts.loadable, facts.copyable].contains(&Unknown))
    }

    /// The facts of the type of `value`, or of the type stored at it.
    pub fn value_facts(&self, value: Value) -> Facts {
        self.value_type(value).map_or(UNKNOWN, |ty| self.facts(ty))
    }

    pub fn is_trivial(&self, ty: Ty) -> Truth {
        self.facts_until(ty, |facts| !facts.trivial.is_unknown()).trivial
    }

    /// One of [`Self::value_facts`], which seldom needs the code to be searched for evidence.
    pub fn is_value_trivial(&self, value: Value) -> Truth {
        self.value_type(value).map_or(Unknown, |ty| self.is_trivial(ty))
    }

    /// Like [`Self::is_value_trivial`].
    pub fn is_value_copyable(&self, value: Value) -> Truth {
        self.value_type(value).map_or(Unknown, |ty| self.facts_until(ty, |facts| !facts.copyable.is_unknown()).copyable)
    }

    /// Reads the code for evidence only if declarations do not give what `is_enough` wants.
    fn facts_until(&self, ty: Ty, is_enough: impl Fn(Facts) -> bool) -> Facts {
        let declared = self.type_scope().facts(ty);
        if is_enough(declared) || self.has_gathered_evidence.replace(true) {
            return declared;
        }
        self.gather_evidence();
        self.type_scope().facts(ty)
    }

    fn gather_evidence(&self) {
        let learn = |value, facts| self.value_type(value).into_iter().for_each(|ty| self.type_scope().learn(ty, facts));
        // Erased instructions were valid too, and an answer must not depend on when it was asked.
        for inst in self.storage.insts.keys() {
            if let Some((value, facts)) = self.evidence_in(inst) {
                learn(value, facts);
            }
        }
        for block in self.blocks().filter(|_| self.has_ownership) {
            for &argument in self.arguments(block).iter().filter(|&&argument| !self.is_address(argument)) {
                match self.ownership(argument) {
                    super::Ownership::None if block == self.entry() => {
                        learn(argument, Facts { trivial: Yes, ..self.held_as_value() })
                    }
                    super::Ownership::None => learn(argument, self.held_as_value()),
                    _ => learn(argument, Facts { trivial: No, ..self.held_as_value() }),
                }
            }
        }
    }

    fn held_as_value(&self) -> Facts {
        Facts { loadable: if self.has_opaque_values { Unknown } else { Yes }, ..UNKNOWN }
    }

    /// A value, and what `inst` proves of its type.
    fn evidence_in(&self, inst: Inst) -> Option<(Value, Facts)> {
        // Raw SIL copies noncopyable values, for a later pass to diagnose.
        let copyable = if self.form.is_canonical { Yes } else { Unknown };
        let managed = Facts { trivial: No, ..self.held_as_value() };
        let (index, facts) = match self.opcode(inst) {
            Opcode::Load | Opcode::Store => {
                let facts = match self.attrs(inst) {
                    // A case without a payload is stored so, whatever else its enum can hold.
                    attrs if attrs.contains(Attrs::TRIVIAL) && self.opcode(inst) == Opcode::Store => {
                        self.held_as_value()
                    }
                    attrs if attrs.contains(Attrs::TRIVIAL) => Facts { trivial: Yes, ..managed },
                    attrs if attrs.contains(Attrs::COPY) => Facts { copyable, ..managed },
                    attrs if attrs.is_empty() => self.held_as_value(),
                    _ => managed,
                };
                (self.operand_uses(inst).len() - 1, facts)
            }
            Opcode::CopyValue => (0, Facts { copyable, ..managed }),
            Opcode::DestroyValue | Opcode::LoadBorrow => (0, managed),
            Opcode::CopyAddr if !self.has_attr(inst, Attrs::TAKE) => (1, Facts { copyable, ..UNKNOWN }),
            Opcode::DropDeinit => (0, Facts { trivial: No, copyable: No, contains_deinit: Yes, ..UNKNOWN }),
            _ => return None,
        };
        Some((self.operand(inst, index), facts))
    }
}
