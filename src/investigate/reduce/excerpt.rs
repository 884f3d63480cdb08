//! A stand-alone file made of some of a module's items, and the declarations that they need.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::declarations::{Blocks, Kept};
use crate::syntax::{FunctionId, Module, OtherItem};
use crate::types::lex;

#[derive(Clone)]
pub(super) struct Excerpt<'m> {
    module: &'m Module<'m>,
    /// Each with its text, which may have been shrunk.
    pub functions: Vec<(FunctionId, String)>,
    /// Items that nothing names, such as vtables.
    pub tables: Vec<OtherItem<'m>>,
    blocks: Rc<Blocks<'m>>,
    swift: Kept,
    has_debug_info: bool,
}

impl<'m> Excerpt<'m> {
    /// Ways to make the text smaller without touching a body, to be tried in order.
    pub const SIMPLIFICATIONS: [fn(&Self) -> Self; 4] = [
        |excerpt| Self { has_debug_info: false, ..excerpt.clone() },
        |excerpt| Self { swift: Kept::Named, ..excerpt.clone() },
        |excerpt| Self { swift: Kept::Layouts, ..excerpt.clone() },
        |excerpt| Self { swift: Kept::LayoutsOrImport, ..excerpt.clone() },
    ];

    pub fn whole(module: &'m Module<'m>) -> Self {
        let is_table = |item: &&OtherItem<'_>| !matches!(item.keyword, "sil_stage" | "sil_scope" | "sil_global");
        Self {
            module,
            functions: module.definitions().map(|id| (id, module.function_text(id).to_owned())).collect(),
            tables: module.other_items().iter().filter(is_table).copied().collect(),
            blocks: Rc::new(Blocks::of(module)),
            swift: Kept::All,
            has_debug_info: true,
        }
    }

    /// The same kind of excerpt, of other items.
    pub fn of(&self, functions: Vec<(FunctionId, String)>, tables: &[OtherItem<'m>]) -> Self {
        Self { functions, tables: tables.to_vec(), blocks: Rc::clone(&self.blocks), ..*self }
    }

    pub fn with_function(&self, index: usize, text: &str) -> Self {
        let mut excerpt = self.clone();
        text.clone_into(&mut excerpt.functions[index].1);
        excerpt
    }

    pub fn text(&self) -> String {
        let mut functions: BTreeMap<_, _> = self
            .functions
            .iter()
            .map(|(id, text)| (*id, if self.has_debug_info { text.clone() } else { without_debug_info(text) }))
            .collect();
        let tables: Vec<_> = self.tables.iter().map(|table| table.text).collect();
        let scopes = self.scopes(functions.values());
        let symbols: HashSet<String> = functions
            .values()
            .map(String::as_str)
            .chain(tables.iter().copied())
            .chain(scopes.iter().copied())
            .flat_map(symbols_in)
            .map(str::to_owned)
            .collect();
        for id in symbols.iter().filter_map(|symbol| self.module.find(symbol)) {
            let header = self.module.function(id).header;
            functions.entry(id).or_insert_with(|| format!("sil @{} : {}", header.name, header.ty));
        }
        let is_used_global = |item: &&OtherItem<'_>| {
            item.keyword == "sil_global" && symbols_in(item.text).next().is_some_and(|name| symbols.contains(name))
        };
        let globals = self
            .module
            .other_items()
            .iter()
            .filter(is_used_global)
            .map(|global| global.text.split_once(" = {").map_or(global.text, |(line, _)| line));
        let sil: Vec<&str> = globals
            .chain(scopes.iter().copied())
            .chain(functions.values().map(String::as_str))
            .chain(tables.iter().copied())
            .collect();
        let stage = self.module.other_items().iter().filter(|item| item.keyword == "sil_stage").map(|item| item.text);
        let head: String = stage.map(|line| format!("{line}\n")).chain([self.blocks.text(self.swift, &sil)]).collect();
        format!("{head}\n{}\n", sil.join("\n\n"))
    }

    /// The `sil_scope` lines that `functions` need, in order.
    fn scopes<'t>(&self, functions: impl Iterator<Item = &'t String>) -> Vec<&'m str> {
        fn numbers(text: &str) -> impl Iterator<Item = &str> {
            [", scope ", " parent ", " inlined_at "]
                .into_iter()
                .flat_map(move |lead| text.split(lead).skip(1).map(lex::first_word))
        }
        let mut wanted: HashSet<&str> = functions.flat_map(|text| numbers(text)).collect();
        // A scope is declared after those that it names.
        let scopes =
            self.module.other_items().iter().rev().filter(|item| item.keyword == "sil_scope" && self.has_debug_info);
        let needed = scopes.filter(|scope| {
            let is_needed = wanted.contains(lex::first_word(scope.text["sil_scope".len()..].trim_start()));
            wanted.extend(numbers(scope.text).filter(|_| is_needed));
            is_needed
        });
        let mut lines: Vec<_> = needed.map(|scope| scope.text).collect();
        lines.reverse();
        lines
    }
}

fn symbols_in(text: &str) -> impl Iterator<Item = &str> {
    text.split('@').skip(1).map(|rest| &rest[..rest.find([' ', ':', ',', '\n', '\t', ')', ']']).unwrap_or(rest.len())])
}

fn without_debug_info(function: &str) -> String {
    function
        .lines()
        .map(crate::syntax::code_of)
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect::<Vec<_>>()
        .join("\n")
}
