//! One file of SIL: an index of its items, and the facts that all its functions share.

use std::any::{Any, TypeId};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use bumpalo::Bump;
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashTable;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Diagnostic, FunctionItem, OtherItem, Reader, detect, items, statements};
use crate::ir::{Dialect, Form, Stage};
use crate::types::{Decl, DeclKind, DeclarationSources, Declarations, Types};

/// A function of a module, by its position in the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

/// Line numbers are kept for every this many bytes.
const LINE_INDEX_STRIDE: usize = 1024;

/// An indexed file. It does not change while passes run, so workers share it.
pub struct Module<'s> {
    text: &'s str,
    functions: PrimaryMap<FunctionId, FunctionItem<'s>>,
    by_name: HashTable<FunctionId>,
    /// The first definition of each name that has several.
    redefined: FxHashSet<FunctionId>,
    others: Vec<OtherItem<'s>>,
    swift: Vec<&'s str>,
    declarations: Declarations,
    package: Option<&'s Declarations>,
    form: Form,
    lines_before: OnceLock<Vec<usize>>,
    shared: Mutex<FxHashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl<'s> Module<'s> {
    /// Indexes `text`. Nothing can fail here: a broken function fails when it is parsed.
    pub fn new(text: &'s str) -> Self {
        // The first part of a dump has all its declarations, since it ends after a function.
        let (items, (early_runs, early)) =
            items::split(text, |first| (first.swift.clone(), declared(text, &first.swift)));
        let mut declarations = if early_runs == items.swift { early } else { declared(text, &items.swift) };
        let functions: PrimaryMap<FunctionId, _> = items.functions.into();
        let swift: Vec<_> = items.swift.into_iter().map(|run| &text[run]).collect();
        let (by_name, redefined) = index_by_name(&functions, &items.name_hashes.into());
        // A local type prints by its bare name, like any other that has it.
        for name in items.local_types {
            declarations.insert(name.to_owned(), Decl::new(DeclKind::Ambiguous));
        }
        let mut module = Self {
            text,
            functions,
            by_name,
            redefined,
            others: items.others,
            declarations,
            swift,
            package: None,
            form: Form { stage: Stage::Raw, dialect: Dialect::Untyped, is_canonical: false },
            lines_before: OnceLock::new(),
            shared: Mutex::default(),
        };
        module.form = detect::form(&module);
        module
    }

    /// The types that `text` declares. It uses no other thread, so the caller may hold a lock.
    pub fn declarations_in(text: &str) -> Declarations {
        let mut items = items::split_part(text, 0);
        items.drop_logs(text);
        declared(text, &items.swift)
    }

    /// Also draws type facts from `package`, the declarations of the dumps beside this one.
    pub fn with_package(self, package: &'s Declarations) -> Self {
        Self { package: Some(package), ..self }
    }

    pub fn text(&self) -> &'s str {
        self.text
    }

    pub fn form(&self) -> Form {
        self.form
    }

    pub fn declarations(&self) -> &Declarations {
        &self.declarations
    }

    pub fn function(&self, id: FunctionId) -> &FunctionItem<'s> {
        &self.functions[id]
    }

    /// Every function, with or without a body, in file order.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = FunctionId> + use<> {
        self.functions.keys()
    }

    /// The functions that have a body, in file order.
    pub fn definitions(&self) -> impl Iterator<Item = FunctionId> {
        self.functions().filter(|&id| self.function(id).is_definition)
    }

    /// The function with this mangled name. Of several, the first that has a body.
    pub fn find(&self, name: &str) -> Option<FunctionId> {
        self.by_name.find(items::hash_of(name), |&id| self.function(id).header.name == name).copied()
    }

    /// Like [`Self::find`], if exactly one function of that name has a body. In what
    /// `-sil-print-function` prints, many have.
    pub fn only_definition(&self, name: &str) -> Option<FunctionId> {
        self.find(name).filter(|&id| self.function(id).is_definition && !self.redefined.contains(&id))
    }

    /// Whether a user's `pattern` names the function: it is its mangled name, with or without `@`,
    /// or, if no function has that name, a part of its mangled or demangled name.
    pub fn is_named_by(&self, id: FunctionId, pattern: &str) -> bool {
        let (item, exact) = (self.function(id), pattern.trim_prefix('@'));
        match self.find(exact) {
            Some(_) => item.header.name == exact,
            None => item.header.name.contains(pattern) || item.demangled_name().contains(pattern),
        }
    }

    /// The text of a function, from `sil` to the end of its last line.
    pub fn function_text(&self, id: FunctionId) -> &'s str {
        &self.text[self.function(id).range.clone()]
    }

    /// The runs of lines that are not SIL: imports and Swift declarations.
    pub fn swift_source(&self) -> impl Iterator<Item = &'s str> {
        self.swift.iter().copied()
    }

    pub fn other_items(&self) -> &[OtherItem<'s>] {
        &self.others
    }

    /// Runs `work` with a reader of its own. Types interned there last until it returns, so a
    /// worker should stay inside for as many functions as it can.
    pub fn read<R>(&self, work: impl for<'a> FnOnce(&Reader<'a>) -> R) -> R {
        let arena = Bump::new();
        let sources = DeclarationSources { own: &self.declarations, package: self.package };
        let types = Types::new(&arena, &sources);
        work(&Reader::new(self, &types))
    }

    /// The module's one `T`, made by `make` on first use. It takes a lock: keep the result for the
    /// length of a pass. To stay cheap and deterministic, `T` should be a table of `OnceLock`s
    /// whose contents depend on the module's text alone.
    pub fn shared<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let mut shared = self.shared.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let entry = shared.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(make()));
        Arc::clone(entry).downcast().expect("entries are keyed by their type")
    }

    /// The number, from 1, of the line that holds byte `offset`.
    pub fn line_number(&self, offset: usize) -> usize {
        let bytes = self.text.as_bytes();
        let count = |bytes| memchr::memchr_iter(b'\n', bytes).count();
        let lines_before = self.lines_before.get_or_init(|| {
            let totals = bytes.chunks(LINE_INDEX_STRIDE).scan(0, |total, chunk| {
                *total += count(chunk);
                Some(*total)
            });
            [0].into_iter().chain(totals).collect()
        });
        let offset = offset.min(bytes.len());
        let chunk = offset / LINE_INDEX_STRIDE;
        1 + lines_before[chunk] + count(&bytes[chunk * LINE_INDEX_STRIDE..offset])
    }

    /// The rest of the line from byte `offset`.
    pub fn line_at(&self, offset: usize) -> &'s str {
        self.text.get(offset..).map_or("", |rest| &rest[..statements::line_end(rest, 0)])
    }

    pub fn diagnostic(&self, offset: usize, message: String) -> Diagnostic {
        Diagnostic::new(self.text, offset, self.line_number(offset), message)
    }
}

fn declared(text: &str, runs: &[Range<usize>]) -> Declarations {
    Declarations::parse(runs.iter().map(|run| &text[run.clone()]))
}

fn index_by_name(
    functions: &PrimaryMap<FunctionId, FunctionItem<'_>>,
    hashes: &PrimaryMap<FunctionId, u64>,
) -> (HashTable<FunctionId>, FxHashSet<FunctionId>) {
    let mut redefined = FxHashSet::default();
    let mut by_name = HashTable::with_capacity(functions.len());
    for (id, item) in functions {
        let is_named =
            |&other: &FunctionId| hashes[other] == hashes[id] && functions[other].header.name == item.header.name;
        let known = by_name.entry(hashes[id], is_named, |&id| hashes[id]).or_insert(id).into_mut();
        if item.is_definition && !functions[*known].is_definition {
            *known = id;
        } else if item.is_definition && *known != id {
            redefined.insert(*known);
        }
    }
    (by_name, redefined)
}
