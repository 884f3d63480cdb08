//! Makes instructions, in the dialect of the function's file.

use std::fmt::{self, Display, Write};

use super::padded::{PADDING, Padded};
use super::scan::{Name, scan};
use super::{Attrs, Block, Editor, Function, Inst, Opcode, ResultCount, SuccessorData, Value};
use crate::types::Ty;

/// Room for most new instructions and their padding.
const TYPICAL_BYTES: usize = 256;

/// A place between instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    Before(Inst),
    /// After an instruction that is not a terminator.
    After(Inst),
    Start(Block),
    /// The end of a block that has no terminator yet.
    End(Block),
}

impl Point {
    /// The block, and the instruction that would follow one inserted here.
    pub fn resolve(self, f: &Function<'_>) -> (Block, Option<Inst>) {
        // Nothing may come between a block's phis and their `borrowed … from`.
        let is_ordinary = |&inst: &Inst| f.opcode(inst) != Opcode::Borrowed;
        match self {
            Self::Before(inst) => (f.block_of(inst), Some(inst)),
            Self::After(inst) => (f.block_of(inst), f.insts_after(inst).find(is_ordinary)),
            Self::Start(block) => (block, f.insts(block).find(is_ordinary)),
            Self::End(block) => (block, None),
        }
    }
}

impl<'a> Function<'a> {
    /// The type of `value` as an instruction spells it. If that is not known, the function is
    /// marked so that it is never printed.
    pub fn spelled_type(&self, value: Value) -> impl Display + use<'a> {
        self.spelled(self.value_type(value).unwrap_or_else(|| self.types.unknown()))
    }

    /// `ty` as an instruction spells it. If it cannot be spelled, the function is marked so that
    /// it is never printed.
    pub fn spelled(&self, ty: Ty) -> impl Display + use<'a> {
        self.has_unspelled_type.set(self.has_unspelled_type.get() || !self.types.is_spellable(ty));
        self.types.display(ty)
    }

    /// `value` as an operand for [`Builder::emit`], with its type if the dialect wants one.
    pub fn typed(&self, value: Value) -> impl Display + use<'a> {
        let ty = self.needs_annotation(value).then(|| self.spelled_type(value));
        fmt::from_fn(move |out| match &ty {
            Some(ty) => write!(out, "{value} : {ty}"),
            None => write!(out, "{value}"),
        })
    }

    /// [`Self::typed`] for each of `values`, with commas.
    pub fn typed_list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.typed(value).to_string()).collect::<Vec<_>>().join(", ")
    }
}

/// Adds instructions at one point, each after the one before. It also reads, as a [`Function`].
pub struct Builder<'f, 'a> {
    editor: Editor<'f, 'a>,
    block: Block,
    next: Option<Inst>,
    /// The instruction whose debug location and source position the new ones take.
    origin: Option<Inst>,
}

impl<'a> std::ops::Deref for Builder<'_, 'a> {
    type Target = Function<'a>;

    fn deref(&self) -> &Function<'a> {
        &self.editor
    }
}

impl<'f, 'a> Builder<'f, 'a> {
    pub(super) fn new(editor: Editor<'f, 'a>, point: Point) -> Self {
        let (block, next) = point.resolve(&editor);
        let origin = match point {
            Point::Before(inst) | Point::After(inst) => Some(inst),
            Point::Start(_) | Point::End(_) => next.or(editor.insts_reversed(block).next()),
        };
        Self { editor, block, next, origin }
    }

    /// Gives new instructions the debug location of `inst`, which may be erased.
    pub fn located_like(self, inst: Inst) -> Self {
        Self { origin: Some(inst), ..self }
    }

    /// Adds an instruction with no result or one. `text` starts at the opcode, and names values
    /// and blocks as they display, with [`Function::typed`] where SIL states an operand's type.
    pub fn emit(&mut self, text: fmt::Arguments<'_>) -> Inst {
        self.emit_with_results(None, text)
    }

    /// Like [`Self::emit`], returning the result.
    pub fn emit_value(&mut self, text: fmt::Arguments<'_>) -> Value {
        let inst = self.emit(text);
        self.result(inst)
    }

    /// Like [`Self::emit`], for an instruction with `count` results.
    pub fn emit_many(&mut self, count: usize, text: fmt::Arguments<'_>) -> Inst {
        self.emit_with_results(Some(count), text)
    }

    fn emit_with_results(&mut self, count: Option<usize>, text: fmt::Arguments<'_>) -> Inst {
        let (suffix, source_offset) =
            self.origin.map_or(("", 0), |origin| (self.debug_suffix(origin), self.source_offset(origin)));
        let mut padded = String::with_capacity(TYPICAL_BYTES);
        write!(padded, "{text}").expect("a string takes any text");
        padded.extend([suffix, PADDING]);
        let code = Padded::strip(&padded);
        let text: &'a str = self.types.arena().alloc_str(code.text());
        let storage = &mut self.editor.f.storage;
        let draft = storage.draft();
        let read = scan(code, |name| {
            storage.add_operand(name.hole, Some(Value::from_u32(name.number)), true);
        })
        .and_then(|scanned| {
            let add =
                |Name { hole, number }| storage.successors.push(SuccessorData { block: Block::from_u32(number), hole });
            scanned.successors(code, add).map(|()| scanned)
        });
        let scanned = read.unwrap_or_else(|error| panic!("{} in the new instruction `{text}`", error.message));
        let inst = storage.add_inst(draft, text, scanned, source_offset as u32, self.block);
        for _ in 0..count.unwrap_or(usize::from(scanned.opcode.info().results == ResultCount::One)) {
            storage.add_result(inst, "");
        }
        storage.insts[inst].is_edited = true;
        storage.link(inst, self.block, self.next);
        self.editor.changed(inst, self.block);
        inst
    }

    /// Adds a copy of `inst` with the same successors, and `operands` of the same types as its own.
    pub fn duplicate(&mut self, inst: Inst, operands: &[Value]) -> Inst {
        let mut text = String::new();
        let name_of = |operand| operands[self.operand_index(operand)];
        self.fill_holes(
            inst,
            self.body_text(inst),
            &mut text,
            |out, operand| *out += &name_of(operand).to_string(),
            |out, block| *out += &block.to_string(),
        );
        let copy = self.emit_many(self.results(inst).len(), format_args!("{text}"));
        for (old, new) in self.results(inst).zip(self.results(copy)) {
            self.editor.f.storage.values[new].annotation = self.storage.values[old].annotation;
        }
        copy
    }

    /// Adds `OPCODE [ATTRS] VALUE`, such as `destroy_value` or `load [copy]`.
    pub fn unary(&mut self, opcode: Opcode, attrs: Attrs, value: Value) -> Inst {
        self.emit(format_args!("{} {}{}", opcode.name(), attrs.spelled(), self.typed(value)))
    }

    fn unary_value(&mut self, opcode: Opcode, attrs: Attrs, value: Value) -> Value {
        let inst = self.unary(opcode, attrs, value);
        self.result(inst)
    }

    pub fn copy_value(&mut self, value: Value) -> Value {
        self.unary_value(Opcode::CopyValue, Attrs::empty(), value)
    }

    pub fn destroy_value(&mut self, value: Value) -> Inst {
        self.unary(Opcode::DestroyValue, Attrs::empty(), value)
    }

    pub fn move_value(&mut self, attrs: Attrs, value: Value) -> Value {
        self.unary_value(Opcode::MoveValue, attrs, value)
    }

    pub fn begin_borrow(&mut self, attrs: Attrs, value: Value) -> Value {
        self.unary_value(Opcode::BeginBorrow, attrs, value)
    }

    pub fn end_borrow(&mut self, value: Value) -> Inst {
        self.unary(Opcode::EndBorrow, Attrs::empty(), value)
    }

    pub fn alloc_stack(&mut self, attrs: Attrs, ty: Ty) -> Value {
        self.emit_value(format_args!("alloc_stack {}{}", attrs.spelled(), self.spelled(ty.object())))
    }

    pub fn dealloc_stack(&mut self, slot: Value) -> Inst {
        self.unary(Opcode::DeallocStack, Attrs::empty(), slot)
    }

    pub fn destroy_addr(&mut self, address: Value) -> Inst {
        self.unary(Opcode::DestroyAddr, Attrs::empty(), address)
    }

    /// `qualifier` is `TAKE`, `COPY`, `TRIVIAL` or nothing.
    pub fn load(&mut self, qualifier: Attrs, address: Value) -> Value {
        self.unary_value(Opcode::Load, qualifier, address)
    }

    pub fn load_borrow(&mut self, address: Value) -> Value {
        self.unary_value(Opcode::LoadBorrow, Attrs::empty(), address)
    }

    /// `qualifier` is `INIT`, `ASSIGN`, `TRIVIAL` or nothing.
    pub fn store(&mut self, value: Value, qualifier: Attrs, address: Value) -> Inst {
        self.emit(format_args!("store {value} to {}{}", qualifier.spelled(), self.typed(address)))
    }

    /// `attrs` may hold `TAKE` and `INIT`.
    pub fn copy_addr(&mut self, attrs: Attrs, source: Value, target: Value) -> Inst {
        let (take, init) = ((attrs & Attrs::TAKE).spelled(), (attrs & Attrs::INIT).spelled());
        self.emit(format_args!("copy_addr {take}{source} to {init}{}", self.typed(target)))
    }

    pub fn br(&mut self, target: Block, arguments: &[Value]) -> Inst {
        match arguments {
            [] => self.emit(format_args!("br {target}")),
            _ => self.emit(format_args!("br {target}({})", self.typed_list(arguments))),
        }
    }
}
