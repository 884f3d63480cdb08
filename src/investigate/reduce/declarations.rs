//! The part of a dump's Swift declarations that some of its SIL needs.

use std::collections::{BTreeMap, HashSet};

use rustc_hash::{FxHashMap, FxHashSet};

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

/// The top-level blocks of a module's Swift source.
pub(super) struct Blocks<'m> {
    all: Vec<&'m str>,
    /// The positions of those that declare or extend each type.
    by_name: FxHashMap<&'m str, Vec<usize>>,
    is_standard_library: bool,
}

impl<'m> Blocks<'m> {
    pub fn of(module: &Module<'m>) -> Self {
        let all: Vec<_> = module.swift_source().flat_map(top_level_blocks).collect();
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (position, name) in all.iter().enumerate().filter_map(|(at, block)| Some((at, declared_name(block)?))) {
            by_name.entry(name).or_default().push(position);
        }
        Self { all, by_name, is_standard_library: module.declarations().is_standard_library() }
    }

    /// The imports and declarations to put above `sil`.
    pub fn text(&self, kept: Kept, sil: &[&str]) -> String {
        let blocks = self.all.iter().map(|&block| block.to_owned());
        let imports = self.all.iter().filter(|block| block.starts_with("import ")).map(|&block| block.to_owned());
        let lines: Vec<String> = match kept {
            Kept::All => blocks.collect(),
            Kept::LayoutsOrImport if self.is_standard_library => imports.collect(),
            Kept::Named => imports.chain(self.named(sil, |block| Some(block.to_owned()))).collect(),
            Kept::Layouts | Kept::LayoutsOrImport => {
                let members = sil
                    .iter()
                    .flat_map(|text| text.split('#').skip(1))
                    .flat_map(|reference| words(reference.split([' ', ',']).next().unwrap_or("")).skip(1));
                let members = members.collect();
                imports.chain(self.named(sil, |block| layout_of(block, &members))).collect()
            }
        };
        lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// What `part_of` keeps of the blocks that `sil` names, directly or through what is kept of others.
    fn named(&self, sil: &[&str], part_of: impl Fn(&str) -> Option<String>) -> impl Iterator<Item = String> {
        let (mut kept, mut seen) = (BTreeMap::new(), FxHashSet::default());
        let mut newly_named = |text: &str, pending: &mut Vec<usize>| {
            let named = words(text).filter_map(|word| self.by_name.get_key_value(word));
            pending.extend(named.filter(|&(&name, _)| seen.insert(name)).flat_map(|(_, positions)| positions));
        };
        let mut pending = Vec::new();
        sil.iter().for_each(|text| newly_named(text, &mut pending));
        while let Some(position) = pending.pop() {
            if let Some(part) = part_of(self.all[position]) {
                newly_named(&part, &mut pending);
                kept.insert(position, part);
            }
        }
        kept.into_values()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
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
