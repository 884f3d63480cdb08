//! The type interner. Each worker has one for each module, so nothing here is shared or locked.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};

use bumpalo::Bump;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::facts::{Bound, Required};
use super::signature::Outline;
use super::{Decl, DeclarationSources, Facts, Field, Shape, Signature};

/// A type, and whether it is the address of that type. Equal text gives equal `Ty`.
///
/// The number depends on what a worker has seen before: never let it order any output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    pub fn is_address(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn address(self) -> Self {
        Self(self.0 | 1)
    }

    pub fn object(self) -> Self {
        Self(self.0 & !1)
    }

    /// This type, as an address if `other` is one and as an object if not.
    pub fn in_category_of(self, other: Self) -> Self {
        Self(self.object().0 | (other.0 & 1))
    }
}

/// A type's text, and what has been worked out from it so far.
pub(super) struct Entry<'a> {
    text: &'a str,
    shape: OnceCell<Shape<'a>>,
    pub(super) declaration: OnceCell<Option<&'a Decl>>,
    pub(super) members: OnceCell<Option<&'a [Field<'a>]>>,
    /// Facts that hold in every function that other modules cannot inline, and in every one that they can.
    pub(super) facts: [Cell<Option<Facts>>; 2],
}

/// A type's text with its hash, so that growing the table need not read the file again.
#[derive(PartialEq, Eq)]
struct Key<'a>(u64, &'a str);

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0);
    }
}

/// Interns types, and owns the text that a worker makes up.
pub struct Types<'a> {
    arena: &'a Bump,
    declarations: &'a DeclarationSources<'a>,
    entries: RefCell<Vec<&'a Entry<'a>>>,
    by_text: RefCell<FxHashMap<Key<'a>, Ty>>,
    /// What each protocol or class that bounds a generic parameter says of it.
    pub(super) bounds: RefCell<FxHashMap<&'a str, Bound>>,
    /// For generic clauses and a name in them. Many functions have the same clauses.
    pub(super) requirements: RefCell<FxHashMap<(&'a str, &'a str), Required>>,
}

impl<'a> Types<'a> {
    pub fn new(arena: &'a Bump, declarations: &'a DeclarationSources<'a>) -> Self {
        Self {
            arena,
            declarations,
            entries: RefCell::default(),
            by_text: RefCell::default(),
            bounds: RefCell::default(),
            requirements: RefCell::default(),
        }
    }

    /// Makes room for about this many more types.
    pub fn reserve(&self, count: usize) {
        self.by_text.borrow_mut().reserve(count);
    }

    /// Storage that lasts until the worker is done with the module.
    pub fn arena(&self) -> &'a Bump {
        self.arena
    }

    pub fn declarations(&self) -> &'a DeclarationSources<'a> {
        self.declarations
    }

    /// The type spelled `text`, which may start with `$` and `*`.
    pub fn intern(&self, text: &str) -> Ty {
        // `$s…` is a name that a macro made up; `$$s…` is that name with the sigil.
        let text = text.strip_prefix('$').filter(|rest| !is_macro_name(rest)).unwrap_or(text).trim_ascii();
        let (object, address) = text.strip_prefix('*').map_or((text, 0), |rest| (rest.trim_ascii_start(), 1));
        let mut by_text = self.by_text.borrow_mut();
        let hash = FxBuildHasher.hash_one(object);
        let known: &FxHashMap<Key<'_>, Ty> = &by_text;
        if let Some(ty) = known.get(&Key(hash, object)) {
            return Ty(ty.0 | address);
        }
        let mut entries = self.entries.borrow_mut();
        // A copy is quicker to compare with than the file, which the cache does not hold.
        let (text, ty) = (&*self.arena.alloc_str(object), Ty((entries.len() as u32) << 1));
        let entry = Entry {
            text,
            shape: OnceCell::new(),
            declaration: OnceCell::new(),
            members: OnceCell::new(),
            facts: Default::default(),
        };
        entries.push(self.arena.alloc(entry));
        by_text.insert(Key(hash, text), ty);
        Ty(ty.0 | address)
    }

    /// A type of which nothing is known, and which cannot be spelled.
    pub fn unknown(&self) -> Ty {
        self.intern(super::substitute::UNKNOWN_TYPE)
    }

    #[inline]
    pub(super) fn entry(&self, ty: Ty) -> &'a Entry<'a> {
        self.entries.borrow()[(ty.0 >> 1) as usize]
    }

    /// The spelling of the object type: no `$` and no `*`.
    pub fn text(&self, ty: Ty) -> &'a str {
        self.entry(ty).text
    }

    /// The type as an instruction spells it: `$T` or `$*T`.
    pub fn display(&self, ty: Ty) -> impl fmt::Display + use<'a> {
        let (text, star) = (self.text(ty), if ty.is_address() { "*" } else { "" });
        fmt::from_fn(move |out| write!(out, "${star}{text}"))
    }

    /// The outermost structure of the object type.
    #[inline]
    pub fn shape(&self, ty: Ty) -> Shape<'a> {
        let entry = self.entry(ty);
        *entry.shape.get_or_init(|| Shape::parse(self, entry.text))
    }

    #[inline]
    pub fn signature(&self, ty: Ty) -> Option<&'a Signature<'a>> {
        match self.shape(ty) {
            Shape::Function(signature) => Some(signature),
            _ => None,
        }
    }

    /// The function type spelled `text`. Hand-written SIL may leave out its `convention`.
    pub fn function_type(&self, text: &'a str, convention: &str) -> Ty {
        let ty = self.intern(text);
        match self.shape(ty) {
            Shape::FormalFunction => self.intern(&format!("{convention} {}", self.text(ty))),
            _ => ty,
        }
    }

    /// The signature of a function that is declared with the type `text`.
    pub fn declared_signature(&self, text: &'a str) -> Option<&'a Signature<'a>> {
        self.signature(self.function_type(text, "@convention(thin)"))
    }

    /// Whether `text` has the outline of a [`Self::declared_signature`]. It costs far less than one.
    pub fn is_function_type(&self, text: &'a str) -> bool {
        ((text.starts_with("$@convention(") || text.starts_with("$@yield_once"))
            && Outline::of(text[1..].trim_ascii()).is_some())
            || self.declared_signature(text).is_some()
    }

    /// The tuple of `elements`, or the element itself if there is just one.
    pub fn tuple(&self, elements: &[Ty]) -> Ty {
        if let [only] = elements {
            return *only;
        }
        let texts: Vec<_> = elements.iter().map(|&element| self.text(element)).collect();
        self.intern(&format!("({})", texts.join(", ")))
    }

    pub(super) fn slice<T: Copy>(&self, items: impl IntoIterator<Item = T>) -> &'a [T] {
        self.arena.alloc_slice_copy(&items.into_iter().collect::<smallvec::SmallVec<T, 8>>())
    }
}

fn is_macro_name(after_dollar: &str) -> bool {
    matches!(after_dollar.as_bytes(), [b's', digit, ..] if digit.is_ascii_digit())
}
