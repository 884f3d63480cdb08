//! Finds the opcode, attributes, operands and successors in one instruction's text.
//!
//! The parser and the builder both come through here, so an instruction means the same
//! whether it was read or made.

use std::ops::Range;

use super::text::without_debug_suffix;
use super::{Attrs, Flags, Opcode, TypeRule};
use crate::types::lex::{self, byte_at};

/// A place in an instruction's text that names a value or a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hole {
    pub start: u32,
    pub end: u32,
}

impl Hole {
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// What is wrong with an instruction, and where in its text.
#[derive(Debug)]
pub(crate) struct ScanError {
    pub at: usize,
    pub message: &'static str,
}

/// A value or block as the text names it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name {
    pub hole: Hole,
    /// The 7 of `%7` or `bb7`, and [`Self::NOT_NUMBERED`] for any other name.
    pub number: u32,
}

impl Name {
    pub const NOT_NUMBERED: u32 = u32::MAX;

    /// The value name whose `%` is at `start`.
    #[inline(always)]
    pub fn of_value(text: &str, start: usize) -> Self {
        Self::numbered_from(text, start, start + 1)
    }

    #[inline]
    pub fn of_block(text: &str, start: usize) -> Self {
        match text.as_bytes().get(start..) {
            Some([b'b', b'b', ..]) => Self::numbered_from(text, start, start + 2),
            _ => Self::spelled(text, start, start),
        }
    }

    #[inline(always)]
    fn numbered_from(text: &str, start: usize, digits: usize) -> Self {
        let (mut end, mut number) = (digits, 0u32);
        while let digit @ 0..10 = byte_at(text, end).wrapping_sub(b'0') {
            (end, number) = (end + 1, number.wrapping_mul(10).wrapping_add(digit.into()));
        }
        // `%07` is another name than `%7`.
        let is_canonical = end == digits + 1 || ((2..10).contains(&(end - digits)) && byte_at(text, digits) != b'0');
        if is_canonical && !lex::is_word(byte_at(text, end)) {
            Self { hole: Hole::new(start, end), number }
        } else {
            Self::spelled(text, start, end)
        }
    }

    #[cold]
    fn spelled(text: &str, start: usize, at: usize) -> Self {
        Self { hole: Hole::new(start, lex::word_end(text, at)), number: Self::NOT_NUMBERED }
    }
}

/// What one instruction's text says, apart from its operands and successors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scanned {
    pub opcode: Opcode,
    pub attrs: Attrs,
    /// For a call, where the callee's type starts.
    pub callee_type_at: u32,
}

/// Words that go on with an instruction from the line before, and so cannot be an opcode.
pub(crate) fn continues_instruction(word: &str) -> bool {
    matches!(
        word,
        "to" | "as"
            | "of"
            | "on"
            | "in"
            | "into"
            | "case"
            | "default"
            | "normal"
            | "error"
            | "resume"
            | "from"
            | "for"
            | "where"
            | "with"
            | "loc"
            | "scope"
            | "forwarding"
            | "with_derivative"
            | "with_transpose"
    )
}

/// Scans `text`, which starts at the opcode and has no comment. `is_plain` promises that it holds
/// no `undef` and no backquote, so that every `%` outside a string is an operand.
#[inline(always)]
pub(crate) fn scan(text: &str, is_plain: bool, mut on_operand: impl FnMut(Name)) -> Result<Scanned, ScanError> {
    let bytes = text.as_bytes();
    let at_end = |message| Err(ScanError { at: text.len(), message });
    let (opcode, name_end) = read_opcode(text)?;
    if let Some(b',' | b':' | b'(' | b'=') = bytes.last() {
        return at_end("the instruction is cut short");
    }
    let (mut attrs, mut at) = match bytes[name_end..] {
        [] | [b' ', b'%' | b'$' | b'"' | b'@', ..] => (Attrs::empty(), name_end),
        _ => read_attributes(text, name_end),
    };
    let (info, mut operands_text, mut callee_type_at) = (opcode.info(), text, 0);
    if opcode.is_apply() {
        let Some(found) = callee_type_start(text) else { return at_end("expected `:` and the callee's type") };
        (callee_type_at, operands_text) = (found as u32, &text[..found]);
    }
    let wanted = if info.more_operands.is_some() { usize::MAX } else { info.operands.len() };
    let (mut count, mut last_start) = (0, 0);
    while count < wanted {
        let Some(name) = next_operand(operands_text, at, is_plain) else { break };
        on_operand(name);
        (count, last_start, at) = (count + 1, name.hole.start as usize, name.hole.end as usize);
    }
    if count < info.operands.len() {
        return at_end("expected another operand");
    }
    let names_member =
        matches!(info.result_type, TypeRule::Member) || matches!(opcode, Opcode::Enum | Opcode::InjectEnumAddr);
    if names_member && lex::find_any(text, name_end, [b'#']).is_none() {
        return at_end("expected a `#` and the name of a field or case");
    }
    // `store %0 to [init] %1`
    if count == 2
        && let [before @ .., b']'] = bytes[..last_start].trim_ascii_end()
        && let Some(open) = before.iter().rposition(|&byte| byte == b'[')
    {
        attrs |= read_attributes(text, open).0;
    }
    Ok(Scanned { opcode, attrs, callee_type_at })
}

/// The opcode that `text` starts with, and where its name ends.
#[inline(always)]
fn read_opcode(text: &str) -> Result<(Opcode, usize), ScanError> {
    let end = lex::find_any(text, 0, [b' ']).unwrap_or(text.len());
    match Opcode::named(&text.as_bytes()[..end]) {
        Opcode::Unknown => read_unusual_opcode(text),
        opcode => Ok((opcode, end)),
    }
}

#[cold]
fn read_unusual_opcode(text: &str) -> Result<(Opcode, usize), ScanError> {
    let name = lex::first_word(text);
    match Opcode::named(name.as_bytes()) {
        Opcode::Unknown if !byte_at(name, 0).is_ascii_lowercase() || continues_instruction(name) => {
            Err(ScanError { at: 0, message: "expected an instruction" })
        }
        opcode => Ok((opcode, name.len())),
    }
}

/// The attributes from `at` on, and a place before any operand that they hold or that follows.
fn read_attributes(text: &str, mut at: usize) -> (Attrs, usize) {
    let (mut attrs, mut first_group) = (Attrs::empty(), None);
    loop {
        at = lex::skip_space(text, at);
        if byte_at(text, at) != b'[' {
            return (attrs, first_group.unwrap_or(at));
        }
        let close = lex::find_any(text, at, [b']']).unwrap_or(at + 1);
        let known = Attrs::named(&text[at + 1..close]);
        if known.is_empty() {
            attrs |= Attrs::named(lex::first_word(&text[at + 1..]));
            (first_group, at) = (first_group.or(Some(at)), lex::skip_group(text, at));
        } else {
            (attrs, at) = (attrs | known, close + 1);
        }
    }
}

impl Scanned {
    /// Finds the blocks that `text`, from which this was scanned, branches to.
    #[inline(always)]
    pub fn successors(self, text: &str, on_successor: impl FnMut(Name)) -> Result<(), ScanError> {
        if self.opcode.has(Flags::TERMINATOR) || self.opcode == Opcode::Unknown {
            self.read_successors(without_debug_suffix(text), on_successor)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn read_successors(self, text: &str, mut on_successor: impl FnMut(Name)) -> Result<(), ScanError> {
        let expected = match self.opcode {
            Opcode::Br => 1..=1,
            Opcode::AwaitAsyncContinuation => 1..=2,
            Opcode::SwitchEnum | Opcode::SwitchEnumAddr | Opcode::SwitchValue | Opcode::Unknown => 0..=usize::MAX,
            Opcode::Unreachable => return Ok(()),
            exit if exit.has(Flags::EXITS) => return Ok(()),
            _ => 2..=2,
        };
        let from = match self.opcode {
            Opcode::TryApply => self.callee_type_at as usize,
            Opcode::Unknown => lex::word_end(text, 0),
            known => known.name().len(),
        };
        let leading_clauses = usize::from(!matches!(self.opcode, Opcode::Br | Opcode::Unknown));
        let mut count = 0;
        for clause in clauses(text.get(from..).unwrap_or("")).skip(leading_clauses) {
            let Some(start) = label_start(clause) else { continue };
            let name = Name::of_block(text, clause.as_ptr().addr() - text.as_ptr().addr() + start);
            let rest_of_clause = &clause[start + name.hole.range().len()..];
            let is_label = !name.hole.range().is_empty()
                && byte_at(clause, start) != b'$'
                && matches!(byte_at(rest_of_clause.trim_ascii_start(), 0), 0 | b'(' | b'!');
            if is_label && (self.opcode != Opcode::Unknown || is_numbered_label(&clause[start..])) {
                on_successor(name);
                count += 1;
            }
        }
        if expected.contains(&count) {
            return Ok(());
        }
        Err(ScanError { at: text.len(), message: "wrong number of successor blocks" })
    }
}

/// The comma-separated clauses of a terminator. Case names are skipped whole, since they are
/// printed without quotes whatever they hold.
pub(super) fn clauses(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let name_end = if rest.starts_with("case #") { rest.find("!enumelt").unwrap_or(0) } else { 0 };
        let end = lex::find_comma(&rest[name_end..]).map_or(rest.len(), |comma| name_end + comma);
        let clause = rest[..end].trim_ascii_end();
        (!rest.is_empty()).then(|| {
            rest = rest.get(end + 1..).unwrap_or("");
            clause
        })
    })
}

/// Where one clause of a terminator would name a block.
#[inline]
fn label_start(clause: &str) -> Option<usize> {
    if clause.starts_with("bb") {
        return Some(0);
    }
    let keyword = lex::first_word(clause);
    let after_keyword = lex::skip_space(clause, keyword.len());
    Some(match keyword {
        "case" => lex::skip_space(clause, lex::split_at_last_byte(clause, b':')?.0.len() + 1),
        "default" | "normal" | "error" | "resume" | "unwind" if lex::is_word(byte_at(clause, after_keyword)) => {
            after_keyword
        }
        _ => 0,
    })
}

fn is_numbered_label(label: &str) -> bool {
    label.strip_prefix("bb").is_some_and(|number| byte_at(number, 0).is_ascii_digit())
}

/// The `$` of the `) : $TYPE` that follows a call's arguments.
fn callee_type_start(text: &str) -> Option<usize> {
    let mut at = 0;
    loop {
        at = lex::find_any(text, at + 1, [b'$'])?;
        if let [before @ .., b':'] = text.as_bytes()[..at].trim_ascii_end()
            && before.trim_ascii_end().ends_with(b")")
        {
            return Some(at);
        }
    }
}

#[inline(always)]
fn next_operand(text: &str, mut at: usize, is_plain: bool) -> Option<Name> {
    let bytes = text.as_bytes();
    loop {
        at = match bytes.get(at..)? {
            [b' ' | b'(', b'%', ..] => at + 1,
            _ if is_plain => lex::find_any(text, at, *b"%\"")?,
            _ => next_special(text, at)?,
        };
        at = match bytes[at..] {
            // A key path's `%$0` is one of its own indices.
            [b'%', next, ..] if lex::is_word(next) && next != b'$' => return Some(Name::of_value(text, at)),
            [b'"' | b'`', ..] => lex::skip_quoted(text, at),
            [b'u', ..] => return Some(Name::spelled(text, at, at)),
            _ => at + 1,
        };
    }
}

/// The next `%`, quote or `undef` that is not part of a name.
fn next_special(text: &str, mut at: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    loop {
        at = match *bytes.get(at)? {
            b'%' | b'"' | b'`' => return Some(at),
            b'#' => lex::find_any(text, at, *b"!,").unwrap_or(at + 1),
            byte if lex::is_word(byte) => {
                let end = lex::word_end(text, at);
                if &text[at..end] == "undef" && !matches!(bytes[at - 1], b'@' | b'.') {
                    return Some(at);
                }
                end
            }
            _ => at + 1,
        };
    }
}

/// The text from the `$` on, if `: $` follows the operand that ends at `hole_end`.
#[inline(always)]
pub(crate) fn annotation(text: &str, hole_end: usize) -> Option<&str> {
    if !matches!(byte_at(text, hole_end), b' ' | b'\t' | b':') {
        return None;
    }
    let colon = lex::skip_space(text, hole_end);
    let sigil = (byte_at(text, colon) == b':').then(|| lex::skip_space(text, colon + 1))?;
    (byte_at(text, sigil) == b'$').then(|| &text[sigil..])
}
