//! Memory is initialized before it is read and destroyed once, field by field, and indirect
//! arguments keep their conventions. Only a function with ownership promises this.
//!
//! Types are looked at only once a rule seems broken: a trivial value need not be destroyed, an
//! empty one need not be initialized, and an enum may be in a trivial case.

use std::ops::Range;

use smallvec::SmallVec;

use super::flow::Flow;
use super::named;
use super::traps::Trapped;
use crate::ir::{Attrs, Block, Function, Inst, InstData, MemoryUse, Opcode, Ownership, Use, Value};
use crate::types::{Convention, DeclKind, Parameter, Shape, Signature, Truth, Ty};

type Leaves = Range<u32>;

#[derive(Clone, Copy)]
enum Expected {
    Initialized,
    /// Only what is not trivial must be initialized to be destroyed.
    Destroyable,
    Destroyed,
}

/// Aggregates are searched this deep for an enum or for a field that takes space.
const MAX_TYPE_DEPTH: u32 = 6;

impl<'a> Flow<'_, 'a> {
    pub fn start_memory(&mut self) {
        let f = self.f;
        for (argument, parameter) in indirect_arguments(f) {
            if !self.ignores(argument) {
                self.receive(argument, parameter);
            }
        }
    }

    /// Starts tracking an address that the function is given.
    fn receive(&mut self, address: Value, parameter: &Parameter<'_>) {
        use Convention::{In, InGuaranteed, Inout, InoutAliasable, Out};
        if matches!(parameter.convention, In | InGuaranteed | Inout | InoutAliasable | Out)
            && let Some(leaves) = self.locations.add(self.f, address)
            && parameter.convention != Out
        {
            self.fill(leaves, true);
        }
    }

    #[inline]
    fn fill(&mut self, leaves: Leaves, is_owed: bool) {
        let state = self.state_mut();
        state.initialized.set_range(leaves.clone(), true);
        state.owed.set_range(leaves, is_owed);
    }

    #[inline]
    fn empty(&mut self, leaves: Leaves) {
        let state = self.state_mut();
        state.initialized.set_range(leaves.clone(), false);
        state.owed.set_range(leaves, false);
    }

    /// Starts or stops tracking the addresses that `inst` provides or takes back.
    #[inline]
    pub fn track_memory(&mut self, inst: Inst) {
        let f = self.f;
        match f.opcode(inst) {
            _ if !f.has_ownership() => {}
            Opcode::AllocStack if !f.has_attr(inst, Attrs::DYNAMIC_LIFETIME) => {
                self.locations.add(f, f.result(inst));
            }
            Opcode::BeginApply => yielded_addresses(f, inst).for_each(|(address, it)| self.receive(address, it)),
            Opcode::EndApply | Opcode::AbortApply => self.end_coroutine(inst),
            _ => {}
        }
    }

    #[inline]
    pub fn access_memory(&mut self, inst: Inst, data: &InstData<'_>) {
        let f = self.f;
        // A call reads and takes its arguments before it initializes its results.
        for operand in data.operand_uses().rev() {
            if let Some(leaves) = self.locations.of(f.used_value(operand)) {
                self.access(inst, operand, leaves);
            }
        }
    }

    #[inline]
    fn access(&mut self, inst: Inst, operand: Use, leaves: Leaves) {
        let f = self.f;
        let (opcode, address) = (f.opcode(inst), f.used_value(operand));
        match (opcode, f.memory_use(operand)) {
            (Opcode::InjectEnumAddr, _) => self.inject_case(inst, leaves),
            (Opcode::UncheckedTakeEnumDataAddr, _) => {
                self.require_initialized(inst, leaves.clone());
                if f.member_name(inst).is_some_and(|case| may_be_trivial_case(f, address, case)) {
                    self.state_mut().owed.set_range(leaves, false);
                }
            }
            (Opcode::OpenExistentialAddr, _) => self.require_initialized(inst, leaves),
            (Opcode::InitEnumDataAddr | Opcode::InitExistentialAddr, _) => {
                if self.lifetimes.link(address).is_immutable {
                    self.fault(inst, address, "is borrowed memory, and is written");
                }
                self.require_destroyed(inst, leaves.clone());
                // Swift need not store a payload that takes no space, and nothing else completes an existential.
                let is_empty = || f.value_type(f.result(inst)).is_some_and(|payload| may_be_empty(f, payload, 0));
                if opcode == Opcode::InitExistentialAddr && is_empty() {
                    self.fill(leaves, false);
                }
            }
            (Opcode::EndBorrow, _) => self.empty(leaves),
            (Opcode::DebugValue | Opcode::MergeIsolationRegion, _) => {}
            // Swift accepts any memory under a reborrow.
            (Opcode::LoadBorrow, _) if f.users(f.result(inst)).any(|user| f.opcode(user) == Opcode::Br) => {}
            // A closure may capture memory that is initialized later, or by the closure.
            (Opcode::PartialApply, MemoryUse::Read | MemoryUse::Modify) => {}
            (Opcode::MarkDependence, _) if self.lifetimes.link(f.operand(inst, 0)).closure.is_some() => {}
            // A callee may be known to read only some fields.
            (_, MemoryUse::Read) if opcode.is_apply() => {
                if !self.state.initialized.has_any(leaves.clone(), true) {
                    self.require_initialized(inst, leaves);
                }
            }
            (_, MemoryUse::Read | MemoryUse::TakeOnSuccess) => self.require_initialized(inst, leaves),
            (_, MemoryUse::Modify) => {
                self.require_initialized(inst, leaves.clone());
                self.fill(leaves, true);
            }
            (_, MemoryUse::Take) => {
                self.require_initialized(inst, leaves.clone());
                self.empty(leaves);
            }
            (_, MemoryUse::Destroy) => {
                self.require_destroyable(inst, leaves.clone());
                self.empty(leaves);
            }
            (_, MemoryUse::Assign) => {
                self.require_destroyable(inst, leaves.clone());
                self.fill(leaves, true);
            }
            (_, MemoryUse::Init) => {
                self.require_destroyed(inst, leaves.clone());
                if !is_error_argument(f, operand) {
                    self.fill(leaves, opcode != Opcode::StoreBorrow && !f.has_attr(inst, Attrs::TRIVIAL));
                }
            }
            (_, MemoryUse::InitOnEdge | MemoryUse::Dealloc) => {
                self.require_destroyed(inst, leaves.clone());
                self.empty(leaves);
            }
            (_, MemoryUse::None | MemoryUse::Project | MemoryUse::EndScope | MemoryUse::Escape) => {}
        }
    }

    fn inject_case(&mut self, inst: Inst, leaves: Leaves) {
        let f = self.f;
        let (address, case) = (f.operand(inst, 0), f.member_name(inst).unwrap_or(""));
        let cases = f.value_type(address).and_then(|ty| f.type_scope().members(ty));
        match cases.and_then(|cases| cases.iter().find(|field| field.name == case)).map(|field| field.ty) {
            Some(None) => self.require_destroyed(inst, leaves.clone()),
            Some(Some(payload)) if !may_be_empty(f, payload, 0) => self.require_initialized(inst, leaves.clone()),
            _ => {}
        }
        self.fill(leaves, !may_be_trivial_case(f, address, case));
    }

    fn end_coroutine(&mut self, end: Inst) {
        let f = self.f;
        for (address, yielded) in f.def_inst(f.operand(end, 0)).into_iter().flat_map(|it| yielded_addresses(f, it)) {
            if let Some(leaves) = self.locations.of(address) {
                self.give_back(end, leaves.clone(), yielded.convention != Convention::In);
                self.empty(leaves);
            }
        }
    }

    pub fn check_arguments_at_exit(&mut self, exit: Inst) {
        let f = self.f;
        for (argument, parameter) in indirect_arguments(f) {
            let Some(leaves) = self.locations.of(argument) else { continue };
            let is_initialized = match parameter.convention {
                Convention::Out if is_error(f.signature(), parameter) => f.opcode(exit) == Opcode::ThrowAddr,
                Convention::Out => f.opcode(exit) == Opcode::Return,
                convention => convention != Convention::In,
            };
            self.give_back(exit, leaves, is_initialized);
        }
    }

    fn give_back(&mut self, at: Inst, leaves: Leaves, is_initialized: bool) {
        if is_initialized { self.require_initialized(at, leaves) } else { self.require_destroyed(at, leaves) }
    }

    /// For each edge of a switch, whether it may be taken for a case with nothing to destroy.
    #[inline]
    pub fn trivial_edges(&self, block: Block) -> SmallVec<bool, 4> {
        let (f, switch) = (self.f, self.f.terminator(block));
        let may_track_more = || f.may_contain(Opcode::AllocStack) || f.may_contain(Opcode::BeginApply);
        match f.opcode(switch) {
            _ if !f.has_ownership() || (self.locations.is_empty() && !may_track_more()) => SmallVec::new(),
            Opcode::SwitchValue => f.successors(block).iter().map(|_| true).collect(),
            Opcode::SwitchEnum => {
                let has_payload = |&target| f.arguments(target).iter().any(|&it| f.ownership(it) != Ownership::None);
                let has_default = f.body_text(switch).contains(", default ");
                let last = f.successors(block).last().filter(|_| has_default);
                f.successors(block).iter().map(|target| Some(target) == last || !has_payload(target)).collect()
            }
            Opcode::SwitchEnumAddr => (f.switch_cases(switch))
                .map(|(case, _)| case.is_none_or(|case| may_be_trivial_case(f, f.operand(switch, 0), case)))
                .collect(),
            _ => SmallVec::new(),
        }
    }

    /// Applies what the terminator of `block` does to memory on its edge number `index` only.
    pub fn take_memory_edge(&mut self, block: Block, index: usize, is_trivial_case: bool) {
        let (f, terminator) = (self.f, self.f.terminator(block));
        if is_trivial_case {
            self.state_mut().is_past_trivial_case = true;
            let switched = f.operand(terminator, 0);
            let load = f.def_inst(switched).filter(|&def| matches!(f.opcode(def), Opcode::LoadBorrow | Opcode::Load));
            if let Some(leaves) = self.locations.of(load.map_or(switched, |load| f.operand(load, 0))) {
                self.state_mut().owed.set_range(leaves, false);
            }
        } else if matches!(f.opcode(terminator), Opcode::TryApply | Opcode::CheckedCastAddrBr) {
            for operand in f.operand_uses(terminator).rev() {
                let Some(leaves) = self.locations.of(f.used_value(operand)) else { continue };
                match f.memory_use(operand) {
                    MemoryUse::InitOnEdge if is_error_argument(f, operand) == (index == 1) => self.fill(leaves, true),
                    MemoryUse::TakeOnSuccess if index == 0 => self.empty(leaves),
                    _ => {}
                }
            }
        }
    }

    /// Where paths meet, memory that one leaves to be destroyed must be initialized on all.
    pub fn settle_memory(&mut self, block: Block) {
        if self.state.owed.is_subset_of(&self.state.initialized) {
            return;
        }
        let disputed: SmallVec<u32, 4> = self.state.owed.difference(&self.state.initialized).collect();
        for leaf in disputed {
            if !self.f.is_dead_end(block) {
                let is_leak = self.needs_destroying(leaf);
                self.judge(self.f.first_inst(block), leaf, is_leak, "is initialized on only some paths to here");
            }
            self.state_mut().owed.set(leaf, false);
        }
    }

    #[inline]
    fn require_initialized(&mut self, at: Inst, leaves: Leaves) {
        if self.state.initialized.has_any(leaves.clone(), false) {
            self.judge_each(at, leaves, Expected::Initialized);
        }
    }

    #[inline]
    fn require_destroyable(&mut self, at: Inst, leaves: Leaves) {
        if self.state.initialized.has_any(leaves.clone(), false) {
            self.judge_each(at, leaves, Expected::Destroyable);
        }
    }

    #[inline]
    fn require_destroyed(&mut self, at: Inst, leaves: Leaves) {
        if self.state.owed.has_any(leaves.clone(), true) {
            self.judge_each(at, leaves, Expected::Destroyed);
        }
    }

    /// Asks the type of each of `leaves` that is not as expected whether that matters.
    #[inline(never)]
    fn judge_each(&mut self, at: Inst, leaves: Leaves, expected: Expected) {
        let unexpected: SmallVec<u32, 4> = match expected {
            Expected::Destroyed => self.state.owed.find_in(leaves, true).collect(),
            _ => self.state.initialized.find_in(leaves, false).collect(),
        };
        for leaf in unexpected {
            let (is_fault, message) = match expected {
                Expected::Initialized => (self.takes_space(leaf), "is not initialized"),
                Expected::Destroyable => (self.has_something_to_destroy(leaf), "is destroyed, and is not initialized"),
                Expected::Destroyed => (self.needs_destroying(leaf), "still holds a value, which leaks"),
            };
            self.judge(at, leaf, is_fault, message);
        }
    }

    fn takes_space(&self, leaf: u32) -> Truth {
        let types = self.locations.leaf(leaf).types(self.f);
        types.map_or(Truth::Unknown, |types| types.iter().any(|&ty| !may_be_empty(self.f, ty, 0)).into())
    }

    fn is_trivial(&self, leaf: u32) -> Truth {
        let types = self.locations.leaf(leaf).types(self.f);
        types.map_or(Truth::Unknown, |types| types.iter().fold(Truth::Yes, |all, &ty| all.and(self.f.is_trivial(ty))))
    }

    /// An empty type may be noncopyable or nonescapable, and so not trivial.
    fn has_something_to_destroy(&self, leaf: u32) -> Truth {
        let types = self.locations.leaf(leaf).types(self.f).unwrap_or_default();
        let has_deinit = types.iter().any(|&ty| self.f.facts(ty).contains_deinit.is_yes());
        (!self.is_trivial(leaf)).and(self.takes_space(leaf).or(has_deinit.into()))
    }

    fn needs_destroying(&self, leaf: u32) -> Truth {
        let f = self.f;
        let holds_enum = || {
            let mut address = self.locations.leaf(leaf).address;
            // A field of a payload is absent in a trivial case.
            while let Some(def) = f.def_inst(address).filter(|&def| f.opcode(def).info().operands.len() == 1) {
                if matches!(f.opcode(def), Opcode::InitEnumDataAddr | Opcode::UncheckedTakeEnumDataAddr) {
                    return true;
                }
                address = f.operand(def, 0);
            }
            self.locations.leaf(leaf).types(f).is_none_or(|types| types.iter().any(|&ty| may_hold_enum(f, ty, 0)))
        };
        match self.is_trivial(leaf) {
            Truth::Yes => Truth::No,
            _ if self.state.is_past_trivial_case && holds_enum() => Truth::No,
            trivial => !trivial,
        }
    }

    fn judge(&mut self, at: Inst, leaf: u32, is_fault: Truth, message: &str) {
        let address = self.locations.leaf(leaf).address;
        match is_fault {
            Truth::Yes if self.trapped.get_or_init(|| Trapped::of(self.f)).contains(at) => {}
            Truth::Yes => self.findings.report(at, format_args!("the memory at {} {message}", named(self.f, address))),
            Truth::Unknown => drop(self.findings.unchecked.insert(address)),
            Truth::No => {}
        }
    }
}

fn indirect_arguments<'a>(f: &Function<'a>) -> impl Iterator<Item = (Value, &'a Parameter<'a>)> {
    let arguments = if f.has_ownership() { f.arguments(f.entry()) } else { &[] };
    let addresses = arguments.iter().enumerate().filter(|&(_, &argument)| f.is_address(argument));
    addresses.filter_map(|(index, &argument)| Some((argument, f.signature().argument(index, arguments.len())?)))
}

fn yielded_addresses<'a>(f: &Function<'a>, begin: Inst) -> impl Iterator<Item = (Value, &'a Parameter<'a>)> {
    let yields = f.call(begin).map_or(&[][..], |call| call.signature.yields);
    f.results(begin).zip(yields).filter(|&(value, _)| f.is_address(value))
}

fn is_error<'a>(signature: &Signature<'a>, parameter: &Parameter<'a>) -> bool {
    signature.error.as_ref().is_some_and(|error| std::ptr::eq(error, parameter))
}

/// Whether `operand` is where a callee puts its indirect error.
fn is_error_argument(f: &Function<'_>, operand: Use) -> bool {
    f.call(f.user(operand)).is_some_and(|call| f.parameter_of(operand).is_some_and(|it| is_error(call.signature, it)))
}

/// Whether the enum at `address` may have nothing to destroy in `case`.
fn may_be_trivial_case(f: &Function<'_>, address: Value, case: &str) -> bool {
    let payload = f.value_type(address).and_then(|ty| f.type_scope().member_type(ty, case));
    payload.is_none_or(|payload| !f.is_trivial(payload).is_no())
}

fn may_be_empty(f: &Function<'_>, ty: Ty, depth: u32) -> bool {
    match (f.type_scope().component_types(ty), f.types().shape(ty)) {
        (Some(parts), _) => depth > MAX_TYPE_DEPTH || parts.iter().all(|&part| may_be_empty(f, part, depth + 1)),
        (_, Shape::Builtin("FixedArray")) => true,
        (_, Shape::Builtin(_) | Shape::Function(_) | Shape::Named { name: "Optional", .. }) => false,
        (_, Shape::Named { name, .. }) if !name.contains('.') && f.type_scope().is_generic_parameter(ty) => false,
        _ if f.type_scope().members(ty).is_some_and(|cases| cases.len() > 1) => false,
        _ => !f.is_trivial(ty).is_no(),
    }
}

fn may_hold_enum(f: &Function<'_>, ty: Ty, depth: u32) -> bool {
    match (f.type_scope().component_types(ty), f.types().shape(ty)) {
        (Some(parts), _) => depth > MAX_TYPE_DEPTH || parts.iter().any(|&part| may_hold_enum(f, part, depth + 1)),
        (_, Shape::Named { .. } | Shape::Wrapped(..)) if !f.type_scope().is_generic_parameter(ty) => {
            f.type_scope().declaration(ty).is_none_or(|decl| decl.kind == DeclKind::Enum)
        }
        _ => false,
    }
}
