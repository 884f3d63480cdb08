//! What is known of a type inside one function: from declarations, generic requirements and
//! evidence in the code.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::Truth::{No, Unknown, Yes};
use super::declarations::EQUATED;
use super::substitute::MAX_NESTING;
use super::{Decl, DeclFlags, DeclKind, Field, Generics, Representation, Shape, Truth, Ty, Types, Wrapper, lex};

/// Three-valued facts about a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// Copying and destroying it does nothing.
    pub trivial: Truth,
    /// It can be held in a register: it is not address-only.
    pub loadable: Truth,
    pub copyable: Truth,
    /// It is a struct or enum with a deinit, or stores one at some depth.
    pub contains_deinit: Truth,
    /// Its lifetime is not tied to a variable's scope.
    pub eager_move: Truth,
}

impl Facts {
    pub const TRIVIAL: Self = Self { trivial: Yes, loadable: Yes, copyable: Yes, contains_deinit: No, eager_move: Yes };
    const REFERENCE: Self = Self { trivial: No, eager_move: No, ..Self::TRIVIAL };
    const ADDRESS_ONLY: Self = Self { loadable: No, ..Self::REFERENCE };

    /// The facts of `Builtin.NAME`.
    pub fn of_builtin(name: &str) -> Self {
        match name {
            "NativeObject" | "BridgeObject" | "UnknownObject" | "ImplicitActor" => Self::REFERENCE,
            "UnsafeValueBuffer"
            | "DefaultActorStorage"
            | "NonDefaultDistributedActorStorage"
            | "FixedArray"
            | "Borrow" => Self::default(),
            _ => Self::TRIVIAL,
        }
    }

    /// The facts of an aggregate of both.
    fn beside(self, other: Self) -> Self {
        Self {
            trivial: self.trivial.and(other.trivial),
            loadable: self.loadable.and(other.loadable),
            copyable: self.copyable.and(other.copyable),
            contains_deinit: self.contains_deinit.or(other.contains_deinit),
            eager_move: self.eager_move.and(other.eager_move),
        }
    }

    /// The facts of a type that is one of the two.
    fn or_else(self, other: Self) -> Self {
        let shared = |fact: fn(Self) -> Truth| if fact(self) == fact(other) { fact(self) } else { Unknown };
        Self {
            trivial: shared(|facts| facts.trivial),
            loadable: shared(|facts| facts.loadable),
            copyable: shared(|facts| facts.copyable),
            contains_deinit: shared(|facts| facts.contains_deinit),
            eager_move: shared(|facts| facts.eager_move),
        }
    }

    /// These facts, with `other` filling in the unknown ones, and what follows from them all.
    pub fn known_or(self, other: Self) -> Self {
        let trivial = self.trivial.known_or(other.trivial);
        let implied_by = |fact: Truth| if fact.is_yes() { Yes } else { Unknown };
        let copyable = self.copyable.known_or(other.copyable).known_or(implied_by(trivial));
        Self {
            trivial,
            loadable: self.loadable.known_or(other.loadable),
            copyable,
            contains_deinit: self.contains_deinit.known_or(other.contains_deinit).known_or(!implied_by(copyable)),
            eager_move: self.eager_move.known_or(other.eager_move).known_or(implied_by(trivial)),
        }
    }
}

/// What a requirement says of the types that satisfy it.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    is_class: Truth,
    is_trivial: Truth,
}

impl Bound {
    const NONE: Self = Self { is_class: No, is_trivial: No };

    fn or(self, other: Self) -> Self {
        Self { is_class: self.is_class.or(other.is_class), is_trivial: self.is_trivial.or(other.is_trivial) }
    }
}

/// What generic clauses say of one parameter or member type.
#[derive(Clone, Copy)]
pub(super) enum Required {
    ToBe(Ty),
    ToHave(Facts),
}

/// Answers questions about types as one function sees them.
pub struct TypeScope<'a> {
    types: &'a Types<'a>,
    generics: Generics<'a>,
    /// A generic parameter has the name of a declared type, so shared answers may not apply.
    shadows_a_type: bool,
    /// Other modules may inline the function, so it may not see the layout of a type that is not frozen.
    is_inlinable: bool,
    /// The text of the function's blocks, as it was read.
    body: &'a str,
    evidence: RefCell<FxHashMap<Ty, Facts>>,
    /// Answers that hold in this function only.
    local: RefCell<FxHashMap<Ty, Facts>>,
    /// Set while computing an answer that turns out to be local.
    drew_on_scope: Cell<bool>,
}

impl<'a> TypeScope<'a> {
    pub fn new(types: &'a Types<'a>, generics: Generics<'a>, is_inlinable: bool, body: &'a str) -> Self {
        let shadows_a_type = generics.names.iter().any(|name| types.declarations().lookup(name).is_some());
        Self {
            types,
            generics,
            shadows_a_type,
            is_inlinable,
            body,
            evidence: RefCell::default(),
            local: RefCell::default(),
            drew_on_scope: Cell::new(false),
        }
    }

    pub fn generics(&self) -> Generics<'a> {
        self.generics
    }

    /// Records what the function's code proves about `ty`.
    pub fn learn(&self, ty: Ty, proven: Facts) {
        if self.is_ambiguous(ty) {
            return;
        }
        let mut evidence = self.evidence.borrow_mut();
        let known = evidence.entry(ty.object()).or_default();
        let merged = known.known_or(proven);
        if std::mem::replace(known, merged) != merged {
            self.local.borrow_mut().clear();
        }
    }

    /// Whether `ty` is surely one of the function's generic parameters, or a member type of one.
    pub fn is_generic_parameter(&self, ty: Ty) -> bool {
        self.parameter_name(ty).is_some_and(|name| self.namesake(name).is_none())
    }

    /// Whether `ty` names a generic parameter that is spelled like a declared type, so that its text stands for two types.
    pub fn is_ambiguous(&self, ty: Ty) -> bool {
        let mut words = self.types.text(ty).split(|it: char| it.is_ascii() && !lex::is_word(it as u8));
        self.shadows_a_type && words.any(|word| self.generics.names.contains(&word) && self.namesake(word).is_some())
    }

    /// The name of `ty`, if it is spelled like a generic parameter or a member type of one.
    pub(super) fn parameter_name(&self, ty: Ty) -> Option<&'a str> {
        match self.types.shape(ty) {
            Shape::Named { name, arguments: [] } if self.generics.declares(name) => Some(name),
            _ => None,
        }
    }

    fn namesake(&self, parameter: &str) -> Option<&'a Decl> {
        self.shadows_a_type.then(|| self.types.declarations().namesake(parameter))?
    }

    /// `ty` with aliases and `@moveOnly` looked through.
    fn resolved(&self, mut ty: Ty) -> Option<Ty> {
        for _ in 0..MAX_NESTING {
            ty = match (self.types.shape(ty), self.types.declaration(ty)) {
                _ if self.parameter_name(ty).is_some() => return None,
                (Shape::Wrapped(Wrapper::MoveOnly | Wrapper::DynamicSelf, inner), _) => inner,
                (_, Some(Decl { kind: DeclKind::Alias, .. })) => self.types.members(ty)?.first()?.ty?,
                _ => return Some(ty),
            };
        }
        None
    }

    /// The name that stands before a member of `ty` in an instruction. That of an alias will not do.
    pub fn nominal_name(&self, ty: Ty) -> Option<&'a str> {
        match self.types.shape(self.resolved(ty)?) {
            Shape::Named { name, .. } => Some(name),
            _ => None,
        }
    }

    /// The declaration of a struct, enum, class or protocol.
    pub fn declaration(&self, ty: Ty) -> Option<&'a Decl> {
        self.types.declaration(self.resolved(ty)?)
    }

    /// The stored properties of a struct or class, or the cases of an enum.
    pub fn members(&self, ty: Ty) -> Option<&'a [Field<'a>]> {
        self.types.members(self.resolved(ty)?)
    }

    /// The object type of the property or payload `name` of `ty`.
    pub fn member_type(&self, ty: Ty, name: &str) -> Option<Ty> {
        self.members(ty)?.iter().find(|field| field.name == name)?.ty
    }

    /// The object types of a tuple's elements or a struct's fields, in order.
    pub fn component_types(&self, ty: Ty) -> Option<smallvec::SmallVec<Ty, 4>> {
        match self.types.shape(self.resolved(ty)?) {
            Shape::Tuple(elements) => Some(elements.iter().map(|element| element.ty).collect()),
            _ if self.declaration(ty)?.kind == DeclKind::Struct => {
                self.members(ty)?.iter().map(|field| field.ty).collect()
            }
            _ => None,
        }
    }

    /// What declarations, requirements and the evidence learnt so far say about `ty`.
    pub fn facts(&self, ty: Ty) -> Facts {
        self.facts_at(ty.object(), 0)
    }

    fn facts_at(&self, ty: Ty, depth: u32) -> Facts {
        let shared = &self.types.entry(ty).facts[usize::from(self.is_inlinable)];
        if let (Some(facts), false) = (shared.get(), self.shadows_a_type) {
            return facts;
        }
        if let Some(&facts) = self.local.borrow().get(&ty) {
            self.drew_on_scope.set(true);
            return facts;
        }
        if depth > MAX_NESTING {
            self.drew_on_scope.set(true);
            return Facts::default();
        }
        let outer = self.drew_on_scope.replace(self.shadows_a_type);
        let declared = self.compute(ty, depth + 1);
        let has_gap =
            [declared.trivial, declared.loadable, declared.copyable, declared.contains_deinit].contains(&Unknown);
        let is_local = self.drew_on_scope.get() || has_gap;
        self.drew_on_scope.set(outer || is_local);
        if !is_local {
            shared.set(Some(declared));
            return declared;
        }
        let facts = declared.known_or(self.evidence.borrow().get(&ty).copied().unwrap_or_default());
        self.local.borrow_mut().insert(ty, facts);
        facts
    }

    fn aggregate(&self, parts: impl IntoIterator<Item = Ty>, depth: u32) -> Facts {
        parts.into_iter().fold(Facts::TRIVIAL, |whole, part| whole.beside(self.facts_at(part, depth)))
    }

    fn compute(&self, ty: Ty, depth: u32) -> Facts {
        if let Some(name) = self.parameter_name(ty) {
            let facts = self.generic_parameter(name, depth);
            return self.namesake(name).map_or(facts, |decl| facts.or_else(self.declared(ty, decl, &[], depth)));
        }
        match self.types.shape(ty) {
            Shape::Named { name: "Optional", arguments: &[wrapped] } => self.facts_at(wrapped, depth),
            Shape::Named { name, arguments } => match self.types.declaration(ty) {
                // Swift prints `any` before a protocol, so this is an imported type of the same name.
                Some(decl) if decl.kind == DeclKind::Protocol && self.types.declarations().is_lent(name) => {
                    Facts::default()
                }
                Some(decl) if decl.kind == DeclKind::Protocol => self.existential(name),
                Some(decl) => self.declared(ty, decl, arguments, depth),
                None => Facts::default(),
            },
            Shape::Builtin(name) => Facts::of_builtin(name),
            Shape::Metatype { .. } => Facts::TRIVIAL,
            Shape::Tuple(elements) => self.aggregate(elements.iter().map(|element| element.ty), depth),
            Shape::Function(signature) => match signature.representation {
                Representation::Thin | Representation::Foreign => Facts::TRIVIAL,
                _ => Facts::REFERENCE,
            },
            Shape::FormalFunction | Shape::Box(_) => Facts::REFERENCE,
            Shape::Existential(constraints) => self.existential(constraints),
            Shape::Archetype("") => Facts { eager_move: No, ..Facts::default() },
            Shape::Archetype(constraints) => self.bounded(&lex::split_top_level(constraints, "&").collect::<Vec<_>>()),
            Shape::Wrapped(Wrapper::Weak | Wrapper::BlockStorage, _) => Facts::ADDRESS_ONLY,
            // Whether an unowned reference is loadable depends on the platform and the class.
            Shape::Wrapped(Wrapper::Unowned, _) => Facts { loadable: Unknown, ..Facts::REFERENCE },
            Shape::Wrapped(Wrapper::Unmanaged, _) => Facts::TRIVIAL,
            Shape::Wrapped(Wrapper::DynamicSelf, _) => Facts::REFERENCE,
            Shape::Wrapped(Wrapper::MoveOnly, inner) => {
                Facts { trivial: No, copyable: No, ..self.facts_at(inner, depth) }
            }
            Shape::Other => Facts::default(),
        }
    }

    fn declared(&self, ty: Ty, decl: &Decl, arguments: &[Ty], depth: u32) -> Facts {
        let has = |flag| decl.flags.contains(flag);
        let fields = self.types.members(ty).unwrap_or(&[]);
        let mut facts = match decl.kind {
            DeclKind::Class => Facts::REFERENCE,
            _ if has(DeclFlags::RAW_LAYOUT) => Facts { contains_deinit: Unknown, ..Facts::ADDRESS_ONLY },
            _ if has(DeclFlags::RESILIENT) => Facts { trivial: Unknown, ..Facts::ADDRESS_ONLY },
            // A resilient struct read from an interface shows no fields, as an empty one does.
            DeclKind::Struct if fields.is_empty() && !has(DeclFlags::FROZEN) => Facts::default(),
            // An enum with no cases has no values, so a value of this name has an imported type.
            DeclKind::Enum if fields.is_empty() && !has(DeclFlags::FROZEN) => Facts::default(),
            _ => self.aggregate(fields.iter().filter_map(|field| field.ty), depth),
        };
        if decl.kind == DeclKind::Alias {
            return facts;
        }
        // Under library evolution, which a dump does not show, it is address-only here.
        if self.is_inlinable && decl.kind != DeclKind::Class && !has(DeclFlags::FROZEN) {
            facts.trivial = facts.trivial.and(Unknown);
            facts.loadable = facts.loadable.and(Unknown);
        }
        facts.copyable = match (has(DeclFlags::NONCOPYABLE), has(DeclFlags::CONDITIONALLY_COPYABLE)) {
            (true, true) => match (facts.copyable, self.aggregate(arguments.iter().copied(), depth).copyable) {
                // The condition may be on an argument that no field holds.
                (Yes, No | Unknown) => Unknown,
                (of_fields, of_arguments) => of_fields.known_or(of_arguments),
            },
            (noncopyable, _) => (!noncopyable).into(),
        };
        facts.trivial = facts.trivial.and(facts.copyable);
        // A nonescapable value has ownership even if its fields are trivial, unless its arguments make it escapable.
        if has(DeclFlags::NONESCAPABLE) {
            facts.trivial = facts.trivial.and(if arguments.is_empty() { No } else { Unknown });
        }
        if facts.copyable.is_yes() {
            facts.contains_deinit = No;
        } else if has(DeclFlags::HAS_DEINIT) && decl.kind != DeclKind::Class {
            facts.contains_deinit = Yes;
        }
        if has(DeclFlags::EAGER_MOVE) || has(DeclFlags::NO_EAGER_MOVE) {
            facts.eager_move = has(DeclFlags::EAGER_MOVE).into();
        }
        facts
    }

    fn generic_parameter(&self, name: &'a str, depth: u32) -> Facts {
        self.drew_on_scope.set(true);
        let stated = match self.requirements_on(name) {
            Required::ToBe(concrete) => return self.facts_at(concrete, depth),
            Required::ToHave(facts) => facts,
        };
        let Some((_, member)) = lex::split_at_last_byte(name, b'.') else { return stated };
        // It is surely abstract if every protocol in play is known, and none equates it with anything.
        let mut bounds = self.types.declarations().associated_bounds(member);
        let is_free = bounds.as_ref().is_some_and(|bounds| !bounds.contains(&EQUATED))
            && !self.generics.clauses.contains("==")
            && !self.all_bounds(self.generics.bounds(lex::first_word(name)).into_iter(), 0).is_class.is_unknown();
        bounds.iter_mut().for_each(|bounds| bounds.retain(|&bound| bound != EQUATED));
        if !is_free && !self.is_written(name) {
            return Facts { trivial: Unknown, loadable: Unknown, eager_move: Unknown, ..stated };
        }
        // Which protocol declares the member is not printed, so any that declares that name may.
        let possible = bounds.map(|bounds| self.bounded(&bounds));
        let unless_possible = |stated: Truth, possible: Option<Truth>| {
            if stated.is_yes() || possible == Some(No) { stated } else { Unknown }
        };
        Facts {
            trivial: unless_possible(stated.trivial, possible.map(|facts| facts.trivial)),
            loadable: unless_possible(stated.loadable, possible.map(|facts| facts.loadable)),
            ..stated
        }
    }

    fn requirements_on(&self, name: &'a str) -> Required {
        let read = || match self.generics.concrete_type(name) {
            Some(concrete) => Required::ToBe(self.types.intern(concrete)),
            None => Required::ToHave(self.bounded(&self.generics.bounds(name))),
        };
        *self.types.requirements.borrow_mut().entry((self.generics.clauses, name)).or_insert_with(read)
    }

    /// Whether the function spells the member type `name` as a SIL type. Swift prints those reduced,
    /// whereas one that we got by substitution may be a concrete type that a protocol requires.
    fn is_written(&self, name: &str) -> bool {
        memchr::memmem::find_iter(self.body.as_bytes(), name).any(|start| {
            let (before, next) = (&self.body[..start], lex::byte_at(self.body, start + name.len()));
            (before.ends_with('$') || before.ends_with("$*")) && !lex::is_word(next) && next != b'.'
        })
    }

    /// The facts of an archetype that is known only by its bounds.
    fn bounded(&self, bounds: &[&str]) -> Facts {
        let Bound { is_class, is_trivial } = self.all_bounds(bounds.iter().copied(), 0);
        let may_be_noncopyable = bounds.contains(&"~Copyable");
        Facts {
            trivial: if is_class.is_yes() { No } else { is_trivial },
            loadable: is_class,
            copyable: (!may_be_noncopyable).into(),
            contains_deinit: if may_be_noncopyable { Unknown } else { No },
            eager_move: No,
        }
    }

    fn existential(&self, constraints: &str) -> Facts {
        let bounds: Vec<_> = lex::split_top_level(constraints, "&").collect();
        let is_boxed = bounds.iter().all(|bound| matches!(*bound, "Error" | "Swift.Error" | "Sendable"))
            && constraints.contains("Error");
        let facts = Facts { trivial: No, ..self.bounded(&bounds) };
        Facts { loadable: facts.loadable.or(is_boxed.into()), ..facts }
    }

    /// What `bounds`, and all that they inherit, say together.
    fn all_bounds<'b>(&self, bounds: impl Iterator<Item = &'b str>, depth: u32) -> Bound {
        bounds
            .map(|bound| self.bound(lex::split_at_byte(bound, b'<').map_or(bound, |(name, _)| name), depth))
            .fold(Bound::NONE, Bound::or)
    }

    fn bound(&self, name: &str, depth: u32) -> Bound {
        // Only a whole answer is kept: a deeper one may be cut short.
        if let Some(&known) = self.types.bounds.borrow().get(name).filter(|_| depth == 0) {
            return known;
        }
        let decl = self.types.declarations().lookup(name);
        let bound = match decl {
            _ if is_class_bound(name, decl) => Bound { is_class: Yes, is_trivial: No },
            _ if name.starts_with("_Trivial") => Bound { is_trivial: Yes, ..Bound::NONE },
            // Swift still copies and destroys some values that are `BitwiseCopyable`.
            _ if name == "BitwiseCopyable" => Bound { is_trivial: Unknown, ..Bound::NONE },
            _ if name.starts_with('~') || matches!(name, "Any" | "Copyable" | "Escapable" | "Sendable") => Bound::NONE,
            // Protocol hierarchies are shallow; a deep one is a cycle in bad input.
            Some(decl) if decl.kind != DeclKind::Alias && depth < 12 => {
                self.all_bounds(decl.inherits.iter().map(String::as_str), depth + 1)
            }
            _ => Bound { is_class: Unknown, is_trivial: Unknown },
        };
        if depth == 0 {
            self.types.bounds.borrow_mut().insert(self.types.arena().alloc_str(name), bound);
        }
        bound
    }
}

fn is_class_bound(name: &str, decl: Option<&Decl>) -> bool {
    matches!(
        name,
        "AnyObject"
            | "class"
            | "Builtin.AnyObject"
            | "_Class"
            | "_NativeClass"
            | "_RefCountedObject"
            | "_NativeRefCountedObject"
    ) || decl.is_some_and(|decl| decl.kind == DeclKind::Class)
}
