//! Splits a function body into statements: effects lines, block labels and instructions.

use std::ops::Range;

use bumpalo::Bump;

use crate::ir::scan::continues_instruction;
use crate::ir::{Padded, without_debug_suffix};
use crate::types::lex::{self, byte_at};

/// One statement, without comments.
#[derive(Clone, Copy, Debug)]
pub(super) struct Statement<'a> {
    pub code: Padded<'a>,
    /// Where it starts in the body.
    pub offset: usize,
}

/// The position of the line break that ends the line holding `at`, or the end of the text.
#[inline(always)]
pub(super) fn line_end(text: &str, at: usize) -> usize {
    lex::find_any(text, at, *b"\n").unwrap_or(text.len())
}

/// One statement for each line of code, which is how Swift prints them.
pub(super) fn by_line(body: Padded<'_>) -> impl Iterator<Item = Statement<'_>> {
    ByLine { body, at: 0 }
}

struct ByLine<'a> {
    body: Padded<'a>,
    at: usize,
}

/// Swift pads shorter lines to this column before their comment.
const COMMENT_COLUMN: usize = 50;
const INDENT: usize = 2;
/// How much of a line is searched at once.
const WINDOW: usize = 64;

impl<'a> Iterator for ByLine<'a> {
    type Item = Statement<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Statement<'a>> {
        let body = self.body;
        let (code, line_end) = loop {
            if let Some(line) = padded_line(body, self.at) {
                break line;
            }
            let start = match body.chunk(self.at) {
                [b'\n', b' ', b' ', b'!'..=u8::MAX] => self.at + 3,
                [b'\n', b'!'..=u8::MAX, ..] => self.at + 1,
                _ => body.len() - body.bytes()[self.at..].trim_ascii_start().len(),
            };
            if start >= body.len() {
                return None;
            }
            if body.chunk(start) != b"//" {
                break any_line(body, start);
            }
            self.at = body.find::<WINDOW, 1>(start, *b"\n");
        };
        self.at = line_end;
        Some(Statement { offset: code.start, code: body.slice(code) })
    }
}

/// The code and the end of the line after the line break at `at`, if Swift has padded it for a comment.
#[inline(always)]
fn padded_line(body: Padded<'_>, at: usize) -> Option<(Range<usize>, usize)> {
    let line_start = at + 1 + usize::from(body.chunk(at) == b"\n\n");
    let line = body.chunk::<{ 1 + COMMENT_COLUMN + 32 }>(line_start - 1);
    let (code, comment) = line[1 + INDENT..].split_first_chunk::<{ COMMENT_COLUMN - INDENT }>()?;
    let indent = match line {
        _ if !is_swifts_comment(comment) => return None,
        [b'\n', b' ', b' ', b'!'..=u8::MAX, ..] => INDENT,
        [b'\n', b'b', b'b', ..] => 0,
        _ => return None,
    };
    let filled = !lex::matches_in(code, *b" ") & ((1 << code.len()) - 1);
    let last = filled.highest_one()? as usize;
    let comment_length = lex::matches_in(comment.first_chunk::<32>()?, *b"\n\"").trailing_zeros() as usize;
    let end = line_start + COMMENT_COLUMN + comment_length;
    let is_plain = !lex::has_any(code, *b"\n/") && code[last] > b' ' && comment.get(comment_length) == Some(&b'\n');
    (is_plain && end < body.len()).then_some((line_start + indent..line_start + INDENT + last + 1, end))
}

/// The code and the end of the line whose code starts at `start`.
#[inline(always)]
fn any_line(body: Padded<'_>, start: usize) -> (Range<usize>, usize) {
    let mut end = slashes_or_line_end(body, start);
    let mut line_end = body.find::<16, 2>(end, *b"\n\"");
    // No quote follows, so it is in no string. One that is open at the end of a line ends in a quote.
    let is_plain = match body.chunk::<COMMENT_START>(end) {
        [b'\n', ..] => body.chunk(end - 1) != b"\"",
        rest => is_swifts_comment(rest) && body.chunk(line_end) == b"\n",
    };
    if !is_plain {
        end = code_end(body.text(), start);
        line_end = body.find::<16, 1>(end, *b"\n");
    }
    end -= usize::from(body.chunk(end - 1) == b" ");
    (start..body.bytes()[..end].trim_ascii_end().len(), line_end)
}

/// The first `//` or line break from `at` on, or else the end of `body`.
#[inline(always)]
fn slashes_or_line_end(body: Padded<'_>, mut at: usize) -> usize {
    loop {
        let marks = lex::singles_and_doubles(body.chunk::<{ WINDOW + 1 }>(at), b'\n', b'/');
        at += marks.trailing_zeros() as usize;
        if marks != 0 || at >= body.len() {
            return at.min(body.len());
        }
    }
}

/// A line of a function without its trailing comment and its debug location.
pub fn code_of(line: &str) -> &str {
    without_debug_suffix(line[..comment_start(line)].trim_ascii_end())
}

/// Where a reader takes the comment of `line` to start, or else its length.
pub(super) fn comment_start(line: &str) -> usize {
    code_end(line, 0)
}

/// All but the last of this many bytes show that Swift has put a comment after some code.
const COMMENT_START: usize = 8;

#[inline(always)]
fn is_swifts_comment(rest: &[u8]) -> bool {
    let word = |bytes: &[u8; COMMENT_START]| u64::from_le_bytes(*bytes) << 8;
    rest.first_chunk().is_some_and(|start| [b"// user ", b"// id: %", b"// Preds"].map(word).contains(&word(start)))
}

/// Where the comment starts of the line at `start`, or else where the line ends.
#[inline(never)]
fn code_end(body: &str, start: usize) -> usize {
    let mut at = start;
    loop {
        let found = lex::find_any(body, at, *b"\n/\"").unwrap_or(body.len());
        at = match &body.as_bytes()[found..] {
            [] | [b'\n', ..] => return found,
            [b'"', ..] => lex::skip_quoted(body, found),
            rest if is_swifts_comment(rest) => return found,
            [b'/', b'/', ..] if found == start || !is_inside_name(body, start, found) => return found,
            _ => found + 1,
        };
    }
}

/// Whether the `//` at `at` is part of a backquoted name, or of a member name, which Swift
/// prints unquoted. Its own trailing comments are few, and start in known ways.
#[inline(never)]
fn is_inside_name(body: &str, start: usize, at: usize) -> bool {
    let code = &body[start..at];
    if lex::find_any(code, 0, *b"#`").is_none() {
        return false;
    }
    let rest_of_line = &body[at..line_end(body, at)];
    let is_followed_by_swifts_comment = rest_of_line.contains(" // user") || rest_of_line.contains(" // id: ");
    let is_in_member_name = code.rsplit_once('#').is_some_and(|(_, name)| !name.contains([',', '!', ':']));
    code.matches('`').count() % 2 == 1 || (is_in_member_name && is_followed_by_swifts_comment)
}

/// The statements of a body in any layout: over several lines, after a label, among `/* */`.
pub(super) fn in_free_layout<'a>(body: &'a str, arena: &'a Bump) -> Vec<Statement<'a>> {
    let body = Padded::copy_of(&without_block_comments(body), arena);
    let mut statements: Vec<Statement<'a>> = Vec::new();
    let mut lines = by_line(body).map(|line| (line.code.text(), line.offset)).peekable();
    while let Some((text, offset)) = lines.next() {
        let (mut joined, mut last_line) = (text.to_owned(), text);
        while let Some((next, _)) = lines.next_if(|(next, _)| joined.len() < 1 << 16 && continues(last_line, next)) {
            joined.extend([" ", next]);
            last_line = next;
        }
        let (label, inst) = joined.split_at(label_end(&joined).unwrap_or(0));
        let inst = inst.trim_ascii_start();
        let parts = [(label, offset), (inst, offset + joined.len() - inst.len())];
        for (text, offset) in parts.into_iter().filter(|(text, _)| !text.is_empty()) {
            statements.push(Statement { code: Padded::copy_of(text, arena), offset });
        }
    }
    statements
}

/// `body` with each `/* */` blanked out, so that offsets stay the same.
fn without_block_comments(body: &str) -> String {
    let (mut blanked, mut at) = (String::new(), 0);
    while let Some(found) = memchr::memchr2(b'/', b'"', &body.as_bytes()[at..]) {
        at += found;
        at = match &body.as_bytes()[at..] {
            [b'"', ..] => lex::skip_quoted(body, at),
            [_, b'/', ..] => line_end(body, at),
            [_, b'*', ..] => {
                let end = body[at..].find("*/").map_or(body.len(), |close| at + close + 2);
                blanked += &body[blanked.len()..at];
                blanked.extend(body[at..end].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
                end
            }
            _ => at + 1,
        };
    }
    let rest = &body[blanked.len()..];
    blanked + rest
}

/// The position after the colon, if `text` starts with `name:` or `name(…):`.
fn label_end(text: &str) -> Option<usize> {
    let name = lex::first_word(text);
    let mut at = lex::skip_space(text, name.len());
    if byte_at(text, at) == b'(' {
        at = lex::skip_space(text, lex::group_end(text, at)?);
    }
    let states_a_type = byte_at(text, lex::skip_space(text, at + 1)) == b'$';
    (!name.is_empty() && byte_at(text, at) == b':' && !states_a_type).then_some(at + 1)
}

/// Whether the line `next` belongs to the statement that `line` is part of.
fn continues(line: &str, next: &str) -> bool {
    let defines_values = || {
        next.split_once('=')
            .is_some_and(|(names, _)| names.bytes().all(|byte| lex::is_word(byte) || b"%(), \t".contains(&byte)))
    };
    let word = lex::first_word(next);
    match byte_at(next, 0) {
        // Joined, it would pair with a quote of the next line.
        _ if has_open_quote(line) => false,
        b'%' | b'(' => !defines_values(),
        b'[' => !line.starts_with('['),
        _ if line.ends_with([',', '(', '=', '<']) || line.ends_with("->") => true,
        _ if label_end(next).is_some() || next.starts_with("bb") => false,
        byte => !byte.is_ascii_lowercase() || continues_instruction(word),
    }
}

fn has_open_quote(line: &str) -> bool {
    let mut at = 0;
    while let Some(quote) = lex::find_any(line, at, *b"\"`") {
        at = lex::skip_quoted(line, quote);
        if at == quote + 1 {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_padded_line_reads_as_any_line_does() {
        let (mut random, arena, mut padded_count) = (fastrand::Rng::with_seed(1), Bump::new(), 0);
        for _ in 0..5000 {
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            let pieces =
                ["", "%1", " ", "load", "\t", "\"", "//", "/", "\n", "τ", "#A.b", "`", "struct_element_addr %12"];
            let code = [pick(&["  ", "bb", " ", "   "]), pick(&pieces), pick(&pieces), pick(&pieces)].concat();
            let comment = [pick(&["// id: %1", "// users: %2", "// note"]), pick(&pieces), pick(&["\n", "\r\n", ""])];
            let padding = " ".repeat(COMMENT_COLUMN.saturating_sub(code.len()));
            let body = Padded::copy_of(&[pick(&["\n", "\n\n"]), &code, &padding, &comment.concat()].concat(), &arena);
            if let Some(line) = padded_line(body, 0) {
                assert_eq!(line, any_line(body, lex::skip_space(body.text(), 0)), "{:?}", body.text());
                padded_count += 1;
            }
        }
        assert!(padded_count > 100);
    }
}
