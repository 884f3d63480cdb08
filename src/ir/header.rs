//! The line that declares a function: `sil LINKAGE [ATTRIBUTE]… @NAME : $TYPE`.

use crate::types::lex;

/// Who can see a function, and which module owns its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Public,
    /// `non_abi` and `package_non_abi`: emitted into each client.
    NonAbi,
    Package,
    Hidden,
    Shared,
    Private,
    /// Any `…_external`: the body, if any, is a copy from another module.
    External,
}

/// A function's header, as slices of its text.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    /// The linkage and attributes, between `sil` and the name.
    pub qualifiers: &'a str,
    /// The mangled name, without `@`.
    pub name: &'a str,
    /// The function type, from its `$`.
    pub ty: &'a str,
}

impl<'a> Header<'a> {
    pub fn linkage(&self) -> Linkage {
        match lex::first_word(self.qualifiers) {
            "non_abi" | "package_non_abi" => Linkage::NonAbi,
            "package" => Linkage::Package,
            "hidden" => Linkage::Hidden,
            "shared" => Linkage::Shared,
            "private" => Linkage::Private,
            word if word.ends_with("_external") => Linkage::External,
            _ => Linkage::Public,
        }
    }

    /// The inside of each `[…]`, such as `ossa` or `_semantics "array.get_count"`.
    pub fn attributes(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut rest = &self.qualifiers[lex::word_end(self.qualifiers, 0)..];
        std::iter::from_fn(move || {
            rest = rest.trim_ascii_start();
            let (inside, after) = rest.starts_with('[').then(|| lex::split_group(rest))?;
            rest = after;
            Some(inside.trim_ascii())
        })
    }

    pub fn has_attribute(&self, attribute: &str) -> bool {
        self.qualifiers.contains(attribute) && self.attributes().any(|found| found == attribute)
    }

    /// The strings of its `[_semantics "…"]` attributes.
    pub fn semantics(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.attributes().filter_map(|attribute| Some(lex::strip_keyword(attribute, "_semantics")?.trim_matches('"')))
    }

    pub fn is_ossa(&self) -> bool {
        self.qualifiers.ends_with("[ossa]") || self.has_attribute("ossa")
    }

    /// Whether other modules may inline the body.
    pub fn is_serialized(&self) -> bool {
        self.has_attribute("serialized") || self.has_attribute("serialized_for_package")
    }
}
