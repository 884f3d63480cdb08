//! Splits a function body into statements: effects lines, block labels and instructions.

use bumpalo::Bump;

use crate::ir::scan::continues_instruction;
use crate::ir::without_debug_suffix;
use crate::types::lex::{self, byte_at};

/// One statement, without comments.
#[derive(Clone, Copy, Debug)]
pub(super) struct Statement<'a> {
    pub text: &'a str,
    /// Where it starts in the body.
    pub offset: usize,
}

/// The position of the line break that ends the line holding `at`, or the end of the text.
#[inline(always)]
pub(super) fn line_end(text: &str, at: usize) -> usize {
    lex::find_any(text, at, [b'\n']).unwrap_or(text.len())
}

/// One statement for each line of code, which is how Swift prints them.
pub(super) fn by_line(body: &str) -> impl Iterator<Item = Statement<'_>> {
    ByLine { body, at: 0 }
}

struct ByLine<'a> {
    body: &'a str,
    at: usize,
}

impl<'a> Iterator for ByLine<'a> {
    type Item = Statement<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Statement<'a>> {
        let body = self.body;
        loop {
            let start = match body.as_bytes().get(self.at..)? {
                [b'\n', b' ', b' ', b'!'..=u8::MAX, ..] => self.at + 3,
                _ => Some(lex::skip_space(body, self.at)).filter(|&start| start < body.len())?,
            };
            let code_end = code_end(body, start);
            self.at = line_end(body, code_end);
            if code_end > start {
                return Some(Statement { text: &body[start..padding_start(body, code_end)], offset: start });
            }
        }
    }
}

/// Where the white space before `end` starts. Swift pads each instruction to a column before its comment.
#[inline(always)]
fn padding_start(body: &str, mut end: usize) -> usize {
    while let Some(chunk) = body.as_bytes()[..end].last_chunk() {
        let spaces = (lex::matches_in(chunk, [b' ']) as u16).leading_ones() as usize;
        end -= spaces;
        if spaces < lex::CHUNK {
            break;
        }
    }
    body.as_bytes()[..end].trim_ascii_end().len()
}

/// A line of a function without its trailing comment and its debug location.
pub fn code_of(line: &str) -> &str {
    without_debug_suffix(line[..code_end(line, 0)].trim_ascii_end())
}

/// Where the line's comment starts, or else where the line ends.
#[inline(always)]
pub(super) fn code_end(body: &str, start: usize) -> usize {
    let mut at = start;
    while let Some(found) = lex::find_any(body, at, *b"\n/\"") {
        at = match body.as_bytes()[found..] {
            [b'\n', ..]
            | [b'/', b'/', b' ', b'u', b's', b'e', b'r', ..]
            | [b'/', b'/', b' ', b'i', b'd', b':', b' ', ..] => {
                return found;
            }
            [b'/', b'/', ..] if found == start || !is_inside_name(body, start, found) => return found,
            [b'"', ..] => lex::skip_quoted(body, found),
            _ => found + 1,
        };
    }
    body.len()
}

/// Whether the `//` at `at` is part of a backquoted name, or of a member name, which Swift
/// prints unquoted. Its own trailing comments are few, and start in known ways.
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
    let body = without_block_comments(body, arena);
    let mut statements: Vec<Statement<'a>> = Vec::new();
    let mut lines = by_line(body).peekable();
    while let Some(Statement { text, offset }) = lines.next() {
        let (mut joined, mut last_line) = (text.to_owned(), text);
        while let Some(next) = lines.next_if(|next| joined.len() < 1 << 16 && continues(last_line, next.text)) {
            joined.extend([" ", next.text]);
            last_line = next.text;
        }
        let text = &*arena.alloc_str(&joined);
        let (label, inst) = text.split_at(label_end(text).unwrap_or(0));
        let parts = [(label, offset), (inst.trim_ascii_start(), offset + text.len() - inst.trim_ascii_start().len())];
        statements.extend(
            parts.into_iter().filter(|(text, _)| !text.is_empty()).map(|(text, offset)| Statement { text, offset }),
        );
    }
    statements
}

/// `body` with each `/* */` blanked out, so that offsets stay the same.
fn without_block_comments<'a>(body: &'a str, arena: &'a Bump) -> &'a str {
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
    if blanked.is_empty() { body } else { arena.alloc_str(&(blanked.clone() + &body[blanked.len()..])) }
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
        b'%' | b'(' => !defines_values(),
        b'[' => !line.starts_with('['),
        _ if line.ends_with([',', '(', '=', '<']) || line.ends_with("->") => true,
        _ if label_end(next).is_some() || next.starts_with("bb") => false,
        byte => !byte.is_ascii_lowercase() || continues_instruction(word),
    }
}
