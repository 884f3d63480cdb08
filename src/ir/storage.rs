//! The tables behind a function, and the primitive changes that keep their links consistent.

use std::cell::Cell;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;

use super::ownership::Kind;
use super::scan::{Hole, Scanned};
use super::{Attrs, Block, Def, Inst, MemoryUse, Opcode, Use, Value};
use crate::types::{Signature, Ty};

/// The gap between the order numbers of neighbours, after numbering a block afresh.
const ORDER_STRIDE: u64 = 1 << 32;
/// How much of a gap one of a run of insertions takes.
const ORDER_STEP: u64 = 1 << 10;

/// Stands for an erased instruction in [`Storage::live_opcodes`].
const ERASED: u8 = u8::MAX;
const _: () = assert!(Opcode::ALL.len() <= ERASED as usize);

/// A run of consecutive entries in one table.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Run {
    pub start: u32,
    pub len: u32,
}

impl Run {
    fn between(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

#[derive(Debug)]
pub(crate) struct InstData<'a> {
    /// From the opcode to the end of the debug location. Its holes may show stale names.
    pub text: &'a str,
    pub attrs: Attrs,
    /// Increases through a block.
    pub order: u64,
    /// `None` once erased.
    pub block: PackedOption<Block>,
    pub prev: PackedOption<Inst>,
    pub next: PackedOption<Inst>,
    pub operands: Run,
    pub results: Run,
    pub successors: Run,
    pub callee_type_at: u32,
    pub callee_signature: Cell<Option<&'a Signature<'a>>>,
    /// Where it, or the instruction that it was made beside, stands in the function's source.
    pub source_offset: u32,
    pub opcode: Opcode,
    /// See [`Scanned::may_nest`].
    pub may_nest: bool,
    pub has_moved: Cell<bool>,
    /// Made, moved or changed since parsing, so its holes must be filled when it is printed.
    pub is_edited: bool,
}

impl InstData<'_> {
    #[inline(always)]
    pub fn operand_uses(&self) -> impl DoubleEndedIterator<Item = Use> + ExactSizeIterator + Clone + use<> {
        self.operands.range().map(Use::new)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Inferred {
    NotYet,
    Unknown,
    Known(Ty),
}

#[derive(Debug)]
pub(crate) struct ValueData<'a> {
    /// With its `%`. Empty for a value that the source does not name.
    pub name: &'a str,
    /// Text that starts with the value's type, if an operand or argument states it. For an
    /// argument it starts at the attributes, and ends with the type.
    pub annotation: &'a str,
    pub def: Def,
    pub first_use: PackedOption<Use>,
    pub ty: Cell<Inferred>,
    pub kind: Cell<Option<Kind>>,
    /// It was an argument, and its block no longer has it.
    pub is_removed: bool,
}

#[derive(Debug)]
pub(crate) struct UseData {
    pub value: Value,
    pub user: Inst,
    pub prev: PackedOption<Use>,
    pub next: PackedOption<Use>,
    pub hole: Hole,
    pub memory_use: Cell<Option<MemoryUse>>,
    /// An edit made it, moved it or gave it another value.
    pub is_edited: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SuccessorData {
    pub block: Block,
    pub hole: Hole,
}

#[derive(Debug, Default)]
pub(crate) struct BlockData<'a> {
    /// Empty for a new block.
    pub name: &'a str,
    pub arguments: SmallVec<Value, 4>,
    pub first: PackedOption<Inst>,
    pub last: PackedOption<Inst>,
    pub prev: PackedOption<Block>,
    pub next: PackedOption<Block>,
    /// One entry for each edge.
    pub predecessors: SmallVec<Block, 4>,
    pub successors: SmallVec<Block, 4>,
}

/// A bit for each opcode that the function has or once had.
#[derive(Debug, Default)]
pub(crate) struct OpcodesSeen([u64; Opcode::ALL.len().div_ceil(64)]);

impl OpcodesSeen {
    #[inline(always)]
    pub fn contains(&self, opcode: Opcode) -> bool {
        self.0[opcode as usize / 64] & 1 << (opcode as usize % 64) != 0
    }

    #[inline(always)]
    fn insert(&mut self, opcode: Opcode) {
        self.0[opcode as usize / 64] |= 1 << (opcode as usize % 64);
    }
}

/// Every table of one function. Nothing is ever removed from them: erasing only unlinks.
#[derive(Debug, Default)]
pub(crate) struct Storage<'a> {
    pub insts: PrimaryMap<Inst, InstData<'a>>,
    pub values: PrimaryMap<Value, ValueData<'a>>,
    pub uses: PrimaryMap<Use, UseData>,
    pub blocks: PrimaryMap<Block, BlockData<'a>>,
    pub successors: Vec<SuccessorData>,
    pub opcodes_seen: OpcodesSeen,
    /// The opcode of each instruction that is in a block, as a byte, to be searched many at a time.
    pub live_opcodes: Vec<u8>,
    /// An edit added a block, so the numbers of blocks no longer follow the layout.
    pub has_new_blocks: bool,
    pub erased_count: usize,
    /// See [`super::Function::edited_insts`].
    pub edited_insts: Vec<Inst>,
    /// The values that operands had before an edit gave them others.
    pub replaced_operands: Vec<Value>,
}

/// The main tables as plain slices. A hot loop keeps these in registers, where it would read the
/// vectors of a [`Storage`] again after every call.
#[derive(Clone, Copy)]
pub(crate) struct Tables<'s, 'a> {
    insts: &'s [InstData<'a>],
    values: &'s [ValueData<'a>],
    uses: &'s [UseData],
}

impl<'s, 'a> Tables<'s, 'a> {
    #[inline(always)]
    pub fn inst(self, inst: Inst) -> &'s InstData<'a> {
        &self.insts[inst.index()]
    }

    #[inline(always)]
    pub fn value(self, value: Value) -> &'s ValueData<'a> {
        &self.values[value.index()]
    }

    #[inline(always)]
    pub fn operands(self, inst: &InstData<'a>) -> &'s [UseData] {
        &self.uses[inst.operands.range()]
    }

    #[inline(always)]
    pub fn results(self, inst: &InstData<'a>) -> &'s [ValueData<'a>] {
        &self.values[inst.results.range()]
    }
}

/// An instruction whose operands and successors are being added. They come before the instruction itself.
#[derive(Clone, Copy)]
pub(crate) struct Draft {
    first_use: usize,
    first_successor: usize,
}

impl<'a> Storage<'a> {
    #[inline(always)]
    pub fn tables(&self) -> Tables<'_, 'a> {
        Tables {
            insts: self.insts.as_values_slice(),
            values: self.values.as_values_slice(),
            uses: self.uses.as_values_slice(),
        }
    }

    /// Empties the tables, and makes room for about this many instructions.
    pub fn clear_for(&mut self, insts: usize) {
        self.insts.clear();
        self.values.clear();
        self.uses.clear();
        self.blocks.clear();
        self.successors.clear();
        self.live_opcodes.clear();
        self.edited_insts.clear();
        self.replaced_operands.clear();
        self.insts.reserve(insts);
        self.values.reserve(insts);
        self.uses.reserve(insts);
        self.opcodes_seen = OpcodesSeen::default();
        (self.has_new_blocks, self.erased_count) = (false, 0);
    }

    #[inline]
    pub fn add_value(&mut self, name: &'a str, annotation: &'a str, def: Def) -> Value {
        self.add_value_of_kind(name, annotation, def, None)
    }

    #[inline(always)]
    fn add_value_of_kind(&mut self, name: &'a str, annotation: &'a str, def: Def, kind: Option<Kind>) -> Value {
        let (ty, kind) = (Cell::new(Inferred::NotYet), Cell::new(kind));
        self.values.push(ValueData { name, annotation, def, first_use: None.into(), ty, kind, is_removed: false })
    }

    /// Adds a block after `previous` in the layout.
    pub fn add_block(&mut self, name: &'a str, previous: Option<Block>) -> Block {
        let next = previous.and_then(|previous| self.blocks[previous].next.expand());
        let block =
            self.blocks.push(BlockData { name, prev: previous.into(), next: next.into(), ..BlockData::default() });
        if let Some(previous) = previous {
            self.blocks[previous].next = block.into();
        }
        if let Some(next) = next {
            self.blocks[next].prev = block.into();
        }
        block
    }

    #[inline(always)]
    pub fn draft(&self) -> Draft {
        Draft { first_use: self.uses.len(), first_successor: self.successors.len() }
    }

    /// Adds an operand to the draft. Without a value, it is left for [`Self::bind`].
    #[inline(always)]
    pub fn add_operand(&mut self, hole: Hole, value: Option<Value>, is_edited: bool) -> Use {
        let (user, operand) = (self.insts.next_key(), self.uses.next_key());
        let next = value.map_or(None.into(), |value| self.put_first(operand, value));
        let (value, memory_use) = (value.unwrap_or(Value::new(0)), Cell::new(None));
        self.uses.push(UseData { value, user, prev: None.into(), next, hole, memory_use, is_edited })
    }

    /// Makes `draft` an instruction with no results. It is linked to those made just before and after
    /// it, so either [`Self::close_block`] or [`Self::link`] must follow.
    #[inline(always)]
    pub fn add_inst(&mut self, draft: Draft, text: &'a str, scanned: Scanned, offset: u32, block: Block) -> Inst {
        let (Scanned { opcode, attrs, callee_type_at, may_nest }, index) = (scanned, self.insts.len() as u32);
        self.opcodes_seen.insert(opcode);
        self.live_opcodes.push(opcode as u8);
        self.insts.push(InstData {
            text,
            attrs,
            order: u64::from(index + 1) * ORDER_STRIDE,
            block: block.into(),
            prev: Inst::from_u32(index.saturating_sub(1)).into(),
            next: Inst::from_u32(index + 1).into(),
            operands: Run::between(draft.first_use, self.uses.len()),
            results: Run::between(self.values.len(), self.values.len()),
            successors: Run::between(draft.first_successor, self.successors.len()),
            callee_type_at,
            callee_signature: Cell::new(None),
            has_moved: Cell::new(false),
            source_offset: offset,
            opcode,
            may_nest,
            is_edited: false,
        })
    }

    /// Makes the instructions from number `start` on those of `block`. Returns the last, if there are any.
    #[inline]
    pub fn close_block(&mut self, block: Block, start: usize) -> Option<Inst> {
        let (first, last) = (Inst::new(start), Inst::new(self.insts.len().checked_sub(1).filter(|&it| it >= start)?));
        (self.insts[first].prev, self.insts[last].next) = (None.into(), None.into());
        (self.blocks[block].first, self.blocks[block].last) = (first.into(), last.into());
        Some(last)
    }

    /// Brings `inst` in line with what a scan of its changed text found.
    pub fn rescanned(&mut self, inst: Inst, Scanned { opcode, attrs, callee_type_at, may_nest }: Scanned) {
        let data = &mut self.insts[inst];
        (data.opcode, data.attrs, data.callee_type_at, data.is_edited) = (opcode, attrs, callee_type_at, true);
        data.may_nest |= may_nest;
        data.callee_signature.set(None);
        data.operands.range().for_each(|operand| self.uses[Use::new(operand)].memory_use.set(None));
        self.opcodes_seen.insert(opcode);
        if data.block.is_some() {
            self.live_opcodes[inst.index()] = opcode as u8;
        }
    }

    /// Gives the newest instruction another result. No other value may be made between two calls.
    #[inline(always)]
    pub fn add_result(&mut self, inst: Inst, name: &'a str) -> Value {
        let data = &mut self.insts[inst];
        data.results.len += 1;
        let kind = Kind::fixed_by(data.opcode);
        self.add_value_of_kind(name, "", Def::Result(inst), kind)
    }

    /// Makes the unbound `operand` a use of `value`.
    #[inline]
    pub fn bind(&mut self, operand: Use, value: Value) {
        let next = self.put_first(operand, value);
        let data = &mut self.uses[operand];
        (data.value, data.prev, data.next) = (value, None.into(), next);
    }

    /// Makes `operand` the head of the uses of `value`, and returns the one that was.
    #[inline(always)]
    fn put_first(&mut self, operand: Use, value: Value) -> PackedOption<Use> {
        let next = std::mem::replace(&mut self.values[value].first_use, operand.into());
        if let Some(next) = next.expand() {
            self.uses[next].prev = operand.into();
        }
        next
    }

    /// Takes `operand` off its value's list. It still remembers the value.
    pub fn unbind(&mut self, operand: Use) {
        let UseData { value, prev, next, .. } = self.uses[operand];
        match prev.expand() {
            Some(prev) => self.uses[prev].next = next,
            None => self.values[value].first_use = next,
        }
        if let Some(next) = next.expand() {
            self.uses[next].prev = prev;
        }
    }

    /// Puts `inst` into `block`, before `next` or else at the end.
    #[inline]
    pub fn link(&mut self, inst: Inst, block: Block, next: Option<Inst>) {
        let prev = match next {
            Some(next) => std::mem::replace(&mut self.insts[next].prev, inst.into()),
            None => std::mem::replace(&mut self.blocks[block].last, inst.into()),
        };
        match prev.expand() {
            Some(prev) => self.insts[prev].next = inst.into(),
            None => self.blocks[block].first = inst.into(),
        }
        let order = self.order_between(prev.expand(), next);
        let data = &mut self.insts[inst];
        (data.block, data.prev, data.next, data.order) = (block.into(), prev, next.into(), order.unwrap_or(0));
        self.live_opcodes[inst.index()] = data.opcode as u8;
        if order.is_none() {
            self.renumber(block);
        }
    }

    /// Stays close to the newer neighbour, so that a long run of insertions at one place fits.
    #[inline]
    fn order_between(&self, prev: Option<Inst>, next: Option<Inst>) -> Option<u64> {
        let low = prev.map_or(0, |prev| self.insts[prev].order);
        let Some(next) = next else { return low.checked_add(ORDER_STRIDE) };
        let high = self.insts[next].order;
        let half = (high - low) / 2;
        (half > 0).then(|| match high - low {
            ORDER_STRIDE.. => low + half,
            _ if prev > Some(next) => low + half.min(ORDER_STEP),
            _ => high - half.min(ORDER_STEP),
        })
    }

    fn renumber(&mut self, block: Block) {
        let (mut cursor, mut order) = (self.blocks[block].first, 0);
        while let Some(inst) = cursor.expand() {
            order += ORDER_STRIDE;
            self.insts[inst].order = order;
            cursor = self.insts[inst].next;
        }
    }

    pub fn unlink(&mut self, inst: Inst) {
        let InstData { block, prev, next, .. } = self.insts[inst];
        let block = block.expect("the instruction is already erased");
        match prev.expand() {
            Some(prev) => self.insts[prev].next = next,
            None => self.blocks[block].first = next,
        }
        match next.expand() {
            Some(next) => self.insts[next].prev = prev,
            None => self.blocks[block].last = prev,
        }
        self.insts[inst].block = None.into();
        self.live_opcodes[inst.index()] = ERASED;
    }

    /// Adds an edge, which the terminator of `from` has.
    #[inline]
    pub fn add_edge(&mut self, from: Block, to: Block) {
        self.blocks[from].successors.push(to);
        self.blocks[to].predecessors.push(from);
    }

    /// Makes the edges out of `block` those of its last instruction. Returns whether they changed.
    pub fn sync_edges(&mut self, block: Block) -> bool {
        let run = self.blocks[block].last.expand().map_or(Run::default(), |last| self.insts[last].successors);
        let targets = self.successors[run.range()].iter().map(|successor| successor.block);
        if targets.clone().eq(self.blocks[block].successors.iter().copied()) {
            return false;
        }
        for old in std::mem::take(&mut self.blocks[block].successors) {
            let predecessors = &mut self.blocks[old].predecessors;
            if let Some(position) = predecessors.iter().rposition(|&predecessor| predecessor == block) {
                predecessors.remove(position);
            }
        }
        run.range().for_each(|index| self.add_edge(block, self.successors[index].block));
        true
    }
}
