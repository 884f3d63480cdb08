//! A parsed function, and the queries on its structure.

use std::cell::{Cell, OnceCell};

use cranelift_entity::EntityRef;

use super::{Attrs, Block, Cfg, Def, Dominators, Flags, Form, Header, Inst, Opcode, Stage, Storage, Use, Value};
use crate::types::{Generics, Signature, TypeScope, Types, lex};

/// One function with a body. Change it through an [`super::Editor`].
pub struct Function<'a> {
    pub(crate) storage: Storage<'a>,
    pub(super) types: &'a Types<'a>,
    pub(super) header: Header<'a>,
    pub(super) signature: OnceCell<&'a Signature<'a>>,
    /// The `[%0: …]` and `[global: …]` lines before the first block.
    pub(crate) effects: Vec<&'a str>,
    /// The text between its braces, as it was read.
    pub(crate) body: &'a str,
    /// Where `body` starts in the function's source.
    pub(crate) body_offset: usize,
    pub(super) form: Form,
    pub(super) has_ownership: bool,
    pub(super) has_opaque_values: bool,
    /// Counts edits.
    pub(super) revision: u32,
    /// An edit had to name a type that the dump does not reveal.
    pub(super) has_unspelled_type: Cell<bool>,
    pub(super) type_scope: OnceCell<TypeScope<'a>>,
    pub(super) has_gathered_evidence: Cell<bool>,
    pub(super) cfg: OnceCell<Cfg>,
    pub(super) dominators: OnceCell<Dominators>,
}

impl<'a> Function<'a> {
    pub(crate) fn new(storage: Storage<'a>, types: &'a Types<'a>, header: Header<'a>, form: Form) -> Self {
        Self {
            storage,
            types,
            header,
            signature: OnceCell::new(),
            effects: Vec::new(),
            body: "",
            body_offset: 0,
            form,
            has_ownership: header.is_ossa(),
            has_opaque_values: form.stage == Stage::Opaque,
            revision: 0,
            has_unspelled_type: Cell::new(false),
            type_scope: OnceCell::new(),
            has_gathered_evidence: Cell::new(false),
            cfg: OnceCell::new(),
            dominators: OnceCell::new(),
        }
    }

    pub fn header(&self) -> Header<'a> {
        self.header
    }

    pub fn name(&self) -> &'a str {
        self.header.name
    }

    #[inline]
    pub fn signature(&self) -> &'a Signature<'a> {
        self.signature.get_or_init(|| self.types.declared_signature(self.header.ty).unwrap_or(&Signature::EMPTY))
    }

    pub fn types(&self) -> &'a Types<'a> {
        self.types
    }

    /// Declarations and generic requirements as this function sees them. For facts, prefer
    /// [`Self::facts`], which also draws on evidence in the code.
    pub fn type_scope(&self) -> &TypeScope<'a> {
        self.type_scope.get_or_init(|| {
            TypeScope::new(
                self.types,
                Generics { clauses: self.signature().generic_clauses, names: self.signature().generic_parameters },
                self.header.is_serialized(),
                self.body,
            )
        })
    }

    /// The stage and dialect of the file that it came from.
    pub fn form(&self) -> Form {
        self.form
    }

    /// Whether it is `[ossa]` now.
    pub fn has_ownership(&self) -> bool {
        self.has_ownership
    }

    /// Whether address-only values are still passed directly.
    pub fn has_opaque_values(&self) -> bool {
        self.has_opaque_values
    }

    pub(crate) fn assume_addresses_lowered(&mut self) {
        self.has_opaque_values = false;
        self.forget_all_ownership();
    }

    pub(super) fn forget_all_ownership(&self) {
        self.storage.values.values().for_each(|value| value.kind.set(None));
    }

    /// A number that every edit raises. It is zero for a function as parsed.
    pub fn revision(&self) -> u32 {
        self.revision
    }

    /// The instruction that each edit made, moved, changed or erased, unless some edit changed the
    /// header, a block, an edge or a block argument.
    pub fn edited_insts(&self) -> Option<&[Inst]> {
        Some(&self.storage.edited_insts[..]).filter(|insts| insts.len() == self.revision as usize)
    }

    /// Whether an edit had to name a type that is not known. Such a function cannot be printed.
    pub fn has_unspelled_type(&self) -> bool {
        self.has_unspelled_type.get()
    }

    /// False only if the function has no such instruction. It costs nothing to ask.
    #[inline]
    pub fn may_contain(&self, opcode: Opcode) -> bool {
        self.storage.opcodes_seen.contains(opcode)
    }

    /// Upper bounds on the indices of blocks, instructions and values, for dense side tables.
    pub fn block_capacity(&self) -> usize {
        self.storage.blocks.len()
    }

    pub fn inst_capacity(&self) -> usize {
        self.storage.insts.len()
    }

    pub fn value_capacity(&self) -> usize {
        self.storage.values.len()
    }

    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    /// The blocks in layout order, reachable or not.
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(self.entry()), |&block| self.storage.blocks[block].next.expand())
    }

    #[inline]
    pub fn arguments(&self, block: Block) -> &[Value] {
        &self.storage.blocks[block].arguments
    }

    /// One entry for each incoming edge.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.storage.blocks[block].predecessors
    }

    /// In the order in which the terminator names them.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.storage.blocks[block].successors
    }

    pub fn single_predecessor(&self, block: Block) -> Option<Block> {
        match self.predecessors(block) {
            &[only] => Some(only),
            _ => None,
        }
    }

    #[inline]
    pub fn first_inst(&self, block: Block) -> Inst {
        self.storage.blocks[block].first.expect("the block is empty")
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.storage.blocks[block].last.expect("the block is empty")
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.storage.blocks[block].first.expand(), |&inst| self.next(inst))
    }

    #[inline]
    pub fn insts_reversed(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.storage.blocks[block].last.expand(), |&inst| self.prev(inst))
    }

    /// The instructions after `inst` in its block.
    #[inline]
    pub fn insts_after(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.next(inst), |&inst| self.next(inst))
    }

    /// The instructions before `inst` in its block, nearest first.
    #[inline]
    pub fn insts_before(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.prev(inst), |&inst| self.prev(inst))
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// Every instruction, in order of creation. It is faster than [`Self::all_insts`].
    pub fn insts_unordered(&self) -> impl Iterator<Item = Inst> {
        self.storage.insts.iter().filter(|(_, data)| data.block.is_some()).map(|(inst, _)| inst)
    }

    /// Calls `visit` on the instructions with `opcode`, in order of creation.
    #[inline]
    pub fn for_each_with(&self, opcode: Opcode, visit: impl FnMut(Inst)) {
        self.for_each_among(&[opcode], visit);
    }

    /// Like [`Self::for_each_with`], for any of `opcodes`.
    #[inline]
    pub fn for_each_among(&self, opcodes: &[Opcode], mut visit: impl FnMut(Inst)) {
        if opcodes.iter().fold(false, |has_any, &opcode| has_any | self.may_contain(opcode)) {
            let needles = opcodes.iter().map(|&opcode| opcode as u8);
            lex::for_each_position(&self.storage.live_opcodes, needles, |index| visit(Inst::new(index)));
        }
    }

    /// How many instructions it has now.
    pub fn inst_count(&self) -> usize {
        self.storage.insts.len() - self.storage.erased_count
    }

    /// A snapshot of the instructions with any of `opcodes`, in layout order.
    pub fn find_all(&self, opcodes: &[Opcode]) -> Vec<Inst> {
        let mut found = Vec::new();
        self.for_each_among(opcodes, |inst| {
            found.reserve(if found.is_empty() { 16 } else { 1 });
            found.push(inst);
        });
        // As parsed, the order of creation is that of the layout.
        if found.len() < 2 || self.revision == 0 {
            return found;
        }
        if self.storage.has_new_blocks {
            let positions = self.layout_positions();
            found.sort_by_key(|&inst| (positions[self.block_of(inst).index()], self.order(inst)));
        } else {
            found.sort_by_key(|&inst| (self.block_of(inst), self.order(inst)));
        }
        found
    }

    /// For the index of each block, its place in the layout.
    pub(crate) fn layout_positions(&self) -> Vec<usize> {
        let mut positions = vec![0; self.block_capacity()];
        self.blocks().enumerate().for_each(|(position, block)| positions[block.index()] = position);
        positions
    }

    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.storage.insts[inst].opcode
    }

    #[inline]
    pub fn attrs(&self, inst: Inst) -> Attrs {
        self.storage.insts[inst].attrs
    }

    /// Whether `inst` has any of `attrs`.
    #[inline]
    pub fn has_attr(&self, inst: Inst, attrs: Attrs) -> bool {
        self.attrs(inst).intersects(attrs)
    }

    #[inline]
    pub fn is_erased(&self, inst: Inst) -> bool {
        self.storage.insts[inst].block.is_none()
    }

    /// Whether `inst` ends its block. An unknown instruction does if it stands last.
    #[inline]
    pub fn is_terminator(&self, inst: Inst) -> bool {
        self.opcode(inst).has(Flags::TERMINATOR) || (self.opcode(inst) == Opcode::Unknown && self.next(inst).is_none())
    }

    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.storage.insts[inst].block.expect("the instruction is erased")
    }

    #[inline]
    pub fn next(&self, inst: Inst) -> Option<Inst> {
        self.storage.insts[inst].next.expand()
    }

    #[inline]
    pub fn prev(&self, inst: Inst) -> Option<Inst> {
        self.storage.insts[inst].prev.expand()
    }

    /// A key that sorts the instructions of one block. An edit may change it.
    #[inline]
    pub fn order(&self, inst: Inst) -> u64 {
        self.storage.insts[inst].order
    }

    /// Whether `first` comes strictly before `second`, which is in the same block.
    #[inline]
    pub fn precedes(&self, first: Inst, second: Inst) -> bool {
        self.order(first) < self.order(second)
    }

    /// The byte offset of `inst`, or of the instruction it was made beside, in the function's source.
    pub fn source_offset(&self, inst: Inst) -> usize {
        self.storage.insts[inst].source_offset as usize
    }

    /// The operands of `inst`, in the order of its text.
    #[inline]
    pub fn operand_uses(&self, inst: Inst) -> impl DoubleEndedIterator<Item = Use> + ExactSizeIterator + Clone + use<> {
        self.storage.insts[inst].operand_uses()
    }

    #[inline]
    pub fn operands(&self, inst: Inst) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone {
        self.storage.tables().operands(&self.storage.insts[inst]).iter().map(|data| data.value)
    }

    #[inline]
    pub fn operand_use(&self, inst: Inst, index: usize) -> Use {
        self.operand_uses(inst).nth(index).expect("the instruction has no such operand")
    }

    #[inline]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.used_value(self.operand_use(inst, index))
    }

    #[inline]
    pub fn results(&self, inst: Inst) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone + use<> {
        self.storage.insts[inst].results.range().map(Value::new)
    }

    /// The first result of an instruction that has one.
    #[inline]
    pub fn result(&self, inst: Inst) -> Value {
        self.results(inst).next().expect("the instruction has no result")
    }

    #[inline]
    pub fn used_value(&self, operand: Use) -> Value {
        self.storage.uses[operand].value
    }

    #[inline]
    pub fn user(&self, operand: Use) -> Inst {
        self.storage.uses[operand].user
    }

    #[inline]
    pub fn operand_index(&self, operand: Use) -> usize {
        operand.index() - self.storage.insts[self.user(operand)].operands.start as usize
    }

    /// The uses of `value`, newest first.
    #[inline]
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> + Clone {
        std::iter::successors(self.storage.values[value].first_use.expand(), |&operand| {
            self.storage.uses[operand].next.expand()
        })
    }

    /// The instruction of each use of `value`.
    #[inline]
    pub fn users(&self, value: Value) -> impl Iterator<Item = Inst> + Clone {
        self.uses(value).map(|operand| self.user(operand))
    }

    #[inline]
    pub fn is_used(&self, value: Value) -> bool {
        self.storage.values[value].first_use.is_some()
    }

    pub fn single_use(&self, value: Value) -> Option<Use> {
        let mut uses = self.uses(value);
        uses.next().filter(|_| uses.next().is_none())
    }

    #[inline]
    pub fn def(&self, value: Value) -> Def {
        self.storage.values[value].def
    }

    #[inline]
    pub fn def_inst(&self, value: Value) -> Option<Inst> {
        match self.def(value) {
            Def::Result(inst) => Some(inst),
            _ => None,
        }
    }

    /// The instruction that defines `value`, if it has `opcode`.
    #[inline]
    pub fn defined_by(&self, value: Value, opcode: Opcode) -> Option<Inst> {
        self.def_inst(value).filter(|&inst| self.opcode(inst) == opcode)
    }

    /// The block that defines `value`; for `undef`, the entry block.
    pub fn def_block(&self, value: Value) -> Block {
        match self.def(value) {
            Def::Result(inst) => self.block_of(inst),
            Def::Argument(block) => block,
            Def::Undef => self.entry(),
        }
    }

    /// The position of `value` among its instruction's results or its block's arguments.
    pub fn def_index(&self, value: Value) -> usize {
        match self.def(value) {
            Def::Result(inst) => value.index() - self.storage.insts[inst].results.start as usize,
            Def::Argument(block) => self.arguments(block).iter().position(|&argument| argument == value).unwrap_or(0),
            Def::Undef => 0,
        }
    }

    pub fn is_function_argument(&self, value: Value) -> bool {
        self.def(value) == Def::Argument(self.entry())
    }

    /// Whether `value` is a block argument that `br` or `cond_br` passes, rather than the result
    /// of a terminator such as `switch_enum`.
    pub fn is_phi(&self, value: Value) -> bool {
        let Def::Argument(block) = self.def(value) else { return false };
        let passes_arguments =
            |&from: &Block| matches!(self.opcode(self.terminator(from)), Opcode::Br | Opcode::CondBr);
        block != self.entry() && self.predecessors(block).first().is_none_or(passes_arguments)
    }

    /// The terminator whose result is the block argument `value`.
    pub fn producing_terminator(&self, value: Value) -> Option<Inst> {
        let Def::Argument(block) = self.def(value) else { return None };
        let &from = self.predecessors(block).first()?;
        (!self.is_phi(value)).then(|| self.terminator(from))
    }

    /// The operands that a `br` or `cond_br` passes to its successor number `successor`.
    pub fn branch_arguments(
        &self,
        branch: Inst,
        successor: usize,
    ) -> impl ExactSizeIterator<Item = Use> + Clone + use<> {
        let data = &self.storage.insts[branch];
        let all = data.operands.range();
        let range = match (data.opcode, &self.storage.successors[data.successors.range()]) {
            (Opcode::Br, _) => all,
            (Opcode::CondBr, [_, second]) => {
                let is_passed_to_second =
                    |&index: &usize| self.storage.uses[Use::new(index)].hole.start > second.hole.start;
                let split = all.clone().find(is_passed_to_second).unwrap_or(all.end);
                if successor == 0 { all.start + 1..split } else { split..all.end }
            }
            _ => 0..0,
        };
        range.map(Use::new)
    }

    /// The phi that an operand of `br` or `cond_br` is passed to.
    pub fn phi_of(&self, operand: Use) -> Option<Value> {
        let branch = self.user(operand);
        let targets = self.storage.successors[self.storage.insts[branch].successors.range()].iter();
        targets.take(2).enumerate().find_map(|(successor, target)| {
            let mut passed = self.branch_arguments(branch, successor);
            let count = passed.len();
            let index = operand.index().checked_sub(passed.next()?.index()).filter(|&index| index < count)?;
            self.arguments(target.block).get(index).copied()
        })
    }

    /// The branch operands that flow into `phi`.
    pub fn incoming(&self, phi: Value) -> impl Iterator<Item = Use> {
        let (block, index) = (self.def_block(phi), self.def_index(phi));
        self.predecessors(block).iter().filter_map(move |&from| {
            let successor = self.successors(from).iter().position(|&target| target == block)?;
            self.branch_arguments(self.terminator(from), successor).nth(index)
        })
    }

    /// Whether `inst` allocates on the stack, and so must be deallocated in last-in, first-out order.
    #[inline(always)]
    pub fn allocates_stack(&self, inst: Inst) -> bool {
        match self.opcode(inst) {
            Opcode::AllocStack | Opcode::AllocPack | Opcode::AllocPackMetadata | Opcode::AllocVector => true,
            Opcode::AllocRef | Opcode::AllocRefDynamic => self.has_attr(inst, Attrs::STACK),
            Opcode::PartialApply => self.has_attr(inst, Attrs::ON_STACK) && !self.has_ownership,
            Opcode::BeginApply => {
                self.call(inst).is_some_and(|call| self.results(inst).len() == call.signature.yields.len() + 2)
            }
            // The verifier asks only of those that `scan::read_builtin_name` marks.
            Opcode::Builtin => self.is_builtin(inst, "stackAlloc") || self.is_builtin(inst, "unprotectedStackAlloc"),
            _ => false,
        }
    }

    /// Whether `inst` frees the stack allocation that is its operand.
    #[inline(always)]
    pub fn deallocates_stack(&self, inst: Inst) -> bool {
        match self.opcode(inst) {
            Opcode::DeallocStack | Opcode::DeallocPack | Opcode::DeallocPackMetadata | Opcode::DeallocStackRef => true,
            Opcode::Builtin => self.is_builtin(inst, "stackDealloc") && self.operand_uses(inst).len() > 0,
            _ => false,
        }
    }
}
