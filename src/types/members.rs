//! The types of a struct's fields, a class's properties and an enum's payloads.

use super::standard_library::STANDARD_LIBRARY;
use super::substitute::{MAX_NESTING, UNKNOWN_TYPE};
use super::{Decl, DeclFlags, DeclKind, Shape, Ty, Types, lex};

/// A stored property or enum case, with the generic arguments of its type substituted.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: &'a str,
    /// `None` for an enum case without a payload.
    pub ty: Option<Ty>,
    /// A `let` property.
    pub is_constant: bool,
}

impl<'a> Types<'a> {
    /// The declaration of `ty`. The caller must know that `ty` is not a generic parameter:
    /// [`super::TypeScope::declaration`] checks.
    pub(super) fn declaration(&self, ty: Ty) -> Option<&'a Decl> {
        *self.entry(ty).declaration.get_or_init(|| match self.shape(ty) {
            Shape::Named { name, .. } => self.declarations().lookup(name),
            _ => None,
        })
    }

    /// The stored properties or cases of a declared type. An alias has its target as its one member.
    pub(super) fn members(&self, ty: Ty) -> Option<&'a [Field<'a>]> {
        *self.entry(ty).members.get_or_init(|| {
            let Shape::Named { name, arguments } = self.shape(ty) else { return None };
            if let ("Optional", &[wrapped]) = (name, arguments) {
                let case = |name, ty| Field { name, ty, is_constant: true };
                return Some(self.slice([case("none", None), case("some", Some(wrapped))]));
            }
            let decl = self.declarations().lookup(name)?;
            let parameters = self.declarations().generic_parameters(name);
            // With a pack, or an owner that is not declared, nothing says which argument is whose.
            let arguments = if arguments.len() == parameters.len() { arguments } else { &[] };
            let context = Context { owner: name, parameters: &parameters };
            Some(self.slice(decl.members.iter().map(|member| {
                let ty = (!member.ty.is_empty()).then(|| {
                    let is_boxed = member.is_indirect || decl.flags.contains(DeclFlags::INDIRECT);
                    let declared = self.canonical(self.intern(&member.ty), context, 0);
                    // Swift's layout for the box is generic over the enum's parameters, which we do not spell.
                    let stored = match (is_boxed, parameters.is_empty()) {
                        (false, _) => declared,
                        (true, true) => self.intern(&format!("{{ var {} }}", self.text(declared))),
                        (true, false) => self.intern(&format!("<{UNKNOWN_TYPE}> {{ var {} }}", self.text(declared))),
                    };
                    self.substitute(stored, &parameters, arguments)
                });
                Field { name: &member.name, ty, is_constant: member.is_constant }
            })))
        })
    }

    /// `ty` as SIL spells it: no sugar, aliases or parentheses, and nested names qualified.
    fn canonical(&self, ty: Ty, context: Context<'_>, depth: u32) -> Ty {
        if depth > MAX_NESTING {
            return self.intern(UNKNOWN_TYPE);
        }
        let inner = |ty| self.text(self.canonical(ty, context, depth + 1));
        let text = self.text(ty);
        match self.shape(ty) {
            Shape::Named { name, arguments: [] } if context.declares(name) => {
                // The standard library cannot mean another module's type.
                let is_ambiguous =
                    self.declarations().namesake(name).is_some() && !STANDARD_LIBRARY.types.contains_key(context.owner);
                self.intern(if is_ambiguous { UNKNOWN_TYPE } else { name })
            }
            Shape::Named { name, arguments } => {
                let arguments: Vec<_> = arguments.iter().map(|&argument| inner(argument)).collect();
                self.canonical_name(name, arguments, context, depth)
            }
            Shape::Tuple(elements) => {
                let elements = elements.iter().map(|element| match element.label {
                    Some(label) => format!("{label}: {}", inner(element.ty)),
                    None => inner(element.ty).to_owned(),
                });
                self.intern(&format!("({})", elements.collect::<Vec<_>>().join(", ")))
            }
            Shape::Wrapped(_, wrapped) => {
                let attribute = lex::split_attribute(text).map_or("", |(attribute, _)| attribute);
                self.intern(&format!("{attribute} {}", inner(wrapped)))
            }
            // In a declaration, even `@convention(c) (A) -> B` is a formal type.
            Shape::Function(signature) => {
                self.intern(&format!("@convention({}) ({UNKNOWN_TYPE}) -> ()", signature.convention_name()))
            }
            _ => match lex::split_group(text) {
                (inside, "")
                    if text.starts_with('(') && lex::list(inside).count() == 1 && !inside.starts_with("repeat ") =>
                {
                    self.canonical(self.intern(inside), context, depth + 1)
                }
                _ => ty,
            },
        }
    }

    fn canonical_name(&self, name: &str, mut arguments: Vec<&'a str>, context: Context<'_>, depth: u32) -> Ty {
        let declarations = self.declarations();
        let enclosing = std::iter::successors(Some(context.owner), |owner| Some(owner.rsplit_once('.')?.0));
        let mut qualified = name.to_owned();
        // Swift prints a nested type with its owner, so a bare name is nested only in hand-written SIL.
        for owner in enclosing.filter(|_| declarations.lookup(name).is_none()) {
            let nested = format!("{owner}.{name}");
            if declarations.lookup(&nested).is_some() {
                arguments.splice(0..0, declarations.generic_parameters(owner));
                qualified = nested;
                break;
            }
        }
        let (mut text, mut remaining) = (String::new(), &arguments[..]);
        let levels = qualified.match_indices('.').map(|(dot, _)| dot).chain([qualified.len()]);
        let mut start = 0;
        for end in levels {
            let own = declarations.lookup(&qualified[..end]).map(|decl| decl.generics.len());
            if own.is_none() && !remaining.is_empty() && qualified.contains('.') && !name.starts_with("Swift.") {
                // Nothing says which level of the name takes the arguments.
                return self.intern(&format!("{qualified}<{}, {UNKNOWN_TYPE}>", arguments.join(", ")));
            }
            let count = if end == qualified.len() { remaining.len() } else { own.unwrap_or(0).min(remaining.len()) };
            let level = &qualified[start..end];
            let quote = if level.bytes().all(lex::is_word) { "" } else { "`" };
            text.extend([if start == 0 { "" } else { "." }, quote, level, quote]);
            if count > 0 {
                text.extend(["<", &remaining[..count].join(", "), ">"]);
            }
            (remaining, start) = (&remaining[count..], end + 1);
        }
        match declarations.lookup(&qualified) {
            Some(Decl { kind: DeclKind::Alias, members, .. }) if !members.is_empty() => {
                let parameters = declarations.generic_parameters(&qualified);
                let owner = qualified.rsplit_once('.').map_or("", |(owner, _)| owner);
                let target =
                    self.canonical(self.intern(&members[0].ty), Context { owner, parameters: &parameters }, depth + 8);
                let arguments: Vec<_> = arguments.iter().map(|argument| self.intern(argument)).collect();
                self.substitute(target, &parameters, &arguments)
            }
            _ => self.intern(&text),
        }
    }
}

/// Where a declared type was written.
#[derive(Clone, Copy)]
struct Context<'c> {
    owner: &'c str,
    parameters: &'c [&'c str],
}

impl Context<'_> {
    fn declares(&self, name: &str) -> bool {
        self.parameters.contains(&lex::split_at_byte(name, b'.').map_or(name, |(root, _)| root))
    }
}
