//! The only way to change a function. It keeps use lists, edges and cached facts right.

use std::fmt::Write;
use std::ops::{Deref, Range};

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::ownership::Kind;
use super::padded::{PADDING, Padded};
use super::scan::{self, Hole};
use super::storage::Inferred;
use super::{Attrs, Block, Builder, Def, Flags, Function, Header, Inst, Opcode, Ownership, Point, Use, Value};
use crate::types::{Ty, lex};

/// Write access to a function. It also reads, as a [`Function`].
pub struct Editor<'f, 'a> {
    pub(super) f: &'f mut Function<'a>,
}

impl<'a> Deref for Editor<'_, 'a> {
    type Target = Function<'a>;

    fn deref(&self) -> &Function<'a> {
        self.f
    }
}

impl<'f, 'a> Editor<'f, 'a> {
    pub(crate) fn new(f: &'f mut Function<'a>) -> Self {
        Self { f }
    }

    /// Builds instructions at `point`, with the debug location of the instruction there.
    pub fn at(&mut self, point: Point) -> Builder<'_, 'a> {
        Builder::new(Editor::new(self.f), point)
    }

    pub fn before(&mut self, inst: Inst) -> Builder<'_, 'a> {
        self.at(Point::Before(inst))
    }

    pub fn after(&mut self, inst: Inst) -> Builder<'_, 'a> {
        self.at(Point::After(inst))
    }

    /// Removes `inst`. Any uses of its results must go too before the rewrite ends.
    pub fn erase(&mut self, inst: Inst) {
        let block = self.block_of(inst);
        for operand in self.operand_uses(inst) {
            self.f.storage.unbind(operand);
        }
        self.f.storage.unlink(inst);
        self.f.storage.erased_count += 1;
        self.changed(inst, block);
    }

    /// Makes every use of `old` a use of `new`, which has the same type.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        while let Some(operand) = self.f.storage.values[old].first_use.expand().filter(|_| old != new) {
            self.set_operand(operand, new);
        }
    }

    /// Replaces the one result of `inst` by `value` everywhere, and erases `inst`.
    pub fn replace(&mut self, inst: Inst, value: Value) {
        self.replace_uses(self.result(inst), value);
        self.erase(inst);
    }

    /// Makes `operand` a use of `value`, which has the type of the value that it replaces.
    pub fn set_operand(&mut self, operand: Use, value: Value) {
        let old = self.used_value(operand);
        if self.storage.values[value].annotation.is_empty()
            && self.needs_annotation(value)
            && self.spellable_type(value).is_none()
        {
            self.f.storage.values[value].ty.set(self.value_type(old).map_or(Inferred::NotYet, Inferred::Known));
        }
        self.rebind(operand, value);
        if self.def(value) == Def::Undef && self.takes_annotation(operand) {
            self.annotate(operand);
        }
    }

    /// Makes `operand` a use of `value`, and corrects the type that the text states for it.
    pub fn set_operand_and_type(&mut self, operand: Use, value: Value) {
        self.rebind(operand, value);
        let user = self.user(operand);
        if scan::annotation(self.storage.insts[user].text, self.storage.uses[operand].hole.end as usize).is_some() {
            self.annotate(operand);
        }
        for result in self.results(user) {
            self.forget_type(result);
        }
    }

    fn rebind(&mut self, operand: Use, value: Value) {
        let (user, old) = (self.user(operand), self.used_value(operand));
        self.f.storage.replaced_operands.push(old);
        self.f.storage.unbind(operand);
        self.f.storage.bind(operand, value);
        self.f.storage.uses[operand].is_edited = true;
        self.f.storage.insts[user].is_edited = true;
        self.record_edit(user);
        self.forget_ownership(self.results(user));
    }

    /// Whether Swift's parser reads `operand` as a value with a type.
    fn takes_annotation(&self, operand: Use) -> bool {
        let (user, index) = (self.user(operand), self.operand_index(operand));
        match self.opcode(user) {
            Opcode::Store
            | Opcode::StoreBorrow
            | Opcode::StoreWeak
            | Opcode::StoreUnowned
            | Opcode::Assign
            | Opcode::CopyAddr
            | Opcode::ExplicitCopyAddr => index == 1,
            Opcode::CondBr => index > 0,
            Opcode::SelectEnum | Opcode::SelectEnumAddr | Opcode::SwitchValue => index == 0,
            Opcode::EndApply | Opcode::AbortApply | Opcode::KeyPath => false,
            Opcode::Tuple => !self.body_text(user).starts_with("tuple $"),
            opcode => !opcode.is_apply(),
        }
    }

    /// Writes the type of the value of `operand` after it.
    fn annotate(&mut self, operand: Use) {
        let (user, start) = (self.user(operand), self.storage.uses[operand].hole.end as usize);
        let text = self.storage.insts[user].text;
        let end =
            scan::annotation(text, start).map_or(start, |old| text.len() - old.len() + 1 + lex::type_end(&old[1..]));
        let ty = self.spelled_type(self.used_value(operand));
        self.splice(user, start..end, &format!(" : {ty}"));
    }

    /// Drops the cached ownership of `values`, and of what is forwarded from them.
    pub(super) fn forget_ownership(&self, values: impl Iterator<Item = Value>) {
        let mut pending: SmallVec<Value, 8> = values.collect();
        while let Some(value) = pending.pop() {
            if self.storage.values[value].kind.take().is_some() {
                let may_follow = |&user: &Inst| Kind::fixed_by(self.opcode(user)).is_none();
                pending.extend(self.users(value).filter(may_follow).flat_map(|user| self.results(user)));
            }
        }
    }

    fn forget_type(&mut self, value: Value) {
        let data = &mut self.f.storage.values[value];
        data.annotation = "";
        data.ty.set(Inferred::NotYet);
    }

    /// Records the type of an instruction's result, where inference would not find it.
    pub fn set_result_type(&mut self, value: Value, ty: Ty) {
        self.forget_type(value);
        self.f.storage.values[value].ty.set(Inferred::Known(ty));
        self.forget_ownership([value].into_iter());
    }

    /// Replaces a range of the text of `inst` that holds no operand or successor. Positions are
    /// those of [`Function::body_text`], which [`Function::debug_suffix`] follows.
    pub fn splice(&mut self, inst: Inst, range: Range<usize>, replacement: &str) {
        let storage = &mut self.f.storage;
        let data = &mut storage.insts[inst];
        let padded = [&data.text[..range.start], replacement, &data.text[range.end..], PADDING].concat();
        let code = Padded::strip(&padded);
        data.text = self.f.types.arena().alloc_str(code.text());
        let shifted = |at: u32| (at as usize + replacement.len() - range.len()) as u32;
        let shift = |hole: &mut Hole| {
            if hole.start as usize >= range.end {
                *hole = Hole { start: shifted(hole.start), end: shifted(hole.end) };
            }
        };
        data.operands.range().for_each(|operand| shift(&mut storage.uses[Use::new(operand)].hole));
        storage.successors[data.successors.range()].iter_mut().for_each(|successor| shift(&mut successor.hole));
        let scanned = scan::scan(code, |_| {}).expect("an edit left an instruction that cannot be read");
        storage.rescanned(inst, scanned);
        self.record_edit(inst);
        self.forget_ownership(self.results(inst));
    }

    /// Changes the opcode of `inst` to one with the same operands and results.
    pub fn set_opcode(&mut self, inst: Inst, opcode: Opcode) {
        self.splice(inst, 0..self.opcode_name(inst).len(), opcode.name());
    }

    /// Removes and adds attributes. Those of a destination go before it, as in `to [init] %1`.
    pub fn change_attrs(&mut self, inst: Inst, remove: Attrs, add: Attrs) {
        let mut replaced_at = None;
        for attribute in (self.attrs(inst) & remove).iter() {
            let spelled = attribute.spelled().to_string();
            if let Some(at) = self.body_text(inst).find(&spelled) {
                let is_set_off = self.body_text(inst)[..at].ends_with(' ');
                self.splice(inst, at..at + spelled.len(), if is_set_off { "" } else { " " });
                replaced_at = (self.opcode(inst) == Opcode::BeginAccess).then_some(at);
            }
        }
        let add = add - self.attrs(inst);
        let has_target = self.opcode(inst).info().operands.get(1) == Some(&super::Role::Target);
        let of_target = if has_target { add - Attrs::TAKE } else { Attrs::empty() };
        if !of_target.is_empty() {
            let at = self.storage.uses[self.operand_use(inst, 1)].hole.start as usize;
            self.splice(inst, at..at, &of_target.spelled().to_string());
        }
        if add != of_target {
            let at = replaced_at.unwrap_or(self.opcode_name(inst).len() + 1);
            self.splice(inst, at..at, &(add - of_target).spelled().to_string());
        }
    }

    /// Removes the `forwarding:` clause of `inst`, so that its ownership follows its operands.
    pub fn clear_stated_forwarding(&mut self, inst: Inst) {
        let text = self.body_text(inst);
        if let Some(comma) = self.stated_forwarding(inst).and(text.rfind(',')) {
            self.splice(inst, comma..text.len(), "");
        }
    }

    /// Moves `inst`, which is not a terminator, keeping its debug location.
    pub fn move_to(&mut self, inst: Inst, point: Point) {
        let (block, next) = point.resolve(self);
        if next != Some(inst) {
            self.f.storage.unlink(inst);
            self.f.storage.link(inst, block, next);
            self.operand_uses(inst).for_each(|operand| self.f.storage.uses[operand].is_edited = true);
            self.f.storage.insts[inst].is_edited = true;
            self.record_edit(inst);
        }
    }

    fn record_edit(&mut self, inst: Inst) {
        self.f.revision += 1;
        self.f.storage.edited_insts.push(inst);
    }

    /// Records that `inst` was added to or removed from `block`.
    pub(super) fn changed(&mut self, inst: Inst, block: Block) {
        self.record_edit(inst);
        // A block that has lost its terminator keeps its edges until it gets another.
        let ends_block = |inst| self.opcode(inst).has(Flags::TERMINATOR) || self.opcode(inst) == Opcode::Unknown;
        if ends_block(inst) && self.storage.blocks[block].last.expand().is_some_and(ends_block) {
            let is_last_edge = self.successors(block).is_empty();
            if self.f.storage.sync_edges(block) || is_last_edge {
                self.forget_graph();
            }
        }
    }

    fn forget_graph(&mut self) {
        self.f.cfg.take();
        self.f.dominators.take();
        self.f.revision += 1;
    }

    /// Adds an empty block after `previous` in the layout.
    pub fn add_block(&mut self, previous: Block) -> Block {
        self.forget_graph();
        self.f.storage.has_new_blocks = true;
        self.f.storage.add_block("", Some(previous))
    }

    /// Removes a block that nothing branches to any more, with its instructions.
    pub fn erase_block(&mut self, block: Block) {
        while let Some(last) = self.storage.blocks[block].last.expand() {
            self.erase(last);
        }
        self.f.storage.sync_edges(block);
        let blocks = &mut self.f.storage.blocks;
        let (prev, next) = (blocks[block].prev, blocks[block].next);
        blocks[prev.expect("the entry block cannot be erased")].next = next;
        if let Some(next) = next.expand() {
            blocks[next].prev = prev;
        }
        self.forget_graph();
    }

    /// Redirects edge number `index` of `block`.
    pub fn set_successor(&mut self, block: Block, index: usize, target: Block) {
        let terminator = self.terminator(block);
        let data = &mut self.f.storage.insts[terminator];
        data.is_edited = true;
        self.f.storage.successors[data.successors.range()][index].block = target;
        self.changed(terminator, block);
    }

    /// Puts a new block on edge number `index` of `block`, and returns it. The types of the
    /// target's arguments are repeated on it.
    pub fn split_edge(&mut self, block: Block, index: usize) -> Block {
        let (target, terminator) = (self.successors(block)[index], self.terminator(block));
        let middle = self.add_block(block);
        let annotations: Vec<_> =
            self.arguments(target).iter().map(|&argument| self.storage.values[argument].annotation).collect();
        let passed: Vec<_> = annotations
            .iter()
            .enumerate()
            .map(|(index, text)| self.insert_annotated_argument(middle, index, text))
            .collect();
        self.set_successor(block, index, middle);
        self.at(Point::End(middle)).located_like(terminator).br(target, &passed);
        middle
    }

    /// [`Self::split_edge`] for each of `edges`, in linear time however many lead to one block.
    pub fn split_edges(&mut self, edges: &[(Block, usize)]) {
        // Taking an edge out of a list of predecessors is a search, so the lists are made anew.
        for &(block, index) in edges {
            for target in SmallVec::<Block, 4>::from(self.successors(block)) {
                self.f.storage.blocks[target].predecessors.clear();
            }
            self.split_edge(block, index);
        }
        let blocks: Vec<_> = self.blocks().collect();
        blocks.iter().for_each(|&block| self.f.storage.blocks[block].predecessors.clear());
        for block in blocks {
            for target in self.f.storage.blocks[block].successors.clone() {
                self.f.storage.blocks[target].predecessors.push(block);
            }
        }
    }

    /// Moves `first` and all after it to a new block, which is returned. The old block is left
    /// without a terminator, for the caller to add.
    pub fn split_block(&mut self, first: Inst) -> Block {
        let head = self.block_of(first);
        let tail = self.add_block(head);
        for inst in [first].into_iter().chain(self.insts_after(first)).collect::<Vec<_>>() {
            self.f.storage.unlink(inst);
            self.f.storage.link(inst, tail, None);
        }
        self.f.storage.sync_edges(head);
        self.f.storage.sync_edges(tail);
        tail
    }

    /// Adds an argument to `block` at `index`. `attributes` is such as [`Ownership::attribute`]
    /// gives. Branches to the block are the caller's to change.
    pub fn insert_argument(&mut self, block: Block, index: usize, attributes: &str, ty: Ty) -> Value {
        let annotation = self.argument_annotation(attributes, ty);
        self.insert_annotated_argument(block, index, annotation)
    }

    /// Adds an argument after the others of `block`.
    pub fn add_argument(&mut self, block: Block, ownership: Ownership, ty: Ty) -> Value {
        self.insert_argument(block, self.arguments(block).len(), ownership.attribute(), ty)
    }

    fn argument_annotation(&self, attributes: &str, ty: Ty) -> &'a str {
        self.has_unspelled_type.set(self.has_unspelled_type.get() || !self.types.is_spellable(ty));
        self.types.arena().alloc_str(&format!("{attributes}{}", self.types.display(ty)))
    }

    fn insert_annotated_argument(&mut self, block: Block, index: usize, annotation: &'a str) -> Value {
        let value = self.f.storage.add_value("", annotation, Def::Argument(block));
        self.f.storage.blocks[block].arguments.insert(index, value);
        self.f.revision += 1;
        value
    }

    /// Removes an unused argument. Branches to its block are the caller's to change.
    pub fn remove_argument(&mut self, argument: Value) {
        let (block, index) = (self.def_block(argument), self.def_index(argument));
        self.f.storage.blocks[block].arguments.remove(index);
        self.f.storage.values[argument].is_removed = true;
        self.f.revision += 1;
    }

    /// Changes a block argument's attributes and type.
    pub fn set_argument(&mut self, argument: Value, attributes: &str, ty: Ty) {
        self.forget_type(argument);
        self.f.storage.values[argument].annotation = self.argument_annotation(attributes, ty);
        self.forget_ownership([argument].into_iter());
        self.f.revision += 1;
    }

    /// Rebuilds the `br` or `cond_br` of `block` so that edge number `index` passes `arguments`.
    pub fn set_branch_arguments(&mut self, block: Block, index: usize, arguments: &[Value]) {
        let branch = self.terminator(block);
        let mut text = match self.opcode(branch) {
            Opcode::CondBr => format!("cond_br {}, ", self.operand(branch, 0)),
            _ => "br ".to_owned(),
        };
        for (edge, target) in self.successors(block).iter().enumerate() {
            let kept: SmallVec<Value, 4> =
                self.branch_arguments(branch, edge).map(|operand| self.used_value(operand)).collect();
            let passed = if edge == index { arguments } else { &kept };
            let _ = write!(text, "{}{target}", if edge == 0 { "" } else { ", " });
            if !passed.is_empty() {
                let _ = write!(text, "({})", self.typed_list(passed));
            }
        }
        self.before(branch).emit(format_args!("{text}"));
        self.erase(branch);
    }

    /// A new `undef` of type `ty`.
    pub fn undef(&mut self, ty: Ty) -> Value {
        let annotation = self.argument_annotation("", ty);
        self.f.storage.add_value("undef", annotation, Def::Undef)
    }

    /// Changes the function's qualifiers, name or type. Removing `[ossa]` ends its ownership.
    pub fn set_header(&mut self, header: Header<'_>) {
        let keep = |text| &*self.f.types.arena().alloc_str(text);
        let header =
            Header { qualifiers: keep(header.qualifiers.trim_ascii()), name: keep(header.name), ty: keep(header.ty) };
        self.f.signature.take();
        self.f.storage.uses.values().for_each(|operand| operand.memory_use.set(None));
        if header.ty != self.header.ty {
            self.f.effects.clear();
        }
        (self.f.header, self.f.has_ownership) = (header, header.is_ossa());
        self.f.forget_all_ownership();
        self.f.revision += 1;
    }

    /// Records that address-only values are now passed by address.
    pub fn set_addresses_lowered(&mut self) {
        self.f.assume_addresses_lowered();
        self.f.revision += 1;
    }
}
