//! The source variable that an `alloc_stack` or `debug_value` describes, carried over to the
//! values and slots that take its place.

use std::fmt;

use crate::analysis::decomposition::Aggregate;
use crate::ir::{Builder, Editor, Function, Inst, Opcode, Value};
use crate::types::lex;

/// It displays as the clauses that follow an instruction's operand or type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugVariable {
    /// Such as `let, name "x", argno 1`.
    description: String,
    /// What leads from the instruction's operand to the variable, such as `op_deref`. It may be empty.
    expression: String,
}

impl DebugVariable {
    pub fn of(f: &Function<'_>, inst: Inst) -> Option<Self> {
        let (_, clauses) = lex::split_once_top_level(f.text_after_operands(inst), ",")?;
        let (description, expression) = lex::split_once_top_level(clauses, ", expr ").unwrap_or((clauses, ""));
        Some(Self { description: description.trim_ascii().to_owned(), expression: expression.trim_ascii().to_owned() })
    }

    /// The same variable, described by the value that used to be at its address.
    pub fn loaded(self) -> Self {
        let expression = self.expression.trim_prefix("op_deref");
        Self { expression: expression.trim_start_matches(':').to_owned(), ..self }
    }

    /// Part number `index` of the variable, which is an `aggregate`.
    pub fn fragment(&self, f: &Function<'_>, aggregate: &Aggregate<'_>, index: usize) -> Self {
        let whole = f.spelled(aggregate.ty);
        let description = match lex::find_top_level(&self.description, ", type ") {
            Some(_) => self.description.clone(),
            None => format!("{}, type {whole}", self.description),
        };
        let fragment = match aggregate.struct_name {
            Some(name) => format!("op_fragment:#{name}.{}", aggregate.parts[index].name),
            None => format!("op_tuple_fragment:{whole}:{index}"),
        };
        let separator = if self.expression.is_empty() { "" } else { ":" };
        Self { description, expression: format!("{}{separator}{fragment}", self.expression) }
    }
}

impl fmt::Display for DebugVariable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keyword = if self.expression.is_empty() { "" } else { ", expr " };
        write!(out, ", {}{keyword}{}", self.description, self.expression)
    }
}

impl Builder<'_, '_> {
    pub fn debug_value(&mut self, value: Value, variable: Option<&DebugVariable>) -> Inst {
        let clauses = variable.map(DebugVariable::to_string).unwrap_or_default();
        self.emit(format_args!("debug_value {}{clauses}", self.typed(value)))
    }
}

impl Editor<'_, '_> {
    /// Erases a `store`. If it was to a variable's slot, the variable is described by the stored value.
    pub fn erase_store(&mut self, store: Inst) {
        let (value, address) = (self.operand(store, 0), self.operand(store, 1));
        if let Some(alloc) = self.defined_by(address, Opcode::AllocStack)
            && let (Some(variable), Some(ty)) = (DebugVariable::of(self, alloc), self.spellable_type(address))
        {
            self.know_type(value, ty.object());
            self.before(store).located_like(alloc).debug_value(value, Some(&variable));
        }
        self.erase(store);
    }
}
