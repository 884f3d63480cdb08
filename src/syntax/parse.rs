//! Builds a function's tables from its statements.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::ParseError;
use super::limits::exceeded_by_line;
use super::statements::Statement;
use crate::ir::scan::annotation;
use crate::ir::{Block, Def, Flags, Inst, Opcode, ResultCount, Storage, Use, Value};
use crate::types::lex::{self, byte_at};

/// Names of values or blocks. Numbered ones, which is nearly all, skip hashing.
pub(super) struct Names<'a, K> {
    numbered: Vec<Option<K>>,
    others: FxHashMap<&'a str, K>,
}

impl<K> Default for Names<'_, K> {
    fn default() -> Self {
        Self { numbered: Vec::new(), others: FxHashMap::default() }
    }
}

impl<'a, K: Copy> Names<'a, K> {
    fn clear(&mut self) {
        self.numbered.clear();
        self.others.clear();
    }

    #[inline]
    fn number(name: &str) -> Option<usize> {
        let digits = match name.as_bytes() {
            [b'%', digits @ ..] | [b'b', b'b', digits @ ..]
                if matches!(digits, [_] | [b'1'..=b'9', ..]) && digits.len() <= 6 =>
            {
                digits
            }
            _ => return None,
        };
        digits
            .iter()
            .try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + usize::from(digit - b'0')))
    }

    #[inline]
    fn get(&self, name: &str) -> Option<K> {
        Self::number(name).and_then(|number| *self.numbered.get(number)?).or_else(|| self.others.get(name).copied())
    }

    /// Returns whether the name is new.
    #[inline]
    fn define(&mut self, name: &'a str, entity: K) -> bool {
        match Self::number(name) {
            Some(number) if number < self.numbered.len() + 1024 => {
                if number >= self.numbered.len() {
                    self.numbered.resize(number + 64, None);
                }
                self.numbered[number].replace(entity).is_none()
                    && (self.others.is_empty() || !self.others.contains_key(name))
            }
            _ => self.others.insert(name, entity).is_none(),
        }
    }
}

/// Tables that one parse fills and the next reuses.
#[derive(Default)]
pub(super) struct Scratch<'a> {
    values: Names<'a, Value>,
    blocks: Names<'a, Block>,
    forward_references: Vec<Use>,
}

pub(super) struct Parser<'p, 'a> {
    pub storage: &'p mut Storage<'a>,
    pub scratch: &'p mut Scratch<'a>,
    pub effects: &'p mut Vec<&'a str>,
    /// The offset of the function in its file, and of the body in the function.
    pub function_offset: usize,
    pub body_offset: usize,
    /// The body has no `undef` and no backquote.
    pub is_plain: bool,
}

impl<'a> Parser<'_, 'a> {
    pub fn parse(&mut self, statements: impl Iterator<Item = Statement<'a>>) -> Result<(), ParseError> {
        self.storage.clear();
        self.effects.clear();
        self.scratch.values.clear();
        self.scratch.blocks.clear();
        self.scratch.forward_references.clear();
        let (mut current, mut end) = (None, 0);
        for statement in statements {
            if let Some(message) = exceeded_by_line(statement.text) {
                return Err(ParseError::over_limit(
                    self.function_offset + self.body_offset + statement.offset,
                    message,
                ));
            }
            if statement.text.as_bytes().last() == Some(&b':') && lex::is_word(byte_at(statement.text, 0)) {
                self.check_terminated(current, end)?;
                current = Some(self.label(statement, current)?);
            } else if current.is_none() && statement.text.starts_with('[') {
                self.effects.push(statement.text);
            } else {
                // The entry block needs no label if it has no arguments.
                let block = *current.get_or_insert_with(|| self.storage.add_block("", None));
                self.instruction(statement, block)?;
            }
            end = statement.offset;
        }
        self.check_terminated(Some(current.ok_or_else(|| self.error(0, "expected a block"))?), end)?;
        self.resolve_values()?;
        self.resolve_blocks()
    }

    #[cold]
    fn error(&self, offset_in_body: usize, message: impl Into<String>) -> ParseError {
        ParseError::new(self.function_offset + self.body_offset + offset_in_body, message)
    }

    fn error_in(&self, inst: Inst, message: String) -> ParseError {
        ParseError::new(self.function_offset + self.storage.insts[inst].source_offset as usize, message)
    }

    fn last_opcode(&self, block: Block) -> Option<Opcode> {
        self.storage.blocks[block].last.map(|last| self.storage.insts[last].opcode)
    }

    fn check_terminated(&self, block: Option<Block>, offset: usize) -> Result<(), ParseError> {
        let is_terminated =
            |block| self.last_opcode(block).is_some_and(|last| last.has(Flags::TERMINATOR) || last == Opcode::Unknown);
        if block.is_none_or(is_terminated) {
            Ok(())
        } else {
            Err(self.error(offset, "the block does not end in a terminator"))
        }
    }

    fn label(
        &mut self,
        Statement { text, offset }: Statement<'a>,
        previous: Option<Block>,
    ) -> Result<Block, ParseError> {
        let name = lex::first_word(text);
        let block = self.storage.add_block(name, previous);
        if !self.scratch.blocks.define(name, block) {
            return Err(self.error(offset, format!("the block `{name}` is defined twice")));
        }
        let list = text[name.len()..text.len() - 1].trim_ascii();
        let arguments =
            if list.is_empty() { Some("") } else { list.strip_prefix('(').and_then(|list| list.strip_suffix(')')) };
        for argument in lex::list(arguments.ok_or_else(|| self.error(offset, "expected a block label"))?) {
            let (name, rest) = argument.split_at(lex::word_end(argument, usize::from(argument.starts_with('%'))));
            let stated = rest
                .trim_ascii_start()
                .strip_prefix(':')
                .filter(|stated| name.starts_with('%') && lex::find_any(stated, 0, [b'$']).is_some());
            let stated = stated.ok_or_else(|| self.error(offset, "expected `%name : $Type` for each argument"))?;
            let value = self.storage.add_value(name, stated.trim_ascii_start(), Def::Argument(block));
            self.storage.blocks[block].arguments.push(value);
            self.define(name, value, offset)?;
        }
        Ok(block)
    }

    #[inline]
    fn define(&mut self, name: &'a str, value: Value, offset: usize) -> Result<(), ParseError> {
        if self.scratch.values.define(name, value) {
            Ok(())
        } else {
            Err(self.error(offset, format!("the value `{name}` is defined twice")))
        }
    }

    #[inline]
    fn instruction(&mut self, Statement { text: line, offset }: Statement<'a>, block: Block) -> Result<(), ParseError> {
        if self.last_opcode(block).is_some_and(|last| last.has(Flags::TERMINATOR)) {
            return Err(self.error(offset, "expected a block label after the terminator"));
        }
        let (names, text) = match byte_at(line, 0) {
            b'%' | b'(' => {
                let equals = lex::find_any(line, 0, [b'='])
                    .ok_or_else(|| self.error(offset, "expected `=` after the results"))?;
                (line[..equals].trim_ascii_end(), line[equals + 1..].trim_ascii_start())
            }
            _ => ("", line),
        };
        if let Err(error) = self.storage.scanned.scan(text, self.is_plain) {
            return Err(self.error(offset + line.len() - text.len() + error.at, error.message));
        }
        let inst = self.storage.add_scanned(text, (self.body_offset + offset) as u32);
        for operand in self.storage.insts[inst].operands.range().map(Use::new) {
            if !self.bind(operand, text) {
                self.scratch.forward_references.push(operand);
            }
        }
        self.results(inst, names, offset)?;
        self.storage.link(inst, block, None);
        Ok(())
    }

    #[inline]
    fn results(&mut self, inst: Inst, names: &'a str, offset: usize) -> Result<(), ParseError> {
        let info = self.storage.insts[inst].opcode.info();
        let mut add = |name: &'a str| {
            if !name.starts_with('%') || lex::word_end(name, 1) != name.len() {
                return Err(self.error(offset, "expected the names of the results"));
            }
            let value = self.storage.add_result(inst, name);
            self.define(name, value, offset)
        };
        match names.strip_prefix('(') {
            Some(list) => list
                .trim_end_matches(')')
                .split(',')
                .map(str::trim_ascii)
                .filter(|name| !name.is_empty())
                .try_for_each(add)?,
            None if !names.is_empty() => add(names)?,
            None => {}
        }
        match (info.results, self.storage.insts[inst].results.len) {
            // An unused result need not be named.
            (ResultCount::One, 0) => drop(self.storage.add_result(inst, "")),
            (ResultCount::Zero, 0) | (ResultCount::One, 1) | (ResultCount::Many, _) => {}
            _ => return Err(self.error(offset, format!("wrong number of results for `{}`", info.name))),
        }
        Ok(())
    }

    /// Binds `operand` if its value is defined by now.
    #[inline]
    fn bind(&mut self, operand: Use, text: &'a str) -> bool {
        let hole = self.storage.uses[operand].hole.range();
        let value = match &text[hole.clone()] {
            "undef" => self.storage.add_value("undef", "", Def::Undef),
            name => match self.scratch.values.get(name) {
                Some(value) => value,
                None => return false,
            },
        };
        self.storage.bind(operand, value);
        let known = &mut self.storage.values[value].annotation;
        if known.is_empty() {
            *known = annotation(text, hole.end).unwrap_or("");
        }
        true
    }

    fn resolve_values(&mut self) -> Result<(), ParseError> {
        while let Some(operand) = self.scratch.forward_references.pop() {
            let user = self.storage.uses[operand].user;
            let text = self.storage.insts[user].text;
            if !self.bind(operand, text) {
                return Err(self.error_in(
                    user,
                    format!("the value `{}` is not defined", &text[self.storage.uses[operand].hole.range()]),
                ));
            }
        }
        Ok(())
    }

    fn resolve_blocks(&mut self) -> Result<(), ParseError> {
        for block in self.storage.blocks.keys() {
            let terminator = self.storage.blocks[block].last.expect("every block is terminated");
            let data = &self.storage.insts[terminator];
            for index in data.successors.range() {
                let name = &data.text[self.storage.successors[index].hole.range()];
                let target = self
                    .scratch
                    .blocks
                    .get(name)
                    .ok_or_else(|| self.error_in(terminator, format!("the block `{name}` is not defined")))?;
                self.storage.successors[index].block = target;
            }
            self.storage.sync_edges(block);
        }
        Ok(())
    }
}
