//! Erases the originals that clones have replaced everywhere.
//!
//! It goes by the text: a name after `@` or in quotes, anywhere in an item, is a reference. So
//! tables, key paths, attributes and instructions that we do not know all keep a function.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ModuleOutcome;
use crate::ir::Linkage;
use crate::syntax::{FunctionId, Module, OtherItem};

/// Erases those of `candidates` that no other module and nothing left in this one can reach, and
/// returns them. The functions in `rewritten` are judged by their new text.
pub(super) fn erase_unreachable(
    module: &Module<'_>,
    candidates: impl Iterator<Item = FunctionId>,
    rewritten: &FxHashSet<FunctionId>,
    outcome: &mut ModuleOutcome,
) -> Vec<FunctionId> {
    let mut dead: FxHashMap<&str, FunctionId> = (candidates.map(|id| (module.function(id).header, id)))
        .filter(|&(_, id)| outcome.has(id))
        .filter(|(header, _)| {
            matches!(header.linkage(), Linkage::Private | Linkage::Shared) && !header.has_attribute("used")
        })
        .map(|(header, id)| (header.name, id))
        .collect();
    if dead.is_empty() {
        return Vec::new();
    }
    let text_of = |id| {
        let new_text = rewritten.contains(&id).then(|| outcome.function(id).text.as_deref());
        new_text.flatten().unwrap_or(module.function_text(id))
    };
    let (scopes, tables): (Vec<&OtherItem<'_>>, Vec<_>) =
        module.other_items().iter().partition(|item| item.keyword == "sil_scope");
    let mut live: Vec<&str> = (module.functions().filter(|&id| !dead.contains_key(module.function(id).header.name)))
        .map(text_of)
        .chain(tables.iter().map(|item| item.text))
        .chain(outcome.clones.iter().filter_map(|clone| clone.outcome.text.as_deref()))
        .collect();
    while let Some(text) = live.pop() {
        live.extend(names_in(text).filter_map(|name| dead.remove(name)).map(text_of));
    }

    let in_scopes: FxHashSet<_> =
        scopes.iter().flat_map(|scope| names_in(scope.text)).filter(|name| dead.contains_key(name)).collect();
    for (name, &id) in &dead {
        // Scopes outlive their function where it was inlined, and need it declared.
        let declaration = in_scopes.contains(name).then(|| format!("sil @{name} : {}", module.function(id).header.ty));
        let function = outcome.function_mut(id);
        (function.is_erased, function.text) = (true, Some(declaration.unwrap_or_default()));
    }
    let mut erased: Vec<_> = dead.into_values().collect();
    erased.sort();
    erased
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    memchr::memchr2_iter(b'@', b'"', text.as_bytes()).map(move |at| {
        let rest = &text[at + 1..];
        let ends_name = |c: char| c.is_ascii_whitespace() || matches!(c, ':' | ',' | '"' | '@' | ')' | ']' | '}');
        &rest[..rest.find(ends_name).unwrap_or(rest.len())]
    })
}
