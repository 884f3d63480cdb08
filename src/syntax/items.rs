//! Splits a file into its top-level items without reading inside function bodies.

use std::hash::BuildHasher;
use std::ops::Range;

use memchr::memmem;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::statements::line_end;
use crate::ir::Header;
use crate::types::lex::{self, byte_at};

/// A `sil` function: a definition or a declaration. Ranges are in the file's text.
#[derive(Clone, Debug)]
pub struct FunctionItem<'s> {
    /// Its name is empty if the line cannot be read.
    pub header: Header<'s>,
    /// From `sil` to the end of its last line, without the line break.
    pub range: Range<usize>,
    /// What stands between its braces: effects lines and blocks.
    pub body: Range<usize>,
    /// The comment lines just above it.
    pub comment: &'s str,
    /// It has blocks, or is too broken to tell.
    pub is_definition: bool,
    pub is_closed: bool,
}

impl<'s> FunctionItem<'s> {
    /// The demangled name that Swift prints above a function, or else the mangled one.
    pub fn demangled_name(&self) -> &'s str {
        let first = self.comment.lines().next().and_then(|line| line.strip_prefix("// "));
        let is_own_note = |name: &&str| name.starts_with("Isolation:") || name.starts_with("CHECK");
        let name = first.filter(|name| !is_own_note(name)).unwrap_or(self.header.name);
        let starts_suffix =
            |&comma: &usize| [", loc ", ", scope "].iter().any(|suffix| name[comma..].starts_with(suffix));
        name[..memchr::memchr_iter(b',', name.as_bytes()).find(starts_suffix).unwrap_or(name.len())].trim_ascii()
    }

    /// The local types that it is a member of: the `S` of `init() in S #1 in f()`. A dump does not declare them.
    fn local_types(&self) -> impl Iterator<Item = &'s str> + use<'s> {
        let comment = self.comment;
        memchr::memchr_iter(b'#', comment.as_bytes()).filter_map(|mark| {
            let name = comment[..mark].strip_suffix(' ')?.rsplit(' ').next()?;
            (name != "closure" && comment[lex::word_end(comment, mark + 1)..].starts_with(" in ")).then_some(name)
        })
    }
}

/// Any other SIL item, such as a `sil_vtable`, `sil_global` or `sil_scope`.
#[derive(Clone, Copy, Debug)]
pub struct OtherItem<'s> {
    pub keyword: &'s str,
    /// All of it, from the keyword on.
    pub text: &'s str,
}

#[derive(Default)]
pub(super) struct Items<'s> {
    pub functions: Vec<FunctionItem<'s>>,
    /// For each function, the [`hash_of`] its name. Like `local_types`, it is worked out while the cache holds the text.
    pub name_hashes: Vec<u64>,
    /// See [`FunctionItem::local_types`].
    pub local_types: FxHashSet<&'s str>,
    pub others: Vec<OtherItem<'s>>,
    /// Runs of lines that are not SIL: imports and Swift declarations.
    pub swift: Vec<Range<usize>>,
}

pub(super) fn hash_of(name: &str) -> u64 {
    FxBuildHasher.hash_one(name)
}

/// A large file is split in parts of about this size at once.
const PART_BYTES: usize = 1 << 20;
const USUAL_FUNCTION_BYTES: usize = 2 << 10;

/// The items of `text`, and what `early` makes of its first part while the others are being split.
pub(super) fn split<R: Send>(text: &str, early: impl FnOnce(&Items<'_>) -> R + Send) -> (Items<'_>, R) {
    let part_end = |start: usize| {
        let rest = text.as_bytes().get(start + PART_BYTES..).unwrap_or_default();
        memmem::find(rest, b"\n} // end sil function")
            .map_or(text.len(), |found| line_end(text, start + PART_BYTES + found + 1))
    };
    let parts = std::iter::successors(Some(0..part_end(0)), |part| {
        (part.end < text.len()).then(|| part.end..part_end(part.end))
    });
    let parts: Vec<_> = parts.collect();
    let items_in = |part: &Range<usize>| split_part(&text[..part.end], part.start);
    let first = || {
        let items = items_in(&parts[0]);
        (early(&items), items)
    };
    // The last goes first: it has all the tables, which take longest.
    let others = || parts[1..].par_iter().rev().with_max_len(1).map(items_in).collect::<Vec<_>>();
    let ((made, mut items), others) = rayon::join(first, others);
    items.functions.reserve_exact(others.iter().map(|part| part.functions.len()).sum());
    for part in others.into_iter().rev() {
        items.functions.extend(part.functions);
        items.name_hashes.extend(part.name_hashes);
        items.local_types.extend(part.local_types);
        items.others.extend(part.others);
        items.swift.extend(part.swift);
    }
    items.drop_logs(text);
    (items, made)
}

/// The items of `text` from `start` on, found on this thread alone.
pub(super) fn split_part(text: &str, start: usize) -> Items<'_> {
    let functions = Vec::with_capacity((text.len() - start).min(PART_BYTES) / USUAL_FUNCTION_BYTES);
    let mut items = Items { functions, ..Items::default() };
    // What was found is kept, or each function that is never closed would search the rest of the file.
    let (closer, mut closer_at) = (memmem::Finder::new("\n}"), 0);
    let mut next_closer = |from: usize| {
        if closer_at <= from {
            closer_at = closer.find(&text.as_bytes()[from..]).map_or(text.len(), |found| from + found + 1);
        }
        closer_at
    };
    let mut at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 }.max(start);
    let mut comment_start = None;
    while at < text.len() {
        let mut end = line_end(text, at);
        let line = text[at..end].trim_ascii_start();
        let start = end - line.len();
        let comment = comment_start.take();
        match lex::first_word(line) {
            "" if line.starts_with("//") => comment_start = comment.or(Some(start)),
            "" if line.starts_with("/*") => {
                end = text[start..].find("*/").map_or(text.len(), |close| start + close + 1)
            }
            "" if line.is_empty() => {}
            "sil" if byte_at(line, 3).is_ascii_whitespace() => {
                let function = function_at(text, start..end, &text[comment.unwrap_or(start)..start], &mut next_closer);
                end = function.range.end;
                items.name_hashes.push(hash_of(function.header.name));
                items.local_types.extend(function.local_types());
                items.functions.push(function);
            }
            keyword if keyword.starts_with("sil_") => {
                if line.trim_ascii_end().ends_with('{') {
                    end = line_end(text, closing_brace(text, end).unwrap_or_else(|stop| stop));
                }
                items.others.push(OtherItem { keyword, text: &text[start..end] });
            }
            _ => match items.swift.last_mut() {
                Some(run) if run.end + 2 >= at => run.end = end,
                _ => items.swift.push(at..end),
            },
        }
        at = end + 1;
    }
    items
}

impl Items<'_> {
    /// Forgets compiler messages and build logs around a dump, whose source excerpts would read as
    /// declarations. Swift prints nothing before the stage, and no declaration after its functions.
    pub fn drop_logs(&mut self, text: &str) {
        let is_printed = |function: &&FunctionItem<'_>| text[function.body.end..].starts_with("} // end sil function");
        let is_diagnostic = |run: &Range<usize>| {
            [": warning: ", ": error: ", ": note: ", ": remark: "].iter().any(|mark| text[run.clone()].contains(mark))
        };
        let stage = self.others.iter().find(|item| item.keyword == "sil_stage");
        let start = stage.map_or(0, |stage| stage.text.as_ptr().addr() - text.as_ptr().addr());
        let end = self.functions.iter().rfind(is_printed).map_or(text.len(), |last| last.range.end);
        for outside in [0..start, end..text.len()] {
            if self.swift.iter().any(|run| outside.contains(&run.start)) && is_diagnostic(&outside) {
                self.swift.retain(|run| !outside.contains(&run.start));
            }
        }
    }
}

fn function_at<'s>(
    text: &'s str,
    Range { start, end: first_line_end }: Range<usize>,
    comment: &'s str,
    next_closer: impl FnOnce(usize) -> usize,
) -> FunctionItem<'s> {
    let Some((header, header_end)) = header_at(text, start, first_line_end) else {
        let end = line_end(text, closing_brace(text, first_line_end).unwrap_or_else(|stop| stop));
        let header = Header { qualifiers: "", name: "", ty: "" };
        return FunctionItem {
            header,
            range: start..end,
            body: end..end,
            comment,
            is_definition: true,
            is_closed: true,
        };
    };
    let open = skip_comments(text, header_end);
    if byte_at(text, open) != b'{' {
        let end = line_end(text, header_end);
        return FunctionItem {
            header,
            range: start..end,
            body: end..end,
            comment,
            is_definition: false,
            is_closed: true,
        };
    }
    // Swift names the function again after its brace, which spares us counting braces.
    let names_function = |&close: &usize| {
        let name = text[close..].strip_prefix("} // end sil function '");
        name.and_then(|name| name.strip_prefix(header.name)).is_some_and(|rest| rest.starts_with('\''))
    };
    let printed_close = Some(next_closer(open)).filter(names_function);
    let close = printed_close.map_or_else(|| closing_brace(text, open + 1), Ok);
    let body = open + 1..close.unwrap_or_else(|stop| stop);
    let is_code = |line: &str| !matches!(byte_at(line.trim_ascii_start(), 0), 0 | b'[' | b'/');
    let is_definition = close.is_err() || lines(&text[body.clone()]).any(is_code);
    FunctionItem {
        header,
        range: start..line_end(text, body.end),
        body,
        comment,
        is_definition,
        is_closed: close.is_ok(),
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let line = text.get(start..line_end(text, start))?;
        start += line.len() + 1;
        Some(line)
    })
}

/// The header that starts at `start`, and where its type ends.
fn header_at(text: &str, start: usize, first_line_end: usize) -> Option<(Header<'_>, usize)> {
    let qualifiers_start = start + "sil".len();
    let mut at = qualifiers_start;
    loop {
        at = skip_comments(text, at);
        at = match byte_at(text, at) {
            b'@' => break,
            b'[' => match lex::find_any(text, at + 1, *b"]([{<)}>\"`\n") {
                Some(close) if byte_at(text, close) == b']' => close + 1,
                _ => lex::group_end(&text[..line_end(text, at)], at)?,
            },
            byte if lex::is_word(byte) && at < first_line_end => lex::word_end(text, at),
            _ => return None,
        };
    }
    let colon = lex::find_any(text, at, *b":\n")?;
    let (name, colon) = (text[at + 1..colon].trim_ascii(), skip_comments(text, colon));
    let sigil = (byte_at(text, colon) == b':').then(|| skip_comments(text, colon + 1))?;
    if byte_at(text, sigil) != b'$' || name.is_empty() {
        return None;
    }
    let rest_of_line = text.get(sigil..first_line_end).unwrap_or("").trim_ascii_end();
    let has_comment = || lex::find_any(rest_of_line, 0, *b"/").is_some();
    let length = match rest_of_line.strip_suffix(" {") {
        Some(ty) if !has_comment() => ty.len(),
        _ if text[first_line_end..].starts_with("\n\n//") && !has_comment() && !rest_of_line.ends_with(['{', '}']) => {
            rest_of_line.len()
        }
        // A header that is cut short must not take in the rest of the file.
        _ => 1 + lex::type_end(&text[sigil + 1..text[sigil..].find("\nsil").map_or(text.len(), |next| sigil + next)]),
    };
    let header = Header { qualifiers: text[qualifiers_start..at].trim_ascii(), name, ty: &text[sigil..sigil + length] };
    Some((header, sigil + length))
}

/// The next position that is neither white space nor in a line comment.
#[inline]
fn skip_comments(text: &str, mut at: usize) -> usize {
    loop {
        at = lex::skip_space(text, at);
        if !text.as_bytes()[at..].starts_with(b"//") {
            return at;
        }
        at = line_end(text, at);
    }
}

/// The brace that closes the one before `at`. Failing that, the end of the last line before the
/// next SIL item.
fn closing_brace(text: &str, mut at: usize) -> Result<usize, usize> {
    let mut depth = 0u32;
    while let Some(found) = lex::find_any(text, at, *b"{}\n/\"`") {
        at = found;
        at = match text.as_bytes()[at] {
            b'{' => {
                depth += 1;
                at + 1
            }
            b'}' if depth == 0 || byte_at(text, at - 1) == b'\n' => return Ok(at),
            b'}' => {
                depth -= 1;
                at + 1
            }
            b'\n' if text[at + 1..].starts_with("sil ") || text[at + 1..].starts_with("sil_") => return Err(at),
            b'/' if byte_at(text, at + 1) == b'/' => line_end(text, at),
            b'"' | b'`' => lex::skip_quoted(text, at),
            _ => at + 1,
        };
    }
    Err(text.len())
}
