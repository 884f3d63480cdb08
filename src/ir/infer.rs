//! The types of values: stated in the text where it does, inferred on demand where not.

use smallvec::SmallVec;

use super::storage::Inferred;
use super::{Attrs, Call, Def, Dialect, Function, Inst, Opcode, OwnershipRule, TypeRule, Value};
use crate::types::{Convention, Shape, Ty, Wrapper, lex};

/// Runs `step` with stack to spare. Types and ownership follow chains of values of any length.
#[inline]
pub(super) fn with_stack<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 << 10, 8 << 20, step)
}

impl<'a> Function<'a> {
    /// The type of `value`, if the dump states or implies it. It is good for facts; to write it
    /// into an instruction, use [`Self::spellable_type`].
    pub fn value_type(&self, value: Value) -> Option<Ty> {
        let data = &self.storage.values[value];
        match data.ty.get() {
            Inferred::Known(ty) => return Some(ty),
            Inferred::Unknown => return None,
            // Unreachable or invalid code can define a value by itself.
            Inferred::NotYet => data.ty.set(Inferred::Unknown),
        }
        let ty = match (lex::split_at_byte(data.annotation, b'$'), data.def) {
            (Some((_, stated)), Def::Argument(_)) => Some(self.types.intern(stated)),
            (Some((_, stated)), _) => Some(self.types.intern(&stated[..lex::type_end(stated)])),
            (None, Def::Result(inst)) => with_stack(|| self.infer(inst, value)),
            (None, _) => None,
        };
        data.ty.set(ty.map_or(Inferred::Unknown, Inferred::Known));
        ty
    }

    /// The type of `value`, if it is known well enough to write in SIL.
    pub fn spellable_type(&self, value: Value) -> Option<Ty> {
        self.value_type(value).filter(|&ty| self.types.is_spellable(ty))
    }

    /// Whether a new instruction can take `value` as an operand: the typed dialect needs its type.
    pub fn can_be_operand(&self, value: Value) -> bool {
        !self.needs_annotation(value) || self.spellable_type(value).is_some()
    }

    pub(super) fn needs_annotation(&self, value: Value) -> bool {
        self.form.dialect == Dialect::Typed || self.def(value) == Def::Undef
    }

    fn infer(&self, inst: Inst, value: Value) -> Option<Ty> {
        let info = self.opcode(inst).info();
        let operand_type = |index| self.value_type(self.operand(inst, index));
        let ty = match info.result_type {
            TypeRule::First => self.types.intern(self.written_types(inst).find(|&(_, annotates)| !annotates)?.0),
            TypeRule::Last => self.types.intern(self.written_types(inst).last()?.0),
            TypeRule::Operand(index) => operand_type(index.into())?,
            TypeRule::Pointee => operand_type(0)?.object(),
            TypeRule::Member => {
                self.part_type(operand_type(0)?, |whole| self.type_scope().member_type(whole, self.member_name(inst)?))?
            }
            TypeRule::Element => self.component_type(operand_type(0)?, self.element_index(inst)?)?,
            TypeRule::Fixed(text) => self.types.intern(text),
            TypeRule::Special => self.infer_special(inst, value)?,
        };
        Some(if info.result_ownership == OwnershipRule::Address { ty.address() } else { ty })
    }

    /// A part of a `@moveOnly` whole is `@moveOnly` too.
    fn part_type(&self, whole: Ty, part_of: impl FnOnce(Ty) -> Option<Ty>) -> Option<Ty> {
        match self.types.shape(whole) {
            Shape::Wrapped(Wrapper::MoveOnly, inner) => Some(self.wrapped("@moveOnly", part_of(inner)?)),
            _ => part_of(whole.object()),
        }
    }

    fn component_type(&self, whole: Ty, index: usize) -> Option<Ty> {
        self.part_type(whole, |whole| match self.types.shape(whole) {
            Shape::Tuple(elements) => Some(elements.get(index)?.ty),
            _ => self.type_scope().members(whole)?.get(index)?.ty,
        })
    }

    fn wrapped(&self, attribute: &str, ty: Ty) -> Ty {
        self.types.intern(&format!("{attribute} {}", self.types.text(ty)))
    }

    fn infer_special(&self, inst: Inst, value: Value) -> Option<Ty> {
        let operand_type = || self.value_type(self.operands(inst).next()?);
        match self.opcode(inst) {
            Opcode::Apply => self.call_result_type(self.call(inst)?),
            Opcode::BeginApply => self.yielded_type(self.call(inst)?, value),
            Opcode::PartialApply => self.closure_type(self.call(inst)?),
            Opcode::Tuple if self.body_text(inst)["tuple".len()..].trim_ascii_start().starts_with('$') => {
                Some(self.types.intern(self.written_types(inst).next()?.0))
            }
            Opcode::Tuple => {
                let elements: Option<SmallVec<Ty, 4>> =
                    self.operands(inst).map(|element| self.value_type(element)).collect();
                Some(self.types.tuple(&elements?))
            }
            Opcode::DestructureTuple | Opcode::DestructureStruct => {
                self.component_type(operand_type()?, self.def_index(value))
            }
            Opcode::ProjectBox => match self.types.shape(operand_type()?) {
                Shape::Box(fields) => Some(fields.get(self.element_index(inst).unwrap_or(0))?.ty),
                _ => None,
            },
            Opcode::BeginCowMutation if self.def_index(value) == 0 => Some(self.types.intern("Builtin.Int1")),
            Opcode::BeginCowMutation => operand_type(),
            Opcode::UnconditionalCheckedCast => {
                let target = lex::strip_keyword(self.text_after_operands(inst).trim_ascii_start(), "to")?;
                Some(self.types.intern(&target[..lex::type_end(target)]))
            }
            Opcode::CopyableToMoveOnlyWrapper | Opcode::CopyableToMoveOnlyWrapperAddr => {
                Some(self.wrapped("@moveOnly", operand_type()?))
            }
            Opcode::WeakCopyValue => Some(self.wrapped("@sil_weak", operand_type()?)),
            Opcode::UnownedCopyValue => Some(self.wrapped("@sil_unowned", operand_type()?)),
            Opcode::MoveOnlyWrapperToCopyableBox => {
                Some(self.types.intern(&self.types.text(operand_type()?).replace("@moveOnly ", "")))
            }
            Opcode::LoadWeak
            | Opcode::LoadUnowned
            | Opcode::StrongCopyUnownedValue
            | Opcode::StrongCopyUnmanagedValue
            | Opcode::StrongCopyWeakValue
            | Opcode::MoveOnlyWrapperToCopyable
            | Opcode::MoveOnlyWrapperToCopyableAddr
            | Opcode::ProjectBlockStorage => match self.types.shape(operand_type()?) {
                Shape::Wrapped(_, inner) => Some(inner),
                _ => None,
            },
            _ => None,
        }
    }

    /// The type of the value that a full apply returns.
    pub fn call_result_type(&self, call: Call<'a>) -> Option<Ty> {
        let mut is_address = false;
        let results: SmallVec<Ty, 4> = (call.signature.direct_results(self.returns_opaque_values(call)))
            .inspect(|result| is_address |= result.convention.is_always_address())
            .map(|result| self.substituted(call, result.ty))
            .collect();
        let ty = self.types.tuple(&results);
        Some(if is_address { ty.address() } else { ty })
    }

    fn yielded_type(&self, call: Call<'a>, value: Value) -> Option<Ty> {
        let Some(yielded) = call.signature.yields.get(self.def_index(value)) else {
            let is_token = self.def_index(value) == call.signature.yields.len();
            return Some(self.types.intern(if is_token { "Builtin.SILToken" } else { "*Builtin.SILToken" }));
        };
        let is_address =
            yielded.convention.is_always_address() || (yielded.convention.is_indirect() && !self.has_opaque_values);
        let ty = self.substituted(call, yielded.ty);
        Some(if is_address { ty.address() } else { ty })
    }

    /// The callee's type without the captured parameters.
    fn closure_type(&self, call: Call<'a>) -> Option<Ty> {
        let signature = call.signature;
        let remaining = signature.parameters.get(..signature.parameters.len().checked_sub(call.argument_count)?)?;
        let mut text = String::new();
        if self.has_attr(call.inst, Attrs::ON_STACK) {
            text += "@noescape ";
        }
        let is_isolated_any = self.body_text(call.inst).contains("[isolated_any]");
        for (attribute, is_present) in [
            ("@isolated(any) ", is_isolated_any),
            ("@Sendable ", signature.prefix.contains("@Sendable")),
            ("@async ", signature.is_async),
        ] {
            text += if is_present { attribute } else { "" };
        }
        text +=
            if self.has_attr(call.inst, Attrs::CALLEE_GUARANTEED) { "@callee_guaranteed " } else { "@callee_owned " };
        text += signature.prefix.find("@substituted").map_or("", |at| &signature.prefix[at..]);
        let parameters: Vec<_> = remaining.iter().map(|parameter| parameter.text).collect();
        text += &format!("({}){}", parameters.join(", "), signature.suffix);
        // Substituting into a direct parameter can change its convention, which we do not work out.
        let is_exact = signature.generic_parameters.is_empty()
            || remaining.iter().chain(signature.results).all(|entry| {
                entry.convention.is_indirect()
                    || entry.convention == Convention::Unowned
                    || !self.types.text(entry.ty).starts_with('τ')
            });
        (is_exact && !signature.is_coroutine).then(|| self.substituted(call, self.types.intern(&text)))
    }
}
