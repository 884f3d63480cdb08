//! How far edits can have broken a function that was valid as it was parsed.
//!
//! A rule of structure is about one instruction and the definitions of its operands. A rule of lifetimes
//! or memory is about one value and those that it is derived from. So the rest still holds.

use cranelift_entity::EntityRef;

use crate::ir::{Block, EntitySet, Flags, Function, Inst, Opcode, TypeRule, Value, Worklist};

/// Following one edit costs about as much as checking this many instructions.
const INSTS_PER_EDIT: usize = 5;

pub(super) struct Reach {
    /// Those whose structure must be checked.
    pub insts: EntitySet<Inst>,
    /// A stack allocation or a deallocation was edited.
    affects_stack: bool,
}

impl Reach {
    /// `None` if any part of `f` may be broken, or so much of it that it is quicker to check it all.
    pub fn of_edits(f: &Function<'_>) -> Option<Self> {
        let edited = f.edited_insts().filter(|edits| edits.len() * INSTS_PER_EDIT < f.inst_count())?;
        let mut changed: Worklist<Inst> = edited.iter().copied().collect();
        let mut reach = Self { insts: EntitySet::new(), affects_stack: false };
        while let Some(inst) = changed.pop() {
            let data = &f.storage.insts[inst];
            let may_end_block = data.opcode.has(Flags::TERMINATOR) || data.opcode == Opcode::Unknown;
            if may_end_block && (data.block.is_none() || data.next.is_some()) {
                return None;
            }
            reach.affects_stack |= data.may_nest && !is_of_erased_slot(f, inst);
            reach.insts.insert(inst);
            // It may have taken the place of the last.
            reach.insts.extend(data.prev.expand().filter(|_| data.next.is_none()));
            for user in f.results(inst).flat_map(|result| f.users(result)) {
                reach.insts.insert(user);
                reach.affects_stack |= f.deallocates_stack(user);
                // Whether its result is an address follows its operand.
                changed.extend((f.opcode(user).info().result_type == TypeRule::Operand(0)).then_some(user));
            }
        }
        // The rules of these look at more than their operands' definitions.
        let far_sighted = [Opcode::ExtendLifetime, Opcode::DropDeinit, Opcode::DestructureStruct];
        f.for_each_among(&far_sighted, |inst| _ = reach.insts.insert(inst));
        Some(reach)
    }
}

/// Whether `inst` was erased along with the `alloc_stack` that it is or frees. The others nest as they did.
fn is_of_erased_slot(f: &Function<'_>, inst: Inst) -> bool {
    let was_only_erased = |inst| f.is_erased(inst) && !f.storage.insts[inst].is_edited;
    was_only_erased(inst)
        && match f.opcode(inst) {
            Opcode::DeallocStack => f.defined_by(f.operand(inst, 0), Opcode::AllocStack).is_some_and(was_only_erased),
            opcode => opcode == Opcode::AllocStack,
        }
}

/// The values that a walk follows. It takes all others for plain objects.
pub(super) struct Focus {
    values: Vec<bool>,
    /// Their definitions and users.
    insts: Vec<bool>,
    /// The blocks of `insts`.
    blocks: Vec<bool>,
    pub has_stack: bool,
}

impl Focus {
    /// The values that edits gave or took a use or a definition, and all that are connected to them.
    pub fn on_edits(f: &Function<'_>, reach: &Reach) -> Self {
        let (values, insts) = (vec![false; f.value_capacity()], vec![false; f.inst_capacity()]);
        let mut focus = Self { values, insts, blocks: vec![false; f.block_capacity()], has_stack: reach.affects_stack };
        let mut pending = f.storage.replaced_operands.clone();
        for &inst in f.edited_insts().unwrap_or_default() {
            pending.extend(f.operands(inst));
            focus.add_inst(f, inst, &mut pending);
        }
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut focus.values[value.index()], true) {
                focus.add_neighbours(f, value, &mut pending);
            }
        }
        focus
    }

    fn add_neighbours(&mut self, f: &Function<'_>, value: Value, pending: &mut Vec<Value>) {
        f.users(value).for_each(|user| self.add_inst(f, user, pending));
        match f.def_inst(value) {
            Some(def) if has_rules(f, value) => self.add_inst(f, def, pending),
            None if has_rules(f, value) => {
                let from = f.predecessors(f.def_block(value));
                from.iter().for_each(|&from| self.add_inst(f, f.terminator(from), pending));
            }
            _ => {}
        }
    }

    /// What `inst` defines, as results or as its successors' arguments, may be derived from any operand.
    fn add_inst(&mut self, f: &Function<'_>, inst: Inst, pending: &mut Vec<Value>) {
        if std::mem::replace(&mut self.insts[inst.index()], true) {
            return;
        }
        if !f.is_erased(inst) {
            self.blocks[f.block_of(inst).index()] = true;
        }
        let known = pending.len();
        pending.extend(f.results(inst).filter(|&result| has_rules(f, result)));
        if !f.is_erased(inst) && f.is_terminator(inst) {
            let arguments = f.successors(f.block_of(inst)).iter().flat_map(|&target| f.arguments(target));
            pending.extend(arguments.filter(|&&argument| has_rules(f, argument)));
        }
        if pending.len() > known {
            pending.extend(f.operands(inst));
        }
    }

    #[inline]
    pub fn has_value(&self, value: Value) -> bool {
        self.values[value.index()]
    }

    #[inline]
    pub fn has_block(&self, block: Block) -> bool {
        self.blocks[block.index()]
    }

    #[inline]
    pub fn has_inst(&self, inst: Inst) -> bool {
        self.insts[inst.index()]
    }
}

/// A coroutine's token has a lifetime even in a function without ownership.
fn has_rules(f: &Function<'_>, value: Value) -> bool {
    !f.is_plain_object(value) || f.defined_by(value, Opcode::BeginApply).is_some()
}
