//! Builds a function's tables from its statements.

use rustc_hash::FxHashMap;

use super::ParseError;
use super::limits::exceeded_by_line;
use super::statements::Statement;
use crate::ir::scan::{Name, ScanError, annotation, scan};
use crate::ir::{Block, Def, Flags, Inst, Opcode, ResultCount, Storage, SuccessorData, Use, Value};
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
        self.numbered.resize(self.numbered.len().max(number + 32), None);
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
        self.scratch.targets.clear();
        let (mut current, mut end, mut is_terminated) = (None, 0, false);
        for statement in statements {
            if let Some(message) = exceeded_by_line(statement.text) {
                return Err(ParseError::over_limit(
                    self.function_offset + self.body_offset + statement.offset,
                    message,
                ));
            }
            if statement.text.as_bytes().last() == Some(&b':') && lex::is_word(byte_at(statement.text, 0)) {
                self.check_terminated(current, end)?;
                (current, is_terminated) = (Some(self.label(statement, current)?), false);
            } else if current.is_none() && statement.text.starts_with('[') {
                self.effects.push(statement.text);
            } else if is_terminated {
                return Err(self.error(statement.offset, "expected a block label after the terminator"));
            } else {
                // The entry block needs no label if it has no arguments.
                let block = *current.get_or_insert_with(|| self.storage.add_block("", None));
                is_terminated = self.instruction(statement, block)?.has(Flags::TERMINATOR);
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

    #[inline(never)]
    fn label(
        &mut self,
        Statement { text, offset }: Statement<'a>,
        previous: Option<Block>,
    ) -> Result<Block, ParseError> {
        let Name { hole, number } = Name::of_block(text, 0);
        let (name, list) = text[..text.len() - 1].split_at(hole.end as usize);
        let block = self.storage.add_block(name, previous);
        if !self.scratch.blocks.define(number, name, block) {
            return Err(self.error(offset, format!("the block `{name}` is defined twice")));
        }
        let list = list.trim_ascii();
        if list.is_empty() {
            return Ok(block);
        }
        let arguments = list.strip_prefix('(').and_then(|list| list.strip_suffix(')'));
        for argument in lex::list(arguments.ok_or_else(|| self.error(offset, "expected a block label"))?) {
            let declared = argument.starts_with('%').then(|| Name::of_value(argument, 0)).and_then(|name| {
                let stated = argument[name.hole.end as usize..].trim_ascii_start().strip_prefix(':')?;
                lex::find_any(stated, 0, [b'$']).map(|_| (name, stated.trim_ascii_start()))
            });
            let (name, stated) =
                declared.ok_or_else(|| self.error(offset, "expected `%name : $Type` for each argument"))?;
            let spelling = &argument[name.hole.range()];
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
        Statement { text: line, offset }: Statement<'a>,
        block: Block,
    ) -> Result<Opcode, ParseError> {
        let (results, text) =
            Results::split(line).ok_or_else(|| self.error(offset, "expected `=` after the results"))?;
        let draft = self.storage.draft();
        let scanned = scan(
            text,
            self.is_plain,
            #[inline(always)]
            |name| {
                let value = self.value_named(name, text);
                let operand = self.storage.add_operand(name.hole, value, false);
                if value.is_none() {
                    self.scratch.forward_references.push((operand, name));
                }
            },
        );
        let text_offset = offset + line.len() - text.len();
        let scanned = scanned.map_err(|error| self.scan_error(text_offset, error))?;
        let add_successor = |name: Name| {
            self.storage.successors.push(SuccessorData { block, hole: name.hole });
            self.scratch.targets.push(name);
        };
        scanned.successors(text, add_successor).map_err(|error| self.scan_error(text_offset, error))?;
        let inst = self.storage.add_inst(draft, text, scanned, (self.body_offset + offset) as u32, Some(block));
        match (results, scanned.opcode.info().results) {
            (Results::Listed(""), ResultCount::Zero) => {}
            (Results::One(number, spelling), ResultCount::One | ResultCount::Many) => {
                let value = self.storage.add_result(inst, spelling);
                self.define(number, spelling, value, offset)?;
            }
            (Results::One(_, names) | Results::Listed(names), _) => self.results(inst, names, offset)?,
        }
        Ok(scanned.opcode)
    }

    #[cold]
    fn scan_error(&self, text_offset: usize, error: ScanError) -> ParseError {
        self.error(text_offset + error.at, error.message)
    }

    #[inline(never)]
    fn results(&mut self, inst: Inst, names: &'a str, offset: usize) -> Result<(), ParseError> {
        let info = self.storage.insts[inst].opcode.info();
        let mut add = |spelling: &'a str| {
            let name = spelling.starts_with('%').then(|| Name::of_value(spelling, 0));
            let name = name.filter(|name| name.hole.end as usize == spelling.len());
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
        while let Some((operand, name)) = self.scratch.forward_references.pop() {
            let user = self.storage.uses[operand].user;
            let text = self.storage.insts[user].text;
            let Some(value) = self.value_named(name, text) else {
                return Err(self.error_in(user, format!("the value `{}` is not defined", &text[name.hole.range()])));
            };
            self.storage.bind(operand, value);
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
    fn split(line: &'a str) -> Option<(Self, &'a str)> {
        match byte_at(line, 0) {
            b'%' => {
                let name = Name::of_value(line, 0);
                let end = name.hole.end as usize;
                if let [b' ', b'=', b' ', b'a'..=b'z', ..] = line.as_bytes()[end..] {
                    return Some((Self::One(name.number, &line[..end]), &line[end + 3..]));
                }
            }
            b'(' => {}
            _ => return Some((Self::Listed(""), line)),
        }
        let (names, text) = lex::split_at_byte(line, b'=')?;
        Some((Self::Listed(names.trim_ascii_end()), text.trim_ascii_start()))
    }
}
