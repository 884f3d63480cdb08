//! Borrow scopes: where they begin and end, and which uses depend on a value staying alive.

use smallvec::SmallVec;

use super::liveness::{Interest, Liveness};
use super::on_stack::{self, forwarded_values};
use crate::ir::{
    Attrs, Block, Def, EntitySet, Function, Inst, MemoryUse, Opcode, OperandOwnership, Ownership, Use, Value, Worklist,
};

/// How uses of a value get out of sight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EscapeKind {
    /// A pointer to it, or a value that depends on it.
    Pointer,
    /// Its bits, in a value with no ownership.
    Bitwise,
    /// It is forwarded as an unowned value.
    Unowned,
    /// An address inside it.
    Interior,
    /// A borrow of it whose ends cannot be told.
    Scope,
}

#[derive(Clone, Copy, Debug)]
pub struct Escape {
    pub kind: EscapeKind,
    pub at: Inst,
}

/// The direct uses that end the lifetime or borrow scope of `value`. For a reborrow they are
/// those of its `borrowed … from`.
pub fn lifetime_ends<'f>(f: &'f Function<'_>, value: Value) -> impl Iterator<Item = Use> + Clone + 'f {
    let value = if f.is_phi(value) { f.borrowed_from(value) } else { value };
    f.uses(value).filter(|&operand| f.operand_ownership(operand).ends_lifetime())
}

/// The result of a `begin_apply` that its `end_apply` and `abort_apply` name.
pub fn coroutine_token(f: &Function<'_>, begin_apply: Inst) -> Option<Value> {
    f.results(begin_apply).nth(f.call(begin_apply)?.signature.yields.len())
}

/// Whether the guaranteed `value` has a scope of its own, rather than forwarding one.
pub fn is_introducer(f: &Function<'_>, value: Value) -> bool {
    match f.def(value) {
        Def::Result(inst) => matches!(f.opcode(inst), Opcode::BeginBorrow | Opcode::LoadBorrow | Opcode::BeginApply),
        _ => f.is_function_argument(value) || f.is_reborrow(value),
    }
}

/// The uses that end the scope of `introducer`. A function argument has none.
pub fn introducer_ends(f: &Function<'_>, introducer: Value) -> SmallVec<Use, 4> {
    let token = f.defined_by(introducer, Opcode::BeginApply).and_then(|call| coroutine_token(f, call));
    lifetime_ends(f, token.unwrap_or(introducer)).collect()
}

/// The values whose scopes guarantee `value`: function arguments, `begin_borrow`s, `load_borrow`s,
/// yielded values and reborrows. `None` if it comes from anything else.
pub fn introducers(f: &Function<'_>, value: Value) -> Option<SmallVec<Value, 2>> {
    let mut found = SmallVec::new();
    let mut pending = Worklist::from_iter([value]);
    while let Some(value) = pending.pop() {
        match f.ownership(value) {
            Ownership::None => continue,
            Ownership::Guaranteed => {}
            Ownership::Owned | Ownership::Unowned => return None,
        }
        if is_introducer(f, value) {
            found.push(value);
        } else if f.is_phi(value) {
            pending.extend(f.incoming(value).map(|operand| f.used_value(operand)));
        } else {
            let inst = f.def_inst(value).or_else(|| f.producing_terminator(value))?;
            let is_forwarded = |&operand: &Use| f.operand_ownership(operand) == OperandOwnership::GuaranteedForwarding;
            let mut forwarded = f.operand_uses(inst).filter(is_forwarded).peekable();
            forwarded.peek()?;
            pending.extend(forwarded.map(|operand| f.used_value(operand)));
        }
    }
    Some(found)
}

/// Whether `value` is taken to be guaranteed only for lack of type facts, and is used after its
/// scope has ended, which proves it trivial.
fn outlives_its_scope(f: &Function<'_>, value: Value) -> bool {
    let is_used_after = |&scope: &Value| {
        let ends: SmallVec<Inst, 4> = introducer_ends(f, scope).into_iter().map(|end| f.user(end)).collect();
        let is_after = is_after_ends(f, scope, &ends);
        !f.is_function_argument(scope) && f.users(value).any(is_after)
    };
    !f.is_ownership_certain(value) && introducers(f, value).is_some_and(|scopes| scopes.iter().any(is_used_after))
}

/// A test for whether an instruction that `scope` dominates certainly runs after one of its `ends`.
/// Only in a dead end can one be neither before nor after.
pub fn is_after_ends<'f>(f: &'f Function<'_>, scope: Value, ends: &'f [Inst]) -> impl Fn(Inst) -> bool + 'f {
    let mut range = Liveness::of(f, scope);
    ends.iter().for_each(|&end| range.add(f, end, Interest::Ending));
    move |inst| {
        !range.is_within(f, inst)
            && (!f.is_dead_end(f.block_of(inst)) || ends.iter().any(|&end| f.strictly_dominates(end, inst)))
    }
}

/// The guaranteed phis beside the phi `outer` that may borrow it, and do not say so with a
/// `borrowed … from`, as none does before Swift 6.1.
pub fn adjacent_phis<'f>(f: &'f Function<'_>, outer: Value) -> impl Iterator<Item = Value> + 'f {
    let may_borrow = move |(inner, outer): (Use, Use)| {
        let (inner, outer) = (f.used_value(inner), f.used_value(outer));
        let encloses = |&scope: &Value| match f.defined_by(scope, Opcode::BeginBorrow) {
            _ if scope == outer => scope != inner,
            Some(borrow) => f.operand(borrow, 0) == outer,
            None => f.is_phi(scope) && f.is_phi(outer) && f.def_block(scope) == f.def_block(outer),
        };
        introducers(f, inner).is_none_or(|scopes| scopes.iter().any(encloses))
    };
    let phis = if f.is_phi(outer) { f.arguments(f.def_block(outer)) } else { &[] };
    phis.iter().copied().filter(move |&phi| {
        phi != outer
            && f.ownership(phi) == Ownership::Guaranteed
            && f.borrowed_from(phi) == phi
            && f.incoming(phi).zip(f.incoming(outer)).any(may_borrow)
    })
}

/// The uses that need a value alive, by way of borrows, guaranteed forwarding and interior
/// pointers. Copies and consuming forwards are uses, and are not followed.
///
/// Both the ends of inner scopes and the uses in them are listed, so a scope that is not ended
/// in a dead end hides nothing. An escape inside an inner scope is bounded by it, and is not noted.
#[derive(Debug)]
pub struct TransitiveUses {
    pub uses: SmallVec<Use, 8>,
    /// The first escape. If there is one, `uses` is not complete.
    pub escape: Option<Escape>,
    /// The branches that carry an inner scope on in a phi, whose uses are not listed.
    pub reborrows: SmallVec<Use, 1>,
    def_block: Block,
    followed: EntitySet<Value>,
    /// Uses yet to be visited, and whether each is inside an inner scope.
    pending: SmallVec<(Use, bool), 8>,
}

impl TransitiveUses {
    /// All uses of `value`, including those that end its lifetime.
    pub fn of(f: &Function<'_>, value: Value) -> Self {
        Self::through(f, value, f.uses(value))
    }

    /// `operands`, and the uses that depend on them. They use `def`, or something that it dominates.
    pub fn through(f: &Function<'_>, def: Value, operands: impl IntoIterator<Item = Use>) -> Self {
        let mut walk = Self {
            uses: SmallVec::new(),
            escape: None,
            reborrows: SmallVec::new(),
            def_block: f.def_block(def),
            followed: EntitySet::new(),
            pending: operands.into_iter().map(|operand| (operand, false)).collect(),
        };
        walk.run(f);
        walk
    }

    /// Adds the uses of the guaranteed phis that depend on `def`: those beside it, if it is a phi,
    /// and those that its inner scopes are reborrowed into. Left in `reborrows` are the branches
    /// that pass on `def` too, whose phi takes over.
    pub fn add_reborrows(&mut self, f: &Function<'_>, def: Value) {
        adjacent_phis(f, def).for_each(|phi| self.follow(f, phi, true));
        let mut handed_over = SmallVec::new();
        self.run(f);
        while let Some(reborrow) = self.reborrows.pop() {
            let passes_def = f.operands(f.user(reborrow)).any(|passed| passed == def || passed == f.borrowed_from(def));
            match f.phi_of(reborrow).filter(|&phi| !passes_def && self.dominates(f, phi)) {
                Some(phi) => self.follow(f, phi, true),
                None => handed_over.push(reborrow),
            }
            self.run(f);
        }
        self.reborrows = handed_over;
    }

    fn dominates(&self, f: &Function<'_>, phi: Value) -> bool {
        f.def_block(phi) != self.def_block && f.dominators().dominates(self.def_block, f.def_block(phi))
    }

    fn run(&mut self, f: &Function<'_>) {
        while let Some((operand, is_enclosed)) = self.pending.pop() {
            let escape = if f.is_address(f.used_value(operand)) {
                self.visit_address_use(f, operand, is_enclosed)
            } else {
                self.visit_object_use(f, operand, is_enclosed)
            };
            // A bitwise escape is the weakest, so it never hides another.
            if let Some(kind) = escape.filter(|_| !is_enclosed)
                && self.escape.is_none_or(|first| first.kind == EscapeKind::Bitwise)
            {
                self.escape = Some(Escape { kind, at: f.user(operand) });
            }
        }
    }

    /// The first escape other than a bitwise one, which by SIL's rules keeps nothing alive.
    pub fn pointer_escape(&self) -> Option<Escape> {
        self.escape.filter(|escape| escape.kind != EscapeKind::Bitwise)
    }

    pub fn users<'f>(&'f self, f: &'f Function<'_>) -> impl Iterator<Item = Inst> + Clone + 'f {
        self.uses.iter().map(|&operand| f.user(operand))
    }

    fn follow(&mut self, f: &Function<'_>, value: Value, is_enclosed: bool) {
        if self.followed.insert(value) && !outlives_its_scope(f, value) {
            self.pending.extend(f.uses(value).map(|operand| (operand, is_enclosed)));
        }
    }

    fn visit_object_use(&mut self, f: &Function<'_>, operand: Use, is_enclosed: bool) -> Option<EscapeKind> {
        let user = f.user(operand);
        self.uses.push(operand);
        match f.operand_ownership(operand) {
            OperandOwnership::PointerEscape => return Some(EscapeKind::Pointer),
            OperandOwnership::BitwiseEscape => return Some(EscapeKind::Bitwise),
            OperandOwnership::ForwardingUnowned => return Some(EscapeKind::Unowned),
            OperandOwnership::Borrow => return self.visit_scope(f, operand, is_enclosed),
            OperandOwnership::Reborrow if is_enclosed => self.reborrows.push(operand),
            OperandOwnership::InteriorPointer | OperandOwnership::AnyInteriorPointer => match f.results(user).next() {
                Some(address) => self.follow(f, address, is_enclosed),
                None => return Some(EscapeKind::Interior),
            },
            OperandOwnership::GuaranteedForwarding => {
                for value in forwarded_values(f, operand) {
                    // Any other phi depends on an adjacent phi that has taken the lifetime over.
                    if !f.is_phi(value) || self.dominates(f, value) {
                        self.follow(f, value, is_enclosed);
                    }
                }
            }
            _ => {}
        }
        None
    }

    fn visit_address_use(&mut self, f: &Function<'_>, operand: Use, is_enclosed: bool) -> Option<EscapeKind> {
        let user = f.user(operand);
        self.uses.push(operand);
        match (f.opcode(user), f.memory_use(operand)) {
            (_, MemoryUse::Escape) => Some(EscapeKind::Interior),
            (_, MemoryUse::Project) => {
                f.results(user).for_each(|address| self.follow(f, address, is_enclosed));
                None
            }
            (Opcode::MarkDependence | Opcode::MarkDependenceAddr, _) if f.operand_index(operand) == 0 => None,
            (Opcode::MarkDependence | Opcode::MarkDependenceAddr, _) if !f.has_attr(user, Attrs::NONESCAPING) => {
                Some(EscapeKind::Interior)
            }
            (Opcode::PartialApply, _) if !f.has_attr(user, Attrs::ON_STACK) => None,
            (Opcode::LoadBorrow | Opcode::StoreBorrow | Opcode::BeginApply | Opcode::PartialApply, _)
            | (Opcode::MarkDependence | Opcode::MarkDependenceAddr, _) => self.visit_scope(f, operand, is_enclosed),
            _ => None,
        }
    }

    /// Visits what is inside the scope that `operand` opens, and its ends.
    fn visit_scope(&mut self, f: &Function<'_>, operand: Use, is_enclosed: bool) -> Option<EscapeKind> {
        let user = f.user(operand);
        let Some(result) = f.results(user).next() else { return Some(EscapeKind::Scope) };
        match f.opcode(user) {
            Opcode::BeginBorrow | Opcode::LoadBorrow | Opcode::StoreBorrow => self.follow(f, result, true),
            Opcode::BeginApply => {
                let is_lent = |&value: &Value| f.is_address(value) || f.ownership(value) == Ownership::Guaranteed;
                let Some(call) = f.call(user) else { return Some(EscapeKind::Scope) };
                for value in f.results(user).take(call.signature.yields.len() + 1).filter(is_lent) {
                    self.follow(f, value, true);
                }
            }
            Opcode::Borrowed => self.follow(f, result, is_enclosed || f.is_reborrow(f.operand(user, 0))),
            Opcode::MarkDependence if f.is_address(result) || f.ownership(result) == Ownership::Guaranteed => {
                self.follow(f, result, is_enclosed);
            }
            Opcode::PartialApply | Opcode::MarkDependence if f.ownership(result) == Ownership::Owned => {
                if self.followed.insert(result) {
                    let Ok(forwarded) = on_stack::forwarded_uses(f, result) else { return Some(EscapeKind::Scope) };
                    self.uses.extend(forwarded.destroys.into_iter().chain(forwarded.others));
                }
            }
            Opcode::Builtin if f.builtin_name(user).starts_with("startAsyncLet") => {
                let is_end =
                    |inst| f.opcode(inst) == Opcode::Builtin && f.builtin_name(inst).starts_with("endAsyncLet");
                let known = self.uses.len();
                self.uses.extend(f.uses(result).filter(|&end| is_end(f.user(end))));
                return (self.uses.len() == known).then_some(EscapeKind::Scope);
            }
            _ => return Some(EscapeKind::Scope),
        }
        None
    }
}

/// The instruction by which a pointer to `value` may outlive every use that can be seen. Unlike
/// [`TransitiveUses`], it looks inside inner scopes and through phis.
pub fn pointer_escape(f: &Function<'_>, value: Value) -> Option<Inst> {
    let mut pending = Worklist::from_iter([value]);
    while let Some(value) = pending.pop() {
        if let Some(def) = f.def_inst(value).filter(|&def| f.has_attr(def, Attrs::POINTER_ESCAPE)) {
            return Some(def);
        }
        if f.is_phi(value) {
            pending.extend(f.incoming(value).map(|operand| f.used_value(operand)));
        }
        for operand in f.uses(value) {
            let user = f.user(operand);
            match f.operand_ownership(operand) {
                OperandOwnership::PointerEscape | OperandOwnership::ForwardingUnowned => return Some(user),
                OperandOwnership::Borrow if f.opcode(user) == Opcode::BeginBorrow => pending.extend(f.results(user)),
                OperandOwnership::GuaranteedForwarding => pending.extend(forwarded_values(f, operand)),
                OperandOwnership::Reborrow | OperandOwnership::ForwardingConsume => pending.extend(f.phi_of(operand)),
                OperandOwnership::InteriorPointer | OperandOwnership::AnyInteriorPointer => {
                    if let Some(escape) = TransitiveUses::through(f, value, [operand]).pointer_escape() {
                        return Some(escape.at);
                    }
                }
                _ => {}
            }
        }
    }
    None
}
