//! Which types are address-only, as one function sees them.
//!
//! That takes more than [`Function::facts`]: a serialized function does not see the fields of its
//! own module's resilient types, and calling conventions reveal types that no declaration does.

use std::cell::{OnceCell, RefCell};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::conventions::{Conventions, for_each_part, passed_directly};
use crate::ir::{Function, Opcode};
use crate::syntax::Reader;
use crate::types::Truth::{No, Unknown, Yes};
use crate::types::{Decl, DeclFlags, DeclKind, Facts, Shape, Truth, Ty, Wrapper};

/// Types that nest deeper than this have an unknown layout.
const MAX_DEPTH: u32 = 32;

/// How the type of a `some P` result starts.
pub const OPAQUE_RESULT: &str = "@_opaqueReturnTypeOf";

#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub loadable: Truth,
    pub trivial: Truth,
}

impl Layout {
    const EMPTY: Self = Self { loadable: Yes, trivial: Yes };

    pub fn known_or(self, other: Self) -> Self {
        Self { loadable: self.loadable.known_or(other.loadable), trivial: self.trivial.known_or(other.trivial) }
    }

    fn is_complete(self) -> bool {
        self.loadable.is_no() || !(self.loadable.is_unknown() || self.trivial.is_unknown())
    }

    /// This layout, with `source` asked only if something that matters is unknown.
    fn or_ask(self, source: impl FnOnce() -> Self) -> Self {
        if self.is_complete() { self } else { self.known_or(source()) }
    }
}

impl From<Facts> for Layout {
    fn from(facts: Facts) -> Self {
        Self { loadable: facts.loadable, trivial: facts.trivial }
    }
}

pub struct Layouts<'f, 'a> {
    f: &'f Function<'a>,
    reader: &'f Reader<'a>,
    known: RefCell<FxHashMap<Ty, Layout>>,
    passed_here: OnceCell<FxHashMap<Ty, Layout>>,
    conventions: OnceCell<Arc<OnceLock<Conventions>>>,
}

impl<'f, 'a> Layouts<'f, 'a> {
    pub fn new(f: &'f Function<'a>, reader: &'f Reader<'a>) -> Self {
        Self { f, reader, known: RefCell::default(), passed_here: OnceCell::new(), conventions: OnceCell::new() }
    }

    pub fn of(&self, ty: Ty) -> Layout {
        self.at_depth(ty.object(), 0)
    }

    fn at_depth(&self, ty: Ty, depth: u32) -> Layout {
        if let Some(&layout) = self.known.borrow().get(&ty) {
            return layout;
        }
        let layout = if depth > MAX_DEPTH { Layout::default() } else { self.compute(ty, depth + 1) };
        self.known.borrow_mut().insert(ty, layout);
        layout
    }

    fn compute(&self, ty: Ty, depth: u32) -> Layout {
        let (types, scope) = (self.f.types(), self.f.type_scope());
        let ty = types.without_aliases(scope, ty);
        if scope.is_ambiguous(ty) {
            return scope.facts(ty).into();
        }
        let is_archetype = scope.is_generic_parameter(ty)
            || ["@pack_element", OPAQUE_RESULT].iter().any(|start| types.text(ty).starts_with(start));
        let structural = match (types.shape(ty), scope.declaration(ty)) {
            (Shape::Tuple(elements), _) => self.aggregate(elements.iter().map(|element| element.ty), depth),
            (Shape::Named { name: "Optional", arguments: &[wrapped] }, _) => self.at_depth(wrapped, depth),
            (Shape::Wrapped(Wrapper::MoveOnly, inner), _) => Layout { trivial: No, ..self.at_depth(inner, depth) },
            (Shape::Wrapped(Wrapper::Unowned, referent), _) => {
                Layout { loadable: if self.is_native_class(referent) { Yes } else { Unknown }, trivial: No }
            }
            (Shape::Named { name, .. }, Some(decl)) if matches!(decl.kind, DeclKind::Struct | DeclKind::Enum) => {
                self.nominal(ty, name, decl, depth)
            }
            (Shape::Other, _) if types.text(ty).starts_with('(') && types.text(ty).contains("repeat ") => {
                Layout { loadable: No, trivial: No }
            }
            _ => scope.facts(ty).into(),
        };
        let shown = structural
            .or_ask(|| self.f.facts(ty).into())
            .or_ask(|| self.passed_here().get(&ty).copied().unwrap_or_default());
        if is_archetype || matches!(types.shape(ty), Shape::Archetype(bounds) if !bounds.is_empty()) {
            // Memory is a valid place for it even if a bound that we cannot see makes it a class.
            return shown.known_or(Layout { loadable: No, trivial: Unknown });
        }
        shown.or_ask(|| self.passed_in_module(ty, depth))
    }

    fn aggregate(&self, parts: impl Iterator<Item = Ty>, depth: u32) -> Layout {
        parts.map(|part| self.at_depth(part, depth)).fold(Layout::EMPTY, |whole, part| Layout {
            loadable: whole.loadable.and(part.loadable),
            trivial: whole.trivial.and(part.trivial),
        })
    }

    fn nominal(&self, ty: Ty, name: &str, decl: &Decl, depth: u32) -> Layout {
        let scope = self.f.type_scope();
        let declared = Layout::from(scope.facts(ty));
        if decl.flags.intersects(DeclFlags::RAW_LAYOUT | DeclFlags::RESILIENT) {
            return declared;
        }
        let is_own = self.f.types().declarations().own.types.contains_key(name);
        let fields = scope.members(ty).unwrap_or(&[]);
        let sees_fields = decl.flags.contains(DeclFlags::FROZEN) || (is_own && !self.f.header().is_serialized());
        if !sees_fields {
            let passed = self.passed_in_module(ty, depth);
            if passed.loadable.is_no() || (fields.is_empty() && !is_own) {
                return passed;
            }
        }
        let stored = self.aggregate(fields.iter().filter_map(|field| field.ty), depth);
        let is_more_than_its_fields = decl.flags.intersects(DeclFlags::NONCOPYABLE | DeclFlags::NONESCAPABLE);
        Layout { trivial: if is_more_than_its_fields { declared.trivial } else { stored.trivial }, ..stored }
    }

    /// Whether `class` has no Objective-C class among its ancestors.
    fn is_native_class(&self, class: Ty) -> bool {
        let (types, scope) = (self.f.types(), self.f.type_scope());
        let class = match types.shape(class) {
            Shape::Named { name: "Optional", arguments: &[wrapped] } => wrapped,
            _ => class,
        };
        let mut decl = scope.declaration(class).filter(|decl| decl.kind == DeclKind::Class);
        for _ in 0..MAX_DEPTH {
            let Some(known) = decl else { return false };
            let Some(parent) = known.inherits.first().filter(|_| known.kind == DeclKind::Class) else { return true };
            decl = types.declarations().lookup(parent.split_once('<').map_or(parent, |(name, _)| name));
        }
        false
    }

    /// What this function and its calls pass directly, and its loadable unowned references.
    fn passed_here(&self) -> &FxHashMap<Ty, Layout> {
        self.passed_here.get_or_init(|| {
            let (f, mut found) = (self.f, FxHashMap::<Ty, Layout>::default());
            let mut add = |ty, layout| {
                let ty = f.types().without_aliases(f.type_scope(), ty);
                for_each_part(f.types(), ty, layout, &mut |part, layout| {
                    let known = found.entry(part).or_default();
                    *known = known.known_or(layout);
                });
            };
            passed_directly(f.signature()).for_each(|(passed, layout)| add(passed.ty, layout));
            for call in f.insts_unordered().filter_map(|inst| f.call(inst)) {
                passed_directly(call.signature)
                    .for_each(|(passed, layout)| add(f.substituted(call, passed.ty), layout));
            }
            let made_in_registers = f.find_all(&[Opcode::RefToUnowned]).into_iter();
            for ty in made_in_registers.filter_map(|inst| f.value_type(f.result(inst))) {
                add(ty, Layout { loadable: Yes, trivial: No });
            }
            found
        })
    }

    fn passed_in_module(&self, ty: Ty, depth: u32) -> Layout {
        let shared = self.conventions.get_or_init(|| self.reader.module().shared(OnceLock::new));
        // Of a declared type, the fields tell whether it holds its arguments.
        let is_declared = self.f.type_scope().declaration(ty).is_some();
        let is_address_only = |argument| !is_declared && self.at_depth(argument, depth).loadable.is_no();
        shared.get_or_init(|| Conventions::of_module(self.reader)).layout(self.f.types(), ty, is_address_only)
    }
}
