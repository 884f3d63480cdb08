//! Generic clauses: the parameters that they declare and what they require of them.

use smallvec::SmallVec;

use super::lex;

/// The generic parameters in scope in one function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Generics<'a> {
    /// One or more `<…>` clauses.
    pub clauses: &'a str,
    pub names: &'a [&'a str],
}

impl<'a> Generics<'a> {
    /// Whether the dotted `name` is a generic parameter or a member type of one.
    pub fn declares(&self, name: &str) -> bool {
        let root = lex::split_at_byte(name, b'.').map_or(name, |(root, _)| root);
        self.names.contains(&root) || root.starts_with("τ_")
    }

    /// The protocols, classes and layouts that `subject` is required to satisfy.
    pub fn bounds(&self, subject: &str) -> SmallVec<&'a str, 4> {
        self.requirements()
            .filter_map(|requirement| lex::split_once_top_level(requirement, ":"))
            .filter(|(name, _)| *name == subject)
            .flat_map(|(_, bounds)| lex::split_top_level(bounds, "&"))
            .collect()
    }

    /// The type that `subject` is required to be, if that is not another generic parameter.
    pub fn concrete_type(&self, subject: &str) -> Option<&'a str> {
        self.requirements()
            .filter_map(|requirement| lex::split_once_top_level(requirement, "=="))
            .find(|(name, other)| *name == subject && !self.declares(other))
            .map(|(_, other)| other)
    }

    fn requirements(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        clause_bodies(self.clauses).flat_map(|clause| {
            let (parameters, requirements) = split_where(clause);
            lex::list(parameters).chain(lex::list(requirements))
        })
    }
}

fn split_where(clause: &str) -> (&str, &str) {
    lex::split_once_top_level(clause, " where ").unwrap_or((clause, ""))
}

fn clause_bodies(mut clauses: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        clauses = clauses.trim_ascii_start();
        let (body, rest) = clauses.starts_with('<').then(|| lex::split_group(clauses))?;
        clauses = rest;
        Some(body)
    })
}

/// The names declared by the inside of one generic clause.
pub(super) fn parameter_names(clause: &str) -> impl Iterator<Item = &str> {
    lex::list(split_where(clause).0).map(|mut parameter| {
        while let Some((_, rest)) = lex::split_attribute(parameter) {
            parameter = rest;
        }
        let name = ["each", "let"].iter().find_map(|prefix| lex::strip_keyword(parameter, prefix)).unwrap_or(parameter);
        lex::unquoted(&name[..lex::name_end(name, 0)])
    })
}

/// The names declared by a run of `<…>` clauses.
pub(super) fn names_in_clauses(clauses: &str) -> impl Iterator<Item = &str> {
    clause_bodies(clauses).flat_map(parameter_names)
}

/// The first position after the run of `<…>` clauses at `at`, and after any space.
pub(super) fn clauses_end(text: &str, mut at: usize) -> usize {
    while lex::byte_at(text, at) == b'<' {
        at = lex::skip_space(text, lex::skip_group(text, at));
    }
    at
}
