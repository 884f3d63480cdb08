//! The part of a dump's Swift declarations that some of its SIL needs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::syntax::Module;
use crate::types::lex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kept {
    All,
    /// Those that the SIL names, and in turn those that they name.
    Named,
    /// The same, with only the members that decide a layout or that the SIL names.
    Layouts,
    /// As `Layouts`, but an excerpt of the standard library imports it instead.
    LayoutsOrImport,
}

const TYPE_KEYWORDS: [&str; 8] =
    ["struct", "enum", "class", "actor", "protocol", "extension", "typealias", "associatedtype"];

/// The imports and declarations to put above `sil`.
pub(super) fn text(module: &Module<'_>, kept: Kept, sil: &[&str]) -> String {
    let blocks: Vec<_> = module.swift_source().flat_map(top_level_blocks).collect();
    let imports = blocks.iter().filter(|block| block.starts_with("import ")).map(|&block| block.to_owned());
    let lines: Vec<String> = match kept {
        Kept::All => blocks.iter().map(|&block| block.to_owned()).collect(),
        Kept::LayoutsOrImport if module.declarations().is_standard_library() => imports.collect(),
        Kept::Named => imports.chain(named(blocks.iter().map(|&block| block.to_owned()).collect(), sil)).collect(),
        Kept::Layouts | Kept::LayoutsOrImport => {
            let members = sil
                .iter()
                .flat_map(|text| text.split('#').skip(1))
                .flat_map(|reference| words(reference.split([' ', ',']).next().unwrap_or("")).skip(1));
            let members = members.collect();
            imports.chain(named(blocks.iter().filter_map(|block| layout_of(block, &members)).collect(), sil)).collect()
        }
    };
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Those of `blocks` that `sil` names, directly or through others.
fn named(blocks: Vec<String>, sil: &[&str]) -> Vec<String> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    blocks.iter().enumerate().for_each(|(index, block)| by_name.entry(declared_name(block)).or_default().push(index));
    let (mut kept, mut pending) = (BTreeSet::new(), sil.to_vec());
    while let Some(text) = pending.pop() {
        let named = words(text).filter_map(|word| by_name.remove(&Some(word))).flatten();
        pending.extend(named.filter(|&index| kept.insert(index)).map(|index| blocks[index].as_str()));
    }
    kept.into_iter().map(|index| blocks[index].clone()).collect()
}

/// `block` with only its types, storage and named `members`, unless that leaves an empty extension.
fn layout_of(block: &str, members: &HashSet<&str>) -> Option<String> {
    let (mut lines, mut skipped_depth) = (Vec::new(), 0);
    for line in block.lines() {
        let name = words(line).skip_while(|word| !matches!(*word, "func" | "var" | "let")).nth(1);
        let is_storage = line.contains("@_hasStorage") && !line.contains(" static ");
        let is_layout = is_storage
            || declared_name(line).is_some()
            || matches!(words(line).next(), Some("case" | "indirect" | "deinit"));
        if skipped_depth == 0 && (is_layout || line.trim() == "}" || name.is_some_and(|name| members.contains(name))) {
            lines.push(without_conformances(line));
        } else {
            skipped_depth += i32::from(line.ends_with('{')) - i32::from(line.trim() == "}");
        }
    }
    let is_empty_extension = lines.len() == 2 && lines[0].contains("extension ") && !lines[0].contains(": Copyable");
    (!is_empty_extension).then(|| lines.join("\n"))
}

/// The line that opens a struct, enum or extension, without the protocols that it no longer satisfies.
fn without_conformances(line: &str) -> String {
    let is_value_type =
        line.ends_with('{') && line.split_whitespace().any(|word| matches!(word, "struct" | "enum" | "extension"));
    let (head, clause) = line
        .split_at(line.find(" where ").unwrap_or(line.len().saturating_sub(" {".len()) * usize::from(is_value_type)));
    let Some(colon) = lex::find_top_level(head, " : ").filter(|_| is_value_type) else { return line.to_owned() };
    let kept: Vec<_> = lex::list(&head[colon + " : ".len()..])
        .filter(|name| name.ends_with("Copyable") || name.ends_with("Escapable") || *name == "Error")
        .collect();
    format!("{}{}{}{clause}", &head[..colon], if kept.is_empty() { "" } else { " : " }, kept.join(", "))
}

/// Each top-level declaration, with the attribute lines above it.
fn top_level_blocks(source: &str) -> impl Iterator<Item = &str> {
    let (mut start, mut end) = (0, 0);
    source.split_inclusive('\n').filter_map(move |line| {
        end += line.len();
        let is_attribute_only = line.starts_with('@')
            && declared_name(line).is_none()
            && !words(line).any(|word| matches!(word, "func" | "var" | "let" | "macro"));
        let goes_on = line.starts_with([' ', '\t'])
            || line.trim_end().ends_with('{')
            || is_attribute_only
            || line.trim().is_empty();
        (!goes_on).then(|| source[std::mem::replace(&mut start, end)..end].trim())
    })
}

/// The type that a block declares or extends.
fn declared_name(block: &str) -> Option<&str> {
    let mut words = block.split('{').next()?.split_whitespace();
    words.find(|word| TYPE_KEYWORDS.contains(word))?;
    words.next().map(lex::first_word).filter(|name| !matches!(*name, "func" | "var" | "let" | "subscript"))
}
