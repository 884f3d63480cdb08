//! Builds a function's tables from its statements.

use rustc_hash::FxHashMap;

use super::ParseError;
use super::limits::exceeded_by_line;
use super::statements::Statement;
use crate::ir::scan::{Name, ScanError, annotation, scan};
use crate::ir::{Block, Def, Flags, Inst, Opcode, Padded, ResultCount, Storage, SuccessorData, Use, Value};
use crate::types::lex;

/// Enough for most functions.
const NUMBERS_AT_ONCE: usize = 32;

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
        self.numbered.resize(NUMBERS_AT_ONCE, None);
        // Clearing costs what the largest function so far needed.
        self.others.clear();
        self.others.shrink_to(256);
    }

    /// What `name`, which stands in `text`, refers to.
    #[inline(always)]
    fn get(&self, name: Name, text: &str) -> Option<K> {
        self.numbered(name).or_else(|| self.get_other(name, text))
    }

    #[inline(always)]
    fn numbered(&self, name: Name) -> Option<K> {
        *self.numbered.get(name.number as usize)?
    }

    #[cold]
    fn get_other(&self, name: Name, text: &str) -> Option<K> {
        self.others.get(&text[name.hole.range()]).copied()
    }

    /// Returns whether the name is new.
    #[inline(always)]
    fn define(&mut self, number: u32, spelling: &'a str, entity: K) -> bool {
        match self.numbered.get_mut(number as usize) {
            Some(known) if self.others.is_empty() => known.replace(entity).is_none(),
            _ => self.grow_and_define(number as usize, spelling, entity),
        }
    }

    #[inline(never)]
    fn grow_and_define(&mut self, number: usize, spelling: &'a str, entity: K) -> bool {
        if number >= self.numbered.len() + 1024 {
            return self.others.insert(spelling, entity).is_none();
        }
        self.numbered.resize(self.numbered.len().max(number + NUMBERS_AT_ONCE + number.min(256)), None);
        self.numbered[number].replace(entity).is_none() && !self.others.contains_key(spelling)
    }
}

/// Tables that one parse fills and the next reuses.
#[derive(Default)]
pub(super) struct Scratch<'a> {
    values: Names<'a, Value>,
    blocks: Names<'a, Block>,
    forward_references: Vec<(Use, Name)>,
    /// For each of [`Storage::successors`].
    targets: Vec<Name>,
}

pub(super) struct Parser<'p, 'a> {
    pub storage: &'p mut Storage<'a>,
    pub scratch: &'p mut Scratch<'a>,
    pub effects: &'p mut Vec<&'a str>,
    /// The offset of the function in its file, and of the body in the function.
    pub function_offset: usize,
    pub body_offset: usize,
}

impl<'a> Parser<'_, 'a> {
    #[inline(never)]
    pub fn parse(&mut self, statements: impl Iterator<Item = Statement<'a>>) -> Result<(), ParseError> {
        self.effects.clear();
        self.scratch.values.clear();
        self.scratch.blocks.clear();
        self.scratch.forward_references.clear();
        self.scratch.targets.clear();
        // The open block, and the number of its first instruction.
        let (mut current, mut end, mut is_terminated) = (None, 0, false);
        for statement in statements {
            let code = statement.code;
            if let Some(message) = exceeded_by_line(code.len(), || code.text()) {
                return Err(ParseError::over_limit(
                    self.function_offset + self.body_offset + statement.offset,
                    message,
                ));
            }
            let [first] = *code.chunk(0);
            if code.chunk(code.len() - 1) == b":" && lex::is_word(first) {
                let previous = current.map(|open| self.close(open, end)).transpose()?;
                (current, is_terminated) = (Some((self.label(statement, previous)?, self.storage.insts.len())), false);
            } else if current.is_none() && first == b'[' {
                self.effects.push(code.text());
            } else if is_terminated {
                return Err(self.error(statement.offset, "expected a block label after the terminator"));
            } else {
                // The entry block needs no label if it has no arguments.
                let (block, _) = *current.get_or_insert_with(|| (self.storage.add_block("", None), 0));
                is_terminated = self.instruction(statement, block)?.has(Flags::TERMINATOR);
            }
            end = statement.offset;
        }
        self.close(current.ok_or_else(|| self.error(0, "expected a block"))?, end)?;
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

    /// Ends `block`, whose instructions are those from number `start` on. Its last line is at `offset`.
    #[inline]
    fn close(&mut self, (block, start): (Block, usize), offset: usize) -> Result<Block, ParseError> {
        match self.storage.close_block(block, start).map(|last| self.storage.insts[last].opcode) {
            Some(last) if last.has(Flags::TERMINATOR) || last == Opcode::Unknown => Ok(block),
            _ => Err(self.error(offset, "the block does not end in a terminator")),
        }
    }

    #[inline(never)]
    fn label(
        &mut self,
        Statement { code, offset }: Statement<'a>,
        previous: Option<Block>,
    ) -> Result<Block, ParseError> {
        let (Name { hole, number }, text) = (Name::of_block(code, 0), code.text());
        let (name, list) = text[..text.len() - 1].split_at(hole.end as usize);
        let block = self.storage.add_block(name, previous);
        if !self.scratch.blocks.define(number, name, block) {
            return Err(self.error(offset, format!("the block `{name}` is defined twice")));
        }
        let list = list.trim_ascii();
        if list.is_empty() {
            return Ok(block);
        }
        let arguments = list.strip_circumfix('(', ')');
        for argument in lex::list(arguments.ok_or_else(|| self.error(offset, "expected a block label"))?) {
            let start = code.offset_of(argument);
            let declared = argument.starts_with('%').then(|| Name::of_value(code, start)).and_then(|name| {
                let stated = argument[name.hole.range().len()..].trim_ascii_start().strip_prefix(':')?;
                let has_type = code.find::<16, 1>(name.hole.end as usize, *b"$") < start + argument.len();
                has_type.then(|| (name, stated.trim_ascii_start()))
            });
            let (name, stated) =
                declared.ok_or_else(|| self.error(offset, "expected `%name : $Type` for each argument"))?;
            let spelling = &text[name.hole.range()];
            let value = self.storage.add_value(spelling, stated, Def::Argument(block));
            self.storage.blocks[block].arguments.push(value);
            self.define(name.number, spelling, value, offset)?;
        }
        Ok(block)
    }

    #[inline(always)]
    fn define(&mut self, number: u32, spelling: &'a str, value: Value, offset: usize) -> Result<(), ParseError> {
        if self.scratch.values.define(number, spelling, value) {
            Ok(())
        } else {
            Err(self.error(offset, format!("the value `{spelling}` is defined twice")))
        }
    }

    #[inline(always)]
    fn instruction(
        &mut self,
        Statement { code: line, offset }: Statement<'a>,
        block: Block,
    ) -> Result<Opcode, ParseError> {
        let (results, code) =
            Results::split(line).ok_or_else(|| self.error(offset, "expected `=` after the results"))?;
        let (draft, text) = (self.storage.draft(), code.text());
        let scanned = scan(
            code,
            #[inline(always)]
            |name| {
                let value = self.value_named(name, text);
                let operand = self.storage.add_operand(name.hole, value, false);
                if value.is_none() {
                    self.scratch.forward_references.push((operand, name));
                }
            },
        );
        let text_offset = offset + line.offset_of(text);
        let scanned = scanned.map_err(|error| self.scan_error(text_offset, error))?;
        let add_successor = |name: Name| {
            self.storage.successors.push(SuccessorData { block, hole: name.hole });
            self.scratch.targets.push(name);
        };
        scanned.successors(code, add_successor).map_err(|error| self.scan_error(text_offset, error))?;
        let inst = self.storage.add_inst(draft, text, scanned, (self.body_offset + offset) as u32, block);
        match (results, scanned.opcode.info().results) {
            (Results::Listed(""), ResultCount::Zero) => {}
            (Results::One(number, spelling), ResultCount::One | ResultCount::Many) => {
                let value = self.storage.add_result(inst, spelling);
                self.define(number, spelling, value, offset)?;
            }
            (Results::One(_, names) | Results::Listed(names), _) => self.results(inst, line, names, offset)?,
        }
        Ok(scanned.opcode)
    }

    #[cold]
    fn scan_error(&self, text_offset: usize, error: ScanError) -> ParseError {
        self.error(text_offset + error.at, error.message)
    }

    #[inline(never)]
    fn results(&mut self, inst: Inst, line: Padded<'a>, names: &'a str, offset: usize) -> Result<(), ParseError> {
        let info = self.storage.insts[inst].opcode.info();
        let mut add = |spelling: &'a str| {
            let name = spelling.starts_with('%').then(|| Name::of_value(line, line.offset_of(spelling)));
            let name = name.filter(|name| name.hole.range().len() == spelling.len());
            let name = name.ok_or_else(|| self.error(offset, "expected the names of the results"))?;
            let value = self.storage.add_result(inst, spelling);
            self.define(name.number, spelling, value, offset)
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

    /// The value of an operand of `text`, if it is defined by now. It learns any type that is stated there.
    #[inline(always)]
    fn value_named(&mut self, name: Name, text: &'a str) -> Option<Value> {
        let value = match self.scratch.values.get(name, text) {
            None if &text[name.hole.range()] == "undef" => self.storage.add_value("undef", "", Def::Undef),
            value => value?,
        };
        if let Some(stated) = annotation(text, name.hole.end as usize) {
            let known = &mut self.storage.values[value].annotation;
            *known = if known.is_empty() { stated } else { known };
        }
        Some(value)
    }

    fn resolve_values(&mut self) -> Result<(), ParseError> {
        let mut early_users = Vec::new();
        while let Some((operand, name)) = self.scratch.forward_references.pop() {
            let user = self.storage.uses[operand].user;
            let text = self.storage.insts[user].text;
            let Some(value) = self.value_named(name, text) else {
                return Err(self.error_in(user, format!("the value `{}` is not defined", &text[name.hole.range()])));
            };
            self.storage.bind(operand, value);
            early_users.extend(matches!(self.storage.values[value].def, Def::Result(_)).then_some(user));
        }
        if early_users.is_empty() { Ok(()) } else { self.refuse_cycles(early_users) }
    }

    /// A walk along operands or uses must end, also in a function that is not verified yet. Each cycle
    /// holds one of `early_users`, which stand above a result that they use.
    #[inline(never)]
    fn refuse_cycles(&self, early_users: Vec<Inst>) -> Result<(), ParseError> {
        let (tables, mut is_finished) = (self.storage.tables(), FxHashMap::default());
        let mut pending: Vec<_> = early_users.into_iter().map(|inst| (inst, false)).collect();
        while let Some((inst, is_leaving)) = pending.pop() {
            match is_finished.get(&inst) {
                _ if is_leaving => drop(is_finished.insert(inst, true)),
                Some(true) => {}
                Some(false) => return Err(self.error_in(inst, "the instruction depends on its own result".to_owned())),
                None => {
                    is_finished.insert(inst, false);
                    pending.push((inst, true));
                    for used in tables.operands(tables.inst(inst)) {
                        if let Def::Result(def) = tables.value(used.value).def {
                            pending.push((def, false));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Until now, each successor has stood for the block that it leaves.
    fn resolve_blocks(&mut self) -> Result<(), ParseError> {
        for (index, &name) in self.scratch.targets.iter().enumerate() {
            let from = self.storage.successors[index].block;
            let terminator = self.storage.blocks[from].last.expect("every block is terminated");
            let data = &self.storage.insts[terminator];
            // An unknown instruction inside a block may name blocks, and is no branch.
            if !data.successors.range().contains(&index) {
                self.storage.successors[index].block = self.scratch.blocks.numbered(name).unwrap_or(from);
                continue;
            }
            let Some(target) = self.scratch.blocks.get(name, data.text) else {
                let message = format!("the block `{}` is not defined", &data.text[name.hole.range()]);
                return Err(self.error_in(terminator, message));
            };
            self.storage.successors[index].block = target;
            self.storage.add_edge(from, target);
        }
        Ok(())
    }
}

/// What stands before the `=` of an instruction.
enum Results<'a> {
    /// One name and its number, as Swift prints it.
    One(u32, &'a str),
    Listed(&'a str),
}

impl<'a> Results<'a> {
    /// The results of `line`, and its text from the opcode on.
    #[inline(always)]
    fn split(line: Padded<'a>) -> Option<(Self, Padded<'a>)> {
        match line.chunk(0) {
            b"%" => {
                let name = Name::of_value(line, 0);
                let end = name.hole.end as usize;
                if let [b' ', b'=', b' ', b'a'..=b'z'] = line.chunk(end)
                    && end + 3 < line.len()
                {
                    return Some((Self::One(name.number, line.slice(0..end).text()), line.slice(end + 3..line.len())));
                }
            }
            b"(" => {}
            _ => return Some((Self::Listed(""), line)),
        }
        let (names, rest) = lex::split_at_byte(line.text(), b'=')?;
        Some((Self::Listed(names.trim_ascii_end()), line.slice(line.offset_of(rest.trim_ascii_start())..line.len())))
    }
}
