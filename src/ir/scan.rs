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

/// The outcome of scanning one instruction. Its vectors are reused.
#[derive(Debug)]
pub(crate) struct Scanned {
    pub opcode: Opcode,
    pub attrs: Attrs,
    pub operands: Vec<Hole>,
    pub successors: Vec<Hole>,
    /// For a call, where the callee's type starts.
    pub callee_type_at: u32,
}

impl Default for Scanned {
    fn default() -> Self {
        Self {
            opcode: Opcode::Unknown,
            attrs: Attrs::empty(),
            operands: Vec::new(),
            successors: Vec::new(),
            callee_type_at: 0,
        }
    }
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

impl Scanned {
    /// Scans `text`, which starts at the opcode and has no comment. `is_plain` promises that it
    /// holds no `undef` and no backquote, so that every `%` outside a string is an operand.
    pub fn scan(&mut self, text: &str, is_plain: bool) -> Result<(), ScanError> {
        let mut name = &text[..lex::find_any(text, 0, [b' ']).unwrap_or(text.len())];
        self.opcode = Opcode::named(name);
        if self.opcode == Opcode::Unknown {
            name = lex::first_word(text);
            self.opcode = Opcode::named(name);
        }
        self.attrs = Attrs::empty();
        self.operands.clear();
        self.successors.clear();
        if self.opcode == Opcode::Unknown && (!byte_at(name, 0).is_ascii_lowercase() || continues_instruction(name)) {
            return Err(ScanError { at: 0, message: "expected an instruction" });
        }
        if let Some(b',' | b':' | b'(' | b'=') = text.as_bytes().last() {
            return Err(ScanError { at: text.len(), message: "the instruction is cut short" });
        }
        self.read_attributes(text, name.len());
        self.read_operands(text, name.len(), is_plain)?;
        let names_member = self.opcode.info().result_type == TypeRule::Member
            || matches!(self.opcode, Opcode::Enum | Opcode::InjectEnumAddr);
        if names_member && lex::find_any(text, name.len(), [b'#']).is_none() {
            return Err(ScanError { at: text.len(), message: "expected a `#` and the name of a field or case" });
        }
        if let [_, target] = self.operands[..] {
            // `store %0 to [init] %1`
            let before = text[..target.start as usize].trim_ascii_end();
            if let Some(open) = before.ends_with(']').then(|| before.rfind('[')).flatten() {
                self.read_attributes(text, open);
            }
        }
        if self.opcode.has(Flags::TERMINATOR) || self.opcode == Opcode::Unknown {
            self.read_successors(without_debug_suffix(text), name.len())?;
        }
        Ok(())
    }

    #[inline]
    fn read_attributes(&mut self, text: &str, mut at: usize) {
        loop {
            at = lex::skip_space(text, at);
            if byte_at(text, at) != b'[' {
                return;
            }
            let end = lex::word_end(text, at + 1);
            self.attrs |= Attrs::named(&text[at + 1..end]);
            at = if byte_at(text, end) == b']' { end + 1 } else { lex::skip_group(text, at) };
        }
    }

    fn read_operands(&mut self, text: &str, mut at: usize, is_plain: bool) -> Result<(), ScanError> {
        let info = self.opcode.info();
        let mut end = text.len();
        if self.opcode.is_apply() {
            let found =
                callee_type_start(text).ok_or(ScanError { at: end, message: "expected `:` and the callee's type" })?;
            (self.callee_type_at, end) = (found as u32, found);
        }
        let wanted = if info.more_operands.is_some() { usize::MAX } else { info.operands.len() };
        while self.operands.len() < wanted {
            let Some(hole) = next_operand(&text[..end], at, is_plain) else { break };
            self.operands.push(hole);
            at = hole.end as usize;
        }
        if self.operands.len() < info.operands.len() {
            return Err(ScanError { at: text.len(), message: "expected another operand" });
        }
        Ok(())
    }

    fn read_successors(&mut self, text: &str, from: usize) -> Result<(), ScanError> {
        let expected = match self.opcode {
            Opcode::Br => 1..=1,
            Opcode::AwaitAsyncContinuation => 1..=2,
            Opcode::SwitchEnum | Opcode::SwitchEnumAddr | Opcode::SwitchValue | Opcode::Unknown => 0..=usize::MAX,
            Opcode::Unreachable => return Ok(()),
            exit if exit.has(Flags::EXITS) => return Ok(()),
            _ => 2..=2,
        };
        let from = if self.opcode == Opcode::TryApply { self.callee_type_at as usize } else { from };
        let leading_clauses = usize::from(!matches!(self.opcode, Opcode::Br | Opcode::Unknown));
        for clause in clauses(text.get(from..).unwrap_or("")).skip(leading_clauses) {
            let label = label_of(clause).filter(|label| self.opcode != Opcode::Unknown || is_numbered_label(label));
            if let Some(label) = label {
                let start = label.as_ptr().addr() - text.as_ptr().addr();
                self.successors.push(Hole::new(start, start + label.len()));
            }
        }
        if expected.contains(&self.successors.len()) {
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
        let end = lex::find_top_level(&rest[name_end..], ",").map_or(rest.len(), |comma| name_end + comma);
        let clause = rest[..end].trim_ascii_end();
        (!rest.is_empty()).then(|| {
            rest = rest.get(end + 1..).unwrap_or("");
            clause
        })
    })
}

/// The block that one clause of a terminator names.
fn label_of(clause: &str) -> Option<&str> {
    let keyword = lex::first_word(clause);
    let after_keyword = clause[keyword.len()..].trim_ascii_start();
    let target = match keyword {
        "case" => clause.rsplit_once(':')?.1.trim_ascii_start(),
        "default" | "normal" | "error" | "resume" | "unwind" if lex::is_word(byte_at(after_keyword, 0)) => {
            after_keyword
        }
        _ => clause,
    };
    let label = lex::first_word(target);
    let next = byte_at(target[label.len()..].trim_ascii_start(), 0);
    (!label.is_empty() && !label.starts_with('$') && matches!(next, 0 | b'(' | b'!')).then_some(label)
}

fn is_numbered_label(label: &str) -> bool {
    label.strip_prefix("bb").is_some_and(|number| byte_at(number, 0).is_ascii_digit())
}

/// The `$` of the `) : $TYPE` that follows a call's arguments.
fn callee_type_start(text: &str) -> Option<usize> {
    std::iter::successors(lex::find_any(text, 0, [b'$']), |&at| lex::find_any(text, at + 1, [b'$'])).find(|&at| {
        text[..at].trim_ascii_end().strip_suffix(':').is_some_and(|before| before.trim_ascii_end().ends_with(')'))
    })
}

#[inline]
fn next_operand(text: &str, mut at: usize, is_plain: bool) -> Option<Hole> {
    let bytes = text.as_bytes();
    loop {
        at += match bytes.get(at..)? {
            [b' ', b'%', ..] => 1,
            _ if is_plain => lex::find_any(text, at, *b"%\"")? - at,
            _ => 0,
        };
        at = match *bytes.get(at)? {
            // A key path's `%$0` is one of its own indices.
            b'%' if lex::is_word(byte_at(text, at + 1)) && byte_at(text, at + 1) != b'$' => {
                return Some(Hole::new(at, lex::word_end(text, at + 1)));
            }
            b'"' | b'`' => lex::skip_quoted(text, at),
            b'#' => at + memchr::memchr2(b'!', b',', &bytes[at..]).unwrap_or(1),
            byte if lex::is_word(byte) => {
                let end = lex::word_end(text, at);
                if &text[at..end] == "undef" && !matches!(bytes[at - 1], b'@' | b'.') {
                    return Some(Hole::new(at, end));
                }
                end
            }
            _ => at + 1,
        };
    }
}

/// The text from the `$` on, if `: $` follows the operand that ends at `hole_end`.
#[inline]
pub(crate) fn annotation(text: &str, hole_end: usize) -> Option<&str> {
    let colon = lex::skip_space(text, hole_end);
    let sigil = (byte_at(text, colon) == b':').then(|| lex::skip_space(text, colon + 1))?;
    (byte_at(text, sigil) == b'$').then(|| &text[sigil..])
}
