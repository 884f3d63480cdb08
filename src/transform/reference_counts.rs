//! Builds the retains and releases of a function without ownership.

use crate::analysis::on_stack::is_on_stack_closure;
use crate::analysis::retains::RETAINS;
use crate::ir::{Attrs, Builder, Function, Inst, Opcode, TypeRule, Value};
use crate::types::{DeclKind, Representation, Shape, Ty, Wrapper};

/// Which instructions count the references in a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counting {
    /// It holds none: it is trivial, or a closure whose context is on the stack.
    Nothing,
    /// It is one strong reference.
    Strong,
    /// It is one unowned reference.
    Unowned,
    /// It is an aggregate, or its type is not known.
    General,
}

impl Function<'_> {
    pub fn counting(&self, value: Value) -> Counting {
        match self.value_type(value) {
            Some(ty) => self.counting_of_type(ty),
            None if self.is_made_on_stack(value) => Counting::Nothing,
            None => Counting::General,
        }
    }

    pub fn counting_of_type(&self, ty: Ty) -> Counting {
        if self.is_trivial(ty).is_yes() {
            return Counting::Nothing;
        }
        let scope = self.type_scope();
        let is_reference = match self.types().shape(ty) {
            Shape::Wrapped(Wrapper::Unowned, _) => return Counting::Unowned,
            Shape::Function(signature) if signature.prefix.contains("@differentiable") => false,
            Shape::Function(signature)
                if signature.is_noescape && signature.representation != Representation::Block =>
            {
                return Counting::Nothing;
            }
            Shape::Function(_) | Shape::Box(_) | Shape::Wrapped(Wrapper::DynamicSelf, _) => true,
            Shape::Builtin(name) => matches!(name, "NativeObject" | "BridgeObject"),
            Shape::Existential(_) | Shape::Archetype(_) => self.facts(ty).loadable.is_yes(),
            // A member type may be equal to a struct by a requirement that is not printed.
            Shape::Named { name, .. } if scope.is_generic_parameter(ty) => {
                !name.contains('.')
                    && scope.generics().concrete_type(name).is_none()
                    && self.facts(ty).loadable.is_yes()
            }
            Shape::Named { .. } => match scope.declaration(ty).map(|decl| decl.kind) {
                Some(DeclKind::Protocol) => self.facts(ty).loadable.is_yes(),
                kind => kind == Some(DeclKind::Class),
            },
            _ => false,
        };
        if is_reference { Counting::Strong } else { Counting::General }
    }

    /// Whether `value` is an on-stack closure, or is passed on from one with its type unchanged.
    fn is_made_on_stack(&self, value: Value) -> bool {
        let source = |&inst: &Inst| {
            let keeps_type = self.opcode(inst).info().result_type == TypeRule::Operand(0);
            keeps_type.then(|| self.def_inst(self.operand(inst, 0)))?
        };
        // The bound stops a cycle in unreachable code.
        let mut chain = std::iter::successors(self.def_inst(value), source).take(64);
        chain.any(|inst| is_on_stack_closure(self, inst))
    }
}

impl Builder<'_, '_> {
    /// Adds the most specific retain of `value`, or nothing if it holds no counted reference.
    pub fn retain(&mut self, value: Value) {
        self.count(value, [Opcode::StrongRetain, Opcode::UnownedRetain, Opcode::RetainValue]);
    }

    /// Adds the most specific release of `value`, or nothing if it holds no counted reference.
    pub fn release(&mut self, value: Value) {
        self.count(value, [Opcode::StrongRelease, Opcode::UnownedRelease, Opcode::ReleaseValue]);
    }

    /// Adds a retain of `value` if `original` is a retain, and else a release.
    pub fn count_like(&mut self, original: Inst, value: Value) {
        if RETAINS.contains(&self.opcode(original)) { self.retain(value) } else { self.release(value) }
    }

    fn count(&mut self, value: Value, [strong, unowned, general]: [Opcode; 3]) {
        let opcode = match self.counting(value) {
            Counting::Nothing => return,
            Counting::Strong => strong,
            Counting::Unowned => unowned,
            Counting::General => general,
        };
        self.unary(opcode, Attrs::empty(), value);
    }
}
