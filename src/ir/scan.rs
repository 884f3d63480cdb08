//! Finds the opcode, attributes, operands and successors in one instruction's text.
//!
//! The parser and the builder both come through here, so an instruction means the same
//! whether it was read or made.

use std::ops::Range;

use super::text::without_debug_suffix;
use super::{Attrs, Flags, Opcode, Padded};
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
    pub fn of_value(code: Padded<'_>, start: usize) -> Self {
        Self::numbered_from(code, start, start + 1)
    }

    #[inline(always)]
    pub fn of_block(code: Padded<'_>, start: usize) -> Self {
        match code.chunk(start) {
            b"bb" => Self::numbered_from(code, start, start + 2),
            _ => Self::spelled(code, start, start),
        }
    }

    /// Reads up to four digits at once, with no branch on how many there are.
    #[inline(always)]
    fn numbered_from(code: Padded<'_>, start: usize, digits: usize) -> Self {
        let bytes @ &[first, second, third, fourth, _] = code.chunk(digits);
        let values = u32::from_le_bytes([first, second, third, fourth]) ^ 0x3030_3030;
        let count = ((values | values.wrapping_add(0x7676_7676)) & 0x8080_8080).trailing_zeros() / 8;
        if count == 0 || lex::is_word(bytes[count as usize]) || (first == b'0' && count > 1) {
            return Self::unusual(code, start, digits);
        }
        let pairs = ((values << (32 - 8 * count)).wrapping_mul(1 + (10 << 8)) >> 8) & 0x00FF_00FF;
        Self { hole: Hole::new(start, digits + count as usize), number: pairs.wrapping_mul(1 + (100 << 16)) >> 16 }
    }

    /// `%07` is another name than `%7`.
    #[cold]
    fn unusual(code: Padded<'_>, start: usize, digits: usize) -> Self {
        let name = Self::spelled(code, start, digits);
        let number = code.text().get(digits..name.hole.end as usize).filter(|number| !number.starts_with('0'));
        number.and_then(|number| number.parse().ok()).map_or(name, |number| Self { number, ..name })
    }

    #[cold]
    fn spelled(code: Padded<'_>, start: usize, at: usize) -> Self {
        Self { hole: Hole::new(start, lex::word_end(code.text(), at)), number: Self::NOT_NUMBERED }
    }
}

/// What one instruction's text says, apart from its operands and successors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scanned {
    pub opcode: Opcode,
    pub attrs: Attrs,
    /// For a call, where the callee's type starts.
    pub callee_type_at: u32,
    /// It has [`Flags::NESTS`], or is a builtin that allocates or frees stack.
    pub may_nest: bool,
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

/// Scans `code`, which starts at the opcode and has no comment.
#[inline(always)]
pub(crate) fn scan(code: Padded<'_>, mut on_operand: impl FnMut(Name)) -> Result<Scanned, ScanError> {
    let at_end = |message| Err(ScanError { at: code.len(), message });
    let name_end = code.find::<16, 1>(0, *b" ");
    let (opcode, name_end) = match Opcode::named(code, name_end) {
        Opcode::Unknown => read_unusual_opcode(code)?,
        opcode => (opcode, name_end),
    };
    if let b"," | b":" | b"(" | b"=" = code.chunk(code.len() - 1) {
        return at_end("the instruction is cut short");
    }
    let (mut attrs, mut at) = match code.chunk(name_end) {
        [b' ', b'!'..=b'Z' | b'a'..=b'z'] => (Attrs::empty(), name_end),
        _ => read_attributes(code, name_end),
    };
    let (info, mut operands_end, mut callee_type_at) = (opcode.info(), code.len(), 0);
    let mut may_nest = opcode.has(Flags::NESTS);
    if opcode == Opcode::Builtin {
        (may_nest, at) = read_builtin_name(code, at);
    } else if opcode.has(Flags::APPLIES | Flags::MEMBER) {
        if opcode.is_apply() {
            let Some(found) = callee_type_start(code) else { return at_end("expected `:` and the callee's type") };
            (callee_type_at, operands_end) = (found as u32, found);
        } else if code.find::<32, 1>(name_end, *b"#") == code.len() {
            return at_end("expected a `#` and the name of a field or case");
        }
    }
    let wanted = if info.more_operands.is_some() { usize::MAX } else { info.operands.len() };
    let mut count = 0;
    while count < wanted {
        let Some(name) = next_operand(code, opcode, at, operands_end) else {
            if count < info.operands.len() {
                return at_end("expected another operand");
            }
            break;
        };
        // `store %0 to [init] %1`
        if count == 1 && name.hole.start as usize > at + ", ".len() {
            attrs |= attributes_before(code, name.hole.start as usize);
        }
        on_operand(name);
        (count, at) = (count + 1, name.hole.end as usize);
    }
    Ok(Scanned { opcode, attrs, callee_type_at, may_nest })
}

#[cold]
fn read_unusual_opcode(code: Padded<'_>) -> Result<(Opcode, usize), ScanError> {
    let name = lex::first_word(code.text());
    match Opcode::named(code, name.len()) {
        Opcode::Unknown if !byte_at(name, 0).is_ascii_lowercase() || continues_instruction(name) => {
            Err(ScanError { at: 0, message: "expected an instruction" })
        }
        opcode => Ok((opcode, name.len())),
    }
}

/// Whether the name that follows `at` may be that of a builtin for the stack, and a place before its operands.
#[inline(always)]
fn read_builtin_name(code: Padded<'_>, at: usize) -> (bool, usize) {
    let close = code.find::<32, 2>(at + 2, *b"\"\\");
    if code.chunk(at) != b" \"" || close == code.len() || code.chunk(close) != b"\"" {
        return (true, at);
    }
    // `stackAlloc`, `unprotectedStackAlloc` and `stackDealloc` end alike.
    (code.chunk(close - "lloc".len()) == b"lloc", close + 1)
}

/// The attribute that stands just before `at`, if any.
#[inline(never)]
fn attributes_before(code: Padded<'_>, at: usize) -> Attrs {
    let [before @ .., b']'] = code.bytes()[..at].trim_ascii_end() else { return Attrs::empty() };
    let open = before.iter().rposition(|&byte| byte == b'[');
    open.map_or(Attrs::empty(), |open| Attrs::named(&before[open + 1..]))
}

/// The attributes from `at` on, and a place before any operand that they hold or that follows.
#[inline(never)]
fn read_attributes(code: Padded<'_>, mut at: usize) -> (Attrs, usize) {
    let (text, mut attrs, mut first_group) = (code.text(), Attrs::empty(), None);
    loop {
        let open = lex::skip_space(text, at);
        if byte_at(text, open) != b'[' {
            return (attrs, first_group.unwrap_or(at));
        }
        let close = code.find::<16, 1>(open + 1, *b"]");
        let known = Attrs::named(&text.as_bytes()[open + 1..close]);
        if known.is_empty() {
            attrs |= Attrs::named(lex::first_word(&text[open + 1..]).as_bytes());
            (first_group, at) = (first_group.or(Some(open)), lex::skip_group(text, open));
        } else {
            (attrs, at) = (attrs | known, text.len().min(close + 1));
        }
    }
}

impl Scanned {
    /// Finds the blocks that `code`, from which this was scanned, branches to.
    #[inline(always)]
    pub fn successors(self, code: Padded<'_>, on_successor: impl FnMut(Name)) -> Result<(), ScanError> {
        if (self.opcode.has(Flags::TERMINATOR) && !self.opcode.has(Flags::EXITS)) || self.opcode == Opcode::Unknown {
            self.read_successors(code, on_successor)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn read_successors(self, code: Padded<'_>, mut on_successor: impl FnMut(Name)) -> Result<(), ScanError> {
        let expected = match self.opcode {
            Opcode::Br => 1..=1,
            Opcode::AwaitAsyncContinuation => 1..=2,
            Opcode::SwitchEnum | Opcode::SwitchEnumAddr | Opcode::SwitchValue | Opcode::Unknown => 0..=usize::MAX,
            Opcode::Unreachable => return Ok(()),
            _ => 2..=2,
        };
        let from = match self.opcode {
            Opcode::TryApply => self.callee_type_at as usize,
            Opcode::Unknown => lex::word_end(code.text(), 0),
            known => known.name().len(),
        };
        let first_clause_end = || {
            let operand = (code.chunk(from) == b" %").then(|| Name::of_value(code, from + 1).hole.end as usize);
            operand.filter(|&end| code.chunk(end) == b",").unwrap_or_else(|| clause_end(code.text(), from))
        };
        let mut at = if matches!(self.opcode, Opcode::Br | Opcode::Unknown) { from } else { first_clause_end() + 1 };
        let mut count = 0;
        while let Some((name, next)) = plain_successor(code, at).filter(|_| self.opcode != Opcode::Unknown) {
            on_successor(name);
            (count, at) = (count + 1, next);
        }
        let text = if at < code.len() { without_debug_suffix(code.text()) } else { code.text() };
        while at < text.len() {
            let start = lex::skip_space(text, at);
            let label = if code.chunk(start) == b"bb" { Some(start) } else { label_start(text, start) };
            let name = label.filter(|&label| byte_at(text, label) != b'$').map(|label| Name::of_block(code, label));
            let Some(name) = name.filter(|name| !name.hole.range().is_empty()) else {
                at = clause_end(text, start) + 1;
                continue;
            };
            let next = lex::skip_space(text, name.hole.end as usize);
            let is_label = matches!(byte_at(text, next), 0 | b',' | b'(' | b'!');
            if is_label && (self.opcode != Opcode::Unknown || is_numbered_label(&text[name.hole.range()])) {
                on_successor(name);
                count += 1;
            }
            at = 1 + if matches!(byte_at(text, next), 0 | b',') { next } else { clause_end(text, next) };
        }
        if expected.contains(&count) {
            return Ok(());
        }
        Err(ScanError { at: text.len(), message: "wrong number of successor blocks" })
    }
}

/// The block of the clause at `at`, and where the next clause starts, if it is as plain as most are: ` bb1` or ` bb1(%2)`.
#[inline(always)]
fn plain_successor(code: Padded<'_>, at: usize) -> Option<(Name, usize)> {
    let name = (at < code.len() && code.chunk(at) == b" bb").then(|| Name::of_block(code, at + 1))?;
    let end = name.hole.end as usize;
    match code.chunk(end) {
        b"," => Some((name, end + 1)),
        b"(" if code.find::<16, 1>(end, *b",") == code.len() => Some((name, code.len())),
        _ => (end == code.len()).then_some((name, end)),
    }
}

/// The comma that ends the clause at `at`, or the end of `text`. Case names are skipped whole,
/// since they are printed without quotes whatever they hold.
fn clause_end(text: &str, at: usize) -> usize {
    let rest = text.get(at..).unwrap_or("");
    let name_end = rest.starts_with("case #").then(|| rest.find("!enumelt")).flatten().unwrap_or(0);
    lex::find_comma(&rest[name_end..]).map_or(text.len(), |comma| at + name_end + comma)
}

/// The comma-separated clauses of a terminator.
pub(super) fn clauses(text: &str) -> impl Iterator<Item = &str> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = Some(lex::skip_space(text, at)).filter(|&start| start < text.len())?;
        at = clause_end(text, start) + 1;
        Some(text[start..at - 1].trim_ascii_end())
    })
}

/// Where the clause at `start` would name a block.
fn label_start(text: &str, start: usize) -> Option<usize> {
    let keyword = lex::first_word(&text[start..]);
    let after_keyword = lex::skip_space(text, start + keyword.len());
    Some(match keyword {
        "case" => lex::skip_space(text, start + text[start..clause_end(text, start)].rfind(':')? + 1),
        "default" | "normal" | "error" | "resume" | "unwind" if lex::is_word(byte_at(text, after_keyword)) => {
            after_keyword
        }
        _ => start,
    })
}

fn is_numbered_label(label: &str) -> bool {
    label.strip_prefix("bb").is_some_and(|number| byte_at(number, 0).is_ascii_digit())
}

/// The `$` of the `) : $TYPE` that follows a call's arguments.
#[inline(never)]
fn callee_type_start(code: Padded<'_>) -> Option<usize> {
    let mut at = 0;
    loop {
        at = Some(code.find::<32, 1>(at + 1, *b"$")).filter(|&at| at < code.len())?;
        if let [before @ .., b':'] = code.bytes()[..at].trim_ascii_end()
            && before.trim_ascii_end().ends_with(b")")
        {
            return Some(at);
        }
    }
}

/// The first operand from `at` up to `end`.
#[inline(always)]
fn next_operand(code: Padded<'_>, opcode: Opcode, at: usize, end: usize) -> Option<Name> {
    let start = match code.chunk(at) {
        _ if at + "%0".len() > end => return None,
        [b' ' | b'(', b'%', b'0'..=b'9', _] if at + 2 < end => at + 1,
        [b',', b' ', b'%', b'0'..=b'9'] if at + 3 < end => at + 2,
        // A type follows the arguments of a call or a builtin.
        b") : " if opcode != Opcode::Unknown => return None,
        _ => find_operand(code, at, end)?,
    };
    Some(if code.chunk(start) == b"%" { Name::of_value(code, start) } else { Name::spelled(code, start, start) })
}

/// Where the next `%name` or `undef` starts that is not part of a string or of another name.
#[inline(never)]
fn find_operand(code: Padded<'_>, mut at: usize, end: usize) -> Option<usize> {
    const STEP: usize = 32;
    while at < end {
        let ahead = code.chunk::<{ STEP + 4 }>(at);
        let (here, later) = (ahead.first_chunk::<STEP>()?, ahead.last_chunk::<STEP>()?);
        let may_be_undef = lex::matches_in(here, *b"u") & lex::matches_in(later, *b"f");
        let marks = lex::matches_in(here, *b"%\"`#") | may_be_undef;
        if marks == 0 {
            at += STEP;
            continue;
        }
        at += marks.trailing_zeros() as usize;
        at = match *code.chunk(at) {
            _ if at + 1 >= end => return None,
            // A key path's `%$0` is one of its own indices.
            [b'%', next] if lex::is_word(next) && next != b'$' => return Some(at),
            [b'"' | b'`', _] => lex::skip_quoted(code.text(), at),
            // The name of a case is printed without quotes, whatever it holds.
            [b'#', _] => Some(code.find::<32, 2>(at, *b"!,")).filter(|&to| code.chunk(to) == b"!").unwrap_or(at + 1),
            [b'u', _] if is_undef(code.text(), at) => return Some(at),
            _ => at + 1,
        };
    }
    None
}

fn is_undef(text: &str, at: usize) -> bool {
    let before = byte_at(text, at - 1);
    lex::first_word(&text[at..]) == "undef" && !lex::is_word(before) && !matches!(before, b'@' | b'.' | b'#')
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
