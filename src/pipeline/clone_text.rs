//! Makes the text of a clone its own: Swift allows a debug scope or an opened type in one
//! function only.

use std::cell::OnceCell;
use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::CloneOutcome;
use crate::syntax::Module;
use crate::types::lex;

/// What stands just before the quoted id of an opened type.
const BEFORE_OPENED_ID: [&str; 3] = ["@opened(", "@pack_element(", "uuid "];

/// Finishes the clones of one module. Their order decides the numbers of their scopes.
pub(super) struct CloneWriter<'m> {
    module: &'m Module<'m>,
    scopes: OnceCell<Scopes<'m>>,
    scopes_made: u64,
}

/// The `sil_scope` items of a file.
struct Scopes<'m> {
    by_number: FxHashMap<u64, Scope<'m>>,
    highest: u64,
}

/// `sil_scope N { LOCATION parent PARENT inlined_at CALL_SITE }`.
#[derive(Clone, Copy, Default)]
struct Scope<'m> {
    location: &'m str,
    /// The number of a scope, or a function with its type.
    parent: &'m str,
    call_site: Option<u64>,
}

/// The scopes of the clone that is being written.
struct NewScopes<'c> {
    /// The clone, as the parent of a scope.
    function: &'c str,
    numbers: FxHashMap<u64, u64>,
    items: String,
}

impl<'m> CloneWriter<'m> {
    pub fn new(module: &'m Module<'m>) -> Self {
        Self { module, scopes: OnceCell::new(), scopes_made: 0 }
    }

    /// Renames what `clone` shares with its original, and puts its scopes and a comment above it.
    pub fn finish(&mut self, clone: &mut CloneOutcome) {
        let text = clone.outcome.text.take().expect("a clone is always printed");
        let header = text.lines().next().and_then(|line| line.strip_suffix(" {")).unwrap_or("");
        let function = &header[header.find(&format!("@{} :", clone.name)).unwrap_or(0)..];
        let mut scopes = NewScopes { function, numbers: FxHashMap::default(), items: String::new() };
        let (mut body, mut copied, mut at) = (String::with_capacity(text.len()), 0, 0);
        while let Some(found) = memchr::memchr2(b'"', b',', &text.as_bytes()[at..]) {
            let start = at + found;
            at = start + 1;
            if let Some(rest) = text[start..].strip_prefix(", scope ") {
                let digits = lex::first_word(rest);
                let Ok(old) = digits.parse() else { continue };
                let _ = write!(body, "{}, scope {}", &text[copied..start], self.copy_scope(old, &mut scopes));
                copied = text.len() - rest.len() + digits.len();
            } else if text[start..].starts_with('"') {
                at = lex::skip_quoted(&text, start);
                if BEFORE_OPENED_ID.iter().any(|before| text[..start].ends_with(before)) {
                    let _ = write!(body, "{}\"{}\"", &text[copied..start], fresh_id(&clone.name, &text[start..at]));
                    copied = at;
                }
            }
        }
        let original = self.module.function(clone.outcome.id).demangled_name();
        let gap = if scopes.items.is_empty() { "" } else { "\n" };
        clone.outcome.text = Some(format!("{}{gap}// specialized {original}\n{body}{}", scopes.items, &text[copied..]));
    }

    /// The clone's counterpart of scope `number`. An inlined scope keeps its parent, which belongs
    /// to the callee, and gets a new call site; any other gets a new parent.
    fn copy_scope(&mut self, number: u64, new: &mut NewScopes<'_>) -> u64 {
        let scopes = self.scopes.get_or_init(|| Scopes::of(self.module));
        let (mut chain, mut outer) = (Vec::new(), Some(number));
        while let Some(old) = outer.filter(|old| !new.numbers.contains_key(old)) {
            let scope = scopes.by_number.get(&old).copied().unwrap_or_default();
            self.scopes_made += 1;
            new.numbers.insert(old, 0);
            outer = scope.call_site.or(scope.parent.parse().ok());
            chain.push((old, scope, outer));
        }
        // Numbers rise from the outermost scope, which must be defined first.
        let first = scopes.highest + self.scopes_made + 1 - chain.len() as u64;
        for (fresh, (old, scope, outer)) in (first..).zip(chain.into_iter().rev()) {
            let parent = match (outer.map(|outer| new.numbers[&outer]), scope.call_site) {
                (Some(call_site), Some(_)) => format!("{} inlined_at {call_site}", scope.parent),
                (Some(parent), None) => parent.to_string(),
                (None, _) => new.function.to_owned(),
            };
            let _ = writeln!(new.items, "sil_scope {fresh} {{ {} parent {parent} }}", scope.location);
            new.numbers.insert(old, fresh);
        }
        new.numbers[&number]
    }
}

impl<'m> Scopes<'m> {
    fn of(module: &Module<'m>) -> Self {
        let by_number: FxHashMap<_, _> =
            module.other_items().iter().filter_map(|item| Scope::parse(item.text)).collect();
        Self { highest: by_number.keys().copied().max().unwrap_or(0), by_number }
    }
}

impl<'m> Scope<'m> {
    fn parse(item: &'m str) -> Option<(u64, Self)> {
        let (number, rest) = lex::strip_keyword(item, "sil_scope")?.split_once('{')?;
        let (location, parent) = lex::split_once_top_level(rest.rsplit_once('}')?.0, " parent ")?;
        let (parent, call_site) = parent.rsplit_once(" inlined_at ").unwrap_or((parent, ""));
        let number: u32 = number.trim_ascii().parse().ok()?;
        Some((number.into(), Self { location, parent, call_site: call_site.parse().ok() }))
    }
}

/// A UUID that depends only on the clone and on the id that it replaces.
fn fresh_id(clone: &str, old: &str) -> String {
    let hex =
        blake3::Hasher::new().update(clone.as_bytes()).update(old.as_bytes()).finalize().to_hex().to_ascii_uppercase();
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-")
}
