//! Reads the Swift declarations at the top of a dump, keeping only what decides a type's layout.

use super::declarations::EQUATED;
use super::lex::{self, byte_at};
use super::substitute::{MAX_NESTING, UNKNOWN_TYPE};
use super::{Decl, DeclFlags, DeclKind, Declarations, Member, generics};

/// What a pair of braces belongs to.
enum Scope {
    Type {
        name: String,
        decl: Decl,
    },
    Extension {
        name: String,
    },
    /// A function or accessor body, whose contents declare nothing that we need.
    Code,
}

/// What stands before a declaration's keyword.
#[derive(Default)]
struct Modifiers {
    flags: DeclFlags,
    has_storage: bool,
    is_static: bool,
    /// `@sil_weak` or the like, for a `weak` or `unowned` property.
    reference_storage: Option<&'static str>,
}

#[derive(Default)]
struct DeclarationReader {
    found: Declarations,
    scopes: Vec<Scope>,
    /// Carried over from a line that has attributes and no declaration.
    modifiers: Modifiers,
    conditionally_copyable: Vec<String>,
}

impl Declarations {
    /// Reads the Swift source in `pieces`, in order. Text that is not understood is skipped.
    pub fn parse<'t>(pieces: impl IntoIterator<Item = &'t str>) -> Self {
        let mut reader = DeclarationReader::default();
        pieces.into_iter().for_each(|piece| reader.read(piece));
        for name in reader.conditionally_copyable {
            if let Some(decl) = reader.found.types.get_mut(&name) {
                decl.flags |= DeclFlags::NONCOPYABLE | DeclFlags::CONDITIONALLY_COPYABLE;
            }
        }
        reader.found
    }
}

impl DeclarationReader {
    fn read(&mut self, text: &str) {
        let mut start = 0;
        while start < text.len() {
            let end = statement_end(text, start);
            let (statement, closer) = (text[start..end].trim_ascii(), byte_at(text, end));
            let opened = match self.scopes.last() {
                Some(Scope::Code) => None,
                // Each level repeats the names of those around it.
                _ if self.scopes.len() > MAX_NESTING as usize => None,
                _ => self.statement(statement, &text[end..]),
            };
            start = end + 1;
            match (closer, opened) {
                (b'{', opened) => self.scopes.push(opened.unwrap_or(Scope::Code)),
                (b'}', _) => self.close_scope(),
                (_, Some(opened)) => {
                    // The brace is on a later line.
                    start = text[end..].find('{').map_or(text.len(), |brace| end + brace + 1);
                    self.scopes.push(opened);
                }
                (b'/', None) => start = text[end..].find('\n').map_or(text.len(), |newline| end + newline),
                _ => {}
            }
        }
    }

    fn close_scope(&mut self) {
        if let Some(Scope::Type { name, decl }) = self.scopes.pop() {
            self.found.insert(name, decl);
        }
    }

    /// Takes in one statement, and returns the scope that its braces open if it declares a type.
    fn statement(&mut self, statement: &str, following: &str) -> Option<Scope> {
        let (keyword, rest) = self.modifiers.read(statement)?;
        let modifiers = std::mem::take(&mut self.modifiers);
        match keyword {
            "struct" => return Some(self.nominal(DeclKind::Struct, rest, &modifiers)),
            "enum" => return Some(self.nominal(DeclKind::Enum, rest, &modifiers)),
            "class" | "actor" => return Some(self.nominal(DeclKind::Class, rest, &modifiers)),
            "protocol" => return Some(self.nominal(DeclKind::Protocol, rest, &modifiers)),
            "extension" => return Some(self.extension(rest)),
            "typealias" => self.alias(rest),
            "associatedtype" => self.associated_type(rest),
            "import" => self.found.imports.push(lex::first_word(rest).to_owned()),
            "var" | "let" if !modifiers.is_static && (modifiers.has_storage || !is_computed(following)) => {
                self.add_members(properties(rest, keyword == "let", &modifiers));
            }
            "case" => self.add_members(lex::list(rest).map(|case| enum_case(case, &modifiers)).collect()),
            "deinit" => {
                if let Some(Scope::Type { decl, .. }) = self.scopes.last_mut() {
                    decl.flags |= DeclFlags::HAS_DEINIT;
                    if decl.kind != DeclKind::Class {
                        decl.flags |= DeclFlags::NONCOPYABLE;
                    }
                }
            }
            _ => {}
        }
        None
    }

    fn add_members(&mut self, members: Vec<Member>) {
        if let Some(Scope::Type { decl, .. }) = self.scopes.last_mut() {
            decl.members.extend(members);
        }
    }

    /// Splits `Name<Generics> rest` into the qualified name, a new declaration and the rest.
    fn introduce<'t>(&self, kind: DeclKind, text: &'t str) -> (String, Decl, &'t str) {
        let (name, mut rest) = text.split_at(lex::name_end(text, 0));
        let mut decl = Decl::new(kind);
        if rest.starts_with('<') {
            let (clause, after) = lex::split_group(rest);
            decl.generics = generics::parameter_names(clause).map(str::to_owned).collect();
            rest = after;
        }
        let name = match self.scopes.last() {
            Some(Scope::Type { name: outer, .. } | Scope::Extension { name: outer }) => {
                format!("{outer}.{}", lex::unquoted(name))
            }
            _ => lex::unquoted(name).to_owned(),
        };
        (name, decl, rest)
    }

    fn nominal(&mut self, kind: DeclKind, text: &str, modifiers: &Modifiers) -> Scope {
        let (name, mut decl, rest) = self.introduce(kind, text);
        decl.flags = modifiers.flags;
        for inherited in inherited_types(rest) {
            match inherited {
                "~Copyable" => decl.flags |= DeclFlags::NONCOPYABLE,
                "~Escapable" => decl.flags |= DeclFlags::NONESCAPABLE,
                _ if matches!(kind, DeclKind::Protocol | DeclKind::Class) => decl.inherits.push(inherited.to_owned()),
                _ => {}
            }
        }
        if kind == DeclKind::Protocol {
            self.mark_equated_types(rest);
            for (subject, bound) in requirements(rest, ":") {
                match subject.rsplit_once('.') {
                    Some((_, member)) => self.bound_associated_type(member, [bound]),
                    None => decl.inherits.push(bound.to_owned()),
                }
            }
        }
        Scope::Type { name, decl }
    }

    fn extension(&mut self, text: &str) -> Scope {
        let (name, rest) = text.split_at(lex::type_end(text));
        let name = name.replace('`', "");
        if inherited_types(rest).any(|inherited| inherited == "Copyable") && rest.contains(" where ") {
            self.conditionally_copyable.push(name.clone());
        }
        Scope::Extension { name }
    }

    fn alias(&mut self, text: &str) {
        let (name, mut decl, rest) = self.introduce(DeclKind::Alias, text);
        if let Some(target) = rest.trim_ascii_start().strip_prefix('=') {
            decl.members.push(Member {
                name: String::new(),
                ty: leading_type(target).to_owned(),
                is_constant: true,
                is_indirect: false,
            });
            self.found.insert(name, decl);
        }
    }

    fn associated_type(&mut self, text: &str) {
        let (name, rest) = text.split_at(lex::name_end(text, 0));
        self.bound_associated_type(name, inherited_types(rest));
        self.mark_equated_types(rest);
    }

    fn mark_equated_types(&mut self, text: &str) {
        let sides = requirements(text, "==").flat_map(|(left, right)| [left, right]);
        for (_, member) in sides.filter(|side| side.starts_with("Self.")).filter_map(|side| side.rsplit_once('.')) {
            self.bound_associated_type(member, [EQUATED]);
        }
    }

    fn bound_associated_type<'t>(&mut self, name: &str, bounds: impl IntoIterator<Item = &'t str>) {
        self.found.associated_types.entry(name.to_owned()).or_default().extend(bounds.into_iter().map(str::to_owned));
    }
}

impl Modifiers {
    /// Takes in the attributes and modifiers of `statement`, and returns its keyword and the rest.
    fn read<'t>(&mut self, mut statement: &'t str) -> Option<(&'t str, &'t str)> {
        loop {
            let is_attribute = statement.starts_with('@');
            let word = lex::first_word(&statement[usize::from(is_attribute)..]);
            let mut end = word.len() + usize::from(is_attribute);
            let next = statement[end..].trim_ascii_start();
            match word {
                "" if statement.is_empty() => return None,
                "frozen" | "_fixed_layout" | "_frozen" => self.flags |= DeclFlags::FROZEN,
                "_moveOnly" => self.flags |= DeclFlags::NONCOPYABLE,
                "_eagerMove" => self.flags |= DeclFlags::EAGER_MOVE,
                "_noEagerMove" => self.flags |= DeclFlags::NO_EAGER_MOVE,
                "_rawLayout" => self.flags |= DeclFlags::RAW_LAYOUT,
                "indirect" => self.flags |= DeclFlags::INDIRECT,
                "_hasStorage" | "sil_stored" => self.has_storage = true,
                "static" => self.is_static = true,
                "class"
                    if matches!(lex::first_word(next), "var" | "let" | "func" | "subscript" | "final" | "override") =>
                {
                    self.is_static = true
                }
                "weak" => self.reference_storage = Some("@sil_weak"),
                "unowned" if next.starts_with("(unsafe)") => self.reference_storage = Some("@sil_unmanaged"),
                "unowned" => self.reference_storage = Some("@sil_unowned"),
                "public" | "package" | "internal" | "fileprivate" | "private" | "open" | "final" | "nonisolated"
                | "isolated" | "override" | "dynamic" | "distributed" | "lazy" => {}
                _ if is_attribute => {}
                _ => return Some((word, next)),
            }
            if byte_at(statement, end) == b'(' {
                end = lex::skip_group(statement, end);
            }
            statement = statement[end..].trim_ascii_start();
        }
    }
}

/// The position of the brace, semicolon, comment or line break that ends the statement at `at`.
fn statement_end(text: &str, mut at: usize) -> usize {
    while let Some(found) = lex::find_any(text, at, *b"{};\n/\"`") {
        at = match byte_at(text, found) {
            b'{' | b'}' | b';' => return found,
            b'\n' if !text[..found].trim_ascii_end().ends_with([',', '(']) => return found,
            b'/' if byte_at(text, found + 1) == b'/' => return found,
            b'"' | b'`' => lex::skip_quoted(text, found),
            _ => found + 1,
        };
    }
    text.len()
}

/// Whether the text after a property's type holds accessors other than observers.
fn is_computed(following: &str) -> bool {
    following
        .strip_prefix('{')
        .is_some_and(|body| !matches!(lex::first_word(body.trim_ascii_start()), "willSet" | "didSet"))
}

fn leading_type(text: &str) -> &str {
    Some(text[..lex::type_end(text)].trim_ascii()).filter(|ty| super::is_well_formed(ty)).unwrap_or(UNKNOWN_TYPE)
}

/// The types after the colon in `: A, @unchecked B & C where …`.
fn inherited_types(text: &str) -> impl Iterator<Item = &str> {
    let list = text.trim_ascii_start().strip_prefix(':').unwrap_or("");
    let list = [" where ", " = "]
        .iter()
        .fold(list, |list, end| lex::split_once_top_level(list, end).map_or(list, |(before, _)| before));
    lex::list(list).flat_map(|item| lex::split_top_level(item, "&")).map(|item| item.rsplit(' ').next().unwrap_or(item))
}

/// The `Subject : Bound` pairs of a `where` clause.
fn requirements<'t>(text: &'t str, relation: &'static str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let clause = lex::split_once_top_level(text, " where ").map_or("", |(_, clause)| clause);
    lex::list(clause).filter_map(move |requirement| lex::split_once_top_level(requirement, relation))
}

/// The properties of `a: T`, `a: T = x`, `a: T, b: U` or `a, b: T`.
fn properties(text: &str, is_constant: bool, modifiers: &Modifiers) -> Vec<Member> {
    let bindings: Vec<_> = lex::list(text).map(|binding| binding.split_at(lex::name_end(binding, 0))).collect();
    let stated_type = |rest: &str| rest.trim_ascii_start().strip_prefix(':').map(|ty| leading_type(ty).to_owned());
    let members = bindings.iter().enumerate().map(|(index, (name, _))| {
        let ty = bindings[index..].iter().find(|(_, rest)| !rest.is_empty()).and_then(|(_, rest)| stated_type(rest));
        let ty = match (ty, modifiers.reference_storage) {
            (Some(ty), Some(storage)) if !ty.starts_with("@sil_") => format!("{storage} {ty}"),
            (ty, _) => ty.unwrap_or_else(|| UNKNOWN_TYPE.to_owned()),
        };
        Member { name: lex::unquoted(name).to_owned(), ty, is_constant, is_indirect: false }
    });
    members.collect()
}

fn enum_case(text: &str, modifiers: &Modifiers) -> Member {
    let (name, rest) = text.split_at(lex::name_end(text, 0));
    let payload =
        if rest.trim_ascii_start().starts_with('(') { lex::split_group(rest.trim_ascii_start()).0 } else { "" };
    let values: Vec<_> =
        lex::list(payload).map(|value| lex::split_once_top_level(value, "=").map_or(value, |(ty, _)| ty)).collect();
    let values: Vec<_> = values.iter().map(|value| value.trim_prefix("_: ")).collect();
    let ty = if values.is_empty() { String::new() } else { format!("({})", values.join(", ")) };
    Member {
        name: lex::unquoted(name).to_owned(),
        ty,
        is_constant: true,
        is_indirect: modifiers.flags.contains(DeclFlags::INDIRECT),
    }
}
