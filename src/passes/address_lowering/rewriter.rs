//! Drives the rewrite, and turns values into addresses, loads and stores.
//!
//! New code goes before the instruction that it replaces, which stays until the end. So any
//! old instruction is a stable place to build at, and its operands can still be read.

use smallvec::SmallVec;

use super::forms::{self, Passing};
use super::storage::{Home, Storage};
use super::survey::{Survey, parts_of};
use super::values::{Handling, Held, Origin};
use super::{MOVES_INSERTED, OPAQUE_VALUES, PROJECTIONS, STACK_SLOTS};
use crate::analysis::borrows::TransitiveUses;
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Attrs, Block, Def, EntityMap, Flags, Inst, Opcode, Point, Use, Value};
use crate::passes::Rewrite;
use crate::transform::stack_nesting::repair_stack_nesting;
use crate::types::Ty;

pub struct Rewriter<'c, 'a> {
    pub edit: Rewrite<'c, 'a>,
    pub survey: Survey,
    pub storage: Storage,
    /// The latest address of each opaque value. That of a use-projection may not reach every use.
    addresses: EntityMap<Value, Value>,
    /// The slots allocated on entry, innermost first.
    entry_slots: Vec<Value>,
    /// The slots allocated where their type is opened.
    opened_slots: Vec<Value>,
    /// The borrows that end wherever their last use turns out to be, outermost first.
    open_borrows: Vec<Value>,
    pub replaced: Vec<Inst>,
    /// Block arguments that nothing passes any more.
    pub dropped: Vec<Value>,
}

/// The stack slots and borrows that one instruction needs, outermost first.
#[derive(Default)]
pub struct Temporaries {
    held: SmallVec<Value, 4>,
    /// The instruction goes on using them after it has run.
    pub outlast_it: bool,
}

pub fn rewrite(mut edit: Rewrite<'_, '_>, mut survey: Survey, storage: Storage) {
    let defined = survey.opaque.iter().filter(|&&value| edit.def(value) != Def::Undef).count();
    edit.count(&OPAQUE_VALUES, defined as i64);
    edit.count(&PROJECTIONS, storage.projections as i64);
    let work = std::mem::take(&mut survey.work);
    let phis = survey.opaque.iter().copied().filter(|&value| edit.is_phi(value)).collect();
    let mut rewriter = Rewriter {
        edit,
        survey,
        storage,
        addresses: EntityMap::new(),
        entry_slots: Vec::new(),
        opened_slots: Vec::new(),
        open_borrows: Vec::new(),
        replaced: Vec::new(),
        dropped: phis,
    };
    rewriter.edit.set_addresses_lowered();
    rewriter.lower_arguments();
    work.into_iter().for_each(|inst| rewriter.lower(inst));
    rewriter.finish();
}

impl Rewriter<'_, '_> {
    /// The address of the opaque `value`, for use at `at`.
    pub fn address(&mut self, value: Value, at: Inst) -> Value {
        let (mut inner, mut outer) = (SmallVec::<Value, 4>::new(), value);
        let mut address = loop {
            if let Some(&address) = self.addresses.get(outer).filter(|&&known| self.edit.is_available_at(known, at)) {
                break address;
            }
            inner.push(outer);
            outer = match self.storage.home(outer) {
                Some(Home::Part(operand)) => self.edit.result(self.edit.user(operand)),
                Some(Home::Phi(phi)) => phi,
                Some(Home::Output(position)) => break self.edit.arguments(self.edit.entry())[position],
                Some(Home::Slot) => break self.function_slot(self.survey.get(outer).ty),
                None => {
                    assert_eq!(self.edit.def(outer), Def::Undef, "a value is used before it has an address");
                    break self.edit.undef(self.survey.get(outer).ty.address());
                }
            };
        };
        for value in inner.into_iter().rev() {
            if let Some(Home::Part(operand)) = self.storage.home(value) {
                address = self.part_address(operand, address, at);
            }
            self.addresses.insert(value, address);
        }
        address
    }

    /// The place in `whole` that an aggregate's `operand` initializes.
    pub fn part_address(&mut self, operand: Use, whole: Value, at: Inst) -> Value {
        let (user, part) = (self.edit.user(operand), self.edit.used_value(operand));
        let whole_type = self.survey.get(self.edit.result(user)).ty;
        let mut build = self.edit.before(at);
        let address = match build.opcode(user) {
            Opcode::Enum => {
                let case = build.member_reference(user).expect("an enum names its case");
                build.emit_value(format_args!("init_enum_data_addr {}, #{case}", build.typed(whole)))
            }
            Opcode::InitExistentialValue => {
                let formal = forms::formal_type(&build, user).expect("the survey saw it");
                build.emit_value(format_args!("init_existential_addr {}, {formal}", build.typed(whole)))
            }
            _ => {
                let aggregate = parts_of(&build, whole_type).expect("the survey saw the fields");
                build.project(&aggregate, whole, build.operand_index(operand))
            }
        };
        self.type_as(address, part)
    }

    /// Records that `address` has the type of `value`, and returns it.
    pub fn type_as(&mut self, address: Value, value: Value) -> Value {
        let ty = self.survey.get(value).ty;
        if self.edit.types().is_spellable(ty) {
            self.edit.set_result_type(address, ty.address());
        }
        address
    }

    /// A slot that lasts for as long as anything uses it.
    fn function_slot(&mut self, ty: Ty) -> Value {
        let opener = self.storage.opener(&self.edit, ty);
        let slot = self.allocate(opener.map_or(Point::Start(self.edit.entry()), Point::After), ty);
        if opener.is_some() { &mut self.opened_slots } else { &mut self.entry_slots }.push(slot);
        slot
    }

    fn allocate(&mut self, point: Point, ty: Ty) -> Value {
        self.edit.count(&STACK_SLOTS, 1);
        self.edit.at(point).alloc_stack(Attrs::empty(), ty)
    }

    pub fn temporary(&mut self, ty: Ty, at: Inst, temporaries: &mut Temporaries) -> Value {
        if temporaries.outlast_it {
            return self.function_slot(ty);
        }
        let slot = self.allocate(Point::Before(at), ty);
        temporaries.held.push(slot);
        slot
    }

    pub fn release(&mut self, temporaries: &Temporaries, at: Inst) {
        let mut build = self.edit.before(at);
        for &held in temporaries.held.iter().rev() {
            match build.defined_by(held, Opcode::AllocStack) {
                Some(_) => build.dealloc_stack(held),
                None => build.end_borrow(held),
            };
        }
    }

    /// `attrs` is `INIT` unless `target` holds a value.
    pub fn move_memory(&mut self, source: Value, target: Value, attrs: Attrs, at: Inst) {
        self.edit.count(&MOVES_INSERTED, 1);
        self.edit.before(at).copy_addr(Attrs::TAKE | attrs, source, target);
    }

    /// Does what a consuming use of `value` does that puts it at `target`.
    pub fn put(&mut self, value: Value, target: Value, attrs: Attrs, at: Inst) {
        let Held { handling, origin, .. } = self.survey.get(value);
        if origin.is_none() {
            self.edit.before(at).store(
                value,
                if handling == Handling::Trivial { Attrs::TRIVIAL } else { attrs },
                target,
            );
            return;
        }
        let empty_case = self.edit.defined_by(value, Opcode::Enum).filter(|&def| self.edit.operands(def).len() == 0);
        match empty_case {
            Some(def) if handling == Handling::Trivial && attrs == Attrs::INIT => self.inject_case(def, target, at),
            _ if handling == Handling::Owned => {
                let source = self.address(value, at);
                self.move_memory(source, target, attrs, at);
            }
            _ => {
                let source = self.address(value, at);
                self.edit.before(at).copy_addr(attrs, source, target);
            }
        }
    }

    /// Marks `address` as holding the case that the `enum` instruction `def` makes.
    pub fn inject_case(&mut self, def: Inst, address: Value, at: Inst) {
        let mut build = self.edit.before(at);
        let case = build.member_reference(def).expect("an enum names its case");
        build.emit(format_args!("inject_enum_addr {}, #{case}", build.typed(address)));
    }

    /// An address through which `at` can take or read `value`.
    pub fn pass(&mut self, value: Value, passing: Passing, at: Inst, temporaries: &mut Temporaries) -> Value {
        let Held { ty, handling, origin } = self.survey.get(value);
        if origin.is_some() && (passing == Passing::Lent || handling == Handling::Owned) {
            return self.address(value, at);
        }
        let slot = self.temporary(ty, at, temporaries);
        if passing == Passing::Consumed || handling == Handling::Trivial {
            self.put(value, slot, Attrs::INIT, at);
            return slot;
        }
        let mut build = self.edit.before(at);
        let borrow = (handling == Handling::Owned).then(|| build.begin_borrow(Attrs::empty(), value));
        let lent = build.emit_value(format_args!("store_borrow {} to {}", borrow.unwrap_or(value), build.typed(slot)));
        if let Some(borrow) = borrow.filter(|_| self.edit.types().is_spellable(ty)) {
            self.edit.set_result_type(borrow, ty);
        }
        if temporaries.outlast_it {
            self.open_borrows.extend(borrow.into_iter().chain([lent]));
        } else {
            temporaries.held.extend(borrow.into_iter().chain([lent]));
        }
        lent
    }

    /// The address at which `at` is to leave `value`.
    pub fn destination(&mut self, value: Value, at: Inst, temporaries: &mut Temporaries) -> Value {
        match self.survey.get(value) {
            Held { origin: Some(_), .. } => self.address(value, at),
            Held { ty, .. } => self.temporary(ty, at, temporaries),
        }
    }

    /// Makes the uses of `value` find it at `address`. The two may be one value, whose type has changed.
    pub fn receive(&mut self, value: Value, address: Value, at: Inst) {
        let held = self.survey.get(value);
        match held.origin {
            Some(Origin::Fresh) => {}
            Some(_) => drop(self.addresses.insert(value, address)),
            None if !self.edit.is_used(value) && held.handling != Handling::Owned => {}
            None => {
                let uses: SmallVec<Use, 4> = self.edit.uses(value).collect();
                let mut build = self.edit.before(at);
                let loaded = match held.handling {
                    Handling::Trivial => build.load(Attrs::TRIVIAL, address),
                    Handling::Owned => build.load(Attrs::TAKE, address),
                    Handling::Borrowed => build.load_borrow(address),
                };
                self.open_borrows.extend((held.handling == Handling::Borrowed).then_some(loaded));
                self.survey.held.insert(loaded, held);
                uses.into_iter().for_each(|operand| self.edit.set_operand(operand, loaded));
            }
        }
    }

    /// Makes the uses of the loadable `old` use `new`.
    pub fn substitute(&mut self, old: Value, new: Value) {
        if let Some(&held) = self.survey.held.get(old) {
            self.survey.held.insert(new, held);
        }
        self.edit.replace_uses(old, new);
    }

    /// The first instruction of each successor of the terminator `inst`.
    pub fn edge_starts(&self, inst: Inst) -> SmallVec<Inst, 2> {
        self.edit.successors(self.edit.block_of(inst)).iter().map(|&next| self.edit.first_inst(next)).collect()
    }

    /// Keeps a variable's lexical lifetime on the slot that holds `value`, if there is one.
    pub fn mark_lexical(&mut self, value: Value) {
        let root = self.storage.place(value).root;
        let slot = self.addresses.get(root).filter(|_| self.storage.home(root) == Some(Home::Slot));
        if let Some(alloc) = slot.and_then(|&slot| self.edit.def_inst(slot)) {
            self.edit.change_attrs(alloc, Attrs::empty(), Attrs::LEXICAL);
        }
    }

    fn finish(mut self) {
        for inst in std::mem::take(&mut self.replaced) {
            self.edit.erase(inst);
        }
        for argument in std::mem::take(&mut self.dropped) {
            self.edit.remove_argument(argument);
        }
        for borrow in std::mem::take(&mut self.open_borrows).into_iter().rev() {
            for point in self.after_last_uses(borrow) {
                self.edit.at(point).end_borrow(borrow);
            }
        }
        for &slot in &self.opened_slots {
            for point in self.after_last_uses(slot) {
                // A value may be left in its slot on the way to a trap.
                let (block, _) = point.resolve(&self.edit);
                if !self.edit.is_dead_end(block) || self.edit.is_in_loop(block) {
                    self.edit.at(point).dealloc_stack(slot);
                }
            }
        }
        let is_exit = |&block: &Block| self.edit.opcode(self.edit.terminator(block)).has(Flags::EXITS);
        for block in self.edit.blocks().filter(is_exit).collect::<Vec<_>>() {
            let exit = self.edit.terminator(block);
            for &slot in &self.entry_slots {
                self.edit.before(exit).dealloc_stack(slot);
            }
        }
        if !self.opened_slots.is_empty() {
            repair_stack_nesting(&mut self.edit);
        }
    }

    fn after_last_uses(&self, value: Value) -> SmallVec<Point, 4> {
        let f = &*self.edit;
        let (mut uses, mut liveness) = (TransitiveUses::of(f, value), Liveness::of(f, value));
        uses.add_reborrows(f, value);
        uses.users(f).for_each(|user| liveness.add(f, user, Interest::NonEnding));
        liveness.boundary(f).points(f)
    }
}
