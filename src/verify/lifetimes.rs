//! Each lifetime ends once on every path to an exit, and nothing that depends on it is used after.
//!
//! A lifetime is that of an owned value, a borrow, an access, a coroutine or a stack slot. Other
//! values need the lifetimes that they are derived from, and a scope needs the one around it.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::aliasing::Path;
use super::bits::Bits;
use super::flow::Flow;
use super::named;
use crate::ir::{
    Attrs, EntityMap, EntitySet, Function, Inst, InstData, MemoryUse, Opcode, OperandOwnership, Ownership, Role, Use,
    Value,
};

/// A value keeps at most this many needs, so that wide aggregates and phis stay cheap.
pub(super) const MAX_NEEDS: usize = 32;

/// Something that must hold wherever a value is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// The lifetime of this value is open.
    Open(Value),
    /// The memory at this address has not been written.
    Unwritten(Value),
    /// The memory at this address has not been freed.
    Allocated(Value),
}

pub(super) type Needs = SmallVec<Need, 4>;

/// What the walk knows of one value.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    /// Its own lifetime, as a bit of [`super::flow::State::open`].
    pub lifetime: Option<u32>,
    /// A range of [`Lifetimes::needs`].
    needs: (u32, u32),
    /// The on-stack closure that it is, holds or borrows. That value's needs are the captures.
    pub closure: Option<Value>,
    /// It is an address that may only be read.
    pub is_immutable: bool,
}

#[derive(Default)]
pub(super) struct Lifetimes {
    /// The first is that of every value that no rule is about. The others are addresses, or have ownership or a lifetime.
    links: Vec<Link>,
    /// For each value, an index into `links`.
    link_numbers: Vec<u32>,
    needs: Vec<Need>,
    /// The value of each lifetime.
    owners: Vec<Value>,
    /// For each root of addresses, the lifetimes that need memory there.
    watchers: EntityMap<Value, Bits>,
    /// The operands whose lifetimes the current instruction ends.
    ending: Vec<Value>,
    /// The operands of the current block's `extend_lifetime`s so far.
    pub extended: EntitySet<Value>,
}

impl Lifetimes {
    pub fn reset(&mut self, f: &Function<'_>) {
        self.links.clear();
        self.links.push(Link::default());
        self.link_numbers.clear();
        self.link_numbers.resize(f.value_capacity(), 0);
        self.needs.clear();
        self.owners.clear();
        self.watchers.clear();
    }

    #[inline]
    pub fn is_watched(&self, value: Value) -> bool {
        self.link_numbers[value.index()] != 0
    }

    #[inline]
    fn record(&mut self, value: Value, link: Link) {
        self.link_numbers[value.index()] = self.links.len() as u32;
        self.links.push(link);
    }

    #[inline]
    pub fn link(&self, value: Value) -> Link {
        self.links[self.link_numbers[value.index()] as usize]
    }

    #[inline]
    pub fn needs(&self, value: Value) -> &[Need] {
        self.needs_in(self.link(value))
    }

    #[inline]
    fn needs_in(&self, Link { needs: (start, end), .. }: Link) -> &[Need] {
        &self.needs[start as usize..end as usize]
    }

    /// Adds to `needs` what a value derived from `value` needs.
    pub fn add_anchors(&self, f: &Function<'_>, value: Value, needs: &mut Needs) {
        match self.link(value).lifetime {
            Some(lifetime) if f.is_ownership_certain(value) => {
                add_needs(needs, [Need::Open(self.owners[lifetime as usize])]);
            }
            None if f.is_ownership_certain(value) => add_needs(needs, self.needs(value).iter().copied()),
            _ => {}
        }
    }
}

pub(super) fn add_needs(needs: &mut Needs, more: impl IntoIterator<Item = Need>) {
    for need in more {
        if needs.len() < MAX_NEEDS && !needs.contains(&need) {
            needs.push(need);
        }
    }
}

impl<'a> Flow<'_, 'a> {
    /// Records `value`, which has no lifetime of its own.
    #[inline(always)]
    pub fn derive(&mut self, value: Value, needs: &[Need], link: Link) {
        let pool = &mut self.lifetimes.needs;
        let start = pool.len() as u32;
        needs.iter().for_each(|&need| pool.push(need));
        self.lifetimes.record(value, Link { needs: (start, start + needs.len() as u32), ..link });
    }

    /// Records `value`, and opens its lifetime.
    #[inline]
    pub fn open(&mut self, value: Value, needs: &[Need], link: Link) {
        let lifetime = self.lifetimes.owners.len() as u32;
        self.lifetimes.owners.push(value);
        self.state_mut().open.set(lifetime, true);
        self.derive(value, needs, Link { lifetime: Some(lifetime), ..link });
        for &need in needs {
            if let Need::Unwritten(address) | Need::Allocated(address) = need {
                let root = Path::of(self.f, address).root;
                self.lifetimes.watchers.get_or_insert_with(root, Bits::default).set(lifetime, true);
            }
        }
    }

    /// Records `value`, which takes the place of `sources` or is a part of them.
    pub fn forward(&mut self, value: Value, sources: impl Iterator<Item = Value> + Clone) {
        let (f, mut needs) = (self.f, Needs::new());
        let ownership = f.ownership(value);
        if ownership == Ownership::None && !f.is_address(value) {
            return;
        }
        let closure = sources.clone().find_map(|source| self.lifetimes.link(source).closure);
        if ownership == Ownership::Owned {
            add_needs(&mut needs, closure.iter().flat_map(|&closure| self.lifetimes.needs(closure)).copied());
            return self.open(value, &needs, Link::of_closure(closure.and(Some(value))));
        }
        let mut is_immutable = false;
        for source in sources.filter(|_| ownership != Ownership::Unowned) {
            self.lifetimes.add_anchors(f, source, &mut needs);
            is_immutable |= self.lifetimes.link(source).is_immutable;
        }
        self.derive(value, &needs, Link { is_immutable, ..Link::of_closure(closure) });
    }

    #[inline(never)]
    pub fn define_results(&mut self, inst: Inst) {
        let f = self.f;
        let Some(result) = f.results(inst).next() else { return };
        let (opcode, mut needs) = (f.opcode(inst), Needs::new());
        match opcode {
            Opcode::AllocStack => self.open(result, &[], Link::default()),
            Opcode::BeginAccess | Opcode::BeginBorrow | Opcode::LoadBorrow | Opcode::StoreBorrow => {
                f.operands(inst).for_each(|operand| self.lifetimes.add_anchors(f, operand, &mut needs));
                let outer = self.lifetimes.link(f.operand(inst, 0));
                if opcode == Opcode::LoadBorrow {
                    self.look_through_accesses(&mut needs);
                    needs.extend((!f.has_attr(inst, Attrs::UNCHECKED)).then_some(Need::Unwritten(f.operand(inst, 0))));
                }
                let is_immutable =
                    opcode == Opcode::StoreBorrow || (opcode == Opcode::BeginAccess && outer.is_immutable);
                self.open(result, &needs, Link { is_immutable, ..outer });
            }
            Opcode::Borrowed => self.lifetimes.record(result, self.lifetimes.link(f.operand(inst, 0))),
            Opcode::BeginApply => self.begin_coroutine(inst),
            Opcode::PartialApply if f.has_ownership() && f.has_attr(inst, Attrs::ON_STACK) => {
                self.open(result, &self.borrowed_arguments(inst), Link::of_closure(Some(result)));
            }
            Opcode::CopyValue | Opcode::ExplicitCopyValue | Opcode::MoveValue => {
                let is_closure = self.lifetimes.link(f.operand(inst, 0)).closure.is_some();
                if is_closure && opcode != Opcode::MoveValue && self.strictness.forbids_closure_copies {
                    self.findings.report(inst, "an on-stack closure is copied");
                }
                self.forward(result, f.operands(inst));
            }
            Opcode::CopyableToMoveOnlyWrapper | Opcode::MoveOnlyWrapperToCopyable => {
                self.forward(result, f.operands(inst));
            }
            Opcode::UncheckedOwnershipConversion if f.ownership(result) == Ownership::Guaranteed => {
                self.open(result, &[], Link::default());
            }
            _ => {
                let info = opcode.info();
                let is_source = |&(index, _): &(usize, Value)| {
                    use Role::{AnyInterior, Consume, Extract, Forward, Interior, Project};
                    matches!(info.role(index), Forward | Consume | Extract | Interior | AnyInterior | Project)
                };
                for result in f.results(inst) {
                    self.forward(result, f.operands(inst).enumerate().filter(is_source).map(|(_, source)| source));
                }
            }
        }
    }

    /// A borrow may outlive the access that it was loaded in, but not what that access needs.
    fn look_through_accesses(&self, needs: &mut Needs) {
        while let [Need::Open(outer)] = needs[..]
            && self.f.defined_by(outer, Opcode::BeginAccess).is_some()
        {
            *needs = Needs::from(self.lifetimes.needs(outer));
        }
    }

    /// What a coroutine or an on-stack closure needs of its arguments for as long as it lasts.
    fn borrowed_arguments(&self, call: Inst) -> Needs {
        let (f, mut needs) = (self.f, Needs::new());
        for operand in f.call_arguments(call) {
            let value = f.used_value(operand);
            if f.is_address(value) {
                let need = match f.memory_use(operand) {
                    MemoryUse::Read => Need::Unwritten(value),
                    _ => Need::Allocated(value),
                };
                add_needs(&mut needs, [need]);
            } else if f.operand_ownership(operand) == OperandOwnership::Borrow {
                self.lifetimes.add_anchors(f, value, &mut needs);
            }
        }
        needs
    }

    fn begin_coroutine(&mut self, inst: Inst) {
        let f = self.f;
        let yields = f.call(inst).map_or(&[][..], |call| call.signature.yields);
        let Some(token) = f.results(inst).nth(yields.len()) else {
            return self.findings.report(inst, "the results do not match what the coroutine yields");
        };
        let needs = if f.has_ownership() { self.borrowed_arguments(inst) } else { Needs::new() };
        self.open(token, &needs, Link::default());
        for (index, result) in f.results(inst).enumerate().filter(|&(_, result)| result != token) {
            self.forward(result, (index < yields.len()).then_some(token).into_iter());
        }
    }

    #[inline]
    pub fn use_operands(&mut self, inst: Inst, data: &InstData<'a>) {
        let (f, opcode) = (self.f, data.opcode);
        for (index, (operand, used)) in data.operand_uses().zip(f.storage.tables().operands(data)).enumerate() {
            let value = used.value;
            if !self.lifetimes.is_watched(value) {
                continue;
            }
            let (link, role) = (self.lifetimes.link(value), opcode.info().role(index));
            if role == Role::Extend {
                if opcode == Opcode::ExtendLifetime && self.strictness.is_thorough && f.form().is_canonical {
                    self.lifetimes.extended.insert(value);
                }
            } else if f.is_address(value) || !f.has_ownership() {
                if f.has_ownership() && !matches!(opcode, Opcode::DebugValue | Opcode::AddressToPointer) {
                    self.check_usable(inst, value, link);
                }
                if f.has_ownership() && (link.is_immutable || !self.lifetimes.watchers.is_empty()) {
                    self.check_write(inst, operand);
                }
                if matches!(role, Role::EndScope | Role::Dealloc) && link.lifetime.is_some() {
                    self.lifetimes.ending.push(value);
                }
            } else if f.ownership(value) != Ownership::None && role != Role::Dealloc {
                self.check_usable(inst, value, link);
                // Whether a branch ends a lifetime depends on the phi.
                if !matches!(opcode, Opcode::Br | Opcode::CondBr) {
                    let effect = f.operand_ownership(operand);
                    self.check_compatible(inst, value, effect);
                    if effect.ends_lifetime() {
                        self.lifetimes.ending.push(value);
                    }
                }
            }
        }
        if !self.lifetimes.ending.is_empty() {
            self.end_operands(inst);
        }
    }

    #[inline]
    fn end_operands(&mut self, inst: Inst) {
        let f = self.f;
        (0..self.lifetimes.ending.len()).for_each(|index| self.end(inst, self.lifetimes.ending[index]));
        self.lifetimes.ending.clear();
        // A callee may destroy what it consumes while it still uses its other arguments.
        if f.opcode(inst).is_full_apply() {
            for operand in f.operand_uses(inst).filter(|&operand| !f.operand_ownership(operand).is_consume()) {
                let value = f.used_value(operand);
                self.check_usable(inst, value, self.lifetimes.link(value));
            }
        }
    }

    pub fn end(&mut self, at: Inst, value: Value) {
        match self.lifetimes.link(value).lifetime {
            Some(lifetime) if self.state.open.contains(lifetime) => self.state_mut().open.set(lifetime, false),
            Some(_) => self.fault(at, value, "is ended twice"),
            None => self.fault(at, value, "has no lifetime or scope of its own to end"),
        }
    }

    #[inline]
    pub fn is_open(&self, value: Value) -> bool {
        self.is_link_open(self.lifetimes.link(value))
    }

    #[inline]
    fn is_link_open(&self, link: Link) -> bool {
        link.lifetime.is_none_or(|lifetime| self.state.open.contains(lifetime))
    }

    #[inline(always)]
    fn check_usable(&mut self, at: Inst, value: Value, link: Link) {
        let is_met = |need: &Need| !matches!(*need, Need::Open(outer) if !self.is_open(outer));
        if !(self.is_link_open(link)
            && self.lifetimes.needs_in(link).iter().all(is_met)
            && self.lifetimes.extended.is_empty())
        {
            self.check_doubtful_use(at, value);
        }
    }

    #[inline(never)]
    fn check_doubtful_use(&mut self, at: Inst, value: Value) {
        let f = self.f;
        // Swift itself lets a few addresses outlive their access. A rewrite may add no more.
        let is_new_use =
            || f.operand_uses(at).any(|operand| f.used_value(operand) == value && f.storage.uses[operand].is_edited);
        let has_ended =
            |value| !self.is_open(value) && (f.defined_by(value, Opcode::BeginAccess).is_none() || is_new_use());
        if has_ended(value) {
            return self.fault(at, value, "is used after its lifetime has ended");
        }
        for &need in self.lifetimes.needs(value) {
            match need {
                Need::Open(outer) if has_ended(outer) => {
                    let outer = named(self.f, outer);
                    return self.fault(at, value, &format!("is used after the end of {outer}, on which it depends"));
                }
                Need::Open(outer) if self.lifetimes.extended.contains(outer) => {
                    return self.fault(at, outer, "is still borrowed after its extend_lifetime");
                }
                _ => {}
            }
        }
    }

    pub fn check_compatible(&mut self, at: Inst, value: Value, effect: OperandOwnership) {
        use OperandOwnership::{EndBorrow, GuaranteedForwarding, InteriorPointer, Reborrow, Trivial};
        let (required, message) = match effect {
            Trivial => (Ownership::None, "has ownership, and this use allows none"),
            _ if effect.is_consume() => (Ownership::Owned, "is consumed, and is not owned"),
            InteriorPointer | GuaranteedForwarding | EndBorrow | Reborrow => {
                (Ownership::Guaranteed, "is not guaranteed, as this use requires")
            }
            OperandOwnership::Borrow if self.f.ownership(value) == Ownership::Unowned => {
                (Ownership::Owned, "is unowned, and is borrowed")
            }
            _ => return,
        };
        if self.f.ownership(value) != required {
            self.fault(at, value, message);
        }
    }

    /// Checks a use of an address against its being immutable, and against open borrows of it.
    #[inline(never)]
    fn check_write(&mut self, at: Inst, operand: Use) {
        let (f, address) = (self.f, self.f.used_value(operand));
        let effect = f.memory_use(operand);
        let is_capture = f.opcode(at) == Opcode::PartialApply && effect == MemoryUse::Modify;
        if !effect.may_write() || effect == MemoryUse::Escape || is_capture {
            return;
        }
        if self.lifetimes.link(address).is_immutable && f.opcode(at) != Opcode::MarkDependenceAddr {
            return self.fault(at, address, "is borrowed memory, and is written");
        }
        let written = Path::of(f, address);
        let Some(watchers) = self.lifetimes.watchers.get(written.root) else { return };
        let is_broken = |need: &Need| match *need {
            Need::Unwritten(watched) => written.overlaps(f, &Path::of(f, watched)),
            Need::Allocated(watched) => effect == MemoryUse::Dealloc && written.root == Path::of(f, watched).root,
            Need::Open(_) => false,
        };
        let owner = |lifetime: u32| self.lifetimes.owners[lifetime as usize];
        let broken: SmallVec<Value, 2> = (watchers.intersection(&self.state.open).map(owner))
            .filter(|&watcher| self.lifetimes.needs(watcher).iter().any(is_broken))
            .collect();
        for watcher in broken {
            // In a dead end the borrow may be left open, so long as nothing uses it again.
            if f.is_dead_end(f.block_of(at)) {
                self.end(at, watcher);
            } else {
                self.fault(at, watcher, "still borrows the memory that is written or freed here");
            }
        }
    }

    pub fn check_same_lifetimes(&mut self, at: Inst, first: &Bits, second: &Bits) {
        for lifetime in first.difference(second).chain(second.difference(first)) {
            self.leak(at, lifetime, "has ended on only some of the paths that meet after this branch");
        }
    }

    pub fn check_all_ended(&mut self, exit: Inst) {
        if !self.state.open.is_empty() {
            for lifetime in self.state.clone().open.difference(&Bits::default()) {
                self.leak(exit, lifetime, "leaks on the path that ends here");
            }
        }
    }

    #[cold]
    fn leak(&mut self, at: Inst, lifetime: u32, message: &str) {
        let (f, value) = (self.f, self.lifetimes.owners[lifetime as usize]);
        let may_end_it = |operand| match f.opcode(f.user(operand)) {
            Opcode::Builtin => f.operand_ownership(operand) == OperandOwnership::PointerEscape,
            opcode => opcode == Opcode::Unknown,
        };
        if f.uses(f.borrowed_from(value)).any(may_end_it) {
            self.findings.unchecked.insert(value);
        } else {
            self.fault(at, value, message);
        }
    }

    /// Reports a broken rule, unless `value` may have no ownership and so be exempt from it.
    #[cold]
    pub fn fault(&mut self, at: Inst, value: Value, message: &str) {
        if self.f.is_ownership_certain(value) {
            self.findings.report(at, format_args!("{} {message}", named(self.f, value)));
        } else {
            self.findings.unchecked.insert(value);
        }
    }
}

impl Link {
    pub fn of_closure(closure: Option<Value>) -> Self {
        Self { closure, ..Self::default() }
    }

    pub fn immutable_if(is_immutable: bool) -> Self {
        Self { is_immutable, ..Self::default() }
    }
}
