//! Where values end, and the stretch of code in which a copy is needed.

use std::cell::RefCell;
use std::rc::Rc;

use super::lending::{Lending, Lendings};
use super::{Bail, Planned, Planner, refuse};
use crate::analysis::borrows::{self, TransitiveUses};
use crate::analysis::liveness::{Interest, Liveness};
use crate::analysis::on_stack::forwarded_values;
use crate::ir::{Block, EntityMap, Function, Inst, Opcode, Ownership, Value, Worklist};

/// The instruction that ends a lifetime or borrow scope, in each block that has one.
pub(super) type Ends = EntityMap<Block, Inst>;

/// Remembers the ends of the values that are copied, since one may have thousands of copies.
#[derive(Default)]
pub(super) struct Lifetimes(RefCell<EntityMap<Value, Rc<Ends>>>);

pub(super) fn find_ends(f: &Function<'_>, value: Value) -> Ends {
    let mut ends = Ends::new();
    let is_yielded_borrow = f.defined_by(value, Opcode::BeginApply).is_some() && f.ownership(value) != Ownership::Owned;
    let uses =
        if is_yielded_borrow { borrows::introducer_ends(f, value) } else { borrows::lifetime_ends(f, value).collect() };
    for end in uses {
        ends.insert(f.block_of(f.user(end)), f.user(end));
    }
    ends
}

impl Lifetimes {
    /// The ends of an owned value or of a borrow introducer.
    pub fn ends(&self, f: &Function<'_>, value: Value) -> Rc<Ends> {
        Rc::clone(self.0.borrow_mut().get_or_insert_with(value, || Rc::new(find_ends(f, value))))
    }

    /// Records that `source` is about to go on past `end`, in the place of `result`.
    pub fn merge(&mut self, f: &Function<'_>, source: Value, end: Inst, result: Value) {
        if let Some(ends) = self.0.get_mut().get_mut(source).and_then(Rc::get_mut) {
            ends.remove(f.block_of(end));
            for (block, &end) in find_ends(f, result).iter() {
                ends.insert(block, end);
            }
        }
    }

    pub fn forget(&mut self, value: Value) {
        self.0.get_mut().remove(value);
    }
}

/// Where an owned value, and all that it is forwarded, moved or lent into, is in use.
pub(super) struct Span {
    pub def: Inst,
    pub liveness: Liveness,
    /// An escape that may have uses in a dead end where no destroy bounds them.
    unbounded_escape: Option<Inst>,
}

impl Span {
    /// Refuses unless every use is known to be inside.
    pub fn require_bounded(&self) -> Planned<()> {
        self.unbounded_escape.map_or(Ok(()), |escape| refuse(Bail::PointerEscape, escape))
    }

    /// One of `ends` that comes before, or at, a use.
    pub fn find_inside(&self, f: &Function<'_>, ends: &Ends) -> Option<Inst> {
        let mut in_live_blocks = self.liveness.blocks().filter_map(|block| ends.get(block).copied());
        in_live_blocks.find(|&end| self.liveness.is_within(f, end))
    }
}

impl<'a> Planner<'_, 'a> {
    /// The span of the result of `def`, which is not passed to a phi.
    pub(super) fn span(&self, f: &Function<'a>, def: Inst, lendings: &Lendings) -> Planned<Span> {
        let mut liveness = Liveness::of(f, f.result(def));
        let (mut escape, mut pending) = (None, Worklist::from_iter([f.result(def)]));
        while let Some(value) = pending.pop() {
            let uses = TransitiveUses::of(f, value);
            self.spend(uses.uses.len(), def)?;
            let reborrow = uses.reborrows.first().map(|&reborrow| f.user(reborrow));
            escape = escape.or(uses.escape.map(|escape| escape.at)).or(reborrow);
            for &operand in &uses.uses {
                let is_end = f.used_value(operand) == value && f.operand_ownership(operand).ends_lifetime();
                liveness.add(f, f.user(operand), if is_end { Interest::Ending } else { Interest::NonEnding });
                if is_end {
                    pending.extend(forwarded_values(f, operand));
                    let slot_users = lendings.get(f.user(operand)).into_iter().flat_map(Lending::users);
                    slot_users.for_each(|(user, interest)| liveness.add(f, user, interest));
                }
            }
        }
        self.spend(liveness.blocks().count(), def)?;
        let unbounded_escape = escape.filter(|_| may_leak(f, &liveness));
        Ok(Span { def, liveness, unbounded_escape })
    }
}

/// Whether some path into a dead end leaves `liveness` other than by ending a lifetime.
fn may_leak(f: &Function<'_>, liveness: &Liveness) -> bool {
    let boundary = liveness.boundary(f);
    let is_end = |inst| liveness.interest(inst) == Some(Interest::Ending);
    boundary.dead_def.is_some()
        || boundary
            .last_users
            .iter()
            .any(|&user| !is_end(user) || f.results(user).any(|result| f.ownership(result) == Ownership::Owned))
        || boundary.edges.iter().any(|edge| f.is_dead_end(edge.to) && !is_end(f.terminator(edge.from)))
}
