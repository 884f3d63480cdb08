//! What every specialized copy of a function needs: its name, its header and its type.

use std::fmt::Write;

use crate::ir::{Builder, Editor, Header, Inst, Linkage, Opcode, Value};
use crate::types::{Parameter, Signature, Ty, lex};

/// The attributes that hold of a copy too. The rest tie a function to its own symbol, or promise
/// effects that a new signature may break.
const INHERITED_ATTRIBUTES: &[&str] = &[
    "transparent",
    "serialized",
    "serialized_for_package",
    "thunk",
    "reabstraction_thunk",
    "without_actually_escaping",
    "exact_self_class",
    "stack_protection",
    "noinline",
    "always_inline",
    "heuristic_always_inline",
    "Onone",
    "Ospeed",
    "Osize",
    "_semantics",
    "canonical",
    "ossa",
];

/// Swift's name for a signature specialization of the function `name`. `pass` is the digit of the
/// pass that made it, and `changes` has a code for each argument, then `_` and one for the result.
pub fn specialized_name(name: &str, is_serialized: bool, pass: char, changes: &str) -> String {
    let is_mangled = ["$s", "$S", "$e"].iter().any(|prefix| name.starts_with(prefix));
    let prefix = if is_mangled { String::new() } else { format!("$s{}", name.len()) };
    format!("{prefix}{name}Tf{}{pass}{changes}", if is_serialized { "q" } else { "" })
}

/// Whether `caller` may name a clone of `callee`. What other modules inline must be serialized throughout.
pub fn may_refer_to_clone(caller: Header<'_>, callee: Header<'_>) -> bool {
    !caller.is_serialized()
        || callee.has_attribute("serialized")
        || (callee.is_serialized() && !caller.has_attribute("serialized"))
}

/// The function type `signature` with other parameters, without a `$`.
pub fn with_parameters(signature: &Signature<'_>, parameters: impl IntoIterator<Item = String>) -> String {
    format!("{}({}){}", signature.prefix, parameters.into_iter().collect::<Vec<_>>().join(", "), signature.suffix)
}

/// The text of a parameter from its type on, for a type that has no attributes of its own.
pub fn without_attributes<'a>(parameter: &Parameter<'a>) -> &'a str {
    std::iter::successors(Some(parameter.text), |text| Some(lex::split_attribute(text)?.1)).last().unwrap_or("")
}

impl Editor<'_, '_> {
    /// Gives the function the header of a specialization. `ty` has no `$`.
    pub fn make_specialization(&mut self, name: &str, ty: &str) {
        let header = self.header();
        let stays_private = header.linkage() == Linkage::Private && !header.is_serialized();
        let mut qualifiers = String::from(if stays_private { "private" } else { "shared" });
        // The array optimizations know their functions' signatures.
        let is_inherited =
            |text: &&str| INHERITED_ATTRIBUTES.contains(&lex::first_word(text)) && !text.contains("\"array.");
        for attribute in header.attributes().filter(is_inherited) {
            let _ = write!(qualifiers, " [{attribute}]");
        }
        self.set_header(Header { qualifiers: &qualifiers, name, ty: &format!("${ty}") });
    }

    /// Changes the ownership and type of a function argument, and keeps its other attributes.
    pub fn retype_argument(&mut self, argument: Value, ownership: &str, ty: Ty) {
        let all = self.argument_attributes(argument).split_ascii_whitespace();
        let kept = all.filter(|attribute| !matches!(*attribute, "@owned" | "@guaranteed" | "@unowned"));
        let attributes: String = kept.flat_map(|attribute| [attribute, " "]).chain([ownership]).collect();
        self.set_argument(argument, &attributes, ty);
    }

    /// Erases the `function_ref` that defines `callee`, if nothing uses it any more.
    pub fn erase_unused_reference(&mut self, callee: Value) {
        if let Some(reference) = self.defined_by(callee, Opcode::FunctionRef).filter(|_| !self.is_used(callee)) {
            self.erase(reference);
        }
    }

    /// Makes the direct call `call` call the function `name`, whose type `ty` has no `$`. The
    /// arguments are the caller's to change.
    pub fn redirect_call(&mut self, call: Inst, name: &str, ty: &str) {
        let (old, new) = (self.operand(call, 0), self.before(call).function_ref(name, ty));
        self.set_operand(self.operand_use(call, 0), new);
        let start = self.storage.insts[call].callee_type_at as usize + 1;
        self.splice(call, start..start + lex::type_end(&self.body_text(call)[start..]), ty);
        self.erase_unused_reference(old);
    }
}

impl Builder<'_, '_> {
    /// `ty` has no `$`.
    pub fn function_ref(&mut self, name: &str, ty: &str) -> Value {
        self.emit_value(format_args!("function_ref @{name} : ${ty}"))
    }
}
