//! The form with addresses of each instruction that defines or uses an opaque value.

use super::rewriter::Rewriter;
use super::storage::Home;
use super::survey::parts_of;
use super::values::{Handling, Origin};
use crate::ir::{Attrs, Inst, Opcode, Value};
use crate::types::lex;

impl Rewriter<'_, '_> {
    pub fn lower(&mut self, inst: Inst) {
        match self.edit.opcode(inst) {
            Opcode::Builtin if self.edit.builtin_name(inst).ends_with("ddressOfBorrowOpaque") => self.replace(inst),
            Opcode::Apply
            | Opcode::TryApply
            | Opcode::BeginApply
            | Opcode::PartialApply
            | Opcode::Yield
            | Opcode::Builtin => {
                self.lower_call(inst);
            }
            Opcode::Return | Opcode::Throw => self.lower_exit(inst),
            Opcode::Br => self.lower_branch(inst),
            Opcode::SwitchEnum => self.lower_switch(inst),
            Opcode::CheckedCastBr | Opcode::UnconditionalCheckedCast => self.lower_cast(inst),
            Opcode::DebugValue => {
                self.use_addresses(inst);
                self.describe_through_address(inst);
            }
            Opcode::SelectEnum => {
                self.use_addresses(inst);
                self.edit.set_opcode(inst, Opcode::SelectEnumAddr);
            }
            Opcode::StrongCopyWeakValue | Opcode::StrongCopyUnownedValue => {
                let is_weak = self.edit.opcode(inst) == Opcode::StrongCopyWeakValue;
                self.use_addresses(inst);
                self.edit.set_opcode(inst, if is_weak { Opcode::LoadWeak } else { Opcode::LoadUnowned });
            }
            Opcode::MarkDependence | Opcode::MarkUnresolvedNonCopyableValue | Opcode::DropDeinit => {
                self.use_addresses(inst);
                let result = self.edit.result(inst);
                if self.survey.is_opaque(result) {
                    self.edit.clear_stated_forwarding(inst);
                    self.receive(result, result, inst);
                }
            }
            Opcode::EndLifetime
            | Opcode::FixLifetime
            | Opcode::IgnoredUse
            | Opcode::MergeIsolationRegion
            | Opcode::MarkDependenceAddr
            | Opcode::ValueMetatype
            | Opcode::ExistentialMetatype
            | Opcode::WitnessMethod
            | Opcode::KeyPath => self.use_addresses(inst),
            _ => self.replace(inst),
        }
    }

    /// Gives `inst` the address of each opaque operand in place of the value.
    fn use_addresses(&mut self, inst: Inst) {
        for operand in self.edit.operand_uses(inst) {
            let value = self.edit.used_value(operand);
            if self.survey.is_opaque(value) {
                let address = self.address(value, inst);
                self.edit.set_operand_and_type(operand, address);
            }
        }
    }

    fn describe_through_address(&mut self, debug_value: Inst) {
        let (text, variable) = (self.edit.body_text(debug_value), self.edit.text_after_operands(debug_value));
        match lex::find_top_level(variable, ", expr ") {
            Some(at) => {
                let at = text.len() - variable.len() + at + ", expr ".len();
                self.edit.splice(debug_value, at..at, "op_deref:");
            }
            None if variable.is_empty() => {}
            None => self.edit.splice(debug_value, text.len()..text.len(), ", expr op_deref"),
        }
    }

    /// Lowers an instruction that has no form with addresses of its own.
    fn replace(&mut self, inst: Inst) {
        self.replaced.push(inst);
        match self.edit.opcode(inst) {
            Opcode::EndBorrow | Opcode::ExtendLifetime => {}
            Opcode::Struct | Opcode::Tuple | Opcode::Enum | Opcode::InitExistentialValue => self.compose(inst),
            Opcode::Store | Opcode::Assign => {
                let initializes = self.edit.has_attr(inst, Attrs::INIT | Attrs::TRIVIAL | Attrs::REINIT);
                let attrs = if initializes { Attrs::INIT } else { Attrs::empty() };
                self.put(self.edit.operand(inst, 0), self.edit.operand(inst, 1), attrs, inst);
            }
            Opcode::Load => {
                let (source, target) = (self.edit.operand(inst, 0), self.address(self.edit.result(inst), inst));
                if self.edit.has_attr(inst, Attrs::TAKE) {
                    self.move_memory(source, target, Attrs::INIT, inst);
                } else {
                    self.edit.before(inst).copy_addr(Attrs::INIT, source, target);
                }
            }
            Opcode::LoadBorrow => self.receive(self.edit.result(inst), self.edit.operand(inst, 0), inst),
            Opcode::WeakCopyValue | Opcode::UnownedCopyValue => {
                let (strong, target) = (self.edit.operand(inst, 0), self.address(self.edit.result(inst), inst));
                let kind = if self.edit.opcode(inst) == Opcode::WeakCopyValue { "weak" } else { "unowned" };
                let mut build = self.edit.before(inst);
                build.emit(format_args!("store_{kind} {strong} to [init] {}", build.typed(target)));
            }
            Opcode::OpenExistentialBoxValue => self.project(inst, self.edit.operand(inst, 0)),
            Opcode::TuplePackExtract => {
                let whole = self.address(self.edit.operand(inst, 1), inst);
                self.project(inst, whole);
            }
            _ => {
                let address = self.address(self.edit.operand(inst, 0), inst);
                self.replace_use(inst, address);
            }
        }
    }

    /// Lowers an instruction whose first operand is opaque, and is at `address`.
    fn replace_use(&mut self, inst: Inst, address: Value) {
        let (opcode, value) = (self.edit.opcode(inst), self.edit.operand(inst, 0));
        match opcode {
            Opcode::DestroyValue if self.survey.get(value).handling == Handling::Owned => {
                self.edit.before(inst).destroy_addr(address);
            }
            Opcode::DestroyValue => {}
            Opcode::CopyValue | Opcode::ExplicitCopyValue
                if self.survey.origin(self.edit.result(inst)) == Some(Origin::Fresh) =>
            {
                let target = self.address(self.edit.result(inst), inst);
                let copy = self.edit.before(inst).copy_addr(Attrs::INIT, address, target);
                if opcode == Opcode::ExplicitCopyValue {
                    self.edit.set_opcode(copy, Opcode::ExplicitCopyAddr);
                }
            }
            Opcode::CopyValue | Opcode::BeginBorrow | Opcode::MoveValue => {
                self.receive(self.edit.result(inst), address, inst);
                if self.edit.has_attr(inst, Attrs::LEXICAL) {
                    self.mark_lexical(value);
                }
            }
            Opcode::StoreBorrow => self.lend_in_place(inst, address),
            Opcode::DestructureStruct | Opcode::DestructureTuple => {
                let aggregate = parts_of(&self.edit, self.survey.get(value).ty).expect("the survey saw the fields");
                for (index, part) in self.edit.results(inst).enumerate() {
                    let field = self.edit.before(inst).project(&aggregate, address, index);
                    self.type_as(field, part);
                    self.receive(part, field, inst);
                }
            }
            Opcode::Builtin => {
                let protection =
                    if self.edit.builtin_name(inst).starts_with("unprotected") { "" } else { "[stack_protection] " };
                let mut build = self.edit.before(inst);
                let operand = build.typed(address);
                let pointer =
                    build.emit_value(format_args!("address_to_pointer {protection}{operand} to $Builtin.RawPointer"));
                self.substitute(self.edit.result(inst), pointer);
            }
            _ => self.project(inst, address),
        }
    }

    fn compose(&mut self, inst: Inst) {
        let whole = self.address(self.edit.result(inst), inst);
        for operand in self.edit.operand_uses(inst) {
            let part = self.edit.used_value(operand);
            if self.storage.home(part) != Some(Home::Part(operand)) {
                let target = self.part_address(operand, whole, inst);
                self.put(part, target, Attrs::INIT, inst);
            }
        }
        if self.edit.opcode(inst) == Opcode::Enum {
            self.inject_case(inst, whole, inst);
        }
    }

    /// Lowers an instruction whose one result lies in `whole`.
    fn project(&mut self, inst: Inst, whole: Value) {
        let result = self.edit.result(inst);
        let mut build = self.edit.before(inst);
        let (operand, ty) = (build.typed(whole), build.types().display(self.survey.get(result).ty.address()));
        let member = build.member_reference(inst).unwrap_or("");
        let text = match build.opcode(inst) {
            Opcode::StructExtract => format!("struct_element_addr {operand}, #{member}"),
            Opcode::TupleExtract => format!("tuple_element_addr {operand}, {}", build.element_index(inst).unwrap_or(0)),
            Opcode::TuplePackExtract => {
                format!("tuple_pack_element_addr {} of {operand} as {ty}", build.operand(inst, 0))
            }
            Opcode::UncheckedEnumData => format!("unchecked_take_enum_data_addr {operand}, #{member}"),
            Opcode::OpenExistentialValue => format!("open_existential_addr immutable_access {operand} to {ty}"),
            Opcode::OpenExistentialBoxValue => format!("open_existential_box {operand} to {ty}"),
            Opcode::CopyableToMoveOnlyWrapper => format!("copyable_to_moveonlywrapper_addr {operand}"),
            Opcode::MoveOnlyWrapperToCopyable => format!("moveonlywrapper_to_copyable_addr {operand}"),
            Opcode::UncheckedBitwiseCast | Opcode::UncheckedTrivialBitCast | Opcode::UncheckedValueCast => {
                format!("unchecked_addr_cast {operand} to {ty}")
            }
            other => unreachable!("the survey refuses an opaque `{}`", other.name()),
        };
        let address = build.emit_value(format_args!("{text}"));
        self.type_as(address, result);
        self.receive(result, address, inst);
    }

    /// A `store_borrow` of a value that is in memory already needs no memory of its own.
    fn lend_in_place(&mut self, store: Inst, address: Value) {
        let (lent, slot) = (self.edit.result(store), self.edit.operand(store, 1));
        for operand in self.edit.uses(lent).collect::<Vec<_>>() {
            match self.edit.user(operand) {
                end if self.edit.opcode(end) == Opcode::EndBorrow => self.replaced.push(end),
                _ => self.edit.set_operand(operand, address),
            }
        }
        let is_unneeded =
            self.edit.users(slot).all(|user| user == store || self.edit.opcode(user) == Opcode::DeallocStack);
        if let Some(alloc) = self.edit.defined_by(slot, Opcode::AllocStack).filter(|_| is_unneeded) {
            self.replaced.extend(self.edit.users(slot).filter(|&user| user != store).chain([alloc]));
        }
    }
}
