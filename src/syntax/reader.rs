//! Parses the functions of one module, for one worker.

use std::cell::RefCell;

use super::limits::{MAX_FUNCTION_BYTES, exceeded_by_line};
use super::parse::{Parser, Scratch};
use super::{FunctionId, FunctionItem, Module, ParseError, items, statements};
use crate::ir::{Function, Header, Padded, Stage, Storage};
use crate::types::{Types, is_well_formed};

/// Swift's lines are seldom shorter, on average.
const BYTES_PER_INSTRUCTION: usize = 64;
const SIZE_CLASSES: usize = 5;

/// Each class is for bodies four times as long as the one before.
fn size_class(body_bytes: usize) -> usize {
    (body_bytes / 512).checked_ilog(4).map_or(0, |class| class as usize).min(SIZE_CLASSES - 1)
}

/// A worker's view of a module: its own types and scratch. Get one from [`Module::read`].
pub struct Reader<'a> {
    module: &'a Module<'a>,
    types: &'a Types<'a>,
    scratch: RefCell<Scratch<'a>>,
    /// Kept by [`size_class`], so that the tables of many small functions do not each grow large.
    spare_storage: RefCell<[Vec<Storage<'a>>; SIZE_CLASSES]>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(module: &'a Module<'a>, types: &'a Types<'a>) -> Self {
        Self { module, types, scratch: RefCell::default(), spare_storage: RefCell::default() }
    }

    pub fn module(&self) -> &'a Module<'a> {
        self.module
    }

    pub fn types(&self) -> &'a Types<'a> {
        self.types
    }

    /// Parses a definition of the module, as the file has it.
    pub fn parse(&self, id: FunctionId) -> Result<Function<'a>, ParseError> {
        self.parse_item(self.module.text(), self.module.function(id))
    }

    /// Parses the first function in `text` as if it stood in the module.
    pub fn parse_text(&self, text: &str) -> Result<Function<'a>, ParseError> {
        let text = self.types.arena().alloc_str(text);
        let item = items::split_part(text, 0)
            .functions
            .into_iter()
            .next()
            .ok_or_else(|| ParseError::new(0, "expected a function"))?;
        self.parse_item(text, &item)
    }

    /// The header of a function, with its type on one line, as an instruction needs it.
    pub fn header(&self, id: FunctionId) -> Header<'a> {
        self.on_one_line(self.module.function(id).header)
    }

    /// Takes back a function's tables, so that the next parse need not allocate.
    #[inline]
    pub fn recycle(&self, mut function: Function<'a>) {
        self.take_tables(&mut function);
    }

    /// Like [`Self::recycle`], for a function that is too large to move about. It is left empty.
    #[inline]
    pub(crate) fn take_tables(&self, function: &mut Function<'a>) {
        self.spare_storage.borrow_mut()[size_class(function.body.len())].push(std::mem::take(&mut function.storage));
    }

    fn parse_item(&self, text: &'a str, item: &FunctionItem<'a>) -> Result<Function<'a>, ParseError> {
        let start = item.range.start;
        if item.header.name.is_empty() {
            return Err(ParseError::new(start, "expected `sil @name : $Type`"));
        }
        if !item.is_closed {
            return Err(ParseError::new(start, "the function has no closing brace: is the file cut short?"));
        }
        if item.range.len() > MAX_FUNCTION_BYTES {
            return Err(ParseError::over_limit(
                start,
                format!("the function is larger than the limit of {} MiB", MAX_FUNCTION_BYTES >> 20),
            ));
        }
        if let Some(message) = exceeded_by_line(item.header.ty.len(), || item.header.ty) {
            return Err(ParseError::over_limit(start, message));
        }
        let header = self.on_one_line(item.header);
        // A bracket in a comment, or a quote that a line leaves open, may have misplaced the end of a joined type.
        let is_whole = std::ptr::eq(header.ty, item.header.ty) || is_well_formed(header.ty);
        if !is_whole || !self.types.is_function_type(header.ty) {
            return Err(ParseError::new(start, "expected a function type"));
        }

        let body = Padded::prefix_of(&text[item.body.start..], item.body.len())
            .unwrap_or_else(|| Padded::copy_of(&text[item.body.clone()], self.types.arena()));
        let spare = self.spare_storage.borrow_mut()[size_class(body.len())].pop();
        let (mut storage, mut effects) = (spare.unwrap_or_default(), Vec::new());
        storage.clear_for(body.len() / BYTES_PER_INSTRUCTION);
        let mut parser = Parser {
            storage: &mut storage,
            scratch: &mut self.scratch.borrow_mut(),
            effects: &mut effects,
            function_offset: start,
            body_offset: item.body.start - start,
        };
        if let Err(by_line) = parser.parse(statements::by_line(body)) {
            if by_line.is_over_limit {
                return Err(by_line);
            }
            parser.storage.clear_for(0);
            // The error that got further is in the layout that was meant.
            let in_free_layout = parser.parse(statements::in_free_layout(body.text(), self.types.arena()).into_iter());
            in_free_layout.map_err(|error| if error.offset > by_line.offset { error } else { by_line })?;
        }
        let mut function = Function::new(storage, self.types, header, self.module.form());
        (function.effects, function.body, function.body_offset) = (effects, body.text(), item.body.start - start);
        if self.module.form().stage == Stage::Opaque && super::detect::is_lowered(&function) {
            function.assume_addresses_lowered();
        }
        Ok(function)
    }

    fn on_one_line(&self, header: Header<'a>) -> Header<'a> {
        if memchr::memchr(b'\n', header.ty.as_bytes()).is_none() {
            return header;
        }
        let lines = statements::by_line(Padded::copy_of(header.ty, self.types.arena()));
        let ty = lines.map(|line| line.code.text()).collect::<Vec<_>>().join(" ");
        Header { ty: self.types.arena().alloc_str(&ty), ..header }
    }
}
