//! The parts of an instruction that are read from its text on demand.

use super::scan::{Hole, annotation, clauses};
use super::{Block, Function, Inst, Opcode, Use, Value};
use crate::types::lex::{self, byte_at};

/// A place in Swift source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugLocation<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
}

impl<'a> DebugLocation<'a> {
    /// The location that the line of an instruction ends with.
    pub fn in_line(line: &'a str) -> Option<Self> {
        let position = &line[memchr::memrchr(b'"', line.as_bytes())?..];
        let (before, file) = line[..line.len() - position.len()].rsplit_once('"')?;
        let (line, column) = position.strip_prefix("\":").filter(|_| before.contains(", loc "))?.split_once(':')?;
        Some(Self { file, line: line.parse().ok()?, column: lex::first_word(column).parse().ok()? })
    }
}

/// `text` without its trailing `, loc "…":1:2` and `, scope 3`.
#[inline]
pub(crate) fn without_debug_suffix(text: &str) -> &str {
    // Both end in a number that stands by itself, unlike `%1`, `bb2` or `Int8`.
    match text.bytes().rfind(|byte| !byte.is_ascii_digit()) {
        Some(b' ' | b':') => without_location_and_scope(text),
        _ => text,
    }
}

fn without_location_and_scope(mut text: &str) -> &str {
    fn without_digits(text: &str) -> Option<&str> {
        let digits = text.bytes().rev().take_while(u8::is_ascii_digit).count();
        (digits > 0).then(|| &text[..text.len() - digits])
    }
    text = without_digits(text).and_then(|rest| rest.strip_suffix(", scope ")).unwrap_or(text);
    let before_position = || without_digits(without_digits(text)?.strip_suffix(':')?)?.strip_suffix("\":");
    before_position().and_then(|rest| rest.rfind(", loc ")).map_or(text, |start| &text[..start])
}

/// The name after the last dot of `#Type.member!kind`.
fn last_name(reference: &str) -> &str {
    let reference = reference.trim_suffix("!enumelt");
    lex::unquoted(lex::split_at_last_byte(reference, b'.').map_or(reference, |(_, name)| name)).trim_matches('"')
}

impl<'a> Function<'a> {
    /// The text of `inst` from its opcode, without the debug location. Its operand names may be stale.
    pub fn body_text(&self, inst: Inst) -> &'a str {
        without_debug_suffix(self.storage.insts[inst].text)
    }

    /// The `, loc …, scope …` at the end of `inst`, or nothing.
    pub fn debug_suffix(&self, inst: Inst) -> &'a str {
        &self.storage.insts[inst].text[self.body_text(inst).len()..]
    }

    /// The opcode as written, which for an unknown instruction is the only name that it has.
    pub fn opcode_name(&self, inst: Inst) -> &'a str {
        lex::first_word(self.storage.insts[inst].text)
    }

    /// What follows the last operand and its type, up to the debug location: `, 0` for a
    /// `tuple_extract`, `, let, name "x"` for a `debug_value`, ` to $T` for a cast.
    pub fn text_after_operands(&self, inst: Inst) -> &'a str {
        let text = self.body_text(inst);
        let Some(last) = self.operand_uses(inst).next_back() else { return &text[lex::word_end(text, 0)..] };
        let end = (self.storage.uses[last].hole.end as usize).min(text.len());
        annotation(text, end).map_or(&text[end..], |ty| &ty[1 + lex::type_end(&ty[1..])..])
    }

    /// The name after the `@` of a `function_ref`, `global_addr` or the like.
    pub fn symbol(&self, inst: Inst) -> Option<&'a str> {
        let (_, rest) = lex::split_at_byte(self.storage.insts[inst].text, b'@')?;
        Some(&rest[..lex::find_any(rest, 0, *b" :").unwrap_or(rest.len())])
    }

    /// The name of a `builtin`, without quotes.
    pub fn builtin_name(&self, inst: Inst) -> &'a str {
        let quoted = lex::split_at_byte(self.storage.insts[inst].text, b'"');
        quoted.and_then(|(_, rest)| lex::split_at_byte(rest, b'"')).map_or("", |(name, _)| name)
    }

    /// Whether the `builtin` has this name.
    #[inline(always)]
    pub fn is_builtin(&self, inst: Inst, name: &str) -> bool {
        match self.storage.insts[inst].text.as_bytes().strip_prefix(b"builtin \"") {
            Some(rest) => rest.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(b"\"")),
            None => self.builtin_name(inst) == name,
        }
    }

    /// The field or case that `inst` names, without its `#`: `Foo.bar` or `Optional.some!enumelt`.
    pub fn member_reference(&self, inst: Inst) -> Option<&'a str> {
        let text = self.body_text(inst);
        let reference = &text[lex::find_any(text, 0, *b"#")? + 1..];
        let end = match self.opcode(inst) {
            Opcode::StructElementAddr | Opcode::RefElementAddr => None,
            Opcode::StructExtract => self.stated_forwarding(inst).and_then(|_| reference.find(", forwarding:")),
            _ => reference.find("!enumelt").map(|at| at + "!enumelt".len()).or_else(|| reference.find([',', ' '])),
        };
        Some(&reference[..end.unwrap_or(reference.len())])
    }

    /// The bare name of the field or case that `inst` names.
    pub fn member_name(&self, inst: Inst) -> Option<&'a str> {
        self.member_reference(inst).map(last_name)
    }

    /// The index of a `tuple_extract`, `tuple_element_addr` or `project_box`.
    pub fn element_index(&self, inst: Inst) -> Option<usize> {
        let (_, index) = lex::split_at_byte(self.text_after_operands(inst), b',')?;
        lex::first_word(index.trim_ascii_start()).parse().ok()
    }

    /// The case name and block of each edge of a `switch_enum` or `switch_enum_addr`. The
    /// default edge has no name.
    pub fn switch_cases(&self, switch: Inst) -> impl Iterator<Item = (Option<&'a str>, Block)> {
        let names = clauses(self.body_text(switch))
            .skip(1)
            .map(|clause| Some(last_name(lex::strip_keyword(clause, "case")?.rsplit_once(':')?.0.trim_ascii_end())));
        names.zip(self.successors(self.block_of(switch)).iter().copied())
    }

    /// The case name and result of each choice of a `select_enum`. The default has no name.
    pub fn select_cases(&self, select: Inst) -> impl Iterator<Item = (Option<&'a str>, Value)> {
        let name = |clause| Some(last_name(lex::strip_keyword(clause, "case")?.split_once(':')?.0.trim_ascii_end()));
        clauses(self.body_text(select)).skip(1).map(name).zip(self.operands(select).skip(1))
    }

    /// The name in the `) : $Builtin.NAME` that `inst` ends with, if it does.
    pub(super) fn final_builtin_type(&self, inst: Inst) -> Option<&'a str> {
        let text = self.body_text(inst);
        let (before, name) = text.split_at(text.bytes().rposition(|byte| !lex::is_word(byte))? + 1);
        before.ends_with(") : $Builtin.").then_some(name)
    }

    /// Each `$TYPE` that `inst` spells out, and whether it only annotates an operand.
    pub(crate) fn written_types(&self, inst: Inst) -> impl Iterator<Item = (&'a str, bool)> {
        let text = self.body_text(inst);
        let mut at = 0;
        std::iter::from_fn(move || {
            loop {
                at = lex::find_any(text, at, *b"$\"")?;
                let start = at;
                if byte_at(text, at) == b'"' {
                    at = lex::skip_quoted(text, at);
                } else if at > 0 && matches!(byte_at(text, at - 1), b' ' | b':' | b',' | b'(' | b']' | b'\t') {
                    at += 1 + lex::type_end(&text[at + 1..]);
                    let operand_end =
                        text[..start].trim_ascii_end().strip_suffix(':').map(|before| before.trim_ascii_end().len());
                    let annotates = self.operand_uses(inst).len() <= 8
                        && self
                            .operand_uses(inst)
                            .any(|operand| Some(self.storage.uses[operand].hole.end as usize) == operand_end);
                    return Some((&text[start..at], annotates));
                } else {
                    at += 1;
                }
            }
        })
    }

    /// Appends `text`, a prefix of the text of `inst`, having each hole filled by a callback.
    pub(crate) fn fill_holes(
        &self,
        inst: Inst,
        text: &str,
        out: &mut String,
        operand: impl Fn(&mut String, Use),
        successor: impl Fn(&mut String, Block),
    ) {
        let mut successors = self.storage.successors[self.storage.insts[inst].successors.range()].iter().peekable();
        let mut copied = 0;
        let mut copy_up_to = |out: &mut String, hole: Hole| {
            *out += &text[copied..hole.start as usize];
            copied = hole.end as usize;
        };
        for next_operand in self.operand_uses(inst).map(Some).chain([None]) {
            let end = Hole { start: text.len() as u32, end: 0 };
            let hole = next_operand.map_or(end, |next| self.storage.uses[next].hole);
            while let Some(target) = successors.next_if(|target| target.hole.start < hole.start) {
                copy_up_to(out, target.hole);
                successor(out, target.block);
            }
            copy_up_to(out, hole);
            next_operand.into_iter().for_each(|next| operand(out, next));
        }
    }

    /// The attributes of a block argument, such as `@_eagerMove @owned `.
    pub fn argument_attributes(&self, argument: Value) -> &'a str {
        let annotation = self.storage.values[argument].annotation;
        &annotation[..lex::find_any(annotation, 0, *b"$").unwrap_or(0)]
    }

    /// Whether a block argument has the attribute `@name`.
    pub fn has_argument_attribute(&self, argument: Value, name: &str) -> bool {
        self.argument_attributes(argument)
            .split_ascii_whitespace()
            .any(|attribute| attribute.strip_prefix('@') == Some(name))
    }
}
