//! What an instruction does to the memory at an address operand.

use super::{Attrs, BuiltinEffect, Flags, Function, Inst, Opcode, Role, Use};
use crate::types::Convention;

/// The effect of one use of an address on the memory there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryUse {
    /// The memory is not touched.
    None,
    /// It must be initialized, and stays as it is.
    Read,
    /// Its value is moved out.
    Take,
    /// Its value is moved out on the first successor only.
    TakeOnSuccess,
    /// Its value is destroyed.
    Destroy,
    /// It must be uninitialized, and is initialized.
    Init,
    /// It is initialized on one successor only.
    InitOnEdge,
    /// Its value is destroyed and replaced.
    Assign,
    /// It is read and written in place.
    Modify,
    /// The result is an address in the same storage.
    Project,
    /// An access or borrow of it ends.
    EndScope,
    Dealloc,
    /// The address gets out of sight, so anything may happen there, now or later.
    Escape,
}

impl MemoryUse {
    pub fn may_read(self) -> bool {
        matches!(
            self,
            Self::Read | Self::Take | Self::TakeOnSuccess | Self::Destroy | Self::Assign | Self::Modify | Self::Escape
        )
    }

    /// Whether the value there may be different, or gone, afterwards.
    pub fn may_write(self) -> bool {
        !matches!(self, Self::None | Self::Read | Self::Project | Self::EndScope)
    }
}

/// What a `checked_cast_addr_br` does with its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastConsumption {
    TakeAlways,
    TakeOnSuccess,
    CopyOnSuccess,
}

impl Function<'_> {
    /// What the user of `operand`, an address, does to the memory there. For `load_borrow`,
    /// `begin_apply` and `partial_apply [on_stack]` that lasts until their scope ends.
    #[inline]
    pub fn memory_use(&self, operand: Use) -> MemoryUse {
        let cached = &self.storage.uses[operand].memory_use;
        cached.get().unwrap_or_else(|| {
            let effect = self.compute_memory_use(operand);
            cached.set(Some(effect));
            effect
        })
    }

    #[inline(never)]
    fn compute_memory_use(&self, operand: Use) -> MemoryUse {
        let (user, index) = (self.user(operand), self.operand_index(operand));
        let opcode = self.opcode(user);
        match opcode.info().role(index) {
            Role::Extend | Role::Trivial => MemoryUse::None,
            Role::Read | Role::Inspect | Role::InspectUnowned | Role::Borrow => MemoryUse::Read,
            Role::Source => self.source_use(user),
            Role::Target => self.target_use(user),
            Role::Init => MemoryUse::Init,
            Role::Modify => MemoryUse::Modify,
            Role::Deinit | Role::Destroy => MemoryUse::Destroy,
            Role::Consume if opcode == Opcode::KeyPath => MemoryUse::Take,
            Role::Project | Role::Forward | Role::Consume | Role::Extract => MemoryUse::Project,
            Role::EndScope => MemoryUse::EndScope,
            Role::Dealloc => MemoryUse::Dealloc,
            Role::Escape | Role::BitwiseEscape | Role::Interior | Role::AnyInterior => MemoryUse::Escape,
            Role::Varies => self.varying_use(user, operand),
        }
    }

    pub fn cast_consumption(&self, cast: Inst) -> CastConsumption {
        match self.body_text(cast) {
            text if text.contains(" take_always ") => CastConsumption::TakeAlways,
            text if text.contains(" take_on_success ") => CastConsumption::TakeOnSuccess,
            _ => CastConsumption::CopyOnSuccess,
        }
    }

    fn source_use(&self, user: Inst) -> MemoryUse {
        match self.opcode(user) {
            Opcode::CheckedCastAddrBr => match self.cast_consumption(user) {
                CastConsumption::TakeAlways => MemoryUse::Take,
                CastConsumption::TakeOnSuccess => MemoryUse::TakeOnSuccess,
                CastConsumption::CopyOnSuccess => MemoryUse::Read,
            },
            Opcode::UnconditionalCheckedCastAddr | Opcode::UncheckedRefCastAddr => MemoryUse::Take,
            _ if self.has_attr(user, Attrs::TAKE) => MemoryUse::Take,
            _ => MemoryUse::Read,
        }
    }

    fn target_use(&self, user: Inst) -> MemoryUse {
        match self.opcode(user) {
            Opcode::CheckedCastAddrBr => MemoryUse::InitOnEdge,
            // A store with no qualifier, or a trivial one, leaves the old value alone.
            Opcode::Store if !self.has_attr(user, Attrs::ASSIGN) => MemoryUse::Init,
            _ if self.has_attr(user, Attrs::INIT) => MemoryUse::Init,
            _ => MemoryUse::Assign,
        }
    }

    fn varying_use(&self, user: Inst, operand: Use) -> MemoryUse {
        let opcode = self.opcode(user);
        match opcode {
            Opcode::TupleAddrConstructor => return MemoryUse::Take,
            Opcode::MarkDependence | Opcode::MarkDependenceAddr => return MemoryUse::Read,
            Opcode::Builtin if matches!(self.builtin_name(user), "zeroInitializer" | "prepareInitialization") => {
                return MemoryUse::Init;
            }
            Opcode::Builtin
                if matches!(
                    self.builtin_name(user),
                    "resumeThrowingContinuationReturning"
                        | "resumeNonThrowingContinuationReturning"
                        | "addTaskLocalValue"
                        | "taskLocalValuePush"
                ) =>
            {
                return MemoryUse::Take;
            }
            _ => {}
        }
        let Some(parameter) = self.parameter_of(operand) else { return MemoryUse::Escape };
        match (parameter.convention, opcode) {
            // A heap closure moves its captures into its context; an on-stack one points to them.
            (Convention::In | Convention::InGuaranteed, Opcode::PartialApply) => {
                if self.has_attr(user, Attrs::ON_STACK) { MemoryUse::Read } else { MemoryUse::Take }
            }
            (_, Opcode::PartialApply) if !self.has_attr(user, Attrs::ON_STACK) => MemoryUse::Escape,
            (Convention::InGuaranteed | Convention::PackGuaranteed, _) => MemoryUse::Read,
            (Convention::In | Convention::PackOwned, _) => MemoryUse::Take,
            (Convention::Out, Opcode::TryApply) => MemoryUse::InitOnEdge,
            (Convention::Out, _) => MemoryUse::Init,
            (
                Convention::Inout
                | Convention::InoutAliasable
                | Convention::InCxx
                | Convention::PackInout
                | Convention::PackOut,
                _,
            ) => MemoryUse::Modify,
            _ => MemoryUse::Escape,
        }
    }

    /// The opcode's flags, adjusted for the attributes or builtin name of `inst`.
    pub fn effects(&self, inst: Inst) -> Flags {
        let flags = self.opcode(inst).info().flags;
        match self.opcode(inst) {
            Opcode::Builtin => match self.builtin_effect(inst) {
                BuiltinEffect::Pure => flags | Flags::PURE,
                BuiltinEffect::NoMemory => flags | Flags::TRAPS,
                BuiltinEffect::Any => flags | Flags::ANY_EFFECT | Flags::BARRIER,
            },
            Opcode::Store | Opcode::CopyAddr | Opcode::ExplicitCopyAddr | Opcode::TupleAddrConstructor
                if self.target_use(inst) == MemoryUse::Assign =>
            {
                flags | Flags::RELEASES
            }
            _ => flags,
        }
    }
}
