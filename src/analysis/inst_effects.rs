//! What one instruction does to memory, as far as that can be told without looking at a callee.

use super::access_path::BaseKind;
use super::effects::Effects;
use crate::ir::{Attrs, Flags, Function, Inst, Opcode, Use};
use crate::types::Representation;

impl<'a> Function<'a> {
    /// The operands of `inst` that are addresses.
    pub fn address_operands(&self, inst: Inst) -> impl Iterator<Item = Use> {
        self.operand_uses(inst).filter(|&operand| self.is_address(self.used_value(operand)))
    }

    /// What the user of `operand`, an address, may itself do to the memory there. Unlike
    /// [`Self::memory_use`], it covers the projections that have an effect.
    pub fn address_effects(&self, operand: Use) -> Effects {
        let user = self.user(operand);
        match self.opcode(user) {
            Opcode::InitExistentialAddr => Effects::WRITE,
            Opcode::OpenExistentialAddr if self.body_text(user).contains(" immutable_access ") => Effects::READ,
            Opcode::UncheckedTakeEnumDataAddr if self.leaves_enum_intact(user) => Effects::READ,
            Opcode::OpenExistentialAddr | Opcode::UncheckedTakeEnumDataAddr => Effects::READ_WRITE,
            _ => self.memory_use(operand).into(),
        }
    }

    /// An enum with several payloads may keep its tag in their spare bits, which `projection` clears.
    fn leaves_enum_intact(&self, projection: Inst) -> bool {
        let cases = || self.type_scope().members(self.value_type(self.operand(projection, 0))?.object());
        self.member_reference(projection).is_some_and(|case| case.starts_with("Optional."))
            || cases().is_some_and(|cases| cases.iter().filter(|case| case.ty.is_some()).count() == 1)
    }

    /// The instructions that may run directly after `inst`.
    pub fn following(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        let next = self.next(inst);
        let successors = if next.is_none() { self.successors(self.block_of(inst)) } else { &[] };
        successors.iter().map(|&block| self.first_inst(block)).chain(next)
    }

    /// The `end_access` instructions of a `begin_access`.
    pub fn access_ends(&self, begin: Inst) -> impl Iterator<Item = Inst> {
        self.users(self.result(begin)).filter(|&user| self.opcode(user) == Opcode::EndAccess)
    }

    /// False only if `inst` touches no memory other than at its operands.
    pub fn may_have_hidden_effects(&self, inst: Inst) -> bool {
        self.effects(inst).intersects(Flags::READS | Flags::WRITES | Flags::RELEASES)
    }

    /// The full apply whose callee runs at `inst`: itself, or the `begin_apply` that it resumes.
    pub fn call_run_by(&self, inst: Inst) -> Option<Inst> {
        match self.opcode(inst) {
            Opcode::EndApply | Opcode::AbortApply => self.defined_by(self.operand(inst, 0), Opcode::BeginApply),
            opcode => opcode.is_full_apply().then_some(inst),
        }
    }

    /// The name of the function that a full apply calls with exactly its own arguments.
    pub(super) fn referenced_function(&self, call: Inst) -> Option<&'a str> {
        let callee = self.operand(call, 0);
        let thin = self.defined_by(callee, Opcode::ThinToThickFunction).map_or(callee, |inst| self.operand(inst, 0));
        self.symbol(self.defined_by(thin, Opcode::FunctionRef)?)
    }

    /// Whether `inst` touches memory that is global, behind a raw pointer or not identified.
    pub fn accesses_pointer_or_global(&self, inst: Inst) -> bool {
        !self.opcode(inst).has(Flags::PURE)
            && self.opcode(inst) != Opcode::DebugValue
            && self.address_operands(inst).any(|operand| {
                let base = self.access_base(self.used_value(operand));
                matches!(base.kind, BaseKind::Global | BaseKind::Pointer | BaseKind::Unidentified)
                    && self.address_effects(operand) != Effects::NONE
            })
    }

    /// [`super::effects::Callees::hidden_effects`] of an instruction that runs no callee.
    pub(super) fn own_hidden_effects(&self, inst: Inst) -> Effects {
        let flags = self.effects(inst);
        let releases = flags.contains(Flags::RELEASES) && !self.releases_nothing(inst);
        let only_counts = matches!(self.opcode(inst), Opcode::IsUnique | Opcode::BeginCowMutation);
        let may_deinit = releases && !only_counts;
        Effects {
            reads: (flags.contains(Flags::READS) || may_deinit).into(),
            writes: (flags.contains(Flags::WRITES) || may_deinit).into(),
            releases: releases.into(),
            barrier: flags.contains(Flags::BARRIER).into(),
        }
    }

    fn releases_nothing(&self, inst: Inst) -> bool {
        let type_of = |index| self.value_type(self.operand(inst, index));
        let is_trivial = |index| type_of(index).is_some_and(|ty| self.is_trivial(ty).is_yes());
        match self.opcode(inst) {
            Opcode::DestroyAddr => is_trivial(0),
            Opcode::CopyAddr => is_trivial(1),
            Opcode::DestroyValue => {
                let closure = type_of(0).and_then(|ty| self.types().signature(ty));
                self.has_attr(inst, Attrs::DEAD_END)
                    || closure.is_some_and(|ty| ty.is_noescape && ty.representation != Representation::Block)
            }
            _ => false,
        }
    }
}
