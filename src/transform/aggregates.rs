//! Builds the instructions that take structs, tuples and enums apart and put them together.
//!
//! When planning, check [`Aggregate::parts_can_be_operands`], and before [`Builder::aggregate`]
//! also that the aggregate's own type is spellable.

use smallvec::SmallVec;

use crate::analysis::decomposition::Aggregate;
use crate::ir::{Builder, Function, Opcode, Value};
use crate::types::{Shape, Ty};

impl Function<'_> {
    /// `#Enum.case!enumelt`, as instructions name a case of the enum `ty`.
    pub fn case_reference(&self, ty: Ty, case: &str) -> String {
        let name = self.type_scope().nominal_name(ty).expect("a type with cases has a name");
        format!("#{name}.{case}!enumelt")
    }
}

impl Builder<'_, '_> {
    /// Part number `index` of `whole`: its address if `whole` is one, and else its value. With
    /// ownership, `whole` must not be owned.
    pub fn project(&mut self, aggregate: &Aggregate<'_>, whole: Value, index: usize) -> Value {
        let kind = if self.is_address(whole) { "element_addr" } else { "extract" };
        let (operand, field) = (self.typed(whole), aggregate.parts[index].name);
        match aggregate.struct_name {
            Some(name) => self.emit_value(format_args!("struct_{kind} {operand}, #{name}.{field}")),
            None => self.emit_value(format_args!("tuple_{kind} {operand}, {index}")),
        }
    }

    /// Every part of `whole`, a value or an address. An owned value is consumed.
    pub fn destructure(&mut self, aggregate: &Aggregate<'_>, whole: Value) -> SmallVec<Value, 4> {
        if !self.has_ownership() || self.is_address(whole) {
            return (0..aggregate.parts.len()).map(|index| self.project(aggregate, whole, index)).collect();
        }
        let opcode = if aggregate.struct_name.is_some() { Opcode::DestructureStruct } else { Opcode::DestructureTuple };
        let inst = self.emit_many(aggregate.parts.len(), format_args!("{} {}", opcode.name(), self.typed(whole)));
        self.results(inst).collect()
    }

    /// The struct or tuple of `parts`.
    pub fn aggregate(&mut self, aggregate: &Aggregate<'_>, parts: &[Value]) -> Value {
        let is_plain_tuple = matches!(self.types().shape(aggregate.ty),
            Shape::Tuple(elements) if elements.iter().all(|element| element.label.is_none()));
        if is_plain_tuple {
            return self.emit_value(format_args!("tuple ({})", self.typed_list(parts)));
        }
        let ty = self.spelled(aggregate.ty);
        if aggregate.struct_name.is_some() {
            return self.emit_value(format_args!("struct {ty} ({})", self.typed_list(parts)));
        }
        let names: Vec<_> = parts.iter().map(Value::to_string).collect();
        self.emit_value(format_args!("tuple {ty} ({})", names.join(", ")))
    }

    /// The payload of `whole`, an enum of type `ty` that holds `case`: its address if `whole` is
    /// one, and else its value. The enum is consumed if it is owned or in memory.
    pub fn payload(&mut self, ty: Ty, whole: Value, case: &str) -> Value {
        let opcode = if self.is_address(whole) { Opcode::UncheckedTakeEnumDataAddr } else { Opcode::UncheckedEnumData };
        self.emit_value(format_args!("{} {}, {}", opcode.name(), self.typed(whole), self.case_reference(ty, case)))
    }
}
