//! The SIL type of a value that stands where a signature has a bare generic parameter.

use super::substitute::MAX_NESTING;
use super::{Decl, DeclKind, Shape, Ty, TypeScope, Types, Wrapper, lex};

impl<'a> Types<'a> {
    /// `ty` without the aliases that decide its layout, such as the `Array<Int>.Element` that a
    /// substitution leaves. `@dynamic_self` counts as one: a value has the type of its class.
    pub fn without_aliases(&self, scope: &TypeScope<'a>, ty: Ty) -> Ty {
        self.map_layout(scope, ty.object(), 0, &|leaf| leaf)
    }

    /// Like [`Self::without_aliases`], and functions and metatypes take their most general form.
    /// One that we cannot work out stays as it is, and so cannot be spelled.
    pub fn fully_abstracted(&self, scope: &TypeScope<'a>, ty: Ty) -> Ty {
        self.map_layout(scope, ty.object(), 0, &|leaf| match self.shape(leaf) {
            Shape::Metatype { is_lowered: false } => self.intern(&format!("@thick {}", self.text(leaf))),
            Shape::FormalFunction => abstracted_function(self.text(leaf)).map_or(leaf, |text| self.intern(&text)),
            _ => leaf,
        })
    }

    /// Maps what is under the aliases, tuples and optionals of `ty`.
    fn map_layout(&self, scope: &TypeScope<'a>, ty: Ty, depth: u32, map: &dyn Fn(Ty) -> Ty) -> Ty {
        let inner = |ty| self.map_layout(scope, ty, depth + 1, map);
        match self.shape(ty) {
            _ if depth > MAX_NESTING || scope.parameter_name(ty).is_some() => ty,
            Shape::Named { name: "Optional", arguments: &[wrapped] } => match inner(wrapped) {
                mapped if mapped == wrapped => ty,
                mapped => self.intern(&format!("Optional<{}>", self.text(mapped))),
            },
            Shape::Wrapped(Wrapper::DynamicSelf, class) => class,
            Shape::Tuple(elements) => {
                let mapped: Vec<_> = elements.iter().map(|element| inner(element.ty)).collect();
                if elements.iter().map(|element| element.ty).eq(mapped.iter().copied()) {
                    return ty;
                }
                let texts = elements.iter().zip(mapped).map(|(element, ty)| match element.label {
                    Some(label) => format!("{label}: {}", self.text(ty)),
                    None => self.text(ty).to_owned(),
                });
                self.intern(&format!("({})", texts.collect::<Vec<_>>().join(", ")))
            }
            _ => match self.declaration(ty) {
                Some(Decl { kind: DeclKind::Alias, .. }) => {
                    self.members(ty).and_then(|target| target.first()?.ty).map_or(ty, inner)
                }
                _ => map(ty),
            },
        }
    }
}

/// The lowered type of a Swift function that takes and returns everything indirectly.
fn abstracted_function(formal: &str) -> Option<String> {
    let (sendable, formal) = formal.strip_prefix("@Sendable ").map_or(("", formal), |rest| ("@Sendable ", rest));
    let (parameters, rest) = lex::split_group(formal.starts_with('(').then_some(formal)?);
    let (effects, result) = lex::split_once_top_level(rest, "->")?;
    let (is_async, throws) = match effects.trim_ascii() {
        "" => (false, false),
        "async" => (true, false),
        "throws" => (false, true),
        "async throws" => (true, true),
        _ => return None,
    };
    let (mut passed, mut arguments) = (Vec::new(), Vec::new());
    for (index, parameter) in lex::list(parameters).enumerate() {
        let (convention, ty) = match lex::first_word(parameter) {
            "inout" => ("inout", &parameter["inout ".len()..]),
            "__owned" | "__shared" | "consuming" | "borrowing" | "isolated" | "sending" | "repeat" => return None,
            _ if parameter.starts_with('@') || parameter.ends_with("...") => return None,
            _ => ("in_guaranteed", parameter),
        };
        passed.push(format!("@{convention} τ_0_{index}"));
        arguments.push(ty);
    }
    let returned = format!("@out τ_0_{}", arguments.len());
    arguments.push(result.trim_ascii());
    let pattern: Vec<_> = (0..arguments.len()).map(|index| format!("τ_0_{index}")).collect();
    Some(format!(
        "{sendable}{}@callee_guaranteed @substituted <{}> ({}) -> {} for <{}>",
        if is_async { "@async " } else { "" },
        pattern.join(", "),
        passed.join(", "),
        if throws { format!("({returned}, @error any Error)") } else { returned },
        arguments.join(", "),
    ))
}
