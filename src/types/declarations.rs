//! Declared types, by qualified name, and the order in which their sources are consulted.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::standard_library::STANDARD_LIBRARY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeclKind {
    Struct,
    Enum,
    /// A class or an actor.
    Class,
    Protocol,
    /// Its one member is the type that it stands for.
    Alias,
    /// The name is declared twice, so it gives no facts.
    Ambiguous,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct DeclFlags: u16 {
        const FROZEN = 1;
        const NONCOPYABLE = 1 << 1;
        /// Noncopyable, but an extension makes it copyable when its generic arguments are.
        const CONDITIONALLY_COPYABLE = 1 << 2;
        const NONESCAPABLE = 1 << 3;
        const HAS_DEINIT = 1 << 4;
        const EAGER_MOVE = 1 << 5;
        const NO_EAGER_MOVE = 1 << 6;
        /// `@_rawLayout`: it has storage that no field names.
        const RAW_LAYOUT = 1 << 7;
        /// An `indirect enum`.
        const INDIRECT = 1 << 8;
        /// Clients cannot see its layout, so it is address-only.
        const RESILIENT = 1 << 9;
    }
}

/// A stored property or an enum case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    /// The type as declared. It is empty for a case without a payload.
    pub ty: String,
    /// A `let` property.
    pub is_constant: bool,
    /// An `indirect case`.
    pub is_indirect: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decl {
    pub kind: DeclKind,
    pub flags: DeclFlags,
    /// Its own generic parameters, without those of enclosing types.
    pub generics: Vec<String>,
    /// The superclass and protocols that a class or protocol inherits.
    pub inherits: Vec<String>,
    pub members: Vec<Member>,
}

impl Decl {
    pub fn new(kind: DeclKind) -> Self {
        Self { kind, flags: DeclFlags::empty(), generics: Vec::new(), inherits: Vec::new(), members: Vec::new() }
    }

    /// Whether both can be one type, as two sources show it: a library's own dump has no
    /// `RESILIENT` flag.
    fn is_same_type_as(&self, other: &Self) -> bool {
        (self.kind, self.flags - DeclFlags::RESILIENT, &self.generics, &self.members)
            == (other.kind, other.flags - DeclFlags::RESILIENT, &other.generics, &other.members)
    }
}

/// Stands among the bounds of an associated type that some protocol requires to equal another type.
pub(super) const EQUATED: &str = "==";

/// The types that one dump, or several dumps together, declare.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declarations {
    pub types: FxHashMap<String, Decl>,
    /// For each name of an associated type, every bound that any protocol puts on it.
    pub associated_types: FxHashMap<String, Vec<String>>,
    pub imports: Vec<String>,
}

impl Declarations {
    /// Adds a declaration. A name declared in two ways becomes ambiguous.
    pub fn insert(&mut self, name: String, decl: Decl) {
        match self.types.entry(name) {
            Entry::Vacant(slot) => drop(slot.insert(decl)),
            Entry::Occupied(mut slot) if *slot.get() != decl => drop(slot.insert(Decl::new(DeclKind::Ambiguous))),
            Entry::Occupied(_) => {}
        }
    }

    /// The standard library's own dump says `import Swift` too, but no other declares the protocols
    /// of builtin literals.
    pub fn is_standard_library(&self) -> bool {
        self.types.contains_key("_ExpressibleByBuiltinIntegerLiteral")
    }

    /// Adds everything that `other` declares.
    pub fn merge(&mut self, other: Self) {
        for (name, decl) in other.types {
            self.insert(name, decl);
        }
        for (name, bounds) in other.associated_types {
            let known = self.associated_types.entry(name).or_default();
            known.extend(bounds);
            known.sort_unstable();
            known.dedup();
        }
    }
}

/// Everywhere that one module's type facts come from.
#[derive(Clone, Copy, Debug)]
pub struct DeclarationSources<'a> {
    pub own: &'a Declarations,
    /// The dumps of the same package.
    pub package: Option<&'a Declarations>,
}

impl<'a> DeclarationSources<'a> {
    fn in_order(&self) -> impl Iterator<Item = &'a Declarations> + use<'a> {
        [Some(self.own), self.package, Some(&*STANDARD_LIBRARY)].into_iter().flatten()
    }

    /// The declaration of the type with this dotted name. Types print without their module or
    /// file, so a name that two different types have gives none.
    pub fn lookup(&self, name: &str) -> Option<&'a Decl> {
        if let Some(name) = name.strip_prefix("Swift.") {
            return self
                .own
                .types
                .get(name)
                .filter(|_| !self.imports_swift())
                .or_else(|| STANDARD_LIBRARY.types.get(name));
        }
        let (own, beside) = (self.own.types.get(name), self.package.and_then(|package| package.types.get(name)));
        let library = STANDARD_LIBRARY.types.get(name).filter(|_| own.is_none() || self.imports_swift());
        let mut found = [own, beside, library].into_iter().flatten();
        let first = found.next()?;
        (first.kind != DeclKind::Ambiguous && found.all(|other| first.is_same_type_as(other))).then_some(first)
    }

    /// The type that prints just as the generic parameter `name` does: with no arguments, and no `any`.
    pub(super) fn namesake(&self, name: &str) -> Option<&'a Decl> {
        self.lookup(name).filter(|decl| decl.kind != DeclKind::Protocol && self.generic_parameters(name).is_empty())
    }

    /// Whether only the dumps beside this one declare `name`.
    pub fn is_lent(&self, name: &str) -> bool {
        !self.own.types.contains_key(name)
            && !STANDARD_LIBRARY.types.contains_key(name)
            && self.package.is_some_and(|package| package.types.contains_key(name))
    }

    /// Whether `name` is a type whose layout the standard library hides from other modules. Unlike
    /// [`DeclFlags::RESILIENT`], this also holds in the dump of the module that declares it.
    pub fn is_resilient(&self, name: &str) -> bool {
        STANDARD_LIBRARY.types.get(name).is_some_and(|decl| {
            decl.flags.contains(DeclFlags::RESILIENT)
                || (decl.kind == DeclKind::Class && !decl.flags.contains(DeclFlags::FROZEN))
        })
    }

    fn imports_swift(&self) -> bool {
        self.own.imports.iter().any(|import| import == "Swift") && !self.own.is_standard_library()
    }

    /// The generic parameters of the type `name` and of the types that enclose it, outermost first.
    pub fn generic_parameters(&self, name: &str) -> Vec<&'a str> {
        let levels = name.match_indices('.').map(|(dot, _)| &name[..dot]).chain([name]);
        levels.filter_map(|level| self.lookup(level)).flat_map(|decl| &decl.generics).map(String::as_str).collect()
    }

    /// The bounds on associated types called `name`, if any known protocol declares one.
    pub fn associated_bounds(&self, name: &str) -> Option<Vec<&'a str>> {
        let mut found = self.in_order().filter_map(|source| source.associated_types.get(name)).peekable();
        found.peek()?;
        Some(found.flatten().map(String::as_str).collect())
    }
}
