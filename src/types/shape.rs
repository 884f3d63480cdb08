//! The outermost structure of a type, parsed from its text.

use smallvec::SmallVec;

use super::lex::{self, byte_at};
use super::{Signature, Ty, Types};

/// One level of a type's structure.
#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    /// A struct, enum, class or alias, or a generic parameter or its member type: only the
    /// enclosing function can tell which. `name` is dotted and has no generic arguments;
    /// `arguments` holds those of every level, outermost first.
    Named {
        name: &'a str,
        arguments: &'a [Ty],
    },
    /// `Builtin.NAME`, without any generic arguments.
    Builtin(&'a str),
    Tuple(&'a [Element<'a>]),
    Function(&'a Signature<'a>),
    /// A function type as Swift source spells it. It has no SIL spelling without its abstraction pattern.
    FormalFunction,
    /// `is_lowered` if it states a representation, such as `@thick`.
    Metatype {
        is_lowered: bool,
    },
    /// `any P & Q`; the text is the list of constraints.
    Existential(&'a str),
    /// An opened existential, pack element or opaque result; the text is its constraints, if shown.
    Archetype(&'a str),
    /// Its fields have the box's generic arguments substituted.
    Box(&'a [BoxField]),
    Wrapped(Wrapper, Ty),
    /// A pack, a pack expansion, or anything else that we do not model.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Element<'a> {
    pub label: Option<&'a str>,
    pub ty: Ty,
}

#[derive(Clone, Copy, Debug)]
pub struct BoxField {
    pub is_mutable: bool,
    pub ty: Ty,
}

/// An attribute that changes how the type under it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapper {
    Weak,
    Unowned,
    Unmanaged,
    MoveOnly,
    BlockStorage,
    DynamicSelf,
}

impl<'a> Shape<'a> {
    pub(super) fn parse(types: &Types<'a>, text: &'a str) -> Self {
        if lex::nests_too_deep(text) {
            return Self::Other;
        }
        if let Some(shape) = Self::attributed(types, text) {
            return shape;
        }
        if let Some(signature) = Signature::parse(types, text) {
            return Self::Function(types.arena().alloc(signature));
        }
        if text.contains("->") && lex::find_top_level(text, "->").is_some() {
            return Self::FormalFunction;
        }
        if let Some(wrapped) = text.strip_suffix(['?', '!']) {
            return Self::named(types, "Optional", [wrapped]);
        }
        if text.ends_with(".Type") || text.ends_with(".Protocol") {
            return Self::Metatype { is_lowered: false };
        }
        match byte_at(text, 0) {
            b'<' | b'{' => Self::boxed(types, text),
            b'(' => Self::parenthesized(types, text),
            b'[' => Self::collection(types, text),
            _ => Self::from_words(types, text),
        }
    }

    fn attributed(types: &Types<'a>, text: &'a str) -> Option<Self> {
        let (attribute, rest) = lex::split_attribute(text)?;
        let wrapper = match lex::first_word(&attribute[1..]) {
            "sil_weak" => Wrapper::Weak,
            "sil_unowned" => Wrapper::Unowned,
            "sil_unmanaged" => Wrapper::Unmanaged,
            "moveOnly" => Wrapper::MoveOnly,
            "block_storage" => Wrapper::BlockStorage,
            "dynamic_self" => Wrapper::DynamicSelf,
            "thin" | "thick" | "objc_metatype" => return Some(Self::Metatype { is_lowered: true }),
            "opened" if rest == "Self" => {
                let arguments = lex::split_group(&attribute["@opened".len()..]).0;
                let existential = lex::list(arguments).nth(1).unwrap_or("");
                return Some(Self::Archetype(lex::strip_keyword(existential, "any").unwrap_or(existential)));
            }
            "opened" | "pack_element" | "_opaqueReturnTypeOf" => return Some(Self::Archetype("")),
            _ => return None,
        };
        Some(Self::Wrapped(wrapper, types.intern(rest)))
    }

    fn named(types: &Types<'a>, name: &'a str, arguments: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Named { name, arguments: types.slice(arguments.into_iter().map(|argument| types.intern(argument))) }
    }

    /// `{ var T }` or `<τ_0_0> { var τ_0_0 } <T>`.
    fn boxed(types: &Types<'a>, text: &'a str) -> Self {
        let (clauses, layout) = text.split_at(super::generics::clauses_end(text, 0));
        let (fields, arguments) = lex::split_group(layout);
        let parameters: SmallVec<_, 4> = super::generics::names_in_clauses(clauses).collect();
        let arguments = types.intern_list(lex::split_group(arguments.trim_ascii_start()).0);
        Self::Box(types.slice(lex::list(fields).map(|field| {
            let ty = types.intern(&field[lex::word_end(field, 0)..]);
            BoxField { is_mutable: field.starts_with("var"), ty: types.substitute(ty, &parameters, &arguments) }
        })))
    }

    fn parenthesized(types: &Types<'a>, text: &'a str) -> Self {
        let (inside, after) = lex::split_group(text);
        if !after.is_empty() {
            return Self::Archetype("");
        }
        let elements = types.slice(lex::list(inside).map(|element| {
            let label_end = lex::name_end(element, 0);
            match element[label_end..].trim_ascii_start().strip_prefix(':') {
                Some(ty) => Element { label: Some(&element[..label_end]), ty: types.intern(ty) },
                None => Element { label: None, ty: types.intern(element) },
            }
        }));
        match elements {
            _ if elements.iter().any(|element| types.text(element.ty).starts_with("repeat ")) => Self::Other,
            [Element { label: None, ty }] => types.shape(*ty),
            _ => Self::Tuple(elements),
        }
    }

    /// `[T]`, `[K : V]` or `[N of T]`, or a member of one, such as a substitution leaves.
    fn collection(types: &Types<'a>, text: &'a str) -> Self {
        let (inside, member) = lex::split_group(text);
        let (name, arguments): (_, SmallVec<_, 2>) = if let Some((key, value)) = lex::split_once_top_level(inside, ":")
        {
            ("Dictionary", SmallVec::from([key, value]))
        } else if let Some((count, element)) = lex::split_once_top_level(inside, " of ") {
            ("InlineArray", SmallVec::from([count, element]))
        } else {
            ("Array", SmallVec::from([inside]))
        };
        if member.is_empty() {
            return Self::named(types, name, arguments);
        }
        Self::from_words(types, types.arena().alloc_str(&format!("{name}<{}>{member}", arguments.join(", "))))
    }

    fn from_words(types: &Types<'a>, text: &'a str) -> Self {
        match lex::first_word(text) {
            "any" => return Self::Existential(text[3..].trim_ascii_start()),
            "some" | "each" => return Self::Archetype(""),
            "Any" | "AnyObject" => return Self::Existential(text),
            "Builtin" if text == "Builtin.AnyObject" => return Self::Existential("AnyObject"),
            "Builtin" if byte_at(text, 7) == b'.' => return Self::Builtin(lex::first_word(&text[8..])),
            "Void" if text == "Void" => return Self::Tuple(&[]),
            _ => {}
        }
        let (mut at, mut names, mut arguments) = (0, SmallVec::<&str, 4>::new(), SmallVec::<&str, 4>::new());
        loop {
            let end = lex::name_end(text, at);
            names.push(lex::unquoted(&text[at..end]));
            at = end;
            if byte_at(text, at) == b'<' {
                arguments.extend(lex::list(lex::split_group(&text[at..]).0));
                at = lex::skip_group(text, at);
            }
            match byte_at(text, at) {
                b'.' => at += 1,
                _ if at == text.len() && at > 0 => break,
                _ if lex::find_top_level(text, "&").is_some() => return Self::Existential(text),
                _ => return Self::Other,
            }
        }
        let name = match names[..] {
            [only] => only,
            _ => types.arena().alloc_str(&names.join(".")),
        };
        Self::named(types, name, arguments)
    }
}
