//! Calls: their callee, arguments, conventions and generic substitutions.

use smallvec::SmallVec;

use super::{Function, Inst, Opcode, Use, Value};
use crate::types::lex::{self, byte_at};
use crate::types::{Parameter, Shape, Signature, Ty, Wrapper};

/// An `apply`, `try_apply`, `begin_apply` or `partial_apply`. Operand 0 is the callee.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub inst: Inst,
    /// The callee's type, before the call's substitutions.
    pub signature: &'a Signature<'a>,
    pub argument_count: usize,
}

impl<'a> Call<'a> {
    /// What the argument at `index` is passed as. Its type is not substituted.
    pub fn parameter(&self, index: usize) -> Option<&'a Parameter<'a>> {
        self.signature.argument(index, self.argument_count)
    }
}

impl<'a> Function<'a> {
    /// `inst` as a call, if it is one and its callee's type is a function type.
    #[inline]
    pub fn call(&self, inst: Inst) -> Option<Call<'a>> {
        let data = &self.storage.insts[inst];
        let signature = data.callee_signature.get().or_else(|| self.read_callee_signature(inst))?;
        Some(Call { inst, signature, argument_count: data.operands.len as usize - 1 })
    }

    fn read_callee_signature(&self, inst: Inst) -> Option<&'a Signature<'a>> {
        let signature = match self.types.shape(self.callee_type(inst)?) {
            Shape::Function(signature) => Some(signature),
            // Raw SIL calls a `borrowing` closure in its wrapper.
            Shape::Wrapped(Wrapper::MoveOnly, wrapped) => self.types.signature(wrapped),
            _ => None,
        };
        self.storage.insts[inst].callee_signature.set(signature);
        signature
    }

    /// The type that a call states for its callee.
    pub fn callee_type(&self, inst: Inst) -> Option<Ty> {
        let data = &self.storage.insts[inst];
        let text = data.opcode.is_apply().then(|| self.body_text(inst).get(data.callee_type_at as usize + 1..))??;
        let end = if data.opcode == Opcode::TryApply { lex::type_end(text) } else { text.len() };
        Some(self.types.function_type(&text[..end], "@callee_guaranteed"))
    }

    /// The operands of a call after the callee.
    pub fn call_arguments(&self, inst: Inst) -> impl ExactSizeIterator<Item = Use> + Clone + use<> {
        self.operand_uses(inst).skip(1)
    }

    /// What an operand of a call or a `yield` is passed as. `None` for the callee.
    pub fn parameter_of(&self, operand: Use) -> Option<&'a Parameter<'a>> {
        let (user, index) = (self.user(operand), self.operand_index(operand));
        match self.opcode(user) {
            Opcode::Yield => self.signature().yields.get(index),
            _ => self.call(user)?.parameter(index.checked_sub(1)?),
        }
    }

    /// What an argument of the entry block is passed as.
    pub fn own_parameter(&self, argument: Value) -> Option<&'a Parameter<'a>> {
        let count = self.arguments(self.entry()).len();
        self.is_function_argument(argument).then(|| self.signature().argument(self.def_index(argument), count))?
    }

    /// The name of the function that a call's callee is a `function_ref` of.
    pub fn direct_callee(&self, call: Inst) -> Option<&'a str> {
        self.symbol(self.defined_by(self.operand(call, 0), Opcode::FunctionRef)?)
    }

    /// The `<…>` after a call's callee, or nothing.
    pub fn substitution_text(&self, call: Inst) -> &'a str {
        let text = self.storage.insts[call].text;
        let start = lex::skip_space(text, self.storage.uses[self.operand_use(call, 0)].hole.end as usize);
        if byte_at(text, start) == b'<' { &text[start..lex::skip_group(text, start)] } else { "" }
    }

    /// A type from the callee's signature, as the caller sees it.
    pub fn substituted(&self, call: Call<'a>, ty: Ty) -> Ty {
        if call.signature.generic_parameters.is_empty() {
            return ty;
        }
        let arguments: SmallVec<_, _> = self.types.intern_list(lex::split_group(self.substitution_text(call.inst)).0);
        self.types.substitute(ty, call.signature.generic_parameters, &arguments)
    }

    /// Whether a full apply returns its `@out` results as values.
    pub fn returns_opaque_values(&self, call: Call<'a>) -> bool {
        self.has_opaque_values && call.argument_count == call.signature.parameters.len()
    }
}
