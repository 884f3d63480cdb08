//! The layouts of the standard library's types, which a dump uses without declaring.
//!
//! `scripts/stdlib-facts` writes the table. A line is a name, a kind, then flags, generic
//! parameters, inherited names and members, separated by tabs.

use std::sync::LazyLock;

use super::substitute::UNKNOWN_TYPE;
use super::{Decl, DeclFlags, DeclKind, Declarations, Member};

const KINDS: [(&str, DeclKind); 5] = [
    ("struct", DeclKind::Struct),
    ("enum", DeclKind::Enum),
    ("class", DeclKind::Class),
    ("protocol", DeclKind::Protocol),
    ("alias", DeclKind::Alias),
];

/// The kind of a line that lists the bounds of an associated type.
const ASSOCIATED: &str = "associated";

pub(super) static STANDARD_LIBRARY: LazyLock<Declarations> =
    LazyLock::new(|| Declarations::from_table(include_str!("standard_library.tsv")));

impl Declarations {
    fn from_table(table: &str) -> Self {
        let mut found = Self::default();
        for line in table.lines().filter(|line| !line.starts_with('#')) {
            let mut cells = line.split('\t');
            let mut cell = || cells.next().unwrap_or("");
            let words = |cell: &str| cell.split_terminator(' ').map(str::to_owned).collect();
            let (name, kind) = (cell().to_owned(), cell());
            let flags = cell().split_terminator(' ').filter_map(DeclFlags::from_name).collect();
            let (generics, inherits) = (words(cell()), words(cell()));
            match KINDS.iter().find(|(known, _)| *known == kind) {
                Some(&(_, kind)) => found.insert(
                    name,
                    Decl { kind, flags, generics, inherits, members: cells.filter_map(member).collect() },
                ),
                None => drop(found.associated_types.insert(name, inherits)),
            }
        }
        found
    }

    /// The table for a library built for evolution, as its clients see it on any platform.
    pub fn to_client_table(&self) -> String {
        let types = self.types.iter().filter_map(|(name, decl)| {
            let (kind, _) = KINDS.iter().find(|(_, kind)| *kind == decl.kind)?;
            let is_resilient =
                matches!(decl.kind, DeclKind::Struct | DeclKind::Enum) && !decl.flags.contains(DeclFlags::FROZEN);
            let flags = if is_resilient { decl.flags | DeclFlags::RESILIENT } else { decl.flags };
            let flags: Vec<_> = flags.iter_names().map(|(flag, _)| flag).collect();
            let cells =
                [name.clone(), (*kind).to_owned(), flags.join(" "), decl.generics.join(" "), decl.inherits.join(" ")];
            Some(
                cells
                    .into_iter()
                    .chain(decl.members.iter().map(|member| member_cell(name, member)))
                    .collect::<Vec<_>>()
                    .join("\t"),
            )
        });
        let associated = self.associated_types.iter().map(|(name, bounds)| {
            let bounds: std::collections::BTreeSet<_> = bounds.iter().map(String::as_str).collect();
            format!("{name}\t{ASSOCIATED}\t\t\t{}", Vec::from_iter(bounds).join(" "))
        });
        let mut lines: Vec<_> = types.chain(associated).map(|line| format!("{}\n", line.trim_end())).collect();
        lines.sort();
        lines.concat()
    }
}

/// `name:type` for a variable, `name=type` for a constant or a case, `name*type` for an indirect case.
fn member_cell(owner: &str, member: &Member) -> String {
    let mark = if member.is_indirect {
        '*'
    } else if member.is_constant {
        '='
    } else {
        ':'
    };
    // With Objective-C interop an array has another kind of buffer: the same facts, under another name.
    let ty = if owner == "Array" { member.ty.replace("Element", UNKNOWN_TYPE) } else { member.ty.clone() };
    format!("{}{mark}{ty}", member.name)
}

fn member(cell: &str) -> Option<Member> {
    let (name, rest) = cell.split_at(cell.find([':', '=', '*'])?);
    Some(Member {
        name: name.to_owned(),
        ty: rest[1..].to_owned(),
        is_constant: !rest.starts_with(':'),
        is_indirect: rest.starts_with('*'),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_reads_back_as_it_was_written() {
        let table = include_str!("standard_library.tsv");
        assert!(table.ends_with(&STANDARD_LIBRARY.to_client_table()));
        assert_eq!(STANDARD_LIBRARY.types["Int"].members[0].ty, "Builtin.Int64");
    }
}
