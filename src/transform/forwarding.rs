//! Puts a value that is already at hand in the place of one that was loaded.

use smallvec::SmallVec;

use crate::ir::{Attrs, Editor, Inst, Opcode, Ownership, Role, Value};
use crate::types::Ty;

impl Editor<'_, '_> {
    /// Records that `value` has type `ty`, if the dump does not let its type be spelled.
    pub fn know_type(&mut self, value: Value, ty: Ty) {
        if self.spellable_type(value).is_none() && self.def_inst(value).is_some() {
            self.set_result_type(value, ty);
        }
    }

    /// Like [`Self::replace`], for a `value` that may have no ownership where the old result had
    /// one, as a case without a payload has none. What forwarded the result keeps its ownership.
    pub fn replace_keeping_ownership(&mut self, inst: Inst, value: Value) {
        let old = self.result(inst);
        let ownership = self.ownership(old);
        if ownership != Ownership::None && self.ownership(value) == Ownership::None {
            for operand in self.uses(old).collect::<SmallVec<_, 4>>() {
                let user = self.user(operand);
                let forwards = self.opcode(user).info().role(self.operand_index(operand)) == Role::Forward;
                if forwards && self.stated_forwarding(user).is_none() {
                    let end = self.body_text(user).len();
                    self.splice(user, end..end, &format!(", forwarding: {}", ownership.attribute().trim_ascii_end()));
                }
            }
        }
        self.replace(inst, value);
    }

    /// Builds, before `next`, what a load through `projections` would read from memory that holds
    /// `whole`. They project fields and elements, or cast, outermost first. `whole` is not
    /// consumed, so with ownership a proper part must be trivial unless `is_copy`.
    pub fn read_part(&mut self, next: Inst, whole: Value, projections: &[Inst], is_copy: bool) -> Value {
        let (mut value, mut borrow) = (whole, None);
        for &projection in projections {
            let mut build = self.before(next);
            let opcode = build.opcode(projection);
            if opcode != Opcode::UncheckedAddrCast && build.ownership(value) == Ownership::Owned {
                value = *borrow.insert(build.begin_borrow(Attrs::empty(), value));
            }
            let (operand, rest) = (build.typed(value), build.text_after_operands(projection));
            let ty = build.value_type(build.result(projection)).map(Ty::object);
            value = match (opcode, ty) {
                (Opcode::UncheckedAddrCast, Some(ty)) => {
                    build.emit_value(format_args!("unchecked_bitwise_cast {operand} to {}", build.spelled(ty)))
                }
                (Opcode::StructElementAddr, _) => build.emit_value(format_args!("struct_extract {operand}{rest}")),
                _ => build.emit_value(format_args!("tuple_extract {operand}{rest}")),
            };
            if let Some(ty) = ty {
                self.know_type(value, ty);
            }
        }
        if is_copy {
            value = self.before(next).copy_value(value);
        }
        if let Some(borrow) = borrow {
            self.before(next).end_borrow(borrow);
        }
        value
    }
}
