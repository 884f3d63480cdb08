//! SIL function types: their parameters, results and conventions.

use smallvec::SmallVec;

use super::{Ty, Types, generics, lex};

/// How a parameter, result or yield is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convention {
    /// No attribute: trivial, or kept alive by someone else.
    Unowned,
    Owned,
    Guaranteed,
    In,
    /// `@in_cxx`: the callee may change the value, and the caller destroys it.
    InCxx,
    InGuaranteed,
    Inout,
    InoutAliasable,
    /// `@out` and `@error_indirect`.
    Out,
    PackOwned,
    PackGuaranteed,
    PackInout,
    PackOut,
    /// The address that a borrow accessor returns.
    GuaranteedAddress,
}

impl Convention {
    fn from_attribute(name: &str) -> Option<Self> {
        Some(match name {
            "owned" | "autoreleased" => Self::Owned,
            "guaranteed" => Self::Guaranteed,
            "unowned_inner_pointer" => Self::Unowned,
            "in" | "in_constant" => Self::In,
            "in_cxx" => Self::InCxx,
            "in_guaranteed" => Self::InGuaranteed,
            "inout" => Self::Inout,
            "inout_aliasable" => Self::InoutAliasable,
            "out" | "error_indirect" => Self::Out,
            "pack_owned" => Self::PackOwned,
            "pack_guaranteed" => Self::PackGuaranteed,
            "pack_inout" => Self::PackInout,
            "pack_out" => Self::PackOut,
            "guaranteed_address" => Self::GuaranteedAddress,
            _ => return None,
        })
    }

    /// Whether the value is passed by address once addresses are lowered.
    pub fn is_indirect(self) -> bool {
        !matches!(self, Self::Unowned | Self::Owned | Self::Guaranteed)
    }

    /// Whether the value is passed by address even while values are opaque.
    pub fn is_always_address(self) -> bool {
        self.is_indirect() && !matches!(self, Self::In | Self::InGuaranteed | Self::InCxx | Self::Out)
    }

    /// Whether the receiver takes over the value.
    pub fn is_consumed(self) -> bool {
        matches!(self, Self::Owned | Self::In | Self::PackOwned)
    }

    /// Whether this is a result that the caller provides storage for.
    pub fn is_out(self) -> bool {
        matches!(self, Self::Out | Self::PackOut)
    }
}

/// A parameter, result, error or yield.
#[derive(Clone, Copy, Debug)]
pub struct Parameter<'a> {
    pub convention: Convention,
    /// The object type, with the arguments of a `@substituted` pattern applied.
    pub ty: Ty,
    /// As written, with attributes: a slice of the function type's text.
    pub text: &'a str,
}

/// What a function value is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Representation {
    /// A Swift entry point with no context: thin, method or witness method.
    Thin,
    /// A C, C++ or Objective-C entry point.
    Foreign,
    Block,
    CalleeGuaranteed,
    CalleeOwned,
}

/// A lowered function type.
#[derive(Debug)]
pub struct Signature<'a> {
    pub representation: Representation,
    pub is_noescape: bool,
    pub is_async: bool,
    pub is_coroutine: bool,
    /// The text before the parameter list: attributes and generic clauses.
    pub prefix: &'a str,
    /// The generic clauses that a call substitutes, with their angle brackets.
    pub generic_clauses: &'a str,
    /// The names that `generic_clauses` declare, in order.
    pub generic_parameters: &'a [&'a str],
    pub parameters: &'a [Parameter<'a>],
    /// Direct and indirect results, in order.
    pub results: &'a [Parameter<'a>],
    pub yields: &'a [Parameter<'a>],
    pub error: Option<Parameter<'a>>,
    /// The text after the parameter list, from the arrow on.
    pub suffix: &'a str,
}

/// Which list an entry after the arrow belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Plain,
    Yield,
    Error,
}

/// A lowered function type, cut into its parts. Finding them interns nothing.
pub(super) struct Outline<'a> {
    /// With empty lists.
    bare: Signature<'a>,
    parameters: &'a str,
    results: &'a str,
    /// The generic clause and the arguments of `@substituted`.
    pattern: (&'a str, &'a str),
}

impl<'a> Outline<'a> {
    pub(super) fn of(text: &'a str) -> Option<Self> {
        let (mut representation, mut is_noescape, mut is_async, mut is_coroutine) = (None, false, false, false);
        let (mut rest, mut clauses, mut pattern, mut is_pattern_next) = (text, 0..0, "", false);
        // Nearly every function has one of these two, which then need no scanning.
        let usual = rest.strip_prefix("@convention(method) ").or_else(|| rest.strip_prefix("@convention(thin) "));
        if let Some(after) = usual.filter(|after| after.starts_with(['(', '<'])) {
            (representation, rest) = (Some(Representation::Thin), after);
        }
        loop {
            if let Some((attribute, after)) = lex::split_attribute(rest) {
                match lex::first_word(&attribute[1..]) {
                    "convention" => representation = Some(representation_named(attribute)),
                    "callee_guaranteed" => representation = representation.or(Some(Representation::CalleeGuaranteed)),
                    "callee_owned" => representation = representation.or(Some(Representation::CalleeOwned)),
                    "noescape" => is_noescape = true,
                    "async" => is_async = true,
                    "yield_once" | "yield_once_2" | "yield_many" => is_coroutine = true,
                    "substituted" => is_pattern_next = true,
                    _ => {}
                }
                rest = after;
            } else if rest.starts_with('<') {
                let (start, end) = (text.len() - rest.len(), lex::group_end(rest, 0)?);
                if is_pattern_next {
                    pattern = &rest[..end];
                } else {
                    clauses = if clauses.is_empty() { start } else { clauses.start }..start + end;
                }
                rest = rest[end..].trim_ascii_start();
            } else {
                break;
            }
        }
        let (prefix, generic_clauses) = (&text[..text.len() - rest.len()], &text[clauses]);
        // Hand-written SIL may leave the convention out of a generic function's type.
        let representation = representation.or((!generic_clauses.is_empty()).then_some(Representation::Thin))?;
        let (parameters, suffix) = lex::split_group(rest.starts_with('(').then_some(rest)?);
        let results = suffix.trim_ascii_start().strip_prefix("->")?.trim_ascii_start();
        let (results, arguments) = if pattern.is_empty() { (results, "") } else { split_pattern_arguments(results)? };
        let bare = Signature {
            representation,
            is_noescape,
            is_async,
            is_coroutine,
            prefix,
            generic_clauses,
            suffix,
            ..Signature::EMPTY
        };
        Some(Self { bare, parameters, results, pattern: (pattern, arguments) })
    }
}

impl<'a> Signature<'a> {
    /// Stands for a type that cannot be read. Unlike any that can, it has no [`Self::suffix`].
    pub const EMPTY: Self = Self {
        representation: Representation::Thin,
        is_noescape: false,
        is_async: false,
        is_coroutine: false,
        prefix: "",
        generic_clauses: "",
        generic_parameters: &[],
        parameters: &[],
        results: &[],
        yields: &[],
        error: None,
        suffix: "",
    };

    /// Parses `text` if it is a lowered function type.
    pub(super) fn parse(types: &Types<'a>, text: &'a str) -> Option<Self> {
        let Outline { bare, parameters, mut results, pattern } = Outline::of(text)?;
        let pattern_names: SmallVec<_, 4> = generics::names_in_clauses(pattern.0).collect();
        let pattern_arguments = types.intern_list(pattern.1);
        let entry = |text| {
            let (place, mut parameter) = Parameter::parse(types, text);
            parameter.ty = types.substitute(parameter.ty, &pattern_names, &pattern_arguments);
            (place, parameter)
        };
        // A dependence of all the results stands before their parentheses.
        if let Some((_, rest)) = lex::split_attribute(results).filter(|(first, _)| first.starts_with("@lifetime(")) {
            results = rest;
        }
        if results.starts_with('(')
            && let (inside, "") = lex::split_group(results)
        {
            results = inside;
        }
        let outputs: SmallVec<_, 4> = lex::list(results).map(entry).collect();
        let outputs_at = |wanted| outputs.iter().filter(move |(place, _)| *place == wanted).map(|&(_, output)| output);
        let parameters = types.slice(lex::list(parameters).map(|text| entry(text).1));
        parameters.iter().all(|parameter| !parameter.convention.is_out()).then(|| Self {
            generic_parameters: types.slice(generics::names_in_clauses(bare.generic_clauses)),
            parameters,
            results: types.slice(outputs_at(Place::Plain)),
            yields: types.slice(outputs_at(Place::Yield)),
            error: outputs_at(Place::Error).next(),
            ..bare
        })
    }

    /// A `@convention` that gives the same representation.
    pub(super) fn convention_name(&self) -> &'static str {
        match self.representation {
            Representation::Foreign => "c",
            Representation::Block => "block",
            _ => "thin",
        }
    }

    /// The results and error that lead the argument list once addresses are lowered.
    pub fn indirect_outputs(&self) -> impl Iterator<Item = &Parameter<'a>> {
        self.results.iter().chain(&self.error).filter(|output| output.convention.is_out())
    }

    /// The results that a call returns as a value. While values are opaque, that includes `@out`.
    pub fn direct_results(&self, opaque_values: bool) -> impl Iterator<Item = &Parameter<'a>> {
        self.results.iter().filter(move |result| match result.convention {
            Convention::Out => opaque_values,
            other => other != Convention::PackOut,
        })
    }

    /// What argument `index` of `count` is passed as. Arguments line up with the last
    /// parameters, which also holds for partial applications and for opaque values.
    pub fn argument(&self, index: usize, count: usize) -> Option<&Parameter<'a>> {
        match (self.parameters.len() + index).checked_sub(count) {
            Some(parameter) => self.parameters.get(parameter),
            None => self.indirect_outputs().nth(index),
        }
    }
}

impl<'a> Parameter<'a> {
    fn parse(types: &Types<'a>, text: &'a str) -> (Place, Self) {
        let (mut place, mut convention, mut rest) = (Place::Plain, Convention::Unowned, text);
        while let Some((attribute, after)) = lex::split_attribute(rest) {
            let name = lex::first_word(&attribute[1..]);
            match (name, Convention::from_attribute(name)) {
                ("error_indirect", _) => (place, convention) = (Place::Error, Convention::Out),
                (_, Some(stated)) => convention = stated,
                ("error", _) => (place, convention) = (Place::Error, Convention::Owned),
                ("error_unowned", _) => place = Place::Error,
                ("yields", _) => place = Place::Yield,
                (
                    "sil_isolated"
                    | "sil_sending"
                    | "sil_implicit_leading_param"
                    | "noDerivative"
                    | "lifetime"
                    | "_const",
                    _,
                ) => {}
                _ => break,
            }
            rest = after;
        }
        (place, Self { convention, ty: types.intern(rest), text })
    }
}

fn representation_named(attribute: &str) -> Representation {
    match lex::split_at_byte(attribute, b'(').map_or("", |(_, name)| lex::first_word(name.trim_ascii_start())) {
        "block" => Representation::Block,
        "thick" => Representation::CalleeGuaranteed,
        "c" | "objc_method" | "cxx_method" => Representation::Foreign,
        _ => Representation::Thin,
    }
}

/// Splits `RESULTS for <ARGUMENTS>`. A result that is itself a pattern has its own `for` first.
fn split_pattern_arguments(text: &str) -> Option<(&str, &str)> {
    let mut start = lex::find_top_level(text, " for ")?;
    while let Some(further) = lex::find_top_level(&text[start + 1..], " for ") {
        start += further + 1;
    }
    Some((&text[..start], lex::split_group(text[start + " for ".len()..].trim_ascii_start()).0))
}
