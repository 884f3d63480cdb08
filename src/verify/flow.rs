//! Walks the reachable blocks in reverse postorder, carrying a [`State`] along each edge.
//!
//! In valid SIL the same lifetimes are open on every edge into a block, so one round is nearly
//! always enough. Another is needed only if a back edge weakens what its loop assumed.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use cranelift_entity::EntityRef;

use super::bits::Bits;
use super::coroutines::Phase;
use super::lifetimes::Lifetimes;
use super::locations::Locations;
use super::phis::Phis;
use super::reach::Focus;
use super::stack::StackTop;
use super::traps::Trapped;
use super::{Findings, Strictness};
use crate::ir::{Block, EntityMap, Flags, Function, Inst, InstData, Opcode, Value};

/// Each round is sound on its own. More could only find faults that cross this many back edges.
const MAX_ROUNDS: usize = 4;

thread_local! {
    static SPARE_LIFETIMES: Cell<Option<Box<Lifetimes>>> = const { Cell::new(None) };
}

/// What holds at one point of the function.
#[derive(Clone, Default)]
pub(super) struct State {
    /// The lifetimes that are open on every path here.
    pub open: Bits,
    pub stack: StackTop,
    pub phase: Phase,
    /// The leaves of memory that are initialized on every path here.
    pub initialized: Bits,
    /// The leaves that on some path hold a value to destroy, unless their type is trivial.
    pub owed: Bits,
    /// Every path here took a switch's edge for a trivial case, so any enum may be in that case.
    pub is_past_trivial_case: bool,
}

pub(super) struct Flow<'w, 'a> {
    pub f: &'w Function<'a>,
    pub strictness: Strictness,
    /// `None` for everything.
    focus: Option<&'w Focus>,
    pub findings: &'w mut Findings,
    /// Most blocks change nothing, so edges share it until one does.
    pub state: Rc<State>,
    pub lifetimes: Box<Lifetimes>,
    pub phis: Phis,
    pub locations: Locations<'a>,
    pub trapped: OnceCell<Trapped>,
    /// Each stack allocation of this round, with the top before it.
    pub allocations: Vec<(Inst, StackTop)>,
    /// The state at the start of each block that is yet to be walked, and of each loop header.
    entries: Vec<Option<Rc<State>>>,
    /// What the back edges of earlier rounds brought to each loop header.
    carried: EntityMap<Block, State>,
    pub needs_another_round: bool,
}

pub(super) fn check(f: &Function<'_>, strictness: Strictness, focus: Option<&Focus>, findings: &mut Findings) {
    let mut flow = Flow {
        f,
        strictness,
        focus,
        findings,
        state: Rc::default(),
        lifetimes: SPARE_LIFETIMES.take().unwrap_or_default(),
        phis: Phis::default(),
        locations: Locations::default(),
        trapped: OnceCell::new(),
        allocations: Vec::with_capacity(16),
        entries: Vec::new(),
        carried: EntityMap::new(),
        needs_another_round: false,
    };
    for _ in 0..MAX_ROUNDS {
        flow.round();
        if !std::mem::take(&mut flow.needs_another_round) || !flow.findings.violations.is_empty() {
            break;
        }
        flow.state = Rc::default();
    }
    SPARE_LIFETIMES.set(Some(flow.lifetimes));
}

impl<'a> Flow<'_, 'a> {
    #[inline(always)]
    pub fn state_mut(&mut self) -> &mut State {
        // `Rc::make_mut` alone would be a call each time.
        if Rc::strong_count(&self.state) > 1 {
            Rc::make_mut(&mut self.state);
        }
        Rc::get_mut(&mut self.state).expect("it is not shared")
    }

    /// Whether the walk leaves `value` alone: no rule is about it, or it is out of focus.
    #[inline]
    pub fn ignores(&self, value: Value) -> bool {
        self.focus.is_some_and(|focus| !focus.has_value(value)) || self.f.is_plain_object(value)
    }

    fn round(&mut self) {
        let f = self.f;
        self.lifetimes.reset(f);
        self.locations.reset();
        self.allocations.clear();
        self.start_memory();
        self.walk(f.entry());
        if f.successors(f.entry()).is_empty() {
            return;
        }
        self.entries.clear();
        self.entries.resize(f.block_capacity(), None);
        for pair in f.cfg().reverse_postorder().windows(2) {
            self.leave(pair[0], Some(pair[1]));
            if !self.findings.violations.is_empty() {
                return;
            }
            self.enter(pair[1]);
            self.walk(pair[1]);
        }
        f.cfg().reverse_postorder().last().into_iter().for_each(|&last| self.leave(last, None));
    }

    fn enter(&mut self, block: Block) {
        let f = self.f;
        // Without an entry, the state was left in place by the one predecessor.
        let Some(entry) = self.entries[block.index()].take() else { return };
        self.state = entry;
        if f.predecessors(block).len() > 1 {
            if let Some(carried) = self.carried.get(block) {
                Rc::make_mut(&mut self.state).meet(carried);
            }
            self.settle_memory(block);
            if f.predecessors(block).iter().any(|&from| self.is_back_edge(from, block)) {
                self.entries[block.index()] = Some(self.state.clone());
            }
        }
    }

    fn walk(&mut self, block: Block) {
        let f = self.f;
        self.define_arguments(block);
        let (focus, follows_stack) = (self.focus, self.focus.is_none_or(|focus| focus.has_stack));
        let is_of_interest = follows_stack || focus.is_some_and(|focus| focus.has_block(block));
        let (tables, mut next) = (f.storage.tables(), is_of_interest.then(|| f.first_inst(block)));
        while let Some(inst) = next {
            let data = tables.inst(inst);
            next = data.next.expand();
            if data.may_nest && follows_stack {
                self.nest_on_stack(inst);
            }
            if focus.is_some_and(|focus| !focus.has_inst(inst)) {
                continue;
            }
            let uses_watched = tables.operands(data).iter().any(|used| self.lifetimes.is_watched(used.value));
            // Most instructions only compute plain objects from plain objects, which no rule is about.
            if uses_watched
                || data.opcode == Opcode::BeginApply
                || !tables.results(data).iter().all(|result| result.is_known_to_be_plain())
            {
                self.step(inst, data, uses_watched);
            }
        }
        let terminator = f.terminator(block);
        if f.opcode(terminator).has(Flags::EXITS) || f.opcode(terminator) == Opcode::Yield {
            self.check_phase(terminator);
        }
        if f.opcode(terminator).has(Flags::EXITS) {
            self.check_all_ended(terminator);
            self.check_stack_is_empty(terminator);
            self.check_arguments_at_exit(terminator);
        }
    }

    #[inline(always)]
    fn step(&mut self, inst: Inst, data: &InstData<'a>, uses_watched: bool) {
        let f = self.f;
        if uses_watched {
            self.use_operands(inst, data);
        }
        if data.opcode == Opcode::BeginApply || f.results(inst).any(|result| !f.is_plain_object(result)) {
            self.define_results(inst);
        }
        if data.may_nest {
            self.track_memory(inst);
        }
        if uses_watched {
            self.access_memory(inst, data);
        }
    }

    /// Carries the state to the successors of `block`. `next` is the block that is walked after it.
    fn leave(&mut self, block: Block, next: Option<Block>) {
        let (f, successors) = (self.f, self.f.successors(block));
        let terminator = f.terminator(block);
        let is_same_on_each_edge = match f.opcode(terminator) {
            Opcode::Br => f.operand_uses(terminator).len() == 0,
            opcode => opcode == Opcode::CondBr && f.operand_uses(terminator).len() == 1,
        };
        let trivial_edges = if is_same_on_each_edge { Default::default() } else { self.trivial_edges(block) };
        for (index, &target) in successors.iter().enumerate() {
            let is_last = index + 1 == successors.len();
            let mut kept = None;
            if !is_same_on_each_edge {
                kept = (!is_last).then(|| self.state.clone());
                self.pass_arguments(block, index);
                self.advance_phase(terminator, index);
                self.take_memory_edge(block, index, trivial_edges.get(index) == Some(&true));
            }
            let stays_in_place =
                (is_last || is_same_on_each_edge) && next == Some(target) && f.predecessors(target).len() == 1;
            if !stays_in_place {
                self.arrive(block, target);
            }
            if let Some(kept) = kept {
                self.state = kept;
            }
        }
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.f.cfg().position(from) >= self.f.cfg().position(to)
    }

    fn arrive(&mut self, from: Block, target: Block) {
        if !Rc::ptr_eq(self.entries[target.index()].get_or_insert_with(|| self.state.clone()), &self.state) {
            self.join(from, target);
        }
    }

    /// Adds the state to the other one that `target` is reached with.
    #[inline(never)]
    fn join(&mut self, from: Block, target: Block) {
        let (at, Some(mut entry)) = (self.f.terminator(from), self.entries[target.index()].take()) else { return };
        // Lifetimes and allocations may be left open on the way to a dead end.
        if (entry.open != self.state.open || entry.stack != self.state.stack) && !self.f.is_dead_end(target) {
            self.check_same_lifetimes(at, &entry.open, &self.state.clone().open);
            self.check_same_stack(at, entry.stack, self.state.stack);
        }
        self.check_same_phase(at, entry.phase, self.state.phase);
        if !self.is_back_edge(from, target) {
            Rc::make_mut(&mut entry).meet(&self.state);
        } else if entry.is_weakened_by(&self.state) {
            self.carried.get_or_insert_with(target, || State::clone(&self.state)).meet(&self.state);
            self.needs_another_round = true;
        }
        self.entries[target.index()] = Some(entry);
    }
}

impl State {
    fn meet(&mut self, other: &Self) {
        self.open.intersect_with(&other.open);
        self.stack = if self.stack == other.stack { self.stack } else { StackTop::Unknown };
        self.initialized.intersect_with(&other.initialized);
        self.owed.union_with(&other.owed);
        self.is_past_trivial_case &= other.is_past_trivial_case;
    }

    fn is_weakened_by(&self, other: &Self) -> bool {
        !(self.open.is_subset_of(&other.open)
            && self.initialized.is_subset_of(&other.initialized)
            && other.owed.is_subset_of(&self.owed))
    }
}
